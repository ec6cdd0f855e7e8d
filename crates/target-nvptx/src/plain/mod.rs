//! Tells the modules for which LLVM's backend may run in the caller's process.
//!
//! For a short kernel, starting `llc` takes longer than all the rest of a compile. But the backend
//! ends its process on what it cannot select, and only a child can be stopped. So a module is
//! *plain* only if it is short, and all in it is on the lists here, which every architecture has.

use fusion_core::backend::listed;
use fusion_llvm::{
    Attribute, CallingConvention, Function, Global, Module, Opcode, Place, Type, TypeKind, Value,
};

use crate::arch::{LIMITS, SPACES};

const MOST_INSTRUCTIONS: usize = 1000;

/// The intrinsics that are overloaded on one type, without `llvm.`.
const ON_FLOATS: &str = "fabs sqrt floor ceil trunc rint minnum maxnum copysign fma";
const ON_INTEGERS: &str = "smin smax umin umax abs";

/// The others, without `llvm.nvvm.` and their last word.
const OWN: &str = "read.ptx.sreg.tid read.ptx.sreg.ntid read.ptx.sreg.ctaid read.ptx.sreg.nctaid \
    shfl.sync.bfly shfl.sync.down shfl.sync.up shfl.sync.idx";
const BARRIER: &str = "llvm.nvvm.barrier.cta.sync.aligned.all";

const FLAGS: &str = "convergent nounwind denormal-fp-math denormal-fp-math-f32";
const AFTER_PARAMETERS: &str = "# ! !reqd_work_group_size !intel_reqd_sub_group_size {";
const BOUNDS: &str = "nvvm.reqntid nvvm.maxntid nvvm.minctasm nvvm.maxnreg";

pub(crate) fn is_plain(module: &Module) -> bool {
    let kernels = module.definitions();
    let code: Vec<_> = kernels.iter().flat_map(|it| it.instructions()).collect();
    code.len() <= MOST_INSTRUCTIONS
        && kernels.into_iter().all(is_kernel)
        && code.into_iter().all(is_instruction)
        && module.globals().into_iter().all(|it| is_array(module, it))
        && module.to_string().lines().all(is_line)
        && module.verify().is_ok()
}

/// The text shows what the handles do not, such as a section, a collector or an `ifunc`.
fn is_line(line: &str) -> bool {
    let ends_with = |end: &str| line.trim_end_matches(char::is_numeric).ends_with(end);
    match line.split([' ', '=']).next().unwrap_or_default() {
        "define" => line.starts_with("define ptx_kernel void @") && is_heading(line),
        "declare" => line.contains(" @llvm.") && ends_with(") #"),
        "" | ";" | "}" | "source_filename" | "target" | "attributes" | "!llvm.module.flags" => true,
        word if word.starts_with('@') => {
            line.contains(" = internal addrspace(3) global ") && ends_with(" undef, align ")
        }
        // Unnamed metadata, a type or a label.
        word => match word.strip_prefix('!') {
            Some(name) => name.chars().all(char::is_numeric),
            None => word.starts_with('%') || word.ends_with(':'),
        },
    }
}

/// Whether only attributes and the sizes of groups follow the parameters.
fn is_heading(line: &str) -> bool {
    let mut depth = 0;
    let ends_parameters = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ')' && depth == 0
    };
    line.split_once(ends_parameters).is_some_and(|(_, rest)| {
        let mut words = rest.split_whitespace();
        words.all(|word| listed(AFTER_PARAMETERS, word.trim_end_matches(char::is_numeric)))
    })
}

fn is_name(name: &str, signs: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && (name.chars()).all(|it| it.is_ascii_alphanumeric() || signs.contains(it))
        && !["llvm.", "nvvm."].iter().any(|it| name.starts_with(it))
}

fn is_kernel(kernel: Function) -> bool {
    let is_attribute = |attribute: Attribute| match attribute.as_string() {
        Some((key, value)) if listed(BOUNDS, &key) => {
            value.split(',').all(|it| it.parse::<u16>().is_ok())
        }
        _ => FLAGS.split(' ').any(|name| attribute.is(name)),
    };
    let is_parameter = |(index, parameter): (usize, Value)| {
        let attributes = kernel.attributes(Place::Param(index)).list();
        let is_hint = |it: &Attribute| it.as_type().is_none() && it.as_string().is_none();
        is_scalar(parameter.ty()) && attributes.iter().all(is_hint)
    };
    kernel.convention() == CallingConvention::PTX_KERNEL
        && is_name(&kernel.name(), "_")
        && !kernel.ty().is_variadic()
        && kernel.params().into_iter().enumerate().all(is_parameter)
        && (kernel.attributes(Place::Function).list().into_iter()).all(is_attribute)
}

fn is_array(module: &Module, array: Global) -> bool {
    let mut element = array.content_type();
    while let TypeKind::Array(inner, _) = element.kind() {
        element = inner;
    }
    is_name(&array.name(), "_.")
        && is_scalar(element)
        && (1..=LIMITS.local_bytes).contains(&module.layout().size(array.content_type()))
}

fn is_instruction(instruction: Value) -> bool {
    use Opcode::*;
    let mut operands = instruction.operands();
    let is_known = match instruction.opcode() {
        Some(Br | Switch) => {
            operands.retain(|it| it.ty().kind() != TypeKind::Other);
            true
        }
        Some(Call) => operands.pop().is_some() && is_intrinsic(instruction, operands.len()),
        Some(Load | Store) => !instruction.is_atomic(),
        Some(ExtractElement | InsertElement) => {
            operands.last().is_some_and(|it| it.as_unsigned().is_some())
        }
        Some(AddrSpaceCast) => is_generic_cast(instruction),
        Some(
            Return | Phi | Select | Freeze | ICmp | FCmp | GetElementPtr | ShuffleVector | Add
            | Sub | Mul | UDiv | SDiv | URem | SRem | Shl | LShr | AShr | And | Or | Xor | FNeg
            | FAdd | FSub | FMul | FDiv | Trunc | ZExt | SExt | FPToUI | FPToSI | UIToFP | SIToFP
            | FPTrunc | FPExt | PtrToInt | IntToPtr | BitCast,
        ) => true,
        _ => false,
    };
    let ty = instruction.ty();
    is_known && (ty.is_void() || is_type(ty)) && operands.into_iter().all(is_operand)
}

/// A call has more operands than arguments if it has a bundle.
fn is_intrinsic(call: Value, operands: usize) -> bool {
    let Some(name) = call.callee().map(Function::name) else {
        return false;
    };
    let is_listed = match name
        .strip_prefix("llvm.")
        .and_then(|it| it.rsplit_once('.'))
    {
        Some((family, "f16" | "f32" | "f64")) if listed(ON_FLOATS, family) => true,
        Some((family, "i32" | "i64")) if listed(ON_INTEGERS, family) => true,
        Some((family, "x" | "y" | "z" | "i32" | "f32")) => {
            (family.strip_prefix("nvvm.")).is_some_and(|it| listed(OWN, it))
        }
        _ => name == BARRIER,
    };
    is_listed && call.arguments().len() == operands
}

fn is_operand(value: Value) -> bool {
    let has_plain_parts = || value.operands().into_iter().all(is_operand);
    is_type(value.ty())
        && match value.opcode() {
            _ if !value.is_constant() || value.as_global().is_some() => true,
            Some(Opcode::GetElementPtr) => has_plain_parts(),
            Some(Opcode::AddrSpaceCast) => is_generic_cast(value) && has_plain_parts(),
            Some(_) => false,
            None if value.ty().address_space().is_some() => value.is_zero() || value.is_undefined(),
            None => has_plain_parts(),
        }
}

fn is_generic_cast(cast: Value) -> bool {
    let ends = [cast, cast.operand(0)].map(|it| it.ty().address_space());
    ends.contains(&Some(SPACES.generic))
}

fn is_type(ty: Type) -> bool {
    use TypeKind::*;
    match ty.kind() {
        Vector(lane, 2 | 4) => matches!(lane.kind(), Int(32 | 64) | Float | Double),
        _ => is_scalar(ty),
    }
}

fn is_scalar(ty: Type) -> bool {
    use TypeKind::*;
    match ty.kind() {
        Pointer(space) => [SPACES.generic, SPACES.global, SPACES.local].contains(&space),
        kind => matches!(kind, Int(1 | 8 | 16 | 32 | 64) | Half | Float | Double),
    }
}

#[cfg(test)]
mod tests;
