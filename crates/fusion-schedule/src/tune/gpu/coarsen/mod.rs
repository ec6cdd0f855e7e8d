//! Thread coarsening: each thread plays a *bundle* of items, whose accesses then go out together.
//!
//! A few shapes of bundle are tried, and the one whose accesses cost least is taken:
//!
//! | Bundle | Suits |
//! |---|---|
//! | Neighbours along x | Aligned runs, which become accesses of 16 bytes |
//! | Those in two rows | Stencils, whose rows share loads |
//! | Four rows | Stencils that are not aligned, or whose rows are short |
//! | Items a group apart | All else: a warp's accesses stay as close together as they were |

mod bundle;
mod emit;
mod guards;
mod vectors;

use std::collections::{HashMap, HashSet};

use fusion_core::neutral::{self, Query};
use fusion_llvm::{Function, Opcode, Value};
use fusion_prove::{Affine, Dim, Var};

use super::instructions::Access;
use super::registers::{Occupancy, Pressure, registers_of};
use crate::compilation::Compilation;
use crate::item::axis_of;
use crate::summary::{BlockId, Values, work};
use crate::tune::synchronizes;
use bundle::{Bundle, Spacing};
use guards::{Agreement, Lanes};
use vectors::{Bundled, Element, Form, Forms, Held, LONGEST, WIDEST};

/// The most work in an item. More would cost registers and code, and hides the waits by itself.
const MOST_WORK: u64 = 512;

/// The same where the bundles do not fill the device, so that a thread's time is the launch's.
const LIGHT_WORK: u64 = 32;

/// How much more than single items' its accesses may cost, for a bundle to pay.
const TOLERANCE: f64 = 1.25;

/// How a kernel is to run in bundles of one shape.
pub(super) struct Coarsening<'ctx> {
    pub bundle: Bundle,
    agreements: HashMap<BlockId, Agreement>,
    forms: Forms<'ctx>,
    /// The time that the accesses take for each item, roughly in cycles of a unit's first cache.
    cost: f64,
    /// The registers that a thread's loads fill.
    loaded: u64,
}

/// The best way to coarsen a kernel, if there is one that pays.
pub(super) fn choose<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    values: &mut Values<'ctx>,
    occupancy: &Occupancy,
) -> Option<Coarsening<'ctx>> {
    let work: u64 = kernel.instructions().into_iter().map(work).sum();
    if work > MOST_WORK {
        return None;
    }
    let (range, accesses) = (values.range, independent_accesses(cx, values)?);
    let along_x = |it: &&Access| it.offset.mentions(&|var| var == Var::Id(Dim::X));
    let largest = accesses.iter().filter(along_x).map(|it| it.bytes).max()?;
    let width = WIDEST.checked_div(largest as u64)?.clamp(1, LONGEST);
    let shapes = [
        (Spacing::Neighbours, [width, 1]),
        (Spacing::Neighbours, [width, 2]),
        (Spacing::Apart, [4, 1]),
        (Spacing::Neighbours, [1, 4]),
        (Spacing::Apart, [2, 1]),
    ];
    let single = Bundle::new(cx, range, Spacing::Neighbours, [1, 1])?;
    let single = Coarsening::new(cx, values, single).cost;
    let live = Pressure::new(cx, values).peak();
    let mut best: Option<Coarsening> = None;
    for (spacing, shape) in shapes {
        let bundle = Bundle::new(cx, range, spacing, shape).filter(|bundle| bundle.lanes() > 1);
        let Some(bundle) = bundle.filter(|bundle| live * bundle.lanes() <= 2 * occupancy.registers)
        else {
            continue;
        };
        let is_one_vector = (spacing, shape) == shapes[0];
        let fills_device = 2 * (range.items() / bundle.lanes()) >= occupancy.capacity;
        if !(fills_device || is_one_vector && work <= LIGHT_WORK) {
            continue;
        }
        let tried = Coarsening::new(cx, values, bundle);
        let pays = if fills_device {
            tried.cost <= single * TOLERANCE
                && (is_one_vector || tried.loaded <= occupancy.registers)
        } else {
            // The launch would wait for its one slow bundle.
            tried.cost < single && tried.agreements.values().all(|it| *it == Agreement::Always)
        };
        // A later shape has to be clearly better.
        if pays
            && best
                .as_ref()
                .is_none_or(|best| tried.cost < 0.95 * best.cost)
        {
            best = Some(tried);
        }
    }
    best
}

/// The accesses of a kernel that has no loop, and whose items need no memory of their own and
/// nothing of each other.
fn independent_accesses<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    values: &mut Values<'ctx>,
) -> Option<Vec<Access<'ctx>>> {
    let mut accesses = Vec::new();
    values.flow.loops.is_empty().then_some(())?;
    for (block, instruction) in values.instructions() {
        let is_answered = match neutral::as_query(instruction) {
            None | Some((Query::GlobalId, _)) => true,
            Some((Query::LocalId | Query::GroupId, _)) => values.range.local().is_some(),
            Some(_) => false,
        };
        if !is_answered || instruction.is(Opcode::Alloca) || synchronizes(cx, instruction) {
            return None;
        }
        accesses.extend(Access::of(cx, values, block, instruction));
    }
    (accesses.iter().all(|it| it.is_global(cx))).then_some(accesses)
}

impl<'ctx> Coarsening<'ctx> {
    pub(super) fn new(
        cx: &Compilation<'_, 'ctx>,
        values: &mut Values<'ctx>,
        bundle: Bundle,
    ) -> Self {
        let (lanes, instructions) = (Lanes::new(cx, values, bundle), values.instructions());
        let accesses: Vec<_> = (instructions.iter())
            .filter_map(|&(block, it)| Some((block, it, Access::of(cx, values, block, it)?)))
            .collect();
        let stores = accesses.iter().filter(|(_, _, access)| access.is_store);
        let written: HashSet<_> = stores.map(|(_, _, access)| access.param).collect();

        let mut this = Self {
            bundle,
            agreements: HashMap::new(),
            forms: Forms::new(),
            cost: 0.0,
            loaded: 0,
        };
        let (mut held_after, mut known) = (HashMap::<BlockId, Held>::new(), HashMap::new());
        for run in instructions.chunk_by(|a, b| a.0 == b.0) {
            let block = run[0].0;
            let condition = values.condition(block).and(bundle.is_inside());
            let (agreement, known) = &*(known.entry(condition))
                .or_insert_with_key(|it| (lanes.agreement(it), lanes.all(it)));
            this.agreements.insert(block, *agreement);

            let own = accesses.iter().filter(|(each, ..)| *each == block);
            let bundled = own.map(|(_, instruction, access)| {
                let element = |lane| {
                    (*agreement != Agreement::Unknown).then_some(())?;
                    Some(Element {
                        param: access.param?,
                        offset: lanes.value(&access.offset, lane, known)?,
                        ty: access.ty,
                    })
                };
                Bundled {
                    instruction: *instruction,
                    access: access.clone(),
                    elements: (0..bundle.lanes() as usize).map(element).collect(),
                }
            });
            let bundled: Vec<_> = bundled.collect();
            // Where all lanes run a block, they have all run its dominators.
            let above = held_after.get(&values.flow.anchor(block));
            let mut held = above.cloned().unwrap_or_default();
            held.retain(|it, _| !written.contains(&Some(it.param)) && !written.contains(&None));
            vectors::join(cx, &bundled, &mut held, &mut this.forms);
            held_after.insert(block, held);
        }
        this.weigh(cx, accesses);
        this
    }

    fn weigh(
        &mut self,
        cx: &Compilation<'_, 'ctx>,
        accesses: Vec<(BlockId, Value<'ctx>, Access<'ctx>)>,
    ) {
        let (bundle, carried) = (self.bundle, vectors::carried(&self.forms));
        for (block, instruction, access) in accesses {
            // One cycle to issue it, and one for each line that a warp's threads spread over.
            let stride = stride(&access.offset, &bundle) * bundle.thread_step() as f64;
            let each = 1.0 + (stride / 4.0).clamp(1.0, cx.profile.lanes as f64);
            let parts = (0..bundle.lanes() as usize).map(|lane| (instruction, lane));
            let made: Vec<_> = parts.filter(|part| !carried.contains(part)).collect();
            let slow_share = match self.agreements[&block] {
                Agreement::Mostly(share) => share,
                Agreement::Always | Agreement::Unknown => 0.0,
            };
            self.cost += each * (made.len() as f64 + slow_share * bundle.lanes() as f64);
            for part in made.iter().filter(|_| !access.is_store) {
                self.loaded += match self.forms.get(part) {
                    Some(Form::Vector(_, parts)) => {
                        registers_of(cx, access.ty.vector(parts.len() as u32))
                    }
                    _ => registers_of(cx, access.ty),
                };
            }
        }
        self.cost *= bundle.threads.items() as f64 / bundle.items.items() as f64;
    }
}

/// The bytes from an item's address to its neighbour's along x, in the middle of the launch.
fn stride(offset: &Affine, bundle: &Bundle) -> f64 {
    let sizes = bundle.items.global().map(i128::from);
    let at = |step: i128| {
        offset.substituted(&|var, interval| {
            Some(Affine::from(match var {
                Var::Id(Dim::X) => sizes[0] / 2 + step,
                Var::Id(dim) => sizes[axis_of(dim).index()] / 2,
                // A scalar in an address is most often the length of a row.
                Var::Param(_) => sizes[0].clamp(interval.low, interval.high),
                _ => 0.clamp(interval.low, interval.high),
            }))
        })
    };
    // The middle may well be the end of a row, so this is the median of three steps.
    let mut steps = [0, 1, 2].map(|it| at(it + 1).minus(&at(it)).constant_term().abs());
    steps.sort_unstable();
    steps[1] as f64
}
