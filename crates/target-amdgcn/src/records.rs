//! The blocks of memory in which the runtime describes a launch.

use fusion_core::Axis;
use fusion_core::backend::Record;
use fusion_core::neutral::{self, Query};
use fusion_llvm::{Builder, Metadata, Module, Value};

use crate::id::USUAL_VERSION;

const FLAGS: &str = "llvm.module.flags";

const IMPLICIT_ARGUMENTS: &str = "llvm.amdgcn.implicitarg.ptr";

pub(crate) const VERSION_FLAG: &str = "amdhsa_code_object_version";

/// The code object version times 100. It decides the layout of the implicit arguments.
pub(crate) fn code_object_version(module: &Module) -> u32 {
    stated_version(module).unwrap_or(USUAL_VERSION * 100)
}

/// The same, if the module states it.
pub(crate) fn stated_version(module: &Module) -> Option<u32> {
    module
        .named_metadata(FLAGS)
        .into_iter()
        .find_map(version_in)
}

fn version_in(flag: Metadata) -> Option<u32> {
    match flag.items()?[..] {
        [_, name, version] if name.as_string()? == VERSION_FLAG => {
            version.as_unsigned()?.try_into().ok()
        }
        _ => None,
    }
}

pub(crate) fn set_code_object_version(module: &Module, version: u32) {
    const MUST_AGREE: u32 = 1;
    let (ir, mut flags) = (module.ir(), module.named_metadata(FLAGS));
    flags.retain(|&flag| version_in(flag).is_none());
    flags.push(ir.metadata_node([
        ir.i32(MUST_AGREE).to_metadata(),
        ir.metadata_string(VERSION_FLAG),
        ir.i32(version).to_metadata(),
    ]));
    module.erase_named_metadata(FLAGS);
    for flag in flags {
        module.add_named_metadata(FLAGS, flag);
    }
}

/// Whether a module reads the implicit arguments in one version's layout. Library code states no
/// version, and asks which it is.
pub(crate) fn has_layout(module: &Module) -> bool {
    let asks = (module.global("__oclc_ABI_version")).is_some_and(|it| it.initializer().is_none());
    let reads = (module.function(IMPLICIT_ARGUMENTS)).is_some_and(|it| !it.calls().is_empty());
    reads && !(asks && stated_version(module).is_none())
}

/// Fields in a row, for x, y and z or only one.
#[derive(Clone, Copy)]
struct Row {
    start: u64,
    bytes: u64,
    count: u64,
    /// `None` for a field that is always 0.
    query: Option<Query>,
}

const fn row(start: u64, bytes: u64, count: u64, query: Option<Query>) -> Row {
    Row {
        start,
        bytes,
        count,
        query,
    }
}

/// One block, and the intrinsic that gives its address.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    intrinsic: &'static str,
    rows: &'static [Row],
}

impl Block {
    /// The HSA dispatch packet.
    pub(crate) const DISPATCH: Self = Self {
        intrinsic: "llvm.amdgcn.dispatch.ptr",
        rows: &[
            row(2, 2, 1, Some(Query::Dimensions)),
            row(4, 2, 3, Some(Query::LocalSize)),
            row(10, 2, 1, None),
            row(12, 4, 3, Some(Query::GlobalSize)),
        ],
    };

    /// The launch offsets that DPC++ passes to its kernels.
    const OFFSETS: Self = Self {
        intrinsic: "llvm.amdgcn.implicit.offset",
        rows: &[row(0, 4, 3, Some(Query::GlobalOffset))],
    };

    /// The arguments that follow a kernel's own.
    pub(crate) fn implicit_arguments(module: &Module) -> Self {
        const OLD: &[Row] = &[row(0, 8, 3, Some(Query::GlobalOffset))];
        const NEW: &[Row] = &[
            row(0, 4, 3, Some(Query::GroupCount)),
            row(12, 2, 3, Some(Query::LocalSize)),
            // The size of a last group that is not whole.
            row(18, 2, 3, None),
            row(40, 8, 3, Some(Query::GlobalOffset)),
            row(64, 2, 1, Some(Query::Dimensions)),
        ];
        Self {
            intrinsic: IMPLICIT_ARGUMENTS,
            rows: if code_object_version(module) < 500 {
                OLD
            } else {
                NEW
            },
        }
    }

    /// The blocks whose addresses a module can ask for.
    pub(crate) fn used_in(module: &Module) -> Vec<Self> {
        let mut all = vec![
            Self::DISPATCH,
            Self::OFFSETS,
            Self::implicit_arguments(module),
        ];
        all.retain(|block| module.function(block.intrinsic).is_some());
        all
    }

    pub(crate) fn starts_at(&self, pointer: Value) -> bool {
        pointer
            .callee()
            .is_some_and(|callee| callee.name() == self.intrinsic)
    }

    /// Loads the field that answers a query, if there is one.
    pub(crate) fn load<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        query: Query,
        axis: Axis,
    ) -> Option<Value<'ctx>> {
        let (ir, row) = (
            builder.ir(),
            self.rows.iter().find(|row| row.query == Some(query))?,
        );
        let start = builder.call_intrinsic(self.intrinsic, &[], &[]);
        let field = builder.byte_offset(start, ir.i64(row.start + row.bytes * axis.index() as u64));
        let load = builder.load(ir.int(row.bytes as u32 * 8), field, row.bytes as u32);
        load.set_metadata("invariant.load", Some(ir.metadata_node([None; 0])));
        Some(load)
    }

    fn row_at(&self, byte: u64) -> Option<&Row> {
        (self.rows.iter())
            .find(|row| (row.start..row.start + row.bytes * row.count).contains(&byte))
    }
}

impl Record for Block {
    fn field_at(&self, byte: u64) -> Option<(u64, u64)> {
        let row = self.row_at(byte)?;
        Some((byte - (byte - row.start) % row.bytes, row.bytes))
    }

    fn read<'ctx>(&self, builder: &Builder<'_, 'ctx>, offset: u64) -> Value<'ctx> {
        let asked = self.row_at(offset).and_then(|row| {
            let axis = Axis::ALL[((offset - row.start) / row.bytes) as usize];
            Some(neutral::query(builder, row.query?, axis))
        });
        asked.unwrap_or(builder.ir().i64(0))
    }

    fn is_triple(&self) -> bool {
        self.intrinsic == Self::OFFSETS.intrinsic
    }
}
