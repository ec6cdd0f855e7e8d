//! Programs and kernels of the layer's own, and the arguments of any kernel.

use std::ffi::{CString, c_void};
use std::ptr;

use opencl_sys::*;
use smallvec::SmallVec;

use super::{Context, Counted, Device, Kernel, Mem, Owned, Program, Result, check, next};

/// `clSetKernelArgMemPointerINTEL` of one driver, or `clSetKernelArgSVMPointer`.
pub type PointerSetter = unsafe extern "C" fn(cl_kernel, cl_uint, *const c_void) -> cl_int;

/// What a program is made from.
#[derive(Clone, Copy)]
pub enum Format {
    Source,
    SpirV,
    Binary,
}

/// Drivers read handles, vectors and patterns with aligned loads.
#[derive(Clone, Copy)]
#[repr(align(128))]
pub(super) struct Aligned([u8; 128]);

pub(super) fn aligned(bytes: &[u8]) -> SmallVec<[Aligned; 1]> {
    let block = |chunk: &[u8]| {
        let mut block = Aligned([0; 128]);
        block.0[..chunk.len()].copy_from_slice(chunk);
        block
    };
    bytes.chunks(128).map(block).collect()
}

/// Owns what a creating function gives, unless that sets an error code.
pub(super) fn created<T: Counted>(create: impl FnOnce(*mut cl_int) -> T) -> Result<Owned<T>> {
    let mut code = CL_INVALID_OPERATION;
    let handle = create(&mut code);
    check(code).map(|()| Owned(handle))
}

/// Makes a program and builds it. The error has the code and the driver's log.
pub fn build(
    (context, device): (Context, Device),
    (format, code): (Format, &[u8]),
    options: &str,
) -> std::result::Result<Owned<Program>, String> {
    let (mut start, length) = (code.as_ptr(), code.len());
    // SAFETY: each call gets one piece of code with its length, and one device of the context.
    let program = created(|error| unsafe {
        Program(match format {
            Format::Source => next!(clCreateProgramWithSource(
                context.0,
                1,
                &mut start.cast(),
                &length,
                error
            )),
            Format::SpirV => next!(clCreateProgramWithIL(
                context.0,
                start.cast(),
                length,
                error
            )),
            Format::Binary => next!(clCreateProgramWithBinary(
                context.0,
                1,
                &device.0,
                &length,
                &mut start,
                ptr::null_mut(),
                error
            )),
        })
    });
    let program = program.map_err(|code| format!("error {code}"))?;
    let options = CString::new(options).map_err(|error| error.to_string())?;
    let handle = program.get();
    // SAFETY: the options end with a NUL, and there is no callback.
    match unsafe {
        next!(clBuildProgram(
            handle.0,
            1,
            &device.0,
            options.as_ptr(),
            None,
            ptr::null_mut()
        ))
    } {
        CL_SUCCESS => Ok(program),
        code => Err(format!("error {code} {}", handle.log(device)).trim().into()),
    }
}

impl Program {
    pub fn kernel(self, name: &str) -> Result<Owned<Kernel>> {
        let name = CString::new(name).map_err(|_| CL_INVALID_KERNEL_NAME)?;
        // SAFETY: the name ends with a NUL.
        created(|error| Kernel(unsafe { next!(clCreateKernel(self.0, name.as_ptr(), error)) }))
    }
}

impl Kernel {
    pub fn set_bytes(self, index: u32, bytes: &[u8]) -> Result<()> {
        let value = aligned(bytes);
        // SAFETY: the value has that many bytes. If they are a handle, its object is alive.
        check(unsafe {
            next!(clSetKernelArg(
                self.0,
                index,
                bytes.len(),
                value.as_ptr().cast()
            ))
        })
    }

    pub fn set_buffer(self, index: u32, buffer: Mem) -> Result<()> {
        self.set_bytes(index, &buffer.0.expose_provenance().to_ne_bytes())
    }

    /// Passes local memory of this size, or a null buffer.
    pub fn set_size(self, index: u32, bytes: usize) -> Result<()> {
        // SAFETY: there is no value to read.
        check(unsafe { next!(clSetKernelArg(self.0, index, bytes, ptr::null())) })
    }

    pub fn set_pointer(self, index: u32, address: usize, setter: PointerSetter) -> Result<()> {
        // SAFETY: the setter is of the kernel's driver, and only stores the address.
        check(unsafe { setter(self.0, index, ptr::with_exposed_provenance(address)) })
    }
}
