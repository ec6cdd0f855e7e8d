//! SPIR-V's versions, and what an unknown OpenCL device can be expected to offer.

use std::fmt;

use fusion_core::opencl::Scopes;
use fusion_core::{ArchChoice, ArchRequest, Error, Limits, Spaces};

pub(crate) const DEFAULT: &str = "v1.4";

const VERSIONS: [&str; 7] = ["v1.0", "v1.1", "v1.2", "v1.3", "v1.4", "v1.5", "v1.6"];

pub(crate) const SPACES: Spaces = Spaces {
    generic: 4,
    global: 1,
    constant: 2,
    local: 3,
    private: 0,
};

pub(crate) const SCOPES: Scopes = Scopes {
    device: "device",
    group: "workgroup",
    subgroup: "subgroup",
};

/// The names of SPIR-V's scopes, by their numbers.
pub(crate) const SCOPE_NAMES: [&str; 4] = ["", SCOPES.device, SCOPES.group, SCOPES.subgroup];

/// Bits of SPIR-V's memory semantics.
pub(crate) mod semantics {
    pub(crate) const ACQUIRE: u32 = 0x2;
    pub(crate) const RELEASE: u32 = 0x4;
    pub(crate) const ACQUIRE_RELEASE: u32 = 0x8;
    pub(crate) const SEQUENTIAL: u32 = 0x10;
    pub(crate) const LOCAL: u32 = 0x100;
    pub(crate) const GLOBAL: u32 = 0x200;
    pub(crate) const IMAGE: u32 = 0x800;
}

/// The sizes of parameters and local memory are those that OpenCL guarantees. It guarantees no
/// group size, so those are the most that any device offers: a launch that states one knows best.
pub(crate) const LIMITS: Limits = Limits {
    parameter_bytes: 1024,
    local_bytes: 32 << 10,
    private_bytes: 1024,
    group_items: 8192,
    group_size: [8192; 3],
    group_count: [u32::MAX as u64; 3],
    global_size: [fusion_core::NdRange::MOST_ITEMS; 3],
    subgroup: None,
    usual_group: 256,
    driver_picks_group: true,
};

/// A version, and the optional floats that the device lacks: `v1.2` or `v1.2:fp16-:fp64-`.
pub(crate) struct Arch<'a> {
    version: &'a str,
    pub(crate) has_fp16: bool,
    pub(crate) has_fp64: bool,
}

impl<'a> Arch<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Error> {
        let mut parts = text.split(':');
        let version = parts.next().unwrap_or_default();
        let parts: Vec<_> = parts.collect();
        if !VERSIONS.contains(&version) || parts.iter().any(|it| !["fp16-", "fp64-"].contains(it)) {
            return Err(Error::BadInput(format!(
                "the spirv target has no architecture `{text}`; it has the SPIR-V versions {}, \
                 which `:fp16-` and `:fp64-` may follow",
                VERSIONS.join(", ")
            )));
        }
        Ok(Self {
            version,
            has_fp16: !parts.contains(&"fp16-"),
            has_fp64: !parts.contains(&"fp64-"),
        })
    }

    pub(crate) fn triple(&self) -> String {
        let version = if self.version == DEFAULT {
            ""
        } else {
            self.version
        };
        format!("spirv64{version}-unknown-unknown")
    }

    /// Whether the version itself can say that a sum does not wrap.
    pub(crate) fn has_wrap_decorations(&self) -> bool {
        self.version >= "v1.4"
    }

    /// Without `double`, OpenCL C reads a literal such as `0.1` as a `float`.
    pub(crate) fn clang_arguments(&self) -> Vec<&'static str> {
        let mut arguments = vec!["--target=spirv64-unknown-unknown"];
        arguments.extend((!self.has_fp16).then_some("-Xclang=-cl-ext=-cl_khr_fp16"));
        arguments
            .extend((!self.has_fp64).then_some("-Xclang=-cl-ext=-cl_khr_fp64,-__opencl_c_fp64"));
        arguments
    }
}

impl fmt::Display for Arch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fp16 = if self.has_fp16 { "" } else { ":fp16-" };
        let fp64 = if self.has_fp64 { "" } else { ":fp64-" };
        write!(f, "{}{fp16}{fp64}", self.version)
    }
}

/// The caller's version or else the device's, with no float that either lacks. Sources name none.
pub(crate) fn choose(request: &ArchRequest) -> Result<ArchChoice, Error> {
    request.refuse_code_object_version("spirv")?;
    let mut arch = Arch::parse(request.stated.or(request.device).unwrap_or(DEFAULT))?;
    if let Some(Ok(device)) = request.device.map(Arch::parse) {
        arch.has_fp16 &= device.has_fp16;
        arch.has_fp64 &= device.has_fp64;
    }
    Ok(request.all_for(arch))
}
