//! Chooses between a loop with an index and the same loop written out.
//!
//! The body is first proved once, for any round. Where that leaves a split or a temporary in
//! memory, the index itself may be why, as in `t[x * (1 << i)]`. A short loop is then compiled
//! again with each round on its own. Launches of different rounds still stay apart, so the loop
//! goes only if some round can be decided better than all at once.

use fusion_plan::{Plan, Step};

use crate::compile::Compiled;
use crate::entry::EntryId;
use crate::report::DecisionKind;

/// Each may need code of its own.
const MOST_ADDED_ENTRIES: usize = 128;

/// Unrolling must leave this share of the launches or less, unless it frees a temporary.
const WORTH_UNROLLING: f64 = 0.8;

/// A plan to compile as well as the one that it was made from.
pub struct Unrolled {
    /// The same steps, with some loops written out.
    pub plan: Plan,
    /// The first entry of each such loop, for [`Options::unrolled`](crate::Options::unrolled).
    pub starts: Vec<EntryId>,
}

impl Unrolled {
    /// `None` if `rolled`, which was made of `plan`, gives no reason to try it, or it is too long.
    pub fn new(plan: &Plan, rolled: &Compiled) -> Option<Self> {
        let entries: Vec<_> = plan.entries().collect();
        let has_index = |id: &&EntryId| matches!(entries[id.0 - 1], Step::Launch(launch) if !launch.formulas.is_empty());
        let suspects: Vec<_> = (rolled.report.decisions.iter())
            .filter(|it| matches!(it.kind, DecisionKind::Split | DecisionKind::InMemory))
            .flat_map(|it| it.entries.iter().filter(has_index))
            .collect();
        if suspects.is_empty() {
            return None;
        }
        // No launch enters or leaves a loop, and an empty one leaves no trace.
        let separator = Step::Repeat {
            count: 2,
            body: Vec::new(),
        };
        let (mut steps, mut starts, mut seen, mut added) = (Vec::new(), Vec::new(), 0, 0);
        for step in plan.steps.chunks(1) {
            let own = seen + 1..=seen + count_entries(step);
            let room = MOST_ADDED_ENTRIES - added + count_entries(step);
            let unrolled = (suspects.iter().any(|it| own.contains(&it.0)))
                .then(|| fusion_plan::unroll(step, room, Some(&separator)).ok())
                .flatten()
                .filter(|it| count_entries(it) > count_entries(step));
            seen = *own.end();
            match unrolled {
                Some(unrolled) => {
                    starts.push(EntryId(own.start() + added));
                    added += count_entries(&unrolled) - count_entries(step);
                    steps.extend(unrolled);
                }
                None => steps.extend_from_slice(step),
            }
        }
        let mut plan = plan.clone();
        plan.steps = steps;
        (!starts.is_empty()).then_some(Self { plan, starts })
    }

    /// Whether what was made of an unrolled plan is clearly better.
    pub fn pays(unrolled: &Compiled, rolled: &Compiled) -> bool {
        let [new, old] = [unrolled, rolled].map(|it| it.report.after.launches as f64);
        new <= WORTH_UNROLLING * old
            || (new <= old && unrolled.plan.buffers.len() < rolled.plan.buffers.len())
    }
}

fn count_entries(steps: &[Step]) -> usize {
    let count = |step: &Step| match step {
        Step::Repeat { body, .. } => count_entries(body),
        _ => 1,
    };
    steps.iter().map(count).sum()
}
