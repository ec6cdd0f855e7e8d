//! `printf`, as records in a buffer that the runtime prints after the launch.
//!
//! The runtimes of OpenCL and HIP share the buffer's header, but read different records. LLVM has
//! a pass that writes OpenCL's, and [`hip`] writes the others.

pub(crate) mod hip;

use fusion_core::Error;
use fusion_llvm::{Function, Linkage, Machine, Module, Value};

/// The table of formats. The runtime sets a buffer aside only for a module that has one.
const FORMATS: &str = "llvm.printf.fmts";

/// Writes OpenCL's records, and gives all records room in the buffer. Whether anything prints.
pub(crate) fn lower(module: &Module, machine: &Machine) -> Result<bool, Error> {
    if !calls(module, "printf").is_empty() {
        module.run_passes("amdgpu-printf-runtime-binding", Some(machine))?;
    }
    if calls(module, "__printf_alloc").is_empty() {
        return Ok(false);
    }
    let entries = module.named_metadata(FORMATS).into_iter();
    let entries = entries.filter_map(|node| node.items()?.first()?.as_bytes());
    let are_hips: Vec<_> = entries
        .map(|it| it.starts_with(hip::ENTRY.as_bytes()))
        .collect();
    if are_hips.contains(&true) && are_hips.contains(&false) {
        return Err(Error::Unsupported(
            "both HIP and OpenCL C kernels call `printf`, and no runtime reads the records of both"
                .to_owned(),
        ));
    }
    link_helpers(module, machine, include_bytes!("buffer.ll"))?;
    Ok(true)
}

/// The calls of a function that the module only declares.
fn calls<'ctx>(module: &Module<'ctx>, name: &str) -> Vec<Value<'ctx>> {
    let declared = module.function(name).filter(|it| it.is_declaration());
    declared.map(Function::calls).unwrap_or_default()
}

/// Adds the functions of some IR as internal ones.
fn link_helpers(module: &Module, machine: &Machine, ir: &[u8]) -> Result<(), Error> {
    let helpers = Module::parse(module.context(), "printf", ir)?;
    machine.adopt(&helpers);
    let names: Vec<_> = helpers
        .definitions()
        .into_iter()
        .map(Function::name)
        .collect();
    module.link(helpers)?;
    for helper in names.iter().filter_map(|name| module.function(name)) {
        helper.set_linkage(Linkage::Internal);
    }
    Ok(())
}
