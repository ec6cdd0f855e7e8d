//! A decision as the search records it: a cause and what it is about, with no words yet.

use std::ops::Range;

use fusion_plan::BufferId;

use crate::cause::Cause;
use crate::entry::EntryId;
use crate::uses::Use;

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub cause: Cause,
    /// The entries that it is about, in the order in which its sentence names them.
    pub entries: Vec<EntryId>,
    /// The accesses that its sentence names.
    pub uses: Vec<Use>,
    /// For a temporary's place: the bytes, and all their uses in the launch.
    pub span: Option<Box<SpanUses>>,
    /// For a split: why the move that might have lifted it was declined.
    pub declined: Option<Box<Finding>>,
}

pub(crate) type SpanUses = (BufferId, Range<u64>, Vec<Use>);

impl Finding {
    pub(crate) fn new(cause: Cause, entries: impl IntoIterator<Item = EntryId>) -> Self {
        Self::about(cause, []).with_entries(entries)
    }

    /// One about some accesses, and the entries that make them.
    pub(crate) fn about<'a>(cause: Cause, uses: impl IntoIterator<Item = &'a Use>) -> Self {
        let uses: Vec<_> = uses.into_iter().cloned().collect();
        Self {
            cause,
            entries: uses.iter().map(|each| each.entry).collect(),
            uses,
            span: None,
            declined: None,
        }
    }

    /// A refusal that is about one of two launches only, as the reason why both stay apart. That
    /// launch is made all the same, so its accesses were at fault only in a range for both.
    pub(crate) fn between(self, entries: [EntryId; 2]) -> Self {
        let cause = if self.cause.is_dependence() {
            Cause::NoCommonRange
        } else {
            self.cause
        };
        Self {
            declined: self.declined,
            ..Self::new(cause, entries)
        }
    }

    /// For a temporary's place: the first entry that writes it in the launch.
    pub(crate) fn writer(&self) -> Option<EntryId> {
        let (_, _, uses) = self.span.as_deref()?;
        Some(uses.iter().find(|each| each.writes)?.entry)
    }

    pub(crate) fn with_entries(self, entries: impl IntoIterator<Item = EntryId>) -> Self {
        Self {
            entries: entries.into_iter().collect(),
            ..self
        }
    }
}
