//! The compiler's half of the backend.

use std::ffi::OsString;

use fusion_core::backend::{self, Registers};
use fusion_core::llvm::{
    Builder, CallingConvention, Function, Machine, Module, Output, Place, Value,
};
use fusion_core::neutral::{Fences, Query};
use fusion_core::opencl::{self, Builtin, Scopes};
use fusion_core::{
    Axis, Effect, Error, Language, Limits, NdRange, Spaces, Target, TargetRegistration,
};

struct RiscV;

inventory::submit!(TargetRegistration(&RiscV));

/// The empty name is LLVM's widest scope for atomics and fences.
const SCOPES: Scopes = Scopes {
    device: "",
    group: "",
    subgroup: "",
};

impl Target for RiscV {
    fn name(&self) -> &'static str {
        "riscv"
    }

    fn accepts(&self, triple: &str) -> bool {
        triple.starts_with("riscv64")
    }

    fn default_arch(&self) -> &'static str {
        "rv64g"
    }

    fn extension(&self) -> &'static str {
        "s"
    }

    fn machine(&self, arch: &str) -> Result<Machine, Error> {
        if arch != self.default_arch() {
            return Err(Error::BadInput(format!(
                "the riscv target has no architecture `{arch}`; it has rv64g"
            )));
        }
        Ok(Machine::new("riscv64", "generic-rv64", "+m,+a,+f,+d")?)
    }

    fn spaces(&self) -> Spaces {
        Spaces {
            private: 0,
            global: 1,
            constant: 2,
            local: 3,
            generic: 4,
        }
    }

    fn limits(&self, _arch: &str) -> Limits {
        Limits {
            parameter_bytes: 1024,
            local_bytes: 16 << 10,
            private_bytes: 128,
            group_items: 256,
            group_size: [256; 3],
            group_count: [1 << 32; 3],
            global_size: [1 << 40; 3],
            subgroup: None,
            usual_group: 64,
            driver_picks_group: false,
        }
    }

    fn clang_arguments(&self, language: Language, arch: &str) -> Option<Vec<OsString>> {
        // The processor has one address space. The last option keeps OpenCL C's apart all the same.
        let arguments = format!("--target=riscv64 -march={arch} -Xclang -ffake-address-space-map");
        (language == Language::OpenCl).then(|| arguments.split(' ').map(OsString::from).collect())
    }

    fn prepare(&self, module: &Module, arch: &str) -> Result<(), Error> {
        backend::prepare(self, module, arch, &["target-abi"])
    }

    fn raise<'ctx>(&self, module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
        for call in backend::outside_calls(function) {
            if let Some(builtin) = builtin(call) {
                builtin.raise(module, call, &SCOPES);
            }
        }
        Ok(())
    }

    fn effect(&self, call: Value) -> Effect {
        builtin(call).map_or(Effect::Unknown, |builtin| builtin.effect(call))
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
        backend::lower(module, function, range, &Firmware);
        Ok(())
    }

    fn finish(&self, module: &Module, arch: &str) -> Result<(), Error> {
        self.machine(arch)?.adopt(module);
        backend::prune(module);
        Ok(())
    }

    fn emit(&self, module: Module, arch: &str) -> Result<Vec<u8>, Error> {
        let undefined = backend::undefined(&module).into_iter().map(Function::name);
        backend::refuse_undefined("riscv", undefined.filter(|it| !it.starts_with("grid_")))?;
        // The firmware calls a kernel as it would any C function.
        for kernel in backend::kernels(&module) {
            kernel.set_convention(CallingConvention::C);
        }
        Ok(self.machine(arch)?.emit(&module, Output::Assembly)?)
    }
}

fn builtin(call: Value) -> Option<Builtin> {
    Builtin::from_symbol(&opencl::declared_symbol(call)?)
}

/// The functions that tell a work-item its place. The core computes the other queries from these.
struct Firmware;

impl Registers for Firmware {
    fn read<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        query: Query,
        axis: Axis,
    ) -> Option<Value<'ctx>> {
        let name = match query {
            Query::LocalId => "grid_item",
            Query::LocalSize => "grid_items",
            Query::GroupId => "grid_group",
            Query::GroupCount => "grid_groups",
            _ => return None,
        };
        let ir = builder.ir();
        let axis = ir.i64(axis.index() as u64);
        let call = backend::call_named(builder, name, CallingConvention::C, ir.int(64), &[axis]);
        backend::mark_pure(call);
        Some(call)
    }

    fn barrier(&self, builder: &Builder, _fences: Fences) {
        let void = builder.ir().void();
        let call = backend::call_named(builder, "grid_wait", CallingConvention::C, void, &[]);
        call.call_attributes(Place::Function).set_flag("convergent");
    }
}
