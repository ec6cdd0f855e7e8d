//! From neutral calls to ids and launch records, and OpenCL's sub-groups as wavefronts.

use fusion_core::Axis;
use fusion_core::backend::Registers;
use fusion_core::neutral::{Fences, Query};
use fusion_core::opencl::{Lanes, Scopes};
use fusion_llvm::{AtomicOrdering, Builder, Function, Opcode, Place, Value};

use crate::arch::{SCOPES, SPACES};
use crate::records::Block;

/// Drops claims such as `"amdgpu-no-workitem-id-y"`. With one that has become false, the backend
/// reads a register that nobody has set.
pub(crate) fn forget_unused_inputs(function: Function) {
    let calls = function
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Call));
    let of_calls = calls.map(|call| call.call_attributes(Place::Function));
    for attributes in of_calls.chain([function.attributes(Place::Function)]) {
        attributes.retain(|it| {
            it.as_string()
                .is_none_or(|(key, _)| !key.starts_with("amdgpu-no-"))
        });
    }
}

pub(crate) struct Hardware;

impl Registers for Hardware {
    fn read<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        query: Query,
        axis: Axis,
    ) -> Option<Value<'ctx>> {
        let id = |of: &str| {
            builder.call_intrinsic(&format!("llvm.amdgcn.{of}.id.{}", axis.name()), &[], &[])
        };
        match query {
            Query::LocalId => Some(id("workitem")),
            Query::GroupId => Some(id("workgroup")),
            Query::GlobalOffset => {
                Block::implicit_arguments(builder.module()).load(builder, query, axis)
            }
            _ => Block::DISPATCH.load(builder, query, axis),
        }
    }

    fn barrier(&self, builder: &Builder, fences: Fences) {
        let ir = builder.ir();
        let fence = |ordering| {
            if fences.global {
                builder.fence(ordering, SCOPES.group);
            } else if fences.local {
                // This spares waiting for global stores and invalidating the cache.
                let only = ["amdgpu-synchronize-as", "local"].map(|word| ir.metadata_string(word));
                let fence = builder.fence(ordering, SCOPES.group);
                fence.set_metadata("mmra", Some(ir.metadata_node(only)));
            }
        };
        fence(AtomicOrdering::Release);
        builder.call_intrinsic("llvm.amdgcn.s.barrier", &[], &[]);
        // The cache must be invalidated after the others have arrived, not before.
        fence(AtomicOrdering::Acquire);
    }
}

/// A wavefront of this many lanes. They run in step, so it does not matter which take part.
pub(crate) struct Wavefront(pub(crate) u32);

impl Lanes for Wavefront {
    fn width(&self) -> u32 {
        self.0
    }

    fn scopes(&self) -> &Scopes {
        &SCOPES
    }

    fn lane<'ctx>(&self, builder: &Builder<'_, 'ctx>) -> Value<'ctx> {
        let (ir, halves) = (
            builder.ir(),
            ["llvm.amdgcn.mbcnt.lo", "llvm.amdgcn.mbcnt.hi"],
        );
        (halves.into_iter().take(self.0 as usize / 32)).fold(ir.i32(0), |below, half| {
            builder.call_intrinsic(half, &[], &[ir.i32(u32::MAX), below])
        })
    }

    fn shuffle<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        _members: (Value<'ctx>, u32),
        value: Value<'ctx>,
        from: Value<'ctx>,
    ) -> Value<'ctx> {
        let byte = builder.mul(from, builder.ir().i32(4));
        builder.call_intrinsic("llvm.amdgcn.ds.bpermute", &[], &[byte, value])
    }

    fn barrier<'ctx>(&self, builder: &Builder<'_, 'ctx>, _members: (Value<'ctx>, u32)) {
        builder.fence(AtomicOrdering::Release, SCOPES.subgroup);
        builder.call_intrinsic("llvm.amdgcn.wave.barrier", &[], &[]);
        builder.fence(AtomicOrdering::Acquire, SCOPES.subgroup);
    }
}

/// A generic pointer if it points into an address space, and otherwise null.
pub(crate) fn cast_if_in<'ctx>(
    builder: &Builder<'_, 'ctx>,
    pointer: Value<'ctx>,
    space: u32,
) -> Value<'ctx> {
    let is = |name| builder.call_intrinsic(name, &[], &[pointer]);
    let (shared, private, null) = (
        "llvm.amdgcn.is.shared",
        "llvm.amdgcn.is.private",
        pointer.ty().zero(),
    );
    match space {
        _ if space == SPACES.local => builder.select(is(shared), pointer, null),
        _ if space == SPACES.private => builder.select(is(private), pointer, null),
        _ => builder.select(
            builder.binary(Opcode::Or, is(shared), is(private)),
            null,
            pointer,
        ),
    }
}
