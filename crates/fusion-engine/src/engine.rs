//! Keeps the kinds of windows, and decides when to compile each.
//!
//! A kind can have several forms, since raw windows with one key may differ in the integers that a
//! form has compiled in. The data of a few of its windows are kept as *samples*. An integer that
//! differs among them becomes a run-time scalar of the next form, so a counter costs one more
//! compile and not one for each value.

use std::num::NonZeroUsize;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;
use lru::LruCache;

use crate::worker::Worker;
use crate::{Guard, Race, Way, Window};

const MOST_FORMS: usize = 8;
const MOST_SAMPLES: usize = 16;

/// Under [`Policy::Adaptive`], a kind is compiled once it has come this often and has taken about as
/// long as a compile, so that compiling at most doubles what a program spends on it.
const LEAST_COUNT: u64 = 3;
const COMPILE_TIME: Duration = Duration::from_millis(500);
const COMPILE_TIME_PER_LAUNCH: Duration = Duration::from_millis(25);

/// When to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// At first sight, and wait for it.
    Eager,
    /// At first sight, on another thread.
    Background,
    /// On another thread, once that is likely to pay.
    Adaptive,
}

/// Code that does what the windows of a kind do.
pub struct Form<C> {
    /// For which data it does so.
    pub guard: Guard,
    /// What the front runs.
    pub code: C,
    /// Whether that is faster. A front that does not race ignores this.
    pub race: Arc<Race>,
}

/// A compilation, which any thread can run.
pub type Task<C, E> = Box<dyn FnOnce() -> Result<Form<C>, E> + Send>;

/// What earlier processes found out about a kind: its forms, and why another cannot be made.
pub type Stored<C, E> = (Vec<Form<C>>, Option<E>);

/// How a front compiles.
pub trait Builder {
    /// What it makes of a window.
    type Code: Send + 'static;
    /// Why it could not.
    type Error: Send + 'static;

    /// The compilation of a window. The last of `samples` is that window's own data.
    fn task(&self, window: &Window, samples: &[Vec<u8>]) -> Task<Self::Code, Self::Error>;

    /// Whether another try might not fail so.
    fn is_transient(error: &Self::Error) -> bool;

    /// Is called for the first window of each kind.
    fn recall(&self, _window: &Window) -> Stored<Self::Code, Self::Error> {
        (Vec::new(), None)
    }

    /// Stores the verdict of a race.
    fn keep_verdict(&self, _window: &Window, _guard: &Guard, _winner: Way) {}
}

/// What there is for a window.
pub enum Choice<'a, C, E> {
    /// A form for its data.
    Ready(&'a mut Form<C>),
    /// Nothing yet.
    Waiting,
    /// Nothing, for this reason.
    Failed(&'a E),
    /// Nothing, since the kind has as many forms as it may.
    Exhausted,
}

/// The windows with one key.
pub struct Kind<C, E> {
    /// The kernels of its commands.
    pub kernels: Vec<String>,
    /// How many of those are no fills or copies.
    pub launches: u64,
    /// What the front says ended its last window.
    pub ending: &'static str,
    /// How many windows there were.
    pub count: u64,
    /// How many of them the front says that it ran fused.
    pub fused: u64,
    forms: Vec<Form<C>>,
    /// The form of the last window.
    current: Option<usize>,
    /// Kept so that a loop does not pay for it in every round, with the windows that it has met.
    failure: Option<(E, u64)>,
    pending: Option<mpsc::Receiver<Result<Form<C>, E>>>,
    samples: Vec<Vec<u8>>,
    /// The time from each window that had no form until the next window of any kind.
    spent: Duration,
}

/// The kinds that were seen last.
pub struct Engine<C, E> {
    policy: Policy,
    kinds: LruCache<Box<[u8]>, Kind<C, E>, RandomState>,
    /// When the last window ended, if it had no form.
    unfused_since: Option<Instant>,
    worker: Option<Worker>,
}

impl<C: Send + 'static, E: Send + 'static> Engine<C, E> {
    /// An engine that remembers this many kinds.
    pub fn new(policy: Policy, capacity: NonZeroUsize) -> Self {
        Self {
            policy,
            kinds: LruCache::with_hasher(capacity, RandomState::default()),
            unfused_since: None,
            worker: None,
        }
    }

    /// Changes when later windows are compiled.
    pub fn set_policy(&mut self, policy: Policy) {
        self.policy = policy;
    }

    /// Counts a closed window, has it compiled if it is time, and gives its kind.
    pub fn see<B>(&mut self, window: &Window, builder: &B) -> &mut Kind<C, E>
    where
        B: Builder<Code = C, Error = E>,
    {
        if let Some(since) = self.unfused_since.take()
            && let Some((_, last)) = self.kinds.iter_mut().next()
        {
            last.spent += since.elapsed();
        }
        let new = || Kind::new(window, builder.recall(window));
        if self.kinds.get(window.key()).is_none() {
            self.kinds.put(window.key().into(), new());
        }
        let (_, kind) = self.kinds.iter_mut().next().expect("it was used last");
        kind.count += 1;
        kind.collect();
        if let Some(form) = kind.select(window.data()) {
            if let Some(winner) = form.race.take_news() {
                builder.keep_verdict(window, &form.guard, winner);
            }
            // A later form is then for this value too.
            if kind.samples.is_empty() {
                kind.samples.push(window.data().to_vec());
            }
            return kind;
        }

        let is_due = kind.is_due(self.policy, B::is_transient);
        kind.sample(window.data(), is_due);
        if is_due {
            let task = builder.task(window, &kind.samples);
            kind.spent = Duration::ZERO;
            if self.policy == Policy::Eager {
                kind.take(task());
                kind.select(window.data());
            } else if let Some(worker) = self.worker.take().or_else(Worker::start) {
                let (sender, receiver) = mpsc::channel();
                worker.run(move || drop(sender.send(task())));
                (kind.pending, self.worker) = (Some(receiver), Some(worker));
            }
        }
        if let Some((_, met)) = &mut kind.failure {
            *met += 1;
        }
        self.unfused_since = (self.policy == Policy::Adaptive).then(Instant::now);
        kind
    }

    /// Whether a closed window's kind has been seen.
    pub fn knows(&self, window: &Window) -> bool {
        self.kinds.contains(window.key())
    }

    /// The kinds, from the one that was seen last.
    pub fn kinds(&mut self) -> impl ExactSizeIterator<Item = &mut Kind<C, E>> {
        self.kinds.iter_mut().map(|(_, kind)| kind)
    }
}

impl<C, E> Kind<C, E> {
    fn new(window: &Window, (forms, failure): Stored<C, E>) -> Self {
        let launches = window.launches().iter();
        Self {
            kernels: launches.map(|launch| launch.kernel.clone()).collect(),
            launches: window.kernel_launches(),
            ending: "",
            count: 0,
            fused: 0,
            forms,
            current: None,
            failure: failure.map(|error| (error, 0)),
            pending: None,
            samples: Vec::new(),
            spent: Duration::ZERO,
        }
    }

    /// What there is for the window that was seen last.
    pub fn choice(&mut self) -> Choice<'_, C, E> {
        match (self.current, &self.failure) {
            (Some(index), _) => Choice::Ready(&mut self.forms[index]),
            (None, Some((error, _))) => Choice::Failed(error),
            (None, None) if self.forms.len() >= MOST_FORMS => Choice::Exhausted,
            (None, None) => Choice::Waiting,
        }
    }

    /// Whether a compilation has been started and its result not yet taken.
    pub fn is_compiling(&self) -> bool {
        self.pending.is_some()
    }

    /// Gives up the last window's form, which turned out not to run.
    pub fn reject(&mut self, error: E) {
        if let Some(index) = self.current.take() {
            self.forms.remove(index);
        }
        self.failure = Some((error, 1));
    }

    /// Has the next window compiled even if the last try failed.
    pub fn forget_failure(&mut self) {
        (self.failure, self.pending) = (None, None);
    }

    fn collect(&mut self) {
        match self.pending.as_ref().map(mpsc::Receiver::try_recv) {
            None | Some(Err(mpsc::TryRecvError::Empty)) => return,
            Some(Ok(result)) => self.take(result),
            Some(Err(mpsc::TryRecvError::Disconnected)) => {}
        }
        self.pending = None;
    }

    fn take(&mut self, result: Result<Form<C>, E>) {
        let met = self.failure.take().map_or(0, |(_, met)| met);
        match result {
            Ok(form) => self.forms.push(form),
            Err(error) => self.failure = Some((error, met)),
        }
    }

    /// Earlier forms have more compiled in, so they go first.
    fn select(&mut self, data: &[u8]) -> Option<&Form<C>> {
        self.current = self.forms.iter().position(|it| it.guard.admits(data));
        self.forms.get(self.current?)
    }

    /// Keeps data that differs in a byte in which all samples agree, and data that is to be compiled.
    fn sample(&mut self, data: &[u8], is_due: bool) {
        if self.samples.is_empty() {
            // The forms are of earlier processes, so an integer that differs in each run has varied.
            let earlier = self.forms.iter().map(|it| it.guard.imposed_on(data));
            self.samples.extend(earlier);
        }
        let differs_anew = |at: usize| {
            let first = self.samples[0][at];
            data[at] != first && self.samples.iter().all(|it| it[at] == first)
        };
        let has_room = self.samples.len() < MOST_SAMPLES;
        if is_due || self.samples.is_empty() || has_room && (0..data.len()).any(differs_anew) {
            self.samples.retain(|sample| sample != data);
            self.samples.push(data.to_vec());
        }
    }

    fn is_due(&self, policy: Policy, is_transient: impl Fn(&E) -> bool) -> bool {
        // A tool that was killed may work next time, but a missing one will not, so tries get rarer.
        let may_work = (self.failure.as_ref())
            .is_none_or(|(error, met)| is_transient(error) && met.is_power_of_two());
        let cost = COMPILE_TIME + COMPILE_TIME_PER_LAUNCH * self.kernels.len() as u32;
        let pays = policy != Policy::Adaptive || self.count >= LEAST_COUNT && self.spent >= cost;
        may_work && pays && self.pending.is_none() && self.forms.len() < MOST_FORMS
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::window::tests::window;

    /// Compiles the number in unless it has varied. An error says whether it is transient.
    #[derive(Default)]
    struct Fake {
        error: Option<bool>,
        /// The number of each window that was compiled.
        compiled: RefCell<Vec<u8>>,
    }

    impl Builder for Fake {
        type Code = ();
        type Error = bool;

        fn task(&self, window: &Window, samples: &[Vec<u8>]) -> Task<(), bool> {
            assert_eq!(samples.last().unwrap(), window.data());
            self.compiled.borrow_mut().extend(window.data());
            let (mut guard, error) = (Guard::default(), self.error);
            if let [only] = samples {
                guard.fix(0, only);
            }
            let (code, race) = ((), Arc::default());
            Box::new(move || error.map_or(Ok(Form { guard, code, race }), Err))
        }

        fn is_transient(error: &bool) -> bool {
            *error
        }
    }

    fn is_ready(engine: &mut Engine<(), bool>, builder: &Fake, number: u8) -> bool {
        let kind = engine.see(&window([0..32, 64..96], false, number), builder);
        matches!(kind.choice(), Choice::Ready(_))
    }

    fn engine(policy: Policy) -> Engine<(), bool> {
        Engine::new(policy, NonZeroUsize::MIN)
    }

    #[test]
    fn an_integer_that_varies_costs_one_more_compile() {
        let (mut engine, builder) = (engine(Policy::Eager), Fake::default());
        for number in [5, 5, 6, 7, 5, 8] {
            assert!(is_ready(&mut engine, &builder, number));
        }
        assert_eq!(builder.compiled.take(), [5, 6]);
    }

    #[test]
    fn only_a_transient_failure_is_tried_again_and_ever_more_rarely() {
        for (is_transient, tries) in [(true, &[1, 2, 3, 5, 9, 17][..]), (false, &[1])] {
            let (mut engine, error) = (engine(Policy::Eager), Some(is_transient));
            let builder = Fake {
                error,
                ..Fake::default()
            };
            assert!((1..20).all(|number| !is_ready(&mut engine, &builder, number)));
            assert_eq!(builder.compiled.take(), tries);
        }
    }

    #[test]
    fn a_kind_is_compiled_once_and_only_after_it_has_repeated_and_taken_long() {
        let (mut engine, builder) = (engine(Policy::Adaptive), Fake::default());
        let spend = |engine: &mut Engine<_, _>, time| {
            engine.kinds().for_each(|kind| kind.spent = time);
            engine.unfused_since = None;
            is_ready(engine, &builder, 1)
        };
        for time in [COMPILE_TIME * 9, COMPILE_TIME * 9, COMPILE_TIME / 2] {
            assert!(!spend(&mut engine, time));
            assert!(builder.compiled.borrow().is_empty());
        }
        while !spend(&mut engine, COMPILE_TIME * 2) {
            std::thread::yield_now();
        }
        assert_eq!(builder.compiled.take(), [1]);
    }
}
