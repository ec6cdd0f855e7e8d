//! From neutral calls to the calls that LLVM's backend turns into SPIR-V's builtins.

use fusion_core::Axis;
use fusion_core::backend::{self, Registers, lane_count};
use fusion_core::neutral::{Fences, Query};
use fusion_llvm::{Builder, CallingConvention, Module, Place, Type, TypeKind, Value};

use crate::arch::{SPACES, semantics};

pub(crate) struct Builtins;

impl Registers for Builtins {
    fn read<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        query: Query,
        axis: Axis,
    ) -> Option<Value<'ctx>> {
        let ir = builder.ir();
        let along = |name: &str| {
            let size = ir.int(builder.module().layout().pointer_size(SPACES.global) * 8);
            let dimension = ir.i32(axis.index() as u32);
            call(builder, &format!("BuiltIn{name}"), "i", size, &[dimension])
        };
        let answer = match query {
            Query::GlobalId => along("GlobalInvocationId"),
            Query::LocalId => along("LocalInvocationId"),
            Query::GroupId => along("WorkgroupId"),
            Query::GlobalSize => along("GlobalSize"),
            Query::LocalSize => along("WorkgroupSize"),
            Query::GroupCount => along("NumWorkgroups"),
            Query::GlobalOffset => along("GlobalOffset"),
            Query::Dimensions => call(builder, "BuiltInWorkDim", "v", ir.int(32), &[]),
        };
        backend::mark_pure(answer);
        Some(answer)
    }

    fn states_bounds(&self) -> bool {
        false
    }

    fn barrier(&self, builder: &Builder, fences: Fences) {
        const WORKGROUP: u32 = 2;
        let storage = (u32::from(fences.local) * semantics::LOCAL)
            | (u32::from(fences.global) * semantics::GLOBAL);
        let bits = if storage == 0 {
            0
        } else {
            storage | semantics::SEQUENTIAL
        };
        let ir = builder.ir();
        let arguments = [WORKGROUP, WORKGROUP, bits].map(|number| ir.i32(number));
        let barrier = call(builder, "ControlBarrier", "jjj", ir.void(), &arguments);
        if let Some(callee) = barrier.callee() {
            callee.attributes(Place::Function).set_flag("convergent");
        }
    }
}

/// A generic pointer in another address space if it points there, and otherwise null.
pub(crate) fn cast_if_in<'ctx>(
    builder: &Builder<'_, 'ctx>,
    pointer: Value<'ctx>,
    space: u32,
) -> Value<'ctx> {
    let (name, storage_class) = match space {
        _ if space == SPACES.global => ("Global", 5),
        _ if space == SPACES.local => ("Local", 4),
        _ => ("Private", 7),
    };
    let (ir, name) = (builder.ir(), format!("GenericCastToPtrExplicit_To{name}"));
    call(
        builder,
        &name,
        "PU3AS4vi",
        ir.pointer(space),
        &[pointer, ir.i32(storage_class)],
    )
}

/// The Itanium symbol of a function with these mangled parameter types.
pub(crate) fn builtin_symbol(name: &str, types: &str) -> String {
    format!("_Z{}{name}{types}", name.len())
}

/// The mangled type of a number or a vector.
pub(crate) fn mangle(ty: Type) -> Option<String> {
    let lane = match ty.scalar().kind() {
        TypeKind::Int(32) => "i",
        TypeKind::Int(64) => "l",
        TypeKind::Half => "Dh",
        TypeKind::Float => "f",
        TypeKind::Double => "d",
        _ => return None,
    };
    Some(match lane_count(ty) {
        1 => lane.to_owned(),
        lanes => format!("Dv{lanes}_{lane}"),
    })
}

/// Calls `__spirv_NAME`.
pub(crate) fn call<'ctx>(
    builder: &Builder<'_, 'ctx>,
    name: &str,
    types: &str,
    result: Type<'ctx>,
    arguments: &[Value<'ctx>],
) -> Value<'ctx> {
    let symbol = builtin_symbol(&format!("__spirv_{name}"), types);
    backend::call_named(
        builder,
        &symbol,
        CallingConvention::SPIR_FUNCTION,
        result,
        arguments,
    )
}

/// SPIR-V permits contraction for a whole kernel or not at all. Without this metadata, the backend
/// says `ContractionOff`.
pub(crate) fn state_contraction(module: &Module) {
    const KEY: &str = "opencl.enable.FP_CONTRACT";
    module.erase_named_metadata(KEY);
    if backend::allows_contraction(module) {
        module.add_named_metadata(KEY, module.ir().metadata_node([None]));
    }
}
