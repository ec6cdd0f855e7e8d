//! Judges fused plans against the OpenCL driver's own build of their sources.

use std::time::Duration;

use anyhow::{Result, bail};
use fusion_frontend::Program;
use fusion_host::{Host, Mode, Order};
use fusion_llvm::{Context, Module};
use fusion_plan::{Launch, Number, Plan, Source, SourceKind, Step};
use fusion_runtime::OpenCl;
use fusion_schedule::{Compiled, Fault};

use super::batch::{self, Outputs};
use super::case::Case;
use super::known::Known;
use crate::random::PtxMode;
use crate::random::backend::{self, TargetAbi};
use crate::random::fuzz::oracle::{Failure, FailureKind, attempt};

/// Cases that are built together, and what the driver makes of them as written.
pub struct Reference<'a> {
    cases: &'a [Case],
    sources: Vec<Source>,
    driver: OpenCl,
    outputs: Vec<Outputs>,
}

impl<'a> Reference<'a> {
    pub fn record(cases: &'a [Case]) -> Result<Self, Failure> {
        attempt(FailureKind::Reference, || {
            let (driver, sources) = (OpenCl::open(0)?, batch::sources(cases)?);
            let plans: Vec<_> = cases.iter().map(|case| (case, &case.plan)).collect();
            Ok(Self {
                outputs: batch::run(&driver, sources.clone(), &plans)?,
                cases,
                sources,
                driver,
            })
        })
    }

    /// Fails where the driver gives what the language, as we read it, does not allow.
    pub fn confirm(&self, index: usize) -> Result<(), Failure> {
        let outputs = &self.outputs[index];
        attempt(FailureKind::Reference, || {
            self.compare(index, outputs, "the driver's own build", |known, _| known)
        })
    }

    /// Fuses each case on its own. The IR runs on `host`. SPIR-V runs on the driver too, and the final
    /// PTX on `host` if that is asked for.
    pub fn judge(
        &self,
        backend: &TargetAbi,
        fault: Option<Fault>,
    ) -> Result<Vec<Result<Compiled, Failure>>, Failure> {
        let (context, target, arch) = (Context::new(), backend.target, backend.arch);
        let load = || Ok(Program::load(&context, &self.sources, target, arch)?);
        let program = attempt(FailureKind::Compile, load)?;
        // Each case gets a copy of the module, most of which would be line tables.
        program.module().strip_debug_info();
        let (program, plans) = match backend.ptx {
            Some(PtxMode::RoundTrip) => {
                attempt(FailureKind::Compile, || self.through_ptx(&program, backend))?
            }
            _ => (
                program,
                self.cases.iter().map(|it| it.plan.clone()).collect(),
            ),
        };
        let is_final = backend.ptx == Some(PtxMode::Final);
        let is_native = is_final || target.extension() == SourceKind::SpirV.extension();
        let mode = match fault {
            // Its code may leave its buffers, which only a checked run survives.
            Some(Fault::ShiftIndexMap) => Mode::Check(Order::Forward),
            // The host optimizes, as a vendor's compiler would, and so makes use of what is undefined.
            _ => Mode::Fast,
        };
        let mut modules = Vec::new();
        let mut outcomes: Vec<_> = (0..self.cases.len())
            .map(|index| {
                let mut options = self.options(index, backend);
                options.fault = fault;
                let fuse = || fuse(&program, &plans[index], index, &options);
                let (compiled, module) = attempt(FailureKind::Compile, fuse)?;
                if !is_final {
                    self.on_host(index, &compiled, &module, mode)?;
                }
                // Code that is known to be wrong could take the process with it on the driver.
                modules.extend(is_native.then_some(module));
                Ok(compiled)
            })
            .collect();

        let mut modules = modules.into_iter();
        let Some(joined) = modules.next() else {
            return Ok(outcomes);
        };
        let code = attempt(FailureKind::Compile, || {
            modules.try_for_each(|module| joined.link(module))?;
            Ok(target.emit(joined, arch)?)
        })?;
        let (indices, plans): (Vec<_>, Vec<_>) = (outcomes.iter().enumerate())
            .filter_map(|(index, it)| Some((index, (&self.cases[index], &it.as_ref().ok()?.plan))))
            .unzip();
        let run = || match is_final {
            true => batch::run(
                &host(Mode::Check(Order::Forward)),
                vec![backend::interpreted(&code)?],
                &plans,
            ),
            false => {
                let sources = vec![Source::from_memory("fused", SourceKind::SpirV, code)];
                batch::run(&self.driver, sources, &plans)
            }
        };
        let device = if is_final {
            "host, as PTX"
        } else {
            "the driver"
        };
        for (index, outputs) in indices.into_iter().zip(attempt(FailureKind::Run, run)?) {
            if let Err(failure) = self.check(index, &outputs, device) {
                outcomes[index] = Err(failure);
            }
        }
        Ok(outcomes)
    }

    fn options<'b>(&self, index: usize, backend: &'b TargetAbi) -> fusion_schedule::Options<'b> {
        let mut options = fusion_schedule::Options::new(backend.target, backend.arch);
        self.cases[index].hardware.configure(&mut options);
        options
    }

    /// The PTX of all cases, unfused, as a program, and each case's plan for that.
    fn through_ptx<'ctx>(
        &self,
        program: &Program<'ctx>,
        backend: &TargetAbi,
    ) -> Result<(Program<'ctx>, Vec<Plan>)> {
        let (context, target, arch) = (program.module().context(), backend.target, backend.arch);
        let (joined, mut plans) = (Module::new(context, "unfused"), Vec::new());
        for (index, case) in self.cases.iter().enumerate() {
            let mut options = self.options(index, backend);
            options.fuse = false;
            let (compiled, module) = fuse(program, &case.plan, index, &options)?;
            joined.link(module)?;
            plans.push(compiled.plan);
        }
        let ptx = Source::from_memory("unfused", SourceKind::Ptx, target.emit(joined, arch)?);
        plans
            .iter_mut()
            .for_each(|it| it.sources = vec![ptx.clone()]);
        Ok((Program::load(context, &[ptx], target, arch)?, plans))
    }

    fn on_host(
        &self,
        index: usize,
        compiled: &Compiled,
        module: &Module,
        mode: Mode,
    ) -> Result<(), Failure> {
        let sources = vec![backend::source(&module.to_string())];
        let run = || {
            batch::run(
                &host(mode),
                sources,
                &[(&self.cases[index], &compiled.plan)],
            )
        };
        self.check(index, &attempt(FailureKind::Run, run)?[0], "host")
    }

    fn check(&self, index: usize, outputs: &Outputs, device: &str) -> Result<(), Failure> {
        let wanted = |known, drivers| match known {
            Known::Exact(_) => Known::Exact(drivers),
            inexact => inexact,
        };
        attempt(FailureKind::Results, || {
            self.compare(index, outputs, device, wanted)
        })
    }

    /// `wanted` is given what is known of an element, and the driver's value.
    fn compare(
        &self,
        index: usize,
        outputs: &Outputs,
        device: &str,
        wanted: impl Fn(Known, Number) -> Known,
    ) -> Result<()> {
        let case = &self.cases[index];
        for (id, buffer) in case.plan.buffers.iter().enumerate() {
            let (name, size) = (&buffer.name, buffer.ty.size() as usize);
            for (element, &known) in case.results[id].iter().enumerate() {
                let read = |outputs: &Outputs| {
                    let mut bits = [0; 8];
                    bits[..size].copy_from_slice(outputs[id].as_ref()?.chunks(size).nth(element)?);
                    Some(Number::from_bits(u64::from_le_bytes(bits), buffer.ty))
                };
                let (Some(found), Some(drivers)) = (read(outputs), read(&self.outputs[index]))
                else {
                    bail!("{name}[{element}] is missing");
                };
                let wanted = wanted(known, drivers);
                if !wanted.admits(found) {
                    bail!("{name}[{element}] is {found} on {device}, not {wanted}");
                }
            }
        }
        Ok(())
    }
}

fn host(mode: Mode) -> Host {
    let mut host = Host::new(mode);
    host.time_limit = Some(Duration::from_secs(60));
    host
}

/// What `kfuse fuse` gives, with kernels whose names differ from those of other cases.
fn fuse<'ctx>(
    program: &Program<'ctx>,
    plan: &Plan,
    index: usize,
    options: &fusion_schedule::Options,
) -> Result<(Compiled, Module<'ctx>)> {
    let module = program.module().duplicate();
    let find = |launch: &Launch| {
        let kernel = program.kernel(launch).map_err(|error| error.to_string())?;
        Ok(module.function(&kernel.name()).expect("a whole copy"))
    };
    let mut compiled = fusion_schedule::compile(&module, plan, &find, options)?;
    module.verify()?;
    for step in &mut compiled.plan.steps {
        if let Step::Launch(launch) = step {
            let name = format!("{}_{index}", launch.kernel);
            // Two launches may share a kernel.
            if let Some(kernel) = module.function(&launch.kernel) {
                kernel.value().set_name(&name);
            }
            launch.kernel = name;
        }
    }
    Ok((compiled, module))
}
