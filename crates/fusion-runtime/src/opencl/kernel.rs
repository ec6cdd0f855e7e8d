//! One launch of an OpenCL kernel: its range, its parameters and its arguments.

use std::ptr;

use fusion_plan::{Arg, ElementType, Launch};
use opencl3::command_queue::enqueue_nd_range_kernel;
use opencl3::error_codes::{CL_INVALID_ARG_SIZE, CL_MISALIGNED_SUB_BUFFER_OFFSET, ClError};
use opencl3::kernel::{CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_ADDRESS_PRIVATE, set_kernel_arg};
use opencl3::memory::{Buffer, ClMem};
use opencl3::types::{cl_command_queue, cl_event, cl_int, cl_mem};

use super::program::{Program, Signatures};
use super::{OpenCl, failed, spirv};
use crate::args::{Address, Bound, FieldLayout, Parameter};
use crate::driver::{Result, padded, stated_group};
use crate::{Blocks, DeviceError, Memory};

pub struct Kernel {
    /// Each launch has its own, so that arguments are set once.
    kernel: opencl3::kernel::Kernel,
    dimensions: u32,
    global: [usize; 3],
    local: Option<[usize; 3]>,
    offset: [usize; 3],
}

impl Kernel {
    pub(super) fn new(
        device: &OpenCl,
        program: &Program,
        symbol: &str,
        launch: &Launch,
    ) -> Result<(Self, Vec<Parameter>)> {
        if launch.shared != 0 {
            return Err(DeviceError::BadPlan(match program.signatures {
                Signatures::Ptx(_) => "OpenCL has no `shared`; use the `cuda` device".into(),
                _ => "OpenCL has no `shared`; pass `{ local = BYTES }` as an argument".into(),
            }));
        }
        let kernel = opencl3::kernel::Kernel::create(&program.built, symbol)
            .map_err(failed("create the kernel"))?;
        let (id, unknown) = (device.device.id(), failed("describe the kernel"));
        let required = kernel.get_compile_work_group_size(id).map_err(&unknown)?;
        let required: Vec<_> = required.into_iter().map(|size| size as u64).collect();
        let required = (!required.contains(&0)).then(|| padded(&required, 1));
        let most = kernel.get_work_group_size(id).map_err(&unknown)? as u64;
        let (parameters, local) = match &program.signatures {
            Signatures::Ptx(headers) => {
                let entry = &headers.entries[symbol];
                check_pointers(launch, &entry.parameters)?;
                // The driver's own code learns of an offset, or of a grid that it has cut, from
                // registers that no other PTX reads.
                let blocks = Blocks::of(launch, entry.required_block, most)?;
                (entry.parameters.clone(), Some(blocks.block))
            }
            Signatures::SpirV(all) if let Some(parameters) = all.get(symbol) => {
                (parameters.clone(), stated_group(launch, required, most)?)
            }
            _ => {
                let parameters = (0..kernel.num_args().map_err(&unknown)?)
                    .map(|index| parameter(&kernel, index).map_err(&unknown))
                    .collect::<Result<_>>()?;
                (parameters, stated_group(launch, required, most)?)
            }
        };
        let sizes = |sizes: [u64; 3]| sizes.map(|size| size as usize);
        let kernel = Self {
            kernel,
            dimensions: launch.global.len() as u32,
            global: sizes(padded(&launch.global, 1)),
            local: local.map(sizes),
            offset: sizes(padded(&launch.offset, 0)),
        };
        Ok((kernel, parameters))
    }

    /// Sets the arguments, and returns the sub-buffers that they need.
    pub(super) fn bind(
        &self,
        device: &OpenCl,
        args: Vec<Bound>,
        buffers: &[Memory<OpenCl>],
    ) -> Result<Vec<Buffer<u8>>> {
        let mut views = Vec::new();
        for (arg, index) in args.into_iter().zip(0..) {
            let pointer = |memory: cl_mem| {
                self.set(
                    index,
                    size_of::<cl_mem>(),
                    Some(&memory.expose_provenance().to_ne_bytes()),
                )
            };
            let set = match arg {
                Bound::Buffer(Address { buffer, offset }) => {
                    view(device, &buffers[buffer.0], offset).and_then(|view| {
                        let memory = view.as_ref().unwrap_or(&buffers[buffer.0].allocation).get();
                        views.extend(view);
                        pointer(memory)
                    })
                }
                Bound::Null => pointer(ptr::null_mut()),
                Bound::Local(bytes) => self.set(index, bytes as usize, None),
                Bound::Bytes { bytes, pointers } if pointers.is_empty() => {
                    self.set(index, bytes.len(), Some(&bytes))
                }
                Bound::Bytes { .. } => Err(DeviceError::NeedsCompiling(
                    "OpenCL cannot put a buffer in an aggregate".into(),
                )),
            };
            set.map_err(|error| error.within(format_args!("argument {}", index + 1)))?;
        }
        Ok(views)
    }

    fn set(&self, index: u32, size: usize, value: Option<&[u8]>) -> Result<()> {
        // Drivers read handles and vectors from here with aligned loads.
        #[derive(Clone, Copy)]
        #[repr(align(128))]
        struct Aligned(#[expect(dead_code, reason = "the driver reads it")] [u8; 128]);
        let aligned: Vec<_> = (value.unwrap_or_default().chunks(128))
            .map(|chunk| {
                Aligned(std::array::from_fn(|at| {
                    chunk.get(at).copied().unwrap_or(0)
                }))
            })
            .collect();
        let value = value.map_or(ptr::null(), |_| aligned.as_ptr().cast());
        // SAFETY: `value` is null or has `size` bytes, and holds a live handle where the parameter
        // is a pointer.
        unsafe { set_kernel_arg(self.kernel.get(), index, size, value) }.map_err(
            |code| match code {
                CL_INVALID_ARG_SIZE => {
                    DeviceError::BadPlan(format!("the kernel does not take {size} bytes here"))
                }
                _ => failed("set it")(ClError(code)),
            },
        )
    }

    pub(super) fn enqueue(&self, queue: cl_command_queue) -> Result<cl_event, cl_int> {
        let (offset, global) = (self.offset.as_ptr(), self.global.as_ptr());
        let local = self
            .local
            .as_ref()
            .map_or(ptr::null(), |local| local.as_ptr());
        // SAFETY: each list has three sizes, and the caller holds what `bind` returned.
        unsafe {
            enqueue_nd_range_kernel(
                queue,
                self.kernel.get(),
                self.dimensions,
                offset,
                global,
                local,
                0,
                ptr::null(),
            )
        }
    }
}

/// A driver can turn a buffer's handle into its address only where the PTX declares a pointer.
fn check_pointers(launch: &Launch, parameters: &[Parameter]) -> Result<()> {
    let is_pointer = |arg: &Arg| matches!(arg, Arg::Buffer { .. } | Arg::Fields(_));
    let mut pairs = launch.args.iter().zip(parameters);
    match pairs.position(|(arg, it)| is_pointer(arg) && *it != Parameter::Pointer) {
        Some(index) => Err(DeviceError::NeedsCompiling(format!(
            "parameter {} is not declared as a pointer",
            index + 1
        ))),
        None => Ok(()),
    }
}

/// A sub-buffer from `offset` to the end of `memory`, unless that is its whole allocation.
fn view(device: &OpenCl, memory: &Memory<OpenCl>, offset: u64) -> Result<Option<Buffer<u8>>> {
    let (start, size) = (
        (memory.bytes.start + offset) as usize,
        (memory.size() - offset) as usize,
    );
    if memory
        .allocation
        .size()
        .map_err(failed("measure the buffer"))?
        == size
    {
        return Ok(None);
    }
    // SAFETY: the driver checks the range. Flags of 0 inherit the parent's.
    unsafe { memory.allocation.create_sub_buffer(0, start, size) }
        .map(Some)
        .map_err(|error| match error.0 {
            CL_MISALIGNED_SUB_BUFFER_OFFSET => DeviceError::NeedsCompiling(format!(
                "the view starts at byte {start}, but this device needs a multiple of {}",
                device.device.mem_base_addr_align().unwrap_or(0) / 8
            )),
            _ => failed("make the view")(error),
        })
}

/// A parameter of a kernel that was built from OpenCL C.
fn parameter(kernel: &opencl3::kernel::Kernel, index: u32) -> Result<Parameter, ClError> {
    let name = kernel.get_arg_type_name(index)?;
    Ok(match kernel.get_arg_address_qualifier(index)? {
        _ if name.starts_with("image") && name.ends_with("_t") || name == "sampler_t" => {
            Parameter::Handle
        }
        CL_KERNEL_ARG_ADDRESS_LOCAL => Parameter::Local,
        CL_KERNEL_ARG_ADDRESS_PRIVATE => by_value(&name).unwrap_or(Parameter::Opaque(None)),
        _ => Parameter::Pointer,
    })
}

/// One of OpenCL C's own types, such as `uint` or `float4`.
fn by_value(name: &str) -> Option<Parameter> {
    const SCALARS: [&str; 11] = [
        "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float",
        "double",
    ];
    let (scalar, lanes) = name.split_at(
        name.find(|c: char| c.is_ascii_digit())
            .unwrap_or(name.len()),
    );
    let number = Parameter::Number(
        SCALARS
            .contains(&scalar)
            .then(|| ElementType::from_name(scalar))??,
    );
    match lanes {
        "" => Some(number),
        _ => spirv::vector(FieldLayout::of(number), lanes.parse().ok()?).map(spirv::aggregate),
    }
}
