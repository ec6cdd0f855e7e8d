//! Whether the items of a group or sub-group reach an operation together.
//!
//! CUDA lets a thread return before a barrier or a shuffle that the others go on to. In a fused
//! kernel it would not end there but run on into the next instance, so such an instance must come last.

use std::collections::HashSet;

use fusion_core::neutral::{self, Query};
use fusion_core::{Arithmetic, Axis, Effect, SubGroupQuery, Target, effect_of};
use fusion_llvm::{Opcode, Value};
use fusion_prove::{Affine, Prover, Var};

use super::provenance::roots;
use super::values::Values;
use crate::item::AnyItem;

/// Items that are meant to stay together: this many, with neighbouring linear local ids.
#[derive(Clone, Copy)]
pub(super) enum Team {
    Group(u64),
    SubGroup(u64),
}

/// Whether any of `operations` may be reached by only some of a team.
pub(super) fn may_diverge<'ctx>(
    values: &mut Values<'ctx>,
    target: &dyn Target,
    prover: &Prover,
    operations: &[Value<'ctx>],
    team: Team,
) -> bool {
    let (Team::Group(together) | Team::SubGroup(together)) = team;
    if !values.flow.is_structured {
        return true;
    }
    let key = team_number(&AnyItem(values.range), together);
    let (mut varying, mut split_blocks, mut judged) =
        (HashSet::new(), HashSet::new(), HashSet::new());
    loop {
        let before = varying.len() + judged.len();
        for block in values.flow.blocks.indices() {
            for instruction in values.flow.blocks[block].instructions() {
                if split_blocks.contains(&block)
                    || differs_by_item(target, instruction, team)
                    || instruction
                        .operands()
                        .iter()
                        .any(|operand| varying.contains(operand))
                {
                    varying.insert(instruction);
                }
            }
            let selector = values.flow.blocks[block]
                .terminator()
                .and_then(Value::condition);
            if !selector.is_some_and(|selector| varying.contains(&selector))
                || !judged.insert(block)
            {
                continue;
            }
            let agree = values.flow.successors[block]
                .clone()
                .into_iter()
                .all(|next| {
                    let taken = values.edge(block, next);
                    !taken.mentions(&|var| matches!(var, Var::Opaque(_) | Var::Counter(_)))
                        && prover.is_uniform(values.range.global(), &taken, &key)
                });
            if agree {
                continue;
            }
            // Items are apart until a block that all of them come to, and differ in its phis.
            let join = values.flow.blocks_from(block + 1).find(|&join| {
                values.flow.loop_of[join].is_none_or(|id| values.flow.contains(id, block))
                    && values.flow.always_reaches(block, join)
            });
            varying.extend(
                join.into_iter()
                    .flat_map(|join| values.flow.blocks[join].phis()),
            );
            let (mut seen, mut work) = (HashSet::new(), values.flow.successors[block].clone());
            while let Some(next) = work.pop() {
                if Some(next) != join && seen.insert(next) {
                    work.extend(&values.flow.successors[next]);
                }
            }
            split_blocks.extend(seen);
        }
        if varying.len() + judged.len() == before {
            return operations.iter().any(|operation| {
                values
                    .flow
                    .position(operation.block())
                    .is_some_and(|block| split_blocks.contains(&block))
            });
        }
    }
}

/// A number that is equal for items that are meant to stay together.
fn team_number(item: &AnyItem, together: u64) -> Affine {
    let linear = |query, shape: [u64; 3]| {
        Axis::ALL
            .into_iter()
            .rev()
            .fold(Affine::default(), |sum, axis| {
                item.multiply(sum, shape[axis.index()])
                    .plus(&item.fused_id(query, axis))
            })
    };
    let (local, groups) = item
        .0
        .local()
        .zip(item.0.groups())
        .unwrap_or(([1; 3], item.0.global()));
    let teams = local.iter().product::<u64>().div_ceil(together);
    item.multiply(linear(Query::GroupId, groups), teams)
        .plus(&item.divide(linear(Query::LocalId, local), together))
}

/// Whether equal operands can give team mates different results.
fn differs_by_item(target: &dyn Target, instruction: Value, team: Team) -> bool {
    if let Some((query, _)) = neutral::as_query(instruction) {
        return matches!(query, Query::GlobalId | Query::LocalId);
    }
    match instruction.opcode() {
        Some(Opcode::Alloca | Opcode::AtomicRMW | Opcode::AtomicCmpXchg) => true,
        Some(Opcode::Load) => {
            instruction.is_atomic()
                || instruction.is_volatile()
                || roots(instruction.operand(0), target.spaces())
                    .contains(&super::provenance::Root::Unknown)
        }
        Some(Opcode::Call) => match (target.subgroup_query(instruction), team) {
            (Some(SubGroupQuery::LargestSize | SubGroupQuery::Count), _)
            | (Some(SubGroupQuery::Id | SubGroupQuery::Size), Team::SubGroup(_)) => false,
            _ => effect_of(target, instruction) != Some(Effect::Pure),
        },
        _ => false,
    }
}
