//! What a run covered, and whether that is enough to mean something.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::transcript::Transcript;
use crate::layer::Report;
use crate::random::LayerMode;

#[derive(Default)]
pub struct Tally {
    pub failures: usize,
    /// Sequences in which the driver disagreed with itself, and which so show nothing.
    pub unsteady: usize,
    sequences: usize,
    calls: usize,
    refused: usize,
    error_codes: BTreeSet<i32>,
    observations: usize,
    modes: BTreeMap<LayerMode, Fusion>,
}

#[derive(Default)]
struct Fusion {
    before: u64,
    after: u64,
    kinds: usize,
    windows: u64,
    fused: u64,
}

impl Tally {
    pub fn add_sequences(&mut self, plain: &Transcript, count: usize) {
        self.sequences += count;
        for line in (0..count).flat_map(|place| plain.lines(place)) {
            match line
                .rsplit_once(" = ")
                .and_then(|(_, code)| code.parse().ok())
            {
                None => self.observations += 1,
                Some(0) => self.calls += 1,
                Some(code) => {
                    self.calls += 1;
                    self.refused += 1;
                    self.error_codes.insert(code);
                }
            }
        }
    }

    pub fn add_report(&mut self, mode: LayerMode, report: Option<&Report>) {
        if let Some(report) = report {
            let fusion = self.modes.entry(mode).or_default();
            fusion.before += report.launches.before;
            fusion.after += report.launches.after;
            fusion.kinds += report.windows.len();
            fusion.windows += report.windows.iter().map(|it| it.count).sum::<u64>();
            fusion.fused += report.windows.iter().map(|it| it.fused).sum::<u64>();
        }
    }

    pub fn print(&self, time: Duration) {
        println!(
            "{} sequences in {time:.0?}: {} calls, of which {} were refused with {} different codes, \
             and {} observations",
            self.sequences,
            self.calls,
            self.refused,
            self.error_codes.len(),
            self.observations
        );
        for (mode, it) in &self.modes {
            println!(
                "Mode {mode}: {} launches became {}; {} of {} windows ran fused, of {} kinds",
                it.before, it.after, it.fused, it.windows, it.kinds
            );
        }
        if self.unsteady > 0 {
            println!("The driver disagreed with itself in {}", self.unsteady);
        }
    }

    pub fn judge(&self) -> Result<()> {
        ensure!(self.failures == 0, "{} sequences differ", self.failures);
        ensure!(
            self.unsteady <= 1 + self.sequences / 200,
            "the driver disagrees with itself too often to be an oracle"
        );
        // A few sequences may have nothing to fuse.
        for (&mode, it) in self.modes.iter().filter(|_| self.sequences >= 50) {
            let least = match mode {
                LayerMode::Replay => 0,
                // It runs a window unfused while it races, and if it loses.
                LayerMode::Default => 1,
                _ => 10,
            };
            ensure!(it.windows > 0, "mode {mode} recorded no window");
            ensure!(
                it.before > 0 && it.before.saturating_sub(it.after) * 100 >= it.before * least,
                "mode {mode} saved under {least}% of the launches, so the run shows little"
            );
        }
        Ok(())
    }
}
