//! The AMD backend of kfuse: linked code objects for the HSA runtime.
//!
//! Linking this crate registers [`Amdgcn`]. An architecture is a processor, such as `gfx90a`.

mod arch;
mod builtins;
mod emit;
mod lower;
mod raise;
mod records;

use std::ffi::OsString;

use fusion_core::{
    Effect, Error, Language, Limits, NdRange, Spaces, Target, TargetRegistration, Tool, Treatment,
    Tuning, backend, opencl,
};
use fusion_llvm::{CallingConvention, Function, Machine, Module, Place, Value};

/// The `amdgcn` target.
#[derive(Clone, Copy, Debug)]
pub struct Amdgcn;

inventory::submit!(TargetRegistration(&Amdgcn));

impl Target for Amdgcn {
    fn name(&self) -> &'static str {
        "amdgcn"
    }

    fn accepts(&self, triple: &str) -> bool {
        triple.starts_with("amdgcn")
    }

    fn default_arch(&self) -> &'static str {
        arch::DEFAULT
    }

    fn extension(&self) -> &'static str {
        "hsaco"
    }

    fn machine(&self, arch: &str) -> Result<Machine, Error> {
        arch::check(arch)?;
        Ok(Machine::new(arch::TRIPLE, arch, "")?)
    }

    fn spaces(&self) -> Spaces {
        arch::SPACES
    }

    fn limits(&self, arch: &str) -> Limits {
        arch::limits(arch)
    }

    fn tuning(&self) -> Tuning {
        Tuning::WidenAccesses
    }

    fn clang_arguments(&self, language: Language, arch: &str) -> Option<Vec<OsString>> {
        arch::check(arch).ok()?;
        let arguments = match language {
            Language::OpenCl => format!("--target={} -mcpu={arch} -nogpulib", arch::TRIPLE),
            Language::Hip => {
                format!(
                    "--cuda-device-only --offload-arch={arch} --no-gpu-bundle-output -nogpuinc -nogpulib"
                )
            }
            _ => return None,
        };
        Some(arguments.split(' ').map(OsString::from).collect())
    }

    fn tools(&self) -> Vec<Tool> {
        vec![
            emit::LLC.tool(),
            emit::LLD.tool(),
            emit::libclc(),
            emit::device_libraries(),
        ]
    }

    fn prepare(&self, module: &Module, arch: &str) -> Result<(), Error> {
        raise::check_wavefronts(module, arch)?;
        module
            .functions()
            .into_iter()
            .for_each(lower::forget_unused_inputs);
        backend::prepare(self, module, arch, &[records::VERSION_FLAG])?;
        raise::define_controls(module, arch);
        Ok(())
    }

    fn treatment(&self, key: &str, value: &str) -> Option<Treatment> {
        Some(match key.strip_prefix("amdgpu-")? {
            "cluster-dims" if value == "0,0,0" => Treatment::Spent,
            "cluster-dims" => Treatment::Alone,
            "ieee" | "dx10-clamp" => Treatment::Mode,
            "num-sgpr" | "num-vgpr" => Treatment::Least,
            "waves-per-eu" | "sched-strategy" | "max-memory-cluster-dwords" => Treatment::Hint,
            // Facts about the old launch and the old code, which the backend finds anew.
            "flat-work-group-size"
            | "max-num-workgroups"
            | "implicitarg-num-bytes"
            | "agpr-alloc"
            | "lds-size"
            | "calls"
            | "stack-objects"
            | "memory-bound"
            | "wave-limiter"
            | "unsafe-fp-atomics" => Treatment::Spent,
            _ => return None,
        })
    }

    fn raise<'ctx>(&self, module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
        raise::raise(module, function);
        Ok(())
    }

    fn effect(&self, call: Value) -> Effect {
        builtins::effect(call)
    }

    fn mark_kernel<'ctx>(
        &self,
        _module: &Module<'ctx>,
        kernel: Function<'ctx>,
        range: &NdRange,
        subgroup: Option<u32>,
    ) -> Result<(), Error> {
        kernel.set_convention(CallingConvention::AMDGPU_KERNEL);
        let (least, most) = (range.group_items()).map_or((1, arch::GROUP_ITEMS), |it| (it, it));
        let attributes = kernel.attributes(Place::Function);
        attributes.set_string("amdgpu-flat-work-group-size", &format!("{least},{most}"));
        attributes.set_string("uniform-work-group-size", "true");
        opencl::state_sizes(kernel, range, subgroup)
    }

    fn lower<'ctx>(
        &self,
        module: &Module<'ctx>,
        function: Function<'ctx>,
        range: Option<&NdRange>,
    ) -> Result<(), Error> {
        lower::forget_unused_inputs(function);
        backend::lower(module, function, range, &lower::Hardware);
        Ok(())
    }

    fn finish(&self, module: &Module, arch: &str) -> Result<(), Error> {
        self.machine(arch)?.adopt(module);
        opencl::lower_copies(self, module)?;
        opencl::lower_space_casts(module, arch::SPACES, lower::cast_if_in);
        opencl::lower_group_functions(self, module, &lower::Wavefront(arch::lanes(arch)))?;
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
