//! A launch's arguments as the bytes that its kernel reads.

use std::ops::Range;

use fusion_plan::{Launch, Plan};
use fusion_runtime::DeviceError;
use fusion_runtime::args::{Address, Bound, bind};

use crate::compile::Kernel;
use crate::run::{LocalLayout, Mapping};

/// The arguments of one launch.
pub(crate) struct Arguments {
    pub bytes: Vec<u8>,
    /// The bytes that are to hold a pointer to local memory, and its offset. Each thread has its own.
    pub local_pointers: Vec<(Range<usize>, u64)>,
    /// The local `variables` of the kernels, and the launch's local memory after them.
    pub local: LocalLayout,
}

impl Arguments {
    pub fn pack(
        plan: &Plan,
        buffers: &[Mapping],
        launch: &Launch,
        kernel: &Kernel,
        variables: &LocalLayout,
    ) -> Result<Self, DeviceError> {
        let address = |Address { buffer, offset }| {
            (buffers[buffer.0].span().start as u64 + offset).to_le_bytes()
        };
        let mut packed = Self {
            bytes: vec![0; kernel.slots.last().map_or(0, |last| last.bytes.end)],
            local_pointers: Vec::new(),
            local: variables.clone(),
        };
        packed.local.add(launch.shared);
        for (bound, slot) in bind(plan, &launch.args, &kernel.parameters)?
            .into_iter()
            .zip(&kernel.slots)
        {
            let place = &mut packed.bytes[slot.bytes.clone()];
            match bound {
                Bound::Buffer(buffer) => place.copy_from_slice(&address(buffer)),
                Bound::Null => {}
                Bound::Local(size) => packed
                    .local_pointers
                    .push((slot.bytes.clone(), packed.local.add(size))),
                Bound::Bytes { bytes, pointers } => {
                    place.copy_from_slice(&bytes);
                    for (at, buffer) in pointers {
                        place[at..at + 8].copy_from_slice(&address(buffer));
                    }
                }
            }
        }
        packed.local.check().map_err(DeviceError::BadPlan)?;
        Ok(packed)
    }
}
