//! One thread's share of a launch: it takes tiles, and runs each in the style of the entry point.

use std::ops::Range;

use super::fault::Fault;
use super::fiber::{self, Pause};
use super::job::{Job, Record, Tiles};
use super::worker::{self, Worker, current};
use super::{Style, group};
use crate::Event;
use crate::range::volume;

/// Runs up to `batches` batches of tiles on this thread.
pub(super) fn work(job: &Job, tiles: &Tiles, batches: usize) -> (Record, Result<(), String>) {
    worker::scope(job, tiles, batches, |worker| {
        worker.run().map_err(|fault| worker.describe(fault))
    })
}

impl Worker<'_> {
    fn run(&self) -> Result<(), Fault> {
        if self.job.code.style == Style::Fibers {
            return self.run_tiles();
        }
        // Nothing waits, so all share one fiber.
        match self
            .fiber(|| {
                current(|worker| {
                    worker
                        .run_tiles()
                        .unwrap_or_else(|fault| fiber::fail(fault))
                })
            })?
            .resume(0)
        {
            Pause::Failed(fault) => Err(fault),
            _ => Ok(()),
        }
    }

    fn run_tiles(&self) -> Result<(), Fault> {
        if self.job.orders_groups() {
            let turns = self.turns.borrow_mut().next(self.tiles.count());
            return turns
                .into_iter()
                .try_for_each(|tile| self.run_row(tile..tile + 1).map(drop));
        }
        for mut batch in std::iter::from_fn(|| self.tiles.take()).take(self.batches) {
            while !batch.is_empty() {
                batch.start += self.run_row(batch.clone())?;
            }
        }
        Ok(())
    }

    /// Runs the first of these tiles and perhaps its neighbours, and says how many it ran.
    fn run_row(&self, tiles: Range<u64>) -> Result<u64, Fault> {
        if self.job.is_late() {
            return Err(Fault::Late);
        }
        let (place, range, side) = (
            self.tiles.place(tiles.start),
            self.job.range,
            self.tiles.extent,
        );
        let boxes = match self.job.code.style {
            Style::Groups => (tiles.end - tiles.start).min(self.tiles.counts[0] - place[0]),
            _ => 1,
        };
        self.update(|state| {
            (state.group_id, state.boxes) = (place, boxes);
            state.global_id = [0, 1, 2].map(|d| range.offset[d] + place[d] * side[d]);
            state.extent = [0, 1, 2].map(|d| side[d].min(range.global[d] - place[d] * side[d]));
        });
        self.spoil_local_memory();
        self.trace(Event::Group);
        match self.job.code.style {
            Style::Groups | Style::Boxes => self.call(),
            Style::Fibers => group::run(self)?,
            Style::Items => {
                let turns = self.turns.borrow_mut().next(volume(range.local));
                for item in turns {
                    self.become_item(item);
                    self.call();
                }
            }
        }
        self.count_finished(boxes * volume(side));
        Ok(boxes)
    }
}
