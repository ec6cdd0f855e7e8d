//! How to compile a plan.

use std::path::Path;

use fusion_core::{Processor, Profile, Target};
use fusion_frontend::Demands;
use fusion_plan::{Plan, SourceKind};
use fusion_runtime::{Device, Hardware};

use crate::{Error, ErrorKind};

/// How to compile a plan. The default is native code for the sources' own target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The backend, such as `spirv`, `nvptx` or `amdgcn`. By default the one that the plan states
    /// or its sources are for, and `spirv` for OpenCL C.
    pub target: Option<String>,
    /// The architecture, such as `sm_90`, `gfx1100` or `gfx90a:xnack-`. It overrides the sources'.
    pub arch: Option<String>,
    /// The version of an `amdgcn` code object: 4, 5 or 6. By default the sources' own, or else 6,
    /// which needs ROCm 6.3.
    pub code_object_version: Option<u32>,
    /// The form of the code.
    pub emit: Emit,
    /// Lets floating-point operations contract and reassociate across former kernel boundaries.
    pub fast_math: bool,
    /// Keeps one launch for each entry, specialized alike: the baseline to check and time against.
    pub unfused: bool,
    /// The kind of device to schedule and tune for. By default that of the device which these
    /// options are [suited to](Self::suited_to), or else a CPU for `spirv` and a GPU for the others.
    pub profile: Option<Processor>,
    pub(crate) device: Option<DeviceArch>,
    pub(crate) hardware: Option<Hardware>,
}

/// What [`Options::suited_to`] has learnt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DeviceArch {
    pub(crate) arch: String,
    /// Whether [`Options::arch`] was filled in with it, and so is no demand of the caller's.
    pub(crate) is_filled_in: bool,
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

    /// These options, changed so that the code is of a kind that `device` loads, and is scheduled
    /// for its kind and size.
    ///
    /// An [`arch`](Self::arch) that was not set becomes the device's, but gives way to one that a
    /// source names. Compiling for an architecture that the device cannot run is then an error.
    pub fn suited_to(mut self, device: &dyn Device) -> Result<Self, Error> {
        self.hardware = device.hardware();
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
        let stated = self.stated_arch().map(str::to_owned);
        let own = device.arch();
        self.device = own.clone().map(|arch| DeviceArch {
            arch,
            is_filled_in: stated.is_none(),
        });
        self.arch = stated.or(own.filter(|arch| target.machine(arch).is_ok()));
        self.emit = Emit::Native;
        Ok(self)
    }

    /// What the scheduler takes the device for. A device's size counts only for its own kind.
    #[doc(hidden)]
    pub fn profile_for(&self, target: &dyn Target, arch: &str) -> Profile {
        let device = self.hardware.map(|hardware| match hardware {
            Hardware::Cpu { cores } => (Processor::Cpu, cores),
            Hardware::Gpu { multiprocessors } => (Processor::Gpu, multiprocessors),
        });
        let usual = target.profile(arch);
        let wanted = self.profile.or(device.map(|(processor, _)| processor));
        let other = wanted.filter(|&processor| processor != usual.processor);
        let profile = other.map_or(usual, Profile::of);
        let device = device.filter(|&(processor, _)| processor == profile.processor);
        device.map_or(profile, |(_, units)| profile.with_units(units.into()))
    }

    /// The architecture that the caller has set.
    fn stated_arch(&self) -> Option<&str> {
        let filled_in = self.device.as_ref().filter(|it| it.is_filled_in);
        let arch = self.arch.as_deref();
        arch.filter(|arch| filled_in.is_none_or(|it| it.arch != *arch))
    }

    /// What these options and `plan` say about the backend.
    pub(crate) fn demands<'a>(&'a self, plan: &'a Plan) -> Demands<'a> {
        let target = self.target.as_deref().or(plan.target.as_deref());
        // A plan's architecture belongs to its own target.
        let is_own = plan.target.is_none() || target == plan.target.as_deref();
        Demands {
            target,
            arch: self.stated_arch(),
            plan_arch: plan.arch.as_deref().filter(|_| is_own),
            device_arch: self.device.as_ref().map(|it| it.arch.as_str()),
            code_object_version: self.code_object_version,
        }
    }
}
