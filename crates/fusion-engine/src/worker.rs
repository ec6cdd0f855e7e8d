//! One thread that runs tasks in turn, so that compiling never takes more than one of them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

/// LLVM and drivers' compilers recurse deeply.
const STACK_BYTES: usize = 16 << 20;

type Job = Box<dyn FnOnce() + Send>;

/// Dropping it waits for the task that is running, and discards the others.
pub(crate) struct Worker {
    running: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    is_stopped: Arc<AtomicBool>,
}

impl Worker {
    /// `None` if the system has no thread to spare.
    pub fn start() -> Option<Self> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let stop = is_stopped.clone();
        let work = move || {
            for job in jobs.iter().take_while(|_| !stop.load(Ordering::Relaxed)) {
                // Whoever awaits its result sees that there will be none.
                let _ = catch_unwind(AssertUnwindSafe(job));
            }
        };
        let builder = thread::Builder::new().name("kfuse-compile".into());
        let thread = builder.stack_size(STACK_BYTES).spawn(work).ok()?;
        let running = Some((sender, thread));
        Some(Self {
            running,
            is_stopped,
        })
    }

    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        if let Some((sender, _)) = &self.running {
            // The thread ends only when this is dropped.
            let _ = sender.send(Box::new(job));
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
