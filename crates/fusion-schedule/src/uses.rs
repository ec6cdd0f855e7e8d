//! A *use* is one access of an entry, to the memory that the plan gives it.

use std::ops::Range;
use std::rc::Rc;

use fusion_llvm::SourceLine;
use fusion_plan::symbol::Name;
use fusion_plan::term::Term;
use fusion_plan::{BufferId, ElementType, ScalarId};
use fusion_prove::{Affine, Atom, Footprint, FootprintId, Interval, Residues, Var};

use crate::compilation::{Compilation, VariableId};
use crate::entry::EntryId;
use crate::instance::Binding;
use crate::round::{RoundValue, Sample};
use crate::summary::{Access, AccessId, Memory};

index_vec::define_index_type! {
    /// A place among the uses of one node.
    pub(crate) struct UseId = u32;
}

/// Memory that launches share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Region {
    Buffer(BufferId),
    Variable(VariableId),
    /// The world outside: printed text and external steps, which keep their order.
    Output,
}

#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub entry: EntryId,
    pub region: Region,
    pub footprint: FootprintId,
    /// It touches nothing outside these.
    pub bytes: Range<u64>,
    /// For estimates: those of one usual round, where they move with the index of a `repeat`.
    pub usual_bytes: Range<u64>,
    residues: Residues,
    pub reads: bool,
    pub writes: bool,
    /// See [`Access::is_plain`].
    pub is_plain: bool,
    /// Its place in the instance's summary, unless it stands for what is not known.
    pub access: Option<AccessId>,
    pub line: Option<Rc<SourceLine>>,
}

pub(crate) fn overlap(left: &Range<u64>, right: &Range<u64>) -> bool {
    left.start.max(right.start) < left.end.min(right.end)
}

impl Use {
    /// An instance's access under an entry's bindings. `None` if it is to local memory.
    pub(crate) fn new<'ctx>(
        cx: &Compilation<'_, 'ctx>,
        entry: EntryId,
        (id, access): (AccessId, &Access<'ctx>),
        bindings: &[Binding],
    ) -> Option<Self> {
        let region = match access.memory {
            Memory::Param(param) => match bindings[param] {
                Binding::Buffer(buffer) => Region::Buffer(buffer),
                _ => return None,
            },
            Memory::Variable(global) => Region::Variable(
                (cx.variables.position(|&it| it == global))
                    .expect("all that can change are listed"),
            ),
            Memory::Output => Region::Output,
        };
        let mut footprint = Footprint {
            limit: size(cx, region),
            ..access.footprint.clone()
        };
        if footprint.mentions(&Var::is_uniform) {
            footprint = footprint.substituted(&|var, interval| match var {
                Var::Param(param) if let Binding::Scalar(scalar) = bindings[param] => {
                    let bounds = cx.round_value(scalar).and_then(|it| it.bounds);
                    let interval = bounds.map_or(interval, |[low, high]| Interval::new(low, high));
                    Some(Affine::var(Var::Scalar(scalar.0), interval))
                }
                _ => None,
            });
        }
        let (residues, footprint) = (footprint.residues(), cx.prover.intern(footprint));
        let (bytes, usual) = (
            cx.prover.hull(footprint),
            in_round(cx, footprint, Sample::Middle),
        );
        Some(Self {
            entry,
            region,
            footprint,
            usual_bytes: usual.map_or(bytes.clone(), |it| cx.prover.hull(it)),
            bytes,
            residues,
            reads: access.reads,
            writes: access.writes,
            is_plain: access.is_plain,
            access: Some(id),
            line: access.line.clone(),
        })
    }

    /// One that stands for what is not known.
    pub(crate) fn anywhere(
        cx: &Compilation,
        entry: EntryId,
        region: Region,
        reads: bool,
        writes: bool,
    ) -> Self {
        let limit = size(cx, region);
        Self {
            entry,
            region,
            footprint: cx.prover.intern(Footprint::anywhere([1; 3], limit)),
            bytes: 0..limit,
            usual_bytes: 0..limit,
            residues: Residues::ALL,
            reads,
            writes,
            is_plain: false,
            access: None,
            line: None,
        }
    }

    pub(crate) fn buffer(&self) -> Option<BufferId> {
        match self.region {
            Region::Buffer(buffer) => Some(buffer),
            _ => None,
        }
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.region == other.region && overlap(&self.bytes, &other.bytes)
    }

    /// The same, unless they only lie among each other, as the fields of a structure do.
    pub(crate) fn may_meet(&self, other: &Self) -> bool {
        self.overlaps(other) && self.residues.may_meet(other.residues)
    }

    /// Whether their order may matter.
    pub(crate) fn conflicts(&self, other: &Self) -> bool {
        (self.writes || other.writes) && self.may_meet(other)
    }
}

/// Sorts items into sets whose uses' bytes hang together, each in the order of their starts.
pub(crate) fn overlapping_sets<'u, T: Copy>(
    mut items: Vec<T>,
    used: impl Fn(T) -> &'u Use,
) -> Vec<(Range<u64>, Vec<T>)> {
    items.sort_by_key(|&it| (used(it).region, used(it).bytes.start));
    let mut sets: Vec<(Range<u64>, Vec<T>)> = Vec::new();
    for item in items {
        let Use { region, bytes, .. } = used(item);
        match sets.last_mut() {
            Some((all, set)) if used(set[0]).region == *region && bytes.start < all.end => {
                all.end = all.end.max(bytes.end);
                set.push(item);
            }
            _ => sets.push((bytes.clone(), vec![item])),
        }
    }
    sets
}

/// A footprint in one round of the loops around its launch, if it depends on the round.
pub(crate) fn in_round(cx: &Compilation, id: FootprintId, sample: Sample) -> Option<FootprintId> {
    let value = |var| match var {
        Var::Scalar(id) => cx
            .round_value(ScalarId(id))
            .filter(|it| it.ty() == ElementType::I64),
        _ => None,
    };
    let footprint = (!cx.round_values.is_empty()).then(|| cx.prover.footprint(id))?;
    footprint.mentions(&|var| value(var).is_some()).then(|| {
        let fixed = |var, _| Some(value(var)?.samples[sample as usize].into());
        cx.prover.intern(footprint.substituted(&fixed))
    })
}

/// In bytes. What is not a buffer is taken as a whole.
fn size(cx: &Compilation, region: Region) -> u64 {
    match region {
        Region::Buffer(buffer) => cx.plan.buffers[buffer.0].bytes(),
        _ => 1,
    }
}

/// What every "scalar" in the text of an offset stands for, if that is one value of the round.
fn sole_round_value<'c>(cx: &'c Compilation, offset: &Affine) -> Option<&'c RoundValue> {
    let mut values = (cx.plan.scalars.len()..)
        .map(Var::Scalar)
        .zip(&cx.round_values);
    let (own, value) = values.find(|(own, _)| offset.mentions(&|var| var == *own))?;
    (!offset.mentions(&|var| var.is_uniform() && var != own)).then_some(value)
}

/// An index longer than this says nothing to a reader.
const LONGEST_INDEX: usize = 60;

impl Use {
    /// Such as "reads `t[x + 1]`".
    pub(crate) fn describe(&self, cx: &Compilation) -> String {
        let verb = match (self.reads, self.writes) {
            (true, true) => "updates",
            (true, false) => "reads",
            _ => "writes",
        };
        let buffer = match self.region {
            Region::Buffer(buffer) => &cx.plan.buffers[buffer.0],
            Region::Variable(id) => {
                let name = Name::of(&cx.variables[id].name()).qualified;
                return format!("{verb} the variable `{name}`");
            }
            Region::Output => return "prints or may trap".to_owned(),
        };
        let (name, size) = (&buffer.name, buffer.ty.size().into());
        if self.access.is_none() {
            return format!(
                "may {} any of `{name}`",
                if self.writes { "write" } else { "read" }
            );
        }
        let offset = &cx.prover.footprint(self.footprint).offset;
        let follows_id =
            (offset.terms().iter()).any(|(atom, _)| matches!(atom, Atom::Var(Var::Id(_), _)));
        let is_whole = offset.is_multiple_of(size);
        let index = if is_whole {
            offset.floor(size)
        } else {
            offset.clone()
        }
        .to_string();
        let index = match sole_round_value(cx, offset).map(|it| &it.formula.term) {
            Some(Term::Index { name, .. }) => index.replace("scalar", name),
            Some(term) => index.replace("scalar", &format!("({term})")),
            None => index,
        };
        if offset.has_opaque() && !follows_id {
            format!("{verb} `{name}` at an index that is not known")
        } else if index.len() > LONGEST_INDEX {
            format!(
                "{verb} bytes {} to {} of `{name}`",
                self.bytes.start, self.bytes.end
            )
        } else if is_whole {
            format!("{verb} `{name}[{index}]`")
        } else {
            format!("{verb} `{name}` at byte {index}")
        }
    }

    /// `file:line`, if there is debug information.
    pub(crate) fn place_in_source(&self) -> Option<String> {
        self.line
            .as_ref()
            .map(|it| format!("{}:{}", it.file, it.line))
    }
}
