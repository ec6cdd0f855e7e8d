//! What would lift a split, or take a temporary out of memory.
//!
//! A remedy removes the cause that the report gives. The search stops at the first obstacle, so
//! another may stand behind it. One that starts with "Nothing" asks nothing of its reader.

use std::collections::HashMap;

use fusion_core::Processor;
use fusion_plan::{Number, Scalar, ScalarId, Step, symbol};
use fusion_prove::Var;

use super::flow::{Flow, StepId};
use crate::cause::{Cause, Hindrance, Obstacle, Resource};
use crate::compilation::Compilation;
use crate::entry::EntryId;
use crate::finding::Finding;
use crate::graph::Program;
use crate::instance::Binding;
use crate::uses::{Region, Use};

pub(super) struct Advisor<'r, 'a, 'ctx> {
    cx: &'r Compilation<'a, 'ctx>,
    program: &'r Program<'ctx>,
    flow: &'r Flow<'r>,
    /// Why the second of two steps does not compute again what the first writes to a region.
    hindrances: HashMap<([StepId; 2], Region), Hindrance>,
}

impl<'r, 'a, 'ctx> Advisor<'r, 'a, 'ctx> {
    pub(super) fn new(
        cx: &'r Compilation<'a, 'ctx>,
        program: &'r Program<'ctx>,
        flow: &'r Flow<'r>,
        findings: &[Finding],
    ) -> Self {
        let hindrances = findings.iter().filter_map(|it| match it.cause {
            Cause::NotRecomputed { hindrance } => Some((
                (flow.steps_of(&it.entries)?, it.uses.first()?.region),
                hindrance,
            )),
            _ => None,
        });
        Self {
            cx,
            program,
            flow,
            hindrances: hindrances.collect(),
        }
    }

    /// `None` for a finding that is a gain, or that only adds to the reason for a split.
    pub(super) fn remedy(&self, finding: &Finding) -> Option<String> {
        let cx = self.cx;
        // What code that is not understood may do to a temporary is no more than a guess.
        if finding.cause == Cause::NotRewritable
            && let Some(each) = finding.uses.first().filter(|it| it.access.is_none())
            && let Some(obstacle) = self.program.nodes[each.entry.0 - 1].obstacle()
        {
            return Some(self.for_obstacle(each.entry, &obstacle));
        }
        let remedy = match &finding.cause {
            Cause::AcrossGroups => return self.for_dependence(finding),
            Cause::OutputOrder => "Take the `printf`, `assert` or trap out of one of the two",
            Cause::ProofBudget => {
                "Simplify the two indices: fewer divisions and remainders, and constants in place of run-time scalars"
            }
            Cause::NoCommonRange => {
                "Write all those kernels for one range, in which each item reads only what it wrote itself"
            }
            Cause::Isolated { entry, obstacle } => {
                return Some(self.for_obstacle(*entry, obstacle));
            }
            Cause::Divergence { entry } => {
                return Some(format!(
                    "Have all items of a group reach each barrier and sub-group operation of {}: guard the work, and do not return early",
                    self.name(*entry)
                ));
            }
            Cause::DifferentModes => {
                "Compile both kernels with the same options for denormals and rounding"
            }
            Cause::DifferentSubGroups => "Give both kernels one sub-group size, if they allow it",
            Cause::DifferentGroups { .. } => {
                "Launch both with the same `local`, if the kernels allow it"
            }
            Cause::Intervening { entry } => {
                return Some(format!(
                    "Lift the splits before and after {}, so that all can share a launch",
                    self.name(*entry)
                ));
            }
            Cause::PassesLimit { resource, .. } => for_limit(*resource),
            Cause::RangeTooLarge => for_limit(Resource::Items),
            Cause::Slower { .. } => match cx.profile.processor {
                Processor::Cpu => {
                    "Nothing to gain on a CPU; for a GPU the model may judge otherwise"
                }
                _ => "Nothing to gain on this kind of device",
            },
            Cause::PackedInstead => "Nothing to gain: the plan is expected to be quicker this way",

            Cause::ReadLater { reader } => return self.for_later_read(finding, *reader),
            Cause::NotRewritable => {
                "Use plain loads and stores for it, through a pointer that leads to this buffer only"
            }
            Cause::SharedByItems => {
                "Have each element belong to one work-item, or to one group that hands it from one kernel to the next"
            }
            Cause::NotCovered => {
                "Write every element before it is read, under no condition on data, or state `init = \"undefined\"`. Nothing would help if its earlier contents are meant to count"
            }
            Cause::TooLarge => {
                return Some(format!(
                    "Have each item or group take a smaller, contiguous part of it: all temporaries of a launch share {} bytes for each item, and {} for each group",
                    cx.limits.private_bytes, cx.limits.local_bytes
                ));
            }
            Cause::StillUsed => match finding.uses.first() {
                Some(each) if self.is_external(each.entry) => {
                    return Some(self.for_obstacle(each.entry, &Obstacle::External));
                }
                _ => "Nothing, unless the plan writes it before it reads it",
            },
            Cause::AddressKept => ADDRESS_KEPT,

            Cause::Unstated
            | Cause::SameItem
            | Cause::SameGroup
            | Cause::Independent
            | Cause::SideBySide
            | Cause::IndexMap { .. }
            | Cause::NotAdopted { .. }
            | Cause::WithinGroup
            | Cause::LocalMemoryReuse
            | Cause::OwnedByItem { .. }
            | Cause::Forwarded
            | Cause::OwnedByGroup { .. }
            | Cause::Recomputed
            | Cause::NotRecomputed { .. }
            | Cause::DeadLaunch
            | Cause::DeadStore
            | Cause::EmptyRange
            | Cause::Unrolled => return None,
        };
        Some(remedy.to_owned())
    }

    /// For two accesses that may meet across groups.
    fn for_dependence(&self, finding: &Finding) -> Option<String> {
        let [first, second] = &finding.uses[..] else {
            return None;
        };
        let Some(buffer) = first.buffer() else {
            return Some(
                "Put the variable's contents in a buffer, whose elements are judged one by one"
                    .to_owned(),
            );
        };
        let buffer = &self.cx.plan.buffers[buffer.0].name;
        let remedy = if first.writes && second.reads {
            self.for_handover(finding, [first, second])
        } else {
            let [_, writer] = self.names([first.entry, second.entry]);
            format!("Have {writer} write somewhere else than to this part of `{buffer}`")
        };
        let scalars = self.scalars_behind([first, second]);
        Some(match &scalars[..] {
            [] => remedy,
            _ => format!(
                "If they meet only for some values of `{}`, give the plan a constant instead. Otherwise: {remedy}",
                scalars.join("`, `")
            ),
        })
    }

    /// For a value that one group writes and another may read. Only recomputing gets round that.
    fn for_handover(&self, finding: &Finding, [write, read]: [&Use; 2]) -> String {
        let [producer, consumer] = self.names([write.entry, read.entry]);
        let steps = self.flow.steps_of(&finding.entries);
        let hindrance = steps.and_then(|steps| self.hindrances.get(&(steps, write.region)));
        let is_within = write.bytes.start <= read.bytes.start && read.bytes.end <= write.bytes.end;
        let change = match hindrance {
            Some(Hindrance::Slower) => {
                return format!(
                    "Nothing to gain: {consumer} could compute these values again, but the cost model expects that not to pay"
                );
            }
            Some(Hindrance::InputsChange) if is_within => {
                format!("Leave the inputs of {producer} unchanged, by writing to another buffer")
            }
            Some(Hindrance::Overwritten) if is_within => {
                format!("Overwrite nothing that {producer} writes until {consumer} has ended")
            }
            Some(Hindrance::NotAllWritten) => {
                format!("Have {producer} write every element that is read, borders too")
            }
            Some(Hindrance::NotOneStore | Hindrance::NotWholeElements)
                if is_within && !self.offset_mentions(write, Var::is_opaque) =>
            {
                format!("Have each item of {producer} make one store, of the type that is loaded")
            }
            Some(Hindrance::DifferentModes) => "Compile both with the same options".to_owned(),
            _ => {
                return format!(
                    "Nothing, unless each group of {consumer} can be made to read only what the same group of {producer} writes"
                );
            }
        };
        format!("{change}, so that {consumer} can compute these values again")
    }

    /// The run-time scalars that the indices of some uses may depend on.
    fn scalars_behind(&self, uses: [&Use; 2]) -> Vec<&str> {
        let is_behind = |id: usize, scalar: &Scalar, each: &Use| {
            let bindings = &self.program.nodes[each.entry.0 - 1].bindings;
            // A product with an id is not understood, and then no longer names its scalar.
            let may_hide = self.offset_mentions(each, Var::is_opaque)
                && matches!(scalar.value.number, Number::Int(_))
                && bindings.contains(&Binding::Scalar(ScalarId(id)));
            may_hide || self.offset_mentions(each, |var| var == Var::Scalar(id))
        };
        let scalars = self.cx.plan.scalars.iter().enumerate();
        let behind = scalars.filter(|&(id, it)| uses.iter().any(|each| is_behind(id, it, each)));
        behind.map(|(_, it)| it.name.as_str()).collect()
    }

    fn offset_mentions(&self, each: &Use, wanted: impl Fn(Var) -> bool) -> bool {
        (self.cx.prover.footprint(each.footprint).offset).mentions(&wanted)
    }

    fn for_obstacle(&self, entry: EntryId, obstacle: &Obstacle) -> String {
        let (kernel, most) = (self.name(entry), self.cx.limits.local_bytes);
        match obstacle {
            Obstacle::External => format!("Nothing, unless {kernel} becomes a kernel of the plan"),
            Obstacle::FreeGroup => format!("State `local` in each launch of {kernel}"),
            Obstacle::Attribute { name } => {
                format!("Take `{name}` off {kernel}, if it can do without")
            }
            Obstacle::DynamicLocalMemory { .. } => format!(
                "Lower the `shared` of {kernel}, so that all its local memory takes at most {most} bytes"
            ),
            Obstacle::UnknownCall { symbol } => format!(
                "Add a source that defines `{}` to the plan. If it is a builtin, have {kernel} do without",
                symbol::short_name(symbol)
            ),
            Obstacle::NotInlined { symbol } => format!(
                "Write `{}` with a loop in place of recursion, and with a fixed list of parameters",
                symbol::short_name(symbol)
            ),
            Obstacle::UnknownAssembly { .. } => {
                format!("Replace the assembly in {kernel} by a builtin or by plain code")
            }
            Obstacle::IndirectCall => {
                format!("Have {kernel} call the function by name, under a `switch` if need be")
            }
            Obstacle::UnknownPointer => {
                format!("Give {kernel} that buffer as an argument, and load no address from memory")
            }
        }
    }

    fn for_later_read(&self, finding: &Finding, reader: Option<EntryId>) -> Option<String> {
        let (buffer, _, uses) = finding.span.as_deref()?;
        let writer = finding.writer()?;
        let is_result = |each: &Use| each.writes && self.program.is_result(each);
        Some(match reader {
            _ if self.program.escaped.contains(buffer) => ADDRESS_KEPT.to_owned(),
            _ if uses.iter().any(is_result) => format!(
                "Mark all that {} may write of it as temporary, or give the temporary part a buffer of its own",
                self.name(writer)
            ),
            None => "Nothing, unless each round writes all of it before it reads any".to_owned(),
            Some(reader) if self.is_external(reader) => {
                self.for_obstacle(reader, &Obstacle::External)
            }
            Some(reader) => {
                let [one, other] = self.names([writer, reader]);
                if self.flow.share_a_run([writer, reader]) {
                    format!(
                        "Lift the splits between {one} and {other}, so that they share a launch"
                    )
                } else {
                    format!(
                        "Nothing while a `repeat` starts or ends between {one} and {other}, since no launch enters or leaves one"
                    )
                }
            }
        })
    }

    fn name(&self, entry: EntryId) -> String {
        format!("`{}`", self.cx.labels.of(entry))
    }

    /// With their numbers, if nothing else tells them apart.
    fn names(&self, entries: [EntryId; 2]) -> [String; 2] {
        match entries.map(|it| self.name(it)) {
            [one, other] if one == other => entries.map(|it| self.cx.title(it)),
            names => names,
        }
    }

    fn is_external(&self, entry: EntryId) -> bool {
        matches!(self.cx.step(entry), Step::External { .. })
    }
}

const ADDRESS_KEPT: &str = "Have no kernel store its address, or pass that to unknown code";

fn for_limit(resource: Resource) -> &'static str {
    match resource {
        Resource::Stages => "Nothing: the limit is fixed",
        Resource::ParameterBytes => {
            "Make run-time scalars constants, or make several buffers views of one"
        }
        Resource::LocalBytes => "Use smaller local arrays, or smaller groups if they go by those",
        Resource::GroupItems | Resource::GroupSize => "Launch smaller groups",
        Resource::Groups | Resource::Items => "Launch fewer items, and give each more to do",
    }
}
