//! Which stores a load can see. Their order is ignored.

use std::collections::HashMap;

use fusion_llvm::{Layout, Opcode, Value};

use super::calls::Calls;
use crate::intrinsics::suffix_after;

/// Where a pointer is, in bytes from the address of the load. `None` is anywhere.
type Offset = Option<i64>;

#[derive(Default)]
pub struct Stored<'ctx> {
    /// Values stored at the load's address with the load's type.
    pub exactly: Vec<Value<'ctx>>,
    /// Values that may overlap it.
    pub partly: Vec<Value<'ctx>>,
    /// Whether anything else may write there.
    pub open: bool,
}

/// The pointer that a load reads through. Vector variables have intrinsics of their own for this.
pub fn loaded_pointer(value: Value) -> Option<Value> {
    if value.is(Opcode::Load) {
        return Some(value.operand(0));
    }
    calls(value, "llvm.genx.vload").then(|| value.arguments().first().copied())?
}

/// The value and the pointer of a store.
fn store_operands(value: Value) -> Option<(Value, Value)> {
    let is_store = value.is(Opcode::Store) || calls(value, "llvm.genx.vstore");
    (is_store && value.operand_count() >= 2).then(|| (value.operand(0), value.operand(1)))
}

fn calls(value: Value, base: &str) -> bool {
    (value.callee()).is_some_and(|callee| suffix_after(&callee.name(), base).is_some())
}

/// What `load`, which reads through `pointer`, can give.
pub fn stored<'ctx>(
    load: Value<'ctx>,
    pointer: Value<'ctx>,
    graph: &Calls<'ctx>,
    layout: Layout,
) -> Stored<'ctx> {
    let mut stored = Stored::default();
    let (mut up, mut down) = (Walk::default(), Walk::default());
    up.visit(pointer, Some(0));
    while let Some((pointer, offset)) = up.work.pop() {
        let (bases, step) = match graph.arguments_for(pointer) {
            Some(arguments) => (arguments, Some(0)),
            None => derivation(pointer, layout),
        };
        if bases.is_empty() {
            let initializer = pointer.as_global().and_then(|global| global.initializer());
            stored.partly.extend(initializer);
            stored.open |= initializer.is_none() && !pointer.is(Opcode::Alloca);
            down.visit(pointer, offset);
        }
        for base in bases {
            up.visit(
                base,
                offset
                    .zip(step)
                    .and_then(|(offset, step)| offset.checked_sub(step)),
            );
        }
    }

    let size = |value: Value| i64::try_from(layout.store_size(value.ty())).unwrap_or(i64::MAX);
    while let Some((pointer, offset)) = down.work.pop() {
        for user in pointer.users() {
            let (bases, step) = derivation(user, layout);
            if bases.contains(&pointer) {
                down.visit(
                    user,
                    offset
                        .zip(step)
                        .and_then(|(offset, step)| offset.checked_add(step)),
                );
            } else if let Some((value, _)) =
                store_operands(user).filter(|&(value, _)| value != pointer)
            {
                if offset == Some(0) && value.ty() == load.ty() {
                    stored.exactly.push(value);
                } else if offset.is_none_or(|offset| -size(value) < offset && offset < size(load)) {
                    stored.partly.push(value);
                }
            } else if loaded_pointer(user).is_none() && !calls(user, "llvm.lifetime") {
                let targets = if user.is(Opcode::Call) {
                    graph.targets(user)
                } else {
                    Vec::new()
                };
                stored.open |= targets.is_empty();
                for target in targets {
                    let pairs = user.arguments().into_iter().zip(target.params());
                    (pairs.filter(|&(argument, _)| argument == pointer))
                        .for_each(|(_, param)| down.visit(param, offset));
                }
            }
        }
    }
    stored
}

/// The pointers that `pointer` may be made from, and how many bytes it lies beyond them.
fn derivation<'ctx>(pointer: Value<'ctx>, layout: Layout) -> (Vec<Value<'ctx>>, Offset) {
    match pointer.opcode() {
        Some(Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::Phi) => {
            (pointer.operands(), Some(0))
        }
        Some(Opcode::Select) => (pointer.operands().split_off(1), Some(0)),
        Some(Opcode::GetElementPtr) => {
            let (fields, indices) = pointer.element_offsets(layout);
            let step = indices
                .into_iter()
                .try_fold(fields as i64, |sum, (index, stride)| {
                    sum.checked_add(index.as_signed()?.checked_mul(stride.try_into().ok()?)?)
                });
            (vec![pointer.operand(0)], step)
        }
        _ => (Vec::new(), None),
    }
}

/// Pointers to look at. One that is reached at two offsets is looked at again, as being anywhere.
#[derive(Default)]
struct Walk<'ctx> {
    seen: HashMap<Value<'ctx>, Offset>,
    work: Vec<(Value<'ctx>, Offset)>,
}

impl<'ctx> Walk<'ctx> {
    fn visit(&mut self, pointer: Value<'ctx>, offset: Offset) {
        let offset = match self.seen.get(&pointer) {
            Some(&known) if known.is_none() || known == offset => return,
            Some(_) => None,
            None => offset,
        };
        self.seen.insert(pointer, offset);
        self.work.push((pointer, offset));
    }
}
