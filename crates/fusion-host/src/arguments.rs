//! A launch's arguments as the bytes that its kernel reads.

use fusion_plan::{Arg, Plan};
use fusion_runtime::DeviceError;
use fusion_runtime::args::{Address, Bound, bind};

use crate::compile::Kernel;
use crate::run::{Arguments, LocalLayout, Mapping};

pub(crate) fn pack(
    plan: &Plan,
    buffers: &[Mapping],
    (args, shared): (&[Arg], u64),
    kernel: &Kernel,
    variables: &LocalLayout,
) -> Result<Arguments, DeviceError> {
    let address =
        |Address { buffer, offset }| (buffers[buffer.0].span().start as u64 + offset).to_le_bytes();
    let mut packed = Arguments {
        bytes: vec![0; kernel.slots.last().map_or(0, |last| last.bytes.end)],
        local_pointers: Vec::new(),
        local: variables.clone(),
    };
    packed.local.add(shared);
    for (bound, slot) in bind(plan, args, &kernel.parameters)?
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
