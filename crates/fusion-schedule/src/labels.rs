//! What reasons call the entries of a plan.

use std::collections::{BTreeMap, BTreeSet};

use fusion_plan::{Plan, Step, symbol};

use crate::entry::{EntryId, name_of};

/// A short name for each entry. Entries have the same one only if they name the same kernel or step.
pub(crate) struct Labels(Vec<String>);

impl Labels {
    pub(crate) fn new(plan: &Plan) -> Self {
        let source = |step: &Step| match step {
            Step::Launch(launch) => launch.source,
            _ => None,
        };
        let mut sources = BTreeMap::<_, BTreeSet<_>>::new();
        for step in plan.entries() {
            sources
                .entry(name_of(step))
                .or_default()
                .extend(source(step));
        }
        let names: Vec<_> = sources.keys().copied().collect();
        let short: BTreeMap<_, _> = names.iter().zip(symbol::short_names(&names)).collect();
        let label = |step| {
            let name = name_of(step);
            match source(step).filter(|_| sources[name].len() > 1) {
                Some(id) => format!("{}:{}", plan.sources[id.0].name, short[&name]),
                None => short[&name].clone(),
            }
        };
        Self(plan.entries().map(label).collect())
    }

    pub(crate) fn of(&self, entry: EntryId) -> &str {
        &self.0[entry.0 - 1]
    }
}
