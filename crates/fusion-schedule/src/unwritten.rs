//! Which bytes of `undefined` buffers a launch finds as they were allocated. It may read anything
//! there, so those reads keep no temporary in memory.

use std::collections::HashMap;
use std::ops::Range;

use fusion_plan::BufferId;

use crate::entry::EntryId;

/// All that the plan may write to each such buffer.
#[derive(Default)]
pub(crate) struct Unwritten(pub HashMap<BufferId, Vec<Write>>);

pub(crate) struct Write {
    pub entry: EntryId,
    /// If it is in a loop, the first entry that a later round of any loop around it takes.
    pub loop_start: Option<EntryId>,
    pub bytes: Range<u64>,
}

impl Unwritten {
    /// Whether nothing has written these bytes when a launch of these entries starts. A later
    /// entry that touches them depends on the launch, so no move puts it first.
    pub(crate) fn holds(
        &self,
        buffer: BufferId,
        bytes: &Range<u64>,
        entries: impl Iterator<Item = EntryId> + Clone,
    ) -> bool {
        self.0.get(&buffer).is_some_and(|writes| {
            let last = entries.clone().max();
            let may_be_earlier = |write: &Write| match write.loop_start {
                Some(start) => Some(start) <= last,
                None => Some(write.entry) < last && !entries.clone().any(|it| it == write.entry),
            };
            let meets = |it: &&Write| it.bytes.start.max(bytes.start) < it.bytes.end.min(bytes.end);
            !writes.iter().filter(meets).any(may_be_earlier)
        })
    }
}
