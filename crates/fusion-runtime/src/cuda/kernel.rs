//! Loads PTX, and sets a kernel up for one launch.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::ptr;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUjit_option};
use fusion_plan::{Launch, Source, SourceKind};

use super::{Cuda, ptx};
use crate::DeviceError;
use crate::driver::{Result, foreign_source, padded, stated_group};

const WARP: u32 = 32;
/// Threads in a block where the launch leaves that free.
const USUAL_BLOCK: u64 = 256;
const MOST_THREADS: [u64; 3] = [1024, 1024, 64];
const MOST_BLOCKS: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

pub struct Module {
    device: Cuda,
    handle: sys::CUmodule,
    pub(super) entries: BTreeMap<String, ptx::Entry>,
    variables: Vec<String>,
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
        let bytes = source.bytes()?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let refuse = |problem: &dyn std::fmt::Display| {
            DeviceError::BadPlan(format!("the file is not PTX, or is cut short: {problem}"))
        };
        let headers = fusion_ptx::parse_headers(text).map_err(|error| refuse(&error))?;
        let image = CString::new(text).map_err(|error| refuse(&error))?;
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
                entries: ptx::entries(&headers),
                variables: ptx::variables(&headers),
            }),
            (Err(error), "") => Err(error),
            (Err(error), log) => Err(DeviceError::BadPlan(format!("{error}\n{log}"))),
        }
    }

    /// The symbol and the addresses of each variable that the driver has kept.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.variables.iter().filter_map(|symbol| {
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
        if launch.offset.iter().any(|&first| first != 0) {
            return Err(DeviceError::NeedsCompiling(
                "CUDA has no launch `offset`".into(),
            ));
        }
        if let Some(size) = launch.subgroup.filter(|&size| size != WARP) {
            return Err(DeviceError::BadPlan(format!(
                "a warp has {WARP} threads, not {size}"
            )));
        }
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

        let (global, most) = (padded(&launch.global, 1), most as u64);
        let block = stated_group(launch, module.entries[symbol].required_block, most)?;
        let block = block.unwrap_or_else(|| free_block(global, most.min(USUAL_BLOCK)));
        let grid = [0, 1, 2].map(|axis| global[axis] / block[axis]);
        if (0..3).any(|axis| block[axis] > MOST_THREADS[axis] || grid[axis] > MOST_BLOCKS[axis]) {
            return Err(DeviceError::BadPlan(format!(
                "{grid:?} blocks of {block:?} pass CUDA's limit of {MOST_BLOCKS:?} blocks of {MOST_THREADS:?}"
            )));
        }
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

/// A block of at most `threads` that divides `global`. It grows along x first, for coalescing,
/// unless another axis would have too many blocks.
fn free_block(global: [u64; 3], mut threads: u64) -> [u64; 3] {
    let mut block = [1; 3];
    let sizes = |axis: usize, most: u64| {
        (1..=most.min(MOST_THREADS[axis])).filter(move |&size| global[axis].is_multiple_of(size))
    };
    for axis in 0..3 {
        block[axis] = sizes(axis, threads)
            .find(|size| global[axis] / size <= MOST_BLOCKS[axis])
            .unwrap_or(1);
        threads /= block[axis];
    }
    for (axis, size) in block.iter_mut().enumerate() {
        let room = threads * *size;
        *size = sizes(axis, room).next_back().unwrap_or(1);
        threads = room / *size;
    }
    block
}
