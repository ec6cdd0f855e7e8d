//! Adds what each instruction does to a summary.

use std::rc::Rc;

use fusion_core::{Effect, Touch, can_set_pointer, effect_of, neutral};
use fusion_llvm::{Opcode, Value};
use fusion_prove::{Affine, Atom, Condition, Footprint, Interval, Var};

use super::flow::BlockId;
use super::pieces::{self, Pieces};
use super::provenance::{self, Root};
use super::{Access, GroupUse, Memory, Summary, Values};
use crate::Obstacle;
use crate::compilation::Compilation;

pub(super) struct Reader<'a, 's, 'ctx> {
    pub cx: &'a Compilation<'s, 'ctx>,
    pub values: Values<'ctx>,
    pub pieces: Pieces<'ctx>,
    pub params: Vec<Value<'ctx>>,
    pub summary: Summary<'ctx>,
    pub barriers: Vec<Value<'ctx>>,
    pub warp_operations: Vec<Value<'ctx>>,
}

impl<'ctx> Reader<'_, '_, 'ctx> {
    pub(super) fn read(&mut self, instruction: Value<'ctx>, block: BlockId) {
        self.summary.synchronizes |= instruction.is_atomic() || instruction.is_volatile();
        if let Some((argument, ty)) = instruction.memory_operand() {
            let bytes = Some(self.cx.module.layout().store_size(ty));
            return self.touch(
                instruction,
                block,
                Touch {
                    argument,
                    bytes,
                    reads: !instruction.is(Opcode::Store),
                    writes: !instruction.is(Opcode::Load),
                },
            );
        }
        if neutral::as_query(instruction).is_some_and(|(query, _)| query.is_about_groups()) {
            self.needs(GroupUse::Ids);
        }
        match effect_of(self.cx.target, instruction) {
            None if !instruction.is(Opcode::Call) => {}
            Some(Effect::Pure) => {}
            Some(Effect::Memory(touches)) => {
                // Atomics that stay builtin calls both read and write.
                self.summary.synchronizes |=
                    touches.iter().any(|touch| touch.reads && touch.writes);
                touches
                    .into_iter()
                    // A prefetch changes no value, so it orders nothing and keeps no temporary.
                    .filter(|touch| touch.reads || touch.writes)
                    .for_each(|touch| self.touch(instruction, block, touch));
            }
            Some(Effect::Fence) => self.summary.synchronizes = true,
            Some(Effect::WorkGroup) => {
                // A broadcast names an item by its local ids, and a sum of floats depends on its order.
                let is_barrier =
                    neutral::as_barrier(instruction).is_some() || instruction.ty().is_void();
                self.needs(if is_barrier {
                    GroupUse::Together
                } else {
                    GroupUse::Shape
                });
                self.summary.has_collective |= !is_barrier;
                self.barriers.push(instruction);
            }
            Some(Effect::SubGroup) => {
                self.needs(GroupUse::Shape);
                // A query meets nobody, so it does not matter who else asks.
                if self.cx.target.subgroup_query(instruction).is_none() {
                    self.warp_operations.push(instruction);
                }
            }
            Some(Effect::Print) => {
                let touch = Touch {
                    argument: 0,
                    bytes: None,
                    reads: true,
                    writes: true,
                };
                self.record(
                    instruction,
                    block,
                    touch,
                    Memory::Output,
                    Footprint::anywhere(self.values.range.global(), 1),
                    false,
                );
            }
            _ => self.give_up(
                match (instruction.callee(), instruction.inline_assembly()) {
                    (Some(callee), _) if callee.is_declaration() => Obstacle::UnknownCall {
                        symbol: callee.name(),
                    },
                    (Some(callee), _) => Obstacle::NotInlined {
                        symbol: callee.name(),
                    },
                    (_, Some((text, _))) => Obstacle::UnknownAssembly {
                        text: text.trim().to_owned(),
                    },
                    _ => Obstacle::IndirectCall,
                },
            ),
        }
    }

    fn needs(&mut self, group_use: GroupUse) {
        self.summary.group_use = self.summary.group_use.max(group_use);
        self.summary.synchronizes |= group_use >= GroupUse::Together;
    }

    fn give_up(&mut self, obstacle: Obstacle) {
        self.summary.unknown.get_or_insert(obstacle);
    }

    fn touch(&mut self, instruction: Value<'ctx>, block: BlockId, touch: Touch) {
        let pointer = instruction.operand(touch.argument);
        let roots = provenance::roots(pointer, self.cx.target.spaces());
        let is_mixed = roots.len() > 1 && provenance::combines_addresses(pointer);
        if roots.iter().all(|root| matches!(root, Root::Param(_)))
            && !is_mixed
            && let Some(found) = self.by_pieces(pointer, block, touch)
        {
            for (param, footprint) in found {
                self.record(
                    instruction,
                    block,
                    touch,
                    Memory::Param(param),
                    footprint,
                    false,
                );
            }
            return;
        }
        let address = self.values.at(pointer, block);
        let is_block = fusion_core::as_block_access(instruction).is_some();
        let length = match touch.bytes {
            Some(bytes) => Some(i128::from(bytes).into()),
            None => is_block
                .then(|| self.values.number_at(instruction.operand(2), block, false))
                .flatten(),
        };
        let is_volatile =
            instruction.is_volatile() || (is_block && !instruction.operand(3).is_zero());
        let is_plain = can_set_pointer(instruction, touch.argument)
            && !instruction.is_atomic()
            && !is_volatile;
        let anywhere = Footprint {
            when: self.values.condition(block),
            ..Footprint::anywhere(self.values.range.global(), Footprint::NO_LIMIT)
        };
        // What looks like an offset from one buffer may be the distance to another.
        let hides_base = is_mixed && (address.has_opaque() || !address.is_linear());
        for root in &roots {
            let param = match *root {
                Root::Param(param) => self.params.iter().position(|&each| each == param),
                Root::Variable(global) => {
                    self.record(
                        instruction,
                        block,
                        touch,
                        Memory::Variable(global),
                        anywhere.clone(),
                        false,
                    );
                    continue;
                }
                Root::Group => {
                    self.needs(GroupUse::Together);
                    continue;
                }
                Root::Unknown => None,
            };
            let Some(param) = param else {
                return self.give_up(Obstacle::UnknownPointer);
            };
            let is_sole = roots.len() == 1 && provenance::only_reaches(pointer, self.params[param]);
            let cases = cases(&address).filter(|_| !hides_base);
            let Some((cases, length)) = cases.zip(length.clone()) else {
                let footprint = Footprint {
                    length: length.clone().unwrap_or(anywhere.length.clone()),
                    ..anywhere.clone()
                };
                self.record(
                    instruction,
                    block,
                    touch,
                    Memory::Param(param),
                    footprint,
                    is_plain && is_sole && length.is_some(),
                );
                continue;
            };
            let is_single = cases.len() == 1;
            for (when, _, offset) in cases.into_iter().filter(|&(_, base, _)| base == param) {
                let footprint = Footprint {
                    when: anywhere.when.clone().and(when),
                    offset: signed(offset),
                    length: length.clone(),
                    ..anywhere
                };
                self.record(
                    instruction,
                    block,
                    touch,
                    Memory::Param(param),
                    footprint,
                    is_plain && is_sole && is_single,
                );
            }
        }
    }

    /// The parameters and footprints of an access whose address is looked up, if that is understood
    /// in each piece of the range.
    fn by_pieces(
        &mut self,
        pointer: Value<'ctx>,
        block: BlockId,
        touch: Touch,
    ) -> Option<Vec<(usize, Footprint)>> {
        let bytes = (touch.bytes).filter(|_| self.pieces.looked_up.contains(&pointer))?;
        let mut found = Vec::new();
        for piece in &mut self.pieces.values {
            let reached = piece.condition(block);
            if reached == Condition::False {
                continue;
            }
            for (when, param, offset) in cases(&piece.at(pointer, block))? {
                let footprint = Footprint {
                    when: reached.clone().and(when),
                    offset: signed(offset),
                    length: i128::from(bytes).into(),
                    ..Footprint::anywhere(piece.range.global(), Footprint::NO_LIMIT)
                };
                found.push((param, pieces::confined(piece, &footprint)));
            }
        }
        Some(found)
    }

    fn record(
        &mut self,
        instruction: Value<'ctx>,
        block: BlockId,
        touch: Touch,
        memory: Memory<'ctx>,
        footprint: Footprint,
        is_plain: bool,
    ) {
        let loops = self.values.flow.loops_around(block).collect();
        let line = instruction.source_line().map(Rc::new);
        self.summary.accesses.push(Access {
            memory,
            footprint,
            reads: touch.reads,
            writes: touch.writes,
            is_plain,
            instruction,
            operand: touch.argument,
            loops,
            line,
        });
    }
}

/// An offset as the signed number that its 64 bits spell.
fn signed(offset: Affine) -> Affine {
    let range = Interval::of_width(64, true);
    if range.contains(offset.interval()) {
        offset
    } else {
        offset.wrapped(range)
    }
}

/// An address as offsets from parameters, each with its condition.
fn cases(address: &Affine) -> Option<Vec<(Condition, usize, Affine)>> {
    let mut based = address
        .terms()
        .iter()
        .filter(|(atom, _)| Affine::from_term(atom).has_base());
    let ((atom, 1), None) = (based.next()?, based.next()) else {
        return None;
    };
    let rest = address.minus(&Affine::from_term(atom));
    match atom {
        Atom::Var(Var::Base(param), _) => Some(vec![(Condition::True, *param, rest)]),
        Atom::Choice(choice, _) => {
            let mut all = Vec::new();
            for (taken, side) in [(choice.0.clone(), &choice.1), (choice.0.not(), &choice.2)] {
                all.extend(
                    cases(&side.plus(&rest))?
                        .into_iter()
                        .map(|(when, param, offset)| (when.and(taken.clone()), param, offset)),
                );
            }
            Some(all)
        }
        _ => None,
    }
}
