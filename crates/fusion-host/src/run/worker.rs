//! What a thread holds while it runs kernels: the work-item's state, arguments and local memory.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::fault::Fault;
use super::fiber::{self, Fiber};
use super::job::Tiles;
use super::memory::{ALIGNMENT, Recent};
use super::order::Turns;
use super::print::Message;
use super::{Job, Mapping, Record};
use crate::abi::{Packet, Region, State};
use crate::range::coordinates;
use crate::{Access, Event, Order};

/// What local memory holds at first when checking. As a float or an index it is far from any real one.
const JUNK: u8 = 0x6b;

/// Threads would slow each other down if they reported fewer work-items at a time.
const REPORTED_TOGETHER: u64 = 1 << 14;

pub(super) struct Worker<'a> {
    pub job: &'a Job<'a>,
    pub tiles: &'a Tiles<'a>,
    /// The most batches of tiles that it is to take.
    pub batches: usize,
    state: UnsafeCell<State>,
    arguments: Range<usize>,
    local_memory: Range<usize>,
    pub turns: RefCell<Turns>,
    pub record: RefCell<Record>,
    pub message: RefCell<Message>,
    ticks: Cell<u32>,
    recent: Recent,
    /// Work-items that have run, and that [`Host::progress`](crate::Host::progress) lacks.
    unreported: Cell<u64>,
}

thread_local! {
    static CURRENT: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
    /// Arguments and local memory, kept from launch to launch.
    static SCRATCH: Cell<Option<Mapping>> = const { Cell::new(None) };
}

/// Gives `action` the worker whose kernel this thread is running.
pub(super) fn current<T>(action: impl FnOnce(&Worker) -> T) -> T {
    // SAFETY: the pointer is null except inside `scope`, which outlives its fibers.
    action(unsafe { CURRENT.get().cast::<Worker>().as_ref() }.expect("a running kernel"))
}

/// Makes a worker, which is this thread's [`current`] one while `body` runs.
pub(super) fn scope(
    job: &Job,
    tiles: &Tiles,
    batches: usize,
    body: fn(&Worker) -> Result<(), String>,
) -> (Record, Result<(), String>) {
    fiber::catch_crashes();
    let (given, local_bytes) = (&job.arguments.bytes, job.arguments.local.size() as usize);
    let local_offset = (given.len() + ALIGNMENT).next_multiple_of(ALIGNMENT);
    let spare = SCRATCH
        .take()
        .filter(|scratch| scratch.span().len() >= local_offset + local_bytes);
    let mut scratch = match spare.map_or_else(|| Mapping::new(local_offset + local_bytes), Ok) {
        Ok(scratch) => scratch,
        Err(cause) => {
            return (
                Record::default(),
                Err(format!("found no room for its local memory: {cause}")),
            );
        }
    };
    let start = scratch.span().start;
    let local_memory = start + local_offset;
    scratch.bytes()[..given.len()].copy_from_slice(given);
    for (place, offset) in &job.arguments.local_pointers {
        let address = (local_memory as u64 + offset).to_le_bytes();
        scratch.bytes()[place.clone()].copy_from_slice(&address[..place.len()]);
    }
    let mut packet = [0; size_of::<Packet>()];
    (job.code.facts.dialect.packet)(job.range, &mut packet);
    let (zero, range) = ([0; 3], *job.range);
    let worker = Worker {
        job,
        tiles,
        batches,
        state: UnsafeCell::new(State {
            packet,
            global_id: zero,
            local_id: zero,
            group_id: zero,
            range,
            extent: zero,
            boxes: 0,
            local_memory,
        }),
        arguments: start..start + given.len(),
        local_memory: local_memory..local_memory + local_bytes,
        turns: RefCell::new(Turns::new(
            job.order().unwrap_or(Order::Forward),
            job.number,
        )),
        record: RefCell::default(),
        message: RefCell::default(),
        ticks: Cell::new(0),
        recent: Recent::default(),
        unreported: Cell::new(0),
    };
    CURRENT.set((&raw const worker).cast());
    let outcome = body(&worker);
    CURRENT.set(std::ptr::null());
    worker.report();
    SCRATCH.set(Some(scratch));
    worker.begin_message(Message::None);
    (worker.record.into_inner(), outcome)
}

impl Worker<'_> {
    pub fn fiber(&self, body: fn()) -> Result<Fiber, Fault> {
        let bytes = self
            .job
            .code
            .facts
            .private_bytes
            .saturating_mul(2)
            .clamp(1 << 10, 1 << 40) as usize
            + (128 << 10);
        Fiber::new(bytes.next_power_of_two(), body).map_err(Fault::NoMemory)
    }

    /// When checking, fills local memory with junk for the next group.
    pub fn spoil_local_memory(&self) {
        if self.job.order().is_some() {
            // SAFETY: this is the worker's own part of the scratch mapping, and no kernel is running.
            unsafe {
                (self.local_memory.start as *mut u8).write_bytes(JUNK, self.local_memory.len())
            };
        }
    }

    pub fn count_finished(&self, items: u64) {
        self.unreported.update(|earlier| earlier + items);
        if self.unreported.get() >= REPORTED_TOGETHER {
            self.report();
        }
    }

    fn report(&self) {
        let items = self.unreported.take();
        if let Some(progress) = &self.job.host.progress {
            progress.fetch_add(items, Relaxed);
        }
    }

    pub fn trace(&self, event: Event) {
        if self.job.traces() {
            self.record.borrow_mut().trace.push(event);
        }
    }

    pub fn call(&self) {
        self.job.code.call(self.arguments.start);
    }

    /// Makes the state that of the current group's work-item with this linear id.
    pub fn become_item(&self, item: u64) {
        self.update(|state| {
            state.local_id = coordinates(item, state.range.local);
            for d in 0..3 {
                state.global_id[d] = state.range.offset[d]
                    + state.group_id[d] * state.range.local[d]
                    + state.local_id[d];
            }
        });
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        // SAFETY: only this thread uses the state, and no kernel runs inside `change`.
        change(unsafe { &mut *self.state.get() })
    }

    pub fn state_address(&self) -> usize {
        self.state.get() as usize
    }

    /// Called in every round of a kernel's loops, if there is a time limit.
    pub fn tick(&self) {
        self.ticks.set(self.ticks.get().wrapping_add(1));
        if self.ticks.get().is_multiple_of(1024) && self.job.is_late() {
            fiber::fail(Fault::Late);
        }
    }

    /// Prints the last message, which is complete by now, and starts on the next.
    pub fn begin_message(&self, next: Message) {
        self.record
            .borrow_mut()
            .printed
            .extend(self.message.replace(next).text().unwrap_or_default());
    }

    pub fn region(&self, address: usize) -> Region {
        match address {
            _ if self.local_memory.contains(&address) => Region::Local,
            _ if fiber::stack().contains(&address) => Region::Private,
            _ => Region::Global,
        }
    }

    /// Lets the running work-item make an access, or stops it.
    pub fn admit(&self, address: usize, length: usize, origin: usize, write: bool) {
        let access = address..address.saturating_add(length);
        if length == 0 {
            return;
        }
        if let Some((start, buffer)) = self.job.memory.find(&access, origin, &self.recent) {
            if let Some(buffer) = buffer.filter(|_| self.job.traces()) {
                let (launch, item) = (self.job.number, self.update(|state| state.global_id));
                let (offset, length) = ((address - start) as u64, length as u64);
                self.trace(Event::Access(Access {
                    launch,
                    item,
                    buffer,
                    offset,
                    length,
                    write,
                }));
            }
            return;
        }
        let state = self.state_address()..self.state_address() + size_of::<State>();
        let others = [
            self.local_array(address).unwrap_or_default(),
            fiber::stack(),
            self.arguments.clone(),
            state,
            self.message.borrow().span(),
        ];
        if !others
            .iter()
            .any(|span| span.start <= access.start && access.end <= span.end)
        {
            fiber::fail(Fault::Outside {
                access,
                origin,
                write,
            });
        }
    }

    /// The local array that `address` is in or just after.
    pub fn local_array(&self, address: usize) -> Option<Range<usize>> {
        let base = self.local_memory.start;
        let offset = address
            .checked_sub(base)
            .filter(|&offset| offset < self.local_memory.len() + ALIGNMENT)?;
        self.job
            .arguments
            .local
            .array_before(offset as u64)
            .map(|array| base + array.start as usize..base + array.end as usize)
    }
}
