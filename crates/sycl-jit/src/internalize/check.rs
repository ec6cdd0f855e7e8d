//! Whether every use of a buffer can be sent to an array.

use std::collections::{HashMap, HashSet};

use fusion_core::as_block_access;
use fusion_llvm::{Function, Layout, Opcode, Place, Value};

use crate::Promotion;

const UNKNOWN: &str = "Do not know how to handle value to promote";

/// What a function does with a buffer.
#[derive(Default)]
pub(super) struct Uses<'ctx> {
    /// The calls in the function itself that pass it on.
    pub(super) calls: Vec<Value<'ctx>>,
    /// For each load and store, the alignment that it will have in the array.
    pub(super) alignments: HashMap<Value<'ctx>, u32>,
}

/// What is known of a pointer's offset: it is `rest` plus a multiple of `step`, which divides the
/// array's size. So the same is known once the offset is wrapped.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Offset {
    step: u64,
    rest: u64,
}

impl<'ctx> Uses<'ctx> {
    /// Follows a parameter with the alignment `aligned` to all its accesses, in callees too.
    pub(super) fn check(
        layout: Layout,
        buffer: Value<'ctx>,
        aligned: u64,
        promotion: Promotion,
    ) -> Result<Self, &'static str> {
        let size = promotion.elements * promotion.element_bytes;
        let start = Offset {
            step: size,
            rest: 0,
        };
        let (mut uses, mut seen) = (Self::default(), HashSet::new());
        let mut work = vec![(buffer, start, true)];
        while let Some((pointer, offset, in_kernel)) = work.pop() {
            if !seen.insert((pointer, offset)) {
                continue;
            }
            for user in pointer.users() {
                match user.opcode().ok_or(UNKNOWN)? {
                    Opcode::GetElementPtr if user.ty() == pointer.ty() => {
                        work.push((user, offset.after(layout, user), in_kernel));
                    }
                    Opcode::GetElementPtr => return Err("Unsupported pointer arithmetic"),
                    Opcode::Store if user.operand(0) == pointer => {
                        return Err(
                            "It is not safe to promote values being stored to another pointer",
                        );
                    }
                    Opcode::Load | Opcode::Store if !user.is_atomic() => {
                        let (_, ty) = user.memory_operand().ok_or(UNKNOWN)?;
                        // In an aligned buffer, an aligned access has an aligned offset.
                        let stated = u64::from(user.alignment());
                        let by_alignment = gcd(stated.min(aligned), size);
                        let bytes = layout.store_size(ty);
                        if bytes > by_alignment {
                            offset.check_fits(bytes)?;
                        }
                        let known = gcd(stated, gcd(offset.step, offset.rest)).max(by_alignment);
                        uses.alignments.insert(user, known as u32);
                    }
                    Opcode::Call if as_block_access(user).is_some() => {
                        offset.check_fits(user.operand(2).as_unsigned().unwrap_or(u64::MAX))?;
                    }
                    Opcode::Call => {
                        let enters =
                            !gcd(offset.step, offset.rest).is_multiple_of(promotion.element_bytes);
                        let params = passed_to(user, pointer, enters)?;
                        work.extend(params.into_iter().map(|param| (param, offset, false)));
                        uses.calls.extend(in_kernel.then_some(user));
                    }
                    Opcode::AddrSpaceCast => {
                        return Err(
                            "It is not safe to promote values appearing in an addrspacecast operation",
                        );
                    }
                    Opcode::PtrToInt => {
                        return Err(
                            "It is not safe to promote values appearing in a ptrtoint operation",
                        );
                    }
                    _ => return Err(UNKNOWN),
                }
            }
        }
        Ok(uses)
    }
}

/// The parameters of a callee that receive `pointer`.
fn passed_to<'ctx>(
    call: Value<'ctx>,
    pointer: Value<'ctx>,
    enters_element: bool,
) -> Result<Vec<Value<'ctx>>, &'static str> {
    if call.ty().address_space().is_some() {
        return Err("It is not safe to promote a called function which returns a pointer.");
    }
    if enters_element {
        return Err(
            "Promotion of a pointer into an aggregate object to a called function is currently not supported.",
        );
    }
    let callee = (call.callee())
        .filter(|it| !it.is_declaration() && it.ty() == call.called_type())
        .filter(|it| !it.ty().is_variadic())
        .ok_or("It is passed to a function whose body is not known")?;
    let reached = callee.with_callees().into_iter();
    if (reached.flat_map(Function::instructions)).any(|it| it.callee() == Some(callee)) {
        return Err("It is passed to a recursive function");
    }
    let mut params = Vec::new();
    for (index, param) in callee.params().into_iter().enumerate() {
        if call.operand(index) == pointer {
            if callee.attributes(Place::Param(index)).has("byval") {
                return Err(UNKNOWN);
            }
            params.push(param);
        }
    }
    Ok(params)
}

impl Offset {
    /// The offset after a `getelementptr`.
    fn after(self, layout: Layout, pointer: Value) -> Self {
        let (fields, indices) = pointer.element_offsets(layout);
        let (mut step, mut rest) = (self.step, i128::from(self.rest) + i128::from(fields));
        for (index, stride) in indices {
            let stride = stride % self.step;
            match index.as_signed() {
                Some(count) => rest += i128::from(count) * i128::from(stride),
                None => step = gcd(step, stride * (factor(index) % self.step)),
            }
        }
        Self {
            step,
            rest: rest.rem_euclid(step.into()) as u64,
        }
    }

    fn check_fits(self, bytes: u64) -> Result<(), &'static str> {
        (bytes <= self.step - self.rest)
            .then_some(())
            .ok_or("An access may run over the end of the promoted memory")
    }
}

/// A number that an index is a multiple of.
fn factor(mut index: Value) -> u64 {
    while index.is(Opcode::SExt) {
        index = index.operand(0);
    }
    let constant = || index.operand(1).as_signed().map(i64::unsigned_abs);
    let factor = match index.opcode() {
        Some(Opcode::Mul) if index.has_no_signed_wrap() => constant(),
        // Wrapping keeps only the powers of two.
        Some(Opcode::Mul) => constant().map(|it| gcd(it, 1 << 63)),
        Some(Opcode::Shl) => constant().map(|bits| 1 << bits.min(63)),
        _ => None,
    };
    factor.unwrap_or(1)
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
