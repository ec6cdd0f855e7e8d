//! The SPIR-V backend of kfuse: OpenCL kernels with 64-bit addresses.
//!
//! Linking this crate registers [`Spirv`]. An architecture is a SPIR-V version, such as `v1.4`,
//! with what is known of the device's floats: `v1.2:fp64-`.

mod arch;
mod builtins;
mod capabilities;
mod drivers;
mod emit;
mod halves;
mod initializers;
mod legalize;
mod lower;
mod modes;
mod raise;
mod spell;

use std::ffi::OsString;

use fusion_core::{
    ArchChoice, ArchRequest, Effect, Error, Language, Limits, NdRange, Spaces, SubGroupQuery,
    Target, TargetRegistration, Tool, Treatment, Tuning, backend, opencl,
};
use fusion_llvm::{CallingConvention, Function, Machine, Module, Value};

use crate::arch::Arch;

/// The `spirv` target.
#[derive(Clone, Copy, Debug)]
pub struct Spirv;

inventory::submit!(TargetRegistration(&Spirv));

impl Target for Spirv {
    fn name(&self) -> &'static str {
        "spirv"
    }

    fn accepts(&self, triple: &str) -> bool {
        // Plain `spirv` is for shaders.
        ["spir-", "spir64", "spirv32", "spirv64"]
            .iter()
            .any(|start| format!("{triple}-").starts_with(start))
    }

    fn default_arch(&self) -> &'static str {
        arch::DEFAULT
    }

    fn choose_arch(&self, request: &ArchRequest) -> Result<ArchChoice, Error> {
        arch::choose(request)
    }

    fn extension(&self) -> &'static str {
        "spv"
    }

    fn machine(&self, arch: &str) -> Result<Machine, Error> {
        Ok(Machine::new(&Arch::parse(arch)?.triple(), "", "")?)
    }

    fn spaces(&self) -> Spaces {
        arch::SPACES
    }

    fn limits(&self, _arch: &str) -> Limits {
        arch::LIMITS
    }

    fn tuning(&self) -> Tuning {
        Tuning::SplitEdges
    }

    fn clang_arguments(&self, language: Language, arch: &str) -> Option<Vec<OsString>> {
        let arguments = Arch::parse(arch).ok()?.clang_arguments().into_iter();
        (language == Language::OpenCl).then(|| arguments.map(OsString::from).collect())
    }

    fn tools(&self) -> Vec<Tool> {
        vec![emit::LLC.tool()]
    }

    fn prepare(&self, module: &Module, arch: &str) -> Result<(), Error> {
        backend::prepare(self, module, arch, &[])?;
        raise::prepare(module)
    }

    fn treatment(&self, key: &str, _value: &str) -> Option<Treatment> {
        modes::treatment(key)
    }

    fn raise<'ctx>(&self, module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
        raise::raise(module, function)
    }

    fn effect(&self, call: Value) -> Effect {
        builtins::effect(call)
    }

    fn subgroup_query(&self, call: Value) -> Option<SubGroupQuery> {
        builtins::subgroup_query(call)
    }

    fn asked_space(&self, call: Value) -> Option<u32> {
        if opencl::declared_symbol(call)?.starts_with("llvm.spv.generic.cast.to.ptr.explicit") {
            return call.ty().address_space();
        }
        opencl::asked_space(call, arch::SPACES)
    }

    fn mark_kernel<'ctx>(
        &self,
        _module: &Module<'ctx>,
        kernel: Function<'ctx>,
        range: &NdRange,
        subgroup: Option<u32>,
    ) -> Result<(), Error> {
        kernel.set_convention(CallingConvention::SPIR_KERNEL);
        opencl::state_sizes(kernel, range, subgroup)
    }

    fn lower<'ctx>(
        &self,
        module: &Module<'ctx>,
        function: Function<'ctx>,
        range: Option<&NdRange>,
    ) -> Result<(), Error> {
        backend::lower(module, function, range, &lower::Builtins);
        Ok(())
    }

    fn finish(&self, module: &Module, arch: &str) -> Result<(), Error> {
        self.machine(arch)?.adopt(module);
        opencl::lower_copies(self, module)?;
        opencl::lower_space_casts(module, arch::SPACES, lower::cast_if_in);
        let has_fp16 = Arch::parse(arch)?.fp16 == Some(true);
        for function in module.definitions() {
            halves::lower(module, function, has_fp16);
            capabilities::avoid_generic_pointers(module, function);
        }
        legalize::legalize(module)?;
        lower::state_contraction(module);
        modes::state(module);
        backend::prune(module);
        Ok(())
    }

    fn expect_emit(&self, arch: &str) {
        if let Ok(arch) = Arch::parse(arch) {
            emit::expect(&arch);
        }
    }

    fn emit(&self, module: Module, arch: &str) -> Result<Vec<u8>, Error> {
        emit::emit(&module, &Arch::parse(arch)?)
    }
}
