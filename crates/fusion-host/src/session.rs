//! A loaded plan.

use std::collections::HashMap;
use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, Instant};

use fusion_plan::{Arg, BufferId, Launch, Number, Plan, ScalarId, Step};
use fusion_runtime::{DeviceError, External, Session, args, walk};

use crate::compile::{Program, numbered_launches};
use crate::run::{self, Arguments, Job, Mapping, Memory, Record};
use crate::{Access, Event, Host, Mode, NdRange, Order, arguments, bad_launch, in_launch};

/// A plan on the [`Host`], ready to run.
///
/// A run starts from what the buffers hold, and with the other program-scope variables as they were
/// defined.
pub struct HostSession {
    host: Host,
    plan: Plan,
    /// Held apart from the plan, so that an external step can be lent the whole session.
    steps: Rc<[Step]>,
    program: Program,
    memory: Memory,
    /// By the launch's number.
    launches: HashMap<usize, Prepared>,
    record: Record,
}

struct Prepared {
    range: NdRange,
    arguments: Arguments,
    chosen_groups: Option<Vec<[u64; 3]>>,
}

impl HostSession {
    pub(crate) fn load(host: &Host, plan: &Plan) -> Result<Self, DeviceError> {
        plan.validate()?;
        let buffers = Memory::allocate(plan)?;
        let program = Program::compile(host, plan, &buffers)?;
        let memory = Memory::new(plan, buffers, program.code.variables());
        let counts = plan.loop_counts();
        for (number, launch) in numbered_launches(plan) {
            let parameters = &program.kernel(number).parameters;
            args::check_rounds(plan, launch, &counts[number - 1], parameters)
                .map_err(|error| in_launch(number, &launch.kernel, error.into()))?;
        }
        let mut session = Self {
            host: host.clone(),
            plan: plan.clone(),
            steps: plan.steps.as_slice().into(),
            program,
            memory,
            launches: HashMap::new(),
            record: Record::default(),
        };
        session.prepare()?;
        Ok(session)
    }

    fn prepare(&mut self) -> Result<(), DeviceError> {
        for (number, launch) in numbered_launches(&self.plan) {
            let kernel = self.program.kernel(number);
            let prepared = Prepared {
                range: NdRange::of(launch, kernel.required_group, kernel.subgroup)
                    .map_err(|problem| bad_launch(number, &launch.kernel, problem))?,
                arguments: self.pack(number, launch, &launch.args_with(&[]))?,
                chosen_groups: self
                    .launches
                    .get(&number)
                    .and_then(|old| old.chosen_groups.clone()),
            };
            self.launches.insert(number, prepared);
        }
        Ok(())
    }

    fn pack(
        &self,
        number: usize,
        launch: &Launch,
        given: &[Arg],
    ) -> Result<Arguments, DeviceError> {
        let (kernel, local) = (self.program.kernel(number), &self.program.local);
        arguments::pack(
            &self.plan,
            &self.memory.buffers,
            (given, launch.shared),
            kernel,
            local,
        )
        .map_err(|error| in_launch(number, &launch.kernel, error))
    }

    /// Changes the order of later runs, with no new compile. [`Mode::Fast`] has no order.
    pub fn set_order(&mut self, order: Order) {
        if let Mode::Check(current) | Mode::Trace(current) = &mut self.host.mode {
            *current = order;
        }
    }

    /// Runs only the groups with these ids of one launch, or with `None` all again. Launches are
    /// numbered as in [`Access::launch`]. An id outside the range makes the run fail.
    ///
    /// # Panics
    /// If no launch has this number.
    #[doc(hidden)]
    pub fn choose_groups(&mut self, launch: usize, groups: Option<Vec<[u64; 3]>>) {
        self.launches
            .get_mut(&launch)
            .expect("the number of a launch")
            .chosen_groups = groups;
    }

    /// The range of a launch, with the group size that the device chose if the plan states none.
    #[doc(hidden)]
    pub fn range(&self, launch: usize) -> Option<NdRange> {
        self.launches.get(&launch).map(|prepared| prepared.range)
    }

    /// The accesses to buffers since the last call, in order. Only [`Mode::Trace`] records any.
    pub fn take_trace(&mut self) -> Vec<Access> {
        let access = |event| match event {
            Event::Access(access) => Some(access),
            _ => None,
        };
        self.take_events().into_iter().filter_map(access).collect()
    }

    /// As [`take_trace`](Self::take_trace), with the launches, groups and barriers in between.
    #[doc(hidden)]
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.record.trace)
    }

    /// What kernels printed in the last run. [`Mode::Fast`] also writes it to standard output.
    pub fn printed(&self) -> &[u8] {
        &self.record.printed
    }

    fn buffer(&mut self, buffer: BufferId) -> Result<&mut Mapping, DeviceError> {
        self.memory
            .buffers
            .get_mut(buffer.0)
            .ok_or_else(|| DeviceError::BadPlan(format!("the plan has no buffer {}", buffer.0)))
    }

    fn launch(
        &mut self,
        (number, launch): (usize, &Launch),
        rounds: &[u64],
        start: Instant,
    ) -> Result<(), DeviceError> {
        let kernel = &launch.kernel;
        let of_round = match launch.formulas.is_empty() {
            true => None,
            false => Some(self.pack(number, launch, &launch.args_in(rounds)?)?),
        };
        let Prepared {
            range,
            arguments,
            chosen_groups,
        } = &self.launches[&number];
        if let Some(group) = chosen_groups
            .iter()
            .flatten()
            .find(|group| (0..3).any(|d| group[d] >= range.groups[d]))
        {
            return Err(bad_launch(
                number,
                kernel,
                format!("there is no group {group:?} among {:?}", range.groups),
            ));
        }
        let job = Job {
            number,
            host: &self.host,
            start,
            code: self.program.code.launch(number),
            memory: &self.memory,
            range,
            arguments: of_round.as_ref().unwrap_or(arguments),
            chosen_groups: chosen_groups.as_deref(),
        };
        run::launch(&job, &mut self.record).map_err(|problem| DeviceError::Kernel {
            launch: number,
            kernel: kernel.to_owned(),
            problem,
        })
    }

    fn fill(&mut self, buffer: BufferId, value: Number) {
        let ty = self.plan.buffers[buffer.0].ty;
        let bits = value.to_bits(ty).expect("a validated plan").to_le_bytes();
        self.memory.buffers[buffer.0].fill(&bits[..ty.size() as usize]);
    }

    fn copy(&mut self, from: BufferId, to: BufferId) {
        if let Ok([from, to]) = self.memory.buffers.get_disjoint_mut([from.0, to.0]) {
            to.bytes().copy_from_slice(from.bytes());
        }
    }
}

impl Session for HostSession {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<(), DeviceError> {
        let contents = self.buffer(buffer)?.bytes();
        if contents.len() != bytes.len() {
            return Err(DeviceError::BadPlan(format!(
                "a buffer of {} bytes cannot take {}",
                contents.len(),
                bytes.len()
            )));
        }
        contents.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, buffer: BufferId) -> Result<Vec<u8>, DeviceError> {
        Ok(self.buffer(buffer)?.bytes().to_vec())
    }

    fn set_scalar(&mut self, scalar: ScalarId, value: Number) -> Result<(), DeviceError> {
        let slot =
            self.plan.scalars.get_mut(scalar.0).ok_or_else(|| {
                DeviceError::BadPlan(format!("the plan has no scalar {}", scalar.0))
            })?;
        let old = std::mem::replace(&mut slot.value.number, value);
        self.prepare().or_else(|refusal| {
            self.plan.scalars[scalar.0].value.number = old;
            self.prepare().and(Err(refusal))
        })
    }

    fn run(&mut self) -> Result<Duration, DeviceError> {
        if let Some(Step::External { name, .. }) = self
            .plan
            .entries()
            .find(|step| matches!(step, Step::External { .. }))
        {
            return Err(DeviceError::unperformed(name));
        }
        self.run_with(&mut |_, _| Ok(()))
    }

    fn run_with(&mut self, external: &mut External<'_>) -> Result<Duration, DeviceError> {
        self.program.code.reset_variables();
        self.record.printed.clear();
        let (steps, start) = (self.steps.clone(), Instant::now());
        let outcome = walk(&steps, |number, step, rounds| {
            let name = match step {
                Step::Launch(launch) if launch.is_empty() => &launch.kernel,
                // A launch watches the clock itself.
                Step::Launch(launch) => return self.launch((number, launch), rounds, start),
                Step::Fill { buffer, value } => {
                    self.fill(*buffer, *value);
                    "fill"
                }
                Step::Copy { from, to } => {
                    self.copy(*from, *to);
                    "copy"
                }
                Step::External { name, .. } => {
                    external(name, self)?;
                    name
                }
                Step::Repeat { .. } => unreachable!("`walk` takes the loops"),
            };
            match self.host.time_limit {
                Some(limit) if start.elapsed() > limit => Err(DeviceError::Kernel {
                    launch: number,
                    kernel: name.to_owned(),
                    problem: format!("ran past the time limit of {limit:?}"),
                }),
                _ => Ok(()),
            }
        });
        let time = start.elapsed();
        if self.host.mode == Mode::Fast && !self.record.printed.is_empty() {
            // A closed output is no fault of the kernels, and `printed` still has the text.
            let _ = std::io::stdout().write_all(&self.record.printed);
        }
        outcome.map(|()| time)
    }
}
