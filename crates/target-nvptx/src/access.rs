//! Inline PTX that is one `ld` or `st`, as a load or store that the proofs can follow.
//!
//! A hint about caching changes no value, so it goes. What lets one thread see another's store
//! stays: such an access is volatile, and keeps its `memory` clobber. Assembly with an order, a
//! scope or any modifier that is not listed here is left as it is.

use std::collections::HashSet;

use fusion_core::backend::{from_lanes, lane, listed, outside_calls};
use fusion_llvm::{Builder, Module, Opcode, Place, Type, TypeKind, Value};
use fusion_ptx::{Operand, Term};

use crate::arch::SPACES;
use crate::syntax::{address, operand_number};

/// These say nothing about caches.
const NEUTRAL: &str = "global weak v2 v4";

/// These pass the multiprocessor's own cache, which other blocks' stores do not reach.
const COHERENT: &str = "volatile cg cv wt";

const HINTS: &str = "
    ca cs lu wb L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate
    L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B";

/// A call attribute with the source's own `volatile` and `memory`.
const QUALIFIERS: &str = "kfuse.qualifiers";

/// What the modifiers of an access say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Bare,
    Hinted,
    /// Nothing writes the memory during the launch.
    ReadOnly,
    Coherent,
}

/// A load or store of global or generic memory. Operands count outputs first.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Access {
    stores: bool,
    kind: Kind,
    /// Bits in one lane in memory, and whether a load extends its sign.
    bits: u32,
    signed: bool,
    lanes: Vec<usize>,
    address: usize,
    offset: i64,
}

/// Notes how the source qualified each access, since preparing a module gives both qualifiers to all.
pub(crate) fn remember_qualifiers(module: &Module) {
    for call in module.definitions().into_iter().flat_map(outside_calls) {
        if call
            .inline_assembly()
            .is_some_and(|(text, _)| text.contains('['))
        {
            (call.call_attributes(Place::Function)).set_string(QUALIFIERS, &qualifiers(call));
        }
    }
}

fn qualifiers(call: Value) -> String {
    let clobbers = (call.inline_assembly()).is_some_and(|(_, it)| it.contains("~{memory}"));
    let own = match (clobbers, call.is_volatile_assembly()) {
        (true, _) => "memory",
        (_, true) => "volatile",
        _ => "none",
    };
    (call.call_attributes(Place::Function).string(QUALIFIERS)).unwrap_or_else(|| own.to_owned())
}

/// Whether a loop repeats `call` on the same address, as one that polls does.
fn is_repeated(call: Value, address: Value) -> bool {
    let block = call.block();
    let (mut seen, mut work) = (HashSet::new(), vec![address]);
    while let Some(value) = work.pop() {
        if value.is_instruction() && seen.insert(value) && !value.is(Opcode::Phi) {
            work.extend(value.operands());
        }
    }
    // An address changes only where one of its phis runs.
    let phis = seen.into_iter().filter(|it| it.is(Opcode::Phi));
    block.repeats_without(&phis.map(Value::block).collect::<Vec<_>>())
}

pub(crate) fn parse(
    opcode: &str,
    modifiers: &[&str],
    ty: &str,
    operands: &[Operand],
) -> Option<Access> {
    let (stores, has) = (opcode == "st", |table| {
        modifiers.iter().any(|it| listed(table, it))
    });
    let kind = match () {
        () if has(COHERENT) => Kind::Coherent,
        () if has("nc") || opcode == "ldu" => Kind::ReadOnly,
        () if has(HINTS) => Kind::Hinted,
        () => Kind::Bare,
    };
    let is_known = |word: &&str| {
        [NEUTRAL, COHERENT, HINTS, "nc"]
            .iter()
            .any(|it| listed(it, word))
    };
    let bits = ty.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok()?;
    if !modifiers.iter().all(is_known) || !matches!(bits, 8 | 16 | 32 | 64) {
        return None;
    }
    let (place, values) = match operands {
        [place, values] if stores => (place, values),
        [values, place] => (place, values),
        _ => return None,
    };
    let values = match &values.term {
        Term::Vector(lanes) => lanes,
        _ => std::slice::from_ref(values),
    };
    let lanes = values.iter().map(|it| operand_number(it.name()?));
    let lanes: Vec<_> = lanes.collect::<Option<_>>()?;
    let (address, offset) = address(place)?;
    let count = modifiers
        .iter()
        .find_map(|word| word.strip_prefix('v')?.parse().ok());
    (lanes.len() == count.unwrap_or(1)).then_some(Access {
        stores,
        kind,
        bits,
        signed: ty.starts_with('s'),
        lanes,
        address,
        offset,
    })
}

pub(crate) fn raise<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    access: &Access,
) -> Option<Value<'ctx>> {
    let (ir, arguments, count) = (builder.ir(), call.arguments(), access.lanes.len());
    let outputs = match call.ty().kind() {
        TypeKind::Void => Vec::new(),
        TypeKind::Struct(fields) => fields,
        _ => vec![call.ty()],
    };
    let input = |operand: usize| arguments.get(operand.checked_sub(outputs.len())?).copied();
    // A store has no outputs, and a load fills all of its own, in order.
    let (values, registers): (Vec<_>, Vec<_>) = if access.stores {
        let values: Vec<_> = access
            .lanes
            .iter()
            .map(|&it| input(it))
            .collect::<Option<_>>()?;
        outputs
            .is_empty()
            .then(|| values.into_iter().map(|it| (it, it.ty())).unzip())?
    } else {
        (access.lanes.iter().copied().eq(0..outputs.len()))
            .then(|| (Vec::new(), outputs.clone()))?
    };
    let bits = |ty: Type| builder.module().layout().size(ty) as u32 * 8;
    let register = registers[0];
    let lane_type = match register.int_bits() {
        Some(width) if width >= access.bits => ir.int(access.bits),
        None if register.is_float() && bits(register) == access.bits => register,
        _ => return None,
    };
    let address = input(access.address)?;
    let pointer = match address.ty().kind() {
        _ if registers.iter().any(|&other| other != register) => return None,
        TypeKind::Pointer(_) => address,
        TypeKind::Int(64) if address.is(Opcode::PtrToInt) => address.operand(0),
        TypeKind::Int(64) => builder.cast(Opcode::IntToPtr, address, ir.pointer(SPACES.generic)),
        _ => return None,
    };
    let pointer = builder.byte_offset(pointer, ir.i64(access.offset.cast_unsigned()));
    let ty = if count == 1 {
        lane_type
    } else {
        lane_type.vector(count as u32)
    };
    let alignment = bits(ty) / 8;
    let qualifiers = qualifiers(call);
    let volatile = match access.kind {
        Kind::Coherent => true,
        Kind::Bare => qualifiers != "none",
        // CUDA's headers qualify these only because assembly cannot name the memory that it uses.
        Kind::Hinted => qualifiers != "none" && is_repeated(call, address),
        Kind::ReadOnly => false,
    };
    let clobber = || {
        if volatile && qualifiers == "memory" {
            builder.call_assembly("", "~{memory}", ir.void(), &[]);
        }
    };
    clobber();
    if access.stores {
        let narrow = |index: u32| builder.cast(Opcode::Trunc, values[index as usize], lane_type);
        let store = builder.store(from_lanes(builder, ty, narrow), pointer, alignment);
        store.set_volatile(volatile);
        clobber();
        return Some(store);
    }
    let load = builder.load(ty, pointer, alignment);
    load.set_volatile(volatile);
    clobber();
    let extend = if access.signed {
        Opcode::SExt
    } else {
        Opcode::ZExt
    };
    let widen = |index| builder.cast(extend, lane(builder, load, index), register);
    Some(match call.ty().kind() {
        TypeKind::Struct(_) => (0..count as u32).fold(call.ty().poison(), |all, index| {
            builder.insert_field(all, widen(index), index)
        }),
        _ => widen(0),
    })
}
