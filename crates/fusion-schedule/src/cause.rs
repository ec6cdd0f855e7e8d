//! Why the scheduler decided as it did, as values. [`explain`](crate::explain) puts them into words.

use fusion_plan::symbol::short_name;
use serde::{Deserialize, Serialize};

use crate::entry::EntryId;

/// The reason for a [`Decision`](crate::Decision), for programs to read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The report is from a release that gave only sentences.
    #[default]
    Unstated,

    /// Two accesses meet only within one work-item.
    SameItem,
    /// Two accesses meet only within one work-group.
    SameGroup,
    /// Neither entry depends on the other, and the same items run both.
    Independent,
    /// Neither entry depends on the other, and each has items of its own.
    SideBySide,
    /// An entry whose items are independent runs each where its partner touches that item's element.
    #[non_exhaustive]
    IndexMap {
        /// That entry.
        guest: EntryId,
    },

    /// Two accesses may meet in different work-groups.
    AcrossGroups,
    /// Both entries print or may trap.
    OutputOrder,
    /// A proof ran out of its budget.
    ProofBudget,
    /// The entries that share a launch with one of the two need a range, or an order of items, that
    /// does not suit the other.
    NoCommonRange,
    /// An entry can share no launch.
    #[non_exhaustive]
    Isolated {
        /// Which.
        entry: EntryId,
        /// Why.
        obstacle: Obstacle,
    },
    /// Only some items of a group may reach a barrier or a sub-group operation.
    #[non_exhaustive]
    Divergence {
        /// The entry that has it.
        entry: EntryId,
    },
    /// The kernels are compiled for different modes, such as the handling of denormals.
    DifferentModes,
    /// The kernels need different sub-group sizes.
    DifferentSubGroups,
    /// The kernels work in groups that differ.
    #[non_exhaustive]
    DifferentGroups {
        /// The two sizes.
        sizes: [[u64; 3]; 2],
    },
    /// The launch of another entry must run after that of the one, and before that of the other.
    #[non_exhaustive]
    Intervening {
        /// Which.
        entry: EntryId,
    },
    /// One launch would pass a limit.
    #[non_exhaustive]
    PassesLimit {
        /// What is limited.
        resource: Resource,
        /// How much the launch would take.
        needed: u64,
        /// How much there is.
        allowed: u64,
    },
    /// No range holds the items of both.
    RangeTooLarge,
    /// The cost model expects one launch to take longer, or to gain less than it may be wrong by.
    #[non_exhaustive]
    Slower {
        /// Its time for the one launch, in nanoseconds.
        together: u64,
        /// Its time for the two.
        apart: u64,
    },
    /// A barrier would save one launch, and packing independent entries saves more.
    PackedInstead,
    /// An entry does not adopt its partner's index map, which might have lifted a split.
    #[non_exhaustive]
    NotAdopted {
        /// That entry.
        guest: EntryId,
        /// Why.
        misfit: Misfit,
    },

    /// Two accesses may meet in different items of one group.
    WithinGroup,
    /// An entry takes over the local memory of an earlier one.
    LocalMemoryReuse,

    /// Each work-item reads only what it wrote.
    #[non_exhaustive]
    OwnedByItem {
        /// How much each keeps.
        bytes: u64,
    },
    /// A value goes from its producer to its consumer under one index map, and is not stored.
    Forwarded,
    /// Each group reads only what it wrote.
    #[non_exhaustive]
    OwnedByGroup {
        /// How much each keeps.
        bytes: u64,
    },

    /// Somebody may read the bytes after the launch.
    #[non_exhaustive]
    ReadLater {
        /// The next entry that does, unless they are a result or a loop's next round reads them.
        reader: Option<EntryId>,
    },
    /// An access is atomic, is in a builtin, or may lead elsewhere.
    NotRewritable,
    /// Items that share no memory of their own may touch one byte.
    SharedByItems,
    /// A read may see what the buffer held before the launch.
    NotCovered,
    /// The bytes do not fit private or local memory.
    TooLarge,
    /// No fused launch both writes and reads the buffer, and one uses it.
    StillUsed,
    /// A launch may keep the buffer's address.
    AddressKept,

    /// A value is computed again where it is read.
    Recomputed,
    /// A value goes through memory from one launch to another.
    #[non_exhaustive]
    NotRecomputed {
        /// Why it is not computed again instead.
        hindrance: Hindrance,
    },

    /// Nobody reads any result of an entry.
    DeadLaunch,
    /// Nobody reads what a store writes.
    DeadStore,
    /// An entry's range is empty.
    EmptyRange,

    /// The rounds of a loop fuse further with its index as a constant.
    Unrolled,
}

/// What keeps an entry in a launch of its own, over its own range.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Obstacle {
    /// The caller performs it.
    External,
    /// It looks at its group, and the launch states none.
    FreeGroup,
    /// The kernel has an attribute that holds for its own launch only.
    #[non_exhaustive]
    Attribute {
        /// The attribute's.
        name: String,
    },
    /// It needs more local memory than can be static.
    #[non_exhaustive]
    DynamicLocalMemory {
        /// How much.
        bytes: u64,
    },
    /// It calls a function whose effects are not known.
    #[non_exhaustive]
    UnknownCall {
        /// The function's.
        symbol: String,
    },
    /// It calls a function that is recursive, or otherwise cannot be inlined.
    #[non_exhaustive]
    NotInlined {
        /// The function's.
        symbol: String,
    },
    /// It has inline assembly whose effects are not known.
    #[non_exhaustive]
    UnknownAssembly {
        /// The assembly.
        text: String,
    },
    /// It makes an indirect call.
    IndirectCall,
    /// It uses a pointer whose buffer is not known.
    UnknownPointer,
}

/// Why a value is not computed again where it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hindrance {
    /// The producer's items work together, or one of the two kernels is not understood.
    NotPure,
    /// The stores that a load may see do not give each element from one known item.
    NotOneStore,
    /// A load is neither of what one item stores, nor of an even part of that.
    NotWholeElements,
    /// The consumer may read an element that the producer has not written.
    NotAllWritten,
    /// An element may be overwritten before the consumer reads it.
    Overwritten,
    /// The proof that the producer writes all that is read ran out of its budget.
    ProofBudget,
    /// The consumer is not understood once it has the producer's code.
    NotRewritten,
    /// What the producer reads is changed before the consumer is done.
    InputsChange,
    /// The kernels are compiled for different modes.
    DifferentModes,
    /// Too many launches would take part.
    TooManyLaunches,
    /// The cost model finds no gain.
    Slower,
}

/// Why an entry does not adopt its partner's index map. A greater one got further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Misfit {
    /// Its items work together, print, or use memory in another way than by plain accesses.
    NotIndependent,
    /// The partner's code is not understood.
    NotUnderstood,
    /// No access to memory that the two share gives each item an element of its own.
    NoOwnElement,
    /// No plain access of the partner is proved to touch whole elements, and each just once.
    NotOnceEach,
    /// The partner would hold too many copies of its code.
    TooManyCopies,
    /// The partner may leave out the element of some item.
    NotAllTouched,
    /// The proof that the partner touches all elements ran out of its budget.
    ProofBudget,
    /// Its accesses may change their order with the partner's.
    OutOfOrder,
    /// The partner is not understood once it has the entry's code.
    NotRewritten,
    /// Too many entries would run inside one partner.
    TooManyGuests,
}

/// Something of which one launch has only so much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Resource {
    /// Entries in one kernel.
    Stages,
    /// Bytes of parameters.
    ParameterBytes,
    /// Bytes of local memory.
    LocalBytes,
    /// Work-items in a group.
    GroupItems,
    /// Work-items of a group along one dimension.
    GroupSize,
    /// Groups along one dimension.
    Groups,
    /// Work-items along one dimension.
    Items,
}

impl Cause {
    /// Whether an access is why two entries are apart, so that other code might lift it.
    pub(crate) fn is_dependence(&self) -> bool {
        matches!(
            self,
            Self::AcrossGroups | Self::OutputOrder | Self::ProofBudget
        )
    }
}

/// As the end of a sentence about the entry.
impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::External => write!(f, "is performed by the caller"),
            Self::FreeGroup => write!(
                f,
                "looks at its group, whose size the launch leaves free; state `local`"
            ),
            Self::Attribute { name } => write!(
                f,
                "asks for `{name}`, which is kept for its own launch only"
            ),
            Self::DynamicLocalMemory { bytes } => {
                write!(f, "needs {bytes} bytes of dynamic local memory")
            }
            Self::UnknownCall { symbol } => {
                write!(
                    f,
                    "calls `{}`, whose effects are not known",
                    short_name(symbol)
                )
            }
            Self::NotInlined { symbol } => write!(
                f,
                "calls `{}`, which is recursive or cannot be inlined",
                short_name(symbol)
            ),
            Self::UnknownAssembly { text } => write!(
                f,
                "has inline assembly whose effects are not known (`{text}`)"
            ),
            Self::IndirectCall => write!(f, "makes an indirect call"),
            Self::UnknownPointer => write!(
                f,
                "accesses memory through a pointer whose buffer is not known"
            ),
        }
    }
}
