//! Counts what becomes of launches, and makes the report of it.

use std::any::Any;
use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use fusion_engine::remote::{Artifact, Refusal};
use fusion_engine::report::{Entry, Launches, Report, State};
use fusion_engine::{Choice, Kind, Way};
use fusion_plan::symbol::short_names;

use crate::fusing::Engine;
use crate::kernels::Identity;
use crate::settings::SETTINGS;

/// The report lists this many kinds of windows, and as many single launches.
const MOST_ENTRIES: usize = 100;
const MOST_NOTES: usize = 20;

/// Why a launch was in no window with others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Apart {
    /// Its window ended for this reason.
    Alone(&'static str),
    /// No window could have it, for this reason.
    Refused(&'static str),
    /// See [`Identity::objection`].
    Objection,
}

#[derive(Default)]
pub struct Tally {
    pub launches: Launches,
    /// Launches that were not recorded, since windows like theirs had come to nothing.
    pub skipped: u64,
    apart: HashMap<(u64, Apart), (Arc<Identity>, u64)>,
    notes: Vec<String>,
}

impl Tally {
    /// Counts a launch that the driver has got as it came.
    pub fn count_launch(&mut self) {
        self.launches.before += 1;
        self.launches.after += 1;
    }

    pub fn count_bypassed(&mut self) {
        let count = crate::bypass::take_count();
        self.launches.before += count;
        self.launches.after += count;
        self.skipped += count;
    }

    pub fn count_apart(&mut self, identity: &Arc<Identity>, why: Apart) {
        let entry = self.apart.entry((identity.id, why));
        entry.or_insert_with(|| (identity.clone(), 0)).1 += 1;
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if self.notes.len() < MOST_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The kernels have their symbols, since shortening those takes too long for the lock.
    pub fn report<'a>(&self, engines: impl Iterator<Item = &'a mut Engine>) -> Report {
        let mut kinds: Vec<_> = engines.flat_map(Engine::kinds).collect();
        kinds.sort_by_key(|kind| Reverse(kind.count * kind.launches));
        let mut apart: Vec<_> = self.apart.iter().collect();
        apart.sort_by_key(|(_, (identity, count))| (Reverse(*count), &identity.name));
        let kinds = kinds.into_iter().take(MOST_ENTRIES).map(of_kind);
        let apart = apart.into_iter().take(MOST_ENTRIES);
        let apart = apart.map(|((_, why), (identity, count))| of_launch(identity, *why, *count));
        let skipped = (self.skipped > 0).then(|| {
            format!(
                "{} launches were not recorded, since windows like theirs had come to nothing",
                self.skipped
            )
        });
        let unstored = SETTINGS.disk.as_ref().and_then(|disk| {
            let (folder, why) = (disk.folder().display(), disk.failure()?);
            Some(format!(
                "later runs must compile again, since {folder} cannot be written: {why}"
            ))
        });
        let mut report = Report {
            launches: self.launches,
            windows: kinds.chain(apart).collect(),
            notes: self
                .notes
                .iter()
                .cloned()
                .chain(skipped)
                .chain(unstored)
                .collect(),
        };
        report.sort();
        report
    }
}

fn of_kind(kind: &mut Kind<Arc<Artifact>, Refusal>) -> Entry {
    let (before, is_compiling) = (kind.launches, kind.is_compiling());
    let (state, after, mut why) = match kind.choice() {
        Choice::Ready(form) => {
            let state = match form.race.winner() {
                Some(Way::AsRecorded) if !SETTINGS.is_eager || !form.code.is_better => {
                    State::NoGain
                }
                None if !SETTINGS.is_eager => State::Racing,
                _ => State::Fused,
            };
            let timed = form
                .race
                .gain()
                .map(|it| format!("fused, it was timed at {it:.2} times the speed"));
            let stored = (state == State::NoGain && form.code.is_better)
                .then(|| "fused, it was slower in an earlier run".into());
            let why = timed
                .or(stored)
                .into_iter()
                .chain(form.code.why.iter().cloned());
            (state, form.code.launches, why.collect())
        }
        Choice::Failed(refusal) => (State::Refused, before, vec![refusal.why.clone()]),
        Choice::Exhausted => (
            State::Refused,
            before,
            vec!["its integers have changed in too many ways".into()],
        ),
        Choice::Waiting if is_compiling => (State::Compiling, before, Vec::new()),
        Choice::Waiting => {
            let why = "it has taken less time so far than a compile would; --eager compiles it all the same";
            (State::Rare, before, vec![why.into()])
        }
    };
    why.push(format!("the window ends at {}", kind.ending));
    Entry {
        kernels: kind.kernels.clone(),
        count: kind.count,
        fused: kind.fused,
        launches: Launches { before, after },
        state,
        why,
    }
}

fn of_launch(identity: &Identity, why: Apart, count: u64) -> Entry {
    let (state, why) = match why {
        Apart::Alone(ending) => (State::Alone, format!("the window ends at {ending}")),
        Apart::Refused(why) => (State::Refused, why.into()),
        Apart::Objection => (
            State::Refused,
            identity.objection.get().cloned().unwrap_or_default(),
        ),
    };
    Entry {
        kernels: vec![identity.name.clone()],
        count,
        fused: 0,
        launches: Launches {
            before: 1,
            after: 1,
        },
        state,
        why: vec![why],
    }
}

pub fn shorten_names(report: &mut Report) {
    for entry in &mut report.windows {
        entry.kernels = short_names(&Vec::from_iter(entry.kernels.iter().map(String::as_str)));
    }
}

/// What the report says of a panic.
pub fn bug(panic: &(dyn Any + Send)) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let cause = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
    format!("a bug in kfuse: {}", cause.unwrap_or("it panicked"))
}
