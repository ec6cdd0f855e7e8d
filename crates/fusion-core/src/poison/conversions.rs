//! Conversions from floats to integers, which are poison where the number does not fit.
//!
//! Hardware differs: GPUs saturate, and x86 gives the lowest integer. So the conversion is left to
//! it. While kfuse optimizes, each one is wrapped in a call. It is then unwrapped, and a constant
//! that does not fit reaches it through volatile memory, so that no later compiler folds it either.

use std::collections::HashSet;

use fusion_llvm::{CallingConvention, Function, Module, Opcode, Place, Type, TypeKind, Value};

use crate::backend::{call_named, lane_count, mark_pure, shaped_like};
use crate::opencl::declared_symbol;

const WRAPPERS: [(Opcode, &str); 2] = [
    (Opcode::FPToSI, "kfuse.fptosi."),
    (Opcode::FPToUI, "kfuse.fptoui."),
];

/// Replaces each conversion in a function by a call.
pub fn wrap_conversions<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    for conversion in function.instructions() {
        let Some((_, prefix)) = WRAPPERS.iter().find(|it| conversion.is(it.0)) else {
            continue;
        };
        let (value, ty) = (conversion.operand(0), conversion.ty());
        let call = call_named(
            &module.build_before(conversion),
            &format!("{prefix}{ty}.{}", value.ty()),
            CallingConvention::C,
            ty,
            &[value],
        );
        mark_pure(call);
        if let Some(callee) = call.callee() {
            callee.attributes(Place::Function).set_flag("speculatable");
        }
        conversion.replace_and_erase(call);
    }
}

/// Whether an instruction is a wrapped conversion.
pub fn is_conversion(instruction: Value) -> bool {
    wrapped(instruction).is_some()
}

fn wrapped(call: Value) -> Option<Opcode> {
    let name = declared_symbol(call)?;
    let (opcode, _) = WRAPPERS.iter().find(|it| name.starts_with(it.1))?;
    converts(call).then_some(*opcode)
}

/// Whether a call has the type of a conversion.
fn converts(call: Value) -> bool {
    let [value] = call.arguments()[..] else {
        return false;
    };
    value.ty().scalar().is_float()
        && call.ty().scalar().int_bits().is_some()
        && lane_count(value.ty()) == lane_count(call.ty())
}

/// The same for OpenCL's and SPIR-V's functions, which a library or a driver turns into one.
fn builtin(call: Value) -> Option<Opcode> {
    let name = declared_symbol(call).filter(|name| !name.contains("_sat") && converts(call))?;
    let has = |words: [&str; 2]| words.iter().any(|word| name.contains(word));
    if has(["convert_u", "ConvertFToU"]) {
        Some(Opcode::FPToUI)
    } else {
        has(["convert_", "ConvertFToS"]).then_some(Opcode::FPToSI)
    }
}

/// Unwraps the conversions whose numbers surely fit. Returns whether there was one.
pub fn fold_conversions<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) -> bool {
    let mut changed = false;
    for call in function.instructions() {
        let Some(opcode) = wrapped(call) else {
            continue;
        };
        let (value, ty) = (call.operand(0), call.ty());
        let conversion = Conversion {
            module,
            call,
            opcode,
        };
        if (value.is_constant() && conversion.fits(value)) || is_round_trip(value, opcode, ty) {
            call.replace_and_erase(module.build_before(call).cast(opcode, value, ty));
            changed = true;
        }
    }
    changed
}

/// Whether a float holds an integer exactly, which `opcode` then gives back.
fn is_round_trip(value: Value, opcode: Opcode, to: Type) -> bool {
    let digits = match value.ty().scalar().kind() {
        TypeKind::Double => 53,
        TypeKind::Float => 24,
        _ => 8,
    };
    let there = match opcode {
        Opcode::FPToSI => Opcode::SIToFP,
        _ => Opcode::UIToFP,
    };
    value.is(there)
        && value.operand(0).ty().scalar().int_bits() <= to.scalar().int_bits().min(Some(digits))
}

/// Makes the conversions of a finished function plain ones again.
pub fn unwrap_conversions<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    for call in function.instructions() {
        let Some(opcode) = wrapped(call).or_else(|| builtin(call)) else {
            continue;
        };
        let (builder, mut value) = (module.build_before(call), call.operand(0));
        if (Conversion {
            module,
            call,
            opcode,
        })
        .may_fold_to_poison()
        {
            let alignment = module.layout().alignment(value.ty());
            let slot = (module.build_at_start(function.entry())).alloca(value.ty(), alignment);
            builder.store(value, slot, alignment).set_volatile(true);
            value = builder.load(value.ty(), slot, alignment);
            value.set_volatile(true);
        }
        call.set_operand(0, value);
        let converted = match wrapped(call) {
            Some(_) => builder.cast(opcode, value, call.ty()),
            None => builder.copy(call),
        };
        call.replace_and_erase(builder.freeze(converted));
    }
}

struct Conversion<'m, 'ctx> {
    module: &'m Module<'ctx>,
    call: Value<'ctx>,
    opcode: Opcode,
}

impl<'ctx> Conversion<'_, 'ctx> {
    /// Whether each lane of a constant is in range, which is when LLVM folds it to a number.
    fn fits(&self, constant: Value<'ctx>) -> bool {
        let ty = self.call.ty().scalar();
        let builder = self.module.build_before(self.call);
        let folded = builder.cast(self.opcode, constant, shaped_like(ty, constant.ty()));
        if folded.is_instruction() {
            folded.erase();
            return false;
        }
        let lanes = (0..lane_count(folded.ty())).filter_map(|lane| folded.element(lane));
        !lanes.chain([folded]).any(Value::is_undefined)
    }

    /// Whether a compiler can find that the operand is, or can be, a constant that does not fit.
    fn may_fold_to_poison(&self) -> bool {
        let (mut work, mut seen) = (vec![self.call.operand(0)], HashSet::new());
        while let Some(value) = work.pop() {
            match value.opcode() {
                _ if !value.ty().scalar().is_float() || !seen.insert(value) => {}
                _ if value.is_constant() && (value.is_undefined() || self.fits(value)) => {}
                Some(Opcode::Phi | Opcode::Select | Opcode::Freeze)
                | Some(Opcode::InsertElement | Opcode::ShuffleVector) => {
                    work.extend(value.operands());
                }
                _ if is_computed_from_constants(value, 0) => return true,
                _ => {}
            }
        }
        false
    }
}

/// LLVM has folded what it can, so this finds calls of math that is linked later, such as `exp(99)`.
fn is_computed_from_constants(value: Value, depth: usize) -> bool {
    const DEEPEST: usize = 8;
    let inputs = match value.opcode() {
        _ if value.is_constant() => return true,
        None | Some(Opcode::Load | Opcode::Phi | Opcode::Alloca) => return false,
        Some(Opcode::Call) => value.arguments(),
        Some(_) => value.operands(),
    };
    depth < DEEPEST
        && !inputs.is_empty()
        && (inputs.into_iter()).all(|input| is_computed_from_constants(input, depth + 1))
}
