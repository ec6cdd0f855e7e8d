//! From a plan and the code of its kernels to the fused plan and its code.

use fusion_core::{Profile, Target};
use fusion_llvm::{Function, Module};
use fusion_plan::{Buffer, Launch, Plan};

use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Program;
use crate::instance::{self, Instance};
use crate::labels::Labels;
use crate::{Cause, EntryId, Error, Report, explain, realize, search};

/// How to compile a plan.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Options<'a> {
    /// The backend that the module is for.
    pub target: &'a dyn Target,
    /// Its architecture.
    pub arch: &'a str,
    /// The device to schedule and tune for.
    pub profile: Profile,
    /// With `false`, each entry is specialized just the same, and stays one launch.
    pub fuse: bool,
    /// Lets floating-point operations contract and reassociate across former kernel boundaries.
    pub fast_math: bool,
    /// For the report: the first entry of each loop that was [unrolled](crate::Unrolled).
    pub unrolled: &'a [EntryId],
    /// A mistake to make on purpose.
    #[cfg(feature = "faults")]
    pub fault: Option<crate::Fault>,
    /// The target's limits. Tighter ones have a small plan scheduled as a large one is.
    #[cfg(feature = "faults")]
    pub limits: fusion_core::Limits,
}

impl<'a> Options<'a> {
    /// Fuses, and keeps rounding as it is.
    pub fn new(target: &'a dyn Target, arch: &'a str) -> Self {
        Self {
            target,
            arch,
            profile: target.profile(arch),
            fuse: true,
            fast_math: false,
            unrolled: &[],
            #[cfg(feature = "faults")]
            fault: None,
            #[cfg(feature = "faults")]
            limits: target.limits(arch),
        }
    }
}

/// A fused plan, and why it is as it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// It has no sources yet: the module is its one source.
    pub plan: Plan,
    /// Every decision.
    pub report: Report,
    /// For each of the report's launches, where its stages run.
    #[cfg(feature = "faults")]
    pub placements: Vec<Vec<crate::Placement>>,
    /// The moves that the fused plan shows.
    #[cfg(feature = "faults")]
    pub moves: std::collections::BTreeSet<crate::Move>,
}

/// Fuses a valid plan. `module` holds its prepared sources, in which `find_kernel` finds the kernel
/// of a launch. Afterwards it holds only the fused kernels, lowered and finished.
pub fn compile<'ctx>(
    module: &Module<'ctx>,
    plan: &Plan,
    find_kernel: &dyn Fn(&Launch) -> Result<Function<'ctx>, String>,
    options: &Options,
) -> Result<Compiled, Error> {
    let mut cx = Compilation {
        module,
        plan,
        steps: plan.entries().collect(),
        labels: Labels::new(plan),
        variables: Default::default(),
        round_values: Vec::new(),
        unwritten: Default::default(),
        target: options.target,
        machine: options.target.machine(options.arch)?,
        #[cfg(not(feature = "faults"))]
        limits: options.target.limits(options.arch),
        #[cfg(feature = "faults")]
        limits: options.limits,
        profile: options.profile,
        largest_buffer: plan.buffers.iter().map(Buffer::bytes).max().unwrap_or(0),
        prover: Default::default(),
        remapped: Default::default(),
        instances: Default::default(),
        fuses: options.fuse,
        fast_math: options.fast_math,
        #[cfg(feature = "faults")]
        fault: options.fault,
        #[cfg(feature = "faults")]
        moves: Default::default(),
    };
    let specialized = instance::specialize(&cx, find_kernel)?;
    cx.variables = module
        .globals()
        .into_iter()
        .filter(|it| !it.is_constant())
        .collect();
    cx.round_values.clone_from(&specialized.round_values);
    let program = Program::new(&cx, &specialized)?;
    cx.unwritten = program.unwritten(&cx);
    let mut schedule = search::search(&cx, &program)?;
    let unrolled = options.unrolled.iter();
    (schedule.findings).extend(unrolled.map(|&entry| Finding::new(Cause::Unrolled, [entry])));

    let kept = program.kept_buffers(&cx, &schedule.buffers());
    // Realizing deletes the variables that no kernel needs, and the report may name them.
    let mut report = explain::report(&cx, &program, &schedule, &kept);
    let catalog = Instance::catalog(specialized.entries.into_iter().flatten().map(|it| it.0));
    let (plan, launches) = realize::realize(
        &cx,
        options.arch,
        &schedule,
        &catalog,
        &kept,
        &specialized.scalars,
    )?;
    report.launches = launches;
    Ok(Compiled {
        plan,
        report,
        #[cfg(feature = "faults")]
        placements: schedule.kernels().map(|it| it.placements()).collect(),
        #[cfg(feature = "faults")]
        moves: &cx.moves.take() | &schedule.moves(&catalog),
    })
}
