//! What each of the client's calls means for the windows.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::Thread;

use foldhash::HashMap;
use fusion_engine::Policy;
use fusion_engine::report::Report;
use opencl_sys::{CL_QUEUE_ON_DEVICE, CL_SUCCESS, cl_int};

use crate::bypass::{self, Keeper};
use crate::command::Command;
use crate::device::Facts;
use crate::driver::{Context, Device, Event, Kernel, Mem, Program, Queue};
use crate::events::{Events, Shared, State};
use crate::fusing::Engine;
use crate::kernels::{Argument, Kernels};
use crate::memory::{Memory, Release};
use crate::process;
use crate::programs::Programs;
use crate::queues::{Lane, QueueState};
use crate::recorder::{Decision, Drain, Offer, Recorder};
use crate::settings::SETTINGS;
use crate::tally::{Apart, Tally};

const MOST_KINDS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

#[derive(Default)]
pub struct Layer {
    pub world: World,
    /// One for each context that has had a queue, and can still get commands.
    recorders: HashMap<Context, Recorder>,
    /// The client's references to each context, if it has any.
    contexts: HashMap<Context, u32>,
}

/// All that the contexts' recorders share.
#[derive(Default)]
pub struct World {
    pub memory: Memory,
    pub programs: Programs,
    pub kernels: Kernels,
    pub queues: HashMap<Queue, QueueState>,
    pub events: Events,
    pub engines: Engines,
    pub tally: Tally,
    pub keeper: Keeper,
    /// Whether nothing is recorded any more.
    pub is_off: bool,
    timer: Timer,
}

#[derive(Default)]
enum Timer {
    #[default]
    NotStarted,
    Missing,
    Asleep(Thread),
    /// With whether anything has been held since its last tick.
    Awake(Thread, bool),
}

/// One engine for each kind of device.
#[derive(Default)]
pub struct Engines(Vec<(Arc<Facts>, Option<Engine>)>);

/// A command's wait list as the driver is to get it.
#[derive(Default)]
pub struct Passage {
    /// `None` if the client's own list will do.
    pub waits: Option<Vec<Event>>,
    /// Keeps the events of that list alive.
    _reals: Vec<Shared>,
    /// What the caller must wait for first, since the list cannot have it.
    pub first: Vec<Shared>,
    /// The error of an earlier command, to be given in place of running this one.
    pub failure: Option<cl_int>,
}

/// What the caller is to do with a command that a window could have.
pub enum Verdict {
    Held(Option<Event>),
    After(Drain),
    /// Run it, and if that works, give the ticket to [`Layer::ran`].
    Run(Passage, Ticket),
}

pub struct Ticket {
    is_launch: bool,
    watched: Option<(Arc<Lane>, (Command, u64))>,
}

impl World {
    pub fn give_up(&mut self, why: String) {
        self.tally.note(format!("fusing stopped: {why}"));
        self.is_off = true;
    }

    pub fn start_timer(&mut self) {
        if let Timer::NotStarted = self.timer {
            self.timer = process::start().map_or(Timer::Missing, Timer::Asleep);
        }
    }

    /// Makes sure that a held window will end. Gives whether it will.
    pub fn wake_timer(&mut self) -> bool {
        match &mut self.timer {
            Timer::Awake(_, has_held) => *has_held = true,
            Timer::Asleep(thread) => {
                thread.unpark();
                self.timer = Timer::Awake(thread.clone(), true);
            }
            Timer::NotStarted | Timer::Missing => return false,
        }
        true
    }

    /// Notes that a queue has a command which was not reported complete early.
    pub fn note_truthful(&mut self, queue: Queue) {
        if SETTINGS.completes_early
            && let Some(state) = self.queues.get_mut(&queue)
        {
            state.truthful += 1;
        }
    }

    fn passage(&self, waits: &[Event], also: Option<Shared>) -> Passage {
        let reals = waits.iter().filter_map(|&it| self.events.real(it).cloned());
        let held: Vec<_> = reals.chain(also.clone()).collect();
        let real = |&event: &Event| self.events.real(event).map_or(event, |it| it.get());
        let changed = || {
            waits
                .iter()
                .map(real)
                .chain(also.map(|it| it.get()))
                .collect()
        };
        Passage {
            waits: (!held.is_empty()).then(changed),
            _reals: held,
            ..Passage::default()
        }
    }
}

impl Engines {
    fn facts(&mut self, device: Device) -> Arc<Facts> {
        let description = Facts::describe(device);
        if let Some((facts, _)) = self.0.iter().find(|(it, _)| it.description == description) {
            return facts.clone();
        }
        let facts = Arc::new(Facts::of(device, description));
        self.0.push((facts.clone(), None));
        facts
    }

    pub fn of(&mut self, facts: &Arc<Facts>) -> &mut Engine {
        let known = self.0.iter_mut().find(|(it, _)| Arc::ptr_eq(it, facts));
        let policy = if SETTINGS.is_eager {
            Policy::Eager
        } else {
            Policy::Adaptive
        };
        let (_, engine) = known.expect("all facts come from here");
        engine.get_or_insert_with(|| Engine::new(policy, MOST_KINDS))
    }
}

/// Commands
impl Layer {
    /// Takes a launch, fill or copy. There is no `command` if no window can have it, and `drained`
    /// is the mark of a [`Drain`] that has been waited for.
    pub fn offer(
        &mut self,
        queue: Queue,
        (command, is_launch): (Option<Command>, bool),
        (waits, wants_event): (&[Event], bool),
        drained: Option<u64>,
    ) -> Verdict {
        self.world.start_timer();
        bypass::close();
        let mut ticket = Ticket {
            is_launch,
            watched: None,
        };
        let Some((command, lane)) = command.and_then(|it| self.admit(queue, it, waits)) else {
            let ending = if is_launch {
                "a launch that no window can have"
            } else {
                "another command"
            };
            return Verdict::Run(self.pass(queue, waits, ending), ticket);
        };
        let (world, recorder) = (
            &mut self.world,
            self.recorders.entry(lane.context).or_default(),
        );
        if let (Some(mark), Some(state)) = (drained, world.queues.get_mut(&queue)) {
            state.drained = state.drained.max(mark);
        }
        let offer = Offer {
            lane: &lane,
            command,
            waits,
            wants_event,
            is_drained: drained.is_some(),
        };
        match recorder.offer(world, offer) {
            Decision::Held(event) => Verdict::Held(event),
            Decision::After(drain) => Verdict::After(drain),
            Decision::Run(command, serial) => {
                ticket.watched = Some((lane, (command, serial)));
                let passage = world.passage(waits, recorder.unfinished());
                if recorder.is_skipping() && world.keeper.note_skip() {
                    self.open_bypass();
                }
                Verdict::Run(passage, ticket)
            }
        }
    }

    fn open_bypass(&mut self) {
        // With early completion, a launch may have to wait for what was reported complete.
        if !SETTINGS.completes_early && self.recorders.values().all(Recorder::is_quiet) {
            self.recorders.values_mut().for_each(Recorder::lose_track);
            bypass::open();
        }
    }

    fn admit(
        &mut self,
        queue: Queue,
        command: Command,
        waits: &[Event],
    ) -> Option<(Command, Arc<Lane>)> {
        let world = &mut self.world;
        let is_gated = world.events.note_waits(waits);
        let state = world
            .queues
            .get(&queue)
            .filter(|_| SETTINGS.is_on && !world.is_off)?;
        let launch = match &command {
            Command::Launch(launch) => Some(launch),
            _ => None,
        };
        let why = if launch.is_some_and(|it| it.definition.identity.objection.get().is_some()) {
            Apart::Objection
        } else if is_gated {
            Apart::Refused("some command waits for a user event that is not set yet")
        } else if let Some(why) = state
            .objection
            .or_else(|| command.admit(state.lane.context, &world.memory).err())
        {
            Apart::Refused(why)
        } else {
            return Some((command, state.lane.clone()));
        };
        let launch = launch?;
        world.tally.count_apart(&launch.definition.identity, why);
        if launch.arguments.iter().any(Argument::is_released) {
            self.recorders.values_mut().for_each(Recorder::revive);
        }
        None
    }

    /// The driver has accepted a command after [`Verdict::Run`].
    pub fn ran(&mut self, queue: Queue, ticket: Ticket, event: Option<Event>) {
        let world = &mut self.world;
        if ticket.is_launch {
            world.tally.count_launch();
        }
        world.note_truthful(queue);
        if let Some((lane, command)) = ticket.watched
            && let Some(recorder) = self.recorders.get_mut(&lane.context)
        {
            recorder.watch(world, &lane, command, event);
        }
    }

    /// Readies a command that no window can have. `ending` completes "the window ends at".
    pub fn pass(&mut self, queue: Queue, waits: &[Event], ending: &'static str) -> Passage {
        self.world.events.note_waits(waits);
        self.world.note_truthful(queue);
        let Some((recorder, world)) = self.recorder_of(queue) else {
            // Its context is not known.
            let first = self.settle_all(ending);
            return Passage {
                first,
                ..self.world.passage(waits, None)
            };
        };
        let unfinished = recorder.settle(world, ending);
        Passage {
            failure: recorder.failure.take(),
            ..world.passage(waits, unfinished)
        }
    }

    /// The client flushes or finishes a queue. Gives the error of a held command, if there was one.
    pub fn sync(&mut self, queue: Queue, ending: &'static str) -> cl_int {
        let Some((recorder, world)) = self.recorder_of(queue) else {
            return CL_SUCCESS;
        };
        // Another queue's window is none of this one's business.
        if recorder.queue() == Some(queue) {
            recorder.sync(world, ending);
        }
        recorder.failure.take().unwrap_or(CL_SUCCESS)
    }

    /// The client waits for events.
    pub fn wait(&mut self, events: &[Event]) -> Passage {
        for recorder in self.recorders.values_mut().filter(|it| it.has_any(events)) {
            recorder.sync(&mut self.world, "clWaitForEvents");
        }
        self.world.passage(events, None)
    }

    pub fn poll(&mut self, event: Event) {
        (self.recorders.values_mut()).for_each(|it| it.poll(&mut self.world, event));
    }

    /// The client asks for an event's times. Gives the event that has them, if that is another.
    pub fn profile(&mut self, event: Event) -> Option<Shared> {
        let queue = match self.world.events.proxy(event) {
            Some(proxy) => proxy.queue,
            None => event.queue().ok()?,
        };
        let state = self
            .world
            .queues
            .get_mut(&queue)
            .filter(|it| it.lane.is_profiling());
        if let Some(state) = state {
            state.objection = Some("the program asks for the times of its queue's commands");
            let is_held = matches!(
                self.world.events.proxy(event).map(|it| &it.state),
                Some(State::Held(_))
            );
            if let Some((recorder, world)) = self.recorder_of(queue).filter(|_| is_held) {
                recorder.end(world, "clGetEventProfilingInfo");
            }
        }
        self.world.events.real(event).cloned()
    }

    fn recorder_of(&mut self, queue: Queue) -> Option<(&mut Recorder, &mut World)> {
        let context = self.world.queues.get(&queue)?.lane.context;
        Some((self.recorders.get_mut(&context)?, &mut self.world))
    }
}

/// Objects
impl Layer {
    pub fn add_queue(&mut self, queue: Queue, context: Context, device: Device) {
        let Some(properties) = queue
            .properties()
            .ok()
            .filter(|it| it & CL_QUEUE_ON_DEVICE == 0)
        else {
            return;
        };
        let facts = self.world.engines.facts(device);
        let lane = Lane {
            queue,
            context,
            device,
            facts,
            properties,
        };
        self.world.queues.insert(queue, QueueState::new(lane));
        self.recorders.entry(context).or_default();
    }

    /// Gives what the caller must wait for before it tells the driver.
    pub fn release_queue(&mut self, queue: Queue) -> Vec<Shared> {
        let Some(state) = self.world.queues.get_mut(&queue) else {
            return self.settle_all("the release of a queue");
        };
        state.references -= 1;
        if state.references > 0 {
            return Vec::new();
        }
        let context = state.lane.context;
        if let Some((recorder, world)) = self
            .recorder_of(queue)
            .filter(|it| it.0.queue() == Some(queue))
        {
            recorder.end(world, "the release of its queue");
        }
        self.world.queues.remove(&queue);
        self.retire(context)
    }

    pub fn retain_context(&mut self, context: Context) {
        *self.contexts.entry(context).or_default() += 1;
    }

    /// As [`Layer::release_queue`].
    pub fn release_context(&mut self, context: Context) -> Vec<Shared> {
        if let Some(references @ 2..) = self.contexts.get_mut(&context) {
            *references -= 1;
            return Vec::new();
        }
        self.contexts.remove(&context);
        self.retire(context)
    }

    /// If a context has no queue left, gives the commands that have yet to end in it.
    fn retire(&mut self, context: Context) -> Vec<Shared> {
        if (self.world.queues.values()).any(|it| it.lane.context == context) {
            return Vec::new();
        }
        let recorder = self.recorders.get_mut(&context);
        let unfinished = recorder.and_then(Recorder::unfinished);
        // The layer's own programs and events must not keep the context alive. But some clients make
        // a queue for each round, and loading the fused code costs more than many rounds save.
        if !self.contexts.contains_key(&context) {
            self.world.events.forget_context(context);
            self.recorders.remove(&context);
        }
        Vec::from_iter(unfinished)
    }

    /// Gives what the caller must wait for, and then the releases that the driver is to get.
    pub fn release_buffer(&mut self, buffer: Mem) -> (Vec<Shared>, Vec<Mem>) {
        let (allocation, due) = match self.world.memory.release(buffer) {
            // It may be an argument of a held launch.
            Release::Unknown => {
                return (
                    self.settle_all("the release of an image or the like"),
                    vec![buffer],
                );
            }
            Release::Early => return (Vec::new(), vec![buffer]),
            Release::Last(allocation, due) => (allocation, due),
        };
        let Some(recorder) = self.recorders.get_mut(&allocation.context) else {
            return (Vec::new(), due);
        };
        // The client takes all commands for complete, and may free its array next.
        let is_lent = SETTINGS.completes_early && allocation.host.is_some();
        let unfinished = is_lent
            .then(|| recorder.settle(&mut self.world, "the release of a host array's buffer"));
        let due = recorder.release_buffer(&mut self.world, &allocation, due);
        (unfinished.flatten().into_iter().collect(), due)
    }

    /// Gives what the caller must wait for: without the layer, those commands might long have ended.
    pub fn free_usm(&mut self, context: Context, address: usize) -> Vec<Shared> {
        let allocation = self.world.memory.free_usm(context, address);
        let recorder = self.recorders.get_mut(&context);
        Vec::from_iter(recorder.and_then(|it| it.free(&mut self.world, allocation.as_ref())))
    }

    /// Whether the release is held back.
    pub fn release_kernel(&mut self, kernel: Kernel) -> bool {
        let context = self
            .world
            .kernels
            .release(kernel)
            .and_then(|it| it.definition.context);
        let recorder = context.and_then(|it| self.recorders.get_mut(&it));
        recorder.is_some_and(|it| it.release_kernel(kernel))
    }

    /// The client builds a program. If it has done so before, it must have released the kernels.
    pub fn rebuild(&mut self, program: Program) {
        if self
            .world
            .programs
            .get(program)
            .is_some_and(|it| it.build.is_some())
        {
            self.end_all("clBuildProgram");
        }
    }

    /// The client asks how a kernel's groups are divided, and may count on the answer.
    pub fn ask_sub_groups(&mut self, kernel: Kernel) {
        if let Some(state) = self.world.kernels.get(kernel) {
            let why = "the program asks for its sub-group size, which another build may not have";
            state
                .definition
                .identity
                .objection
                .get_or_init(|| why.into());
        }
    }

    /// The client changes something about a kernel that a held launch has no copy of.
    pub fn change_kernel(&mut self, kernel: Kernel) {
        for recorder in self
            .recorders
            .values_mut()
            .filter(|it| it.has_kernel(kernel))
        {
            recorder.end(&mut self.world, "a change to one of its kernels");
        }
    }
}

/// The process
impl Layer {
    pub fn end_all(&mut self, ending: &'static str) {
        (self.recorders.values_mut()).for_each(|it| drop(it.end(&mut self.world, ending)));
    }

    /// Ends every window, and gives what must end before all that was reported complete really is.
    pub fn settle_all(&mut self, ending: &'static str) -> Vec<Shared> {
        let recorders = self.recorders.values_mut();
        recorders
            .filter_map(|it| it.settle(&mut self.world, ending))
            .collect()
    }

    /// Runs what is held as it was recorded, and records no more.
    pub fn give_up(&mut self, why: String) {
        self.world.give_up(why);
        self.end_all("a failure");
    }

    /// Ends the windows that are idle. Gives whether the timer should look again soon.
    pub fn tick(&mut self) -> bool {
        // The program may have gone over to slow launches, of which each one counts.
        bypass::close();
        let recorders = self.recorders.values_mut();
        let is_held = recorders.fold(false, |any, it| it.tick(&mut self.world) | any);
        match &mut self.world.timer {
            Timer::Awake(_, has_held) if is_held || *has_held => *has_held = false,
            Timer::Awake(thread, _) => self.world.timer = Timer::Asleep(thread.clone()),
            _ => {}
        }
        matches!(self.world.timer, Timer::Awake(..))
    }

    /// At the exit. Gives what must be waited for.
    pub fn stop(&mut self) -> Vec<Shared> {
        // No driver is asked to build anything now.
        self.world.is_off = true;
        let mut events = Vec::new();
        for recorder in self.recorders.values_mut() {
            events.extend(recorder.end(&mut self.world, "the exit"));
            events.extend(recorder.unfinished());
        }
        events
    }

    pub fn take_engines(&mut self) -> Vec<Engine> {
        (self.world.engines.0.iter_mut())
            .filter_map(|(_, engine)| engine.take())
            .collect()
    }

    pub fn launches(&mut self) -> u64 {
        self.world.tally.count_bypassed();
        self.world.tally.launches.before
    }

    pub fn report(&mut self) -> Report {
        self.world.tally.count_bypassed();
        let engines = self.world.engines.0.iter_mut();
        self.world
            .tally
            .report(engines.filter_map(|(_, engine)| engine.as_mut()))
    }
}
