//! The splits and the temporaries in memory, folded and ranked by the bytes that they cost.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem::discriminant;

use kfuse::report::{Cause, Decision, DecisionKind, EntryId, Report};

use super::label;

/// Decisions with one cause between the same kernels, such as those of a network's equal layers.
pub struct Cost<'r> {
    /// The one that costs most.
    pub example: &'r Decision,
    pub count: usize,
    pub bytes: u64,
    /// The temporaries that these splits keep in memory, and that have no item of their own.
    pub keeps: Vec<&'r str>,
}

/// The greatest first.
pub fn rank(report: &Report) -> Vec<Cost<'_>> {
    let mut decisions: Vec<_> = report.decisions.iter().filter(|it| is_ranked(it)).collect();
    decisions.sort_by_key(|it| (it.kind != DecisionKind::Split, Reverse(it.bytes)));
    let launch_of: HashMap<_, _> = (report.launches.iter())
        .flat_map(|launch| launch.entries.iter().map(|&id| (id, launch.entries[0])))
        .collect();
    let launches = |one: EntryId, other: EntryId| {
        let [one, other] = [one, other].map(|id| *launch_of.get(&id).unwrap_or(&id));
        [one.min(other), one.max(other)]
    };

    let mut costs = Vec::<Cost>::new();
    let (mut alike, mut splits) = (HashMap::new(), HashMap::<_, usize>::new());
    for decision in decisions {
        if let (
            Cause::ReadLater {
                reader: Some(reader),
                ..
            },
            Some(&writer),
            Some(buffer),
        ) = (&decision.cause, decision.entries.first(), &decision.buffer)
            && let Some(&place) = splits.get(&launches(writer, *reader))
        {
            let keeps = &mut costs[place].keeps;
            if !keeps.contains(&buffer.as_str()) {
                keeps.push(buffer);
            }
            continue;
        }
        let place = *alike.entry(likeness(report, decision)).or_insert_with(|| {
            costs.push(Cost {
                example: decision,
                count: 0,
                bytes: 0,
                keeps: Vec::new(),
            });
            costs.len() - 1
        });
        let cost = &mut costs[place];
        cost.count += 1;
        cost.bytes = cost.bytes.saturating_add(decision.bytes);
        if let (DecisionKind::Split, &[one, other]) = (decision.kind, &decision.entries[..]) {
            splits.insert(launches(one, other), place);
        }
    }
    costs.sort_by_key(|it| Reverse((it.bytes, it.count)));
    costs
}

/// Whether it is a part of some [`Cost`].
pub fn is_ranked(decision: &Decision) -> bool {
    decision.remedy.is_some() && !follows_from_others(decision)
}

/// Whether it is a split that goes only once others have gone.
pub fn follows_from_others(decision: &Decision) -> bool {
    matches!(decision.cause, Cause::Intervening { .. })
}

/// Equal for decisions that differ only in their buffers, indices and launches.
fn likeness<'r>(report: &'r Report, decision: &Decision) -> impl std::hash::Hash + Eq + use<'r> {
    let entries = match &decision.cause {
        // Whoever its neighbours are.
        Cause::Isolated { entry, .. } | Cause::Divergence { entry, .. } => &[*entry],
        _ => &decision.entries[..],
    };
    let kernels: Vec<_> = entries.iter().map(|&id| label(report, id)).collect();
    let remedy = decision.remedy.as_deref().unwrap_or_default();
    let without_names: String = remedy.split('`').step_by(2).collect();
    let advice = without_names.replace(char::is_numeric, "");
    (discriminant(&decision.cause), kernels, advice)
}
