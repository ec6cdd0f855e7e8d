//! Random lists of ranges, and a fused range to lay them over.

use std::fmt;

use fusion_core::{Limits, Mapping, NdRange};
use proptest::bool::weighted as chance;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::random::items::{factors, group_count};

/// Sizes at which narrow arithmetic goes wrong.
pub const EDGES: [u64; 3] = [1 << 16, 1 << 31, 1 << 32];

#[derive(Clone, Debug)]
pub struct Case {
    pub stages: Vec<PlacedRange>,
    /// The range that the stages are laid over.
    pub extent: NdRange,
    /// The same, unless a free range is rounded up to whole groups.
    pub launch: NdRange,
    /// Whether the fused kernel is optimized, which exposes false claims about ids.
    pub is_optimized: bool,
    /// Whether the target is told the range when it lowers the queries.
    pub tells_range: bool,
    /// Picks the order of the run, and the groups of a range too large to run whole.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct PlacedRange {
    pub range: NdRange,
    pub mapping: Mapping,
    /// The fused item or group that plays its first.
    pub first: u64,
    pub barrier_before: bool,
    pub barrier_inside: bool,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = |is_so, text| if is_so { text } else { "" };
        let optimized = note(self.is_optimized, ", optimized");
        let told = note(self.tells_range, ", lowered for that range");
        write!(
            f,
            "over {}, launched as {}{optimized}{told}",
            self.extent, self.launch
        )?;
        for (index, stage) in self.stages.iter().enumerate() {
            let PlacedRange {
                range,
                mapping,
                first,
                ..
            } = stage;
            let before = note(stage.barrier_before, ", after a barrier");
            let inside = note(stage.barrier_inside, ", with a barrier");
            write!(
                f,
                "\n  stage {index}: {range}, as {mapping:?} from {first}{before}{inside}"
            )?;
        }
        Ok(())
    }
}

impl PlacedRange {
    /// The linear id of the first fused item after it, were the fused range flat.
    pub fn end(&self) -> u64 {
        let unit = match self.mapping {
            Mapping::Items => 1,
            Mapping::Groups => self.range.group_items().unwrap_or(1),
        };
        self.first * unit + self.range.items()
    }
}

#[derive(Clone, Debug)]
struct Sketch {
    dimensions: usize,
    /// Groups along each axis, or items if the groups are free.
    counts: [u64; 3],
    /// Makes the range this long along an axis, give or take a few groups.
    edge: Option<(usize, u64)>,
    offset: Option<[u64; 3]>,
    /// The size of a group of its own. `None` is free.
    group: Option<u64>,
    factoring: usize,
    keeps_groups: bool,
    first: u64,
    barriers: (bool, bool),
}

/// How the fused range is shaped.
#[derive(Clone, Debug)]
enum FusedShape {
    /// As the longest stage, which is what a scheduler would choose.
    LikeLongest,
    /// Rows and planes of this many groups.
    Own(usize, [u64; 2]),
}

/// Cases whose fused range is within all of these limits.
pub fn cases(limits: Vec<Limits>) -> impl Strategy<Value = Case> {
    let layout = prop_oneof![
        Just(FusedShape::LikeLongest),
        (1..4usize, [1..6u64, 1..4u64]).prop_map(|(axes, counts)| FusedShape::Own(axes, counts))
    ];
    let stages = prop_oneof![3 => vec(sketch(0.0), 1..4), 1 => vec(sketch(0.7), 1..4)];
    let group = (select(&[1, 2, 4, 6, 8, 12][..]), 0..6usize);
    let flags = (chance(0.3), chance(0.3), chance(0.2), chance(0.7));
    (stages, layout, group, flags, any::<u64>()).prop_map(
        move |(sketches, layout, group, (is_free, is_padded, is_optimized, tells_range), seed)| {
            let stages: Vec<_> = (sketches.iter())
                .map(|sketch| sketch.stage((!is_free).then_some(group.0)))
                .collect();
            let whole = fused_range(&stages, &layout, group, &limits);
            let (extent, launch) = match is_free {
                false => (whole, whole),
                // A driver would pick the groups, and so they could not be sampled.
                true if !is_padded && !is_sampled(&whole) => {
                    (whole.without_groups(), whole.without_groups())
                }
                true => (trimmed(&whole, &stages), whole),
            };
            Case {
                stages,
                extent,
                launch,
                is_optimized,
                tells_range,
                seed,
            }
        },
    )
}

pub fn is_sampled(range: &NdRange) -> bool {
    range.items() > 4096
}

fn sketch(edge_chance: f64) -> impl Strategy<Value = Sketch> {
    let edge = (chance(edge_chance), 0..3usize, select(&EDGES[..]));
    let offset = || prop_oneof![4 => 0..20u64, 1 => select(&EDGES[..]).prop_map(|edge| edge - 3)];
    (
        (1..4usize, [1..6u64, 1..4u64, 1..3u64]),
        edge.prop_map(|(is_long, axis, edge)| is_long.then_some((axis, edge))),
        proptest::option::weighted(0.4, [offset(), offset(), offset()]),
        (proptest::option::of(1..7u64), 0..6usize, any::<bool>()),
        prop_oneof![3 => Just(0), 1 => 1..9u64],
        (chance(0.3), chance(0.3)),
    )
        .prop_map(
            |(
                (dimensions, counts),
                edge,
                offset,
                (group, factoring, keeps_groups),
                first,
                barriers,
            )| Sketch {
                dimensions,
                counts,
                edge,
                offset,
                group,
                factoring,
                keeps_groups,
                first,
                barriers,
            },
        )
}

impl Sketch {
    /// `fused_group` is the number of items in a fused group, unless that is free.
    fn stage(&self, fused_group: Option<u64>) -> PlacedRange {
        let kept = fused_group.filter(|_| self.keeps_groups);
        let group = kept.or(self.group);
        let local = factors(group.unwrap_or(1), self.dimensions, self.factoring);
        let mut counts = self.counts;
        if let Some((axis, edge)) = self.edge {
            let axis = axis % self.dimensions;
            counts[axis] += edge / local[axis] - 2;
        }
        let global: Vec<_> = local.iter().zip(counts).map(|(a, b)| a * b).collect();
        let offset = self.offset.unwrap_or_default();
        let range = NdRange::new(&global, group.map(|_| &*local), &offset[..self.dimensions]);
        PlacedRange {
            range: range.expect("whole groups make a valid range"),
            mapping: kept.map_or(Mapping::Items, |_| Mapping::Groups),
            first: self.first,
            barrier_before: self.barriers.0 && fused_group.is_some(),
            barrier_inside: self.barriers.1 && kept.is_some(),
        }
    }
}

/// Whole groups of `group` items that hold every stage.
fn fused_range(
    stages: &[PlacedRange],
    layout: &FusedShape,
    (group, factoring): (u64, usize),
    limits: &[Limits],
) -> NdRange {
    let longest = stages.iter().max_by_key(|stage| stage.end());
    let longest = longest.expect("a case has a stage");
    let needed = longest.end().div_ceil(group);
    // The slowest axis takes whatever the others leave.
    let shaped = |local: &[u64], faster: &[u64]| {
        let mut counts = faster[..local.len() - 1].to_vec();
        counts.push(needed.div_ceil(counts.iter().product()));
        let global: Vec<_> = local.iter().zip(counts).map(|(a, b)| a * b).collect();
        NdRange::new(&global, Some(local), &[]).expect("whole groups make a valid range")
    };

    let wanted = match *layout {
        FusedShape::Own(dimensions, counts) => {
            shaped(&factors(group, dimensions, factoring), &counts)
        }
        FusedShape::LikeLongest => {
            let (range, dimensions) = (longest.range, longest.range.dimensions());
            let local = match range.local() {
                Some(local) if range.group_items() == Some(group) => local[..dimensions].to_vec(),
                _ => factors(group, dimensions, factoring),
            };
            let counts = range.global().into_iter().zip(&local);
            shaped(
                &local,
                &counts
                    .map(|(all, &one)| all.div_ceil(one))
                    .collect::<Vec<_>>(),
            )
        }
    };
    let fits = |range: &NdRange| {
        limits.iter().all(|limits| {
            (0..3).all(|axis| {
                range.global()[axis] <= limits.global_size[axis]
                    && group_count(range)[axis] <= limits.group_count[axis]
            })
        })
    };
    // Ever shorter rows, the longest of which are at a target's very limit.
    let widest = (limits.iter())
        .map(|limits| limits.group_count[0].min(limits.global_size[0] / group))
        .fold(needed, u64::min);
    let folded = (0..).map(|halvings| {
        let width = (widest >> halvings).max(1);
        shaped(&[group, 1, 1], &[width, needed.div_ceil(width).isqrt()])
    });
    let mut candidates = [wanted].into_iter().chain(folded.take(8));
    candidates
        .find(fits)
        .expect("every target can launch 2^40 items")
}

/// A free range that `whole` rounds up, and that still holds every stage.
fn trimmed(whole: &NdRange, stages: &[PlacedRange]) -> NdRange {
    let needed = stages.iter().map(PlacedRange::end).max().unwrap_or(1);
    let mut global = whole.global();
    for axis in 0..3 {
        let others = global.iter().product::<u64>() / global[axis];
        global[axis] = needed.div_ceil(others);
    }
    NdRange::new(&global[..whole.dimensions()], None, &[]).expect("it is within a valid range")
}
