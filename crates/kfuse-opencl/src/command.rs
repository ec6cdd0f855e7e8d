//! A command that a window can have, with all that it takes to run it later.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use opencl_sys::*;
use smallvec::SmallVec;

use crate::driver::{Context, Event, Kernel, NdRange, Owned, Result, Slot};
use crate::kernels::{Argument, Definition, Kernels};
use crate::memory::{Allocation, Base, Buffer, Memory};
use crate::settings::is_planted;

/// Stand for fills and copies where a number stands for a kernel.
const FILL_ID: u64 = 1;
const COPY_ID: u64 = 2;

/// Larger ids pass a limit of some driver or of plans.
const MOST_ITEMS: usize = 1 << 31;

pub enum Command {
    Launch(Launch),
    Fill {
        to: Place,
        size: usize,
        pattern: SmallVec<[u8; 8]>,
    },
    Copy {
        from: Place,
        to: Place,
        size: usize,
    },
    /// Declares that nobody reads what these buffers hold now.
    Discard(Vec<Arc<Buffer>>),
}

pub struct Launch {
    pub kernel: Kernel,
    pub definition: Arc<Definition>,
    pub arguments: Arc<Vec<Argument>>,
    pub range: NdRange,
}

/// Where a fill or copy starts.
pub struct Place {
    pub allocation: Arc<Allocation>,
    /// From the start of the allocation.
    pub offset: u64,
    /// The client's handle, unless this is USM.
    buffer: Option<Arc<Buffer>>,
}

impl Place {
    /// `None` unless a kernel could do a command's work on these bytes.
    pub fn in_buffer(buffer: &Arc<Buffer>, offset: usize, size: usize) -> Option<Self> {
        let offset = buffer.bytes.start.checked_add(offset as u64)?;
        let fits = offset.checked_add(size as u64)? <= buffer.bytes.end;
        (fits && buffer.is_open).then(|| Self {
            allocation: buffer.allocation.clone(),
            offset,
            buffer: Some(buffer.clone()),
        })
    }

    /// As [`Place::in_buffer`].
    pub fn in_usm(memory: &Memory, address: usize, size: usize) -> Option<Self> {
        let (allocation, offset) = memory.usm(address)?;
        (size as u64 <= allocation.size - offset).then(|| Self {
            allocation: allocation.clone(),
            offset,
            buffer: None,
        })
    }

    /// What the client named: its buffer with the offset in that, or else an address.
    fn as_given(&self) -> (crate::driver::Mem, usize) {
        match (&self.buffer, self.allocation.base) {
            (Some(buffer), _) => (buffer.handle, (self.offset - buffer.bytes.start) as usize),
            (None, Base::Buffer(handle)) => (handle, self.offset as usize),
            (None, Base::Usm(start, _)) => (
                crate::driver::Mem(std::ptr::null_mut()),
                start + self.offset as usize,
            ),
        }
    }
}

impl Command {
    /// `None` if the driver would refuse it, or no kernel of kfuse's does the same.
    pub fn fill(to: Place, size: usize, pattern: &[u8]) -> Option<Self> {
        let (unit, (_, start)) = (pattern.len(), to.as_given());
        let is_whole = matches!(unit, 1 | 2 | 4 | 8) && (start | size).is_multiple_of(unit);
        let pattern = pattern.into();
        (is_whole && (1..MOST_ITEMS).contains(&size)).then_some(Self::Fill { to, size, pattern })
    }

    /// As [`Command::fill`].
    pub fn copy(from: Place, to: Place, size: usize) -> Option<Self> {
        let overlap = Arc::ptr_eq(&from.allocation, &to.allocation)
            && from.offset.abs_diff(to.offset) < size as u64;
        (!overlap && (1..MOST_ITEMS).contains(&size)).then_some(Self::Copy { from, to, size })
    }

    /// A number that is the same for launches of one kernel.
    pub fn id(&self) -> u64 {
        match self {
            Self::Launch(launch) => launch.definition.identity.id,
            Self::Fill { .. } => FILL_ID,
            Self::Copy { .. } | Self::Discard(_) => COPY_ID,
        }
    }

    /// A number for all that decides whether a driver accepts a launch whose arguments are valid.
    pub fn shape(&self) -> u64 {
        let state = FixedState::default();
        match self {
            Self::Launch(launch) => {
                let sizes = launch.arguments.iter().map(|it| match it {
                    Argument::Size(bytes) => *bytes,
                    _ => 0,
                });
                state.hash_one((
                    self.id(),
                    launch.range,
                    sizes.fold(0, usize::saturating_add),
                ))
            }
            Self::Fill { size, .. } | Self::Copy { size, .. } => state.hash_one((self.id(), size)),
            Self::Discard(_) => 0,
        }
    }

    /// What its event says that it is.
    pub fn event_type(&self) -> cl_command_type {
        match self {
            Self::Launch(_) => CL_COMMAND_NDRANGE_KERNEL,
            Self::Fill { to, .. } if to.buffer.is_none() => CL_COMMAND_MEMFILL_INTEL,
            Self::Fill { .. } => CL_COMMAND_FILL_BUFFER,
            Self::Copy { to, .. } if to.buffer.is_none() => CL_COMMAND_MEMCPY_INTEL,
            Self::Copy { .. } => CL_COMMAND_COPY_BUFFER,
            Self::Discard(_) => CL_COMMAND_MIGRATE_MEM_OBJECTS,
        }
    }

    /// Fails if no window in this context can have it.
    pub fn admit(
        &self,
        context: Context,
        memory: &Memory,
    ) -> std::result::Result<(), &'static str> {
        let usable = |allocation: &Allocation| match allocation {
            _ if allocation.context != context => Err("it uses memory of another context"),
            _ if allocation.is_mapped() => Err("it uses a buffer that is mapped"),
            _ => Ok(()),
        };
        let launch = match self {
            Self::Launch(launch) => launch,
            Self::Fill { to, .. } => return usable(&to.allocation),
            Self::Copy { from, to, .. } => {
                return usable(&from.allocation).and(usable(&to.allocation));
            }
            Self::Discard(buffers) => {
                return buffers.iter().try_for_each(|it| usable(&it.allocation));
            }
        };
        if launch.definition.context != Some(context) {
            return Err("its kernel is of another context");
        }
        let NdRange {
            dimensions,
            global,
            local,
            offset,
        } = launch.range;
        for axis in 0..dimensions {
            if global[axis] == 0 || global[axis].saturating_add(offset[axis]) > MOST_ITEMS {
                return Err("its range is empty, or has ids beyond 2^31");
            }
            if local.is_some_and(|local| !global[axis].is_multiple_of(local[axis])) {
                return Err("its group size does not divide its range");
            }
        }
        launch
            .arguments
            .iter()
            .try_for_each(|argument| match argument {
                Argument::Unset => Err("one of its arguments is not set"),
                Argument::Buffer(buffer) if buffer.is_released() => {
                    Err("it uses a buffer that is released")
                }
                Argument::Buffer(buffer) => usable(&buffer.allocation),
                Argument::Bytes(_) | Argument::Size(_) | Argument::Pointer(0, _) => Ok(()),
                Argument::Pointer(address, _) => usable(
                    memory
                        .usm(*address)
                        .ok_or("it has a pointer to SVM, or to other memory that is no USM")?
                        .0,
                ),
            })
    }

    /// Runs it as the client asked.
    pub fn run(&self, slot: Slot, kernels: &Kernels) -> Result<Owned<Event>> {
        match self {
            Self::Launch(launch) => launch.run(slot, kernels),
            Self::Fill { to, size, pattern } => match (to.allocation.base, to.as_given()) {
                (Base::Usm(_, usm), (_, address)) => slot.fill_usm(usm, address, *size, pattern),
                (_, (buffer, offset)) => slot.fill(buffer, offset, *size, pattern),
            },
            Self::Copy { from, to, size } => match to.allocation.base {
                Base::Usm(_, usm) => slot.copy_usm(usm, from.as_given().1, to.as_given().1, *size),
                Base::Buffer(_) => slot.copy(from.as_given(), to.as_given(), *size),
            },
            Self::Discard(buffers) => {
                slot.discard(&Vec::from_iter(buffers.iter().map(|it| it.handle)))
            }
        }
    }
}

impl Launch {
    /// Uses the client's own kernel, and then gives that its current arguments back.
    fn run(&self, slot: Slot, kernels: &Kernels) -> Result<Owned<Event>> {
        // A kernel that the client has released has none.
        let current = kernels.get(self.kernel).map_or(&[][..], |it| &it.arguments);
        // All are set, since the kernel may still have one of an earlier launch of the window.
        let is_left_out = |(own, index): &(&Argument, u32)| {
            is_planted("stale-argument")
                && (current.get(*index as usize)).is_some_and(|it| it.is_same(own))
        };
        let outcome = (self.arguments.iter().zip(0..))
            .filter(|it| !is_left_out(it))
            .try_for_each(|(argument, index)| argument.pass(self.kernel, index))
            .and_then(|()| slot.launch(self.kernel, &self.range));
        for ((current, own), index) in current.iter().zip(&*self.arguments).zip(0..) {
            // The handle of a released buffer may be gone, so the client must set another anyway.
            if !current.is_same(own) && !current.is_released() {
                // The driver has taken this value before.
                let _ = current.pass(self.kernel, index);
            }
        }
        outcome
    }
}
