//! The ways in which a client makes commands run, or learns that they have. Each ends a window.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::memory::View;
use super::order::CommandId;
use super::{PATIENCE, Session};
use crate::random::calls::binding::{Command, Region, cl, query, status};
use crate::random::calls::phrase::{Access, Pages};

impl Session<'_> {
    /// Observes the current queue's latest command, or a view that is probably what it wrote.
    pub fn observe(&mut self, view: Option<View>) {
        let view = view.filter(|it| self.views.contains(it));
        let queue = self.current;
        let latest = self.commands_where(|it| it.queue == Some(queue)).pop();
        let was_possible = match (self.rng.u8(..24), view, latest) {
            (0..6, Some(view), _) => self.read(view, true).is_some(),
            (6..9, Some(view), _) => self
                .read(view, false)
                .map(|it| self.await_any_way(it))
                .is_some(),
            (9..12, Some(view), _) => self.touch(view).is_some(),
            (12 | 13, Some(view), _) => {
                self.switch_queue();
                let blocks = self.rng.bool();
                self.read(view, blocks).is_some()
            }
            (14, Some(view), _) => self.migrate(view).is_some(),
            (..20, _, Some(latest)) => {
                self.await_any_way(latest);
                true
            }
            (20, ..) => {
                self.release_queue();
                true
            }
            (21 | 22, ..) => {
                self.calls.flush(self.queue(queue).handle);
                true
            }
            _ => false,
        };
        if !was_possible {
            self.finish(queue);
        }
    }

    /// A migration that keeps the contents.
    fn migrate(&mut self, view: View) -> Option<()> {
        let flags = u64::from(self.rng.bool()) * cl::CL_MIGRATE_MEM_OBJECT_HOST;
        let uses = [view.used(Pages::all(0), Access::Update)];
        self.submit(&Command::Migrate(view.buffer()?, flags), &uses);
        self.calls.flush(self.queue(self.current).handle);
        Some(())
    }

    fn await_any_way(&mut self, id: CommandId) {
        let (fence, event) = self.awaitable(id);
        let handle = self.queue(self.current).handle;
        let way = self.rng.u8(..8);
        // Without it only the layer's timer makes the commands run, as real clients rely on.
        if way < 3 && !self.one_in(4) {
            self.calls.flush(handle);
        }
        match way {
            0 => {
                let start = Instant::now();
                while status(event) > cl::CL_COMPLETE {
                    if start.elapsed() > PATIENCE {
                        self.give_up(&format!("the completion of {event:?}"));
                    }
                    thread::sleep(Duration::from_micros(20));
                }
                self.calls
                    .note(format_args!("{event:?} was polled until {}", status(event)));
            }
            1 => {
                let (what, receiver) = self.call_back(fence);
                self.hear(&what, &receiver);
            }
            2 => self.release_in_callback(fence),
            3 => {
                // As SYCL's host tasks do, while this thread goes on making calls.
                let calls = self.calls.driver.silently();
                self.calls.retain(event);
                let waiter = thread::spawn(move || [calls.wait(&[event]), calls.release(event)]);
                self.chatter();
                let codes = waiter.join().expect("it only makes two calls");
                self.calls.note(format_args!(
                    "another thread waited for {event:?}: {codes:?}"
                ));
            }
            _ => {
                self.calls.wait(&[event]);
            }
        }
        self.learn(fence);
        if way >= 4 && self.noise(2) {
            self.ask_for_times();
        }
    }

    /// Waits for a callback that makes calls of its own, as OpenCV's do.
    fn release_in_callback(&mut self, id: CommandId) {
        let Some(event) = self.command(id).event else {
            return;
        };
        let mut objects: Vec<_> = self.views.iter().filter_map(|it| it.buffer()).collect();
        objects.extend(self.kernels.values().map(|it| it.handle));
        objects.iter().for_each(|&it| self.calls.retain(it));
        let (mut calls, (sender, receiver)) = (self.calls.driver.silently(), mpsc::channel());
        let callback = move |_, _| {
            objects.push(calls.buffer(calls.driver.context, 0, 64, Region::NULL));
            let codes: Vec<_> = objects.into_iter().map(|it| calls.release(it)).collect();
            sender.send(format!("{codes:?}")).ok();
        };
        self.calls
            .on_event(event, cl::CL_COMPLETE, Box::new(callback));
        self.hear(
            &format!("the releases in the callback of {event:?}"),
            &receiver,
        );
    }

    /// Of any complete command. Only a profiling queue has times, and they are in order.
    fn ask_for_times(&mut self) {
        let complete = self.commands_where(|it| it.is_done && it.event.is_some());
        if let Some(event) = self.choose(&complete).and_then(|it| self.command(it).event) {
            let names = cl::CL_PROFILING_COMMAND_QUEUED..=cl::CL_PROFILING_COMMAND_END;
            let times: Vec<_> = names.map(|name| query(event, name)).collect();
            let codes: Vec<_> = times.iter().map(|it| it.code).collect();
            let in_order = times.is_sorted_by_key(|it| it.value);
            self.calls.note(format_args!(
                "the times of {event:?}: {codes:?}, in order {in_order}"
            ));
        }
    }
}
