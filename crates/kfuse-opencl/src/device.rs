//! What the layer needs to know of a device.

use std::sync::Mutex;

use fusion_engine::remote::{self, Shelf};
use fusion_runtime::{Hardware, Support};
use opencl_sys::*;

use crate::driver::{Device, Kernel, NdRange, Result};
use crate::programs::macros::Answers;
use crate::settings::SETTINGS;

/// The part of a device's memory that a window may hold in released buffers.
const HELD_SHARE: u64 = 8;

/// The same for all devices of one description.
pub struct Facts {
    pub description: String,
    /// What to compile for, or why nothing can be.
    pub target: std::result::Result<remote::Device, &'static str>,
    pub most_held: u64,
    pub wants_huge_pages: bool,
    pub shelf: Shelf,
    pub macros: Mutex<Answers>,
    most_items: Vec<usize>,
    local_bytes: u64,
}

impl Facts {
    /// Tells devices apart that take different code or run it at different speeds.
    pub fn describe(device: Device) -> String {
        let texts =
            [CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION].map(|it| device.text(it));
        let units = device
            .number::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS)
            .unwrap_or(0);
        format!("{}, {units} units", texts.join(", "))
    }

    pub fn of(device: Device, description: String) -> Self {
        let memory = device.number::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE).unwrap_or(0);
        let owner = (buildid::build_id(), &description);
        let target = target(device);
        let is_cpu =
            (target.as_ref()).is_some_and(|it| matches!(it.hardware, Hardware::Cpu { .. }));
        let abilities = device
            .number::<u64>(CL_DEVICE_EXECUTION_CAPABILITIES)
            .unwrap_or(0);
        let runs_native_kernels = abilities & CL_EXEC_NATIVE_KERNEL != 0;
        Self {
            wants_huge_pages: is_cpu && runs_native_kernels && SETTINGS.allows_huge_pages,
            target: target.ok_or("its device takes neither SPIR-V nor PTX"),
            most_held: SETTINGS.most_held.unwrap_or(memory / HELD_SHARE),
            shelf: Shelf::new(SETTINGS.disk.clone(), &SETTINGS.command, owner),
            macros: Mutex::default(),
            most_items: device.most_items().unwrap_or_default(),
            local_bytes: device.number(CL_DEVICE_LOCAL_MEM_SIZE).unwrap_or(0),
            description,
        }
    }

    /// Whether the specification leaves the driver no reason to refuse a range for a kernel with its
    /// current arguments.
    pub fn takes(&self, device: Device, kernel: Kernel, range: &NdRange) -> Result<bool> {
        let required: [usize; 3] = kernel.on_device(device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?;
        let most: usize = kernel.on_device(device, CL_KERNEL_WORK_GROUP_SIZE)?;
        let local_bytes: u64 = kernel.on_device(device, CL_KERNEL_LOCAL_MEM_SIZE)?;
        let fits = |local: [usize; 3]| {
            let local = local.map(|size| size.max(1));
            local
                .iter()
                .zip(&self.most_items)
                .all(|(size, most)| size <= most)
                && local.iter().fold(1usize, |all, it| all.saturating_mul(*it)) <= most
                && (required == [0; 3] || required == local)
        };
        Ok(local_bytes <= self.local_bytes && range.local.map_or(required == [0; 3], fits))
    }
}

fn target(device: Device) -> Option<remote::Device> {
    let number = |name| device.number::<u32>(name).ok();
    let support = Support::parse(
        &device.text(CL_DEVICE_IL_VERSION),
        &device.text(CL_DEVICE_EXTENSIONS),
    );
    let (kind, vendor) = (
        device.number(CL_DEVICE_TYPE).ok()?,
        number(CL_DEVICE_VENDOR_ID)?,
    );
    Some(remote::Device {
        takes_ptx: support.arch().is_none(),
        arch: support.arch().or_else(|| support.ptx_arch(number))?,
        hardware: Support::hardware(kind, vendor, number(CL_DEVICE_MAX_COMPUTE_UNITS)?)?,
    })
}
