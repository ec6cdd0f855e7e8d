//! Stacks for kernels to run on, which can be left to wait at a barrier or after a crash.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Mapping;
use super::fault::Fault;
use super::meeting::Arrival;

/// Why a fiber is not running.
pub(super) enum Pause {
    Returned,
    Waiting(Arrival),
    Failed(Fault),
}

thread_local! {
    /// The way out of the fiber that this thread is running, or null.
    static EXIT: Cell<*const Yielder<u64, Pause>> = const { Cell::new(null()) };
    static STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
    static SIGNAL_STACK: OnceCell<Option<SignalStack>> = const { OnceCell::new() };
}

pub(super) struct Fiber {
    /// Taken only when dropping.
    coroutine: Option<Coroutine<u64, Pause, (), DefaultStack>>,
    stack: (usize, usize),
}

impl Fiber {
    /// A fiber that will run `body`. If it is dropped before the end, what `body` holds is leaked.
    pub fn new(stack_bytes: usize, body: fn()) -> io::Result<Self> {
        let spare = SPARE_STACKS
            .with_borrow_mut(Vec::pop)
            .filter(|stack| stack.base().get() - stack.limit().get() > stack_bytes);
        let stack = spare.map_or_else(|| DefaultStack::new(stack_bytes), Ok)?;
        let bounds = (stack.limit().get(), stack.base().get());
        let coroutine = Coroutine::with_stack(stack, move |exit, _| {
            EXIT.set(exit);
            body();
        });
        Ok(Self {
            coroutine: Some(coroutine),
            stack: bounds,
        })
    }

    /// Runs it until it pauses. `answer` is what [`pause`] gives back inside it.
    pub fn resume(&mut self, answer: u64) -> Pause {
        STACK.set(self.stack);
        let outcome = self
            .coroutine
            .as_mut()
            .map(|coroutine| coroutine.resume(answer));
        EXIT.set(null());
        match outcome {
            Some(CoroutineResult::Yield(pause)) => pause,
            _ => Pause::Returned,
        }
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        if let Some(mut coroutine) = self.coroutine.take() {
            // SAFETY: a kernel's frames cannot be unwound, and nothing outside points into the stack.
            unsafe { coroutine.force_reset() };
            SPARE_STACKS.with_borrow_mut(|stacks| stacks.push(coroutine.into_stack()));
        }
    }
}

/// Leaves the running fiber until it is resumed.
pub(super) fn pause(reason: Pause) -> u64 {
    let exit = EXIT.get();
    // SAFETY: the pointer is null except while its fiber runs, and it lives on that fiber's stack.
    let answer = unsafe { exit.as_ref() }
        .expect("a running fiber")
        .suspend(reason);
    EXIT.set(exit);
    answer
}

/// Leaves the running fiber for good.
pub(super) fn fail(fault: Fault) -> ! {
    pause(Pause::Failed(fault));
    unreachable!("a fiber that failed is dropped")
}

/// The addresses of the stack of the fiber that ran last, its guard page included.
pub(super) fn stack() -> Range<usize> {
    let (start, end) = STACK.get();
    start..end
}

const SIGNALS: [c_int; 5] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
];

static EARLIER_HANDLERS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

/// From now on, a crash on one of this thread's fibers pauses it with a fault.
pub(super) fn catch_crashes() {
    EARLIER_HANDLERS.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the type that SA_SIGINFO asks for.
        SIGNALS.map(|signal| unsafe {
            let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            // The handler does not return, so it must not leave the signal blocked.
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
            libc::sigaction(signal, &action, &mut earlier);
            earlier
        })
    });
    SIGNAL_STACK.with(|stack| {
        stack.get_or_init(SignalStack::install);
    });
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid `siginfo_t`, whose address is a plain number for any signal.
    let (from_processor, address) = unsafe { ((*info).si_code > 0, (*info).si_addr() as usize) };
    if from_processor && !EXIT.get().is_null() {
        fail(if [libc::SIGSEGV, libc::SIGBUS].contains(&signal) {
            Fault::BadAddress(address)
        } else {
            Fault::Signal(signal)
        });
    }
    let earlier = EARLIER_HANDLERS
        .get()
        .zip(SIGNALS.iter().position(|&known| known == signal))
        .map(|(all, index)| all[index]);
    // SAFETY: an earlier handler is called with the signature that its flags state.
    unsafe {
        match earlier.map_or((libc::SIG_DFL, 0), |earlier| {
            (earlier.sa_sigaction, earlier.sa_flags & libc::SA_SIGINFO)
        }) {
            (libc::SIG_IGN, _) if !from_processor => {}
            (libc::SIG_DFL | libc::SIG_IGN, _) => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            (handler, 0) => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
            (handler, _) => std::mem::transmute::<
                usize,
                extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void),
            >(handler)(signal, info, context),
        }
    }
}

/// Where the handler runs when a fiber's own stack has overflowed.
struct SignalStack {
    _memory: Mapping,
}

impl SignalStack {
    /// Gives this thread one, unless it has one, as the threads of a Rust program do.
    fn install() -> Option<Self> {
        let mut stack = libc::stack_t {
            ss_sp: null_mut(),
            ss_flags: 0,
            ss_size: 0,
        };
        // SAFETY: this only fills in `stack`.
        unsafe { libc::sigaltstack(null(), &mut stack) };
        if stack.ss_flags & libc::SS_DISABLE == 0 {
            return None;
        }
        let memory = Mapping::new(64 << 10).ok()?;
        let stack = libc::stack_t {
            ss_sp: memory.span().start as _,
            ss_flags: 0,
            ss_size: memory.span().len(),
        };
        // SAFETY: the memory stays until `drop` has withdrawn it.
        unsafe { libc::sigaltstack(&stack, null_mut()) };
        Some(Self { _memory: memory })
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let none = libc::stack_t {
            ss_sp: null_mut(),
            ss_flags: libc::SS_DISABLE,
            ss_size: 0,
        };
        // SAFETY: this only withdraws the stack.
        unsafe { libc::sigaltstack(&none, null_mut()) };
    }
}
