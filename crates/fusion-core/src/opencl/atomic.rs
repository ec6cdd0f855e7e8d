//! Atomics, of OpenCL 1.x and of the C11 kind, as LLVM's own instructions.

use fusion_llvm::{AtomicOrdering, AtomicRMWBinOp, Builder, IntPredicate, Opcode, Type, Value};

use super::Builtin;

/// A target's names for synchronization scopes. The whole system's is always empty.
#[derive(Clone, Copy, Debug)]
pub struct Scopes {
    /// All items of a launch.
    pub device: &'static str,
    /// One work-group.
    pub group: &'static str,
    /// One sub-group, or the narrowest scope that holds one.
    pub subgroup: &'static str,
}

impl Scopes {
    /// The name for a `memory_scope`. One that is not constant gets the widest.
    pub(super) fn of_opencl(&self, scope: Value) -> &'static str {
        match scope.as_unsigned() {
            Some(0 | 4) => self.subgroup,
            Some(1) => self.group,
            Some(2) => self.device,
            _ => "",
        }
    }
}

/// The ordering for a `memory_order`. One that is not constant gets the strongest.
pub(super) fn ordering_of(order: Value) -> AtomicOrdering {
    match order.as_unsigned() {
        Some(0) => AtomicOrdering::Monotonic,
        Some(2) => AtomicOrdering::Acquire,
        Some(3) => AtomicOrdering::Release,
        Some(4) => AtomicOrdering::AcquireRelease,
        _ => AtomicOrdering::SequentiallyConsistent,
    }
}

/// The weakest ordering that gives all that both do.
fn strongest(one: AtomicOrdering, other: AtomicOrdering) -> AtomicOrdering {
    use AtomicOrdering::{AcquireRelease, Monotonic, SequentiallyConsistent};
    match (one, other) {
        (Monotonic, only) | (only, Monotonic) => only,
        (SequentiallyConsistent, _) | (_, SequentiallyConsistent) => SequentiallyConsistent,
        _ if one == other => one,
        _ => AcquireRelease,
    }
}

/// An atomic object, and how strongly one access of it is ordered.
#[derive(Clone, Copy)]
pub struct Atomic<'a, 'ctx> {
    /// Where the access goes.
    pub builder: &'a Builder<'a, 'ctx>,
    /// The object's address.
    pub pointer: Value<'ctx>,
    /// The ordering.
    pub ordering: AtomicOrdering,
    /// The target's name of the scope.
    pub scope: &'static str,
}

impl<'ctx> Atomic<'_, 'ctx> {
    /// Does the operation that OpenCL C 1.x calls `atomic_NAME`, or `load` or `store`, and gives a
    /// `result`. `None` if there is no such operation on these types.
    pub fn apply(
        self,
        name: &str,
        signed: bool,
        operands: &[Value<'ctx>],
        result: Type<'ctx>,
    ) -> Option<Value<'ctx>> {
        let ty = operands.first().map_or(result, |operand| operand.ty());
        let is_integer = matches!(ty.int_bits(), Some(32 | 64));
        self.pointer.ty().address_space()?;
        if !(is_integer || ty.is_float()) || ty != result && !result.is_void() {
            return None;
        }
        let (builder, pointer) = (self.builder, self.pointer);
        let bytes = builder.module().layout().size(ty) as u32;
        let update = |operation, value| {
            self.scoped(builder.atomic_update(operation, pointer, value, self.ordering))
        };
        Some(match (name, operands) {
            ("load", []) => self.ordered(builder.load(ty, pointer, bytes), AtomicOrdering::Acquire),
            ("store", &[value]) if result.is_void() => self.ordered(
                builder.store(value, pointer, bytes),
                AtomicOrdering::Release,
            ),
            ("inc", []) if is_integer => update(AtomicRMWBinOp::Add, ty.constant(1)),
            ("dec", []) if is_integer => update(AtomicRMWBinOp::Sub, ty.constant(1)),
            ("cmpxchg", &[expected, new]) if new.ty() == ty => self.exchange_if(expected, new).0,
            (_, &[value]) => update(operation(name, is_integer, signed)?, value),
            _ => return None,
        })
    }

    fn scoped(self, access: Value<'ctx>) -> Value<'ctx> {
        access.set_sync_scope(self.scope);
        access
    }

    /// A load can only acquire, and a store only release.
    fn ordered(self, access: Value<'ctx>, one_way: AtomicOrdering) -> Value<'ctx> {
        access.set_ordering(match self.ordering {
            AtomicOrdering::Monotonic | AtomicOrdering::SequentiallyConsistent => self.ordering,
            _ => one_way,
        });
        self.scoped(access)
    }

    /// The old value, and whether it was replaced.
    fn exchange_if(self, expected: Value<'ctx>, new: Value<'ctx>) -> (Value<'ctx>, Value<'ctx>) {
        let (builder, ty) = (self.builder, new.ty());
        let bits = builder
            .ir()
            .int(builder.module().layout().size(ty) as u32 * 8);
        let [expected, new] = [expected, new].map(|it| builder.cast(Opcode::BitCast, it, bits));
        let pair =
            self.scoped(builder.compare_exchange(self.pointer, expected, new, self.ordering));
        // The instruction is relaxed when it fails, and the source may have asked for more.
        if !matches!(
            self.ordering,
            AtomicOrdering::Monotonic | AtomicOrdering::Release
        ) {
            builder.fence(AtomicOrdering::Acquire, self.scope);
        }
        let old = builder.cast(Opcode::BitCast, builder.extract_field(pair, 0), ty);
        (old, builder.extract_field(pair, 1))
    }
}

fn operation(name: &str, is_integer: bool, signed: bool) -> Option<AtomicRMWBinOp> {
    use AtomicRMWBinOp as Op;
    Some(match (name, is_integer) {
        ("xchg", _) => Op::Xchg,
        ("add", true) => Op::Add,
        ("sub", true) => Op::Sub,
        ("and", true) => Op::And,
        ("or", true) => Op::Or,
        ("xor", true) => Op::Xor,
        ("min", true) if signed => Op::Min,
        ("max", true) if signed => Op::Max,
        ("min", true) => Op::UMin,
        ("max", true) => Op::UMax,
        ("add", false) => Op::FAdd,
        ("sub", false) => Op::FSub,
        ("min", false) => Op::FMin,
        ("max", false) => Op::FMax,
        _ => return None,
    })
}

pub(super) fn raise<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    builtin: &Builtin,
    scopes: &Scopes,
) -> Option<Value<'ctx>> {
    let name = (builtin.name.strip_prefix("atomic_")).or(builtin.name.strip_prefix("atom_"))?;
    let name = name.strip_suffix("_explicit").unwrap_or(name);
    let arguments = call.arguments();
    let (&pointer, rest) = arguments.split_first()?;
    pointer.ty().address_space()?;
    let relaxed = Atomic {
        builder,
        pointer,
        ordering: AtomicOrdering::Monotonic,
        scope: scopes.device,
    };
    let (operation, count) = match name {
        "load" | "flag_test_and_set" | "flag_clear" => (name, 0),
        "store" => (name, 1),
        "init" => return relaxed.apply("store", false, rest, call.ty()),
        "exchange" => ("xchg", 1),
        "compare_exchange_strong" | "compare_exchange_weak" => ("compare", 2),
        _ => match name.strip_prefix("fetch_") {
            Some(operation) => (operation, 1),
            None => return relaxed.apply(name, builtin.signed, rest, call.ty()),
        },
    };
    let (operands, options) = rest.split_at_checked(count)?;
    // A comparison has a second order, for when it fails, before its scope.
    let count = options.len().min(1 + usize::from(operation == "compare"));
    let (orders, scope) = (options[..count].iter(), options.get(count));
    let atomic = Atomic {
        ordering: (orders.map(|&order| ordering_of(order)).reduce(strongest))
            .unwrap_or(AtomicOrdering::SequentiallyConsistent),
        scope: scope.map_or(scopes.device, |&scope| scopes.of_opencl(scope)),
        ..relaxed
    };
    let (ir, gives_bool) = (builder.ir(), call.ty().int_bits() == Some(1));
    match (operation, operands) {
        ("flag_clear", _) => atomic.apply("store", false, &[ir.i32(0)], call.ty()),
        ("flag_test_and_set", _) if gives_bool => {
            let old = atomic.apply("xchg", false, &[ir.i32(1)], ir.int(32))?;
            Some(builder.compare(IntPredicate::NE, old, ir.i32(0)))
        }
        ("compare", &[slot, new]) if gives_bool => {
            let bytes = builder.module().layout().size(new.ty()) as u32;
            let is_number = new.ty().is_float() || new.ty().int_bits() == Some(bytes * 8);
            slot.ty()
                .address_space()
                .filter(|_| is_number && matches!(bytes, 4 | 8))?;
            let (old, replaced) = atomic.exchange_if(builder.load(new.ty(), slot, bytes), new);
            // After a success, the memory of the expected value may already be another item's.
            builder.unless(replaced, call, || {
                builder.store(old, slot, bytes);
            });
            Some(replaced)
        }
        _ => atomic.apply(operation, builtin.signed, operands, call.ty()),
    }
}
