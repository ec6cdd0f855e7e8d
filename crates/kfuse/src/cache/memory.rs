//! The entries that this process used last.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use super::{Entry, Key};

const MAX_BYTES: usize = 128 << 20;
const MAX_ENTRIES: usize = 1024;

pub(crate) struct MemoryCache(Mutex<Contents>);

struct Contents {
    entries: LruCache<Key, Arc<Entry>>,
    bytes: usize,
}

impl MemoryCache {
    pub fn new() -> Self {
        Self(Mutex::new(Contents {
            entries: LruCache::unbounded(),
            bytes: 0,
        }))
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Entry>> {
        self.lock().entries.get(key).cloned()
    }

    pub fn put(&self, key: Key, entry: Arc<Entry>) {
        let mut contents = self.lock();
        contents.bytes += weight(&key, &entry);
        let mut gone = contents.entries.push(key, entry);
        loop {
            contents.bytes -= gone.map_or(0, |(key, entry)| weight(&key, &entry));
            let count = contents.entries.len();
            if count == 1 || (count <= MAX_ENTRIES && contents.bytes <= MAX_BYTES) {
                break;
            }
            gone = contents.entries.pop_lru();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn weight(key: &Key, entry: &Entry) -> usize {
    key.bytes() + entry.code.len()
}
