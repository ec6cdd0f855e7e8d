//! What to fuse, and how.

use fusion_llvm::{Block, Function, Type, Value};

use crate::neutral::Fences;
use crate::{NdRange, Remapper};

/// The order for one fused kernel. [`fuse`](crate::fuse) carries it out and proves nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request<'ctx> {
    /// The fused kernel's symbol.
    pub name: String,
    /// The range that is launched. Where it passes a stage's [`Remapper::fused`] range, the extra
    /// items do nothing, so all stages have the same fused range.
    pub range: NdRange,
    /// The fused kernel's parameters, with their names.
    pub params: Vec<(String, Type<'ctx>)>,
    /// Private and local memory that the fused kernel allocates.
    pub scratch: Vec<Scratch>,
    /// The private scratch memory that starts as zeros.
    #[doc(hidden)]
    pub zeroed: Vec<ScratchId>,
    /// The kernels, in the order that each work-item runs them.
    pub stages: Vec<Stage<'ctx>>,
}

impl Request<'_> {
    /// A request with no parameters or stages yet.
    pub fn new(name: &str, range: NdRange) -> Self {
        Self {
            name: name.to_owned(),
            range,
            params: Vec::new(),
            scratch: Vec::new(),
            zeroed: Vec::new(),
            stages: Vec::new(),
        }
    }
}

/// One source launch within a fused kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stage<'ctx> {
    /// The code. It is copied and stays as it is.
    pub kernel: Function<'ctx>,
    /// Which items play it, or `None` if all do and its index queries stay as they are.
    pub remapper: Option<Remapper>,
    /// One for each of the kernel's parameters.
    pub arguments: Vec<Argument<'ctx>>,
    /// A barrier before it, which the whole group reaches.
    pub barrier: Option<Fences>,
    /// Accesses of the kernel that go to scratch memory instead.
    pub promotions: Vec<Promotion<'ctx>>,
}

impl<'ctx> Stage<'ctx> {
    /// A stage with no barrier or promotion.
    pub fn new(
        kernel: Function<'ctx>,
        remapper: Option<Remapper>,
        arguments: Vec<Argument<'ctx>>,
    ) -> Self {
        Self {
            kernel,
            remapper,
            arguments,
            barrier: None,
            promotions: Vec::new(),
        }
    }
}

/// An index into [`Request::params`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ParamId(pub usize);

/// An index into [`Request::scratch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScratchId(pub usize);

/// What a stage's parameter holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Argument<'ctx> {
    /// A parameter of the fused kernel. Stages that name the same one share it.
    Param(ParamId),
    /// A constant.
    Constant(Value<'ctx>),
    /// The address of scratch memory.
    Scratch(ScratchId),
    /// A buffer that does not exist, since every access to it is promoted. Its address can still
    /// be compared and stepped, and differs from those of absent buffers with other numbers.
    Absent(u16),
}

/// Memory that a fused kernel allocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scratch {
    /// Who shares it.
    pub owner: Owner,
    /// Its size.
    pub bytes: u64,
    /// Its alignment, a power of two.
    pub alignment: u32,
}

/// Who shares a piece of scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// One work-item: private memory.
    Item,
    /// One group: local memory.
    Group,
}

/// Sends one access of a stage to scratch memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Promotion<'ctx> {
    /// A load, a store or a call of `llvm.memcpy`, `llvm.memmove` or `llvm.memset`.
    pub access: Value<'ctx>,
    /// Which of its operands is the pointer.
    pub operand: usize,
    /// Where it goes.
    pub scratch: ScratchId,
    /// Where in there.
    pub slot: Slot<'ctx>,
}

/// The byte of scratch memory at which a promoted access starts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Slot<'ctx> {
    /// `start`, plus a stride for each round that a loop has completed.
    Counted {
        /// The byte in every loop's first round.
        start: i64,
        /// The loops and their strides.
        loops: Vec<(Loop<'ctx>, i64)>,
    },
    /// The offset from one of the stage's parameters, folded into a tile.
    Wrapped {
        /// The position of the parameter that the offset is measured from.
        base: usize,
        /// How it is folded.
        tile: Tile,
    },
}

/// A loop of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loop<'ctx> {
    /// The block that starts each round.
    pub header: Block<'ctx>,
    /// The only block that leads back to the header.
    pub latch: Block<'ctx>,
}

/// Sees a buffer as rows of `pitch` bytes, and folds it onto `rows` rows of `width` bytes. Two
/// bytes less than `rows` rows and `width` columns apart never land on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    /// Bytes in a row of the buffer, or `None` if it is one row.
    pub pitch: Option<u64>,
    /// Rows of the tile.
    pub rows: u64,
    /// Bytes in a row of the tile.
    pub width: u64,
}
