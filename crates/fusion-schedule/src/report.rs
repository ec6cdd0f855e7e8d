//! Every decision about a plan, with its reason.

use crate::cause::{Cause, Obstacle};
use crate::entry::EntryId;

/// What became of a plan's launches and temporaries.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The entries of the original plan, but `repeat` itself, in order.
    pub entries: Vec<Entry>,
    /// The launches of the fused plan, in order.
    pub launches: Vec<FusedLaunch>,
    /// Why it is so.
    pub decisions: Vec<Decision>,
    /// What the original plan costs.
    pub before: Totals,
    /// What the fused plan costs.
    pub after: Totals,
}

/// One entry of the original plan.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its position.
    pub id: EntryId,
    /// The kernel's name, `fill`, `copy`, or the name of an external step.
    pub name: String,
    /// What reasons call it: the name, demangled and shortened. Different kernels have different labels.
    #[serde(default)]
    pub label: String,
    /// The buffers it may read.
    pub reads: Vec<String>,
    /// The buffers it may write, and the scalars that it sets.
    pub writes: Vec<String>,
    /// Why its kernel can share no launch, if it cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
}

/// One launch of the fused plan.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct FusedLaunch {
    /// The fused kernel's symbol.
    pub kernel: String,
    /// Its range, in words.
    pub range: String,
    /// The entries that it runs, in order.
    pub entries: Vec<EntryId>,
}

/// One decision.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// What was decided.
    pub kind: DecisionKind,
    /// Why, for programs.
    #[serde(default)]
    pub cause: Cause,
    /// The entries it is about, earliest first.
    pub entries: Vec<EntryId>,
    /// The buffer it is about.
    pub buffer: Option<String>,
    /// One sentence that names the kernels, the buffer and the access.
    pub reason: String,
    /// `file:line` of the accesses, where there is debug information.
    pub lines: Vec<String>,
    /// The most memory traffic that a split or a temporary in memory costs in one run of the plan. A
    /// temporary that a split keeps in memory counts for both.
    #[serde(default)]
    pub bytes: u64,
    /// For a split or a temporary in memory: what would remove its cause, or that nothing would.
    #[serde(default)]
    pub remedy: Option<String>,
}

/// What a [`Decision`] decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DecisionKind {
    /// Two entries share a launch.
    Fused,
    /// Two entries are in different launches.
    Split,
    /// A barrier stands between two entries.
    Barrier,
    /// A temporary lives in registers or private memory.
    Private,
    /// A temporary lives in local memory.
    Local,
    /// A temporary stays in global memory.
    InMemory,
    /// A value is computed again where it is read.
    Recomputed,
    /// A store or a whole entry is left out, since nobody reads what it writes.
    Dropped,
    /// A value goes through memory, though it might have been computed again.
    NotRecomputed,
    /// A loop is written out round by round.
    Unrolled,
}

/// The cost of one run of a plan, with loops multiplied out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// Launches.
    pub launches: u64,
    /// Bytes of global memory that launches may read, plus those they may write, counting each
    /// byte once a launch.
    pub bytes: u64,
}

impl Cause {
    /// What is decided for this cause.
    pub(crate) fn kind(&self) -> DecisionKind {
        use Cause::*;
        match self {
            SameItem | SameGroup | Independent | SideBySide | IndexMap { .. } => {
                DecisionKind::Fused
            }
            Unstated
            | AcrossGroups
            | OutputOrder
            | ProofBudget
            | NoCommonRange
            | Isolated { .. }
            | Divergence { .. }
            | DifferentModes
            | DifferentSubGroups
            | DifferentGroups { .. }
            | Intervening { .. }
            | PassesLimit { .. }
            | RangeTooLarge
            | Slower { .. }
            | PackedInstead
            | NotAdopted { .. } => DecisionKind::Split,
            WithinGroup | LocalMemoryReuse => DecisionKind::Barrier,
            OwnedByItem { .. } | Forwarded => DecisionKind::Private,
            OwnedByGroup { .. } => DecisionKind::Local,
            ReadLater { .. }
            | NotRewritable
            | SharedByItems
            | NotCovered
            | TooLarge
            | StillUsed
            | AddressKept => DecisionKind::InMemory,
            Recomputed => DecisionKind::Recomputed,
            NotRecomputed { .. } => DecisionKind::NotRecomputed,
            DeadLaunch | DeadStore | EmptyRange => DecisionKind::Dropped,
            Unrolled => DecisionKind::Unrolled,
        }
    }
}

impl Totals {
    pub(crate) fn plus(self, times: u64, other: Self) -> Self {
        let add = |sum: u64, more: u64| sum.saturating_add(more.saturating_mul(times));
        Self {
            launches: add(self.launches, other.launches),
            bytes: add(self.bytes, other.bytes),
        }
    }
}
