//! The NVIDIA backend of kfuse: PTX for the CUDA driver.
//!
//! Linking this crate registers [`Nvptx`]. An architecture is a compute capability, such as `sm_90`.

mod arch;
mod assembly;
mod builtins;
mod emit;
mod lower;
mod raise;

use std::ffi::OsString;

use fusion_core::{
    Effect, Error, Language, Limits, NdRange, Spaces, SubGroupQuery, Target, TargetRegistration,
    Tool, Tuning, backend, opencl,
};
use fusion_llvm::{CallingConvention, Function, Machine, Module, Place, Value};

/// The `nvptx` target.
#[derive(Clone, Copy, Debug)]
pub struct Nvptx;

inventory::submit!(TargetRegistration(&Nvptx));

const REQUIRED_GROUP: &str = "nvvm.reqntid";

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

    fn clang_arguments(&self, language: Language, arch: &str) -> Option<Vec<OsString>> {
        let features = arch::features(arch).ok()?;
        let arguments = match language {
            Language::OpenCl => format!(
                "--target=nvptx64--nvidiacl -march={arch} -Xclang -target-feature -Xclang {features}"
            ),
            Language::Cuda => format!(
                "--cuda-device-only --cuda-gpu-arch={arch} --cuda-feature={features} -nogpuinc -nogpulib"
            ),
            _ => return None,
        };
        Some(arguments.split(' ').map(OsString::from).collect())
    }

    fn tools(&self) -> Vec<Tool> {
        vec![emit::LLC.tool(), emit::libclc(), emit::libdevice()]
    }

    fn prepare(&self, module: &Module, arch: &str) -> Result<(), Error> {
        // Reading has turned the annotations that matter into attributes.
        module.erase_named_metadata("nvvm.annotations");
        module.erase_named_metadata("nvvmir.version");
        raise::answer_reflection(module, arch);
        backend::prepare(self, module, arch, &[])
    }

    fn required_group(&self, kernel: Function) -> Option<[u64; 3]> {
        let Some(list) = kernel.attributes(Place::Function).string(REQUIRED_GROUP) else {
            return opencl::group_size(kernel);
        };
        let mut sizes = list.split(',').map(|size| size.trim().parse().ok());
        Some([(); 3].map(|()| sizes.next().flatten().unwrap_or(1)))
    }

    fn raise<'ctx>(&self, module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
        raise::raise(module, function);
        Ok(())
    }

    fn effect(&self, call: Value) -> Effect {
        builtins::effect(call)
    }

    fn subgroup_query(&self, call: Value) -> Option<SubGroupQuery> {
        builtins::subgroup_query(call)
    }

    fn mark_kernel<'ctx>(
        &self,
        _module: &Module<'ctx>,
        kernel: Function<'ctx>,
        range: &NdRange,
        subgroup: Option<u32>,
    ) -> Result<(), Error> {
        kernel.set_convention(CallingConvention::PTX_KERNEL);
        if let Some([x, y, z]) = range.local() {
            let attributes = kernel.attributes(Place::Function);
            // PTX forbids stating both.
            attributes.remove("nvvm.maxntid");
            attributes.set_string(REQUIRED_GROUP, &format!("{x},{y},{z}"));
        }
        opencl::state_sizes(kernel, range, subgroup)
    }

    fn lower<'ctx>(
        &self,
        module: &Module<'ctx>,
        function: Function<'ctx>,
        range: Option<&NdRange>,
    ) -> Result<(), Error> {
        backend::lower(module, function, range, &lower::Hardware);
        Ok(())
    }

    fn finish(&self, module: &Module, arch: &str) -> Result<(), Error> {
        self.machine(arch)?.adopt(module);
        opencl::lower_copies(self, module)?;
        opencl::lower_space_casts(module, arch::SPACES, lower::cast_if_in);
        opencl::lower_group_functions(self, module, &lower::Hardware)?;
        backend::prune(module);
        Ok(())
    }

    fn expect_emit(&self, arch: &str) {
        emit::expect(arch);
    }

    fn emit(&self, module: Module, arch: &str) -> Result<Vec<u8>, Error> {
        emit::emit(&module, &self.machine(arch)?, arch)
    }
}
