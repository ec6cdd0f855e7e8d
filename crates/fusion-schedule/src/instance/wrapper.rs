//! Builds the function that becomes an instance: a call of a kernel with its arguments, a fill or a copy.

use fusion_core::Axis;
use fusion_core::neutral::{self, Query};
use fusion_llvm::{Builder, Function, IntPredicate, Opcode, Place, Type, Value};
use fusion_plan::ElementType;

use super::arguments::{Filling, Given, in_memory, ir_type};
use super::formulas::{Computed, Formulas};
use crate::compilation::Compilation;
use crate::round::state_bounds;

/// A function that calls `kernel`, with one parameter for each binding. It uses the one that `firsts`
/// gives, so that comparisons of pointers into one buffer fold. After the bindings of the arguments
/// come the values for the formulas, and then the buffers that are variables.
pub(super) fn call<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    given: &[Given<'ctx>],
    formulas: &Formulas,
    firsts: &[usize],
) -> Function<'ctx> {
    let (ir, spaces) = (cx.module.ir(), cx.target.spaces());
    let filling_type = |filling| match filling {
        Filling::Buffer(_) | Filling::View(..) => Some(ir.pointer(spaces.global)),
        Filling::Scalar(ty) => Some(ir_type(ir, ty)),
        Filling::Number(_) => None,
    };
    let types = given.iter().flat_map(|given| match given {
        Given::Buffer(_) => vec![ir.pointer(spaces.global)],
        Given::Null => Vec::new(),
        Given::Local => vec![ir.pointer(spaces.local)],
        Given::Value { holes, .. } => holes
            .iter()
            .filter_map(|hole| filling_type(hole.filling))
            .collect(),
    });
    let mut types: Vec<_> = types.collect();
    let values = types.len()..types.len() + formulas.values.len();
    types.extend(formulas.values.iter().map(|it| ir_type(ir, it.ty())));
    types.resize(firsts.len(), ir.pointer(spaces.global));
    let (function, builder) = start(cx, &types);
    for (index, value) in values.clone().zip(&formulas.values) {
        state_bounds(function.attributes(Place::Param(index)), value.bounds);
    }
    let params = function.params();
    let compute = |formula: Computed| {
        let typed = (formula, ir_type(ir, formula.1));
        formulas.build(&builder, typed, &params[values.clone()])
    };
    let mut params = firsts.iter().map(|&first| params[first]);
    let mut fill = |filling, ty| {
        let mut next = || params.next().expect("a parameter for each binding");
        match filling {
            Filling::Buffer(offset) => point(&builder, next(), ir.i64(offset), ty),
            Filling::View(offset, size) => point(
                &builder,
                next(),
                builder.mul(compute(offset), ir.i64(size)),
                ty,
            ),
            Filling::Scalar(from) => convert(&builder, next(), from, ty),
            Filling::Number(formula) => convert(&builder, compute(formula), formula.1, ty),
        }
    };

    let arguments = given
        .iter()
        .zip(kernel.params())
        .enumerate()
        .map(|(index, (given, param))| match given {
            Given::Buffer(offset) => fill(Filling::Buffer(*offset), param.ty()),
            Given::Local => fill(Filling::Buffer(0), param.ty()),
            Given::Null => param.ty().zero(),
            Given::Value { ty, bytes, holes }
                if *ty == param.ty()
                    && (ty.is_float() || ty.int_bits().is_some_and(|bits| bits <= 64)) =>
            {
                holes.first().map_or_else(
                    || match little_endian(bytes) {
                        1.. if *ty == ir.int(1) => ty.constant(1),
                        bits => ty.constant_from_bits(bits),
                    },
                    |hole| fill(hole.filling, *ty),
                )
            }
            Given::Value { ty, bytes, holes } => {
                let stated = kernel
                    .attributes(Place::Param(index))
                    .get("align")
                    .and_then(|align| align.as_number())
                    .unwrap_or(1);
                let alignment = cx.module.layout().alignment(*ty).max(stated as u32);
                let slot = builder.alloca(*ty, alignment);
                let store = |at: u64, value| {
                    builder.store(
                        value,
                        builder.byte_offset(slot, ir.i64(at)),
                        1 << (at | u64::from(alignment)).trailing_zeros(),
                    )
                };
                // Fewer stores are quicker to dissolve, but one should not reach into a hole.
                let widest = if holes.is_empty() { 8 } else { 4 };
                let word = 1 << (bytes.len() | widest).trailing_zeros();
                for (index, chunk) in bytes.chunks(word).enumerate() {
                    let at = (index * word) as u64;
                    if !holes.iter().any(|hole| {
                        hole.at <= at
                            && at + word as u64 <= hole.at + cx.module.layout().store_size(hole.ty)
                    }) {
                        store(at, ir.int(word as u32 * 8).constant(little_endian(chunk)));
                    }
                }
                for hole in holes {
                    store(hole.at, fill(hole.filling, hole.ty));
                }
                if in_memory(kernel, index).is_some() {
                    builder.cast(Opcode::AddrSpaceCast, slot, param.ty())
                } else {
                    builder.load(*ty, slot, alignment)
                }
            }
        });
    builder.call(kernel, &arguments.collect::<Vec<_>>());
    builder.ret(None);
    function
}

/// A function in which each item sets one element of its first buffer: to `bits`, or else to that
/// element of its second buffer.
pub(super) fn elementwise<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    bytes: u64,
    bits: Option<u64>,
) -> Function<'ctx> {
    let ir = cx.module.ir();
    let (ty, pointer) = (
        ir.int(bytes as u32 * 8),
        ir.pointer(cx.target.spaces().global),
    );
    let (function, builder) = start(cx, &vec![pointer; if bits.is_some() { 1 } else { 2 }]);
    let id = neutral::query(&builder, Query::GlobalId, Axis::X);
    let element =
        |buffer: usize| builder.element_pointer(ty, function.params()[buffer], &[id], true);
    let value = bits.map_or_else(
        || builder.load(ty, element(1), bytes as u32),
        |bits| ty.constant(bits),
    );
    builder.store(value, element(0), bytes as u32);
    builder.ret(None);
    function
}

fn start<'a, 'ctx>(
    cx: &Compilation<'a, 'ctx>,
    params: &[Type<'ctx>],
) -> (Function<'ctx>, Builder<'a, 'ctx>) {
    let function = cx
        .module
        .add_function("stage", cx.module.ir().void().function(params));
    function.attributes(Place::Function).set_flag("convergent");
    for (index, param) in params.iter().enumerate() {
        if param.address_space() == Some(cx.target.spaces().global) {
            function.attributes(Place::Param(index)).set_flag("nonnull");
        }
    }
    (
        function,
        cx.module.build_at_end(function.append_block("entry")),
    )
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// A place in a buffer as the type that the kernel takes.
fn point<'ctx>(
    builder: &Builder<'_, 'ctx>,
    buffer: Value<'ctx>,
    bytes: Value<'ctx>,
    to: Type<'ctx>,
) -> Value<'ctx> {
    let opcode = if to.int_bits().is_some() {
        Opcode::PtrToInt
    } else {
        Opcode::AddrSpaceCast
    };
    builder.cast(opcode, builder.byte_offset(buffer, bytes), to)
}

/// A number as the type that the kernel takes.
fn convert<'ctx>(
    builder: &Builder<'_, 'ctx>,
    value: Value<'ctx>,
    from: ElementType,
    to: Type<'ctx>,
) -> Value<'ctx> {
    match (from.is_float(), to.is_float()) {
        (true, true) => builder.cast(Opcode::FPTrunc, value, to),
        // Many front ends hold the 16-bit floats in integers.
        (true, false) => builder.cast(Opcode::BitCast, value, to),
        (false, true) => builder.cast(
            if from.is_signed() {
                Opcode::SIToFP
            } else {
                Opcode::UIToFP
            },
            value,
            to,
        ),
        (false, false) if to.int_bits() == Some(1) => {
            builder.compare(IntPredicate::NE, value, value.ty().zero())
        }
        (false, false) if from.is_signed() => builder.resize_signed(value, to),
        (false, false) => builder.resize(value, to),
    }
}
