//! How messages and reports refer to the entries of a plan.

use fusion_plan::Step;

/// The position of an entry in the original plan, from 1. A loop's entries count once each.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(transparent)]
pub struct EntryId(pub usize);

impl std::fmt::Display for EntryId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// What messages call a step.
pub(crate) fn name_of(step: &Step) -> &str {
    match step {
        Step::Launch(launch) => &launch.kernel,
        Step::Fill { .. } => "fill",
        Step::Copy { .. } => "copy",
        Step::Repeat { .. } => "repeat",
        Step::External { name, .. } => name,
    }
}
