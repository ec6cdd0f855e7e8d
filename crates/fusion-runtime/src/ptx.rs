//! Reads the kernels' headers out of PTX, since the driver cannot check arguments.

use std::collections::BTreeMap;
use std::ffi::CString;

use fusion_plan::{ElementType, Source};
use fusion_ptx::{Function, Operand, Variable};

use crate::DeviceError;
use crate::args::Parameter;
use crate::driver::{Result, padded};

#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) struct Headers {
    /// Each kernel that is defined, by name.
    pub entries: BTreeMap<String, Entry>,
    /// The names of the variables in global and constant memory.
    pub variables: Vec<String>,
}

pub(crate) struct Entry {
    pub parameters: Vec<Parameter>,
    pub required_block: Option<[u64; 3]>,
}

/// A source's text as a driver takes it, and its headers.
pub(crate) fn read(source: &Source) -> Result<(CString, Headers)> {
    let bytes = source.bytes()?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
    let refuse = |problem: &dyn std::fmt::Display| {
        DeviceError::BadPlan(format!("the file is not PTX, or is cut short: {problem}"))
    };
    let module = fusion_ptx::parse_headers(text).map_err(|error| refuse(&error))?;
    let image = CString::new(text).map_err(|error| refuse(&error))?;

    let kernels = (module.functions.iter()).filter(|it| it.is_kernel && it.body.is_some());
    let entry = |kernel: &Function| Entry {
        parameters: kernel.parameters.iter().map(parameter).collect(),
        required_block: required_block(kernel),
    };
    let variables = (module.variables.iter()).filter(|it| matches!(it.space, "global" | "const"));
    let headers = Headers {
        entries: kernels.map(|it| (it.name.into(), entry(it))).collect(),
        variables: variables.map(|it| it.name.into()).collect(),
    };
    Ok((image, headers))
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
