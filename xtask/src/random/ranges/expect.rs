//! What a fused launch must log, by the definition of the two mappings.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use fusion_core::Mapping;

use super::case::{Case, EDGES, PlacedRange, is_sampled};
use super::probe::digest;
use crate::random::items::{Item, group_count, group_size, points, unrank};

/// One entry of the log.
pub struct Record {
    /// The global id in the fused launch.
    pub id: [u64; 3],
    pub digest: u64,
}

struct Duty {
    stage: usize,
    plays: Item,
    /// How many barriers its group has passed.
    epoch: usize,
}

pub struct Expectation {
    /// The groups to run, unless all are.
    pub sample: Option<Vec<[u64; 3]>>,
    duties: BTreeMap<Item, Vec<Duty>>,
}

impl Expectation {
    pub fn new(case: &Case) -> Self {
        let sample = is_sampled(&case.launch).then(|| sample(case));
        let groups =
            (sample.clone()).unwrap_or_else(|| points(group_count(&case.launch)).collect());
        let items = groups.into_iter().flat_map(|group| {
            points(group_size(&case.launch)).map(move |local| Item { group, local })
        });
        let duties = items.map(|item| (item, duties(case, item))).collect();
        Self { sample, duties }
    }

    pub fn records(&self) -> usize {
        self.duties.values().map(Vec::len).sum()
    }

    /// `records` are in the order in which they were made.
    pub fn check(&self, case: &Case, records: &[Record]) -> Result<()> {
        let mut done = BTreeMap::<Item, usize>::new();
        let mut epochs = BTreeMap::new();
        let mut played = BTreeSet::new();
        for Record { id, digest: logged } in records {
            let item = Item::with_id(&case.launch, *id);
            let count = done.entry(item).or_default();
            let Some(duty) = self.duties.get(&item).and_then(|duties| duties.get(*count)) else {
                bail!("fused item {id:?} runs a stage in which it has no part");
            };
            *count += 1;
            let Duty {
                stage,
                plays,
                epoch,
            } = *duty;
            ensure!(
                *logged == digest(stage, &case.stages[stage].range, plays),
                "fused item {id:?} is not told the ids and sizes of {plays:?} of stage {stage}"
            );
            ensure!(
                epochs.insert(item.group, epoch) <= Some(epoch),
                "a group mate passed a barrier before fused item {id:?} ran stage {stage}"
            );
            played.insert((stage, plays));
        }
        for (item, duties) in &self.duties {
            if let Some(Duty { stage, plays, .. }) = duties.get(*done.get(item).unwrap_or(&0)) {
                bail!("{plays:?} of stage {stage} never runs");
            }
        }
        let items = case.stages.iter().map(|stage| stage.range.items());
        ensure!(
            self.sample.is_some() || played.len() as u64 == items.sum::<u64>(),
            "the fused range does not hold every source item once"
        );
        Ok(())
    }
}

fn duties(case: &Case, fused: Item) -> Vec<Duty> {
    let (mut duties, mut epoch) = (Vec::new(), 0);
    for (index, stage) in case.stages.iter().enumerate() {
        epoch += usize::from(stage.barrier_before);
        let Some(plays) = source_item(case, stage, fused) else {
            continue;
        };
        let epochs = epoch..=epoch + usize::from(stage.barrier_inside);
        epoch = *epochs.end();
        duties.extend(epochs.map(|epoch| Duty {
            stage: index,
            plays,
            epoch,
        }));
    }
    duties
}

fn source_item(case: &Case, stage: &PlacedRange, fused: Item) -> Option<Item> {
    let source = &stage.range;
    let within = |number: u64, count| number.checked_sub(stage.first).filter(|&own| own < count);
    match stage.mapping {
        Mapping::Items => {
            let id = fused.answer(&case.launch, fusion_core::neutral::Query::GlobalId);
            let is_padding = (0..3).any(|axis| id[axis] >= case.extent.global()[axis]);
            let number = Item::with_id(&case.extent, id).number(&case.extent);
            let number = within(number, source.items()).filter(|_| !is_padding)?;
            Some(Item::numbered(source, number))
        }
        Mapping::Groups => {
            let groups = group_count(source);
            let group = within(fused.group_number(&case.launch), groups.iter().product())?;
            Some(Item {
                group: unrank(group, groups),
                local: unrank(fused.local_number(&case.launch), group_size(source)),
            })
        }
    }
}

/// The groups on both sides of every boundary, and two from anywhere.
fn sample(case: &Case) -> Vec<[u64; 3]> {
    let (launch, items) = (&case.launch, case.extent.items());
    let ends = case.stages.iter().map(PlacedRange::end);
    let rows = case
        .stages
        .iter()
        .map(|stage| stage.first + stage.range.global()[0]);
    let anywhere = [case.seed % items, case.seed.reverse_bits() % items];
    let boundaries = [1, case.extent.global()[0], items].into_iter().chain(EDGES);
    let numbers = (boundaries.chain(ends).chain(rows))
        .flat_map(|boundary| [boundary - 1, boundary])
        .chain(anywhere)
        .filter(|&number| number < items);

    let counts = group_count(launch);
    let mut groups = BTreeSet::from([counts.map(|count| count - 1)]);
    for number in numbers {
        // The group of that item under each of the two mappings.
        groups.insert(Item::with_id(launch, unrank(number, case.extent.global())).group);
        groups.insert(unrank(number / launch.group_items().unwrap_or(1), counts));
    }
    groups.into_iter().collect()
}
