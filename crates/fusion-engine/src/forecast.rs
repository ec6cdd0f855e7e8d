//! Decides at a window's first command whether to hold the window back.
//!
//! Commands that are held back cannot run while the program goes on, and even to record them takes
//! time. So a front holds a window back only if windows with the same first kernel have lately had
//! a fused form. It lets the others through and watches them, and looks ever more rarely where it
//! finds nothing.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{Race, Way};

/// What a window with a form adds to its first kernel's credit. One without takes 1 away.
const REWARD: u32 = 2;
const MOST_CREDIT: u32 = 8;

/// After this many hopeless windows in a row, the pauses between looks start to double.
const PATIENCE: u32 = 8;
const MOST_DOUBLINGS: u32 = 6;

const MOST_KERNELS: usize = 4096;

/// What to do with a window's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approach {
    /// Run them at once, and record nothing.
    Skip,
    /// Run them at once, and record them.
    Watch,
    /// Record them, and run them when the window ends.
    Hold,
}

/// What a recorded window turned out to be.
pub enum Prospect {
    /// It has a form that has not lost its race. The number tells its kernels and ranges from others.
    Ready(Arc<Race>, u64),
    /// It has been seen before, and may get a form.
    Repeated,
    /// It is new, has a single command, cannot be fused or gains nothing.
    Hopeless,
}

/// A window that is to be timed, if it turns out to be the one that is expected.
pub struct Lap {
    /// The race of the expected window.
    pub race: Arc<Race>,
    /// How to run it.
    pub way: Way,
    /// The number that came with [`Prospect::Ready`].
    pub trace: u64,
}

/// The recent past of the windows that start with each kernel.
#[derive(Default)]
pub struct Forecast(HashMap<u64, History>);

#[derive(Default)]
struct History {
    credit: u32,
    expected: Option<(Arc<Race>, u64)>,
    hopeless: u32,
    to_skip: u32,
}

impl Forecast {
    /// How to treat a window that starts with this kernel.
    pub fn open(&mut self, kernel: u64) -> (Approach, Option<Lap>) {
        let Some(history) = self.0.get_mut(&kernel) else {
            return (Approach::Watch, None);
        };
        if history.to_skip > 0 {
            history.to_skip -= 1;
            return (Approach::Skip, None);
        }
        let Some((race, trace)) = history.expected.as_ref().filter(|_| history.credit > 0) else {
            return (Approach::Watch, None);
        };
        let (way, is_lap) = race.next();
        let lap = is_lap.then(|| Lap {
            race: race.clone(),
            way,
            trace: *trace,
        });
        match way {
            Way::Fused => (Approach::Hold, lap),
            Way::AsRecorded => (Approach::Watch, lap),
        }
    }

    /// Learns from a recorded window that started with this kernel.
    pub fn close(&mut self, kernel: u64, prospect: Prospect) {
        if self.0.len() >= MOST_KERNELS {
            self.0.clear();
        }
        let history = self.0.entry(kernel).or_default();
        let hopeless = std::mem::take(&mut history.hopeless);
        if let Prospect::Ready(race, trace) = prospect {
            history.credit = MOST_CREDIT.min(history.credit + REWARD);
            history.expected = Some((race, trace));
            return;
        }
        history.credit = history.credit.saturating_sub(1);
        if let Prospect::Hopeless = prospect {
            history.hopeless = hopeless.saturating_add(1);
            let beyond = hopeless.checked_sub(PATIENCE);
            history.to_skip = beyond.map_or(0, |it| 1 << it.min(MOST_DOUBLINGS));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each approach is taken for 1,000 windows, of which every `nth` has a form.
    fn approaches(nth: usize) -> [usize; 3] {
        let (mut forecast, mut counts) = (Forecast::default(), [0; 3]);
        let race = Arc::new(Race::won_by(Some(Way::Fused)));
        for window in 1..=1000 {
            let (approach, _) = forecast.open(7);
            counts[approach as usize] += 1;
            match approach {
                Approach::Skip => {}
                _ if window % nth == 0 => forecast.close(7, Prospect::Ready(race.clone(), 0)),
                _ => forecast.close(7, Prospect::Hopeless),
            }
        }
        counts
    }

    #[test]
    fn windows_are_held_back_where_that_pays_and_else_hardly_looked_at() {
        assert_eq!(approaches(1), [0, 1, 999]);
        assert_eq!(approaches(2), [0, 2, 998]);
        let [_, watched, held] = approaches(usize::MAX);
        assert!(watched < 30 && held == 0, "{watched}, {held}");
    }
}
