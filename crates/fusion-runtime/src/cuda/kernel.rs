//! Loads PTX, and sets a kernel up for one launch.

use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::ptr;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUjit_option};
use fusion_plan::{Launch, Source, SourceKind};

use super::Cuda;
use crate::driver::{Result, foreign_source};
use crate::{Blocks, DeviceError, ptx};

pub struct Module {
    device: Cuda,
    handle: sys::CUmodule,
    pub(super) headers: ptx::Headers,
}

// SAFETY: the driver's handles serve any thread on which their context is current, and
// `Cuda::call` makes it so.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}
// SAFETY: as above.
unsafe impl Send for Kernel {}

impl Module {
    pub(super) fn load(device: &Cuda, source: &Source) -> Result<Self> {
        if source.kind != SourceKind::Ptx {
            return Err(foreign_source("CUDA", source));
        }
        let (image, headers) = ptx::read(source)?;
        let mut log = vec![0u8; 8192];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut::<c_void>(log.len()),
        ];
        let mut handle = ptr::null_mut();
        // SAFETY: the image ends with a NUL, and the log has the stated size.
        let loaded = device.call("load it", |_| unsafe {
            sys::cuModuleLoadDataEx(
                &mut handle,
                image.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        });
        match (
            loaded,
            CStr::from_bytes_until_nul(&log)
                .unwrap_or_default()
                .to_string_lossy()
                .trim(),
        ) {
            (Ok(()), _) => Ok(Self {
                device: device.clone(),
                handle,
                headers,
            }),
            (Err(error), "") => Err(error),
            (Err(error), log) => Err(DeviceError::BadPlan(format!("{error}\n{log}"))),
        }
    }

    /// The symbol and the addresses of each variable that the driver has kept.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.headers.variables.iter().filter_map(|symbol| {
            let (name, mut start, mut bytes) = (CString::new(&**symbol).ok()?, 0, 0);
            // SAFETY: the module is loaded, and the name ends with a NUL.
            let found = self.device.call("find a variable", |_| unsafe {
                sys::cuModuleGetGlobal_v2(&mut start, &mut bytes, self.handle, name.as_ptr())
            });
            found
                .ok()
                .map(|()| (&**symbol, start..start + bytes as u64))
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // Its kernels may still be queued. After a failure the context is lost anyway.
        let _ = self.device.stream.synchronize();
        // SAFETY: the handle is unloaded once, after the last use of its kernels.
        let _ = self.device.call("unload a module", |_| unsafe {
            sys::cuModuleUnload(self.handle)
        });
    }
}

pub struct Kernel {
    function: sys::CUfunction,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
}

impl Kernel {
    pub(super) fn new(
        device: &Cuda,
        module: &Module,
        symbol: &str,
        launch: &Launch,
    ) -> Result<Self> {
        let name = CString::new(symbol).unwrap_or_default();
        let (mut function, mut most, mut allowed) = (ptr::null_mut(), 0, 0);
        // SAFETY: the module is loaded, and the name ends with a NUL.
        device.call("find the kernel", |_| unsafe {
            sys::cuModuleGetFunction(&mut function, module.handle, name.as_ptr())
        })?;
        let shared_limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        for (value, attribute) in [
            (
                &mut most,
                Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
            ),
            (&mut allowed, shared_limit),
        ] {
            // SAFETY: the driver writes only the result.
            device.call("describe the kernel", |_| unsafe {
                sys::cuFuncGetAttribute(value, attribute, function)
            })?;
        }
        // More than 48 KiB has to be asked for. A valid plan stays far below `i32::MAX`.
        let shared = launch.shared as i32;
        if shared > allowed {
            let action = format!("give the kernel {shared} bytes of shared memory");
            // SAFETY: the function is loaded.
            device.call(&action, |_| unsafe {
                sys::cuFuncSetAttribute(function, shared_limit, shared)
            })?;
        }

        let required = module.headers.entries[symbol].required_block;
        let Blocks { grid, block } = Blocks::of(launch, required, most as u64)?;
        let narrow = |sizes: [u64; 3]| sizes.map(|size| size as u32);
        Ok(Self {
            function,
            grid: narrow(grid),
            block: narrow(block),
            shared: shared as u32,
        })
    }

    pub(super) fn launch(&self, device: &Cuda, arguments: &[Vec<u8>]) -> Result<()> {
        let mut pointers: Vec<*mut c_void> = arguments
            .iter()
            .map(|bytes| bytes.as_ptr().cast_mut().cast())
            .collect();
        let ([gx, gy, gz], [bx, by, bz]) = (self.grid, self.block);
        // SAFETY: there is one argument of the right size for each parameter in the PTX, and the
        // driver only copies them.
        device.call("launch the kernel", |stream| unsafe {
            sys::cuLaunchKernel(
                self.function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                self.shared,
                stream,
                pointers.as_mut_ptr(),
                ptr::null_mut(),
            )
        })
    }
}
