//! Index queries and barriers, spelled the same way on every target.
//!
//! A query is a call such as `i64 @kfuse.global_id.x()`, and a barrier is
//! `void @kfuse.barrier(i32 fences)`. Neither may reach a backend. Nor may the two calls that kfuse's
//! own crates add: a lookup among some values, and an asynchronous copy to local memory.

use fusion_llvm::{Builder, IntPredicate, Place, Value};

use crate::Axis;

/// What a work-item can ask about its launch, with OpenCL's meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// The item's id in the range, the offset included.
    GlobalId,
    /// The item's id in its group.
    LocalId,
    /// The group's id.
    GroupId,
    /// Work-items in the range.
    GlobalSize,
    /// Work-items in a group.
    LocalSize,
    /// Groups in the range.
    GroupCount,
    /// The first global id.
    GlobalOffset,
    /// The number of dimensions. It is always asked along [`Axis::X`].
    Dimensions,
}

impl Query {
    /// Every query.
    pub const ALL: [Self; 8] = [
        Self::GlobalId,
        Self::LocalId,
        Self::GroupId,
        Self::GlobalSize,
        Self::LocalSize,
        Self::GroupCount,
        Self::GlobalOffset,
        Self::Dimensions,
    ];

    /// Its name within a symbol.
    pub fn name(self) -> &'static str {
        match self {
            Self::GlobalId => "global_id",
            Self::LocalId => "local_id",
            Self::GroupId => "group_id",
            Self::GlobalSize => "global_size",
            Self::LocalSize => "local_size",
            Self::GroupCount => "group_count",
            Self::GlobalOffset => "global_offset",
            Self::Dimensions => "dimensions",
        }
    }

    /// Whether the answer depends on how the range is cut into groups.
    pub fn is_about_groups(self) -> bool {
        matches!(
            self,
            Self::LocalId | Self::GroupId | Self::LocalSize | Self::GroupCount
        )
    }

    /// The answer for a dimension that does not exist.
    fn default(self) -> u64 {
        matches!(self, Self::GlobalSize | Self::LocalSize | Self::GroupCount).into()
    }
}

/// Which memory a barrier orders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fences {
    /// The group's local memory.
    pub local: bool,
    /// Global memory, among the items of the group.
    pub global: bool,
}

impl Fences {
    /// Both kinds.
    pub const ALL: Self = Self {
        local: true,
        global: true,
    };

    /// From OpenCL's flags: 1 is local and 2 is global.
    pub fn from_flags(flags: u64) -> Self {
        Self {
            local: flags & 1 != 0,
            global: flags & 2 != 0,
        }
    }

    /// As OpenCL's flags.
    pub fn flags(self) -> u32 {
        u32::from(self.local) | u32::from(self.global) << 1
    }
}

const PREFIX: &str = "kfuse.";
const BARRIER: &str = "kfuse.barrier";
const LOOKUP: &str = "kfuse.lookup.";
const ASYNC_COPY: &str = "kfuse.async_copy.";

/// Asks a query. The answer is an `i64`.
pub fn query<'ctx>(builder: &Builder<'_, 'ctx>, query: Query, axis: Axis) -> Value<'ctx> {
    let name = format!("{PREFIX}{}.{}", query.name(), axis.name());
    let function = builder.module().function(&name).unwrap_or_else(|| {
        let function = builder
            .module()
            .add_function(&name, builder.ir().int(64).function(&[]));
        // `memory` with no bits set is `memory(none)`.
        for flag in ["memory", "nounwind", "willreturn", "speculatable", "nosync"] {
            function.attributes(Place::Function).set_flag(flag);
        }
        function.attributes(Place::Result).set_flag("noundef");
        function
    });
    builder.call(function, &[])
}

/// Asks a query along a dimension that is given as a number of any width, which need not be
/// constant or below 3.
pub fn query_along<'ctx>(
    builder: &Builder<'_, 'ctx>,
    kind: Query,
    dimension: Value<'ctx>,
) -> Value<'ctx> {
    let beyond = builder.ir().i64(kind.default());
    if let Some(index) = dimension.as_unsigned() {
        return Axis::ALL
            .get(index as usize)
            .map_or(beyond, |&axis| query(builder, kind, axis));
    }
    Axis::ALL.into_iter().fold(beyond, |otherwise, axis| {
        let chosen = builder.compare(
            IntPredicate::EQ,
            dimension,
            dimension.ty().constant(axis.index() as u64),
        );
        builder.select(chosen, query(builder, kind, axis), otherwise)
    })
}

/// The query that an instruction asks, if it is one.
pub fn as_query(instruction: Value) -> Option<(Query, Axis)> {
    let name = instruction.callee()?.name();
    let (kind, axis) = name.strip_prefix(PREFIX)?.split_once('.')?;
    Query::ALL
        .into_iter()
        .find(|query| query.name() == kind)
        .zip(Axis::ALL.into_iter().find(|each| each.name() == axis))
}

/// Makes the whole group wait here.
pub fn barrier<'ctx>(builder: &Builder<'_, 'ctx>, fences: Fences) -> Value<'ctx> {
    let ir = builder.ir();
    let function = builder
        .module()
        .declare(BARRIER, ir.void().function(&[ir.int(32)]));
    for flag in ["convergent", "nounwind"] {
        function.attributes(Place::Function).set_flag(flag);
    }
    builder.call(function, &[ir.i32(fences.flags())])
}

/// The fences of an instruction, if it is a barrier. Merged barriers can leave the flags to run
/// time, and then count as having both.
pub fn as_barrier(instruction: Value) -> Option<Fences> {
    (instruction.callee()?.name() == BARRIER).then(|| {
        instruction
            .operand(0)
            .as_unsigned()
            .map_or(Fences::ALL, Fences::from_flags)
    })
}

/// `entries[index]`, for an `i64` index and one or more entries of one type. An index out of range
/// gives any value.
#[doc(hidden)]
pub fn lookup<'ctx>(
    builder: &Builder<'_, 'ctx>,
    index: Value<'ctx>,
    entries: &[Value<'ctx>],
) -> Value<'ctx> {
    let (ty, arguments) = (entries[0].ty(), [&[index], entries].concat());
    let types: Vec<_> = arguments.iter().map(|it| it.ty()).collect();
    let name = format!("{LOOKUP}{}.{ty}", entries.len());
    let function = builder.module().declare(&name, ty.function(&types));
    for flag in ["memory", "nounwind", "willreturn", "speculatable", "nosync"] {
        function.attributes(Place::Function).set_flag(flag);
    }
    builder.call(function, &arguments)
}

/// The index and the entries of an instruction, if it is a [`lookup`].
#[doc(hidden)]
pub fn as_lookup(instruction: Value) -> Option<(Value, Vec<Value>)> {
    instruction.callee()?.name().strip_prefix(LOOKUP)?;
    let arguments = instruction.arguments();
    let (&index, entries) = arguments.split_first()?;
    (!entries.is_empty()).then(|| (index, entries.to_vec()))
}

/// One item's copy from global to local memory, which may end at any time before the item waits for
/// it. Its arguments are the destination and the source. The target that raises one lowers it again.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AsyncCopy {
    /// Its size, to which both pointers are aligned: 4, 8 or 16.
    pub bytes: u32,
    /// What the target needs to lower it.
    pub spelling: String,
}

impl AsyncCopy {
    /// Starts the copy.
    pub fn start<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        to: Value<'ctx>,
        from: Value<'ctx>,
    ) -> Value<'ctx> {
        let name = format!("{ASYNC_COPY}{}.{}", self.bytes, self.spelling);
        let ty = builder.ir().void().function(&[to.ty(), from.ty()]);
        let function = builder.module().declare(&name, ty);
        function.attributes(Place::Function).set_flag("nounwind");
        builder.call(function, &[to, from])
    }

    /// The copy that an instruction starts, if it is one.
    pub fn of(instruction: Value) -> Option<Self> {
        let name = instruction.callee()?.name();
        let (bytes, spelling) = name.strip_prefix(ASYNC_COPY)?.split_once('.')?;
        let bytes = bytes.parse().ok().filter(|it| matches!(it, 4 | 8 | 16))?;
        (instruction.arguments().len() == 2).then(|| Self {
            bytes,
            spelling: spelling.to_owned(),
        })
    }
}
