//! The work that every [`Target`](crate::Target) has to do, written once.

mod ids;
mod library;
mod prepare;
mod program;
mod record;

use fusion_llvm::{Builder, CallingConvention, Function, Module, Place, Type, TypeKind, Value};

pub use ids::{Registers, lower};
pub use library::{inline_libraries, libclc, link_library, refuse_undefined, undefined};
pub use prepare::{allows_contraction, intrinsic_effect, prepare, prune, refuse_constant_casts};
pub use program::Standby;
pub use record::{Record, raise_loads};

use crate::neutral::{self, Query};
use crate::{Axis, Effect, Touch};

/// The calls in a function, other than those of functions with a body.
pub fn outside_calls(function: Function) -> Vec<Value> {
    let mut calls = function.instructions();
    calls.retain(|call| {
        call.called_value().is_some() && call.callee().is_none_or(Function::is_declaration)
    });
    calls
}

/// Calls the function with this symbol, and declares it first if need be.
pub fn call_named<'ctx>(
    builder: &Builder<'_, 'ctx>,
    name: &str,
    convention: CallingConvention,
    result: Type<'ctx>,
    arguments: &[Value<'ctx>],
) -> Value<'ctx> {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let (module, ty) = (builder.module(), result.function(&types));
    if let Some(other) = module.function(name).filter(|other| other.ty() != ty) {
        other.value().set_name(&format!("{name}.mistyped"));
    }
    let function = module.function(name).unwrap_or_else(|| {
        let function = module.add_function(name, ty);
        function.set_convention(convention);
        function.attributes(Place::Function).set_flag("nounwind");
        function
    });
    builder.call(function, arguments)
}

/// Lets passes merge, move and delete a call, and the other calls of its callee.
pub fn mark_pure(call: Value) {
    let of_callee = call
        .callee()
        .map(|callee| callee.attributes(Place::Function));
    for attributes in of_callee
        .into_iter()
        .chain([call.call_attributes(Place::Function)])
    {
        attributes.remove("convergent");
        // `memory` with no bits set is `memory(none)`.
        for flag in ["memory", "nounwind", "willreturn", "nosync"] {
            attributes.set_flag(flag);
        }
    }
}

/// Puts `value` in the place of a call. A call without a result is only deleted.
pub fn replace_call<'ctx>(call: Value<'ctx>, value: Value<'ctx>) {
    if call.ty().is_void() {
        call.erase();
    } else {
        call.replace_and_erase(value);
    }
}

/// The answer of an index query as the integer type of the call that asked it, if it has one.
pub fn answer<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    ask: impl FnOnce() -> Option<Value<'ctx>>,
) -> Option<Value<'ctx>> {
    call.ty().int_bits()?;
    Some(builder.resize(ask()?, call.ty()))
}

/// The item's place in its range, counted from 0 with x fastest.
pub fn global_linear_id<'ctx>(builder: &Builder<'_, 'ctx>) -> Value<'ctx> {
    linear(builder, Query::GlobalSize, |axis| {
        let id = neutral::query(builder, Query::GlobalId, axis);
        builder.sub(id, neutral::query(builder, Query::GlobalOffset, axis))
    })
}

/// The item's place in its group, with x fastest.
pub fn local_linear_id<'ctx>(builder: &Builder<'_, 'ctx>) -> Value<'ctx> {
    linear(builder, Query::LocalSize, |axis| {
        neutral::query(builder, Query::LocalId, axis)
    })
}

fn linear<'ctx>(
    builder: &Builder<'_, 'ctx>,
    size: Query,
    id: impl Fn(Axis) -> Value<'ctx>,
) -> Value<'ctx> {
    [Axis::Y, Axis::X]
        .into_iter()
        .fold(id(Axis::Z), |slower, axis| {
            let passed = builder.mul(slower, neutral::query(builder, size, axis));
            builder.add(passed, id(axis))
        })
}

/// The axis that a name ends with, as in `tid.x` or `size_y`, and the rest without the separator.
#[doc(hidden)]
pub fn split_axis(name: &str) -> Option<(&str, Axis)> {
    let (rest, last) = name.rsplit_once(['.', '_'])?;
    Some((rest, Axis::ALL.into_iter().find(|a| a.name() == last)?))
}

/// Whether `name` is one of the words in `table`.
#[doc(hidden)]
pub fn listed(table: &str, name: &str) -> bool {
    table.split_ascii_whitespace().any(|word| word == name)
}

/// Whether `name` starts with one of the words in `table`.
#[doc(hidden)]
pub fn starts_with_any(table: &str, name: &str) -> bool {
    table
        .split_ascii_whitespace()
        .any(|word| name.starts_with(word))
}

/// The effect of a call that uses each of its pointer arguments alike, if it has any.
pub fn through_pointers(call: Value, bytes: Option<u64>, reads: bool, writes: bool) -> Effect {
    let pointers = call.arguments().into_iter().enumerate();
    let touches: Vec<_> = pointers
        .filter(|(_, value)| value.ty().address_space().is_some())
        .map(|(argument, _)| Touch {
            argument,
            bytes,
            reads,
            writes,
        })
        .collect();
    if touches.is_empty() {
        Effect::Pure
    } else {
        Effect::Memory(touches)
    }
}

/// The lanes of a vector type, or 1.
#[doc(hidden)]
pub fn lane_count(ty: Type) -> u32 {
    match ty.kind() {
        TypeKind::Vector(_, lanes) => lanes,
        _ => 1,
    }
}

/// A vector of `lane` with as many lanes as `shape`, or `lane` itself if `shape` is a scalar.
#[doc(hidden)]
pub fn shaped_like<'ctx>(lane: Type<'ctx>, shape: Type<'ctx>) -> Type<'ctx> {
    match shape.kind() {
        TypeKind::Vector(_, lanes) => lane.vector(lanes),
        _ => lane,
    }
}

/// One lane of a vector. A scalar stands for all lanes.
#[doc(hidden)]
pub fn lane<'ctx>(builder: &Builder<'_, 'ctx>, value: Value<'ctx>, index: u32) -> Value<'ctx> {
    if value.ty().scalar() == value.ty() {
        value
    } else {
        builder.extract_lane(value, builder.ir().i32(index))
    }
}

/// A vector or scalar of type `ty`, made lane by lane.
#[doc(hidden)]
pub fn from_lanes<'ctx>(
    builder: &Builder<'_, 'ctx>,
    ty: Type<'ctx>,
    mut lane: impl FnMut(u32) -> Value<'ctx>,
) -> Value<'ctx> {
    if ty.scalar() == ty {
        return lane(0);
    }
    (0..lane_count(ty)).fold(ty.poison(), |vector, index| {
        builder.insert_lane(vector, lane(index), builder.ir().i32(index))
    })
}

/// The functions of a module that can be launched.
pub fn kernels<'ctx>(module: &Module<'ctx>) -> Vec<Function<'ctx>> {
    let mut functions = module.definitions();
    functions.retain(|function| function.convention().is_kernel());
    functions
}
