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

/// A version, and what is known of the device's optional floats: `v1.2` or `v1.2:fp16+:fp64-`.
pub(crate) struct Arch<'a> {
    version: &'a str,
    /// Whether the device has `half`, if that is known.
    pub(crate) fp16: Option<bool>,
    /// The same for `double`.
    pub(crate) fp64: Option<bool>,
}

impl<'a> Arch<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Error> {
        let mut parts = text.split(':').peekable();
        let version = parts.next().unwrap_or_default();
        let [fp16, fp64] = ["fp16", "fp64"].map(|name| {
            let stated = parts.next_if(|it| it.strip_suffix(['+', '-']) == Some(name));
            stated.map(|it| it.ends_with('+'))
        });
        if !VERSIONS.contains(&version) || parts.next().is_some() {
            return Err(Error::BadInput(format!(
                "the spirv target has no architecture `{text}`; it has the SPIR-V versions {}, \
                 which `:fp16` and then `:fp64` may follow, each with `+` or `-`",
                VERSIONS.join(", ")
            )));
        }
        Ok(Self {
            version,
            fp16,
            fp64,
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

    /// Whether it is this version or a later one.
    pub(crate) fn reaches(&self, version: &str) -> bool {
        self.version >= version
    }

    /// Without `double`, OpenCL C reads a literal such as `0.1` as a `float`.
    pub(crate) fn clang_arguments(&self) -> Vec<&'static str> {
        let mut arguments = vec!["--target=spirv64-unknown-unknown"];
        arguments.extend((self.fp16 == Some(false)).then_some("-Xclang=-cl-ext=-cl_khr_fp16"));
        arguments.extend(
            (self.fp64 == Some(false)).then_some("-Xclang=-cl-ext=-cl_khr_fp64,-__opencl_c_fp64"),
        );
        arguments
    }
}

impl fmt::Display for Arch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.version)?;
        for (name, is_there) in [("fp16", self.fp16), ("fp64", self.fp64)] {
            if let Some(is_there) = is_there {
                write!(f, ":{name}{}", if is_there { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

/// What the caller states, and for the rest what the device does. Sources name nothing.
pub(crate) fn choose(request: &ArchRequest) -> Result<ArchChoice, Error> {
    request.refuse_code_object_version("spirv")?;
    let device = request.device.filter(|it| Arch::parse(it).is_ok());
    let device = device.unwrap_or(DEFAULT);
    let (stated, device) = (
        Arch::parse(request.stated.unwrap_or(device))?,
        Arch::parse(device)?,
    );
    Ok(request.all_for(Arch {
        fp16: stated.fp16.or(device.fp16),
        fp64: stated.fp64.or(device.fp64),
        ..stated
    }))
}
