//! What became of a run's launches. As JSON, this is what `kfuse exec --report` writes.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

/// The report of one process, or of several.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// Totals for the run.
    pub launches: Launches,
    /// The kinds of windows, from the one with the most launches.
    pub windows: Vec<Entry>,
    /// What concerns no one window.
    pub notes: Vec<String>,
}

/// Counts of launches. Fills and copies are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launches {
    /// Those that the program asked for.
    pub before: u64,
    /// Those that the driver got.
    pub after: u64,
}

/// One kind of window.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The short name of each command's kernel.
    pub kernels: Vec<String>,
    /// How many such windows were recorded.
    pub count: u64,
    /// How many of them ran fused.
    pub fused: u64,
    /// For one window, and for its fused form if it has one.
    pub launches: Launches,
    /// How far it had come at the end.
    pub state: State,
    /// The reasons, as sentences.
    pub why: Vec<String>,
}

/// How far a kind of window has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It runs fused.
    Fused,
    /// It has a fused form, whose race has not ended.
    Racing,
    /// Its fused form saves nothing, or lost its race.
    NoGain,
    /// It is being compiled.
    Compiling,
    /// It has not come often or long enough to be compiled.
    Rare,
    /// It could not be fused.
    Refused,
    /// It is a single launch.
    Alone,
}

impl Report {
    /// Adds another process's report.
    pub fn merge(&mut self, other: Self) {
        self.launches.before += other.launches.before;
        self.launches.after += other.launches.after;
        self.windows.extend(other.windows);
        self.sort();
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }

    /// Puts the windows in their order.
    pub fn sort(&mut self) {
        (self.windows).sort_by_key(|it| Reverse(it.count.saturating_mul(it.launches.before)));
    }
}
