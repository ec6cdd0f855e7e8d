//! The passes as `kfuse opt` sees them.

use fusion_core::neutral::Fences;
use fusion_core::{Error, Pass, PassFlag, PassOptions, PassOutput, PassRegistration};
use fusion_llvm::Module;

use crate::{fuse_kernels, internalize, module_info, propagate_constants};

const NO_BARRIERS: &str = "sycl-kernel-fusion-no-barriers";
const BARRIER_FLAGS: &str = "sycl-kernel-fusion-barrier-flags";

enum Step {
    Fusion,
    Internalization,
    Constants,
    Printing,
}

inventory::submit!(PassRegistration(&Step::Fusion));
inventory::submit!(PassRegistration(&Step::Internalization));
inventory::submit!(PassRegistration(&Step::Constants));
inventory::submit!(PassRegistration(&Step::Printing));

impl Pass for Step {
    fn name(&self) -> &'static str {
        match self {
            Self::Fusion => "sycl-kernel-fusion",
            Self::Internalization => "sycl-internalization",
            Self::Constants => "sycl-cp",
            Self::Printing => "print-sycl-module-info",
        }
    }

    fn summary(&self) -> &'static str {
        match self {
            Self::Fusion => "Fuse the kernels that !sycl.kernel.fused lists, without a proof",
            Self::Internalization => {
                "Keep the buffers of !sycl.kernel.promote in private or local memory, without a proof"
            }
            Self::Constants => "Replace the parameters of !sycl.kernel.constants by their values",
            Self::Printing => "Print each kernel's argument kinds, mask and attributes",
        }
    }

    fn flags(&self) -> &'static [PassFlag] {
        match self {
            Self::Fusion => &[
                PassFlag {
                    name: NO_BARRIERS,
                    value: None,
                    help: "Put no barriers between the kernels",
                },
                PassFlag {
                    name: BARRIER_FLAGS,
                    value: Some("0|1|2|3"),
                    help: "The barriers order local memory (1), global memory (2) or both; 0 is none",
                },
            ],
            _ => &[],
        }
    }

    fn run(&self, module: &Module, options: &PassOptions) -> Result<PassOutput, Error> {
        let mut output = PassOutput::default();
        match self {
            Self::Fusion => output.warnings = fuse_kernels(module, barriers(options)?)?,
            Self::Internalization => output.warnings = internalize(module)?,
            Self::Constants => output.warnings = propagate_constants(module)?,
            Self::Printing => {
                output.printed = (module_info(module)?.iter().map(ToString::to_string)).collect();
                if output.printed.is_empty() {
                    let warning = "No !sycl.moduleinfo metadata found in module";
                    output.warnings.push(warning.to_owned());
                }
            }
        }
        Ok(output)
    }
}

fn barriers(options: &PassOptions) -> Result<Fences, Error> {
    let flags = options.get(BARRIER_FLAGS).unwrap_or("3");
    match flags.parse() {
        Ok(0..=3) if options.is_on(NO_BARRIERS) => Ok(Fences::default()),
        Ok(flags @ 0..=3) => Ok(Fences::from_flags(flags)),
        _ => Err(Error::BadInput(format!(
            "-{BARRIER_FLAGS} is 0, 1, 2 or 3, not `{flags}`"
        ))),
    }
}
