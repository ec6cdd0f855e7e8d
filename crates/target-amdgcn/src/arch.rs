//! AMD's processors and their limits.

use fusion_core::backend::listed;
use fusion_core::opencl::Scopes;
use fusion_core::{Error, Limits, Spaces};

pub(crate) const DEFAULT: &str = "gfx90a";

pub(crate) const TRIPLE: &str = "amdgcn-amd-amdhsa";

pub(crate) const GROUP_ITEMS: u64 = 1024;

const PROCESSORS: &str = "gfx803 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 \
    gfx950 gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 \
    gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201 gfx1250 gfx1251";

pub(crate) const SPACES: Spaces = Spaces {
    generic: 0,
    global: 1,
    constant: 4,
    local: 3,
    private: 5,
};

pub(crate) const SCOPES: Scopes = Scopes {
    device: "agent",
    group: "workgroup",
    subgroup: "wavefront",
};

pub(crate) fn check(arch: &str) -> Result<(), Error> {
    if listed(PROCESSORS, arch) {
        return Ok(());
    }
    let known = PROCESSORS.replace(' ', ", ");
    Err(Error::BadInput(format!(
        "the amdgcn target has no architecture `{arch}`; it has {known}"
    )))
}

/// The number that ROCm's libraries know a processor by: 9010 for `gfx90a`.
pub(crate) fn version(arch: &str) -> u32 {
    let digits = arch.trim_start_matches("gfx").chars();
    let digits: Vec<_> = digits.filter_map(|digit| digit.to_digit(16)).collect();
    match digits[..] {
        [major, minor, step] => major * 1000 + minor * 100 + step,
        [tens, major, minor, step] => (tens * 10 + major) * 1000 + minor * 100 + step,
        _ => 0,
    }
}

pub(crate) fn limits(processor: &str, lanes: u32) -> Limits {
    Limits {
        parameter_bytes: 4096,
        local_bytes: match processor {
            "gfx950" => 160 << 10,
            "gfx1250" | "gfx1251" => 320 << 10,
            _ => 64 << 10,
        },
        // A quarter of the 256 vector registers that an item can have.
        private_bytes: 256,
        group_items: GROUP_ITEMS,
        group_size: [GROUP_ITEMS; 3],
        // From gfx12 on, the group's y and z ids share one register.
        group_count: [i32::MAX as u64, 65535, 65535],
        global_size: [u32::MAX.into(); 3],
        subgroup: Some(lanes),
        usual_group: 256,
        driver_picks_group: false,
    }
}
