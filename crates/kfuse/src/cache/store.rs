//! Finds an entry in memory or on disk, or else has one thread make it while the others wait.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::memory::MemoryCache;
use super::{DiskCache, Key};
use crate::error::catching_panics;
use crate::{Error, Origin};

/// What a [`Store`] keeps.
pub(crate) trait Stored: Sized {
    /// The memory that it takes.
    fn bytes(&self) -> usize;

    /// Whether making it now would read the same headers.
    fn is_current(&self) -> bool;

    /// Its form on disk, if it has one.
    fn encode(&self) -> Option<Vec<u8>>;

    fn decode(bytes: &[u8]) -> Option<Self>;
}

/// What a [`Store`] is asked for.
pub(crate) trait Request {
    type Entry: Stored;
    type Answer;

    /// Its key as the sources are now. Without one, nothing is looked up or kept.
    fn key(&self) -> Option<Key>;

    /// The answer that a current entry of its key gives, if that will do.
    fn recall(&self, entry: &Self::Entry, origin: Origin) -> Option<Self::Answer>;

    fn make(&self) -> Result<(Self::Entry, Self::Answer), Error>;

    /// What is not in the key, and yet can decide whether and how it fails.
    fn particulars(&self) -> String {
        String::new()
    }
}

pub(crate) struct Store<E> {
    memory: MemoryCache<E>,
    disk: Option<DiskCache>,
    /// The keys that some thread is at work on.
    flights: Mutex<HashMap<Key, Arc<Flight>>>,
}

/// It is set when the work ends: to the error, with the particulars of its request, if it failed.
type Flight = OnceLock<Option<(Error, String)>>;

impl<E: Stored> Store<E> {
    pub fn new(disk: Option<DiskCache>) -> Self {
        Self {
            memory: MemoryCache::new(),
            disk,
            flights: Mutex::default(),
        }
    }

    /// A failure, or a panic, reaches the equal requests that waited for it, and is not kept.
    pub fn answer<R: Request<Entry = E>>(&self, request: &R) -> Result<R::Answer, Error> {
        loop {
            let Some(key) = request.key() else {
                return Ok(request.make()?.1);
            };
            if let Some(answer) = self.remembered(&key, request) {
                return Ok(answer);
            }
            let flight = self.flights().entry(key.clone()).or_default().clone();
            let mut own = None;
            let failure = flight.get_or_init(|| {
                let result = own.insert(catching_panics(|| self.find_or_make(&key, request)));
                self.flights().remove(&key);
                Some((result.as_ref().err()?.clone(), request.particulars()))
            });
            match (own, failure) {
                (Some(result), _) => return result,
                (_, Some((error, of))) if *of == request.particulars() => return Err(error.clone()),
                // What the other thread made is in memory now.
                _ => {}
            }
        }
    }

    fn remembered<R: Request<Entry = E>>(&self, key: &Key, request: &R) -> Option<R::Answer> {
        let entry = self.memory.get(key).filter(|entry| entry.is_current())?;
        request.recall(&entry, Origin::Memory)
    }

    fn find_or_make<R>(&self, key: &Key, request: &R) -> Result<R::Answer, Error>
    where
        R: Request<Entry = E>,
    {
        // Another thread may have finished just before this one started.
        if let Some(answer) = self.remembered(key, request) {
            return Ok(answer);
        }
        let place = (self.disk.as_ref()).and_then(|disk| Some((disk, key.lasting()?)));
        let stored = (place.as_ref()).and_then(|(disk, name)| E::decode(&disk.read(name)?));
        if let Some(entry) = stored.filter(E::is_current)
            && let Some(answer) = request.recall(&entry, Origin::Disk)
        {
            self.memory.put(key.clone(), Arc::new(entry));
            return Ok(answer);
        }

        let (entry, answer) = request.make()?;
        // A source may have been saved while it was being compiled.
        if request.key().as_ref() == Some(key) {
            if let Some((disk, name)) = place
                && let Some(bytes) = entry.encode()
            {
                disk.write(&name, &bytes);
            }
            self.memory.put(key.clone(), Arc::new(entry));
        }
        Ok(answer)
    }

    fn flights(&self) -> MutexGuard<'_, HashMap<Key, Arc<Flight>>> {
        self.flights.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::thread;

    use super::*;
    use crate::{ErrorKind, Options, Plan};

    const THREADS: usize = 4;

    /// An entry that claims this many bytes.
    pub struct Weight(pub usize);

    impl Stored for Weight {
        fn bytes(&self) -> usize {
            self.0
        }

        fn is_current(&self) -> bool {
            true
        }

        fn encode(&self) -> Option<Vec<u8>> {
            None
        }

        fn decode(_: &[u8]) -> Option<Self> {
            None
        }
    }

    pub fn key(number: usize) -> Key {
        Key::new(&Plan::default(), &Options::for_target(number.to_string())).unwrap()
    }

    /// A request that counts how often it is made. The first time lasts until all threads wait.
    struct Counted<'a> {
        store: &'a Store<Weight>,
        runs: &'a AtomicUsize,
        first: fn() -> Result<(), Error>,
        particulars: usize,
    }

    impl Request for Counted<'_> {
        type Entry = Weight;
        type Answer = Origin;

        fn key(&self) -> Option<Key> {
            Some(key(0))
        }

        fn recall(&self, _: &Weight, origin: Origin) -> Option<Origin> {
            Some(origin)
        }

        fn make(&self) -> Result<(Weight, Origin), Error> {
            if self.runs.fetch_add(1, SeqCst) == 0 {
                while Arc::strong_count(&self.store.flights()[&key(0)]) <= THREADS {
                    thread::yield_now();
                }
                (self.first)()?;
            }
            Ok((Weight(1), Origin::Compiled))
        }

        fn particulars(&self) -> String {
            self.particulars.to_string()
        }
    }

    /// The runs of a race, and its failures. One more request must then succeed.
    fn race(first: fn() -> Result<(), Error>, are_equal: bool) -> (usize, Vec<ErrorKind>) {
        let (store, runs) = (&Store::new(None), &AtomicUsize::new(0));
        let ask = |number| {
            store.answer(&Counted {
                store,
                runs,
                first,
                particulars: if are_equal { 0 } else { number },
            })
        };
        let results = thread::scope(|scope| {
            let threads: [_; THREADS] = std::array::from_fn(|it| scope.spawn(move || ask(it)));
            threads.map(|it| it.join().unwrap())
        });
        let count = runs.load(SeqCst);
        assert!(store.flights().is_empty());
        ask(0).unwrap();
        let failures = results.into_iter().filter_map(Result::err);
        (count, failures.map(|it| it.kind()).collect())
    }

    #[test]
    fn threads_share_one_run_however_it_ends() {
        let fail = || Err(Error::new(ErrorKind::Tool, "no luck"));
        assert_eq!(race(|| Ok(()), true), (1, vec![]));
        assert_eq!(race(fail, true), (1, vec![ErrorKind::Tool; THREADS]));
        let panicked = vec![ErrorKind::Internal; THREADS];
        assert_eq!(race(|| panic!("a bug"), true), (1, panicked));
    }

    #[test]
    fn a_request_that_differs_does_not_inherit_a_failure() {
        let fail = || Err(Error::new(ErrorKind::Input, "a bad scalar"));
        assert_eq!(race(fail, false), (2, vec![ErrorKind::Input]));
    }
}
