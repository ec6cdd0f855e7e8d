//! Runs jobs that mostly wait for a child, as many at once as there are processors.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

/// As much as a main thread has, since LLVM recurses on what it reads.
const STACK_BYTES: usize = 8 << 20;

/// The results in the jobs' order, or the error of the first job that fails, as if they had run in
/// turn. `is_slow` picks the jobs that are worth a thread.
pub(crate) fn try_map<J: Sync, T: Send, E: Send>(
    jobs: &[J],
    is_slow: impl Fn(&J) -> bool,
    run: impl Fn(&J) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let slow = jobs.iter().filter(|job| is_slow(job)).count();
    if slow < 2 {
        return jobs.iter().map(run).collect();
    }
    let threads = slow.min(thread::available_parallelism().map_or(1, usize::from));
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(result) = jobs.get(index).map(&run) else {
                return done;
            };
            if result.is_err() {
                // All earlier jobs have started, and no later one matters.
                next.fetch_max(jobs.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut done = thread::scope(|scope| {
        let start = |_| (thread::Builder::new().stack_size(STACK_BYTES)).spawn_scoped(scope, work);
        // A thread that cannot be started leaves its share to the others.
        let helpers: Vec<_> = (1..threads).flat_map(start).collect();
        let mut done = work();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|it| panic::resume_unwind(it)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_the_first_error_wins() {
        let jobs: Vec<_> = (0..100).collect();
        let below = |limit| try_map(&jobs, |_| true, |&n| if n < limit { Ok(n) } else { Err(n) });
        assert_eq!(below(100).as_ref(), Ok(&jobs));
        assert_eq!(below(37), Err(37));
    }
}
