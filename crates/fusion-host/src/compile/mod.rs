//! From a plan's sources to machine code for this processor.

mod builtins;
mod convergence;
mod edges;
mod entry;
mod flow;
mod guard;
mod kernel;
mod layout;
mod link;
mod optimize;
mod retarget;
mod symbols;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use fusion_llvm::{Context, Machine, Module, OptimizationLevel, Output, Value};
use fusion_plan::{Launch, Plan, Step};
use fusion_runtime::DeviceError;

pub(crate) use kernel::Kernel;

use crate::run::{self, Code, Facts, LocalLayout, Mapping};
use crate::term::{Call, Term};
use crate::{Host, Mode, bad_launch, library};

/// Enough to see what a kernel really uses, and to leave it as scalar code for the loop vectorizer.
const SIMPLIFY: &str =
    "always-inline,globaldce,function(sroa,early-cse,instsimplify,simplifycfg,adce)";

/// The compiled kernels of a plan.
pub(crate) struct Program {
    pub code: Code,
    /// The local variables of all kernels.
    pub local: LocalLayout,
    kernels: Vec<Kernel>,
    /// From a launch's number to its place in `kernels`.
    launched: HashMap<usize, usize>,
}

/// The launches, with their positions among the plan's entries, from 1.
pub(crate) fn numbered_launches(plan: &Plan) -> impl Iterator<Item = (usize, &Launch)> {
    (1..)
        .zip(plan.entries())
        .filter_map(|(number, step)| match step {
            Step::Launch(launch) => Some((number, launch)),
            _ => None,
        })
}

impl Program {
    pub fn compile(host: &Host, plan: &Plan, buffers: &[Mapping]) -> Result<Self, DeviceError> {
        thread_local! {
            /// Setting a backend up takes longer than compiling a small kernel.
            static MACHINES: [OnceCell<Machine>; 2] = const { [OnceCell::new(), OnceCell::new()] };
        }
        let fast = host.mode == Mode::Fast;
        MACHINES.with(|machines| {
            let slot = &machines[usize::from(fast)];
            let machine = match slot.get() {
                Some(machine) => machine,
                None => {
                    let made = Machine::host(if fast {
                        OptimizationLevel::Default
                    } else {
                        OptimizationLevel::None
                    })
                    .map_err(failed)?;
                    slot.get_or_init(|| made)
                }
            };
            Self::compile_with(machine, host, plan, buffers)
        })
    }

    fn compile_with(
        machine: &Machine,
        host: &Host,
        plan: &Plan,
        buffers: &[Mapping],
    ) -> Result<Self, DeviceError> {
        let (context, fast) = (Context::new(), host.mode == Mode::Fast);
        let link::Linked {
            module,
            dialect,
            functions,
            launched,
        } = link::link(&context, plan, buffers)?;
        let passes = |pipeline| module.run_passes(pipeline, Some(machine)).map_err(failed);
        let blame = |index: usize, problem: String| match numbered_launches(plan)
            .find(|(number, _)| launched[number] == index)
        {
            Some((number, launch)) => bad_launch(number, &launch.kernel, problem),
            None => DeviceError::BadPlan(problem),
        };
        let read = |(index, &function)| {
            Kernel::read(&module, dialect, function).map_err(|problem| blame(index, problem))
        };
        let kernels = functions
            .iter()
            .enumerate()
            .map(read)
            .collect::<Result<Vec<_>, _>>()?;

        retarget::forget_target(&module);
        edges::define(&module, dialect);
        module
            .run_passes(
                if fast {
                    "globaldce,function(sroa)"
                } else {
                    "globaldce"
                },
                None,
            )
            .map_err(failed)?;
        let refuse = |Refusal { function, problem }| {
            blame(
                functions
                    .iter()
                    .position(|kernel| kernel.with_callees().contains(&function))
                    .unwrap_or(usize::MAX),
                problem,
            )
        };
        let mut meetings = builtins::lower(&module, dialect).map_err(refuse)?;
        let local = retarget::place_local_variables(&module, dialect);
        if retarget::passes_opaque_values(&module) {
            (module.run_passes("always-inline,globaldce", None)).map_err(failed)?;
        }
        retarget::remove_opaque_values(&module).map_err(refuse)?;
        let entries = entry::Entries::add(&module, plan, fast, |number| {
            (functions[launched[&number]], &kernels[launched[&number]])
        });
        layout::keep(&module, machine, dialect);
        machine.adopt(&module);
        guard::add(&module, dialect, !fast, host.time_limit.is_some());
        retarget::list_variables(&module, !fast);
        module.verify().map_err(|error| {
            DeviceError::BadPlan(format!(
                "a builtin is declared with the wrong types: {error}"
            ))
        })?;

        if !meetings.is_empty() {
            retarget::forget_restrict(&module);
        }
        if fast {
            passes(SIMPLIFY)?;
        } else if !meetings.is_empty() {
            passes("always-inline")?;
        }
        convergence::number_meetings(&module, &mut meetings);
        let entries = entries.finish(&module, machine, fast).map_err(failed)?;
        if fast {
            optimize::run(&module, machine).map_err(failed)?;
        }
        let facts = Facts {
            dialect,
            meetings,
            private_bytes: retarget::private_bytes(&module),
        };
        let object = machine.emit(&module, Output::Object).map_err(failed)?;
        let imports: Vec<_> = run::imports().chain(library::imports()).collect();
        Ok(Self {
            code: Code::load(&object, &imports, &entries, facts).map_err(failed)?,
            local,
            kernels,
            launched,
        })
    }

    pub fn kernel(&self, launch: usize) -> &Kernel {
        &self.kernels[self.launched[&launch]]
    }
}

/// Something in a function that the device cannot run.
struct Refusal<'ctx> {
    function: fusion_llvm::Function<'ctx>,
    problem: String,
}

fn failed(error: fusion_llvm::Error) -> DeviceError {
    DeviceError::Failed(format!("cannot compile for the host: {error}"))
}

/// Lets `write` add code before an instruction, with the terms that dialects use.
fn insert_before(
    module: &Module,
    instruction: Value,
    write: impl for<'a> FnOnce(&'a Call<'a>, Term<'a>),
) {
    let (builder, meetings) = (module.build_before(instruction), RefCell::default());
    let call = Call::new(&builder, "", Vec::new(), instruction.ty(), &meetings);
    write(&call, call.term(instruction));
}
