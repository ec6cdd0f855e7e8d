//! Random plans whose launches are each free of races and in bounds.
//!
//! A [`Recipe`] becomes kernels in a small language (`code`). Each launch is tried on every
//! work-item (`footprint`) and kept only if it is valid. A [`Program`] then prints itself as a
//! plan for any target (`text`).

mod access;
mod code;
mod footprint;
mod index;
mod kernel;
mod memory;
mod motif;
mod recipe;
mod section;
mod shape;
mod text;

use std::collections::BTreeSet;

use fusion_plan::{Arg, BufferId, Launch, Number, Plan, ScalarId, Step, Value};

use self::code::{Kernel, Parameter};
use self::kernel::State;
use self::memory::{ArrayId, Memory, Place};
pub use self::recipe::{Recipe, recipe};
use crate::random::backend::{self, TargetAbi};

// The run-time scalars of every plan.
const COUNT: ScalarId = ScalarId(0);
const SHIFT: ScalarId = ScalarId(1);
const STRIDE: ScalarId = ScalarId(2);

/// The values that a run-time scalar takes in the runs of a plan, given its first.
pub const SCALAR_VALUES: [fn(i64) -> i64; 3] = [|x| x, |x| x / 2 + 2, |x| x + 3];

/// A generated plan, not yet for any one target.
pub struct Program {
    actions: Vec<Action>,
    memory: Memory,
    scalars: [i64; 3],
}

enum Action {
    Launch(Kernel),
    Fill(ArrayId, u8),
    Copy(ArrayId, ArrayId),
    Repeat(u64, Vec<Action>),
}

impl Program {
    pub fn new(recipe: &Recipe) -> Self {
        let mut cook = Cook {
            state: State {
                memory: Memory::default(),
                shape: recipe.shape.clone(),
                sweep: recipe.sweep,
                group: recipe.group,
                groups: recipe.groups,
            },
            scalars: [(recipe.group * recipe.groups) as i64, 0, 1],
            last_launch: None,
            copies: Vec::new(),
        };
        let actions = cook.steps(&recipe.steps);

        // Both ends of a copy are of one size, which may take a round for each copy in a chain.
        let mut memory = cook.state.memory;
        for &ends in cook.copies.iter().cycle().take(cook.copies.len().pow(2)) {
            let [from, to] = ends.map(|array| memory.arrays[array.0].bytes);
            for array in ends {
                memory.grow(array, from.max(to).next_multiple_of(8));
            }
        }
        Self {
            actions,
            memory,
            scalars: cook.scalars,
        }
    }

    /// The plan, with its kernels as one source in memory.
    pub fn plan(&self, backend: &TargetAbi) -> Plan {
        let mut module = Module {
            backend,
            memory: &self.memory,
            kernels: Vec::new(),
            declarations: BTreeSet::new(),
        };
        let steps = module.steps(&self.actions);

        let mut text = backend.module_header.clone();
        let mut buffers = Vec::new();
        for (index, array) in self.memory.arrays.iter().enumerate() {
            if self.memory.is_global(ArrayId(index)) {
                let (space, bytes) = (backend.target.spaces().global, array.bytes);
                text += &format!(
                    "@g{index} = addrspace({space}) global [{bytes} x i8] zeroinitializer, align 8\n"
                );
            } else {
                buffers.push(array.buffer(format!("b{index}")));
            }
        }
        for (index, kernel) in module.kernels.iter().enumerate() {
            text += &format!("\n{}", kernel.replace(text::NAME, &kernel_name(index)));
        }
        for declaration in module.declarations {
            text += &format!("\n{declaration}");
        }
        let mut plan = Plan::default();
        for (name, value) in ["count", "shift", "stride"].into_iter().zip(self.scalars) {
            plan.add_scalar(name, value as i32);
        }
        plan.add_source(backend::source(&(text + "\n")));
        (plan.buffers, plan.steps) = (buffers, steps);
        plan
    }
}

/// Follows a recipe.
struct Cook<'a> {
    state: State,
    scalars: [i64; 3],
    last_launch: Option<&'a recipe::Launch>,
    copies: Vec<[ArrayId; 2]>,
}

impl<'a> Cook<'a> {
    fn steps(&mut self, steps: &'a [recipe::Step]) -> Vec<Action> {
        let mut actions = Vec::new();
        for step in steps {
            let before = self.state.clone();
            match self.step(step) {
                Some(action) => actions.push(action),
                None => self.state = before,
            }
        }
        actions
    }

    /// `None` if the step would not be valid.
    fn step(&mut self, step: &'a recipe::Step) -> Option<Action> {
        let positions = self.state.group * self.state.groups;
        let memory = &mut self.state.memory;
        match step {
            recipe::Step::Launch(launch) => self.launch(launch),
            recipe::Step::Aside(launch) => {
                let before = self.state.clone();
                let action = self.launch(launch);
                let mut memory = std::mem::replace(&mut self.state, before).memory;
                memory.forget_accesses_since(&self.state.memory);
                self.state.memory = memory;
                action
            }
            recipe::Step::Again => self.launch(self.last_launch?),
            recipe::Step::Fill(origin, value) => {
                let place = memory.place(origin, positions);
                memory.note_write(&place);
                (!memory.is_global(place.array)).then_some(Action::Fill(place.array, *value))
            }
            recipe::Step::Copy(from, to) => {
                let source = memory.place(from, positions);
                let ends @ [from, to] = [source.array, memory.place(to, positions).array];
                if from == to || ends.iter().any(|&array| memory.is_global(array)) {
                    return None;
                }
                memory.note_read(&source);
                memory.note_write(&Place {
                    array: to,
                    ..source
                });
                self.copies.push(ends);
                Some(Action::Copy(from, to))
            }
            recipe::Step::Repeat(count, body) => {
                let body = self.steps(body);
                (!body.is_empty()).then_some(Action::Repeat(*count, body))
            }
        }
    }

    fn launch(&mut self, launch: &'a recipe::Launch) -> Option<Action> {
        let kernel = kernel::write(launch, &mut self.state);
        let mut parameters = kernel.parameters.iter();
        let has_scalars = parameters.any(|parameter| matches!(parameter, Parameter::Scalar(_)));
        let runs = if has_scalars { SCALAR_VALUES.len() } else { 1 };
        for vary in &SCALAR_VALUES[..runs] {
            for (array, bytes) in footprint::extents(&kernel, &self.scalars.map(vary))? {
                self.state.memory.grow(array, bytes);
            }
        }
        self.last_launch = Some(launch);
        Some(Action::Launch(kernel))
    }
}

/// The module of a plan, as its steps are written.
struct Module<'a> {
    backend: &'a TargetAbi,
    memory: &'a Memory,
    kernels: Vec<String>,
    declarations: BTreeSet<String>,
}

fn kernel_name(index: usize) -> String {
    format!("k{}", index + 1)
}

impl Module<'_> {
    fn buffer(&self, array: ArrayId) -> BufferId {
        let earlier = (0..array.0).filter(|&index| !self.memory.is_global(ArrayId(index)));
        BufferId(earlier.count())
    }

    fn steps(&mut self, actions: &[Action]) -> Vec<Step> {
        let step = |action: &Action| match action {
            Action::Launch(kernel) => Step::Launch(self.launch(kernel)),
            Action::Fill(array, value) => Step::Fill {
                buffer: self.buffer(*array),
                value: Number::Int((*value).into()),
            },
            Action::Copy(from, to) => Step::Copy {
                from: self.buffer(*from),
                to: self.buffer(*to),
            },
            Action::Repeat(count, body) => Step::Repeat {
                count: *count,
                body: self.steps(body),
            },
        };
        actions.iter().map(step).collect()
    }

    fn launch(&mut self, kernel: &Kernel) -> Launch {
        // Launches of equal code share a kernel, as they do in real programs.
        let definition = text::definition(kernel, self.backend, &mut self.declarations);
        let known = self.kernels.iter().position(|each| *each == definition);
        let index = known.unwrap_or_else(|| {
            self.kernels.push(definition);
            self.kernels.len() - 1
        });
        let args = kernel.parameters.iter().map(|parameter| match parameter {
            Parameter::Array(view) => {
                let pointer = Arg::Buffer {
                    buffer: self.buffer(view.array),
                    offset: view.first_byte / self.memory.arrays[view.array.0].element.size(),
                };
                match view.is_field {
                    true => Arg::Fields(vec![0.into(), pointer]),
                    false => pointer,
                }
            }
            Parameter::Scalar(scalar) => Arg::Scalar(*scalar),
            Parameter::Number(number) => Arg::Value(Value::from(*number as i32)),
            Parameter::Tile => Arg::Local(4 * kernel.range.group_items().unwrap_or(1)),
        });
        backend::launch(kernel_name(index), &kernel.range, args.collect())
    }
}
