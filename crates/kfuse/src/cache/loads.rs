//! What the kernels of recent sources of PTX load, so that a hit in a cache parses nothing.

use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};

use fusion_frontend::Loads;
use lru::LruCache;

const SOURCES: NonZero<usize> = NonZero::new(1024).unwrap();

pub(crate) struct KnownLoads(Mutex<LruCache<blake3::Hash, Arc<Loads>>>);

impl KnownLoads {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::new(SOURCES)))
    }

    pub fn of(&self, ptx: &[u8]) -> Arc<Loads> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let hash = blake3::hash(ptx);
        let known = lock().get(&hash).cloned();
        known.unwrap_or_else(|| {
            let loads = Arc::new(Loads::of(ptx));
            lock().put(hash, loads.clone());
            loads
        })
    }
}
