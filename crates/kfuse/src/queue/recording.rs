//! Collects commands on the caller's memory.

use fusion_plan::args::Address;
use fusion_plan::{BufferId, Launch, ScalarId, Value};
use fusion_runtime::{Driver, Memory, Region};

use super::{Outcome, Queue, Way};
use crate::{Error, ErrorKind};

/// Commands that have not reached the device yet. Dropping it discards them.
#[must_use = "nothing runs until the recording is completed or cancelled"]
pub struct Recording<'a, D: Driver> {
    queue: &'a mut Queue<D>,
    /// One for each of the buffers of the queue's window.
    memory: Vec<Memory<D>>,
    /// What was wrong with the first fill or copy that could not be recorded.
    fault: Option<String>,
}

impl<'a, D: Driver> Recording<'a, D> {
    pub(super) fn new(queue: &'a mut Queue<D>) -> Self {
        queue.window.clear();
        Self {
            queue,
            memory: Vec::with_capacity(16),
            fault: None,
        }
    }

    /// Makes memory usable as an argument in this recording. It may be the same as other memory or
    /// overlap it. The offset of a view of it counts bytes.
    pub fn buffer(&mut self, memory: &Memory<D>) -> BufferId {
        self.memory.push(memory.clone());
        self.queue.window.buffer(memory.region())
    }

    /// Like [`Recording::buffer`], and promises that nobody reads these bytes after the recording,
    /// through this or any other handle. What they hold afterwards is unspecified.
    pub fn temporary(&mut self, memory: &Memory<D>) -> BufferId {
        let id = self.buffer(memory);
        self.queue.window.set_dead(id, true);
        id
    }

    /// An argument whose value may differ in the next recording without a new compile. A number
    /// that is passed directly is compiled in.
    pub fn scalar(&mut self, value: impl Into<Value>) -> ScalarId {
        self.queue.window.scalar(value.into())
    }

    /// Adds a launch, whose arguments use this recording's ids.
    pub fn launch(&mut self, launch: Launch) {
        self.queue.window.launch(launch);
    }

    /// Sets every element of a buffer to a number of a stated type, such as `0f32`. The number is
    /// compiled in.
    pub fn fill(&mut self, buffer: BufferId, value: impl Into<Value>) {
        let outcome = self.try_fill(buffer, value.into());
        self.note("fill", outcome);
    }

    /// Copies a buffer to another of the same size, which it must not overlap.
    pub fn copy(&mut self, from: BufferId, to: BufferId) {
        let outcome = self.try_copy(from, to);
        self.note("copy", outcome);
    }

    /// Fuses the commands and queues the result, without waiting for it. If fusion fails, they are
    /// queued as recorded and the outcome says why. An error means that they could not be queued.
    pub fn complete(self) -> Result<Outcome, Error> {
        self.submit(&[Way::Fused, Way::Direct, Way::Unfused])
    }

    /// Gives up on fusion, and queues the commands as recorded.
    pub fn cancel(self) -> Result<(), Error> {
        self.submit(&[Way::Direct, Way::Unfused]).map(drop)
    }

    fn submit(self, ways: &[Way]) -> Result<Outcome, Error> {
        match self.fault {
            Some(fault) => Err(Error::new(ErrorKind::Input, fault)),
            None => self.queue.submit(&self.memory, ways),
        }
    }

    fn try_fill(&mut self, buffer: BufferId, Value { number, ty }: Value) -> Result<(), String> {
        let Region { bytes, .. } = self.region(buffer)?;
        let ty = ty.ok_or("its number needs a type, as `0f32` has")?;
        let bits = number.to_bits(ty);
        let bits = bits.ok_or_else(|| format!("{ty} cannot hold {number}"))?;
        if !(bytes.start | bytes.end).is_multiple_of(ty.size()) {
            return Err(format!("the buffer is not made of whole, aligned {ty}"));
        }
        let pattern = &bits.to_le_bytes()[..ty.size() as usize];
        (self.queue.window).fill(start(buffer), bytes.end - bytes.start, pattern);
        Ok(())
    }

    fn try_copy(&mut self, from: BufferId, to: BufferId) -> Result<(), String> {
        let (read, written) = (self.region(from)?.size(), self.region(to)?.size());
        if read != written {
            return Err(format!(
                "one buffer has {read} bytes, and the other {written}"
            ));
        }
        if self.memory[from.0].overlap(&self.memory[to.0]).is_some() {
            return Err("the buffers overlap".into());
        }
        self.queue.window.copy(start(from), start(to), read);
        Ok(())
    }

    fn region(&self, buffer: BufferId) -> Result<Region, String> {
        let region = self.memory.get(buffer.0).map(Memory::region);
        region.ok_or_else(|| format!("there is no buffer with id {}", buffer.0))
    }

    fn note(&mut self, command: &str, outcome: Result<(), String>) {
        if let (Err(problem), None) = (outcome, &self.fault) {
            let number = self.queue.window.launches().len() + 1;
            self.fault = Some(format!("launch {number} (a {command}): {problem}"));
        }
    }
}

fn start(buffer: BufferId) -> Address {
    Address { buffer, offset: 0 }
}
