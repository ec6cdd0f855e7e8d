//! Removes the guards that the range proves, and spells addresses as plain sums of ids and rounds.
//!
//! Equal addresses then look equal whichever stage computed them, and a driver that vectorizes
//! across items sees their stride.

use std::collections::HashMap;

use fusion_core::neutral::{self, Query};
use fusion_core::{Arithmetic, Axis, IrArithmetic, NdRange, Processor};
use fusion_llvm::{Builder, Opcode, Value};
use fusion_prove::{Affine, Atom, Dim, LoopId, Var};

use super::counter::add_counter;
use super::cpu::unwrap::Quotients;
use crate::compilation::Compilation;
use crate::instance::Writer;
use crate::item::{group_term, id_along};
use crate::summary::{BlockId, Values};

/// Returns whether it changed anything, after which `values` is out of date.
pub(super) fn sharpen<'ctx>(cx: &Compilation<'_, 'ctx>, values: &mut Values<'ctx>) -> bool {
    let (mut settled, mut addresses) = (Vec::new(), Vec::new());
    let mut quotients = Quotients::default();
    for (block, instruction) in values.instructions() {
        if instruction.is(Opcode::ICmp) && instruction.ty().int_bits().is_some() {
            let truth = values.of(instruction).as_constant();
            settled.extend(truth.map(|truth| (instruction, truth as u64 & 1)));
        } else if let Some((operand, ty)) = instruction.memory_operand()
            && (instruction.is(Opcode::Load) || instruction.is(Opcode::Store))
            && let Some((base, offset)) = split(cx, values, instruction.operand(operand), block)
            && let offset = match cx.profile.processor {
                Processor::Cpu => quotients.unwrapped(cx, values, block, offset),
                _ => offset,
            }
            && let Some(index) = Index::new(&offset, cx.module.layout().size(ty), values.range)
        {
            addresses.push((block, instruction, operand, ty, base, index));
        }
    }
    let changed = !settled.is_empty() || !addresses.is_empty();
    let mut made = HashMap::new();
    for (block, access, operand, ty, base, index) in addresses {
        // A GPU's compiler steps pointers itself. A CPU's driver must see that neighbours take
        // neighbouring elements, or it gathers them.
        let wants_counters = cx.profile.processor == Processor::Cpu && index.is_consecutive;
        let loops = values
            .flow
            .loops_around(block)
            .filter(|&id| wants_counters && index.rest.mentions(&|var| var == Var::Counter(id)));
        let counters: Vec<_> = loops
            .map(|id| {
                (
                    id,
                    *made
                        .entry(id)
                        .or_insert_with(|| add_counter(cx, &values.flow, id)),
                )
            })
            .collect();
        let builder = cx.module.build_before(access);
        if let Some(index) = index.write(&builder, values.range, &counters) {
            access.set_operand(operand, builder.element_pointer(ty, base, &[index], true));
        }
    }
    for (comparison, truth) in settled {
        comparison.replace_and_erase(comparison.ty().constant(truth));
    }
    changed
}

/// A pointer as a parameter or local array and an offset, unless it is as plain as can be.
fn split<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    values: &mut Values<'ctx>,
    pointer: Value<'ctx>,
    block: BlockId,
) -> Option<(Value<'ctx>, Affine)> {
    if !pointer.is_instruction() || is_direct(pointer) {
        return None;
    }
    let address = values.at(pointer, block);
    if let Some((param, offset)) = address.split_base() {
        return Some((pointer.block().function().params()[param], offset));
    }
    let mut array = pointer;
    while array.is(Opcode::GetElementPtr) {
        array = array.operand(0);
    }
    let is_local = array.as_global()?.address_space() == cx.target.spaces().local;
    is_local.then(|| (array, address.minus(&values.of(array))))
}

/// Whether it is something indexed by an id.
fn is_direct(pointer: Value) -> bool {
    pointer.is(Opcode::GetElementPtr)
        && !pointer.operand(0).is_instruction()
        && pointer.operand_count() == 2
        && pointer.operand(1).is_instruction()
        && neutral::as_query(pointer.operand(1)).is_some()
}

/// An index that needs no division, and steps evenly along x within a group.
struct Index {
    /// Local and group ids, with their factors.
    in_groups: Vec<(Query, Axis, i64)>,
    rest: Affine,
    /// Whether it steps by one along x.
    is_consecutive: bool,
}

impl Index {
    fn new(offset: &Affine, element: u64, range: NdRange) -> Option<Self> {
        let element = i128::from(element);
        let mut rest =
            (element > 0 && offset.is_multiple_of(element)).then(|| offset.floor(element))?;
        let is_consecutive = rest.coefficient(Var::Id(Dim::X)).abs() == 1;
        let mut in_groups = Vec::new();
        for (axis, size) in Axis::ALL.into_iter().zip(range.local().unwrap_or([1; 3])) {
            if let Some((group, factor)) = group_term(&rest, axis, size) {
                let step = rest.coefficient(id_along(axis));
                let by_group = step.checked_mul(size.into())?.checked_add(factor)?;
                for (query, factor) in [(Query::GroupId, by_group), (Query::LocalId, step)] {
                    in_groups.push((query, axis, i64::try_from(factor).ok()?));
                }
                rest = rest
                    .minus(&Affine::from_term(&group).times(factor))
                    .without(|var| var == id_along(axis));
            }
        }
        let uniform = rest.without(|var| var == Var::Id(Dim::X));
        let varies = |var| matches!(var, Var::Id(Dim::X) | Var::Opaque(_));
        (is_division_free(&uniform) && !uniform.mentions(&varies)).then_some(Self {
            in_groups,
            rest,
            is_consecutive,
        })
    }

    fn write<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        range: NdRange,
        counters: &[(LoopId, Value<'ctx>)],
    ) -> Option<Value<'ctx>> {
        let (math, mut writer) = (IrArithmetic { builder, range }, Writer::new(builder, range));
        writer.counters = counters;
        let start = writer.affine(&self.rest)?;
        Some(
            self.in_groups
                .iter()
                .fold(start, |sum, &(query, axis, factor)| {
                    builder.add(
                        sum,
                        builder.mul(math.fused_id(query, axis), math.constant(factor as u64)),
                    )
                }),
        )
    }
}

fn is_division_free(value: &Affine) -> bool {
    value.terms().iter().all(|(atom, _)| match atom {
        Atom::Var(var, _) => !matches!(var, Var::Base(_)),
        Atom::Floor(..) => false,
        Atom::Choice(choice, _) => {
            choice.0.compares_only(&is_division_free)
                && is_division_free(&choice.1)
                && is_division_free(&choice.2)
        }
    })
}
