//! Lets calls that gain nothing run plainly at almost no cost.
//!
//! An outline is *paused* for some calls after a capture that found nothing to fuse, and for good
//! once it has lost its race. Even to find a call's outline takes a few percent of a small
//! function's time. So while all outlines are paused, the function *rests*: most calls are not
//! looked at.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use lru::LruCache;

use crate::dispatch::MOST_KEYS;
use crate::lock;

/// One more is a prime, so the calls that are looked at go through all of a loop's round.
const LONGEST_REST: u64 = 66;

pub struct Pauses {
    /// The calls left in each outline's pause, or `None` if it has lost.
    outlines: Mutex<LruCache<Vec<u8>, Option<u64>, RandomState>>,
    rest: AtomicU64,
}

impl Default for Pauses {
    fn default() -> Self {
        Self {
            outlines: Mutex::new(LruCache::with_hasher(MOST_KEYS, RandomState::default())),
            rest: AtomicU64::new(0),
        }
    }
}

impl Pauses {
    pub fn set(&self, outline: &[u8], calls: Option<u64>) {
        lock(&self.outlines).put(outline.to_vec(), calls);
    }

    pub fn rest_for_good(&self) {
        self.rest.store(u64::MAX, Relaxed);
    }

    /// Counts a call of the rest, if there is one.
    pub fn is_resting(&self) -> bool {
        let fewer = |calls: u64| calls.checked_sub(1);
        self.rest.fetch_update(Relaxed, Relaxed, fewer).is_ok()
    }

    /// Counts a call of the outline's pause, if there is one. A function that `replays` never rests,
    /// and a call that `wants_trace` has a race of its own to run.
    pub fn is_paused(&self, outline: &[u8], replays: bool, wants_trace: bool) -> bool {
        let mut outlines = lock(&self.outlines);
        let rests = !replays && outlines.iter().all(|(_, calls)| *calls != Some(0));
        let pause = outlines.get_or_insert_mut_ref(outline, || Some(0));
        let rest = match pause {
            Some(0) => return false,
            None if wants_trace => return false,
            None => LONGEST_REST * u64::from(rests),
            Some(calls) => {
                let rest = (*calls - 1).min(LONGEST_REST) * u64::from(rests);
                *calls -= 1 + rest;
                rest
            }
        };
        self.rest.fetch_max(rest, Relaxed);
        true
    }
}
