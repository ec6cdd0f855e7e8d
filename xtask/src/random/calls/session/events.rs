//! Calls that observe no memory and should end no window: queries, callbacks and reference counts.

use std::fmt::Display;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::Session;
use super::order::{CommandId, Transfer};
use crate::random::calls::binding::{Handle, Kind, Region, cl, query, status};
use crate::random::calls::kernels::Origin;
use crate::random::calls::phrase::pick;

impl Session<'_> {
    /// Makes a few such calls, or none.
    pub fn chatter(&mut self) {
        while self.noise(2) {
            let with_events = self.commands_where(|it| it.event.is_some());
            let command = if self.rng.bool() {
                with_events.last().copied()
            } else {
                self.choose(&with_events)
            };
            match (self.rng.u8(..10), command) {
                (0 | 1, Some(id)) => self.describe_event(id),
                (2, Some(id)) => self.release_event(id),
                (3, Some(id)) => {
                    let callback = self.call_back(id);
                    self.awaited.push(callback);
                }
                (4, Some(id)) => self.call_back_early(id),
                (5, _) => self.describe_buffer(),
                _ => self.retain_and_release(command),
            }
        }
    }

    fn retain_and_release(&mut self, command: Option<CommandId>) {
        let mut objects = vec![self.calls.driver.context, self.programs.get(Origin::Source)];
        objects.extend(command.and_then(|it| self.command(it).event));
        objects.extend(self.views.iter().filter_map(|it| it.buffer()));
        objects.extend(self.kernels.values().map(|it| it.handle));
        // Releasing a queue flushes it, which makes new windows, so that is rare.
        if self.one_in(50) {
            objects = vec![self.queue(self.current).handle];
        }
        let object = pick(&mut self.rng, &objects);
        self.calls.retain(object);
        self.calls.release(object);
    }

    /// The count of an object that no command has used. Later ones include a driver's own references.
    pub fn note_new_count(&mut self, object: Handle) {
        let name = match object.kind() {
            Kind::Buffer => cl::CL_MEM_REFERENCE_COUNT,
            Kind::Program => cl::CL_PROGRAM_REFERENCE_COUNT,
            Kind::Kernel => cl::CL_KERNEL_REFERENCE_COUNT,
            Kind::Queue => cl::CL_QUEUE_REFERENCE_COUNT,
            Kind::Event => cl::CL_EVENT_REFERENCE_COUNT,
            Kind::Context => return,
        };
        if self.noise(6) {
            self.calls.retain(object);
            let retained = query(object, name).value;
            self.calls.release(object);
            let counts = [retained, query(object, name).value];
            self.calls
                .note(format_args!("{object:?} had the counts {counts:?}"));
        }
    }

    fn describe_buffer(&mut self) {
        let buffers: Vec<_> = self.views.iter().filter_map(|it| it.buffer()).collect();
        if let Some(buffer) = self.choose(&buffers) {
            let name = pick(
                &mut self.rng,
                &[cl::CL_MEM_SIZE, cl::CL_MEM_FLAGS, cl::CL_MEM_OFFSET],
            );
            (self.calls).note(format_args!(
                "{name:#x} of {buffer:?}: {}",
                query(buffer, name)
            ));
        }
    }

    fn describe_event(&mut self, id: CommandId) {
        let command = self.command(id);
        let Some(event) = command.event else { return };
        let note = |what: &str, answer: &dyn Display| {
            self.calls.note(format_args!("{event:?}: {what} {answer}"));
        };
        let kind = query(event, cl::CL_EVENT_COMMAND_TYPE);
        note("the type is", &kind);
        let context = query(event, cl::CL_EVENT_CONTEXT).value;
        note(
            "the context is right:",
            &self.calls.driver.context.is(context),
        );
        let queue = command.queue.map(|it| self.queue(it));
        if !queue.is_some_and(|it| it.is_released) {
            let queue = queue.map_or(Handle::null(Kind::Queue), |it| it.handle);
            let answer = query(event, cl::CL_EVENT_COMMAND_QUEUE).value;
            note("the queue is right:", &queue.is(answer));
        }
        if command.is_done {
            note("the status is", &status(event));
        } else if self.is_gated(id) {
            note("it has not started:", &(status(event) > cl::CL_RUNNING));
        } else {
            note("it has not failed:", &(status(event) >= cl::CL_COMPLETE));
        }
    }

    /// Sets a callback for a command's completion. It tells what it was given, and what a read read.
    pub fn call_back(&mut self, id: CommandId) -> (String, Receiver<String>) {
        let event = self
            .command(id)
            .event
            .expect("the caller chose one with an event");
        let data = match self.command(id).transfer {
            Some(Transfer::Into(region)) => region,
            _ => Region::NULL,
        };
        let (calls, owns_event) = (self.calls.driver.silently(), self.rng.bool());
        if owns_event {
            self.calls.retain(event);
        }
        let (sender, receiver) = mpsc::channel();
        let callback = move |given, status| {
            let is_same = event.is(given);
            let mut text = format!(
                "status {status}, same event {is_same}, {:016x}",
                data.digest()
            );
            if owns_event {
                let kind = query(event, cl::CL_EVENT_COMMAND_TYPE).value;
                text += &format!(", type {kind:#x}, release {}", calls.release(event));
            }
            sender.send(text).ok();
        };
        self.calls
            .on_event(event, cl::CL_COMPLETE, Box::new(callback));
        (format!("the callback of {event:?}"), receiver)
    }

    /// Sets a callback for a status before completion. Drivers differ in the status that it is given.
    fn call_back_early(&mut self, id: CommandId) {
        let Some(event) = self.command(id).event else {
            return;
        };
        let (sender, receiver) = mpsc::channel();
        let callback = move |given, _| drop(sender.send(format!("same event {}", event.is(given))));
        let status = pick(&mut self.rng, &[cl::CL_SUBMITTED, cl::CL_RUNNING]);
        self.calls.on_event(event, status, Box::new(callback));
        self.awaited
            .push((format!("the early callback of {event:?}"), receiver));
    }

    /// Makes a call on another thread. Its return code is noted when the sequence ends.
    pub fn spawn(&mut self, what: String, call: impl FnOnce() -> i32 + Send + 'static) {
        let (sender, receiver) = mpsc::channel();
        self.threads
            .push(thread::spawn(move || drop(sender.send(call().to_string()))));
        self.awaited.push((what, receiver));
    }
}
