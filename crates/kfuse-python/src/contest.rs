//! Times whole calls, kfuse's way and plainly, until the faster is known.
//!
//! A call lies between two events of its stream. On a busy device their distance is the kernels' time,
//! and on an idle one the host's, so a capture that costs more than it saves loses. Nothing waits for
//! an event: a later call collects the times.

use std::sync::Mutex;

use fusion_engine::{Race, Way};
use pyo3::prelude::*;

use crate::driver::{Event, Stream};
use crate::lock;

#[derive(Default)]
#[pyclass(frozen, module = "kfuse._native")]
pub struct Contest {
    race: Race,
    under_way: Mutex<Vec<(Way, Event, Event)>>,
}

/// A call that is being timed. It counts only if it is finished.
#[pyclass(module = "kfuse._native")]
pub struct Lap {
    way: Way,
    stream: Stream,
    start: Option<Event>,
}

#[pymethods]
impl Contest {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Whether the next call is to go kfuse's way, and its lap if it is to be timed.
    pub fn next(&self, stream: usize) -> (bool, Option<Lap>) {
        let stream = Stream(stream);
        // A query of an event would invalidate the program's own capture, unless that is relaxed.
        if self.race.winner().is_some() || stream.is_capturing() {
            return (self.race.next().0 == Way::Fused, None);
        }
        lock(&self.under_way).retain(|(way, start, end)| {
            let time = end.since(start);
            time.map(|time| self.race.finish(*way, time)).is_none()
        });
        let (way, is_lap) = self.race.next();
        let lap = is_lap.then(|| Lap {
            way,
            stream,
            start: Event::record(stream).ok(),
        });
        (way == Way::Fused, lap)
    }

    pub fn finish(&self, lap: &mut Lap) {
        if let Some(start) = lap.start.take()
            && let Ok(end) = Event::record(lap.stream)
        {
            self.race.start(lap.way);
            lock(&self.under_way).push((lap.way, start, end));
        }
    }

    #[getter]
    fn has_lost(&self) -> bool {
        self.race.winner() == Some(Way::AsRecorded)
    }

    /// How it has ended, as a sentence.
    #[getter]
    pub fn verdict(&self) -> Option<String> {
        let (winner, gain) = (self.race.winner()?, self.race.gain()?);
        Some(match winner {
            Way::Fused => format!("timed at {gain:.2} times the speed of the plain function"),
            Way::AsRecorded => {
                format!("timed at {gain:.2} times its plain speed, so it runs plainly")
            }
        })
    }
}
