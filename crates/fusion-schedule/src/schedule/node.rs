//! An entry of the plan as the scheduler sees it: a stage, and the memory that it is given.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use fusion_core::Error;
use fusion_llvm::Global;
use fusion_plan::{BufferId, Step};
use fusion_prove::{Affine, Footprint, FootprintId, Scope, Var};

use super::bytes::{Bytes, overlap};
use crate::EntryId;
use crate::session::Session;
use crate::stage::{Binding, Stage};
use crate::summary::{Access, Memory};

/// Memory that launches share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Region<'ctx> {
    Buffer(BufferId),
    Variable(Global<'ctx>),
    /// The world outside: printed text and external steps, which keep their order.
    Output,
}

/// One access, to the memory that a node is given.
#[derive(Clone)]
pub(crate) struct Use<'ctx> {
    pub region: Region<'ctx>,
    pub footprint: FootprintId,
    /// It touches nothing outside these.
    pub bytes: Range<u64>,
    pub reads: bool,
    pub writes: bool,
    /// See [`Access::is_plain`].
    pub is_plain: bool,
    /// Its place in the stage's summary, unless it stands for what is not known.
    pub access: Option<usize>,
}

impl<'ctx> Use<'ctx> {
    pub(crate) fn anywhere(
        session: &Session,
        region: Region<'ctx>,
        shape: [u64; 3],
        reads: bool,
        writes: bool,
    ) -> Self {
        let limit = limit(session, region);
        Self {
            region,
            footprint: session.prover.intern(Footprint::anywhere(shape, limit)),
            bytes: 0..limit,
            reads,
            writes,
            is_plain: false,
            access: None,
        }
    }

    pub(crate) fn buffer(&self) -> Option<BufferId> {
        if let Region::Buffer(buffer) = self.region {
            Some(buffer)
        } else {
            None
        }
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.region == other.region && overlap(&self.bytes, &other.bytes)
    }

    /// Whether their order may matter.
    pub(crate) fn conflicts(&self, other: &Self) -> bool {
        (self.writes || other.writes) && self.overlaps(other)
    }
}

/// The bytes of buffers that some uses may touch.
pub(crate) fn bytes_of<'a, 'ctx: 'a>(uses: impl IntoIterator<Item = &'a Use<'ctx>>) -> Bytes {
    uses.into_iter()
        .filter_map(|each| Some((each.buffer()?, each.bytes.clone())))
        .collect()
}

/// The bytes that some uses may read, plus those they may write.
pub(crate) fn traffic<'a, 'ctx: 'a>(uses: impl Iterator<Item = &'a Use<'ctx>> + Clone) -> u64 {
    bytes_of(uses.clone().filter(|each| each.reads)).count()
        + bytes_of(uses.filter(|each| each.writes)).count()
}

fn limit(session: &Session, region: Region) -> u64 {
    if let Region::Buffer(buffer) = region {
        session.plan.buffers[buffer.0].bytes()
    } else {
        1
    }
}

pub(crate) struct Node<'a, 'ctx> {
    pub entry: EntryId,
    pub step: &'a Step,
    /// An external step has none.
    pub stage: Option<Rc<Stage<'ctx>>>,
    pub bindings: Vec<Binding>,
    pub uses: Vec<Use<'ctx>>,
    /// Whether the stage is no longer the one that the entry states.
    pub is_rewritten: bool,
    /// If its items are the rounds of a loop to a run-time bound, the items that made those rounds.
    pub loop_items: Option<u64>,
    flat: OnceCell<Option<Rc<Self>>>,
}

impl<'a, 'ctx> Node<'a, 'ctx> {
    /// A node with the uses that its stage's summary knows of.
    pub(crate) fn new(
        session: &Session<'_, 'ctx>,
        entry: EntryId,
        step: &'a Step,
        stage: Option<Rc<Stage<'ctx>>>,
        bindings: Vec<Binding>,
    ) -> Self {
        let accesses = stage
            .iter()
            .flat_map(|stage| stage.summary.accesses.iter().enumerate());
        let uses = accesses
            .filter_map(|(index, access)| bind(session, access, index, &bindings))
            .collect();
        Self {
            entry,
            step,
            stage,
            bindings,
            uses,
            is_rewritten: false,
            loop_items: None,
            flat: OnceCell::new(),
        }
    }

    /// The same entry with another stage, which takes `extra` after this one's bindings.
    pub(crate) fn with_stage(
        &self,
        session: &Session<'_, 'ctx>,
        stage: Rc<Stage<'ctx>>,
        extra: &[Binding],
    ) -> Option<Rc<Self>> {
        stage.why_alone().is_none().then(|| {
            Rc::new(Self {
                is_rewritten: true,
                ..Self::new(
                    session,
                    self.entry,
                    self.step,
                    Some(stage),
                    [&self.bindings, extra].concat(),
                )
            })
        })
    }

    /// The stage of a node that is known not to be external.
    pub(crate) fn kernel(&self) -> &Stage<'ctx> {
        self.stage
            .as_ref()
            .expect("external steps are never laid out")
    }

    pub(crate) fn access(&self, each: &Use) -> Option<&Access<'ctx>> {
        Some(&self.stage.as_ref()?.summary.accesses[each.access?])
    }

    /// Why it cannot share a launch, as the end of a sentence about it.
    pub(crate) fn why_alone(&self) -> Option<String> {
        self.stage.as_ref().map_or_else(
            || Some("is performed by the caller".to_owned()),
            |stage| stage.why_alone(),
        )
    }

    /// The node with one item for each round of its loop, if the rounds are proved independent.
    pub(crate) fn flattened(&self, session: &Session<'_, 'ctx>) -> Result<Option<Rc<Self>>, Error> {
        if let Some(known) = self.flat.get() {
            return Ok(known.clone());
        }
        let is_independent = |flat: &Rc<Self>| {
            let apart = |left: &Use, right: &Use| {
                !left.conflicts(right)
                    || session.prover.scope(left.footprint, right.footprint, None) <= Scope::Item
            };
            flat.uses
                .iter()
                .enumerate()
                .all(|(index, left)| flat.uses[index..].iter().all(|right| apart(left, right)))
        };
        let flat = self
            .kernel()
            .flattened(session)?
            .and_then(|stage| self.with_stage(session, stage, &[]))
            .filter(is_independent)
            .and_then(Rc::into_inner)
            .map(|flat| {
                let is_open = |each: &Use| {
                    each.writes
                        && session
                            .prover
                            .footprint(each.footprint)
                            .when
                            .mentions(&|var| matches!(var, Var::Scalar(_)))
                };
                let loop_items = flat
                    .uses
                    .iter()
                    .any(is_open)
                    .then(|| self.kernel().range.items());
                Rc::new(Self { loop_items, ..flat })
            });
        Ok(self.flat.get_or_init(|| flat).clone())
    }

    /// The ranges that it surely overwrites.
    pub(crate) fn overwritten(&self, session: &Session) -> Vec<(BufferId, Range<u64>)> {
        let mut stores: Vec<_> = self
            .uses
            .iter()
            .filter(|each| each.is_plain && each.writes)
            .filter_map(|each| Some((each.buffer()?, each.footprint)))
            .collect();
        stores.sort_unstable();
        stores.dedup();
        let mut filled = Vec::new();
        for same_buffer in stores.chunk_by(|left, right| left.0 == right.0) {
            let footprints: Vec<_> = same_buffer
                .iter()
                .map(|&(_, footprint)| footprint)
                .collect();
            let ranges = session.prover.filled(&footprints).map_or_else(
                || {
                    footprints
                        .iter()
                        .filter_map(|&one| session.prover.filled(&[one]))
                        .collect()
                },
                |all| vec![all],
            );
            filled.extend(ranges.into_iter().map(|range| (same_buffer[0].0, range)));
        }
        filled
    }
}

fn bind<'ctx>(
    session: &Session<'_, 'ctx>,
    access: &Access<'ctx>,
    index: usize,
    bindings: &[Binding],
) -> Option<Use<'ctx>> {
    let region = match access.memory {
        Memory::Param(param) => match bindings[param] {
            Binding::Buffer(buffer) => Region::Buffer(buffer),
            _ => return None,
        },
        Memory::Variable(global) => Region::Variable(global),
        Memory::Output => Region::Output,
    };
    let mut footprint = Footprint {
        limit: limit(session, region),
        ..access.footprint.clone()
    };
    if footprint.mentions(&Var::is_uniform) {
        footprint = footprint.substituted(&|var, interval| match var {
            Var::Param(param) if let Binding::Scalar(scalar) = bindings[param] => {
                Some(Affine::var(Var::Scalar(scalar.0), interval))
            }
            _ => None,
        });
    }
    let footprint = session.prover.intern(footprint);
    Some(Use {
        region,
        footprint,
        bytes: session.prover.hull(footprint),
        reads: access.reads,
        writes: access.writes,
        is_plain: access.is_plain,
        access: Some(index),
    })
}
