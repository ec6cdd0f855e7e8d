//! One context's window: which commands go into it, and when it ends.
//!
//! A window is of one queue, and a command of another ends it. So the commands of a context reach
//! the driver in the order in which the client gave them.
//!
//! A window that is only watched must end where a held one would, and see the same buffers die, or
//! the form that is compiled for the one would not fit the other. So both go through the same code.

mod early;
mod end;
mod pages;
mod run;
mod stopwatch;
mod tape;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use fusion_engine::{Approach, Forecast, Period};
use lru::LruCache;
use opencl_sys::{CL_COMPLETE, cl_int};

use crate::command::Command;
use crate::driver::{Device, Event, Kernel, Mem, Owned, Queue};
use crate::events::{Shared, State};
use crate::layer::World;
use crate::memory::Allocation;
use crate::queues::Lane;
use crate::settings::SETTINGS;
pub use early::Drain;
use early::Early;
use run::Loaded;
use stopwatch::Stopwatch;
use tape::{Step, Tape};

const MOST_LOADED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
const MOST_SHAPES: usize = 1 << 14;

/// A held window runs when it has had no new command for this long.
const IDLE: Duration = Duration::from_millis(20);

/// In eager mode timing should decide nothing, so it waits this long unless the client shows that it
/// expects the last command to end.
const EAGER_IDLE: Duration = Duration::from_secs(1);

/// A watched window ends at a longer pause, since its client shares the processors with the kernels.
const WATCHED_IDLE: Duration = Duration::from_millis(100);

/// A client that asks this often for a command's status, and gives no new one, is waiting for it.
const MOST_POLLS: u32 = 2 * Period::MOST as u32;

/// The most releases and discards in one window.
const MOST_STEPS: usize = 16 * Period::MOST;

pub struct Recorder {
    open: Option<Open>,
    tape: Tape,
    forecast: Forecast,
    /// The commands that the driver has accepted on each device, by [`Command::shape`].
    accepted: HashSet<(Device, u64)>,
    loaded: LruCache<(usize, Device), Loaded>,
    early: Early,
    /// How many windows there have been.
    serial: u64,
    /// Whether launches may have gone by unseen, so that the next window may have begun already.
    has_lost_track: bool,
    /// The error of a held command, which the client has not been told yet.
    pub failure: Option<cl_int>,
}

struct Open {
    lane: Arc<Lane>,
    approach: Approach,
    /// The [`Command::id`] of its first command.
    head: u64,
    commands: usize,
    polls: u32,
    last_command: Instant,
    stopwatch: Option<Stopwatch>,
    /// Whether its commands are reported complete at once, and whether the client has since waited.
    is_early: bool,
    was_awaited: bool,
}

/// A command as the client gives it.
pub struct Offer<'a> {
    pub lane: &'a Arc<Lane>,
    pub command: Command,
    pub waits: &'a [Event],
    pub wants_event: bool,
    /// Whether a [`Drain`] has been waited for on its behalf.
    pub is_drained: bool,
}

/// What becomes of an [`Offer`].
pub enum Decision {
    /// It is held back, and has this proxy if it wants an event.
    Held(Option<Event>),
    /// It is to be offered again afterwards.
    After(Drain),
    /// The caller is to run it, and if that works, to give it to [`Recorder::watch`] with this number.
    Run(Command, u64),
}

impl Default for Recorder {
    fn default() -> Self {
        Self {
            open: None,
            tape: Tape::default(),
            forecast: Forecast::default(),
            accepted: HashSet::default(),
            loaded: LruCache::new(MOST_LOADED),
            early: Early::default(),
            serial: 0,
            has_lost_track: false,
            failure: None,
        }
    }
}

impl Recorder {
    /// Takes a command that has been [admitted](Command::admit).
    pub fn offer(&mut self, world: &mut World, offer: Offer) -> Decision {
        if let Command::Discard(buffers) = &offer.command {
            let is_used = buffers.iter().any(|it| {
                it.allocation.has_other_readers() || self.tape.find(&it.allocation).is_some()
            });
            // A pool does this to each new buffer, to learn at once whether there is room for it.
            if !is_used && !offer.wants_event && offer.waits.is_empty() {
                return Decision::Run(offer.command, 0);
            }
        }
        if let Some(ending) = self
            .open
            .as_ref()
            .and_then(|open| self.ending_before(open, &offer))
        {
            self.end(world, ending);
        }
        let is_new = self.open.is_none();
        if is_new {
            if matches!(offer.command, Command::Discard(_)) {
                return Decision::Run(offer.command, 0);
            }
            self.begin(world, &offer);
        }
        let open = self.open.as_mut().expect("it has begun");
        open.commands += 1;
        if open.approach == Approach::Skip {
            return Decision::Run(offer.command, self.serial);
        }
        (open.polls, open.was_awaited, open.last_command) = (0, false, Instant::now());
        if open.approach == Approach::Watch {
            return Decision::Run(offer.command, self.serial);
        }
        let command = match self.hold(world, offer) {
            Ok(decision) => return decision,
            Err(command) => command,
        };
        match self.open.as_mut().filter(|_| is_new && !SETTINGS.is_eager) {
            Some(open) => {
                (open.approach, open.is_early, open.stopwatch) = (Approach::Watch, false, None)
            }
            None => drop(self.end(world, "a command that the driver must see at once")),
        }
        Decision::Run(command, self.serial)
    }

    /// Is told of a command that the driver has accepted after [`Decision::Run`].
    pub fn watch(
        &mut self,
        world: &mut World,
        lane: &Lane,
        (command, serial): (Command, u64),
        event: Option<Event>,
    ) {
        let approach = self
            .open
            .as_ref()
            .filter(|_| serial == self.serial)
            .map(|it| it.approach);
        if approach == Some(Approach::Skip) {
            world.tally.skipped += u64::from(matches!(command, Command::Launch(_)));
            return;
        }
        if self.accepted.len() >= MOST_SHAPES {
            self.accepted.clear();
        }
        self.accepted.insert((lane.device, command.shape()));
        if approach == Some(Approach::Watch) {
            self.tape.record(&command, &world.memory);
            self.tape.events.extend(event);
        }
    }

    fn ending_before(&self, open: &Open, offer: &Offer) -> Option<&'static str> {
        let id = offer.command.id();
        if open.lane.queue != offer.lane.queue {
            Some("a command of another queue")
        } else if open.approach == Approach::Skip {
            (open.commands >= Period::MOST).then_some("its limit")
        } else if open.commands.max(self.tape.steps.len()) >= MOST_STEPS {
            Some("its limit")
        } else if matches!(offer.command, Command::Discard(_)) {
            None
        } else if self.tape.period.ends_before(id) {
            Some("the end of a loop's round, or its limit")
        } else if open.was_awaited && open.head == id {
            Some("the start of the next round")
        } else {
            (open.approach == Approach::Watch && open.last_command.elapsed() > WATCHED_IDLE)
                .then_some("a pause")
        }
    }

    fn begin(&mut self, world: &mut World, offer: &Offer) {
        let (lane, head) = (offer.lane.clone(), offer.command.id());
        let (mut approach, lap) = match SETTINGS.is_eager {
            true => (Approach::Hold, None),
            false if std::mem::take(&mut self.has_lost_track) => (Approach::Skip, None),
            false => self.forecast.open(head),
        };
        // A kernel that has any pointer could follow it to memory that the host reads directly.
        let is_early = SETTINGS.completes_early
            && approach != Approach::Skip
            && !lane.is_profiling()
            && !world.memory.has_pointers();
        if is_early {
            approach = Approach::Hold;
        }
        self.serial += 1;
        self.open = Some(Open {
            stopwatch: lap.and_then(|lap| Stopwatch::start(lane.queue, lap)),
            lane,
            approach,
            head,
            commands: 0,
            polls: 0,
            last_command: Instant::now(),
            is_early,
            was_awaited: false,
        });
    }

    /// Gives the command back if the driver might refuse it, since an error must come from its own call.
    fn hold(&mut self, world: &mut World, offer: Offer) -> Result<Decision, Command> {
        let Offer { lane, command, .. } = offer;
        let is_early = self.open.as_ref().is_some_and(|it| it.is_early);
        let is_sure = match &command {
            Command::Launch(launch) => {
                self.accepted.contains(&(lane.device, command.shape()))
                    || SETTINGS.is_eager
                        && lane.facts.takes(lane.device, launch.kernel, &launch.range) == Ok(true)
            }
            _ => true,
        };
        let is_sound = is_sure && !(is_early && world.memory.has_pointers()) && world.wake_timer();
        let Some(waits) = is_sound
            .then(|| outside_waits(world, lane, offer.waits))
            .flatten()
        else {
            return Err(command);
        };
        if is_early
            && !offer.is_drained
            && let Some(drain) = self.early.drain(&world.queues[&lane.queue], &waits)
        {
            return Ok(Decision::After(drain));
        }
        let lend = || {
            world
                .events
                .lend(lane.context, lane.queue, command.event_type(), is_early)
        };
        let Ok(event) = offer.wants_event.then(lend).transpose() else {
            return Err(command);
        };
        self.tape.record(&command, &world.memory);
        world.tally.launches.before += u64::from(matches!(command, Command::Launch(_)));
        for wait in waits {
            if !self.tape.waits.iter().any(|it| it.get() == wait.get()) {
                self.tape.waits.push(wait);
            }
        }
        self.tape.events.extend(event);
        self.tape.steps.push(Step::Run(command));
        Ok(Decision::Held(event))
    }

    /// The client waits for the whole queue, or flushes it.
    pub fn sync(&mut self, world: &mut World, ending: &'static str) {
        match &mut self.open {
            Some(open) if open.is_early => open.was_awaited = true,
            _ => drop(self.end(world, ending)),
        }
    }

    /// Whether a wait for one of these events is a wait for the window.
    pub fn has_any(&self, events: &[Event]) -> bool {
        self.is_skipping() || events.iter().any(|it| self.tape.events.contains(it))
    }

    /// The client asks for an event's status, or to be called back.
    pub fn poll(&mut self, world: &mut World, event: Event) {
        if let Some(open) = self.open.as_mut().filter(|it| !it.is_early)
            && self.tape.events.contains(&event)
        {
            open.polls += 1;
            if open.polls > MOST_POLLS {
                self.end(world, "a loop that polls one of its events");
            }
        }
    }

    /// Ends a held window that is idle. Gives whether one is still held.
    pub fn tick(&mut self, world: &mut World) -> bool {
        let is_idle = |open: &Open| {
            let is_patient = SETTINGS.is_eager && open.polls == 0 && !open.is_early;
            open.last_command.elapsed() > if is_patient { EAGER_IDLE } else { IDLE }
        };
        if self.is_held() && self.open.as_ref().is_some_and(is_idle) {
            self.end(world, "a pause");
        }
        self.is_held()
    }

    /// Ends the window, and gives what must end before all that was reported complete really is.
    pub fn settle(&mut self, world: &mut World, ending: &'static str) -> Option<Shared> {
        self.end(world, ending);
        self.early.unfinished()
    }

    /// What a command that is not held must wait for, beside its own list.
    pub fn unfinished(&mut self) -> Option<Shared> {
        self.early.unfinished()
    }

    pub fn is_held(&self) -> bool {
        self.open
            .as_ref()
            .is_some_and(|it| it.approach == Approach::Hold)
    }

    pub fn is_skipping(&self) -> bool {
        (self.open.as_ref()).is_some_and(|it| it.approach == Approach::Skip)
    }

    /// Whether it records nothing, and has no error to tell.
    pub fn is_quiet(&self) -> bool {
        (self.open.is_none() || self.is_skipping()) && self.failure.is_none()
    }

    pub fn lose_track(&mut self) {
        self.has_lost_track = true;
    }

    pub fn queue(&self) -> Option<Queue> {
        Some(self.open.as_ref()?.lane.queue)
    }

    /// Takes the client's last release of a buffer, and gives the releases that are due now.
    pub fn release_buffer(
        &mut self,
        world: &mut World,
        allocation: &Arc<Allocation>,
        mut due: Vec<Mem>,
    ) -> Vec<Mem> {
        let buffer = self.tape.find(allocation);
        let is_needed = |_: &&Open| buffer.is_some() || self.tape.discards(allocation);
        let Some(open) = self.open.as_ref().filter(is_needed) else {
            return due;
        };
        if open.approach == Approach::Hold {
            self.tape
                .steps
                .extend(due.drain(..).map(Step::ReleaseBuffer));
        }
        if allocation.is_released() {
            if let Some(buffer) = buffer.filter(|_| !allocation.has_other_readers()) {
                self.tape.window.set_dead(buffer, true);
            }
            self.tape.released_bytes += allocation.size;
            if self.tape.released_bytes > open.lane.facts.most_held {
                self.end(world, "the limit on released memory that is held back");
            }
        }
        due
    }

    /// The client frees USM, which ends the window. Gives the window's event if it uses that memory.
    pub fn free(
        &mut self,
        world: &mut World,
        allocation: Option<&Arc<Allocation>>,
    ) -> Option<Shared> {
        let buffer = allocation.and_then(|it| self.tape.find(it));
        buffer
            .into_iter()
            .for_each(|it| self.tape.window.set_dead(it, true));
        self.end(world, "the freeing of USM")
            .filter(|_| buffer.is_some())
    }

    /// Takes the client's last release of a kernel, if a held launch needs it.
    pub fn release_kernel(&mut self, kernel: Kernel) -> bool {
        let is_needed = self.tape.has_kernel(kernel);
        self.tape
            .steps
            .extend(is_needed.then_some(Step::ReleaseKernel(kernel)));
        is_needed
    }

    pub fn has_kernel(&self, kernel: Kernel) -> bool {
        self.tape.has_kernel(kernel)
    }

    /// Forgets which buffers are dead, since the client turns out to use one after its release.
    pub fn revive(&mut self) {
        self.tape.revive();
    }
}

/// The events outside the window that a held command waits for. `None` if the driver might refuse
/// the list.
fn outside_waits(world: &World, lane: &Lane, waits: &[Event]) -> Option<Vec<Shared>> {
    let mut outside = Vec::new();
    for &event in waits {
        let (context, real) = match world.events.proxy(event) {
            Some(proxy) => match &proxy.state {
                State::Held(_) if proxy.context == lane.context => continue,
                State::Submitted(real) => (proxy.context, real.get()),
                _ => (proxy.context, event),
            },
            None if event.0.is_null() => return None,
            None => (event.context().ok()?, event),
        };
        match real.status().ok()? {
            status if status < CL_COMPLETE || context != lane.context => return None,
            CL_COMPLETE => {}
            _ => outside.push(Arc::new(Owned::share(real).ok()?)),
        }
    }
    Some(outside)
}
