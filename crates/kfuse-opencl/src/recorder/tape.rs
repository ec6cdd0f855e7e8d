//! What has been recorded of one window.

use std::sync::Arc;

use fusion_engine::remote::PointerOffsets;
use fusion_engine::{Period, Window};
use fusion_plan::args::Address;
use fusion_plan::{Arg, BufferId};

use crate::command::{Command, Launch};
use crate::driver::{Event, Kernel, Mem};
use crate::events::Shared;
use crate::kernels::{Argument, Identity};
use crate::memory::{Allocation, Memory};
use crate::programs::Code;
use crate::settings::is_planted;

const POINTER_BYTES: usize = size_of::<usize>();

/// What a held window does when it runs as recorded.
pub enum Step {
    Run(Command),
    /// These two are the client's last releases. They keep their places, so that temporaries are
    /// not all in memory at once.
    ReleaseBuffer(Mem),
    ReleaseKernel(Kernel),
}

pub struct Tape {
    pub window: Window,
    pub period: Period,
    /// Tells the window's kernels and ranges from others.
    pub trace: u64,
    /// For each of the window's sources.
    pub codes: Vec<Arc<Code>>,
    /// For each of the window's buffers. The first for an allocation is all of it, and later ones
    /// are parts that have been discarded.
    pub allocations: Vec<Arc<Allocation>>,
    /// For each of the window's commands, its kernel.
    pub identities: Vec<Option<Arc<Identity>>>,
    /// The events that the client has been given, and the bytes that it has released.
    pub events: Vec<Event>,
    pub released_bytes: u64,
    /// These two are empty unless the window is held.
    pub steps: Vec<Step>,
    pub waits: Vec<Shared>,
    has_discards: bool,
}

impl Default for Tape {
    fn default() -> Self {
        Self {
            window: Window::raw(),
            period: Period::default(),
            trace: 0,
            codes: Vec::new(),
            allocations: Vec::new(),
            identities: Vec::new(),
            events: Vec::new(),
            released_bytes: 0,
            steps: Vec::new(),
            waits: Vec::new(),
            has_discards: false,
        }
    }
}

impl Tape {
    /// The memory of one of the closed window's buffers, as fused code numbers them.
    pub fn allocation(&self, buffer: usize) -> &Allocation {
        &self.allocations[self.window.memory().firsts[buffer]]
    }

    pub fn clear(&mut self) {
        self.window.clear();
        self.period.clear();
        self.codes.clear();
        self.allocations.clear();
        self.identities.clear();
        self.events.clear();
        self.steps.clear();
        self.waits.clear();
        (self.trace, self.released_bytes, self.has_discards) = (0, 0, false);
    }

    /// Adds a command that has been [admitted](Command::admit).
    pub fn record(&mut self, command: &Command, memory: &Memory) {
        let mut identity = None;
        match command {
            Command::Launch(launch) => {
                identity = Some(launch.definition.identity.clone());
                self.launch(launch, memory);
            }
            Command::Fill { to, size, pattern } => {
                let to = self.address(&to.allocation, to.offset);
                self.window.fill(to, *size as u64, pattern);
            }
            Command::Copy { from, to, size } => {
                let [from, to] = [from, to].map(|it| self.address(&it.allocation, it.offset));
                self.window.copy(from, to, *size as u64);
            }
            Command::Discard(buffers) => {
                for buffer in buffers
                    .iter()
                    .filter(|it| !it.allocation.has_other_readers())
                {
                    if self.find(&buffer.allocation).is_some() {
                        let part = self
                            .window
                            .buffer(buffer.allocation.region(buffer.bytes.clone()));
                        self.window.set_dead(part, true);
                        self.allocations.push(buffer.allocation.clone());
                        self.has_discards = true;
                    }
                }
                return;
            }
        }
        self.identities.push(identity);
        self.period.push(command.id());
        self.trace = self.trace.rotate_left(7) ^ command.shape();
    }

    /// The window's buffer for an allocation that it uses.
    pub fn find(&self, allocation: &Arc<Allocation>) -> Option<BufferId> {
        let mut all = self.allocations.iter();
        all.position(|it| Arc::ptr_eq(it, allocation)).map(BufferId)
    }

    /// Takes back what is known of dead buffers.
    pub fn revive(&mut self) {
        (0..self.allocations.len()).for_each(|it| self.window.set_dead(BufferId(it), false));
    }

    /// Keeps what a compiler has said of where the window's kernels take pointers.
    pub fn learn(&self, pointers: &[PointerOffsets]) {
        for (identity, offsets) in self.identities.iter().zip(pointers) {
            if let Some(identity) = identity {
                identity.pointers.get_or_init(|| offsets.clone());
            }
        }
    }

    /// Whether a held launch has this kernel.
    pub fn has_kernel(&self, kernel: Kernel) -> bool {
        let is_it =
            |step: &Step| matches!(step, Step::Run(Command::Launch(it)) if it.kernel == kernel);
        self.steps.iter().rev().any(is_it)
    }

    /// Whether a held discard names a buffer on this allocation.
    pub fn discards(&self, allocation: &Arc<Allocation>) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Run(Command::Discard(buffers)) => {
                (buffers.iter()).any(|it| Arc::ptr_eq(&it.allocation, allocation))
            }
            _ => false,
        })
    }

    fn launch(&mut self, launch: &Launch, memory: &Memory) {
        let Launch {
            definition, range, ..
        } = launch;
        let code = definition.code.as_ref().expect("it was admitted");
        let name = &definition.identity.name;
        let sizes = |sizes: &[usize; 3]| {
            Vec::from_iter(sizes[..range.dimensions].iter().map(|&it| it as u64))
        };
        let mut recorded = fusion_plan::Launch::new(name, sizes(&range.global));
        recorded.local = range.local.as_ref().map(sizes);
        if range.offset != [0; 3] {
            recorded.offset = sizes(&range.offset);
        }
        let source = self.window.source(&code.digest);
        self.codes
            .extend((source.0 == self.codes.len()).then(|| code.clone()));
        recorded.source = Some(source);
        let arg = |(index, argument): (usize, &Argument)| match argument {
            Argument::Buffer(buffer) => self.view(&buffer.allocation, buffer.bytes.start),
            Argument::Size(bytes) => Arg::Local(*bytes as u64),
            Argument::Bytes(bytes) if bytes.len() >= POINTER_BYTES && memory.has_usm() => {
                let known = code
                    .pointer_offsets(name)
                    .or(definition.identity.pointers.get());
                let offsets = known.and_then(|it| it.get(index));
                self.with_pointers(bytes, offsets.map(Vec::as_slice), memory)
            }
            Argument::Bytes(bytes) => Arg::Bytes(bytes.to_vec()),
            Argument::Pointer(address, _) => (memory.usm(*address))
                .map_or(Arg::Null, |(allocation, at)| self.view(allocation, at)),
            Argument::Unset => unreachable!("it was admitted"),
        };
        recorded.args = launch.arguments.iter().enumerate().map(arg).collect();
        self.window.launch(recorded);
    }

    /// Finds the USM pointers in a struct. Its padding may have stale ones, so only the `offsets`
    /// that its type allows are looked at. Until those are known, the compiler sorts them out.
    fn with_pointers(&mut self, bytes: &[u8], offsets: Option<&[usize]>, memory: &Memory) -> Arg {
        let (mut parts, mut done) = (Vec::new(), 0);
        let aligned = (0..bytes.len())
            .step_by(POINTER_BYTES)
            .filter(|_| offsets.is_none());
        for at in offsets.unwrap_or_default().iter().copied().chain(aligned) {
            let word = bytes.get(at..).and_then(<[u8]>::first_chunk);
            if let Some((allocation, offset)) =
                word.and_then(|it| memory.usm(usize::from_ne_bytes(*it)))
            {
                parts.extend((done < at).then(|| Arg::Bytes(bytes[done..at].to_vec())));
                parts.push(self.view(allocation, offset));
                done = at + POINTER_BYTES;
            }
        }
        if parts.is_empty() {
            return Arg::Bytes(bytes.to_vec());
        }
        parts.extend((done < bytes.len()).then(|| Arg::Bytes(bytes[done..].to_vec())));
        Arg::Fields(parts)
    }

    fn view(&mut self, allocation: &Arc<Allocation>, offset: u64) -> Arg {
        let Address { buffer, offset } = self.address(allocation, offset);
        Arg::Buffer { buffer, offset }
    }

    fn address(&mut self, allocation: &Arc<Allocation>, offset: u64) -> Address {
        let buffer = self.find(allocation).unwrap_or_else(|| {
            self.allocations.push(allocation.clone());
            self.window.buffer(allocation.region(0..allocation.size))
        });
        if self.has_discards {
            // What this command writes there may be read again.
            let parts =
                (self.allocations.iter().enumerate()).filter(|(_, it)| Arc::ptr_eq(it, allocation));
            parts.for_each(|(index, _)| self.window.set_dead(BufferId(index), false));
        }
        if is_planted("live-for-dead") && buffer.0.is_multiple_of(2) {
            self.window.set_dead(buffer, true);
        }
        Address { buffer, offset }
    }
}
