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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, Plan, Report};

    fn key(number: usize) -> Key {
        Key::new(&Plan::default(), &Options::for_target(number.to_string())).unwrap()
    }

    fn entry(bytes: usize) -> Arc<Entry> {
        let code = vec![0; bytes];
        Arc::new(Entry::new(
            Plan::default(),
            "",
            code,
            Report::default(),
            None,
            false,
        ))
    }

    #[test]
    fn beyond_either_bound_the_entry_used_longest_ago_goes() {
        for (fitting, bytes) in [(MAX_ENTRIES, 1), (15, MAX_BYTES / 16)] {
            let (cache, entry) = (MemoryCache::new(), entry(bytes));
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
