//! `cp.async`, by which a thread copies 4, 8 or 16 bytes from global to shared memory in the background.
//!
//! The copies stay asynchronous, since kernels hide their loads behind arithmetic that way. One that
//! is sure to read all of its bytes is raised to an [`AsyncCopy`], whose source can be promoted. One
//! with a guard, a cache policy or a size to read stays as it is, and *may* read all of its bytes.
//! The forms with an `mbarrier` and the bulk copies are not known.

use fusion_core::backend::{listed, outside_calls};
use fusion_core::neutral::AsyncCopy;
use fusion_core::opencl::declared_symbol;
use fusion_core::{Effect, Touch};
use fusion_llvm::{Builder, Function, Module, Opcode, TypeKind, Value};
use fusion_ptx::{Instruction, Operand};

use crate::arch::SPACES;
use crate::assembly::only_computes;
use crate::syntax::{Code, address, operand_number};

const HINTS: &str = "L2::cache_hint L2::64B L2::128B L2::256B";

/// One `cp.async` of a call. An address is the position of an argument and an offset from it.
struct Transfer {
    /// `None` if the assembly computes it.
    to: Option<(usize, i64)>,
    from: (usize, i64),
    /// With the instruction's name as its spelling.
    copy: AsyncCopy,
    /// Whether it is all that the call does, and always reads all of its bytes.
    is_plain: bool,
}

/// What a call does, if it starts copies or waits for them and does nothing else.
pub(crate) fn effect(call: Value) -> Option<Effect> {
    let touches = transfers(call)?.into_iter().map(|transfer| {
        let (argument, offset) = transfer.from;
        // A touch starts at its argument.
        let end = (u64::try_from(offset).ok()).map(|it| it + u64::from(transfer.copy.bytes));
        Touch {
            argument,
            bytes: end,
            reads: true,
            writes: false,
        }
    });
    let touches: Vec<_> = touches.collect();
    Some(if touches.is_empty() {
        Effect::Fence
    } else {
        Effect::Memory(touches)
    })
}

/// The neutral form of a call that is one plain copy.
pub(crate) fn raise<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) -> Option<Value<'ctx>> {
    let transfer = transfers(call)?.pop().filter(|it| it.is_plain)?;
    let ir = builder.ir();
    let pointer = |(argument, offset): (usize, i64), space| {
        let address = call.operand(argument);
        let start = match address.ty().kind() {
            // A generic address is a global one as it stands, but no shared one.
            TypeKind::Pointer(own) if own == space || space == SPACES.global => {
                builder.to_space(address, space)
            }
            TypeKind::Int(_) => {
                let wide = builder.resize(address, ir.int(64));
                builder.cast(Opcode::IntToPtr, wide, ir.pointer(space))
            }
            _ => return None,
        };
        Some(builder.byte_offset(start, ir.i64(offset.cast_unsigned())))
    };
    let to = pointer(transfer.to?, SPACES.local)?;
    let from = pointer(transfer.from, SPACES.global)?;
    Some(transfer.copy.start(builder, to, from))
}

pub(crate) fn lower<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    for call in outside_calls(function) {
        if let Some(AsyncCopy { bytes, spelling }) = AsyncCopy::of(call) {
            let (builder, ir) = (module.build_before(call), module.ir());
            let to = builder.cast(Opcode::PtrToInt, call.operand(0), ir.int(32));
            let text = format!("{spelling} [$0], [$1], {bytes};");
            builder.call_assembly(&text, "r,l,~{memory}", ir.void(), &[to, call.operand(1)]);
            call.erase();
        }
    }
}

/// A pipeline may end with copies that it never waits for. They must not land in shared memory that
/// a later stage has taken over.
pub(crate) fn wait_at_end<'ctx>(module: &Module<'ctx>, kernel: Function<'ctx>) {
    let starts_one =
        |call| AsyncCopy::of(call).is_some() || transfers(call).is_some_and(|it| !it.is_empty());
    if outside_calls(kernel).into_iter().any(starts_one) {
        let ends = kernel.blocks().into_iter().filter_map(|it| it.terminator());
        for end in ends.filter(|it| it.is(Opcode::Return)) {
            (module.build_before(end)).call_intrinsic("llvm.nvvm.cp.async.wait.all", &[], &[]);
        }
    }
}

/// The copies that a call starts, if it is of this family. One that only commits or waits has none.
fn transfers(call: Value) -> Option<Vec<Transfer>> {
    match call.inline_assembly() {
        _ if !call.ty().is_void() => None,
        Some((text, constraints)) if text.contains("cp.async.") && !constraints.contains('*') => {
            in_assembly(&Code::new(&text), &call.arguments())
        }
        Some(_) => None,
        None => in_intrinsic(&declared_symbol(call)?, &call.arguments()),
    }
}

fn in_intrinsic(symbol: &str, arguments: &[Value]) -> Option<Vec<Transfer>> {
    let name = symbol.strip_prefix("llvm.nvvm.cp.async.")?;
    if listed("commit.group wait.group wait.all", name) {
        return Some(Vec::new());
    }
    let (cache, size) = name.split_once(".shared.global.")?;
    let bytes = copy_size(size.trim_end_matches(".s").parse().ok()?)?;
    let spelling = format!("cp.async.{cache}.shared.global");
    (listed("ca cg", cache) && arguments.len() >= 2).then(|| {
        vec![Transfer {
            to: Some((0, 0)),
            from: (1, 0),
            copy: AsyncCopy { bytes, spelling },
            is_plain: (arguments.get(2)).is_none_or(|it| it.as_unsigned() == Some(bytes.into())),
        }]
    })
}

fn in_assembly(code: &Code, arguments: &[Value]) -> Option<Vec<Transfer>> {
    let (parts, mut transfers) = (code.parts(), Vec::new());
    for part in &parts {
        match *part.words() {
            ["cp", "async", "commit_group" | "wait_group" | "wait_all"] => {}
            [
                "cp",
                "async",
                "ca" | "cg",
                "shared" | "shared::cta",
                "global",
                ref hints @ ..,
            ] if hints.iter().all(|it| listed(HINTS, it)) => {
                let mut transfer = in_instruction(part.instruction()?, arguments)?;
                transfer.is_plain &= parts.len() == 1 && !hints.contains(&"L2::cache_hint");
                transfers.push(transfer);
            }
            _ if only_computes(part) => {}
            _ => return None,
        }
    }
    (code.is_balanced() && code.free_names().is_empty()).then_some(transfers)
}

fn in_instruction(instruction: &Instruction, arguments: &[Value]) -> Option<Transfer> {
    let [to, from, size, rest @ ..] = &instruction.operands[..] else {
        return None;
    };
    let place = |it: &Operand| address(it).filter(|&(argument, _)| argument < arguments.len());
    let number = |it: &Operand| {
        (it.integer()).or_else(|| arguments.get(operand_number(it.name()?)?)?.as_signed())
    };
    let bytes = copy_size(number(size)?)?;
    let reads_all = rest.iter().all(|it| number(it) == Some(bytes.into()));
    Some(Transfer {
        to: place(to),
        from: place(from)?,
        copy: AsyncCopy {
            bytes,
            spelling: instruction.words.join("."),
        },
        is_plain: reads_all && instruction.guard.is_none(),
    })
}

fn copy_size(bytes: i64) -> Option<u32> {
    matches!(bytes, 4 | 8 | 16).then_some(bytes as u32)
}
