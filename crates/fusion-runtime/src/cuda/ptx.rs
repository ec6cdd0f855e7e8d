//! Reads the kernels' headers out of PTX, since the driver cannot check arguments.

use std::collections::BTreeMap;

use fusion_plan::ElementType;
use fusion_ptx::{Function, Module, Operand, Variable};

use crate::args::Parameter;
use crate::driver::padded;

pub(super) struct Entry {
    pub parameters: Vec<Parameter>,
    pub required_block: Option<[u64; 3]>,
}

/// Each kernel that is defined, by name.
pub(super) fn entries(module: &Module) -> BTreeMap<String, Entry> {
    let kernels = (module.functions.iter()).filter(|it| it.is_kernel && it.body.is_some());
    let entry = |kernel: &Function| Entry {
        parameters: kernel.parameters.iter().map(parameter).collect(),
        required_block: required_block(kernel),
    };
    kernels.map(|it| (it.name.into(), entry(it))).collect()
}

/// `None` also for sizes that the driver will refuse.
fn required_block(kernel: &Function) -> Option<[u64; 3]> {
    let directive = kernel.directives.iter().find(|it| it.name == "reqntid")?;
    let size = |it: &Operand| {
        u32::try_from(it.integer()?)
            .ok()
            .filter(|&it| it > 0)
            .map(u64::from)
    };
    let sizes: Vec<_> = directive.operands.iter().map(size).collect::<Option<_>>()?;
    (sizes.len() <= 3).then(|| padded(&sizes, 1))
}

/// The names of the variables in global and constant memory.
pub(super) fn variables(module: &Module) -> Vec<String> {
    let variables = (module.variables.iter()).filter(|it| matches!(it.space, "global" | "const"));
    variables.map(|it| it.name.into()).collect()
}

fn parameter(variable: &Variable) -> Parameter {
    let Some(bytes) = variable.bytes() else {
        return Parameter::Handle;
    };
    match (variable.ty, variable.points_into) {
        _ if !variable.lengths.is_empty() || variable.lanes > 1 => Parameter::Opaque(Some(bytes)),
        (_, Some("shared")) => Parameter::Local,
        (_, Some(_)) => Parameter::Pointer,
        // It is a pointer as often as a number.
        ("u64", _) => Parameter::Word,
        (ty, _) if ty.starts_with(['u', 's']) => Parameter::Integer(bytes),
        (ty, _) if let Some(ty) = ElementType::from_name(ty) => Parameter::Number(ty),
        _ => Parameter::Opaque(Some(bytes)),
    }
}
