//! From neutral calls to special registers, and OpenCL's sub-groups as warps.

use fusion_core::Axis;
use fusion_core::backend::Registers;
use fusion_core::neutral::{Fences, Query};
use fusion_core::opencl::{Lanes, Scopes};
use fusion_llvm::{Builder, Opcode, Value};

use crate::arch::{SCOPES, SPACES, WARP};

pub(crate) struct Hardware;

fn special_register<'ctx>(builder: &Builder<'_, 'ctx>, name: &str) -> Value<'ctx> {
    builder.call_intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}"), &[], &[])
}

impl Registers for Hardware {
    fn read<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        query: Query,
        axis: Axis,
    ) -> Option<Value<'ctx>> {
        let name = match query {
            Query::LocalId => "tid",
            Query::LocalSize => "ntid",
            Query::GroupId => "ctaid",
            Query::GroupCount => "nctaid",
            _ => return None,
        };
        Some(special_register(
            builder,
            &format!("{name}.{}", axis.name()),
        ))
    }

    /// `bar.sync` orders all memory among the threads of a block.
    fn barrier(&self, builder: &Builder, _fences: Fences) {
        let id = builder.ir().i32(0);
        builder.call_intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", &[], &[id]);
    }
}

fn mask<'ctx>(builder: &Builder<'_, 'ctx>, (first, count): (Value<'ctx>, u32)) -> Value<'ctx> {
    builder.binary(
        Opcode::Shl,
        builder.ir().i32(u32::MAX >> (WARP - count)),
        first,
    )
}

fn shuffle<'ctx>(
    builder: &Builder<'_, 'ctx>,
    mask: Value<'ctx>,
    value: Value<'ctx>,
    from: Value<'ctx>,
) -> Value<'ctx> {
    let arguments = [mask, value, from, builder.ir().i32(WARP - 1)];
    builder.call_intrinsic("llvm.nvvm.shfl.sync.idx.i32", &[], &arguments)
}

impl Lanes for Hardware {
    fn width(&self) -> u32 {
        WARP
    }

    fn scopes(&self) -> &Scopes {
        &SCOPES
    }

    fn lane<'ctx>(&self, builder: &Builder<'_, 'ctx>) -> Value<'ctx> {
        special_register(builder, "laneid")
    }

    fn shuffle<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        members: (Value<'ctx>, u32),
        value: Value<'ctx>,
        from: Value<'ctx>,
    ) -> Value<'ctx> {
        shuffle(builder, mask(builder, members), value, from)
    }

    /// `shfl.sync` waits for every lane in its mask, and would pair with their next shuffle.
    fn shuffle_among_active<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        members: (Value<'ctx>, u32),
        value: Value<'ctx>,
        from: Value<'ctx>,
    ) -> Value<'ctx> {
        let active = builder.call_intrinsic("llvm.nvvm.activemask", &[], &[]);
        let mask = builder.and(active, mask(builder, members));
        shuffle(builder, mask, value, from)
    }

    fn barrier<'ctx>(&self, builder: &Builder<'_, 'ctx>, members: (Value<'ctx>, u32)) {
        builder.call_intrinsic("llvm.nvvm.bar.warp.sync", &[], &[mask(builder, members)]);
    }
}

/// A generic pointer if it points into an address space, and otherwise null.
pub(crate) fn cast_if_in<'ctx>(
    builder: &Builder<'_, 'ctx>,
    pointer: Value<'ctx>,
    space: u32,
) -> Value<'ctx> {
    let test = match space {
        _ if space == SPACES.global => "llvm.nvvm.isspacep.global",
        _ if space == SPACES.local => "llvm.nvvm.isspacep.shared",
        _ => "llvm.nvvm.isspacep.local",
    };
    let is_there = builder.call_intrinsic(test, &[], &[pointer]);
    builder.select(is_there, pointer, pointer.ty().zero())
}
