//! Which SPIR-V a device takes. A driver need not survive a module that it has not offered to read.

use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};

use super::spirv::Needs;
use crate::driver::Result;
use crate::{DeviceError, Hardware};

/// The version that kfuse writes unless a device lacks it.
const USUAL_VERSION: (u32, u32) = (1, 4);

/// The optional floats: kfuse's word for each, its extension, and its capability in SPIR-V.
const FLOATS: [(&str, &str, u32); 2] = [("fp16", "cl_khr_fp16", 9), ("fp64", "cl_khr_fp64", 10)];

/// What a device reports.
pub struct Support {
    /// Major and minor, from the oldest.
    versions: Vec<(u32, u32)>,
    extensions: String,
}

impl Support {
    /// A device's kind and size, from its `CL_DEVICE_TYPE`, vendor id and compute units.
    pub fn hardware(kind: u64, vendor: u32, units: u32) -> Option<Hardware> {
        const INTEL: u32 = 0x8086;
        if kind & CL_DEVICE_TYPE_CPU != 0 {
            return Some(Hardware::Cpu { cores: units });
        }
        // Intel counts execution units, of which up to 16 share a group and its local memory.
        let multiprocessors = units.div_ceil(if vendor == INTEL { 16 } else { 1 });
        (kind & CL_DEVICE_TYPE_GPU != 0).then_some(Hardware::Gpu { multiprocessors })
    }

    pub(super) fn of(device: &opencl3::device::Device) -> Self {
        let [versions, extensions] = [device.il_version(), device.extensions()];
        Self::parse(
            &versions.unwrap_or_default(),
            &extensions.unwrap_or_default(),
        )
    }

    /// From `CL_DEVICE_IL_VERSION` and `CL_DEVICE_EXTENSIONS`.
    pub fn parse(versions: &str, extensions: &str) -> Self {
        let version = |word: &str| {
            let (major, minor) = word.strip_prefix("SPIR-V_")?.split_once('.')?;
            major.parse().ok().zip(minor.parse().ok())
        };
        let mut versions: Vec<_> = versions.split_whitespace().filter_map(version).collect();
        versions.sort_unstable();
        let extensions = extensions.to_owned();
        Self {
            versions,
            extensions,
        }
    }

    /// The `spirv` target's architecture for the device, if it takes SPIR-V.
    pub fn arch(&self) -> Option<String> {
        let usual = self.versions.iter().rfind(|&&it| it <= USUAL_VERSION);
        let (major, minor) = usual.or(self.versions.first())?;
        let floats = FLOATS.map(|(word, extension, _)| {
            format!(":{word}{}", if self.has(extension) { '+' } else { '-' })
        });
        Some(format!("v{major}.{minor}{}", floats.concat()))
    }

    /// The `nvptx` target's architecture for a device of NVIDIA's, whose driver takes no SPIR-V, but
    /// PTX as a binary. `number` asks the device.
    pub fn ptx_arch(&self, number: impl Fn(u32) -> Option<u32>) -> Option<String> {
        const COMPUTE_CAPABILITY: [u32; 2] = [0x4000, 0x4001];
        (self.versions.is_empty() && self.has("cl_nv_device_attribute_query")).then_some(())?;
        let [major, minor] = COMPUTE_CAPABILITY.map(number);
        Some(format!("sm_{}{}", major?, minor?))
    }

    fn has(&self, extension: &str) -> bool {
        self.extensions.split_whitespace().any(|it| it == extension)
    }

    /// Fails if a module needs what the device does not report.
    pub(super) fn check(&self, needs: &Needs) -> Result<()> {
        let spell = |(major, minor): &(u32, u32)| format!("{major}.{minor}");
        let lacking = FLOATS.into_iter().find(|(_, extension, capability)| {
            needs.capabilities.contains(capability) && !self.has(extension)
        });
        let problem = if !self.versions.contains(&needs.version) {
            let reported: Vec<_> = self.versions.iter().map(spell).collect();
            let (version, reported) = (spell(&needs.version), reported.join(", "));
            format!("it is SPIR-V {version}, but the device reports only {reported}")
        } else if let Some((_, extension, _)) = lacking {
            format!("it needs {extension}, which the device does not report")
        } else {
            return Ok(());
        };
        let arch = self.arch().unwrap_or_default();
        Err(DeviceError::BadPlan(format!(
            "{problem}; compile it for this device, as `kfuse fuse --arch {arch}` does"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_architecture_is_a_reported_version_with_the_floats() {
        let both = "cl_khr_fp64 cl_khr_icd cl_khr_fp16";
        for (versions, extensions, expected) in [
            (
                "SPIR-V_1.5 SPIR-V_1.4 SPIR-V_1.0",
                both,
                Some("v1.4:fp16+:fp64+"),
            ),
            ("SPIR-V_1.2 ", "cl_khr_fp16", Some("v1.2:fp16+:fp64-")),
            ("SPIR-V_1.6 SPIR-V_1.5", "", Some("v1.5:fp16-:fp64-")),
            ("", both, None),
        ] {
            assert_eq!(
                Support::parse(versions, extensions).arch().as_deref(),
                expected
            );
        }
    }

    #[test]
    fn a_module_that_needs_more_is_refused_by_name() {
        let support = Support::parse("SPIR-V_1.0 SPIR-V_1.2", "cl_khr_fp16");
        let check = |version, capabilities: &[u32]| {
            let capabilities = capabilities.to_vec();
            let outcome = support.check(&Needs {
                version,
                capabilities,
            });
            outcome.map_err(|error| error.to_string())
        };
        assert_eq!(check((1, 0), &[6, 9]), Ok(()));
        assert!(
            check((1, 1), &[])
                .unwrap_err()
                .contains("1.1, but the device reports only 1.0, 1.2")
        );
        assert!(
            check((1, 2), &[10])
                .unwrap_err()
                .contains("needs cl_khr_fp64")
        );
    }
}
