//! Who may read what each entry of a run writes. That decides which stores a fusion makes needless.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use fusion_plan::BufferId;

use super::live::Live;
use super::node::Node;
use crate::EntryId;
use crate::compilation::Compilation;
use crate::uses::{Use, overlap};

/// More readers than one launch can hold. They count as somebody outside the run.
const MOST_READERS: usize = 256;

/// By the writer and the buffer. `None` among the readers is somebody after the run.
pub(crate) struct Readers(HashMap<(EntryId, BufferId), Vec<Option<EntryId>>>);

impl Readers {
    pub(crate) fn new(cx: &Compilation, nodes: &[Rc<Node>], after: &Live) -> Self {
        let (mut found, mut outside) = (HashMap::<_, Vec<_>>::new(), after.bytes.clone());
        // The reads that are still to come, and that no later write hides.
        let mut pending = HashMap::<BufferId, Vec<(EntryId, Range<u64>)>>::new();
        for node in nodes.iter().rev() {
            let in_buffers = || {
                node.uses
                    .iter()
                    .filter_map(|each| Some((each.buffer()?, each)))
            };
            for (buffer, write) in in_buffers().filter(|it| it.1.writes) {
                let later = pending.get(&buffer).into_iter().flatten();
                let readers = found.entry((write.entry, buffer)).or_default();
                readers.extend(
                    later
                        .filter(|it| overlap(&it.1, &write.bytes))
                        .map(|it| Some(it.0)),
                );
                readers.extend((outside.count_in(buffer, &write.bytes) > 0).then_some(None));
                readers.sort_unstable();
                readers.dedup();
            }
            for (buffer, bytes) in node.overwritten(cx) {
                let is_hidden =
                    |read: &Range<u64>| bytes.start <= read.start && read.end <= bytes.end;
                pending
                    .entry(buffer)
                    .or_default()
                    .retain(|it| !is_hidden(&it.1));
                outside.remove(buffer, bytes);
            }
            for (buffer, read) in in_buffers().filter(|it| it.1.reads) {
                let (reads, new) = (
                    pending.entry(buffer).or_default(),
                    (read.entry, read.bytes.clone()),
                );
                match reads.last_mut() {
                    Some((entry, old)) if *entry == new.0 && overlap(old, &new.1) => {
                        *old = old.start.min(new.1.start)..old.end.max(new.1.end);
                    }
                    _ => reads.push(new),
                }
                if reads.len() > MOST_READERS {
                    outside.insert(buffer, reads.remove(0).1);
                }
            }
        }
        Self(found)
    }

    /// The entries of the run that may read what a use writes.
    pub(crate) fn of(&self, write: &Use) -> impl Iterator<Item = EntryId> {
        self.all(write).iter().flatten().copied()
    }

    /// Whether none but these entries can read what a use writes.
    pub(crate) fn are_among(&self, write: &Use, entries: &HashSet<EntryId>) -> bool {
        (self.all(write).iter()).all(|reader| reader.is_some_and(|it| entries.contains(&it)))
    }

    fn all(&self, write: &Use) -> &[Option<EntryId>] {
        let known = write
            .buffer()
            .and_then(|buffer| self.0.get(&(write.entry, buffer)));
        known.map_or(&[None], Vec::as_slice)
    }
}
