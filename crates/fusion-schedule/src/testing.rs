//! What only kfuse's own fuzzers need. An ordinary build has none of it.

/// Whether a compilation is to make a mistake on purpose.
#[cfg(feature = "faults")]
macro_rules! planted {
    ($cx:expr, $fault:ident) => {
        $cx.fault == Some($crate::testing::Fault::$fault)
    };
}

#[cfg(not(feature = "faults"))]
macro_rules! planted {
    ($cx:expr, $fault:ident) => {{
        let _ = $cx;
        false
    }};
}

/// Records that a [`Move`] was made.
macro_rules! made {
    ($cx:expr, $move:ident) => {
        #[cfg(feature = "faults")]
        $cx.moves.borrow_mut().insert($crate::testing::Move::$move);
    };
}

/// A move of the search or a step of tuning. The fuzzers count them, to show that they reach each.
#[cfg(feature = "faults")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Move {
    /// A producer runs under its consumer's index map.
    AdoptBefore,
    /// A consumer runs under its producer's index map.
    AdoptAfter,
    /// A value is computed again where it is read.
    Recompute,
    /// Items become the rounds of a loop.
    Roll,
    /// The rounds of a loop become items.
    Flatten,
    /// The lanes of vectors become items, on a CPU.
    Scalarize,
    /// Independent entries share a launch, each with items of its own.
    SideBySide,
    /// A flattened loop to a run-time bound becomes a loop again.
    Restride,
    /// A flat range gets rows, on a CPU.
    RestoreRows,
    /// A transposing kernel runs in tiles, on a CPU.
    Tile,
    /// A store goes that its item overwrites.
    DropOverwritten,
    /// A remainder in an address becomes a sum, on a CPU.
    Unwrap,
    /// The groups at the edges get code of their own, on a CPU.
    SplitEdges,
    /// Loads move up, on a GPU.
    Hoist,
    /// A thread plays several items, on a GPU.
    Coarsen,
    /// A loop that loads is unrolled, on a GPU.
    Deepen,
}

/// A mistake made on purpose, to show that tests find it.
#[cfg(feature = "faults")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A write does not depend on an earlier read.
    IgnoreWriteAfterRead,
    /// Barriers between stages are left out.
    DropBarrier,
    /// Integers never wrap.
    IgnoreWrapAround,
    /// Arithmetic keeps its poison and its undefined behaviour.
    KeepPoison,
    /// What one source claims of a declaration's values holds for all sources.
    ShareDeclarationFacts,
    /// Under its partner's index map, a launch runs the item after the right one.
    ShiftIndexMap,
    /// A launch adopts an index map that may leave some of its items out.
    SkipCoverage,
}

/// Which items of a fused launch play an entry.
#[cfg(feature = "faults")]
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// The entry.
    pub entry: crate::entry::EntryId,
    /// Its source range has no offset.
    pub remapper: fusion_core::Remapper,
    /// The barriers between stages so far, with the one before this stage.
    pub barriers_before: usize,
    /// Whether its items or accesses are not the original's: a loop is flattened or added, a store
    /// left out or a producer recomputed.
    pub rewritten: bool,
}
