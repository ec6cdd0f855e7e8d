//! The one lock around all that the layer knows.
//!
//! Under it the layer never waits for the device, and never runs the client's code: a callback may
//! call OpenCL, and so need the lock. Drivers run some callbacks inside the call that causes them,
//! so every callback goes through [`outside`] or [`notify`].

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::layer::Layer;
use crate::process;
use crate::settings::SETTINGS;

pub type Callback = Box<dyn FnOnce() + Send>;

static LAYER: LazyLock<Mutex<Layer>> = LazyLock::new(Mutex::default);

/// The callbacks that the holder of the lock has caused.
static POSTPONED: Mutex<Vec<Callback>> = Mutex::new(Vec::new());

/// Whether this process is a fork, whose copy of the layer is of no use without its threads.
static IS_ABANDONED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
enum Thread {
    Outside,
    Inside,
    InsideWithCallbacks,
}

thread_local! {
    static THREAD: Cell<Thread> = const { Cell::new(Thread::Outside) };
    /// See [`expecting`].
    static IS_EXPECTING: Cell<bool> = const { Cell::new(false) };
}

/// Does some work on the layer. After `None` the caller is to act as if there were no layer: the
/// work has panicked, a signal or an error callback has interrupted other work on this thread, or
/// the process is a fork.
pub fn with<T>(work: impl FnOnce(&mut Layer) -> T) -> Option<T> {
    expecting(false, work)
}

/// As [`with`]. The client expects its events' callbacks in a call that waits or registers one.
pub fn expecting<T>(is_expecting: bool, work: impl FnOnce(&mut Layer) -> T) -> Option<T> {
    if THREAD.get() != Thread::Outside || IS_ABANDONED.load(Ordering::Relaxed) {
        return None;
    }
    IS_EXPECTING.set(is_expecting);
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

/// As [`outside`] for an event's callback, or else on the layer's own thread.
pub fn notify(callback: impl FnOnce() + Send + 'static) {
    let is_misplaced = match THREAD.get() {
        // Early completion makes calls wait for the device, which the driver's threads must not.
        Thread::Outside => SETTINGS.completes_early,
        // In any other call the client may hold a mutex that its callback takes.
        _ => !IS_EXPECTING.get(),
    };
    match process::timer().filter(|_| is_misplaced) {
        Some(timer) => timer.run(Box::new(callback)),
        None => outside(callback),
    }
}

/// Is called in a new fork. One that is made before the first command goes on with the layer.
pub extern "C" fn after_fork() {
    if process::timer().is_some() || LAYER.try_lock().is_err() {
        IS_ABANDONED.store(true, Ordering::Relaxed);
    }
}

fn postponed() -> std::sync::MutexGuard<'static, Vec<Callback>> {
    POSTPONED.lock().unwrap_or_else(PoisonError::into_inner)
}
