//! How to compile a plan.

use std::path::Path;

use fusion_plan::{Plan, SourceKind};
use fusion_runtime::Device;

use crate::{Error, ErrorKind};

/// How to compile a plan. The default is native code for the sources' own target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The backend, such as `spirv`, `nvptx` or `amdgcn`. By default the one that the plan states
    /// or its sources are for, and `spirv` for OpenCL C.
    pub target: Option<String>,
    /// The architecture, such as `sm_90` or `gfx1100`.
    pub arch: Option<String>,
    /// The form of the code.
    pub emit: Emit,
    /// Lets floating-point operations contract and reassociate across former kernel boundaries.
    pub fast_math: bool,
    /// Keeps one launch for each entry, specialized alike: the baseline to check and time against.
    pub unfused: bool,
}

/// The form of fused code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// What a driver loads: SPIR-V, PTX or an AMDGCN code object.
    #[default]
    Native,
    /// LLVM IR as text, with indices lowered and math not yet linked.
    Llvm,
}

impl Options {
    /// Native code for a backend.
    pub fn for_target(name: impl Into<String>) -> Self {
        Self {
            target: Some(name.into()),
            ..Self::default()
        }
    }

    /// These options, changed so that the code is of a kind that `device` loads.
    pub fn suited_to(mut self, device: &dyn Device) -> Result<Self, Error> {
        if device.accepts(SourceKind::LlvmText) {
            self.emit = Emit::Llvm;
            return Ok(self);
        }
        let wanted = self.target.as_deref().map(fusion_frontend::target_named);
        let candidates = wanted
            .transpose()?
            .map_or_else(fusion_core::targets, |target| vec![target]);
        let suited = candidates.into_iter().find(|target| {
            SourceKind::of_path(&Path::new("code").with_extension(target.extension()))
                .is_some_and(|kind| device.accepts(kind))
        });
        let Some(target) = suited else {
            let whose = self.target.as_deref().unwrap_or("any target of this build");
            let message = format!("{} cannot load the code of {whose}", device.description());
            return Err(Error::new(ErrorKind::Input, message));
        };
        self.target = Some(target.name().to_owned());
        // A card that is newer than kfuse gets code for the default, which its driver translates.
        let is_known = |arch: &String| target.machine(arch).is_ok();
        self.arch = self.arch.or_else(|| device.arch().filter(is_known));
        self.emit = Emit::Native;
        Ok(self)
    }

    /// The target and the architecture to compile `plan` for, where its sources do not decide.
    pub(crate) fn stated<'a>(&'a self, plan: &'a Plan) -> (Option<&'a str>, Option<&'a str>) {
        let target = self.target.as_deref().or(plan.target.as_deref());
        // A plan's architecture belongs to its own target.
        let is_own = plan.target.is_none() || target == plan.target.as_deref();
        let own_arch = plan.arch.as_deref().filter(|_| is_own);
        (target, self.arch.as_deref().or(own_arch))
    }
}
