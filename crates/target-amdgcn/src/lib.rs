//! The AMD backend of kfuse: linked code objects for the HSA runtime.
//!
//! Linking this crate registers [`Amdgcn`]. An architecture is a processor, such as `gfx90a`,
//! with any settings after colons: `gfx90a:xnack-:cov5`.

mod arch;
mod builtins;
mod choice;
mod emit;
mod features;
mod id;
mod lower;
mod printf;
mod raise;
mod records;

use std::ffi::OsString;

use fusion_core::{
    ArchChoice, ArchRequest, Effect, Error, Language, Limits, NdRange, Processor, Profile, Spaces,
    Target, TargetRegistration, Tool, Treatment, Tuning, backend, opencl,
};
use fusion_llvm::{CallingConvention, Function, Machine, Module, Place, Value};

use crate::id::Id;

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

    fn choose_arch(&self, request: &ArchRequest) -> Result<ArchChoice, Error> {
        choice::choose(request)
    }

    fn state_arch(&self, module: &Module, arch: &str) -> Result<(), Error> {
        features::state(module, &Id::parse(arch)?);
        Ok(())
    }

    fn extension(&self) -> &'static str {
        "hsaco"
    }

    fn machine(&self, arch: &str) -> Result<Machine, Error> {
        let id = Id::parse(arch)?;
        Ok(Machine::new(
            arch::TRIPLE,
            id.processor,
            &id.llvm_features(),
        )?)
    }

    fn spaces(&self) -> Spaces {
        arch::SPACES
    }

    fn limits(&self, arch: &str) -> Limits {
        let id = Id::parse(arch);
        id.map_or_else(
            |_| arch::limits(arch, 64),
            |id| arch::limits(id.processor, id.lanes()),
        )
    }

    fn tuning(&self) -> Tuning {
        Tuning::WidenAccesses
    }

    fn profile(&self, arch: &str) -> Profile {
        let (mut profile, limits) = (Profile::of(Processor::Gpu), self.limits(arch));
        profile.lanes = limits.subgroup.map_or(profile.lanes, u64::from);
        // One group may take all that a compute unit has.
        profile.local_bytes = limits.local_bytes;
        profile
    }

    fn clang_arguments(&self, language: Language, arch: &str) -> Option<Vec<OsString>> {
        let (arch, options) = Id::parse(arch).ok()?.for_clang();
        let arguments = match language {
            Language::OpenCl => format!("--target={} -mcpu={arch} -nogpulib", arch::TRIPLE),
            Language::Hip => {
                format!(
                    "--cuda-device-only --offload-arch={arch} --no-gpu-bundle-output -nogpuinc -nogpulib"
                )
            }
            _ => return None,
        };
        let words = arguments.split(' ').chain(options.split(' '));
        Some(words.map(OsString::from).collect())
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
        let id = Id::parse(arch)?;
        raise::check_wavefronts(module, &id)?;
        features::set_aside(module, id.processor)?;
        module
            .functions()
            .into_iter()
            .for_each(lower::forget_unused_inputs);
        backend::prepare(self, module, arch, &[records::VERSION_FLAG])?;
        if let Some(version) = id.version {
            records::set_code_object_version(module, version * 100);
        }
        raise::define_controls(module, &id);
        Ok(())
    }

    fn treatment(&self, key: &str, value: &str) -> Option<Treatment> {
        Some(match key.strip_prefix("amdgpu-")? {
            "cluster-dims" if value == "0,0,0" => Treatment::Spent,
            "cluster-dims" => Treatment::Alone,
            "ieee" | "dx10-clamp" | "other-features" => Treatment::Mode,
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

    fn asked_space(&self, call: Value) -> Option<u32> {
        match &*opencl::declared_symbol(call)? {
            "llvm.amdgcn.is.shared" => Some(arch::SPACES.local),
            "llvm.amdgcn.is.private" => Some(arch::SPACES.private),
            _ => opencl::asked_space(call, arch::SPACES),
        }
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
        let id = Id::parse(arch)?;
        let machine = self.machine(arch)?;
        machine.adopt(module);
        printf::hip::lower(module, &machine)?;
        opencl::lower_copies(self, module)?;
        opencl::lower_space_casts(module, arch::SPACES, lower::cast_if_in);
        opencl::lower_group_functions(self, module, &lower::Wavefront(id.lanes()))?;
        backend::prune(module);
        features::state(module, &id);
        Ok(())
    }

    fn expect_emit(&self, arch: &str) {
        if let Ok(id) = Id::parse(arch) {
            emit::expect(&id);
        }
    }

    fn emit(&self, module: Module, arch: &str) -> Result<Vec<u8>, Error> {
        emit::emit(&module, &self.machine(arch)?, &Id::parse(arch)?)
    }
}
