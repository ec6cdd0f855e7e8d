//! Finds data races in the trace of a run.
//!
//! Two accesses to a byte race if they come from different work-items of one launch, at least one
//! of them writes, and no barrier of a common group stands between them. Fusion must add no race.
//! The check takes nothing from the report, so it covers every stage however it was rewritten or
//! tuned. A trace does not mark atomics, so the bytes that race as written are let be.

use std::collections::BTreeMap;

use fusion_host::Event;
use fusion_plan::Plan;

/// A work-item between two barriers.
#[derive(Clone, Copy)]
struct Turn {
    item: [u64; 3],
    /// These count the groups and the barriers of the whole run so far.
    group: u64,
    phase: u64,
}

impl Turn {
    fn races(self, later: Self) -> bool {
        self.item != later.item && (self.group != later.group || self.phase == later.phase)
    }
}

#[derive(Clone, Default)]
struct Byte {
    writer: Option<Turn>,
    /// Since that write.
    readers: Vec<Turn>,
}

/// The first race on each byte, by its buffer's name and its offset.
pub struct Races(BTreeMap<(String, u64), Race>);

struct Race {
    launch: usize,
    items: [[u64; 3]; 2],
}

impl Races {
    pub fn find(plan: &Plan, events: &[Event]) -> Self {
        let (mut races, mut memory) = (BTreeMap::new(), Vec::new());
        let (mut group, mut phase) = (0, 0);
        for event in events {
            match event {
                Event::Launch => memory = vec![Vec::new(); plan.buffers.len()],
                Event::Group => group += 1,
                Event::Barrier => phase += 1,
                Event::Access(access) => {
                    let (buffer, item) = (&plan.buffers[access.buffer.0], access.item);
                    let (bytes, turn) = (&mut memory[access.buffer.0], Turn { item, group, phase });
                    bytes.resize(buffer.bytes() as usize, Byte::default());
                    for offset in access.offset..access.offset + access.length {
                        if let Some(rival) = bytes[offset as usize].touch(turn, access.write) {
                            races.entry((buffer.name.clone(), offset)).or_insert(Race {
                                launch: access.launch,
                                items: [rival.item, item],
                            });
                        }
                    }
                }
            }
        }
        Self(races)
    }

    /// Fails if a byte races here that does not in `written`.
    pub fn are_among(&self, written: &Self) -> Result<(), String> {
        match self.0.iter().find(|(at, _)| !written.0.contains_key(at)) {
            Some((
                (buffer, offset),
                Race {
                    launch,
                    items: [one, other],
                },
            )) => Err(format!(
                "items {one:?} and {other:?} of fused launch {launch} race on byte {offset} of `{buffer}`"
            )),
            None => Ok(()),
        }
    }
}

impl Byte {
    /// Notes an access, and gives an earlier one that it races with.
    fn touch(&mut self, turn: Turn, write: bool) -> Option<Turn> {
        let readers = if write { &self.readers[..] } else { &[] };
        let rival = (self.writer.iter().chain(readers).copied()).find(|it| it.races(turn));
        if write {
            self.readers.clear();
            self.writer = Some(turn);
        } else {
            self.readers.push(turn);
        }
        rival
    }
}
