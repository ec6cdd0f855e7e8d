//! Gives the groups at a kernel's edges code of their own.
//!
//! A driver that vectorizes across items turns a guard into masks and a clamped index into a
//! gather. Chosen by the group id, the code for the interior needs neither. Launches that run side
//! by side are told apart in the same way.

use std::ops::Range;

use fusion_core::neutral::Query;
use fusion_core::{Arithmetic, Axis, Error, IrArithmetic, NdRange, optimize, rewrite_queries};
use fusion_llvm::{Block, Function, IntPredicate, Opcode, Place, Value};

use super::{cuts, sharpen};
use crate::compilation::Compilation;
use crate::ranges::with_groups;
use crate::summary::Values;

/// How many times its size a kernel may grow by.
const GROWTH: usize = 3;

/// A vector's worth of items. Narrower groups are not vectorized along x anyway.
const NARROWEST: u64 = 8;

/// The code for some neighbouring groups.
enum Version<'ctx> {
    /// With the number of groups.
    Whole(Function<'ctx>, u64),
    /// The first is for the groups below the number.
    Halves(u64, Box<[Self; 2]>),
}

struct Splitter<'s, 'a, 'ctx> {
    cx: &'s Compilation<'a, 'ctx>,
    range: NdRange,
    /// Items of a group along x.
    width: u64,
    /// Instructions that may still be added.
    spare: usize,
}

/// Returns the range with its groups stated, if it did anything.
pub(super) fn split<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    mut values: Values<'ctx>,
) -> Result<Option<NdRange>, Error> {
    // The driver makes an early exit the end of its loop over items, which costs nothing.
    if cut_ids(&mut values, &early_exit_tests(kernel)).is_empty() {
        return Ok(None);
    }
    let grouped = with_groups(values.range, &cx.limits)
        .filter(|grouped| grouped.global() == values.range.global());
    let Some((range, [width @ (NARROWEST..), ..])) = grouped.zip(grouped.and_then(|it| it.local()))
    else {
        return Ok(None);
    };
    let mut splitter = Splitter {
        cx,
        range,
        width,
        spare: GROWTH * kernel.instructions().len(),
    };
    let version = splitter.split(kernel, values, 0..range.global()[0] / width)?;
    if matches!(version, Version::Whole(..)) {
        return Ok(None);
    }
    keep_apart(&version);
    let entry = kernel.append_block("choose");
    entry.move_before(kernel.entry());
    let builder = &cx.module.build_at_end(entry);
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
        mut values: Values<'ctx>,
        groups: Range<u64>,
    ) -> Result<Version<'ctx>, Error> {
        let whole = Version::Whole(function, groups.end - groups.start);
        let Some(middle) = self.middle_cut(&mut values, &groups) else {
            return Ok(whole);
        };
        let (below, above) = (groups.start..middle, middle..groups.end);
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
        let mut half =
            |function, groups| self.split(function, self.values(function, &groups), groups);
        let halves = [half(halves[0], below)?, half(halves[1], above)?];
        Ok(Version::Halves(middle, Box::new(halves)))
    }

    fn values(&self, function: Function<'ctx>, groups: &Range<u64>) -> Values<'ctx> {
        let ids = groups.start * self.width..groups.end * self.width;
        Values::within(self.cx, function, self.range, ids)
    }

    /// The middle one of the borders between groups that are next to a cut.
    fn middle_cut(&self, values: &mut Values<'ctx>, groups: &Range<u64>) -> Option<u64> {
        let mut borders: Vec<_> = (cut_ids(values, &[]).into_iter())
            .filter_map(|id| u64::try_from(id).ok())
            .flat_map(|id| [id / self.width, id.div_ceil(self.width)])
            .filter(|&border| groups.start < border && border < groups.end)
            .collect();
        borders.sort_unstable();
        borders.dedup();
        borders.get(borders.len() / 2).copied()
    }

    /// A copy that serves only these groups.
    fn narrow(
        &self,
        function: Function<'ctx>,
        groups: &Range<u64>,
    ) -> Result<Function<'ctx>, Error> {
        let cx = self.cx;
        let copy = cx.module.copy_function(function, "part", &[]).function;
        optimize::mark_for_inlining(copy);
        // The kernel says it already, and each inlined copy would add scopes to say it again.
        (0..copy.params().len())
            .for_each(|index| copy.attributes(Place::Param(index)).remove("noalias"));
        sharpen::sharpen(cx, &mut self.values(copy, groups));
        if groups.end - groups.start == 1 {
            // The masks that are left then all come from one id, whichever group they are for.
            rewrite_queries(cx.module, copy, &|builder, query, axis| {
                let math = IrArithmetic {
                    builder,
                    range: self.range,
                };
                ((query, axis) == (Query::GlobalId, Axis::X)).then(|| {
                    math.add(
                        math.fused_id(Query::LocalId, axis),
                        math.constant(groups.start * self.width),
                    )
                })
            });
        }
        optimize::fold(cx.module, copy, &cx.machine)?;
        Ok(copy)
    }
}

/// The ids along x at which some value other than the `ignored` ones changes its form.
fn cut_ids<'ctx>(values: &mut Values<'ctx>, ignored: &[Value<'ctx>]) -> Vec<i128> {
    let mut ids = Vec::new();
    for (_, instruction) in values.instructions() {
        let is_number = instruction.ty().int_bits().is_some_and(|bits| bits <= 64);
        if is_number && !ignored.contains(&instruction) {
            cuts::of_value(&values.of(instruction), &mut ids);
        }
    }
    ids
}

/// The tests by which a kernel returns before it has done anything, and their parts.
fn early_exit_tests(kernel: Function) -> Vec<Value> {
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
    tests
}

/// A driver's LLVM merges versions that end in the same instructions, and the masks are then back.
/// One that differs stops that, so the version for the fewest groups understates its alignment.
fn keep_apart(version: &Version) {
    let (mut work, mut stores) = (vec![version], Vec::new());
    while let Some(version) = work.pop() {
        match version {
            Version::Halves(_, halves) => work.extend(halves.iter()),
            Version::Whole(function, groups) => {
                let mut own = function.instructions();
                own.retain(|each| each.is(Opcode::Store) && each.alignment() > 1);
                stores.extend((!own.is_empty()).then_some((*groups, own)));
            }
        }
    }
    let rarest = stores.into_iter().min_by_key(|(groups, _)| *groups);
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
        Version::Halves(middle, halves) => {
            let group = math.fused_id(Query::GroupId, Axis::X);
            let blocks = ["below", "above"].map(|name| kernel.append_block(name));
            let is_below = builder.compare(IntPredicate::ULT, group, math.constant(*middle));
            builder.branch(is_below, blocks[0], blocks[1]);
            for (block, half) in blocks.into_iter().zip(halves.iter()) {
                builder.move_to_end(block);
                dispatch(math, half);
            }
        }
    }
}
