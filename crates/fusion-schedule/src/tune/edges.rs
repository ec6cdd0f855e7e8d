//! Gives the groups at a kernel's edges code of their own.
//!
//! A driver that vectorizes across items turns a guard into masks and a clamped index into a
//! gather. Chosen by the group id, the code for the interior needs neither. Launches that run side
//! by side are told apart in the same way.
//!
//! A guard on the linear id, which a small launch has in a large frame, is settled row by row. As a
//! mask it would have every item address the small buffers far past their ends, and on AMD's
//! processors a masked access to a page that is not mapped takes hundreds of cycles.

use std::ops::Range;

use fusion_core::neutral::Query;
use fusion_core::{Arithmetic, Axis, Error, IrArithmetic, NdRange, optimize, rewrite_queries};
use fusion_llvm::{Block, Function, IntPredicate, Opcode, Place, Value};
use fusion_prove::Dim;

use super::cuts::{self, Cut};
use super::sharpen;
use crate::compilation::Compilation;
use crate::instance::Writer;
use crate::item::axis_of;
use crate::ranges::with_groups;
use crate::summary::Values;

/// How many times its size a kernel may grow by.
const GROWTH: usize = 3;

/// A vector's worth of items. Narrower groups are not vectorized along x anyway.
const NARROWEST: u64 = 8;

/// A box of items, by their ids along each dimension.
type Ids = [Range<u64>; 3];

/// The code for a box of items.
enum Version<'ctx> {
    /// With the number of items.
    Whole(Function<'ctx>, u64),
    /// The first is for the ids below the number.
    Halves(Dim, u64, Box<[Self; 2]>),
}

struct Splitter<'s, 'a, 'ctx> {
    cx: &'s Compilation<'a, 'ctx>,
    range: NdRange,
    /// Items of a group along x, if rows may be cut between groups.
    width: Option<u64>,
    /// Instructions that may still be added.
    spare: usize,
}

/// Returns the range to launch, if it did anything. Cuts along x need its groups stated.
pub(super) fn split<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    mut values: Values<'ctx>,
) -> Result<Option<NdRange>, Error> {
    // The driver makes an early exit the end of its loop over items, which costs nothing.
    let (cuts, (exits, body)) = (cuts_of(&mut values), early_exit_tests(kernel));
    let needed = || cuts.iter().filter(|(source, _)| !exits.contains(source));
    if needed().next().is_none() {
        return Ok(None);
    }
    // A row of one group has no border to cut at.
    let width = values.range.global()[0];
    let grouped = with_groups(values.range, &cx.limits).filter(|grouped| {
        grouped.global() == values.range.global()
            && (grouped.local()).is_some_and(|[it, ..]| (NARROWEST..width).contains(&it))
            && needed().any(|(_, cut)| cut.dim == Dim::X)
    });
    let range = grouped.unwrap_or(values.range);
    let mut splitter = Splitter {
        cx,
        range,
        width: grouped.and_then(|it| it.local()).map(|local| local[0]),
        spare: GROWTH * kernel.instructions().len(),
    };
    let version = splitter.split(kernel, &cuts, range.global().map(|size| 0..size))?;
    if matches!(version, Version::Whole(..)) {
        return Ok(None);
    }
    keep_apart(&version);
    let entry = kernel.append_block("choose");
    entry.move_before(kernel.entry());
    let builder = &cx.module.build_at_end(entry);
    // Where rows stay whole, so does the early exit, which the driver finds only at the start.
    if grouped.is_none()
        && let Some(body) = values.flow.position(body)
        && let Some(goes_on) = Writer::new(builder, range).condition(&values.condition(body))
    {
        let [inside, outside] = ["inside", "outside"].map(|name| kernel.append_block(name));
        builder.branch(goes_on, inside, outside);
        builder.move_to_end(outside);
        builder.ret(None);
        builder.move_to_end(inside);
    }
    dispatch(&IrArithmetic { builder, range }, &version);
    optimize::fold(cx.module, kernel, &cx.machine)?;
    made!(cx, SplitEdges);
    Ok(Some(range))
}

impl<'ctx> Splitter<'_, '_, 'ctx> {
    /// Halving keeps the work near linear where each half sheds the other's code.
    fn split(
        &mut self,
        function: Function<'ctx>,
        cuts: &[(Value<'ctx>, Cut)],
        ids: Ids,
    ) -> Result<Version<'ctx>, Error> {
        let whole = Version::Whole(function, items(&ids));
        let Some((dim, middle)) = self.middle_cut(cuts, &ids) else {
            return Ok(whole);
        };
        let (mut below, mut above) = (ids.clone(), ids);
        (below[dim.index()].end, above[dim.index()].start) = (middle, middle);
        let halves = [
            self.narrow(function, &below)?,
            self.narrow(function, &above)?,
        ];
        let size = |function: Function| function.instructions().len();
        let Some(spare) =
            (self.spare + size(function)).checked_sub(size(halves[0]) + size(halves[1]))
        else {
            halves.into_iter().for_each(Function::erase);
            return Ok(whole);
        };
        self.spare = spare;
        let mut half = |function, ids| {
            let cuts = cuts_of(&mut self.values(function, &ids));
            self.split(function, &cuts, ids)
        };
        // The larger half has the first claim on what is spare.
        let halves = if items(&below) >= items(&above) {
            [half(halves[0], below)?, half(halves[1], above)?]
        } else {
            let above = half(halves[1], above)?;
            [half(halves[0], below)?, above]
        };
        Ok(Version::Halves(dim, middle, Box::new(halves)))
    }

    fn values(&self, function: Function<'ctx>, ids: &Ids) -> Values<'ctx> {
        Values::within(self.cx, function, self.range, ids.clone())
    }

    /// The middle one of the borders that are next to a cut, along the slowest dimension that has any.
    fn middle_cut(&self, cuts: &[(Value, Cut)], ids: &Ids) -> Option<(Dim, u64)> {
        let steps = [(Dim::Z, Some(1)), (Dim::Y, Some(1)), (Dim::X, self.width)];
        steps.into_iter().find_map(|(dim, step)| {
            let (step, ids) = (step?, &ids[dim.index()]);
            let mut borders: Vec<_> = (cuts.iter())
                .filter(|(_, cut)| cut.dim == dim)
                .filter_map(|(_, cut)| u64::try_from(cut.id).ok().filter(|&id| id < ids.end))
                .flat_map(|id| [id - id % step, id.next_multiple_of(step)])
                .filter(|&border| ids.start < border && border < ids.end)
                .collect();
            borders.sort_unstable();
            borders.dedup();
            Some((dim, *borders.get(borders.len() / 2)?))
        })
    }

    /// A copy that serves only these items.
    fn narrow(&self, function: Function<'ctx>, ids: &Ids) -> Result<Function<'ctx>, Error> {
        let cx = self.cx;
        let copy = cx.module.copy_function(function, "part", &[]).function;
        optimize::mark_for_inlining(copy);
        // The kernel says it already, and each inlined copy would add scopes to say it again.
        (0..copy.params().len())
            .for_each(|index| copy.attributes(Place::Param(index)).remove("noalias"));
        sharpen::sharpen(cx, &mut self.values(copy, ids));
        if Some(ids[0].end - ids[0].start) == self.width {
            // The masks that are left then all come from one id, whichever group they are for.
            rewrite_queries(cx.module, copy, &|builder, query, axis| {
                let math = IrArithmetic {
                    builder,
                    range: self.range,
                };
                ((query, axis) == (Query::GlobalId, Axis::X)).then(|| {
                    math.add(
                        math.fused_id(Query::LocalId, axis),
                        math.constant(ids[0].start),
                    )
                })
            });
        }
        optimize::fold(cx.module, copy, &cx.machine)?;
        Ok(copy)
    }
}

fn items(ids: &Ids) -> u64 {
    ids.iter().map(|it| it.end - it.start).product()
}

/// The cuts at which a value changes its form, each with that value.
fn cuts_of<'ctx>(values: &mut Values<'ctx>) -> Vec<(Value<'ctx>, Cut)> {
    let (mut all, mut own) = (Vec::new(), Vec::new());
    for (_, instruction) in values.instructions() {
        if instruction.ty().int_bits().is_some_and(|bits| bits <= 64) {
            cuts::of_value(&values.of(instruction), &mut own);
            all.extend(own.drain(..).map(|cut| (instruction, cut)));
        }
    }
    all
}

/// The tests by which a kernel returns before it has done anything, with their parts, and the block
/// that follows them.
fn early_exit_tests(kernel: Function) -> (Vec<Value>, Block) {
    let (mut block, mut tests) = (kernel.entry(), Vec::new());
    let returns = |block: &Block| block.instructions()[0].is(Opcode::Return);
    while let Some(test) = block.terminator().and_then(Value::condition)
        && let [one, other] = block.successors()[..]
        && (returns(&one) || returns(&other))
        && !block.instructions().iter().any(|it| it.is(Opcode::Store))
    {
        let mut work = vec![test];
        while let Some(test) = work.pop() {
            if test.is_instruction() && test.ty().int_bits() == Some(1) && !tests.contains(&test) {
                tests.push(test);
                work.extend(test.operands());
            }
        }
        block = if returns(&one) { other } else { one };
        if block.predecessors().len() > 1 {
            break;
        }
    }
    (tests, block)
}

/// A driver's LLVM merges versions that end in the same instructions, and the masks are then back.
/// One that differs stops that, so the version for the fewest items understates its alignment.
fn keep_apart(version: &Version) {
    let (mut work, mut stores) = (vec![version], Vec::new());
    while let Some(version) = work.pop() {
        match version {
            Version::Halves(_, _, halves) => work.extend(halves.iter()),
            Version::Whole(function, items) => {
                let mut own = function.instructions();
                own.retain(|each| each.is(Opcode::Store) && each.alignment() > 1);
                stores.extend((!own.is_empty()).then_some((*items, own)));
            }
        }
    }
    let rarest = stores.into_iter().min_by_key(|(items, _)| *items);
    for store in rarest.into_iter().flat_map(|(_, stores)| stores) {
        store.set_alignment(store.alignment() / 2);
    }
}

fn dispatch<'ctx>(math: &IrArithmetic<'_, '_, 'ctx>, version: &Version<'ctx>) {
    let (builder, kernel) = (math.builder, math.builder.block().function());
    match version {
        Version::Whole(function, _) => {
            builder.call(*function, &kernel.params());
            builder.ret(None);
        }
        Version::Halves(dim, middle, halves) => {
            // Neither differs between the lanes of a vector.
            let (query, border) = match (dim, math.range.local()) {
                (Dim::X, Some([width, ..])) => (Query::GroupId, middle / width),
                _ => (Query::GlobalId, *middle),
            };
            let id = math.fused_id(query, axis_of(*dim));
            let blocks = ["below", "above"].map(|name| kernel.append_block(name));
            let is_below = builder.compare(IntPredicate::ULT, id, math.constant(border));
            builder.branch(is_below, blocks[0], blocks[1]);
            for (block, half) in blocks.into_iter().zip(halves.iter()) {
                builder.move_to_end(block);
                dispatch(math, half);
            }
        }
    }
}
