//! The events of held commands, and the client's own user events.
//!
//! A held command has no event yet, so the client gets a *proxy*: a user event of the driver, which
//! is a valid handle wherever it goes. Once the window has run, each of its proxies stands for the
//! event of its last command. The layer puts that one into wait lists, queries and callbacks, so a
//! proxy itself need never complete, and can be used again.
//!
//! A user event of the client that some command waits for is a *gate*. While one is shut nothing is
//! held back, since a window would make all its commands wait for what one of them waits for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use opencl_sys::{CL_COMPLETE, cl_command_type, cl_int};

use crate::driver::{Context, Event, Owned, Queue, Result};
use crate::lock;

const MOST_SPARES: usize = 256;

/// An event of the driver that several things refer to.
pub type Shared = Arc<Owned<Event>>;

/// The status that a callback waits for, and the client's function with its data.
pub type Callback = (cl_int, Box<dyn FnOnce(cl_int) + Send>);

pub struct Proxy {
    event: Arc<UserEvent>,
    pub context: Context,
    pub queue: Queue,
    pub command: cl_command_type,
    /// The client's references.
    pub references: u32,
    /// The callbacks that have not returned yet, and may ask about it.
    pins: u32,
    pub state: State,
}

pub enum State {
    Held(Vec<Callback>),
    Submitted(Shared),
    /// The user event has its final status: it was reported complete early, or its window failed.
    Settled,
}

struct UserEvent {
    owned: Owned<Event>,
    is_set: AtomicBool,
}

#[derive(Default)]
pub struct Events {
    proxies: HashMap<Event, Proxy>,
    /// For each context that has a recorder, the user events that are free.
    spares: HashMap<Context, Vec<Arc<UserEvent>>>,
    /// The client's user events that have no status yet: its references, and whether each is a gate.
    unset: HashMap<Event, (u32, bool)>,
    gates: usize,
}

impl UserEvent {
    fn set(&self, status: cl_int) {
        if !self.is_set.swap(true, Ordering::Relaxed) {
            self.owned.get().set_status(status);
        }
    }
}

impl Drop for UserEvent {
    /// A driver may keep an event that never completes, and its context with it.
    fn drop(&mut self) {
        self.set(CL_COMPLETE);
    }
}

impl Events {
    /// A proxy for a held command. With `is_early` it is complete already.
    pub fn lend(
        &mut self,
        context: Context,
        queue: Queue,
        command: cl_command_type,
        is_early: bool,
    ) -> Result<Event> {
        let event = match self.spares.entry(context).or_default().pop() {
            Some(spare) => spare,
            None => Arc::new(UserEvent {
                owned: context.user_event()?,
                is_set: AtomicBool::new(false),
            }),
        };
        let state = if is_early {
            event.set(CL_COMPLETE);
            State::Settled
        } else {
            State::Held(Vec::new())
        };
        let handle = event.owned.get();
        let proxy = Proxy {
            event,
            context,
            queue,
            command,
            references: 1,
            pins: 0,
            state,
        };
        self.proxies.insert(handle, proxy);
        Ok(handle)
    }

    pub fn proxy(&self, event: Event) -> Option<&Proxy> {
        self.proxies.get(&event)
    }

    /// The driver's event that a proxy stands for.
    pub fn real(&self, event: Event) -> Option<&Shared> {
        match &self.proxy(event)?.state {
            State::Submitted(real) => Some(real),
            _ => None,
        }
    }

    /// Tells a proxy how its window has been run. The client may have released it, and its handle
    /// may since have gone to another context.
    pub fn submit(&mut self, context: Context, event: Event, outcome: &Result<Shared>) {
        let Some(proxy) = self
            .proxies
            .get_mut(&event)
            .filter(|it| it.context == context)
        else {
            return;
        };
        let State::Held(callbacks) = &mut proxy.state else {
            return;
        };
        let callbacks = std::mem::take(callbacks);
        proxy.state = match outcome {
            Ok(real) => State::Submitted(real.clone()),
            Err(code) => {
                proxy.event.set(*code);
                State::Settled
            }
        };
        for callback in callbacks {
            // The client was told long ago that this worked.
            let _ = proxy.register(callback);
        }
    }

    /// Registers a callback on any event.
    pub fn call_back(&mut self, event: Event, (status, function): Callback) -> Result<()> {
        let Some(proxy) = self.proxies.get_mut(&event) else {
            return event.on(status, |status| lock::notify(move || function(status)));
        };
        proxy.pins += 1;
        (proxy.register((status, function))).inspect_err(|_| proxy.pins -= 1)
    }

    /// Has every proxy complete in its own right, for functions that the layer does not see.
    pub fn expose(&mut self) {
        self.spares.clear();
        for proxy in self.proxies.values() {
            if let State::Submitted(real) = &proxy.state {
                let event = proxy.event.clone();
                // Nothing better can be done for an event that takes no callback.
                let _ = real.get().on(CL_COMPLETE, move |status| event.set(status));
            }
        }
    }

    /// Whether the layer keeps the count, so that the driver is not to be told.
    pub fn retain(&mut self, event: Event) -> bool {
        if let Some((references, _)) = self.unset.get_mut(&event) {
            *references += 1;
        }
        (self.proxies.get_mut(&event))
            .map(|it| it.references += 1)
            .is_some()
    }

    /// As [`Events::retain`].
    pub fn release(&mut self, event: Event) -> bool {
        if let Some((references, _)) = self.unset.get_mut(&event) {
            *references -= 1;
            if *references == 0 {
                // If it is a gate, that stays shut for good.
                self.unset.remove(&event);
            }
        }
        self.change(event, |it| it.references = it.references.saturating_sub(1))
    }

    pub fn unpin(&mut self, event: Event) {
        self.change(event, |it| it.pins -= 1);
    }

    fn change(&mut self, event: Event, change: impl FnOnce(&mut Proxy)) -> bool {
        let Some(proxy) = self.proxies.get_mut(&event) else {
            return false;
        };
        change(proxy);
        if proxy.references + proxy.pins == 0
            && let Some(Proxy { event, context, .. }) = self.proxies.remove(&event)
            && let Some(spares) = self.spares.get_mut(&context)
            && spares.len() < MOST_SPARES
            && !event.is_set.load(Ordering::Relaxed)
        {
            spares.push(event);
        }
        true
    }

    pub fn forget_context(&mut self, context: Context) {
        self.spares.remove(&context);
    }

    pub fn add_user_event(&mut self, event: Event) {
        self.unset.insert(event, (1, false));
    }

    /// The client has given a user event its status.
    pub fn open(&mut self, event: Event) {
        if let Some((_, true)) = self.unset.remove(&event) {
            self.gates -= 1;
        }
    }

    /// Notes that a command waits for these events. Gives whether any gate is shut.
    pub fn note_waits(&mut self, waits: &[Event]) -> bool {
        if !self.unset.is_empty() {
            for event in waits {
                if let Some((_, is_gate @ false)) = self.unset.get_mut(event) {
                    *is_gate = true;
                    self.gates += 1;
                }
            }
        }
        self.gates > 0
    }
}

impl Proxy {
    fn register(&mut self, (status, function): Callback) -> Result<()> {
        let handle = self.event.owned.get();
        let event = match &mut self.state {
            State::Held(callbacks) => {
                callbacks.push((status, function));
                return Ok(());
            }
            State::Submitted(real) => real.get(),
            State::Settled => handle,
        };
        event.on(status, move |status| {
            lock::notify(move || {
                function(status);
                lock::with(|layer| layer.world.events.unpin(handle));
            });
        })
    }
}
