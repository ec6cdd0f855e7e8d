//! SPIR-V's execution modes and decorations, which its reader leaves in metadata.
//!
//! A kernel's modes become attributes such as `"spirv.execution-mode.4459.32"`, so that they are
//! treated as any other that it asks for. [`state`] turns those that were kept back into metadata.

use fusion_core::{Error, Treatment};
use fusion_llvm::{Metadata, Module, Opcode, Place, Value};

const METADATA: &str = "spirv.ExecutionMode";
const PREFIX: &str = "spirv.execution-mode.";

/// Sizes and hints, which the reader also states in OpenCL's metadata, and `ContractionOff`, under
/// which it has made nothing that may contract.
const SPENT_MODES: [u64; 5] = [17, 18, 30, 31, 35];

/// `DenormPreserve`, `SignedZeroInfNanPreserve` and `RoundingModeRTE`: what LLVM assumes anyway.
const KEPT_MODES: [u64; 3] = [4459, 4461, 4462];

/// Decorations of an instruction that are a note, a claim, a permission or a cache hint.
const SPENT_DECORATIONS: [u64; 21] = [
    0, 1, 19, 20, 22, 24, 25, 38, 40, 42, 44, 45, 46, 47, 4469, 4470, 5635, 5914, 5915, 6442, 6443,
];

/// `SaturatedConversion` and `FPRoundingMode`, which the name of a conversion's call repeats.
const CONVERSION_DECORATIONS: [u64; 2] = [28, 39];

pub(crate) fn read(module: &Module) {
    for items in module
        .named_metadata(METADATA)
        .iter()
        .filter_map(|it| it.items())
    {
        let kernel = items.first().and_then(|it| it.as_value()?.as_function());
        let numbers = items.iter().skip(1).filter_map(|it| it.as_unsigned());
        let numbers: Vec<_> = numbers.map(|it| it.to_string()).collect();
        if let Some(kernel) = kernel {
            (kernel.attributes(Place::Function))
                .set_string(&format!("{PREFIX}{}", numbers.join(".")), "");
        }
    }
    module.erase_named_metadata(METADATA);
}

/// A mode and its operands.
fn numbers(key: &str) -> Option<Vec<u32>> {
    key.strip_prefix(PREFIX)?
        .split('.')
        .map(|it| it.parse().ok())
        .collect()
}

pub(crate) fn treatment(key: &str) -> Option<Treatment> {
    Some(match numbers(key)?[0].into() {
        mode if SPENT_MODES.contains(&mode) => Treatment::Spent,
        mode if KEPT_MODES.contains(&mode) => Treatment::Mode,
        _ => Treatment::Refused,
    })
}

pub(crate) fn state(module: &Module) {
    let ir = module.ir();
    for kernel in fusion_core::backend::kernels(module) {
        let attributes = kernel.attributes(Place::Function);
        for (key, _) in attributes
            .list()
            .into_iter()
            .filter_map(|it| it.as_string())
        {
            let Some(numbers) = numbers(&key) else {
                continue;
            };
            let operands = [kernel.value()]
                .into_iter()
                .chain(numbers.into_iter().map(|it| ir.i32(it)));
            module.add_named_metadata(METADATA, ir.metadata_node(operands.map(Value::to_metadata)));
            attributes.remove(&key);
        }
    }
}

/// Removes an instruction's decorations, on which LLVM's backend aborts, or names one that matters.
pub(crate) fn drop_decorations(instruction: Value) -> Result<(), Error> {
    let decorations = instruction
        .metadata("spirv.Decorations")
        .and_then(Metadata::items);
    let mut kinds =
        (decorations.into_iter().flatten()).filter_map(|it| it.items()?.first()?.as_unsigned());
    let matters = |kind: &u64| {
        let is_repeated = instruction.is(Opcode::Call) && CONVERSION_DECORATIONS.contains(kind);
        !(SPENT_DECORATIONS.contains(kind) || is_repeated)
    };
    if let Some(kind) = kinds.find(matters) {
        return Err(Error::Unsupported(format!(
            "an instruction of `{}` has the SPIR-V decoration {kind}, which kfuse cannot keep",
            instruction.block().function().name()
        )));
    }
    instruction.set_metadata("spirv.Decorations", None);
    Ok(())
}
