//! The pass as `kfuse opt` sees it, with the flags of Intel's compiler.

use fusion_core::{Pass, PassFlag, PassOptions, PassOutput, PassRegistration};
use fusion_llvm::Module;

use crate::{Error, Options};

const BUFFERS: &str = "vc-use-bindless-buffers";
const IMAGES: &str = "vc-use-bindless-images";

/// The processors that have the efficient 64-bit mode, and the feature that turns it on.
const EFFICIENT_CPUS: [&str; 2] = ["Xe3P", "Xe3PLPG"];
const EFFICIENT_FEATURE: &str = "efficient_64b_enabled";

struct Bindless;

inventory::submit!(PassRegistration(&Bindless));

impl Pass for Bindless {
    fn name(&self) -> &'static str {
        "genx-bindless"
    }

    fn summary(&self) -> &'static str {
        "Promote stateful surface accesses of Intel GPU kernels to bindless ones"
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["GenXPromoteStatefulToBindless"]
    }

    fn flags(&self) -> &'static [PassFlag] {
        &[
            PassFlag {
                name: BUFFERS,
                value: None,
                help: "Make buffers bindless",
            },
            PassFlag {
                name: IMAGES,
                value: None,
                help: "Make images and samplers bindless",
            },
            PassFlag {
                name: "mcpu",
                value: Some("CPU"),
                help: "Xe3P and Xe3PLPG have the efficient 64-bit mode",
            },
            PassFlag {
                name: "mattr",
                value: Some("FEATURES"),
                help: "+efficient_64b_enabled turns the efficient 64-bit mode on",
            },
        ]
    }

    fn run(&self, module: &Module, flags: &PassOptions) -> Result<PassOutput, fusion_core::Error> {
        let options = Options {
            buffers: flags.is_on(BUFFERS),
            images: flags.is_on(IMAGES),
            efficient_64bit: efficient_64bit(flags),
        };
        let mut output = PassOutput::default();
        if options == Options::default() {
            output.warnings.push(format!(
                "{} changes nothing without -{BUFFERS}, -{IMAGES} or the efficient 64-bit mode",
                self.name()
            ));
        }
        crate::promote(module, options)?;
        Ok(output)
    }
}

fn efficient_64bit(flags: &PassOptions) -> bool {
    let features = flags.get("mattr").unwrap_or_default();
    let last_mention = features
        .rsplit(',')
        .find(|feature| feature.trim_start_matches(['+', '-']) == EFFICIENT_FEATURE);
    EFFICIENT_CPUS.contains(&flags.get("mcpu").unwrap_or_default())
        && last_mention.is_some_and(|feature| !feature.starts_with('-'))
}

impl From<Error> for fusion_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::StaysStateful { .. } | Error::Mixed { .. } => {
                Self::Unsupported(error.to_string())
            }
            _ => Self::BadInput(error.to_string()),
        }
    }
}
