//! SPIR-V's versions, and what an unknown OpenCL device can be expected to offer.

use fusion_core::opencl::Scopes;
use fusion_core::{Error, Limits, Spaces};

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

pub(crate) fn triple(arch: &str) -> Result<String, Error> {
    match arch {
        DEFAULT => Ok("spirv64-unknown-unknown".to_owned()),
        _ if VERSIONS.contains(&arch) => Ok(format!("spirv64{arch}-unknown-unknown")),
        _ => Err(Error::BadInput(format!(
            "the spirv target has no architecture `{arch}`; it has the SPIR-V versions {}",
            VERSIONS.join(", ")
        ))),
    }
}
