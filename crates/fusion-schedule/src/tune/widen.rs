//! Has each item play several neighbours in lockstep, so that their accesses become one of up to
//! 16 bytes. A GPU needs that many bytes in flight to reach its bandwidth.
//!
//! It applies only where every access widens and the neighbours branch alike, so the kernel never
//! gets more accesses than it had.

use std::collections::{HashMap, HashSet};

use fusion_core::neutral::{self, Query};
use fusion_core::{Arithmetic, Axis, IrArithmetic, NdRange};
use fusion_llvm::{Builder, Function, Opcode, Type, Value};
use fusion_prove::{Dim, Var};

use super::cuts;
use crate::compilation::Compilation;
use crate::summary::{Values, work};

/// The widest access, and the alignment that buffers are taken to have.
const WIDEST: u64 = 16;

const MOST_LANES: u64 = 8;

/// The fewest items along x that a group keeps: a wavefront, or two warps.
const NARROWEST_GROUP: u64 = 64;

/// With this many items, a large GPU stays full after widening.
const PLENTY_OF_ITEMS: u64 = 1 << 20;

/// The most work in an item, with plenty of items and without. More would cost registers in the
/// first case, and time in the second.
const MOST_WORK: [u64; 2] = [512, 32];

/// Returns the range to launch instead, if it did anything.
pub(super) fn widen<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    mut values: Values<'ctx>,
) -> Option<NdRange> {
    let most_work = MOST_WORK[usize::from(values.range.items() < PLENTY_OF_ITEMS)];
    let is_light = kernel.instructions().into_iter().map(work).sum::<u64>() <= most_work;
    if !is_light || !values.flow.is_structured || !values.flow.loops.is_empty() {
        return None;
    }
    let sizes = values.instructions().into_iter().filter_map(|(block, it)| {
        let (operand, ty) = it.memory_operand()?;
        cuts::may_depend_on_x(&values.at(it.operand(operand), block))
            .then(|| cx.module.layout().size(ty))
    });
    let lanes = WIDEST.checked_div(sizes.max()?)?.min(MOST_LANES);
    let range = narrowed(values.range, lanes)?;
    let varying = find_varying(cx, &mut values, lanes)?;

    let mut widener = Widener {
        cx,
        range,
        lanes: lanes as usize,
        copies: HashMap::new(),
    };
    let instructions = values.instructions();
    for &(_, instruction) in &instructions {
        if varying.contains(&instruction) {
            let copies = widener.replicate(instruction);
            widener.copies.insert(instruction, copies);
        } else {
            widener.use_lane(instruction, 0);
        }
    }
    varying.into_iter().for_each(Value::erase);
    Some(range)
}

/// The range with one item for each `lanes` along x.
fn narrowed(range: NdRange, lanes: u64) -> Option<NdRange> {
    let (mut global, mut local) = (range.global(), range.local()?);
    if lanes < 2 || !lanes.is_power_of_two() || !global[0].is_multiple_of(lanes) {
        return None;
    }
    global[0] /= lanes;
    let divisors = (1..=local[0] / NARROWEST_GROUP).map(|count| count * NARROWEST_GROUP);
    local[0] = divisors
        .rev()
        .find(|&size| global[0].is_multiple_of(size))?;
    let used = ..range.dimensions();
    NdRange::new(&global[used], Some(&local[used]), &[]).ok()
}

/// The instructions that differ among neighbours, or `None` if one of them cannot be widened.
fn find_varying<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    values: &mut Values<'ctx>,
    lanes: u64,
) -> Option<HashSet<Value<'ctx>>> {
    let mut varying = HashSet::new();
    for (block, instruction) in values.instructions() {
        let is_varying = |operand: &Value<'ctx>| varying.contains(operand);
        let mut varies = instruction.operands().iter().any(is_varying);
        match (neutral::as_query(instruction), instruction.opcode()?) {
            (Some((Query::GlobalId, axis)), _) => varies = axis == Axis::X,
            (Some(_), _) | (_, Opcode::Alloca) => return None,
            (_, Opcode::ICmp) if varies && instruction.ty().int_bits().is_some() => {
                let mut ids = Vec::new();
                varies = !cuts::of_value(&values.of(instruction), &mut ids)
                    || ids.iter().any(|id| id % i128::from(lanes) != 0);
            }
            (_, Opcode::Load) if !varies => {}
            _ if let Some((operand, ty)) = instruction.memory_operand() => {
                let (_, offset) = values
                    .at(instruction.operand(operand), block)
                    .split_base()?;
                let (size, x) = (i128::from(element_size(cx, ty)?), Var::Id(Dim::X));
                let rest = offset.without(|var| var == x);
                let is_aligned_run = offset.coefficient(x) == size
                    && !cuts::may_depend_on_x(&rest)
                    && rest.is_multiple_of(size * i128::from(lanes));
                (is_aligned_run && varies).then_some(())?;
            }
            _ if varies && instruction.next().is_none() => return None,
            _ => {}
        }
        varying.extend(varies.then_some(instruction));
    }
    Some(varying)
}

/// The size of a type whose vectors lie in memory as its arrays do.
fn element_size(cx: &Compilation, ty: Type) -> Option<u64> {
    (ty.is_float() || matches!(ty.int_bits(), Some(8 | 16 | 32 | 64)))
        .then(|| cx.module.layout().size(ty))
}

struct Widener<'s, 'a, 'ctx> {
    cx: &'s Compilation<'a, 'ctx>,
    range: NdRange,
    lanes: usize,
    /// What each varying instruction is in each lane.
    copies: HashMap<Value<'ctx>, Vec<Value<'ctx>>>,
}

impl<'ctx> Widener<'_, '_, 'ctx> {
    fn in_lane(&self, value: Value<'ctx>, lane: usize) -> Value<'ctx> {
        self.copies.get(&value).map_or(value, |copies| copies[lane])
    }

    fn use_lane(&self, instruction: Value<'ctx>, lane: usize) -> Value<'ctx> {
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            if self.copies.contains_key(&operand) {
                instruction.set_operand(index, self.in_lane(operand, lane));
            }
        }
        instruction
    }

    fn replicate(&self, instruction: Value<'ctx>) -> Vec<Value<'ctx>> {
        let (builder, lanes) = (&self.cx.module.build_before(instruction), 0..self.lanes);
        if neutral::as_query(instruction).is_some() {
            let range = self.range;
            let math = IrArithmetic { builder, range };
            let first = math.multiply(math.fused_id(Query::GlobalId, Axis::X), self.lanes as u64);
            lanes
                .map(|lane| math.add(first, math.constant(lane as u64)))
                .collect()
        } else if instruction.memory_operand().is_some() {
            self.access(builder, instruction)
        } else {
            lanes
                .map(|lane| self.use_lane(builder.copy(instruction), lane))
                .collect()
        }
    }

    fn access(&self, builder: &Builder<'_, 'ctx>, access: Value<'ctx>) -> Vec<Value<'ctx>> {
        let (operand, ty) = access.memory_operand().expect("it is a load or a store");
        let (vector, pointer) = (
            ty.vector(self.lanes as u32),
            self.in_lane(access.operand(operand), 0),
        );
        let alignment = self.cx.module.layout().size(ty) as u32 * self.lanes as u32;
        let lanes = (0..self.lanes).map(|lane| (lane, builder.ir().i32(lane as u32)));
        if access.is(Opcode::Load) {
            let loaded = builder.load(vector, pointer, alignment);
            return lanes
                .map(|(_, index)| builder.extract_lane(loaded, index))
                .collect();
        }
        let stored = lanes.fold(vector.poison(), |stored, (lane, index)| {
            builder.insert_lane(stored, self.in_lane(access.operand(0), lane), index)
        });
        builder.store(stored, pointer, alignment);
        Vec::new()
    }
}
