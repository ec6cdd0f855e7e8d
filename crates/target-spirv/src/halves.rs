//! `vload_half` and `vstore_half`, which need no device that computes with halves.
//!
//! A value of type `half` needs the capability Float16, which is optional. So these functions are
//! raised to accesses of 16-bit integers and to conversions that the optimizer cannot see into:
//!
//! ```text
//! %bits = load i16, ptr %p
//! %x = call float @__kfuse_half.load.1.32(i16 %bits)
//! ```
//!
//! After fusing, a conversion becomes the builtin again: on the buffer if its access is still
//! there, and otherwise on a private variable. A device that is known to have Float16 gets a plain
//! conversion instead, which Intel's CPU driver runs much faster.

use fusion_core::backend::{
    call_named, lane_count, mark_pure, outside_calls, replace_call, shaped_like,
};
use fusion_core::opencl::{Builtin, declared_symbol};
use fusion_llvm::{Builder, CallingConvention, Function, Module, Opcode, Type, TypeKind, Value};

use crate::arch::SCOPES;
use crate::lower::{builtin_symbol, mangle};

/// How the conversions' symbols start. The direction, the lanes and the float's width follow.
pub(crate) const CONVERSION: &str = "__kfuse_half.";

/// The rounding modes, by SPIR-V's numbers for them.
const MODES: [&str; 4] = ["_rte", "_rtz", "_rtp", "_rtn"];

/// What is to replace a call of the builtin `name`, if that is one of these.
pub(crate) fn raise<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    name: &str,
) -> Option<Value<'ctx>> {
    let (access, form) = name.split_once("_half")?;
    let (ir, arguments) = (builder.ir(), call.arguments());
    let (stored, rest) = match access {
        "vload" | "vloada" => (None, &arguments[..]),
        "vstore" | "vstorea" if call.ty().is_void() => (Some(*arguments.first()?), &arguments[1..]),
        _ => return None,
    };
    let (&[offset, pointer, ..], ty) = (rest, stored.unwrap_or(call).ty()) else {
        return None;
    };
    offset.ty().int_bits().and(pointer.ty().address_space())?;
    let width = match ty.scalar().kind() {
        TypeKind::Float => 32,
        TypeKind::Double if stored.is_some() => 64,
        _ => return None,
    };
    let mode = match form.ends_with("_r") {
        true => *MODES.get(usize::try_from(rest.get(2)?.as_unsigned()?).ok()?)?,
        false => MODES
            .into_iter()
            .find(|it| form.ends_with(it))
            .unwrap_or(""),
    };
    let (bits, shape) = (shaped_like(ir.int(16), ty), (lane_count(ty), width));
    let convert = |direction: &str, result, value| {
        let symbol = format!("{CONVERSION}{direction}.{}.{}", shape.0, shape.1);
        let conversion = call_function(builder, &symbol, result, &[value]);
        mark_pure(conversion);
        conversion
    };
    // The twin for integers is raised as any other `vload` or `vstore` is.
    let (twin, result) = match stored {
        Some(value) => {
            let arguments = [
                convert(&format!("store{mode}"), bits, value),
                offset,
                pointer,
            ];
            (
                call_function(builder, CONVERSION, ir.void(), &arguments),
                call,
            )
        }
        None => {
            let twin = call_function(builder, CONVERSION, bits, &[offset, pointer]);
            (twin, convert("load", ty, twin))
        }
    };
    let declaration = twin.callee()?;
    Builtin::new(&format!("{access}_n"), false).raise(builder.module(), twin, &SCOPES);
    declaration.erase();
    Some(result)
}

fn call_function<'ctx>(
    builder: &Builder<'_, 'ctx>,
    symbol: &str,
    result: Type<'ctx>,
    arguments: &[Value<'ctx>],
) -> Value<'ctx> {
    call_named(
        builder,
        symbol,
        CallingConvention::SPIR_FUNCTION,
        result,
        arguments,
    )
}

/// Turns the conversions back into builtins, or into instructions.
pub(crate) fn lower<'ctx>(module: &Module<'ctx>, function: Function<'ctx>, has_fp16: bool) {
    for call in outside_calls(function) {
        let symbol = declared_symbol(call).unwrap_or_default();
        let direction = symbol
            .strip_prefix(CONVERSION)
            .and_then(|it| it.split('.').next());
        let (Some(direction), &[value]) = (direction, &call.arguments()[..]) else {
            continue;
        };
        let casts = |first, second| {
            let (builder, halves) = (
                module.build_before(call),
                shaped_like(module.ir().half(), call.ty()),
            );
            replace_call(
                call,
                builder.cast(second, builder.cast(first, value, halves), call.ty()),
            );
            Some(())
        };
        match direction.strip_prefix("store") {
            Some("" | "_rte") if has_fp16 => casts(Opcode::FPTrunc, Opcode::BitCast),
            None if has_fp16 => casts(Opcode::BitCast, Opcode::FPExt),
            Some(mode) => lower_store(module, call, value, mode),
            None => lower_load(module, call, value),
        };
    }
}

fn lower_load<'ctx>(module: &Module<'ctx>, call: Value<'ctx>, bits: Value<'ctx>) -> Option<()> {
    let is_direct = is_plain(bits, Opcode::Load);
    let builder = &module.build_before(if is_direct { bits } else { call });
    let (ty, name) = (call.ty(), builtin_name("vload", call.ty()));
    let pointer = if is_direct {
        bits.operand(0)
    } else {
        let variable = private_variable(module, call, bits.ty());
        builder.store(bits, variable, 2);
        variable
    };
    let symbol = builtin_symbol(&name, &format!("mP{}KDh", qualifier(pointer)?));
    replace_call(
        call,
        call_function(builder, &symbol, ty, &[builder.ir().i64(0), pointer]),
    );
    if is_direct && bits.users().is_empty() {
        bits.erase();
    }
    Some(())
}

fn lower_store<'ctx>(
    module: &Module<'ctx>,
    call: Value<'ctx>,
    value: Value<'ctx>,
    mode: &str,
) -> Option<()> {
    let name = builtin_name("vstore", value.ty()) + mode;
    let store_at = |place: Value<'ctx>, pointer| {
        let (builder, ir) = (&module.build_before(place), module.ir());
        let types = format!("{}mP{}Dh", mangle(value.ty())?, qualifier(pointer)?);
        let arguments = [value, ir.i64(0), pointer];
        Some(call_function(
            builder,
            &builtin_symbol(&name, &types),
            ir.void(),
            &arguments,
        ))
    };
    for store in call
        .users()
        .into_iter()
        .filter(|&it| is_plain(it, Opcode::Store))
    {
        store_at(store, store.operand(1))?;
        store.erase();
    }
    if !call.users().is_empty() {
        let variable = private_variable(module, call, call.ty());
        store_at(call, variable)?;
        call.replace_uses_with(module.build_before(call).load(call.ty(), variable, 2));
    }
    call.erase();
    Some(())
}

/// Whether a builtin can make this access instead.
fn is_plain(access: Value, opcode: Opcode) -> bool {
    access.is(opcode) && !access.is_volatile() && !access.is_atomic() && access.alignment() >= 2
}

fn private_variable<'ctx>(module: &Module<'ctx>, user: Value<'ctx>, ty: Type<'ctx>) -> Value<'ctx> {
    let builder = module.build_at_start(user.block().function().entry());
    builder.alloca(ty, module.layout().alignment(ty))
}

fn builtin_name(access: &str, ty: Type) -> String {
    match lane_count(ty) {
        1 => format!("{access}_half"),
        lanes => format!("{access}_half{lanes}"),
    }
}

/// The mangled address space of a pointer.
pub(crate) fn qualifier(pointer: Value) -> Option<String> {
    Some(match pointer.ty().address_space()? {
        0 => String::new(),
        space => format!("U3AS{space}"),
    })
}
