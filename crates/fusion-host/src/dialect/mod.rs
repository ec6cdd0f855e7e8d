//! What each target's builtins mean, written down apart from the compiler's own tables.

mod amdgcn;
mod generic;
mod mangling;
mod nvptx;
mod opencl;
mod ptx;
mod spirv;

use fusion_llvm::{Function, Module};

use crate::NdRange;
use crate::abi::Packet;
use crate::table::find;
use crate::term::{Call, Query, Term};

/// Gives the code that stands in for a builtin, or `None` for a name that it does not know.
pub type Lowering = for<'a> fn(&'a Call<'a>) -> Option<Term<'a>>;

/// How the device reads one target's IR. OpenCL C's builtins and LLVM's own intrinsics are
/// understood in every dialect.
///
/// ```
/// use fusion_host::{Call, Dialect, Query, Term};
///
/// fn builtin<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
///     match call.name() {
///         "toy.id" => Some(call.index(Query::GlobalId, 0)),
///         "toy.sync" => Some(call.barrier()),
///         name => call.library(name.strip_prefix("toy.math.")?),
///     }
/// }
///
/// inventory::submit! { Dialect::new("toy", &["riscv64"], builtin) }
///
/// assert!(fusion_host::dialects().any(|dialect| dialect.name == "toy"));
/// ```
pub struct Dialect {
    /// The target's name.
    pub name: &'static str,
    /// How the triples of its modules begin.
    pub triples: &'static [&'static str],
    functions: Lowering,
    pub(crate) variables: Lowering,
    pub(crate) assembly: Lowering,
    pub(crate) packet: fn(&NdRange, &mut Packet),
    pub(crate) subgroup: fn(Function) -> u32,
    /// Readies one source, while it still has its module flags.
    pub(crate) prepare: fn(&Module),
    pub(crate) local_space: u32,
    pub(crate) returned_items_arrive: bool,
    pub(crate) has_ptx_edges: bool,
    pub(crate) cuts_local_addresses: bool,
}

inventory::collect!(Dialect);

/// Every dialect that is linked in.
pub fn dialects() -> impl Iterator<Item = &'static Dialect> {
    inventory::iter::<Dialect>.into_iter()
}

impl Dialect {
    /// A dialect with these builtin functions, local memory in address space 3, sub-groups of 16,
    /// and barriers that the whole group must reach.
    pub const fn new(
        name: &'static str,
        triples: &'static [&'static str],
        functions: Lowering,
    ) -> Self {
        Self {
            name,
            triples,
            functions,
            variables: |_| None,
            assembly: |_| None,
            packet: |_, _| {},
            subgroup: |_| 16,
            prepare: |_| {},
            local_space: 3,
            returned_items_arrive: false,
            has_ptx_edges: false,
            cuts_local_addresses: false,
        }
    }

    /// Gives the values of builtin variables.
    pub const fn with_variables(self, variables: Lowering) -> Self {
        Self { variables, ..self }
    }

    /// Reads inline assembly.
    pub const fn with_assembly(self, assembly: Lowering) -> Self {
        Self { assembly, ..self }
    }

    /// Fills in the bytes behind [`Call::packet`], which start as zeros.
    pub const fn with_packet(self, packet: fn(&NdRange, &mut Packet)) -> Self {
        Self { packet, ..self }
    }

    /// Gives a kernel's sub-group size, for launches that state none.
    pub const fn with_subgroup(self, subgroup: fn(Function) -> u32) -> Self {
        Self { subgroup, ..self }
    }

    const fn with_prepare(self, prepare: fn(&Module)) -> Self {
        Self { prepare, ..self }
    }

    /// Names the address space of local memory.
    pub const fn with_local_space(self, local_space: u32) -> Self {
        Self {
            local_space,
            ..self
        }
    }

    /// Counts work-items that have returned as having reached every barrier.
    pub const fn with_early_returns(self) -> Self {
        Self {
            returned_items_arrive: true,
            ..self
        }
    }

    /// Has a long shift move all bits out, and a division by zero set all bits. Otherwise the
    /// amount is masked, and zero divides as one does.
    const fn with_ptx_edges(self) -> Self {
        Self {
            has_ptx_edges: true,
            ..self
        }
    }

    /// Lets the low 32 bits of a local address stand for it, however wide its pointer is.
    const fn with_short_local_addresses(self) -> Self {
        Self {
            cuts_local_addresses: true,
            ..self
        }
    }

    pub(crate) fn of_triple(triple: &str) -> Option<&'static Self> {
        dialects().find(|dialect| {
            dialect
                .triples
                .iter()
                .any(|start| triple.starts_with(start))
        })
    }

    pub(crate) fn lower<'a>(&self, call: &'a Call<'a>) -> Option<Term<'a>> {
        (self.functions)(call)
            .or_else(|| generic::lower(call))
            .or_else(|| opencl::lower(call))
    }
}

pub(crate) use generic::runs_as_it_is;

/// A pointer to the three 32-bit offsets of the range, as DPC++'s `implicit.offset` gives.
fn offset_table<'a>(call: &'a Call<'a>) -> Term<'a> {
    let table = call.scratch(16);
    table.store(call.vector((0..3).map(|d| call.index(Query::Offset, d).int(32))));
    table
}

/// The dimension called `x`, `y` or `z`.
fn axis(letter: &str) -> Option<u64> {
    find(&[("x", 0), ("y", 1), ("z", 2)], letter)
}
