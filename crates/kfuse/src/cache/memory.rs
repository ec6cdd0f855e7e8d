//! The entries that this process used last.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use super::{Key, Stored};

const MAX_BYTES: usize = 128 << 20;
const MAX_ENTRIES: usize = 1024;

pub(crate) struct MemoryCache<E>(Mutex<Contents<E>>);

struct Contents<E> {
    entries: LruCache<Key, Arc<E>>,
    bytes: usize,
}

impl<E: Stored> MemoryCache<E> {
    pub fn new() -> Self {
        Self(Mutex::new(Contents {
            entries: LruCache::unbounded(),
            bytes: 0,
        }))
    }

    pub fn get(&self, key: &Key) -> Option<Arc<E>> {
        self.lock().entries.get(key).cloned()
    }

    pub fn put(&self, key: Key, entry: Arc<E>) {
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

    fn lock(&self) -> MutexGuard<'_, Contents<E>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn weight<E: Stored>(key: &Key, entry: &Arc<E>) -> usize {
    key.bytes() + entry.bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::store::tests::{Weight, key};

    #[test]
    fn beyond_either_bound_the_entry_used_longest_ago_goes() {
        for (fitting, bytes) in [(MAX_ENTRIES, 1), (15, MAX_BYTES / 16)] {
            let (cache, entry) = (MemoryCache::new(), Arc::new(Weight(bytes)));
            for number in (0..fitting).chain([0, 0]) {
                cache.put(key(number), entry.clone());
            }
            assert!(cache.get(&key(1)).is_some());
            cache.put(key(fitting), entry);
            let missing = (0..=fitting).filter(|&number| cache.get(&key(number)).is_none());
            assert_eq!(missing.collect::<Vec<_>>(), [2]);
        }
    }
}
