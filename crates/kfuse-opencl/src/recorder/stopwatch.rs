//! Times one window of a race without waiting for it.
//!
//! A marker goes into the queue before the window's first command and another at its end, and their
//! callbacks read the clock. So the time starts when the device is free, and includes whatever the
//! window lost by being held back.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use fusion_engine::Lap;
use opencl_sys::CL_COMPLETE;

use crate::driver::{Queue, Slot};

pub struct Stopwatch {
    queue: Queue,
    readings: Arc<Readings>,
}

/// Gives the race its time once both callbacks are done with it.
struct Readings {
    lap: Lap,
    times: [OnceLock<Instant>; 2],
}

impl Stopwatch {
    pub fn start(queue: Queue, lap: Lap) -> Option<Self> {
        let times = Default::default();
        let readings = Arc::new(Readings { lap, times });
        let stopwatch = Self { queue, readings };
        stopwatch.mark(0).then_some(stopwatch)
    }

    pub fn lap(&self) -> &Lap {
        &self.readings.lap
    }

    /// Is called after the window's last command, if the window was the lap that was meant.
    pub fn stop(self) {
        if self.mark(1) {
            self.lap().race.start(self.lap().way);
        }
    }

    fn mark(&self, index: usize) -> bool {
        let (queue, readings) = (self.queue, self.readings.clone());
        let read = move |_| _ = readings.times[index].set(Instant::now());
        let marked = Slot { queue, waits: &[] }
            .marker()
            .and_then(|it| it.get().on(CL_COMPLETE, read));
        queue.flush();
        marked.is_ok()
    }
}

impl Drop for Readings {
    fn drop(&mut self) {
        if let [Some(start), Some(end)] = self.times.each_ref().map(OnceLock::get) {
            self.lap
                .race
                .finish(self.lap.way, end.duration_since(*start));
        }
    }
}
