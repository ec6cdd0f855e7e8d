//! Gives a held window to the driver, fused or as recorded.

use std::sync::Arc;

use fusion_engine::remote::{Artifact, Call, Operand, Refusal};
use opencl_sys::CL_INVALID_OPERATION;

use super::pages;
use super::tape::{Step, Tape};
use crate::driver::{Counted, Event, Kernel, NdRange, Owned, Result, Slot};
use crate::events::Shared;
use crate::fusing;
use crate::kernels::Kernels;
use crate::memory::Base;
use crate::queues::Lane;

/// Queues commands one after the other, also on a queue that is out of order.
pub struct Chain<'a> {
    lane: &'a Lane,
    /// What the next command must wait for.
    waits: Vec<Event>,
    last: Option<Owned<Event>>,
    has_begun: bool,
}

/// An artifact's kernels in one context.
pub struct Loaded {
    pub artifact: Arc<Artifact>,
    kernels: Vec<(Owned<Kernel>, NdRange)>,
}

impl<'a> Chain<'a> {
    pub fn new(lane: &'a Lane, waits: &[Shared]) -> Self {
        let waits = waits.iter().map(|it| it.get()).collect();
        Self {
            lane,
            waits,
            last: None,
            has_begun: false,
        }
    }

    /// Whether any of the window's work is queued.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    fn add(&mut self, command: impl FnOnce(Slot) -> Result<Owned<Event>>) -> Result<()> {
        self.prepare(command).map(|()| self.has_begun = true)
    }

    /// Queues a command that changes no memory.
    pub fn prepare(&mut self, command: impl FnOnce(Slot) -> Result<Owned<Event>>) -> Result<()> {
        let (queue, waits) = (self.lane.queue, &self.waits[..]);
        let event = command(Slot { queue, waits })?;
        self.waits.clear();
        self.waits
            .extend((!self.lane.is_in_order()).then(|| event.get()));
        self.last = Some(event);
        Ok(())
    }

    /// Starts the commands, and gives the event that ends them all.
    pub fn end(mut self) -> Result<Shared> {
        if !self.has_begun() {
            self.add(|slot| slot.marker())?;
        }
        self.lane.queue.flush();
        self.last.map(Arc::new).ok_or(CL_INVALID_OPERATION)
    }
}

impl Loaded {
    pub fn new(
        lane: &Lane,
        tape: &Tape,
        artifact: &Arc<Artifact>,
    ) -> std::result::Result<Self, Refusal> {
        let (artifact, mut kernels) = (artifact.clone(), Vec::new());
        if !artifact.calls.is_empty() {
            let program = fusing::build(
                (lane.context, lane.device),
                &lane.facts,
                &tape.codes,
                &artifact,
            )?;
            for call in &artifact.calls {
                let kernel = program.get().kernel(&call.kernel).map_err(refused)?;
                let range = range(call);
                if !lane
                    .facts
                    .takes(lane.device, kernel.get(), &range)
                    .map_err(refused)?
                {
                    return Err(Refusal::lasting(
                        "a fused kernel needs more than the device gives a group",
                    ));
                }
                kernels.push((kernel, range));
            }
        }
        Ok(Self { artifact, kernels })
    }

    /// Sets all arguments before the first launch, so that a refusal leaves the window as it was.
    pub fn run(&self, tape: &Tape, chain: &mut Chain) -> Result<()> {
        for (call, (kernel, _)) in self.artifact.calls.iter().zip(&self.kernels) {
            for (index, operand) in (0..).zip(&call.operands) {
                pass(kernel.get(), index, operand, tape)?;
            }
        }
        if chain.lane.facts.wants_huge_pages {
            self.ask_for_huge_pages(tape, chain);
        }
        let mut kernels = self.kernels.iter();
        kernels.try_for_each(|(kernel, range)| chain.add(|slot| slot.launch(kernel.get(), range)))
    }

    fn ask_for_huge_pages(&self, tape: &Tape, chain: &mut Chain) {
        for call in &self.artifact.calls {
            let items = call.global.iter().product::<usize>() as u64;
            for operand in &call.operands {
                if let Operand::Buffer(buffer) = operand {
                    // The fused code runs as well without.
                    let _ = pages::ask_for_huge(tape.allocation(*buffer), items, chain);
                }
            }
        }
    }
}

pub fn refused(code: i32) -> Refusal {
    Refusal::lasting(format!("the driver refuses the fused code: error {code}"))
}

fn range(call: &Call) -> NdRange {
    let padded =
        |sizes: &Vec<usize>| std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(0));
    NdRange {
        dimensions: call.global.len(),
        global: padded(&call.global),
        local: call.local.as_ref().map(padded),
        offset: [0; 3],
    }
}

fn pass(kernel: Kernel, index: u32, operand: &Operand, tape: &Tape) -> Result<()> {
    match operand {
        Operand::Buffer(buffer) => match tape.allocation(*buffer).base {
            Base::Buffer(handle) => kernel.set_buffer(index, handle),
            Base::Usm(address, usm) => {
                kernel.set_pointer(index, address, usm.set_pointer.ok_or(CL_INVALID_OPERATION)?)
            }
        },
        Operand::Data(place) => kernel.set_bytes(index, &tape.window.data()[place.clone()]),
        Operand::Bytes(bytes) => kernel.set_bytes(index, bytes),
        Operand::Local(bytes) => kernel.set_size(index, *bytes),
    }
}

/// Takes a held window's steps: all of them, or with no chain only its releases. A command that
/// fails keeps no other from running, as it would not have without the layer.
pub fn replay(tape: &mut Tape, mut chain: Option<&mut Chain>, kernels: &Kernels) -> Result<()> {
    let mut outcome = Ok(());
    for step in tape.steps.drain(..) {
        match (step, &mut chain) {
            (Step::Run(command), Some(chain)) => {
                outcome = outcome.and(chain.add(|slot| command.run(slot, kernels)));
            }
            (Step::Run(_), None) => {}
            (Step::ReleaseBuffer(buffer), _) => _ = buffer.release(),
            (Step::ReleaseKernel(kernel), _) => _ = kernel.release(),
        }
    }
    outcome
}
