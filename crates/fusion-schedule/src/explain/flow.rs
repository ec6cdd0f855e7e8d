//! The steps of the fused plan, and the bytes that pass through memory between them.
//!
//! The search records a finding before it knows the whole schedule. So what a reason says about other
//! launches, and what it costs, is looked up here.

use std::collections::HashMap;

use fusion_plan::BufferId;

use crate::entry::EntryId;
use crate::graph::{Bytes, Program, traffic};
use crate::schedule::{Schedule, Scheduled};
use crate::uses::Use;

index_vec::define_index_type! {
    /// A launch or an external step of the fused plan, in the order of its text.
    pub(super) struct StepId = u32;
}

pub(super) struct Flow<'s> {
    steps: index_vec::IndexVec<StepId, Step>,
    of_entry: HashMap<EntryId, StepId>,
    /// The uses that go to memory, in order.
    of_buffer: HashMap<BufferId, Vec<(StepId, &'s Use)>>,
    runs: usize,
}

struct Step {
    /// How often one run of the plan takes it.
    times: u64,
    /// Equal for steps with no start or end of a loop between them.
    run: usize,
    reads: Bytes,
    writes: Bytes,
    /// What it writes that is no result of the plan.
    temporaries: Bytes,
}

impl<'s> Flow<'s> {
    pub(super) fn new(program: &'s Program, schedule: &'s Schedule) -> Self {
        let mut flow = Self {
            steps: Default::default(),
            of_entry: HashMap::new(),
            of_buffer: HashMap::new(),
            runs: 0,
        };
        flow.add(program, &schedule.steps, 1);
        flow
    }

    fn add(&mut self, program: &'s Program, steps: &'s [Scheduled], times: u64) {
        for step in steps {
            let (entries, uses) = match step {
                Scheduled::Kernel(kernel) => (kernel.entries(), &kernel.in_memory),
                Scheduled::External(entry) => (vec![*entry], &program.nodes[entry.0 - 1].uses.raw),
                Scheduled::Repeat(count, body) => {
                    self.runs += 1;
                    self.add(program, body, times.saturating_mul(*count));
                    self.runs += 1;
                    continue;
                }
            };
            let writes = || uses.iter().filter(|each| each.writes);
            let id = self.steps.push(Step {
                times,
                run: self.runs,
                reads: Bytes::of(uses.iter().filter(|each| each.reads)),
                writes: Bytes::of(writes()),
                temporaries: Bytes::of(writes().filter(|each| !program.is_result(each))),
            });
            self.of_entry.extend(entries.into_iter().map(|it| (it, id)));
            for each in uses {
                if let Some(buffer) = each.buffer() {
                    self.of_buffer.entry(buffer).or_default().push((id, each));
                }
            }
        }
    }

    /// The steps that run two entries, the earlier first, unless one is left out.
    pub(super) fn steps_of(&self, entries: &[EntryId]) -> Option<[StepId; 2]> {
        let [one, other] = [entries.first()?, entries.get(1)?].map(|it| self.of_entry.get(it));
        Some([*one?.min(other?), *one?.max(other?)])
    }

    /// Whether no loop starts or ends between two entries.
    pub(super) fn share_a_run(&self, entries: [EntryId; 2]) -> bool {
        (self.steps_of(&entries))
            .is_some_and(|[one, other]| self.steps[one].run == self.steps[other].run)
    }

    /// The loads and stores of a buffer, in order.
    pub(super) fn uses_of(&self, buffer: BufferId) -> &[(StepId, &'s Use)] {
        self.of_buffer.get(&buffer).map_or(&[], Vec::as_slice)
    }

    /// The first load after their launch of what some uses of one buffer write.
    pub(super) fn next_read(&self, uses: &[Use]) -> Option<&'s Use> {
        let (buffer, own) = (uses.first()?.buffer()?, self.of_entry.get(&uses[0].entry)?);
        let writes = uses.iter().filter(|each| each.writes);
        let written: Bytes = writes.map(|each| (buffer, each.bytes.clone())).collect();
        let all = self.uses_of(buffer);
        let later = &all[all.partition_point(|it| it.0 <= *own)..];
        (later.iter().map(|it| it.1))
            .find(|each| each.reads && written.count_in(buffer, &each.bytes) > 0)
    }

    /// The traffic of some uses of one launch, and of the next step's loads of what they write.
    pub(super) fn cost_of_storing(&self, uses: &[Use]) -> u64 {
        let step = |each: &Use| Some(&self.steps[*self.of_entry.get(&each.entry)?]);
        let own = (uses.first().and_then(step))
            .map_or(0, |own| own.times.saturating_mul(traffic(uses.iter())));
        let written = Bytes::of(uses.iter().filter(|each| each.writes));
        let next = (self.next_read(uses).and_then(step)).map_or(0, |next| {
            next.times.saturating_mul(next.reads.count_shared(&written))
        });
        own.saturating_add(next)
    }

    /// All the traffic of a buffer.
    pub(super) fn cost_of_buffer(&self, buffer: BufferId) -> u64 {
        let by_step = self.uses_of(buffer).chunk_by(|one, other| one.0 == other.0);
        let costs = by_step.map(|uses| {
            (self.steps[uses[0].0].times).saturating_mul(traffic(uses.iter().map(|it| it.1)))
        });
        costs.fold(0, u64::saturating_add)
    }

    /// The traffic that one launch for two steps might save: the second's loads of what the first has
    /// touched, the stores that it overwrites, and the stores of the temporaries that it takes over.
    pub(super) fn cost_of_splitting(&self, steps: [StepId; 2]) -> u64 {
        let [first, second] = steps.map(|id| &self.steps[id]);
        let mut touched = first.reads.clone();
        touched.add(&first.writes);
        let stores = (first.writes.count_shared(&second.writes))
            .max(first.temporaries.count_shared(&second.reads));
        (touched.count_shared(&second.reads).saturating_add(stores)).saturating_mul(second.times)
    }
}
