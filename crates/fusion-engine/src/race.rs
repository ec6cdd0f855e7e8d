//! Times a kind of window fused and as recorded, in turns, and keeps the faster way.
//!
//! A *lap* is one timed window. Its time may arrive much later, and on another thread. A clear lead
//! ends the race after a few laps. Otherwise the medians decide. A verdict is not worth storing if it
//! is close and the laps overlap: noise may have made it, and little is lost by racing again in the next run.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The laps of each way that end any race.
const LAPS: usize = 7;

/// The laps of each way after which one that was always this much quicker has won.
const FIRST_LAPS: usize = 3;
const CLEAR_LEAD: f64 = 1.25;

/// The ratio of medians from which a verdict holds for later runs.
const LASTING_LEAD: f64 = 1.15;

/// How to run a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Way {
    /// By kfuse's code.
    Fused,
    /// By the program's own kernels.
    AsRecorded,
}

/// The contest of one form.
#[derive(Debug, Default)]
pub struct Race(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// These two are indexed by [`Way`].
    started: [usize; 2],
    times: [Vec<Duration>; 2],
    winner: Option<Way>,
    /// Whether the verdict is worth storing, and is not stored yet.
    is_news: bool,
}

impl Race {
    /// A race that has ended, if there is a winner.
    pub fn won_by(winner: Option<Way>) -> Self {
        Self(Mutex::new(State {
            winner,
            ..State::default()
        }))
    }

    /// The faster way, once that is known.
    pub fn winner(&self) -> Option<Way> {
        self.state().winner
    }

    /// The median time as recorded over that of the fused form, if both were measured in this run.
    pub fn gain(&self) -> Option<f64> {
        self.state().gain()
    }

    /// The way of the next window, and whether that is a lap.
    pub fn next(&self) -> (Way, bool) {
        let state = self.state();
        match (state.winner, state.started) {
            (Some(winner), _) => (winner, false),
            (None, [fused, plain]) if fused <= plain.min(LAPS - 1) => (Way::Fused, true),
            // The last times may be long in coming if the program runs far ahead of its device.
            (None, [_, plain]) => (Way::AsRecorded, plain < LAPS),
        }
    }

    /// Counts a lap whose time will be given to [`Race::finish`].
    pub fn start(&self, way: Way) {
        self.state().started[way as usize] += 1;
    }

    /// Takes a lap's time.
    pub fn finish(&self, way: Way, time: Duration) {
        let mut state = self.state();
        if state.winner.is_some() {
            return;
        }
        state.times[way as usize].push(time);
        state.times[way as usize].sort_unstable();
        let ([fused, plain], Some(gain)) = (&state.times, state.gain()) else {
            return;
        };
        let leads = |one: &[Duration], other: &[Duration]| {
            one[one.len() - 1].mul_f64(CLEAR_LEAD) < other[0]
        };
        let laps = fused.len().min(plain.len());
        if laps >= LAPS || laps >= FIRST_LAPS && (leads(fused, plain) || leads(plain, fused)) {
            let is_steady = is_steadily_quicker(fused, plain) || is_steadily_quicker(plain, fused);
            state.winner = Some(if gain > 1.0 {
                Way::Fused
            } else {
                Way::AsRecorded
            });
            state.is_news = is_steady || gain.max(gain.recip()) >= LASTING_LEAD;
        }
    }

    /// Gives a verdict that is worth storing, once.
    pub(crate) fn take_news(&self) -> Option<Way> {
        let mut state = self.state();
        state.winner.filter(|_| std::mem::take(&mut state.is_news))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether all of one way's sorted laps are quicker than the other's, but for one of each.
fn is_steadily_quicker(one: &[Duration], other: &[Duration]) -> bool {
    one[one.len() - 2] < other[1]
}

impl State {
    fn gain(&self) -> Option<f64> {
        let [fused, plain] = self.times.each_ref().map(|it| it.get(it.len() / 2));
        Some(plain?.div_duration_f64(*fused?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The laps that it takes, the winner, and the verdict to store.
    fn run(fused: &[u64], plain: &[u64]) -> (usize, Way, Option<Way>) {
        let (race, mut laps) = (Race::default(), 0);
        let mut times = [fused, plain].map(|it| it.iter().cycle());
        while let (way, true) = race.next() {
            race.start(way);
            let time = times[way as usize].next().unwrap();
            race.finish(way, Duration::from_millis(*time));
            laps += 1;
        }
        let news = race.take_news();
        assert_eq!(race.take_news(), None);
        (laps, race.winner().unwrap(), news)
    }

    #[test]
    fn the_faster_way_wins_and_only_a_clear_verdict_is_stored() {
        use Way::{AsRecorded, Fused};
        assert_eq!(run(&[10], &[20]), (6, Fused, Some(Fused)));
        assert_eq!(run(&[200], &[10]), (6, AsRecorded, Some(AsRecorded)));
        assert_eq!(run(&[100, 110], &[105, 115]), (14, Fused, None));
        assert_eq!(run(&[105, 115], &[100, 110]), (14, AsRecorded, None));
        assert_eq!(run(&[100, 102], &[105, 107]), (14, Fused, Some(Fused)));
        // One disturbed lap only makes the race longer.
        assert_eq!(run(&[90, 10, 10, 10], &[20]), (14, Fused, Some(Fused)));
    }

    #[test]
    fn while_times_are_outstanding_windows_run_as_recorded() {
        let race = Race::default();
        for _ in 0..2 * LAPS {
            race.start(race.next().0);
        }
        assert_eq!(race.next(), (Way::AsRecorded, false));
    }
}
