//! Making numbered cases, trying them on all cores, and shrinking one that fails.

use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::Options;

/// Unoptimized strategies nest deeply, and so do LLVM's passes.
const STACK_BYTES: usize = 64 << 20;

impl Options {
    /// The case with this number.
    pub(super) fn case<S: Strategy>(&self, strategy: &S, number: u64) -> S::Tree {
        let seed = [self.seed, number, 0, 0].map(u64::to_le_bytes);
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, seed.as_flattened());
        let mut runner = TestRunner::new_with_rng(Config::default(), random);
        (strategy.new_tree(&mut runner)).expect("no strategy here rejects values")
    }

    /// Hands out all case numbers, `batch` at a time, until one of the workers breaks off.
    pub(super) fn share_out<W>(&self, batch: u64, worker: impl Fn() -> W + Sync)
    where
        W: FnMut(Range<u64>) -> ControlFlow<()>,
    {
        let end = self.first.saturating_add(self.cases);
        let next = AtomicU64::new(self.first);
        let advance = |start: u64| (start < end).then(|| start.saturating_add(batch).min(end));
        let job = || {
            let mut work = worker();
            while let Ok(start) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance) {
                if self.verbose {
                    eprintln!("case {start}");
                }
                if work(start..advance(start).unwrap_or(end)).is_break() {
                    next.store(end, Ordering::Relaxed);
                }
            }
        };
        let jobs = self.jobs.or(thread::available_parallelism().ok());
        thread::scope(|scope| {
            for _ in 0..jobs.map_or(1, usize::from) {
                let builder = thread::Builder::new().stack_size(STACK_BYTES);
                builder.spawn_scoped(scope, job).expect("a thread starts");
            }
        });
    }
}

/// The failure of the simplest case found, starting from one that fails with `failure`.
pub fn shrink<T: ValueTree, F>(
    mut tree: T,
    mut failure: F,
    mut try_case: impl FnMut(T::Value) -> Option<F>,
) -> F {
    let mut has_moved = tree.simplify();
    while has_moved {
        has_moved = match try_case(tree.current()) {
            Some(simpler) => {
                failure = simpler;
                tree.simplify()
            }
            None => tree.complicate(),
        };
    }
    failure
}

/// Turns a panic into an error, so that its case can be shrunk too.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or(payload.downcast_ref::<&str>().copied());
        format!("panicked: {}", message.unwrap_or("no message"))
    })
}
