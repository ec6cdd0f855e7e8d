//! The pass and its steps as `kfuse opt` sees them, with the names that Intel's compiler uses.

use fusion_core::{Pass, PassFlag, PassOptions, PassOutput, PassRegistration};
use fusion_llvm::Module;

use crate::{Error, Options, Release, Step};

const FORM: &str = "igc-metadata-form";
const NUMBERING: &str = "igc-implicit-arg-ids";
const BUFFER_OFFSETS: &str = "cl-intel-has-buffer-offset-arg";

/// One step, or with `None` all four.
struct Enqueue(Option<Step>);

inventory::submit!(PassRegistration(&Enqueue(None)));
inventory::submit!(PassRegistration(&Enqueue(Some(Step::Analysis))));
inventory::submit!(PassRegistration(&Enqueue(Some(Step::Propagation))));
inventory::submit!(PassRegistration(&Enqueue(Some(Step::Appending))));
inventory::submit!(PassRegistration(&Enqueue(Some(Step::Resolution))));

/// The name of the pass that runs one step.
pub fn name(step: Step) -> &'static str {
    match step {
        Step::Analysis => "igc-device-enqueue-func-analysis",
        Step::Propagation => "igc-callgraphscc-analysis",
        Step::Appending => "igc-add-implicit-args",
        Step::Resolution => "igc-device-enqueue-func-resolution",
    }
}

impl Pass for Enqueue {
    fn name(&self) -> &'static str {
        self.0.map_or("igc-enqueue", name)
    }

    fn summary(&self) -> &'static str {
        match self.0 {
            None => "Turn Intel's device-enqueue builtins into implicit arguments, in four steps",
            Some(Step::Analysis) => "Step 1 of igc-enqueue: list what each function asks for",
            Some(Step::Propagation) => {
                "Step 2 of igc-enqueue: add callees' lists to their callers'"
            }
            Some(Step::Appending) => "Step 3 of igc-enqueue: add and pass on the listed parameters",
            Some(Step::Resolution) => "Step 4 of igc-enqueue: replace builtin calls by parameters",
        }
    }

    fn flags(&self) -> &'static [PassFlag] {
        &[
            PassFlag {
                name: FORM,
                value: Some("2022|2026"),
                help: "Keep the lists in !igc.functions (2022) or in !IGCMetadata (2026)",
            },
            PassFlag {
                name: NUMBERING,
                value: Some("2022|2026"),
                help: "Which release's IDs the lists hold, if not the one that goes with their form",
            },
            PassFlag {
                name: BUFFER_OFFSETS,
                value: None,
                help: "Give kernels a bufferOffset parameter for each global or constant pointer",
            },
        ]
    }

    fn run(&self, module: &Module, flags: &PassOptions) -> Result<PassOutput, fusion_core::Error> {
        let options = Options {
            form: release(flags, FORM)?,
            numbering: release(flags, NUMBERING)?,
            buffer_offsets: flags.is_on(BUFFER_OFFSETS),
        };
        let steps = self.0.as_ref().map_or(&Step::ALL[..], std::slice::from_ref);
        crate::run(module, steps, options)?;
        Ok(PassOutput::default())
    }
}

fn release(flags: &PassOptions, flag: &str) -> Result<Option<Release>, fusion_core::Error> {
    match flags.get(flag) {
        None => Ok(None),
        Some("2022") => Ok(Some(Release::Igc2022)),
        Some("2026") => Ok(Some(Release::Igc2026)),
        Some(other) => Err(fusion_core::Error::BadInput(format!(
            "-{flag} is 2022 or 2026, not `{other}`"
        ))),
    }
}

impl From<Error> for fusion_core::Error {
    fn from(error: Error) -> Self {
        Self::BadInput(error.to_string())
    }
}
