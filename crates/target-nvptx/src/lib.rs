//! The NVIDIA backend of kfuse: PTX for the CUDA driver.
//!
//! Linking this crate registers [`Nvptx`]. An architecture is a compute capability, such as `sm_90`.

mod access;
mod addresses;
mod arch;
mod assembly;
mod atomics;
mod attributes;
mod builtins;
mod choice;
mod copies;
mod declarations;
mod dependents;
mod emit;
mod lower;
mod math;
mod plain;
mod raise;
mod stores;
mod syntax;
mod toolkit;
mod usage;
mod version;

use std::ffi::OsString;

use fusion_core::poison::{IntegerEdges, Shift, ZeroDivisor};
use fusion_core::{
    ArchChoice, ArchRequest, Effect, Error, Language, Limits, NdRange, Spaces, SubGroupQuery,
    Target, TargetRegistration, Tool, Treatment, Tuning, backend, opencl,
};
use fusion_llvm::{CallingConvention, Function, Machine, Module, Value};

// For the `kfuse` command, and no promise to anyone else.
#[doc(hidden)]
pub use usage::{Usage, ptxas, usage};

/// The `nvptx` target.
#[derive(Clone, Copy, Debug)]
pub struct Nvptx;

inventory::submit!(TargetRegistration(&Nvptx));

/// Makes a finished module what [`Target::emit`] gives to `llc`, so that tests can run that.
#[doc(hidden)]
pub fn complete(module: &Module, arch: &str) -> Result<(), Error> {
    emit::complete(module, &Nvptx.machine(arch)?, arch)
}

impl Target for Nvptx {
    fn name(&self) -> &'static str {
        "nvptx"
    }

    fn accepts(&self, triple: &str) -> bool {
        triple.starts_with("nvptx")
    }

    fn default_arch(&self) -> &'static str {
        arch::DEFAULT
    }

    fn choose_arch(&self, request: &ArchRequest) -> Result<ArchChoice, Error> {
        choice::choose(request)
    }

    fn extension(&self) -> &'static str {
        "ptx"
    }

    fn machine(&self, arch: &str) -> Result<Machine, Error> {
        Ok(Machine::new(arch::TRIPLE, arch, arch::features(arch)?)?)
    }

    fn spaces(&self) -> Spaces {
        arch::SPACES
    }

    fn limits(&self, _arch: &str) -> Limits {
        arch::LIMITS
    }

    fn tuning(&self) -> Tuning {
        Tuning::WidenAccesses
    }

    fn allow_all_registers(&self, kernel: Function) {
        attributes::allow_all_registers(kernel);
    }

    fn clang_arguments(&self, language: Language, arch: &str) -> Option<Vec<OsString>> {
        let features = arch::features(arch).ok()?;
        let newest = version::Version::NEWEST.feature();
        let arguments = match language {
            Language::OpenCl => format!(
                "--target=nvptx64--nvidiacl -march={arch} -Xclang -target-feature -Xclang {features}"
            ),
            Language::Cuda => format!(
                "--cuda-device-only --cuda-gpu-arch={arch} --cuda-feature={features} \
                 -Xclang -target-feature -Xclang {newest} -nogpuinc -nogpulib"
            ),
            _ => return None,
        };
        Some(arguments.split(' ').map(OsString::from).collect())
    }

    fn tools(&self) -> Vec<Tool> {
        vec![emit::LLC.tool(), math::libclc(), math::libdevice()]
    }

    fn prepare(&self, module: &Module, arch: &str) -> Result<(), Error> {
        attributes::read_annotations(module);
        module.erase_named_metadata("nvvmir.version");
        raise::answer_reflection(module, arch);
        version::remember(module);
        atomics::read_scope_marks(module);
        access::remember_qualifiers(module);
        declarations::pin_shared(module);
        backend::prepare(self, module, arch, &[])
    }

    fn required_group(&self, kernel: Function) -> Option<[u64; 3]> {
        attributes::required_group(kernel).or_else(|| opencl::group_size(kernel))
    }

    fn treatment(&self, key: &str, value: &str) -> Option<Treatment> {
        attributes::treatment(key, value)
    }

    fn integer_edges(&self) -> IntegerEdges {
        IntegerEdges {
            shift: Shift::Clamps,
            zero_divisor: ZeroDivisor::GivesAllOnes,
        }
    }

    fn raise<'ctx>(&self, module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
        raise::raise(module, function);
        addresses::recover(module, function)
    }

    fn effect(&self, call: Value) -> Effect {
        builtins::effect(call)
    }

    fn subgroup_query(&self, call: Value) -> Option<SubGroupQuery> {
        builtins::subgroup_query(call)
    }

    fn asked_space(&self, call: Value) -> Option<u32> {
        builtins::asked_space(call)
    }

    fn confine<'ctx>(&self, module: &Module<'ctx>, kernel: Function<'ctx>) {
        dependents::forget(kernel);
        copies::wait_at_end(module, kernel);
    }

    fn mark_kernel<'ctx>(
        &self,
        _module: &Module<'ctx>,
        kernel: Function<'ctx>,
        range: &NdRange,
        subgroup: Option<u32>,
    ) -> Result<(), Error> {
        kernel.set_convention(CallingConvention::PTX_KERNEL);
        attributes::state_group(kernel, range);
        opencl::state_sizes(kernel, range, subgroup)
    }

    fn lower<'ctx>(
        &self,
        module: &Module<'ctx>,
        function: Function<'ctx>,
        range: Option<&NdRange>,
    ) -> Result<(), Error> {
        backend::lower(module, function, range, &lower::Hardware);
        copies::lower(module, function);
        Ok(())
    }

    fn finish(&self, module: &Module, arch: &str) -> Result<(), Error> {
        self.machine(arch)?.adopt(module);
        opencl::lower_copies(self, module)?;
        opencl::lower_space_casts(module, arch::SPACES, lower::cast_if_in);
        opencl::lower_group_functions(self, module, &lower::Hardware)?;
        for function in module.definitions() {
            declarations::scope(module, function)?;
        }
        backend::prune(module);
        Ok(())
    }

    fn expect_emit(&self, arch: &str) {
        emit::expect(arch);
    }

    fn emit(&self, module: Module, arch: &str) -> Result<Vec<u8>, Error> {
        choice::refuse_specific(&module, arch)?;
        emit::emit(&module, &self.machine(arch)?, arch)
    }
}
