//! Gives atomics the order and scope that they ask for, where LLVM 22 would not.
//!
//! LLVM prints every `atomicrmw` that PTX has an instruction for as a bare `atom`, which is relaxed
//! and reaches the device. Those that ask for anything else become inline assembly here. Before
//! `sm_70` no access can state an order, so fences around it do.

use fusion_core::Error;
use fusion_llvm::{
    AtomicOrdering as Order, AtomicRMWBinOp as Update, Builder, Function, Module, Opcode, TypeKind,
    Value,
};

use crate::arch::{self, SCOPES, SPACES};

/// The first values of `__CUDA_ARCH__` with scopes, orders and clusters.
const SCOPED: u32 = 600;
const ORDERED: u32 = 700;
const CLUSTERED: u32 = 900;

/// clang gives every atomic of CUDA the system's scope. So the prelude passes the address through
/// this function, with one of clang's `__MEMORY_SCOPE_*` numbers.
const SCOPE_MARK: &str = "__kfuse_atomic_scope";

/// Moves the scopes that the prelude has marked onto their atomics.
pub(crate) fn read_scope_marks(module: &Module) {
    let Some(mark) = module.function(SCOPE_MARK).filter(|it| it.is_declaration()) else {
        return;
    };
    for call in mark.calls() {
        let [address, scope] = call.arguments()[..] else {
            continue;
        };
        let scope = match scope.as_unsigned() {
            Some(1) => SCOPES.device,
            Some(2) => SCOPES.group,
            _ => "",
        };
        for atomic in call.users().into_iter().filter(|it| it.is_atomic()) {
            atomic.set_sync_scope(scope);
        }
        if address.ty() == call.ty() {
            call.replace_and_erase(address);
        }
    }
}

pub(crate) fn lower(module: &Module, arch: &str) -> Result<(), Error> {
    let arch = arch::number(arch);
    let instructions = (module.definitions().into_iter()).flat_map(Function::instructions);
    for atomic in instructions.filter(|it| it.is_atomic()) {
        let scope = Scope::of(atomic, arch)?;
        atomic.set_sync_scope(scope.llvm);
        if arch < ORDERED && !atomic.is(Opcode::Fence) {
            order_by_fences(module, atomic, scope);
        }
        if atomic.is(Opcode::AtomicRMW) && arch >= SCOPED {
            spell_update(&module.build_before(atomic), atomic, scope, arch);
        }
    }
    Ok(())
}

/// A scope's two names.
#[derive(Clone, Copy)]
struct Scope {
    llvm: &'static str,
    ptx: &'static str,
}

impl Scope {
    /// The narrowest that the architecture has, and that holds what `atomic` asks for.
    fn of(atomic: Value, arch: u32) -> Result<Self, Error> {
        let is = |name| atomic.has_sync_scope(name);
        let (llvm, ptx) = match () {
            () if is(SCOPES.group) || is("singlethread") => (SCOPES.group, "cta"),
            () if is("cluster") && arch >= CLUSTERED => ("cluster", "cluster"),
            () if is("cluster") || is(SCOPES.device) => (SCOPES.device, "gpu"),
            () if is("") => ("", "sys"),
            () => {
                return Err(Error::Unsupported(format!(
                    "PTX has no scope for `{}` in `{}`",
                    atomic.to_string().trim(),
                    atomic.block().function().name()
                )));
            }
        };
        Ok(Self { llvm, ptx })
    }
}

fn order_by_fences<'ctx>(module: &Module<'ctx>, access: Value<'ctx>, scope: Scope) {
    // Each becomes a `membar`, which is sequentially consistent.
    let fence = |place| {
        module
            .build_before(place)
            .fence(Order::SequentiallyConsistent, scope.llvm)
    };
    let (order, compares) = (access.ordering(), access.is(Opcode::AtomicCmpXchg));
    let is_relaxed = |order| matches!(order, Order::Unordered | Order::Monotonic);
    let acquires = !is_relaxed(order) && order != Order::Release && !access.is(Opcode::Store);
    if acquires || compares && !is_relaxed(access.failure_ordering()) {
        access.next().map(fence);
    }
    // LLVM itself puts a fence before a `cmpxchg` that is sequentially consistent.
    let has_fence = compares && order == Order::SequentiallyConsistent;
    if !is_relaxed(order) && order != Order::Acquire && !has_fence {
        fence(access);
    }
    if !compares {
        access.set_ordering(Order::Monotonic);
    }
}

/// Replaces an `atomicrmw` by its `atom`. One that has none stays: LLVM makes it a loop of
/// `atom.cas`, with the right order and scope.
fn spell_update<'ctx>(builder: &Builder<'_, 'ctx>, update: Value<'ctx>, scope: Scope, arch: u32) {
    let (ir, order, ty) = (builder.ir(), update.ordering(), update.ty());
    let (mut pointer, mut value) = (update.operand(0), update.operand(1));
    while pointer.is(Opcode::AddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    let mut object = pointer;
    while object.is(Opcode::GetElementPtr) || object.is(Opcode::AddrSpaceCast) {
        object = object.operand(0);
    }
    let is_shared = object.ty().address_space() == Some(SPACES.local);
    let is_bare = order == Order::Monotonic && (scope.ptx == "gpu" || is_shared);
    let bits = builder.module().layout().size(ty) as u32 * 8;
    // No other thread sees a thread's own memory, and `atom` cannot reach it.
    if is_bare || object.is(Opcode::Alloca) || update.alignment() * 8 < bits {
        return;
    }
    let Some(operation) = operation(update, bits, arch) else {
        return;
    };
    let space = match pointer.ty().address_space() {
        Some(space) if space == SPACES.global => ".global",
        Some(space) if space == SPACES.local => ".shared",
        _ => {
            pointer = builder.to_space(pointer, SPACES.generic);
            ""
        }
    };
    let semantics = match order {
        _ if arch < ORDERED => "",
        Order::Acquire | Order::SequentiallyConsistent => ".acquire",
        Order::Release => ".release",
        Order::AcquireRelease => ".acq_rel",
        _ => ".relaxed",
    };
    if order == Order::SequentiallyConsistent {
        builder.fence(order, scope.llvm);
    }
    let (to_bits, from_bits) = match ty.kind() {
        TypeKind::Pointer(_) => (Opcode::PtrToInt, Opcode::IntToPtr),
        _ => (Opcode::BitCast, Opcode::BitCast),
    };
    value = builder.cast(to_bits, value, ir.int(bits));
    if update.atomic_operation() == Update::Sub {
        value = builder.sub(value.ty().zero(), value);
    }
    let text = format!(
        "atom{semantics}.{}{space}.{operation} $0, [$1], $2;",
        scope.ptx
    );
    let atom = |address: Value<'ctx>, value: Value<'ctx>| {
        let register = match value.ty().int_bits() {
            Some(16) => 'h',
            Some(32) => 'r',
            _ => 'l',
        };
        let constraints = format!("={register},l,{register},~{{memory}}");
        builder.call_assembly(&text, &constraints, value.ty(), &[address, value])
    };
    let address = builder.cast(Opcode::PtrToInt, pointer, ir.int(64));
    let old = if bits < 32 && !ty.is_float() {
        // It works on the whole word, in a way that leaves the other bytes as they are.
        let shift = builder.mul(builder.and(address, ir.i64(3)), ir.i64(8));
        let shift = builder.resize(shift, ir.int(32));
        let not = |it: Value<'ctx>| builder.binary(Opcode::Xor, it, it.ty().constant(u64::MAX));
        let place = |it| builder.binary(Opcode::Shl, builder.resize(it, ir.int(32)), shift);
        let word = match update.atomic_operation() {
            Update::And => not(place(not(value))),
            _ => place(value),
        };
        let old = atom(builder.and(address, ir.i64(!3)), word);
        builder.resize(builder.binary(Opcode::LShr, old, shift), value.ty())
    } else {
        atom(address, value)
    };
    update.replace_and_erase(builder.cast(from_bits, old, ty));
}

/// The operation and type of the `atom` that does an `atomicrmw`.
fn operation(update: Value, bits: u32, arch: u32) -> Option<String> {
    let word = bits.max(32);
    Some(match (update.atomic_operation(), bits) {
        (Update::FAdd, _) => match update.ty().kind() {
            TypeKind::Float | TypeKind::Double => format!("add.f{bits}"),
            TypeKind::Half if arch >= 700 => "add.noftz.f16".to_owned(),
            TypeKind::BFloat if arch >= 900 => "add.noftz.bf16".to_owned(),
            _ => return None,
        },
        (Update::And, ..=64) => format!("and.b{word}"),
        (Update::Or, ..=64) => format!("or.b{word}"),
        (Update::Xor, ..=64) => format!("xor.b{word}"),
        (Update::Xchg, 32 | 64) => format!("exch.b{bits}"),
        (Update::Add | Update::Sub, 32 | 64) => format!("add.u{bits}"),
        (Update::Min, 32 | 64) => format!("min.s{bits}"),
        (Update::Max, 32 | 64) => format!("max.s{bits}"),
        (Update::UMin, 32 | 64) => format!("min.u{bits}"),
        (Update::UMax, 32 | 64) => format!("max.u{bits}"),
        (Update::UIncWrap, 32) => "inc.u32".to_owned(),
        (Update::UDecWrap, 32) => "dec.u32".to_owned(),
        _ => return None,
    })
}
