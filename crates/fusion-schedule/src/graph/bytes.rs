//! Sets of bytes within buffers.

use std::collections::BTreeMap;
use std::ops::Range;

use fusion_plan::BufferId;

use crate::uses::{Use, overlap};

/// Ranges of bytes, kept apart and in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bytes(BTreeMap<(BufferId, u64), u64>);

/// The bytes that some uses may read, plus those they may write.
pub(crate) fn traffic<'a>(uses: impl Iterator<Item = &'a Use> + Clone) -> u64 {
    Bytes::of(uses.clone().filter(|each| each.reads)).count()
        + Bytes::of(uses.filter(|each| each.writes)).count()
}

impl Bytes {
    /// For estimates: the bytes of buffers that some uses may touch in one launch.
    pub(crate) fn of<'a>(uses: impl IntoIterator<Item = &'a Use>) -> Self {
        let uses = uses.into_iter();
        uses.filter_map(|each| Some((each.buffer()?, each.usual_bytes.clone())))
            .collect()
    }

    /// The ranges that overlap or touch `range`.
    fn near(&self, buffer: BufferId, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let before = self.0.range((buffer, 0)..=(buffer, range.end)).rev();
        before
            .map(|(&(_, start), &end)| start..end)
            .take_while(|near| near.end >= range.start)
    }

    pub(crate) fn insert(&mut self, buffer: BufferId, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        for near in self.near(buffer, &range).collect::<Vec<_>>() {
            self.0.remove(&(buffer, near.start));
            range = range.start.min(near.start)..range.end.max(near.end);
        }
        self.0.insert((buffer, range.start), range.end);
    }

    pub(crate) fn remove(&mut self, buffer: BufferId, range: Range<u64>) {
        for near in self
            .near(buffer, &range)
            .filter(|near| overlap(near, &range))
            .collect::<Vec<_>>()
        {
            self.0.remove(&(buffer, near.start));
            for rest in [near.start..range.start, range.end..near.end]
                .into_iter()
                .filter(|rest| !rest.is_empty())
            {
                self.0.insert((buffer, rest.start), rest.end);
            }
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(&(buffer, start), &end)| self.insert(buffer, start..end));
    }

    /// How many bytes of `range` are in the set.
    pub(crate) fn count_in(&self, buffer: BufferId, range: &Range<u64>) -> u64 {
        self.near(buffer, range)
            .map(|near| {
                near.end
                    .min(range.end)
                    .saturating_sub(near.start.max(range.start))
            })
            .sum()
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.iter().map(|(&(_, start), end)| end - start).sum()
    }

    pub(crate) fn count_shared(&self, other: &Self) -> u64 {
        other
            .0
            .iter()
            .map(|(&(buffer, start), &end)| self.count_in(buffer, &(start..end)))
            .sum()
    }
}

impl FromIterator<(BufferId, Range<u64>)> for Bytes {
    fn from_iter<I: IntoIterator<Item = (BufferId, Range<u64>)>>(ranges: I) -> Self {
        let mut bytes = Self::default();
        ranges
            .into_iter()
            .for_each(|(buffer, range)| bytes.insert(buffer, range));
        bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_behaves_like_a_set(changes in prop::collection::vec((any::<bool>(), 0..2usize, 0..24u64, 0..8u64), 0..24)) {
            let (mut bytes, mut plain) = (Bytes::default(), [[false; 32]; 2]);
            for (insert, buffer, start, length) in changes {
                let (id, range) = (BufferId(buffer), start..start + length);
                let part = &mut plain[buffer][start as usize..range.end as usize];
                prop_assert_eq!(bytes.count_in(id, &range), part.iter().filter(|&&byte| byte).count() as u64);
                part.fill(insert);
                if insert { bytes.insert(id, range) } else { bytes.remove(id, range) }
                prop_assert_eq!(bytes.count(), plain.as_flattened().iter().filter(|&&byte| byte).count() as u64);
            }
        }
    }
}
