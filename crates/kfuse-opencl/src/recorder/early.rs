//! Keeps early completion sound.
//!
//! A command that is reported complete before it has run tells the client two things. One is that
//! all before it is complete, so the layer first waits for whatever it has reported truthfully. The
//! other is that any later command sees its results, so those wait for the last such window.

use std::sync::Arc;

use opencl_sys::CL_COMPLETE;

use super::Open;
use crate::driver::Queue;
use crate::events::Shared;
use crate::layer::World;
use crate::queues::QueueState;

#[derive(Default)]
pub struct Early {
    /// The events of the last two windows that were reported complete early. Each waits for the one
    /// before.
    last: Option<Shared>,
    previous: Option<Shared>,
}

/// What must end before a command can be reported complete. The caller waits outside the lock.
pub struct Drain {
    queue: Option<Queue>,
    events: Vec<Shared>,
    /// The queue's [`QueueState::truthful`] when this was asked for.
    pub mark: u64,
}

impl Drain {
    pub fn wait(&self) {
        // A failure shows in the events of those commands.
        self.events.iter().for_each(|it| _ = it.get().wait());
        self.queue.iter().for_each(|it| _ = it.finish());
    }
}

impl Early {
    /// The event that later commands must wait for, if it has not ended.
    pub fn unfinished(&mut self) -> Option<Shared> {
        self.last.take_if(|it| has_ended(it));
        self.last.clone()
    }

    /// What a command with these waits must wait for first, if anything. The window before the last
    /// is among that, or the client could run ahead without bound.
    pub fn drain(&mut self, queue: &QueueState, waits: &[Shared]) -> Option<Drain> {
        self.previous.take_if(|it| has_ended(it));
        let drain = Drain {
            queue: (queue.truthful != queue.drained).then_some(queue.lane.queue),
            events: waits.iter().chain(&self.previous).map(Arc::clone).collect(),
            mark: queue.truthful,
        };
        (drain.queue.is_some() || !drain.events.is_empty()).then_some(drain)
    }

    /// Is told of each held window that has been given to the driver.
    pub fn note_window(&mut self, open: &Open, event: &Option<Shared>, world: &mut World) {
        match event {
            Some(event) if open.is_early => self.previous = self.last.replace(event.clone()),
            _ => world.note_truthful(open.lane.queue),
        }
    }
}

fn has_ended(event: &Shared) -> bool {
    !event
        .get()
        .status()
        .is_ok_and(|status| status > CL_COMPLETE)
}
