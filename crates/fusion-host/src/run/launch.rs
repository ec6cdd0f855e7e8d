//! Shares the tiles of a launch among as many threads as are worth waking.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::job::{Job, Record};
use super::{Style, share};
use crate::Event;
use crate::range::volume;

/// Waking other threads pays only for more work than this.
const WORTH_SHARING: Duration = Duration::from_micros(60);

/// Each stack takes two of the process's mappings, which Linux limits to 65,530.
const MOST_FIBERS: u64 = 16384;

/// How many threads a launch can use.
pub(crate) fn threads() -> usize {
    rayon_core::current_num_threads()
}

/// Runs a job to the end, or says what went wrong.
pub(crate) fn launch(job: &Job, record: &mut Record) -> Result<(), String> {
    let threads = match job.code.style {
        _ if job.orders_groups() => 1,
        Style::Fibers => (MOST_FIBERS / volume(job.range.local)).min(threads() as u64),
        _ => threads() as u64,
    };
    record.trace.extend(job.traces().then_some(Event::Launch));
    let tiles = job.tiles(threads);
    let outcome = Mutex::new((record, Ok(())));
    let work = |batches| {
        let (mut own, result) = share::work(job, &tiles, batches);
        if result.is_err() {
            tiles.stop();
        }
        let (record, first) = &mut *outcome.lock().unwrap_or_else(PoisonError::into_inner);
        record.trace.append(&mut own.trace);
        record.printed.append(&mut own.printed);
        if first.is_ok() {
            *first = result;
        }
    };
    let batches = tiles.count().div_ceil(tiles.batch);
    if threads == 1 || batches == 1 {
        work(usize::MAX);
    } else {
        // The first batch shows whether the rest is worth sharing.
        let start = Instant::now();
        work(1);
        if start
            .elapsed()
            .saturating_mul(u32::try_from(batches).unwrap_or(u32::MAX))
            < WORTH_SHARING
        {
            work(usize::MAX);
        } else {
            rayon_core::in_place_scope(|scope| {
                (1..threads.min(batches - 1)).for_each(|_| scope.spawn(|_| work(usize::MAX)));
                work(usize::MAX);
            });
        }
    }
    outcome
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .1
}
