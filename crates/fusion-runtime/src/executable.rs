//! A plan's kernels, built once and launched on any memory.

use std::sync::Arc;

use fusion_plan::symbol::{Name, best_fits, no_such_kernel};
use fusion_plan::{Arg, Launch, Number, Plan, Source, Step};

use crate::args::{self, Parameter};
use crate::driver::{Commands, Driver, Result, refuse_symbols};
use crate::memory::flaw_for_fused_code;
use crate::{DeviceError, Memory, walk};

/// A plan with its kernels built by a driver, but with no memory of its own.
pub struct Executable<D: Driver> {
    pub(crate) driver: D,
    pub(crate) plan: Plan,
    /// One for each of the plan's entries that is a launch, and `None` for the others.
    kernels: Vec<Option<(D::Kernel, Vec<Parameter>)>>,
    pub(crate) programs: Vec<Arc<D::Program>>,
}

/// Sources, each with what a driver has built from it.
pub type Programs<D> = Vec<(Source, Arc<<D as Commands>::Program>)>;

/// An [`Executable`] whose arguments have all been accepted, and of which nothing has run yet.
pub struct Ready<'a, D: Driver> {
    executable: &'a Executable<D>,
    binding: Binding<D>,
}

pub(crate) struct Binding<D: Driver> {
    pub buffers: Vec<Memory<D>>,
    /// Indexed like [`Executable::kernels`]. A launch that does nothing has none, and one with
    /// formulas gets new ones in each round.
    arguments: Vec<Option<D::Arguments>>,
}

impl<D: Driver> Executable<D> {
    /// Builds the plan's sources and finds its kernels.
    pub fn new(driver: &D, plan: &Plan) -> Result<Self> {
        Self::sharing(driver, plan, &mut Vec::new())
    }

    /// Like [`Executable::new`], but a source that is among the `built` ones is not built again, so
    /// that its variables are shared. The others are added there.
    #[doc(hidden)]
    pub fn sharing(driver: &D, plan: &Plan, built: &mut Programs<D>) -> Result<Self> {
        plan.validate()?;
        // If fusing dropped every launch, the code has no kernel, and drivers need not accept that.
        let is_needed = plan.target.is_none() || plan.launches().next().is_some();
        let mut programs = Vec::new();
        for source in plan.sources.iter().filter(|_| is_needed) {
            // Equal sources of one plan each have their own variables.
            let is_free = |it: &Arc<_>| !programs.iter().any(|own| Arc::ptr_eq(own, it));
            let known = built
                .iter()
                .find(|(it, program)| it == source && is_free(program));
            if let Some((_, program)) = known {
                programs.push(program.clone());
                continue;
            }
            let within =
                |error: DeviceError| error.within(format_args!("source `{}`", source.name));
            let program = Arc::new(driver.build(source).map_err(within)?);
            built.push((source.clone(), program.clone()));
            programs.push(program);
        }
        let counts = plan.loop_counts();
        let kernels = for_launches(plan, |index, launch| {
            let (program, symbol) = find::<D>(&programs, launch)?;
            let (kernel, parameters) = driver.kernel(program, symbol, launch)?;
            args::check_rounds(plan, launch, &counts[index], &parameters)?;
            Ok(Some((kernel, parameters)))
        })?;
        Ok(Self {
            driver: driver.clone(),
            plan: plan.clone(),
            kernels,
            programs,
        })
    }

    /// Gives a value to each of the plan's scalars and memory to each of its buffers, in order.
    /// A fused plan's proofs count on buffers that are aligned and apart, so it refuses others.
    pub fn bind(&mut self, scalars: &[Number], buffers: Vec<Memory<D>>) -> Result<Ready<'_, D>> {
        if scalars.len() != self.plan.scalars.len() || buffers.len() != self.plan.buffers.len() {
            let (scalars, buffers) = (self.plan.scalars.len(), self.plan.buffers.len());
            return Err(DeviceError::BadPlan(format!(
                "the plan has {scalars} scalars and {buffers} buffers"
            )));
        }
        for (buffer, memory) in self.plan.buffers.iter().zip(&buffers) {
            check_size(buffer, memory.size())?;
        }
        if self.plan.target.is_some()
            && let Some(flaw) = flaw_for_fused_code(&self.plan, &buffers)
        {
            return Err(DeviceError::BadPlan(flaw));
        }
        self.refuse_externals()?;
        refuse_symbols(&self.plan, "other memory cannot be")?;
        for (scalar, number) in self.plan.scalars.iter_mut().zip(scalars) {
            scalar.value.number = *number;
        }
        let binding = self.binding(buffers)?;
        Ok(Ready {
            executable: self,
            binding,
        })
    }

    pub(crate) fn refuse_externals(&self) -> Result<()> {
        self.plan.entries().try_for_each(|step| match step {
            Step::External { name, .. } => Err(DeviceError::unperformed(name)),
            _ => Ok(()),
        })
    }

    pub(crate) fn binding(&self, buffers: Vec<Memory<D>>) -> Result<Binding<D>> {
        let arguments = for_launches(&self.plan, |index, launch| {
            let (kernel, parameters) = self.kernels[index]
                .as_ref()
                .expect("each launch has a kernel");
            let bound = |given: &[Arg]| args::bind(&self.plan, given, parameters);
            if launch.is_empty() {
                bound(&launch.args_with(&[]))?;
                return Ok(None);
            }
            if launch.formulas.is_empty() {
                return (self.driver.bind(kernel, bound(&launch.args)?, &buffers)).map(Some);
            }
            let given = least_aligned(&self.plan, launch);
            self.driver
                .bind(kernel, bound(&given)?, &buffers)
                .map(|_| None)
        })?;
        Ok(Binding { buffers, arguments })
    }

    /// Queues one step in one round, unless it is the caller's to perform.
    pub(crate) fn enqueue(
        &self,
        binding: &Binding<D>,
        number: usize,
        step: &Step,
        rounds: &[u64],
    ) -> Result<()> {
        let Binding { buffers, arguments } = binding;
        let bind_and_launch = |launch: &Launch, kernel, parameters| {
            let bound = args::bind(&self.plan, &launch.args_in(rounds)?, parameters)?;
            (self.driver).launch(kernel, &self.driver.bind(kernel, bound, buffers)?)
        };
        let queued = match (step, &self.kernels[number - 1], &arguments[number - 1]) {
            (_, Some((kernel, _)), Some(arguments)) => self.driver.launch(kernel, arguments),
            (Step::Launch(launch), Some((kernel, parameters)), None) if !launch.is_empty() => {
                bind_and_launch(launch, kernel, parameters)
            }
            (Step::Fill { buffer, value }, ..) => {
                let ty = self.plan.buffers[buffer.0].ty;
                let bits = value.to_bits(ty).expect("the plan was validated");
                self.driver.fill(
                    &buffers[buffer.0],
                    &bits.to_le_bytes()[..ty.size() as usize],
                )
            }
            (Step::Copy { from, to }, ..) => self.driver.copy(&buffers[from.0], &buffers[to.0]),
            _ => Ok(()),
        };
        queued.map_err(|error| in_step(error, number, step))
    }
}

impl<D: Driver> Ready<'_, D> {
    /// Queues every step, and returns without waiting for them.
    pub fn enqueue(self) -> Result<()> {
        walk(&self.executable.plan.steps, |number, step, rounds| {
            self.executable.enqueue(&self.binding, number, step, rounds)
        })
    }
}

/// Arguments that a driver refuses if it would refuse the views of some round as misaligned.
fn least_aligned(plan: &Plan, launch: &Launch) -> Vec<Arg> {
    let mut values = vec![0; launch.formulas.len()];
    let mut open: Vec<_> = launch.args.iter().collect();
    while let Some(arg) = open.pop() {
        match (arg, launch.formula_of(arg)) {
            (Arg::Fields(fields), _) => open.extend(fields),
            (Arg::Buffer { buffer, .. }, Some(index)) => {
                let divisor = launch.formulas[index].term.divisor();
                if divisor < plan.buffers[buffer.0].elements().into() {
                    values[index] = divisor as i128;
                }
            }
            _ => {}
        }
    }
    launch.args_with(&values)
}

pub(crate) fn check_size(buffer: &fusion_plan::Buffer, bytes: u64) -> Result<()> {
    if bytes != buffer.bytes() {
        let (name, wanted) = (&buffer.name, buffer.bytes());
        return Err(DeviceError::BadPlan(format!(
            "buffer `{name}` has {wanted} bytes, not {bytes}"
        )));
    }
    Ok(())
}

/// One item for each entry: what `make` gives for a launch and its index, or else `None`.
fn for_launches<T>(
    plan: &Plan,
    make: impl Fn(usize, &Launch) -> Result<Option<T>>,
) -> Result<Vec<Option<T>>> {
    let item = |(index, step): (usize, &Step)| match step {
        Step::Launch(launch) => {
            make(index, launch).map_err(|error| in_step(error, index + 1, step))
        }
        _ => Ok(None),
    };
    plan.entries().enumerate().map(item).collect()
}

fn in_step(error: DeviceError, number: usize, step: &Step) -> DeviceError {
    match step {
        Step::Launch(launch) => error.within(format_args!("launch {number} (`{}`)", launch.kernel)),
        _ => error.within(format_args!("launch {number}")),
    }
}

/// The kernel that a launch names, by its symbol or else by its demangled name.
fn find<'a, D: Driver>(
    programs: &'a [Arc<D::Program>],
    launch: &Launch,
) -> Result<(&'a D::Program, &'a str)> {
    let searched = launch
        .source
        .map_or(programs, |source| &programs[source.0..=source.0]);
    let kernels: Vec<_> = searched
        .iter()
        .flat_map(|program| {
            D::symbols(program)
                .into_iter()
                .map(move |symbol| (&**program, symbol))
        })
        .collect();
    let mut found: Vec<_> = kernels
        .iter()
        .filter(|(_, symbol)| *symbol == launch.kernel)
        .collect();
    if found.is_empty() {
        found = best_fits(&kernels, |(_, symbol)| Name::of(symbol).fit(&launch.kernel));
    }
    match found[..] {
        [&kernel] => Ok(kernel),
        [] => {
            let symbols = kernels.iter().map(|(_, symbol)| symbol);
            Err(DeviceError::BadPlan(no_such_kernel(
                &launch.kernel,
                symbols,
            )))
        }
        _ => Err(DeviceError::BadPlan(
            "several kernels have this name; use the symbol, or pick one with `source`".into(),
        )),
    }
}
