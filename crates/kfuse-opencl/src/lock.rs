//! The one lock around all that the layer knows.
//!
//! Under it the layer never waits for the device, and never runs the client's code: a callback may
//! call OpenCL, and so need the lock. Drivers run some callbacks inside the call that causes them,
//! so every callback goes through [`outside`].

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::layer::Layer;

type Callback = Box<dyn FnOnce() + Send>;

static LAYER: LazyLock<Mutex<Layer>> = LazyLock::new(Mutex::default);

/// The callbacks that the holder of the lock has caused.
static POSTPONED: Mutex<Vec<Callback>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
enum Thread {
    Outside,
    Inside,
    InsideWithCallbacks,
}

thread_local! {
    static THREAD: Cell<Thread> = const { Cell::new(Thread::Outside) };
}

/// Does some work on the layer. After `None` the caller is to act as if there were no layer: the
/// work has panicked, or a signal or an error callback has interrupted other work on this thread.
pub fn with<T>(work: impl FnOnce(&mut Layer) -> T) -> Option<T> {
    if THREAD.get() != Thread::Outside {
        return None;
    }
    let mut layer = LAYER.lock().unwrap_or_else(PoisonError::into_inner);
    THREAD.set(Thread::Inside);
    let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut layer)));
    if let Err(panic) = &outcome {
        let why = crate::tally::bug(panic.as_ref());
        let _ = catch_unwind(AssertUnwindSafe(|| layer.give_up(why)));
    }
    let callbacks = match THREAD.replace(Thread::Outside) {
        Thread::InsideWithCallbacks => std::mem::take(&mut *postponed()),
        _ => Vec::new(),
    };
    drop(layer);
    callbacks.into_iter().for_each(|callback| callback());
    outcome.ok()
}

/// Runs the client's code now, or as soon as this thread has left the lock.
pub fn outside(callback: impl FnOnce() + Send + 'static) {
    if THREAD.get() == Thread::Outside {
        return callback();
    }
    THREAD.set(Thread::InsideWithCallbacks);
    postponed().push(Box::new(callback));
}

fn postponed() -> std::sync::MutexGuard<'static, Vec<Callback>> {
    POSTPONED.lock().unwrap_or_else(PoisonError::into_inner)
}
