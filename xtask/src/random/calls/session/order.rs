//! Queues and commands, and which commands happen before which.
//!
//! Two commands conflict if they use one allocation and one of them writes. A new command waits for
//! each such earlier one, unless its queue orders them or the host has seen the earlier complete.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use super::Session;
use super::memory::{AllocationId, Use};
use crate::random::calls::binding::{Command, Handle, Region, Waits, cl};
use crate::random::calls::phrase::Access;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct QueueId(usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommandId(usize);

pub struct Queue {
    pub handle: Handle,
    pub in_order: bool,
    pub is_released: bool,
    /// What its next command comes after in any case.
    ahead: BTreeSet<CommandId>,
    /// A user event for its next command to wait on.
    gate: Option<CommandId>,
}

/// A command, or a *gate*: a user event that holds up the commands behind it.
pub struct Issued {
    /// None for a gate.
    pub queue: Option<QueueId>,
    /// It, and all that is complete once it is.
    after: BTreeSet<CommandId>,
    uses: Vec<(AllocationId, Access)>,
    pub event: Option<Handle>,
    /// The host has seen it complete.
    pub is_done: bool,
    is_closed_gate: bool,
    pub transfer: Option<Transfer>,
}

/// The host memory of a command.
#[derive(Clone, Copy)]
pub enum Transfer {
    /// To be hashed as soon as the host may.
    Into(Region),
    /// To be overwritten as soon as the host may.
    From(Region),
}

impl Session<'_> {
    pub fn new_queue(&mut self) -> QueueId {
        let (in_order, profiles) = (!self.one_in(3) || !self.may_be_out_of_order, self.one_in(4));
        let properties = u64::from(!in_order) * cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            + u64::from(profiles) * cl::CL_QUEUE_PROFILING_ENABLE;
        let handle = if self.one_in(3) {
            self.calls.old_queue(properties)
        } else {
            self.calls.queue(self.calls.driver.context, properties)
        };
        self.note_new_count(handle);
        if !in_order {
            // It is never freed. If one of its workers does that, Intel's runtime for CPUs waits
            // there for the worker's own task, and later commands hang.
            self.calls.retain(handle);
        }
        self.add_queue(handle, in_order)
    }

    pub fn adopt_queue(&mut self, handle: Handle) -> QueueId {
        self.calls.retain(handle);
        self.add_queue(handle, true)
    }

    fn add_queue(&mut self, handle: Handle, in_order: bool) -> QueueId {
        self.queues.push(Queue {
            handle,
            in_order,
            is_released: false,
            ahead: BTreeSet::new(),
            gate: None,
        });
        QueueId(self.queues.len() - 1)
    }

    pub fn queue(&self, id: QueueId) -> &Queue {
        &self.queues[id.0]
    }

    pub fn command(&self, id: CommandId) -> &Issued {
        &self.commands[id.0]
    }

    pub fn commands_where(&self, holds: impl Fn(&Issued) -> bool) -> Vec<CommandId> {
        let all = (0..self.commands.len()).map(CommandId);
        all.filter(|&id| holds(self.command(id))).collect()
    }

    fn live_queues(&self) -> Vec<QueueId> {
        let all = (0..self.queues.len()).map(QueueId);
        all.filter(|&id| !self.queue(id).is_released).collect()
    }

    pub fn switch_queue(&mut self) {
        let mut others = self.live_queues();
        others.retain(|&id| id != self.current);
        self.current = match self.choose(&others) {
            Some(other) if others.len() >= 2 || self.rng.bool() => other,
            _ => self.new_queue(),
        };
    }

    /// Releases the current queue, whose commands must still run, and takes another.
    pub fn release_queue(&mut self) {
        let queue = self.current;
        for pending in self.commands_where(|it| it.queue == Some(queue) && !it.is_done) {
            self.fence(pending);
        }
        // Some drivers wait here.
        self.open_all_gates();
        self.calls.release(self.queue(queue).handle);
        self.queues[queue.0].is_released = true;
        self.switch_queue();
    }

    /// Enqueues a command on the current queue, behind those that it conflicts with.
    pub fn submit(&mut self, command: &Command, uses: &[Use]) -> (CommandId, Region) {
        self.account_for(uses);
        let uses: Vec<_> = uses
            .iter()
            .map(|it| (it.view.allocation, it.access))
            .collect();
        let queue = self.current;
        let mut waits: Vec<_> = self.queues[queue.0].gate.take().into_iter().collect();
        for earlier in self.conflicts(&uses).into_iter().rev() {
            let is_ordered = self.queue(queue).ahead.contains(&earlier)
                || waits
                    .iter()
                    .any(|&it| self.command(it).after.contains(&earlier));
            if !is_ordered {
                waits.push(self.fence(earlier));
            }
        }
        // Clients also list events that are complete, or that the queue orders anyway.
        let needless = self.commands_where(|it| {
            it.event.is_some() && it.queue.is_some() && (it.is_done || it.queue == Some(queue))
        });
        while self.noise(4) {
            waits.extend(self.choose(&needless));
        }
        for &wait in &waits {
            // OpenCL asks for this flush, and real clients leave it out.
            if let Some(other) = self.command(wait).queue.filter(|&it| it != queue)
                && !self.queue(other).is_released
                && !self.command(wait).is_done
                && self.rng.bool()
            {
                self.calls.flush(self.queue(other).handle);
            }
        }
        let wants_event = !self.queue(queue).in_order || self.rng.bool();
        self.issue(queue, command, uses, &waits, wants_event)
    }

    fn issue(
        &mut self,
        queue: QueueId,
        command: &Command,
        uses: Vec<(AllocationId, Access)>,
        waits: &[CommandId],
        wants_event: bool,
    ) -> (CommandId, Region) {
        let id = CommandId(self.commands.len());
        let mut after = self.queue(queue).ahead.clone();
        let covered = match command {
            Command::Marker | Command::Barrier if waits.is_empty() => {
                self.commands_where(|it| it.queue == Some(queue))
            }
            _ => waits.to_vec(),
        };
        after.extend(covered.iter().flat_map(|&it| &self.command(it).after));
        if command.blocks() {
            self.open_gates(&after);
        }
        after.insert(id);
        if self.queue(queue).in_order || matches!(command, Command::Barrier) {
            self.queues[queue.0].ahead.clone_from(&after);
        }

        let events: Vec<_> = waits
            .iter()
            .filter_map(|&it| self.command(it).event)
            .collect();
        let handle = self.queue(queue).handle;
        let enqueued = (self.calls).enqueue(handle, command, Waits::List(&events), wants_event);
        let mut transfer = match *command {
            Command::Read { to, .. } | Command::ReadRows { to, .. } => Some(Transfer::Into(to)),
            Command::Write { from, .. } => Some(Transfer::From(from)),
            _ => None,
        };
        // A blocking write has taken its data, but need not be complete.
        let is_write = matches!(command, Command::Write { .. });
        if let Some(Transfer::From(region)) = transfer.take_if(|_| is_write && command.blocks()) {
            region.scribble(0);
        }
        self.commands.push(Issued {
            queue: Some(queue),
            after,
            uses,
            event: enqueued.event,
            is_done: false,
            is_closed_gate: false,
            transfer,
        });
        if command.blocks() && !is_write {
            self.learn(id);
        }
        (id, enqueued.mapped)
    }

    /// The commands that may still be running, and that must come before these accesses.
    pub fn conflicts(&self, uses: &[(AllocationId, Access)]) -> Vec<CommandId> {
        let clash = |a: &(AllocationId, Access), b: &(AllocationId, Access)| {
            a.0 == b.0 && (a.1, b.1) != (Access::Read, Access::Read)
        };
        self.commands_where(|it| {
            !it.is_done && it.uses.iter().any(|a| uses.iter().any(|b| clash(a, b)))
        })
    }

    /// A command with an event that completes no sooner than this one. It may be a new marker.
    pub fn fence(&mut self, id: CommandId) -> CommandId {
        let queue = self.command(id).queue;
        let fences = self
            .commands_where(|it| it.event.is_some() && it.queue == queue && it.after.contains(&id));
        fences.first().copied().unwrap_or_else(|| {
            let queue = queue.expect("a gate keeps its event");
            self.issue(queue, &Command::Marker, Vec::new(), &[], true).0
        })
    }

    /// The event of a fence for this command, which no gate will hold up.
    pub fn awaitable(&mut self, id: CommandId) -> (CommandId, Handle) {
        let fence = self.fence(id);
        self.open_gates(&self.command(fence).after.clone());
        let event = self.command(fence).event;
        (
            fence,
            event.unwrap_or_else(|| self.give_up("a marker's event")),
        )
    }

    pub fn wait_for(&mut self, ids: &[CommandId]) {
        if !ids.is_empty() {
            let (fences, events): (Vec<_>, Vec<_>) =
                ids.iter().map(|&it| self.awaitable(it)).unzip();
            self.calls.wait(&events);
            fences.into_iter().for_each(|it| self.learn(it));
        }
    }

    pub fn finish(&mut self, queue: QueueId) {
        let own = self.commands_where(|it| it.queue == Some(queue));
        for &id in &own {
            self.open_gates(&self.command(id).after.clone());
        }
        self.calls.finish(self.queue(queue).handle);
        own.into_iter().for_each(|it| self.learn(it));
    }

    pub fn complete_everything(&mut self) {
        self.open_all_gates();
        self.live_queues()
            .into_iter()
            .for_each(|it| self.finish(it));
        self.wait_for(&self.commands_where(|it| !it.is_done));
    }

    /// The host has seen this command complete, and with it all before it.
    pub fn learn(&mut self, id: CommandId) {
        for earlier in self.command(id).after.clone() {
            let command = &mut self.commands[earlier.0];
            match (
                std::mem::replace(&mut command.is_done, true),
                command.transfer,
            ) {
                (false, Some(Transfer::Into(region))) => self.note_contents(region),
                (false, Some(Transfer::From(region))) => region.scribble(0),
                _ => {}
            }
        }
    }

    /// Makes the current queue's next command wait on a new user event.
    pub fn close_gate(&mut self) {
        let id = CommandId(self.commands.len());
        let event = self.calls.user_event(self.calls.driver.context);
        self.note_new_count(event);
        self.commands.push(Issued {
            queue: None,
            after: BTreeSet::from([id]),
            uses: Vec::new(),
            event: Some(event),
            is_done: false,
            is_closed_gate: true,
            transfer: None,
        });
        self.queues[self.current.0].gate = Some(id);
    }

    /// Whether the command cannot have started.
    pub fn is_gated(&self, id: CommandId) -> bool {
        self.command(id)
            .after
            .iter()
            .any(|&it| self.command(it).is_closed_gate)
    }

    pub fn open_all_gates(&mut self) {
        self.open_gates(
            &self
                .commands_where(|it| it.is_closed_gate)
                .into_iter()
                .collect(),
        );
    }

    /// Only the gates among these, since the others must hold up nothing that is awaited.
    fn open_gates(&mut self, commands: &BTreeSet<CommandId>) {
        for id in commands {
            let gate = &mut self.commands[id.0];
            let (true, Some(event)) = (std::mem::take(&mut gate.is_closed_gate), gate.event) else {
                continue;
            };
            if self.noise(3) {
                // By then this thread is probably inside a call that blocks.
                let calls = self.calls.driver.silently();
                self.spawn(format!("another thread sets {event:?}"), move || {
                    thread::sleep(Duration::from_micros(300));
                    calls.set_status(event, cl::CL_COMPLETE)
                });
            } else {
                self.calls.set_status(event, cl::CL_COMPLETE);
            }
        }
    }

    /// Releases a command's event, unless there would be no other way to wait for it.
    pub fn release_event(&mut self, id: CommandId) {
        let command = self.command(id);
        if command
            .queue
            .is_some_and(|it| command.is_done || !self.queue(it).is_released)
            && let Some(event) = self.commands[id.0].event.take()
        {
            self.calls.release(event);
        }
    }

    pub fn release_events_and_queues(&mut self) {
        for event in self.commands.iter_mut().filter_map(|it| it.event.take()) {
            self.calls.release(event);
        }
        for queue in self.live_queues() {
            self.calls.release(self.queue(queue).handle);
        }
    }
}
