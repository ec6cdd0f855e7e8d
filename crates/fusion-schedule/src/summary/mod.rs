//! What a stage does to memory, by work-item, and what it needs of its group.

mod control;
mod divergence;
mod exits;
mod flow;
mod inductions;
mod provenance;
mod rounds;
mod values;

use fusion_core::neutral;
use fusion_core::{Effect, Loop, NdRange, Touch, can_set_pointer, effect_of};
use fusion_llvm::{Function, Global, Opcode, SourceLine, Value};

use divergence::Team;
use provenance::Root;
pub(crate) use values::{Setting, Values};

use crate::prove::Footprint;
use crate::session::Session;
use crate::symbolic::{Affine, Atom, Condition, Interval, Var};

pub(crate) struct Summary<'ctx> {
    /// The accesses that other launches can observe, in the order of their blocks.
    pub accesses: Vec<Access<'ctx>>,
    pub loops: Vec<LoopSummary<'ctx>>,
    /// Whether an access can follow a later one of the list only within one of `loops`.
    pub is_structured: bool,
    pub group_use: GroupUse,
    /// What in it is not understood, so that it may touch anything and must run as it is.
    pub unknown: Option<String>,
    /// The pointer parameters whose addresses may be kept.
    pub escaping: Vec<usize>,
    /// Whether only some items of a group may reach one of its barriers or warp operations.
    pub may_diverge: bool,
    /// Whether it has barriers, fences, atomics or volatile accesses, through which other items'
    /// writes become visible.
    pub synchronizes: bool,
    /// A rough count of the operations of one item.
    pub work: u64,
}

/// How much a stage depends on the way its range is cut into groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GroupUse {
    None,
    /// It asks for local or group ids, which can be computed under any mapping.
    Ids,
    /// Its items meet at barriers or in local memory.
    Together,
    /// It uses sub-groups or work-group functions, which also depend on the shape of a group.
    Shape,
}

/// The memory that an access is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Memory<'ctx> {
    Param(usize),
    /// A program-scope variable.
    Variable(Global<'ctx>),
    /// What `printf` writes to.
    Output,
}

pub(crate) struct Access<'ctx> {
    pub memory: Memory<'ctx>,
    pub footprint: Footprint,
    pub reads: bool,
    pub writes: bool,
    /// Whether it is a plain load or store that only ever goes to `memory`, so that it can be
    /// promoted or left out, and touches all that its footprint says.
    pub is_plain: bool,
    pub instruction: Value<'ctx>,
    pub operand: usize,
    /// The loops around it, innermost first.
    pub loops: Vec<usize>,
    pub line: Option<SourceLine>,
}

pub(crate) struct LoopSummary<'ctx> {
    pub blocks: Loop<'ctx>,
    pub most_rounds: u64,
}

/// What stands for the rounds of a loop that has no useful bound, when work is estimated.
const MANY_ROUNDS: u64 = 1 << 16;

impl<'ctx> Summary<'ctx> {
    pub(crate) fn new(
        session: &Session<'_, 'ctx>,
        function: Function<'ctx>,
        range: NdRange,
        subgroup: Option<u32>,
    ) -> Self {
        let values = session.values(function, range);
        let loops = values
            .flow
            .loops
            .iter()
            .zip(&values.rounds)
            .map(|(each, rounds)| LoopSummary {
                blocks: Loop {
                    header: values.flow.blocks[each.header],
                    latch: values.flow.blocks[each.latch],
                },
                most_rounds: rounds.highest as u64 + 1,
            });
        let params = function.params();
        let escaping = (0..params.len()).filter(|&index| {
            params[index].ty().address_space().is_some()
                && provenance::escapes(session.target, params[index])
        });
        let summary = Self {
            accesses: Vec::new(),
            loops: loops.collect(),
            is_structured: values.flow.is_structured,
            group_use: GroupUse::None,
            unknown: None,
            escaping: escaping.collect(),
            may_diverge: false,
            synchronizes: false,
            work: 0,
        };
        let mut reader = Reader {
            session,
            values,
            params,
            summary,
            barriers: Vec::new(),
            warp_operations: Vec::new(),
        };
        for block in 0..reader.values.flow.blocks.len() {
            let rounds = reader
                .values
                .flow
                .loops_around(block)
                .fold(1u64, |all, id| {
                    all.saturating_mul(reader.summary.loops[id].most_rounds.min(MANY_ROUNDS))
                });
            for instruction in reader.values.flow.blocks[block].instructions() {
                reader.read(instruction, block);
                reader.summary.work = reader
                    .summary
                    .work
                    .saturating_add(work(instruction).saturating_mul(rounds));
            }
        }
        let Reader {
            mut values,
            mut summary,
            barriers,
            warp_operations,
            ..
        } = reader;
        let group = range.group_items().unwrap_or(1);
        let warp = subgroup
            .or(session.limits.subgroup)
            .map_or(group, u64::from);
        summary.may_diverge = [
            (barriers, Team::Group(group)),
            (warp_operations, Team::SubGroup(warp.max(1))),
        ]
        .into_iter()
        .any(|(operations, team)| {
            !operations.is_empty()
                && divergence::may_diverge(
                    &mut values,
                    session.target,
                    &session.prover,
                    &operations,
                    team,
                )
        });
        summary
    }

    /// How often one item may make an access.
    pub(crate) fn repeats(&self, access: &Access) -> u64 {
        access
            .loops
            .iter()
            .fold(1, |all, &id| all.saturating_mul(self.loops[id].most_rounds))
    }
}

struct Reader<'a, 's, 'ctx> {
    session: &'a Session<'s, 'ctx>,
    values: Values<'ctx>,
    params: Vec<Value<'ctx>>,
    summary: Summary<'ctx>,
    barriers: Vec<Value<'ctx>>,
    warp_operations: Vec<Value<'ctx>>,
}

impl<'ctx> Reader<'_, '_, 'ctx> {
    fn read(&mut self, instruction: Value<'ctx>, block: usize) {
        self.summary.synchronizes |= instruction.is_atomic() || instruction.is_volatile();
        if let Some((argument, ty)) = instruction.memory_operand() {
            let bytes = Some(self.session.module.layout().store_size(ty));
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
        match effect_of(self.session.target, instruction) {
            None if !instruction.is(Opcode::Call) => {}
            Some(Effect::Pure) => {}
            Some(Effect::Memory(touches)) => {
                // Atomics that stay builtin calls both read and write.
                self.summary.synchronizes |=
                    touches.iter().any(|touch| touch.reads && touch.writes);
                touches
                    .into_iter()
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
                self.barriers.push(instruction);
            }
            Some(Effect::SubGroup) => {
                self.needs(GroupUse::Shape);
                // A query meets nobody, so it does not matter who else asks.
                if self.session.target.subgroup_query(instruction).is_none() {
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
                    (Some(callee), _) if callee.is_declaration() => {
                        format!("calls `{}`, whose effects are not known", callee.name())
                    }
                    (Some(callee), _) => format!(
                        "calls `{}`, which is recursive or cannot be inlined",
                        callee.name()
                    ),
                    (_, Some((text, _))) => format!(
                        "has inline assembly whose effects are not known (`{}`)",
                        text.trim()
                    ),
                    _ => "makes an indirect call".to_owned(),
                },
            ),
        }
    }

    fn needs(&mut self, group_use: GroupUse) {
        self.summary.group_use = self.summary.group_use.max(group_use);
        self.summary.synchronizes |= group_use >= GroupUse::Together;
    }

    fn give_up(&mut self, reason: String) {
        self.summary.unknown.get_or_insert(reason);
    }

    fn touch(&mut self, instruction: Value<'ctx>, block: usize, touch: Touch) {
        let pointer = instruction.operand(touch.argument);
        let roots = provenance::roots(pointer, self.session.target.spaces());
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
                return self.give_up(
                    "accesses memory through a pointer whose buffer is not known".to_owned(),
                );
            };
            let is_sole = roots.len() == 1 && provenance::only_reaches(pointer, self.params[param]);
            let Some((cases, length)) = cases(&address).zip(length.clone()) else {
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
                let offset = if Interval::of_width(64, true).contains(offset.interval()) {
                    offset
                } else {
                    offset.wrapped(Interval::of_width(64, true))
                };
                let footprint = Footprint {
                    when: anywhere.when.clone().and(when),
                    offset,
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

    fn record(
        &mut self,
        instruction: Value<'ctx>,
        block: usize,
        touch: Touch,
        memory: Memory<'ctx>,
        footprint: Footprint,
        is_plain: bool,
    ) {
        let loops = self.values.flow.loops_around(block).collect();
        let line = instruction.source_line();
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

/// What an instruction costs, in simple operations.
pub(crate) fn work(instruction: Value) -> u64 {
    match instruction.opcode() {
        Some(
            Opcode::Phi
            | Opcode::Br
            | Opcode::Return
            | Opcode::GetElementPtr
            | Opcode::SExt
            | Opcode::ZExt
            | Opcode::Trunc
            | Opcode::AddrSpaceCast,
        ) => 0,
        Some(Opcode::Load | Opcode::Store) => 3,
        Some(
            Opcode::FDiv | Opcode::FRem | Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem,
        ) => 8,
        Some(Opcode::Call) if neutral::as_query(instruction).is_some() => 0,
        Some(Opcode::Call) => {
            let name = instruction.callee().map(Function::name).unwrap_or_default();
            if ["fma", "min", "max", "abs", "clamp"]
                .iter()
                .any(|cheap| name.contains(cheap))
            {
                1
            } else {
                48
            }
        }
        _ => 1,
    }
}
