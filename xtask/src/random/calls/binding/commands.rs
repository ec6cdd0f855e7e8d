//! All that can be enqueued, as data.

use std::ptr::{null, null_mut};

use super::{Calls, Handle, Kind, Region, call};

/// Some bytes of a buffer or of USM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Buffer(Handle, usize, usize),
    Usm(Region),
}

impl Place {
    pub fn part(self, offset: usize, bytes: usize) -> Self {
        match self {
            Self::Buffer(buffer, start, _) => Self::Buffer(buffer, start + offset, bytes),
            Self::Usm(region) => Self::Usm(region.part(offset, bytes)),
        }
    }
}

#[derive(Debug)]
pub enum Command {
    /// An empty list is passed as null. `dimensions` is at most the length of the others.
    Launch {
        kernel: Handle,
        dimensions: u32,
        offset: Vec<usize>,
        global: Vec<usize>,
        local: Vec<usize>,
    },
    Fill {
        to: Place,
        pattern: Vec<u8>,
    },
    /// Between two buffers, or within USM.
    Copy {
        to: Place,
        from: Place,
    },
    Read {
        to: Region,
        from: Place,
        blocks: bool,
    },
    /// A blocking read, as rows of 64 bytes.
    ReadRows {
        to: Region,
        from: Handle,
        offset: usize,
    },
    Write {
        to: Place,
        from: Region,
        blocks: bool,
    },
    Map {
        buffer: Handle,
        offset: usize,
        bytes: usize,
        flags: u64,
        blocks: bool,
    },
    Unmap(Handle, Region),
    Migrate(Handle, u64),
    Marker,
    Barrier,
}

/// A wait list.
#[derive(Clone, Copy, Debug)]
pub enum Waits<'a> {
    List(&'a [Handle]),
    /// A count of one with a null list.
    NoList,
    /// A count of zero with a list.
    NoCount,
}

pub struct Enqueued {
    pub event: Option<Handle>,
    /// What a `Map` gave.
    pub mapped: Region,
}

impl Command {
    /// In one dimension, and in groups of the driver's choice.
    pub fn launch(kernel: Handle, items: usize) -> Self {
        Self::Launch {
            kernel,
            dimensions: 1,
            offset: Vec::new(),
            global: vec![items],
            local: Vec::new(),
        }
    }

    pub fn blocks(&self) -> bool {
        match *self {
            Self::Read { blocks, .. } | Self::Write { blocks, .. } | Self::Map { blocks, .. } => {
                blocks
            }
            Self::ReadRows { .. } => true,
            _ => false,
        }
    }
}

impl Calls {
    pub fn enqueue(
        &mut self,
        queue: Handle,
        command: &Command,
        waits: Waits<'_>,
        wants_event: bool,
    ) -> Enqueued {
        let mut events = vec![null_mut()];
        let (count, list) = match waits {
            Waits::List([]) => (0, null()),
            Waits::List(handles) => {
                events = handles.iter().map(|it| it.raw()).collect();
                (handles.len() as u32, events.as_ptr())
            }
            Waits::NoList => (1, null()),
            Waits::NoCount => (0, events.as_ptr()),
        };
        let mut new_event = null_mut();
        let event = if wants_event {
            &raw mut new_event
        } else {
            null_mut()
        };
        let (q, blocks, mut mapped) = (queue.raw(), command.blocks().into(), Region::NULL);
        let copy_usm = |to: Region, from: Region| {
            let copy = self.usm(|it| it.copy);
            // SAFETY: the session keeps both regions until the command is complete.
            unsafe {
                copy(
                    q,
                    blocks,
                    to.raw(),
                    from.raw(),
                    to.bytes,
                    count,
                    list,
                    event,
                )
            }
        };
        let code = match *command {
            Command::Launch {
                kernel,
                dimensions,
                ref offset,
                ref global,
                ref local,
            } => {
                let [offset, global, local] = [offset, global, local].map(|sizes| {
                    if sizes.is_empty() {
                        null()
                    } else {
                        sizes.as_ptr()
                    }
                });
                call!(clEnqueueNDRangeKernel(
                    q,
                    kernel.raw(),
                    dimensions,
                    offset,
                    global,
                    local,
                    count,
                    list,
                    event
                ))
            }
            Command::Fill { to, ref pattern } => {
                let mut pattern = pattern.clone();
                let (start, size) = (pattern.as_ptr().cast(), pattern.len());
                let code = match to {
                    Place::Buffer(to, offset, bytes) => call!(clEnqueueFillBuffer(
                        q,
                        to.raw(),
                        start,
                        size,
                        offset,
                        bytes,
                        count,
                        list,
                        event
                    )),
                    // SAFETY: the driver copies the pattern, and the session keeps the region.
                    Place::Usm(to) => unsafe {
                        self.usm(|it| it.fill)(
                            q,
                            to.raw(),
                            start,
                            size,
                            to.bytes,
                            count,
                            list,
                            event,
                        )
                    },
                };
                // The caller may use the memory again at once.
                pattern.fill(0xa5);
                std::hint::black_box(pattern);
                code
            }
            Command::Copy { to, from } => match (to, from) {
                (Place::Buffer(to, at, bytes), Place::Buffer(from, offset, _)) => {
                    call!(clEnqueueCopyBuffer(
                        q,
                        from.raw(),
                        to.raw(),
                        offset,
                        at,
                        bytes,
                        count,
                        list,
                        event
                    ))
                }
                (Place::Usm(to), Place::Usm(from)) => copy_usm(to, from),
                _ => unreachable!("no function copies between a buffer and USM"),
            },
            Command::Read { to, from, .. } => match from {
                Place::Buffer(from, offset, bytes) => call!(clEnqueueReadBuffer(
                    q,
                    from.raw(),
                    blocks,
                    offset,
                    bytes,
                    to.raw(),
                    count,
                    list,
                    event
                )),
                Place::Usm(from) => copy_usm(to, from),
            },
            Command::ReadRows { to, from, offset } => {
                let (start, zero, size) = ([0, offset / 64, 0], [0; 3], [64, to.bytes / 64, 1]);
                let (start, zero, size) = (start.as_ptr(), zero.as_ptr(), size.as_ptr());
                call!(clEnqueueReadBufferRect(
                    q,
                    from.raw(),
                    blocks,
                    start,
                    zero,
                    size,
                    0,
                    0,
                    0,
                    0,
                    to.raw(),
                    count,
                    list,
                    event
                ))
            }
            Command::Write { to, from, .. } => match to {
                Place::Buffer(to, offset, bytes) => call!(clEnqueueWriteBuffer(
                    q,
                    to.raw(),
                    blocks,
                    offset,
                    bytes,
                    from.raw(),
                    count,
                    list,
                    event
                )),
                Place::Usm(to) => copy_usm(to, from),
            },
            Command::Map {
                buffer,
                offset,
                bytes,
                flags,
                ..
            } => {
                let mut code = i32::MIN;
                let raw = call!(clEnqueueMapBuffer(
                    q,
                    buffer.raw(),
                    blocks,
                    flags,
                    offset,
                    bytes,
                    count,
                    list,
                    event,
                    &mut code
                ));
                mapped = Region::new(self.name(Kind::Buffer, raw), bytes);
                code
            }
            Command::Unmap(buffer, region) => {
                call!(clEnqueueUnmapMemObject(
                    q,
                    buffer.raw(),
                    region.raw(),
                    count,
                    list,
                    event
                ))
            }
            Command::Migrate(buffer, flags) => {
                call!(clEnqueueMigrateMemObjects(
                    q,
                    1,
                    &buffer.raw(),
                    flags,
                    count,
                    list,
                    event
                ))
            }
            Command::Marker => call!(clEnqueueMarkerWithWaitList(q, count, list, event)),
            Command::Barrier => call!(clEnqueueBarrierWithWaitList(q, count, list, event)),
        };
        let event = (wants_event && code == 0).then(|| self.name(Kind::Event, new_event));
        self.returned(
            format_args!("enqueue({queue:?}, {command:?}, {waits:?}, {event:?})"),
            code,
        );
        Enqueued { event, mapped }
    }
}
