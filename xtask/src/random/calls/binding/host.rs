//! Memory with an address: the host's own, mapped buffers, and Intel's unified shared memory (USM).

use std::alloc::{self, Layout};
use std::ffi::{CStr, c_void};
use std::fmt;
use std::hash::{DefaultHasher, Hasher};
use std::ptr::{self, null};

use super::{Calls, Handle, Kind, call, cl};
use crate::random::calls::phrase::Storage;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Region {
    base: Handle,
    offset: usize,
    pub bytes: usize,
}

impl Region {
    pub const NULL: Self = Self::new(Handle::null(Kind::Buffer), 0);

    pub(super) const fn new(base: Handle, bytes: usize) -> Self {
        Self {
            base,
            offset: 0,
            bytes,
        }
    }

    pub fn part(self, offset: usize, bytes: usize) -> Self {
        assert!(offset + bytes <= self.bytes, "a part is inside its region");
        Self {
            base: self.base,
            offset: self.offset + offset,
            bytes,
        }
    }

    pub fn address(self) -> u64 {
        (self.base.address + self.offset) as u64
    }

    pub(super) fn raw(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.base.address + self.offset)
    }

    /// A hash of the contents.
    pub fn digest(self) -> u64 {
        let mut hasher = DefaultHasher::new();
        if self.base.address != 0 {
            // SAFETY: the session reads only live regions that the host can reach, and that no
            // command is writing.
            hasher.write(unsafe { std::slice::from_raw_parts(self.raw().cast(), self.bytes) });
        }
        hasher.finish()
    }

    /// Fills it with random bytes.
    pub fn scribble(self, seed: u64) {
        if self.base.address != 0 {
            // SAFETY: the session writes only live regions that the host can reach, and that no
            // command is using.
            let bytes = unsafe { std::slice::from_raw_parts_mut(self.raw().cast(), self.bytes) };
            fastrand::Rng::with_seed(seed).fill(bytes);
        }
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.base.address {
            0 => f.write_str("null"),
            _ => write!(
                f,
                "Memory{}[{}; {}]",
                self.base.number, self.offset, self.bytes
            ),
        }
    }
}

/// An allocation of the host.
pub struct Block {
    address: usize,
    layout: Layout,
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `Calls::host_memory` allocated it so, and a session ends after its commands.
        unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(self.address), self.layout) }
    }
}

/// The functions of `cl_intel_unified_shared_memory`. All are `Some`.
pub struct Usm {
    on_device: cl::clDeviceMemAllocINTEL_t,
    shared: cl::clSharedMemAllocINTEL_t,
    on_host: cl::clHostMemAllocINTEL_t,
    free: cl::clMemFreeINTEL_t,
    blocking_free: cl::clMemBlockingFreeINTEL_t,
    pub set_argument: cl::clSetKernelArgMemPointerINTEL_t,
    pub copy: cl::clEnqueueMemcpyINTEL_t,
    pub fill: cl::clEnqueueMemFillINTEL_t,
}

impl Usm {
    pub(super) fn find(platform: *mut c_void) -> Option<Self> {
        /// # Safety
        /// `F` must be the function's type.
        unsafe fn find<F>(platform: *mut c_void, name: &CStr) -> Option<Option<F>> {
            let address = call!(clGetExtensionFunctionAddressForPlatform(
                platform,
                name.as_ptr()
            ));
            // SAFETY: the address is of a function of type `F`.
            (!address.is_null()).then(|| Some(unsafe { std::mem::transmute_copy(&address) }))
        }
        // SAFETY: each field has the type that Khronos's header gives to its name.
        unsafe {
            Some(Self {
                on_device: find(platform, c"clDeviceMemAllocINTEL")?,
                shared: find(platform, c"clSharedMemAllocINTEL")?,
                on_host: find(platform, c"clHostMemAllocINTEL")?,
                free: find(platform, c"clMemFreeINTEL")?,
                blocking_free: find(platform, c"clMemBlockingFreeINTEL")?,
                set_argument: find(platform, c"clSetKernelArgMemPointerINTEL")?,
                copy: find(platform, c"clEnqueueMemcpyINTEL")?,
                fill: find(platform, c"clEnqueueMemFillINTEL")?,
            })
        }
    }
}

impl Calls {
    /// Zeroed memory, aligned so that a driver can use it in place.
    pub fn host_memory(&mut self, bytes: usize) -> Region {
        let layout = Layout::from_size_align(bytes.max(1), 4096).expect("the size is small");
        // SAFETY: the size is not zero.
        let raw = unsafe { alloc::alloc_zeroed(layout) };
        if raw.is_null() {
            alloc::handle_alloc_error(layout);
        }
        let base = self.name(Kind::Buffer, raw.cast());
        let address = base.address;
        self.blocks.push(Block { address, layout });
        Region::new(base, bytes)
    }

    pub(super) fn usm<F>(&self, function: impl FnOnce(&Usm) -> Option<F>) -> F {
        (self.driver.usm.as_ref().and_then(function)).expect("only a device with USM gets here")
    }

    pub fn allocate_usm(&mut self, storage: Storage, bytes: usize) -> Region {
        let (context, device) = (self.driver.context.raw(), self.driver.device());
        let on_host = self.usm(|it| it.on_host);
        let elsewhere = self.usm(|it| match storage {
            Storage::SharedUsm => it.shared,
            _ => it.on_device,
        });
        let mut code = i32::MIN;
        // SAFETY: the context and the device are live, and the properties may be null.
        let raw = unsafe {
            match storage {
                Storage::HostUsm => on_host(context, null(), bytes, 0, &mut code),
                _ => elsewhere(context, device, null(), bytes, 0, &mut code),
            }
        };
        let region = Region::new(self.name(Kind::Buffer, raw), bytes);
        self.returned(format_args!("{region:?}: allocate({storage:?})"), code);
        region
    }

    pub fn free_usm(&self, region: Region) {
        // SAFETY: the session has seen every command that uses it complete.
        let code = unsafe { self.usm(|it| it.free)(self.driver.context.raw(), region.raw()) };
        self.returned(format_args!("clMemFreeINTEL({region:?})"), code);
    }

    pub fn free_usm_blocking(&self, region: Region) {
        let free = self.usm(|it| it.blocking_free);
        // SAFETY: it waits for the commands that use the memory, and the session makes no more.
        let code = unsafe { free(self.driver.context.raw(), region.raw()) };
        self.returned(format_args!("clMemBlockingFreeINTEL({region:?})"), code);
    }
}
