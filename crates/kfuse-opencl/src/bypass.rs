//! Lets quick launches that gain nothing go around the layer and its lock.
//!
//! Even a launch that is not recorded costs the layer half a microsecond, which is several percent
//! of a quick one. So after many such launches the layer *opens the bypass* for a number of further
//! ones. While it is open no window is held, so neither a launch nor a wait has anything to flush.
//! Any command that could start a window closes it first, and so does the timer.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

/// The launches of one opening, and the commands that the layer looks at between two.
const LAUNCHES: u32 = 2048;
const LOOK: u32 = 128;

/// If the commands of a look take longer, the layer's share is too small to matter.
const QUICK: Duration = Duration::from_millis(20);

/// The looks before the first opening, and those after a window that may gain.
const FIRST_PATIENCE: u32 = 4;
const PATIENCE: u32 = 512;

static LEFT: AtomicU32 = AtomicU32::new(0);
static PASSED: AtomicU64 = AtomicU64::new(0);

pub fn is_open() -> bool {
    LEFT.load(Acquire) > 0
}

/// Whether a launch with no wait list may go straight to the driver.
pub fn admits_launch() -> bool {
    let fewer = |left: u32| left.checked_sub(1);
    LEFT.fetch_update(Acquire, Relaxed, fewer).is_ok()
}

/// Counts one that the driver has accepted.
pub fn count_launch() {
    PASSED.fetch_add(1, Relaxed);
}

/// Those that have been counted since the last call.
pub fn take_count() -> u64 {
    PASSED.swap(0, Relaxed)
}

/// The caller has the lock. No context holds a window, or has an error to tell.
pub fn open() {
    LEFT.store(LAUNCHES, Release);
}

/// The caller has the lock.
pub fn close() {
    LEFT.store(0, Release);
}

/// Decides when to open it.
pub struct Keeper {
    commands: u32,
    start: Instant,
    patience: u32,
}

impl Default for Keeper {
    fn default() -> Self {
        Self {
            commands: 0,
            start: Instant::now(),
            patience: FIRST_PATIENCE,
        }
    }
}

impl Keeper {
    /// Is told of a window that has a fused form, or may get one.
    pub fn note_hope(&mut self) {
        self.patience = PATIENCE;
    }

    /// Is told of a command that is not recorded. Gives whether the time has come.
    pub fn note_skip(&mut self) -> bool {
        self.commands = (self.commands + 1) % LOOK;
        if self.commands == 1 {
            self.start = Instant::now();
        }
        if self.commands > 0 {
            return false;
        }
        self.patience = self.patience.saturating_sub(1);
        self.patience == 0 && self.start.elapsed() < QUICK
    }
}
