//! The client's buffers and its unified shared memory (USM).
//!
//! An [`Allocation`] is what fused code takes as one argument. A [`Buffer`] is a handle on all or a
//! part of one. The layer takes no references: it counts the client's, and holds the last one's
//! release back while a window needs the buffer.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use foldhash::{HashMap, HashSet};
use fusion_runtime::Region;
use opencl_sys::{CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, cl_mem_flags};

use crate::driver::{Context, Mem, Usm};

const LIMITED_ACCESS: cl_mem_flags = CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;

/// Only the holder of the lock changes the atomics.
pub struct Allocation {
    pub context: Context,
    pub base: Base,
    pub size: u64,
    /// Where the host has these bytes, if it reaches them without a command.
    pub host: Option<u64>,
    /// The buffers on it that the client has not released.
    views: AtomicU32,
    maps: AtomicU32,
    /// Whether an image has been made of it, through which it can be read unseen.
    has_image: AtomicBool,
    is_advised: AtomicBool,
}

#[derive(Clone, Copy)]
pub enum Base {
    Buffer(Mem),
    Usm(usize, Usm),
}

pub struct Buffer {
    pub handle: Mem,
    pub allocation: Arc<Allocation>,
    pub bytes: Range<u64>,
    /// Whether kernels may both read and write it.
    pub is_open: bool,
    is_released: AtomicBool,
}

/// What the client's release of a memory object comes to.
pub enum Release {
    /// The layer does not know the object.
    Unknown,
    /// The client has other references.
    Early,
    /// That was the last. The driver is to get these releases, which may be none or two: a parent's
    /// waits for those of its sub-buffers, since fused code uses its handle.
    Last(Arc<Allocation>, Vec<Mem>),
}

#[derive(Default)]
pub struct Memory {
    /// With the client's references.
    buffers: HashMap<Mem, (Arc<Buffer>, u32)>,
    usm: BTreeMap<usize, Arc<Allocation>>,
    svm: HashSet<usize>,
}

impl Allocation {
    fn new(context: Context, base: Base, size: u64, host: Option<u64>) -> Arc<Self> {
        Arc::new(Self {
            context,
            base,
            size,
            host,
            views: AtomicU32::new(0),
            maps: AtomicU32::new(0),
            has_image: AtomicBool::new(false),
            is_advised: AtomicBool::new(false),
        })
    }

    /// Some of its bytes, in a space of its own.
    pub fn region(self: &Arc<Self>, bytes: Range<u64>) -> Region {
        let (space, host) = (Arc::as_ptr(self).addr(), self.host);
        Region { space, bytes, host }
    }

    /// Whether the client has released every buffer on it.
    pub fn is_released(&self) -> bool {
        self.views.load(Relaxed) == 0
    }

    /// Whether its bytes can be read other than through a buffer.
    pub fn has_other_readers(&self) -> bool {
        self.host.is_some() || self.has_image.load(Relaxed)
    }

    /// Notes that the system is advised about its pages, and gives whether that is the first time.
    pub fn is_first_advice(&self) -> bool {
        !self.is_advised.swap(true, Relaxed)
    }

    pub fn is_mapped(&self) -> bool {
        self.maps.load(Relaxed) > 0
    }
}

impl Buffer {
    pub fn is_released(&self) -> bool {
        self.is_released.load(Relaxed)
    }
}

impl Memory {
    pub fn add_buffer(
        &mut self,
        handle: Mem,
        context: Context,
        flags: cl_mem_flags,
        size: u64,
        host: Option<u64>,
    ) {
        let allocation = Allocation::new(context, Base::Buffer(handle), size, host);
        self.add_view(handle, allocation, 0..size, flags & LIMITED_ACCESS == 0);
    }

    pub fn add_sub_buffer(
        &mut self,
        handle: Mem,
        parent: Mem,
        flags: cl_mem_flags,
        bytes: Range<u64>,
    ) {
        if let Some(parent) = self.buffer(parent) {
            let is_open =
                parent.is_open && (flags & CL_MEM_READ_WRITE != 0 || flags & LIMITED_ACCESS == 0);
            self.add_view(handle, parent.allocation.clone(), bytes, is_open);
        }
    }

    fn add_view(
        &mut self,
        handle: Mem,
        allocation: Arc<Allocation>,
        bytes: Range<u64>,
        is_open: bool,
    ) {
        allocation.views.fetch_add(1, Relaxed);
        let buffer = Buffer {
            handle,
            allocation,
            bytes,
            is_open,
            is_released: AtomicBool::new(false),
        };
        self.buffers.insert(handle, (Arc::new(buffer), 1));
    }

    pub fn buffer(&self, handle: Mem) -> Option<&Arc<Buffer>> {
        Some(&self.buffers.get(&handle)?.0)
    }

    /// Whether the driver is to be told. It is not if this takes back a release that has not reached
    /// it: the client has asked a sub-buffer for its parent.
    pub fn retain(&mut self, handle: Mem) -> bool {
        let Some((buffer, references)) = self.buffers.get_mut(&handle) else {
            return true;
        };
        *references += 1;
        let was_released = buffer.is_released.swap(false, Relaxed);
        buffer
            .allocation
            .views
            .fetch_add(was_released.into(), Relaxed);
        !was_released
    }

    pub fn release(&mut self, handle: Mem) -> Release {
        let Some((buffer, references @ 1..)) = self.buffers.get_mut(&handle) else {
            return Release::Unknown;
        };
        *references -= 1;
        if *references > 0 {
            return Release::Early;
        }
        buffer.is_released.store(true, Relaxed);
        let (allocation, mut due) = (buffer.allocation.clone(), Vec::new());
        allocation.views.fetch_sub(1, Relaxed);
        if let Base::Buffer(parent) = allocation.base {
            due.extend((handle != parent).then_some(handle));
            due.extend(allocation.is_released().then_some(parent));
        }
        due.iter().for_each(|it| drop(self.buffers.remove(it)));
        Release::Last(allocation, due)
    }

    pub fn note_image(&self, of: Mem) {
        if let Some(buffer) = self.buffer(of) {
            buffer.allocation.has_image.store(true, Relaxed);
        }
    }

    /// Counts a mapping, or with -1 its end.
    pub fn note_map(&self, handle: Mem, change: i32) {
        if let Some(buffer) = self.buffer(handle) {
            let maps = &buffer.allocation.maps;
            maps.store(maps.load(Relaxed).saturating_add_signed(change), Relaxed);
        }
    }

    pub fn add_usm(&mut self, context: Context, usm: Usm, address: usize, size: usize) {
        let (base, host) = (Base::Usm(address, usm), Some(address as u64));
        self.usm
            .insert(address, Allocation::new(context, base, size as u64, host));
    }

    /// The USM allocation that has an address, and the address's offset in it.
    pub fn usm(&self, address: usize) -> Option<(&Arc<Allocation>, u64)> {
        let (start, allocation) = self.usm.range(..=address).next_back()?;
        let offset = (address - start) as u64;
        (offset < allocation.size).then_some((allocation, offset))
    }

    /// Forgets an allocation, if the driver will accept that it is freed so.
    pub fn free_usm(&mut self, context: Context, address: usize) -> Option<Arc<Allocation>> {
        (self.usm.get(&address)?.context == context).then(|| self.usm.remove(&address))?
    }

    pub fn has_usm(&self) -> bool {
        !self.usm.is_empty()
    }

    pub fn add_svm(&mut self, address: usize) {
        self.svm.insert(address);
    }

    pub fn free_svm(&mut self, address: usize) {
        self.svm.remove(&address);
    }

    /// Whether there is memory that kernels may reach by pointers which they have loaded.
    pub fn has_pointers(&self) -> bool {
        self.has_usm() || !self.svm.is_empty()
    }
}
