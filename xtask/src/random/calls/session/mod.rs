//! One thread's sequence of calls, made up as it runs.
//!
//! Every choice comes from the seed and from a model of the objects, and never from what a call
//! returned. So two runs make the same calls, and differ only in their results. The model keeps
//! the sequence within what OpenCL defines: `order` lets no commands race, and `memory` lets no
//! undefined byte be read.

mod events;
mod launch;
mod memory;
mod misuse;
mod observe;
mod order;
mod play;

use std::collections::BTreeMap;
use std::sync::mpsc::Receiver;
use std::thread::JoinHandle;
use std::time::Duration;

use fastrand::Rng;

use self::launch::KernelObject;
use self::memory::{Allocation, View};
use self::order::{Issued, Queue, QueueId};
pub use self::play::Repertoire;
use super::binding::{Calls, Handle};
use super::kernels::Origin;
use super::programs::Programs;

/// How long a callback or a status may take. The layer may be compiling meanwhile.
const PATIENCE: Duration = Duration::from_secs(40);

/// What a session's queues may be.
pub struct Queues {
    /// An in-order queue that other threads use too.
    pub shared: Option<Handle>,
    pub may_be_out_of_order: bool,
}

pub struct Session<'a> {
    calls: Calls,
    programs: &'a Programs,
    pub rng: Rng,
    /// Leaves out the calls that should change nothing.
    is_quiet: bool,
    may_be_out_of_order: bool,
    queues: Vec<Queue>,
    /// The queue that new commands go to.
    current: QueueId,
    commands: Vec<Issued>,
    allocations: Vec<Allocation>,
    /// The buffers, sub-buffers and pointers that have not been released.
    views: Vec<View>,
    kernels: BTreeMap<(Origin, &'static str), KernelObject>,
    /// What callbacks and other threads have yet to say.
    awaited: Vec<(String, Receiver<String>)>,
    threads: Vec<JoinHandle<()>>,
}

impl<'a> Session<'a> {
    pub fn new(
        calls: Calls,
        programs: &'a Programs,
        rng: Rng,
        is_quiet: bool,
        queues: Queues,
    ) -> Self {
        let mut session = Self {
            calls,
            programs,
            rng,
            is_quiet,
            may_be_out_of_order: queues.may_be_out_of_order,
            queues: Vec::new(),
            current: QueueId::default(),
            commands: Vec::new(),
            allocations: Vec::new(),
            views: Vec::new(),
            kernels: BTreeMap::new(),
            awaited: Vec::new(),
            threads: Vec::new(),
        };
        session.current = match queues.shared {
            Some(queue) => session.adopt_queue(queue),
            None => session.new_queue(),
        };
        session
    }

    /// Reads all that is left, releases everything, and waits for every callback.
    pub fn end(mut self) {
        for view in self.views.clone() {
            self.read(view, true);
        }
        self.unmap_all();
        self.complete_everything();
        for (_, kernel) in std::mem::take(&mut self.kernels) {
            self.calls.release(kernel.handle);
        }
        while let Some(&view) = self.views.first() {
            self.release(view);
        }
        for thread in self.threads.drain(..) {
            thread.join().expect("a helper thread only makes one call");
        }
        self.release_events_and_queues();
        for (what, receiver) in std::mem::take(&mut self.awaited) {
            self.hear(&what, &receiver);
        }
    }

    fn hear(&self, what: &str, receiver: &Receiver<String>) {
        match receiver.recv_timeout(PATIENCE) {
            Ok(answer) => self.calls.note(format_args!("{what}: {answer}")),
            Err(_) => self.give_up(what),
        }
    }

    /// Ends the process, since the model no longer knows which memory is in use.
    fn give_up(&self, what: &str) -> ! {
        self.calls
            .note(format_args!("{what}: did not happen within {PATIENCE:?}"));
        std::process::abort()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// Like `one_in`, for a call that should change nothing.
    fn noise(&mut self, count: u32) -> bool {
        self.one_in(count) && !self.is_quiet
    }

    fn choose<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        self.rng.choice(choices).copied()
    }
}
