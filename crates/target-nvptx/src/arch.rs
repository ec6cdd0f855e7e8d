//! NVIDIA's architectures and their limits.

use fusion_core::backend::listed;
use fusion_core::opencl::Scopes;
use fusion_core::{Error, Limits, Spaces};

pub(crate) const DEFAULT: &str = "sm_90";

pub(crate) const TRIPLE: &str = "nvptx64-nvidia-cuda";

pub(crate) const WARP: u32 = 32;

/// The PTX version that each architecture gets: the lowest that has it, but at least 8.0.
const VERSIONS: [(&str, &str); 5] = [
    (
        "+ptx80",
        "sm_50 sm_52 sm_53 sm_60 sm_61 sm_62 sm_70 sm_72 sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_90a",
    ),
    ("+ptx86", "sm_100 sm_100a sm_101 sm_101a"),
    ("+ptx87", "sm_120 sm_120a"),
    (
        "+ptx88",
        "sm_100f sm_101f sm_103 sm_103a sm_103f sm_120f sm_121 sm_121a sm_121f",
    ),
    ("+ptx90", "sm_88 sm_110 sm_110a sm_110f"),
];

pub(crate) const SPACES: Spaces = Spaces {
    generic: 0,
    global: 1,
    constant: 4,
    local: 3,
    private: 0,
};

pub(crate) const SCOPES: Scopes = Scopes {
    device: "device",
    group: "block",
    subgroup: "block",
};

const GRID: [u64; 3] = [i32::MAX as u64, 65535, 65535];
const BLOCK: [u64; 3] = [1024, 1024, 64];

/// The same for every architecture. More shared memory than this cannot be static.
pub(crate) const LIMITS: Limits = Limits {
    parameter_bytes: 4096,
    local_bytes: 48 << 10,
    // A quarter of the 255 registers that a thread can have.
    private_bytes: 256,
    group_items: 1024,
    group_size: BLOCK,
    group_count: GRID,
    global_size: [GRID[0] * BLOCK[0], GRID[1] * BLOCK[1], GRID[2] * BLOCK[2]],
    subgroup: Some(WARP),
    usual_group: 256,
    driver_picks_group: false,
};

pub(crate) fn features(arch: &str) -> Result<&'static str, Error> {
    let found = VERSIONS.iter().find(|(_, archs)| listed(archs, arch));
    found.map(|(features, _)| *features).ok_or_else(|| {
        let known = VERSIONS
            .map(|(_, archs)| archs)
            .join(" ")
            .replace(' ', ", ");
        Error::BadInput(format!(
            "the nvptx target has no architecture `{arch}`; it has {known}"
        ))
    })
}

/// The value of `__CUDA_ARCH__`.
pub(crate) fn number(arch: &str) -> u32 {
    let digits = arch.trim_matches(|letter: char| !letter.is_ascii_digit());
    digits.parse().unwrap_or(0) * 10
}
