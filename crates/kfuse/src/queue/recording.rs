//! Collects launches, and restates them as a plan whose buffers never overlap.

use std::fmt::Write;
use std::ops::Range;

use fusion_plan::{
    Arg, BufferId, ElementType, Launch, Number, Plan, ScalarId, Step, Temporary, Value,
};
use fusion_runtime::args::Address;
use fusion_runtime::{Disjoint, Driver, Memory};

use super::{Outcome, Queue, Way};
use crate::Error;

/// Launches that have not reached the device yet. Dropping it discards them.
#[must_use = "nothing runs until the recording is completed or cancelled"]
pub struct Recording<'a, D: Driver> {
    queue: &'a mut Queue<D>,
    /// Has a buffer for each of `memory`, so these may still overlap.
    plan: Plan,
    memory: Vec<Memory<D>>,
}

/// A recording as a valid plan.
pub(super) struct Resolved<D: Driver> {
    pub plan: Plan,
    /// One for each of the plan's buffers.
    pub memory: Vec<Memory<D>>,
    /// Why code that kfuse compiles must not run on this memory.
    pub flaw: Option<&'static str>,
    pub shape: Shape,
}

/// Equal for the plans of one queue that differ at most in their scalars' values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Shape(std::sync::Arc<str>);

impl<'a, D: Driver> Recording<'a, D> {
    pub(super) fn new(queue: &'a mut Queue<D>) -> Self {
        let plan = queue.empty_plan();
        Self {
            queue,
            plan,
            memory: Vec::new(),
        }
    }

    /// Makes memory usable as an argument in this recording. It may be the same as other memory or
    /// overlap it. The offset of a view of it counts bytes.
    pub fn buffer(&mut self, memory: &Memory<D>) -> BufferId {
        self.memory.push(memory.clone());
        add_bytes(&mut self.plan, memory.size())
    }

    /// Like [`Recording::buffer`], and promises that nobody reads these bytes after the recording,
    /// through this or any other handle. What they hold afterwards is unspecified.
    pub fn temporary(&mut self, memory: &Memory<D>) -> BufferId {
        let id = self.buffer(memory);
        self.plan.buffers[id.0].temporary = Temporary::Whole;
        id
    }

    /// An argument whose value may differ in the next recording without a new compile. A number
    /// that is passed directly is compiled in.
    pub fn scalar(&mut self, value: impl Into<Value>) -> ScalarId {
        self.plan
            .add_scalar(format!("s{}", self.plan.scalars.len()), value)
    }

    /// Adds a launch, whose arguments use this recording's ids.
    pub fn launch(&mut self, launch: Launch) {
        self.plan.add_step(launch);
    }

    /// Fuses the launches and queues the result, without waiting for it. If fusion fails, they are
    /// queued as recorded and the outcome says why. An error means that they could not be queued.
    pub fn complete(self) -> Result<Outcome, Error> {
        self.submit(&[Way::Fused, Way::Direct, Way::Unfused])
    }

    /// Gives up on fusion, and queues the launches as recorded.
    pub fn cancel(self) -> Result<(), Error> {
        self.submit(&[Way::Direct, Way::Unfused]).map(drop)
    }

    fn submit(self, ways: &[Way]) -> Result<Outcome, Error> {
        self.plan.validate()?;
        self.queue.submit(&resolve(self.plan, &self.memory), ways)
    }
}

fn add_bytes(plan: &mut Plan, size: u64) -> BufferId {
    plan.add_buffer(format!("b{}", plan.buffers.len()), ElementType::U8, [size])
}

fn resolve<D: Driver>(mut plan: Plan, given: &[Memory<D>]) -> Resolved<D> {
    let disjoint = Disjoint::new(given);
    let (flaw, memory, views) = (disjoint.flaw(), disjoint.buffers, disjoint.views);
    let mut uses = vec![Vec::new(); memory.len()];
    for (view, buffer) in views.iter().zip(std::mem::take(&mut plan.buffers)) {
        uses[view.buffer.0].push((view.offset..view.offset + buffer.bytes(), buffer.temporary));
    }
    for (memory, uses) in memory.iter().zip(uses) {
        let id = add_bytes(&mut plan, memory.size());
        plan.buffers[id.0].temporary = temporary(uses);
    }

    let mut shape = String::new();
    for step in &mut plan.steps {
        if let Step::Launch(launch) = step {
            redirect(&mut launch.args, &views, &mut shape);
        }
    }
    let types: Vec<_> = plan.scalars.iter().map(|it| types(it.value)).collect();
    let _infallible = write!(shape, "{types:?}{:?}{:?}", plan.buffers, plan.steps);
    Resolved {
        plan,
        memory,
        flaw,
        shape: Shape(shape.into()),
    }
}

/// The types that a scalar may get. Without a stated one, its value decides what can be built.
fn types(Value { number, ty }: Value) -> Vec<ElementType> {
    let holds = |ty: &ElementType| number.to_bits(*ty).is_some();
    ty.map_or_else(
        || ElementType::ALL.into_iter().filter(holds).collect(),
        |ty| vec![ty],
    )
}

/// Points arguments at the joined buffers, and adds to `shape` the bits that printing a NaN loses.
fn redirect(args: &mut [Arg], views: &[Address], shape: &mut String) {
    for arg in args {
        match arg {
            Arg::Buffer { buffer, offset } => {
                let view = views[buffer.0];
                (*buffer, *offset) = (view.buffer, view.offset + *offset);
            }
            Arg::Fields(fields) => redirect(fields, views, shape),
            Arg::Value(Value {
                number: Number::Float(x),
                ..
            }) if x.is_nan() => *shape += &format!("{:x} ", x.to_bits()),
            _ => {}
        }
    }
}

/// The temporary parts of a buffer of which these ranges are used. Kernels touch nothing else.
fn temporary(mut uses: Vec<(Range<u64>, Temporary)>) -> Temporary {
    uses.sort_by_key(|(range, _)| range.start);
    let mut parts: Vec<Range<u64>> = Vec::new();
    for (range, _) in uses.iter().filter(|(_, mark)| *mark == Temporary::Whole) {
        match parts.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => parts.push(range.clone()),
        }
    }
    let covered = |range: &Range<u64>| {
        parts
            .iter()
            .any(|part| part.start <= range.start && range.end <= part.end)
    };
    if parts.is_empty() {
        Temporary::No
    } else if uses.iter().all(|(range, _)| covered(range)) {
        Temporary::Whole
    } else {
        Temporary::Parts(parts)
    }
}
