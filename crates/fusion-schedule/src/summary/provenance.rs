//! Which memory a pointer can lead to, and whose addresses get out of sight.

use std::collections::{HashMap, HashSet};

use fusion_core::{Effect, Spaces, Target, effect_of, neutral};
use fusion_llvm::{Global, Opcode, Value};

/// Where a pointer comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Root<'ctx> {
    Param(Value<'ctx>),
    Variable(Global<'ctx>),
    /// Local memory.
    Group,
    /// It was read from memory or made from a number.
    Unknown,
}

/// The roots of a pointer, leaving out the item's private memory, constants and null.
pub(super) fn roots<'ctx>(pointer: Value<'ctx>, spaces: Spaces) -> Vec<Root<'ctx>> {
    let (mut roots, mut seen, mut work) = (Vec::new(), HashSet::new(), vec![pointer]);
    while let Some(value) = work.pop() {
        if !seen.insert(value) {
            continue;
        }
        let space = value
            .ty()
            .address_space()
            .filter(|&space| space != spaces.generic);
        let root = match value.opcode() {
            _ if space == Some(spaces.local) => Root::Group,
            _ if space == Some(spaces.private)
                || value.is_undefined()
                || (value.is_constant() && value.is_zero()) =>
            {
                continue;
            }
            _ if value.is_parameter() && value.ty().address_space().is_some() => Root::Param(value),
            _ if let Some(global) = value.as_global() => match global.initializer() {
                None => Root::Unknown,
                Some(_) if global.is_constant() => continue,
                Some(_) => Root::Variable(global),
            },
            Some(Opcode::Alloca) => continue,
            Some(Opcode::IntToPtr) if lacks_base(value.operand(0)) => Root::Unknown,
            _ if value == pointer && value.ty().int_bits().is_some() && lacks_base(value) => {
                Root::Unknown
            }
            _ => {
                let from = carriers(value);
                work.extend(&from);
                if !from.is_empty() {
                    continue;
                }
                Root::Unknown
            }
        };
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots
}

/// Whether a pointer leads only to private memory or to constants.
pub(crate) fn is_unshared(pointer: Value, spaces: Spaces) -> bool {
    roots(pointer, spaces).is_empty()
}

/// Whether an instruction only prefetches, and from no memory that its kernel is known to have.
pub(crate) fn is_stray_prefetch(target: &dyn Target, instruction: Value) -> bool {
    let Some(Effect::Memory(touches)) = effect_of(target, instruction) else {
        return false;
    };
    instruction.ty().is_void()
        && matches!(touches[..], [touch] if !touch.reads && !touch.writes
            && roots(instruction.operand(touch.argument), target.spaces()).contains(&Root::Unknown))
}

/// Whether `pointer` can come from nothing but `origin`: not even from null or private memory.
pub(super) fn only_reaches<'ctx>(pointer: Value<'ctx>, origin: Value<'ctx>) -> bool {
    lineage(pointer, Some(origin)).all(|(_, from)| !from.is_empty())
}

/// Whether a pointer comes from arithmetic on two addresses, as `a + (b - a)` does.
pub(super) fn combines_addresses(pointer: Value) -> bool {
    lineage(pointer, None)
        .any(|(it, from)| from.len() > 1 && it.opcode().is_some_and(is_arithmetic))
}

/// A pointer and each value that it can come from, short of `end`, with their [`carriers`].
fn lineage<'ctx>(
    pointer: Value<'ctx>,
    end: Option<Value<'ctx>>,
) -> impl Iterator<Item = (Value<'ctx>, Vec<Value<'ctx>>)> {
    let (mut seen, mut work) = (HashSet::<_>::from_iter(end), vec![pointer]);
    std::iter::from_fn(move || {
        let value = std::iter::from_fn(|| work.pop()).find(|&it| seen.insert(it))?;
        let from = carriers(value);
        work.extend(&from);
        Some((value, from))
    })
}

/// The operands from which a pointer, or an address held in an integer, can come.
fn carriers(value: Value) -> Vec<Value> {
    match value.opcode() {
        Some(Opcode::GetElementPtr) if value.operand(0).is_zero() => Vec::new(),
        Some(
            Opcode::GetElementPtr
            | Opcode::AddrSpaceCast
            | Opcode::Freeze
            | Opcode::IntToPtr
            | Opcode::PtrToInt,
        ) => vec![value.operand(0)],
        Some(Opcode::Select) => value.operands()[1..].to_vec(),
        Some(Opcode::Phi) => value.operands(),
        Some(opcode) if is_arithmetic(opcode) => value
            .operands()
            .into_iter()
            .filter(|&operand| holds_address(operand))
            .collect(),
        Some(Opcode::Call) if let Some((_, entries)) = neutral::as_lookup(value) => entries,
        Some(Opcode::Call)
            if value
                .callee()
                .is_some_and(|callee| callee.name().starts_with("llvm.ptrmask.")) =>
        {
            vec![value.operand(0)]
        }
        _ => Vec::new(),
    }
}

/// A distance between two buffers still leads from one to the other once it is scaled and scaled back.
fn is_arithmetic(opcode: Opcode) -> bool {
    use Opcode::*;
    let scales = matches!(opcode, Mul | UDiv | SDiv | URem | SRem | Shl | LShr | AShr);
    scales || matches!(opcode, Add | Sub | And | Or | Xor | Trunc | ZExt | SExt)
}

fn holds_address(value: Value) -> bool {
    let (mut seen, mut work) = (HashSet::new(), vec![value]);
    while let Some(value) = work.pop() {
        match value.opcode() {
            Some(Opcode::PtrToInt) => return true,
            Some(opcode)
                if (is_arithmetic(opcode)
                    || matches!(opcode, Opcode::Select | Opcode::Phi | Opcode::Freeze))
                    && seen.insert(value) =>
            {
                work.extend(value.operands());
            }
            Some(Opcode::Call) if seen.insert(value) => {
                work.extend(neutral::as_lookup(value).into_iter().flat_map(|it| it.1));
            }
            _ => {}
        }
    }
    false
}

/// Whether an integer may hold no whole address, but only the low bits of one or a distance. Then
/// some other term says where it leads, as in `loaded + (a & 15)` or `loaded + (b - a)`.
fn lacks_base(address: Value) -> bool {
    count_bases(address, &mut HashMap::new(), 0).is_none_or(|count| count < 1)
}

/// How many whole addresses a sum has, less those that it subtracts. `None` on the way round a loop.
fn count_bases<'ctx>(
    value: Value<'ctx>,
    known: &mut HashMap<Value<'ctx>, Option<i8>>,
    depth: usize,
) -> Option<i8> {
    const DEEPEST: usize = 256;
    if let Some(&count) = known.get(&value) {
        return count;
    }
    known.insert(value, None);
    let mut of = |part| count_bases(part, known, depth + 1);
    let is_null = |it: &Value| it.is_undefined() || it.is_zero();
    let count = match value.opcode() {
        _ if depth == DEEPEST => Some(0),
        Some(Opcode::PtrToInt) => Some(1),
        Some(opcode @ (Opcode::Add | Opcode::Or | Opcode::Xor | Opcode::Sub)) => {
            let sides = of(value.operand(0)).zip(of(value.operand(1)));
            sides.map(|(left, right)| match opcode {
                Opcode::Sub => left.saturating_sub(right),
                _ => left.saturating_add(right),
            })
        }
        Some(Opcode::And) if value.operand(1).as_signed().is_some_and(|mask| mask < 0) => {
            of(value.operand(0))
        }
        Some(Opcode::Select | Opcode::Phi | Opcode::Freeze) => {
            let (nulls, others): (Vec<_>, Vec<_>) = carriers(value).into_iter().partition(is_null);
            let least = others.into_iter().filter_map(of).min();
            least.or(nulls.first().map(|_| 0))
        }
        _ => Some(i8::from(value.is(Opcode::Call) && holds_address(value))),
    };
    known.insert(value, count);
    count
}

/// Whether an address derived from `pointer` may be stored, printed or given to unknown code.
pub(super) fn escapes(target: &dyn Target, pointer: Value) -> bool {
    let (mut seen, mut work) = (HashSet::from([pointer]), vec![pointer]);
    while let Some(value) = work.pop() {
        for user in value.users() {
            if let Some((index, _)) = user.memory_operand() {
                if user
                    .operands()
                    .into_iter()
                    .enumerate()
                    .any(|(each, operand)| {
                        operand == value
                            && each != index
                            && value.ty().int_bits().is_none_or(|bits| bits >= 32)
                    })
                {
                    return true;
                }
                continue;
            }
            match effect_of(target, user) {
                Some(Effect::Memory(_)) => continue,
                Some(Effect::Pure) => {}
                _ if user.is(Opcode::Call) => return true,
                // What is left of an address here says too little to find the buffer by.
                _ if user.is(Opcode::ICmp) || is_distance(user) => continue,
                _ => {}
            }
            if seen.insert(user) {
                work.push(user);
            }
        }
    }
    false
}

/// Whether it is the difference of two pointers that are stepped from one.
fn is_distance(value: Value) -> bool {
    let origin = |index| {
        let mut pointer = Some(value.operand(index))
            .filter(|side| side.is(Opcode::PtrToInt))?
            .operand(0);
        while pointer.is(Opcode::GetElementPtr) {
            pointer = pointer.operand(0);
        }
        Some(pointer)
    };
    value.is(Opcode::Sub) && origin(0).is_some() && origin(0) == origin(1)
}
