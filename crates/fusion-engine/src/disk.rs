//! A bounded folder of checksummed files that many processes may share.
//!
//! There are no locks. An entry appears by a rename, so a reader sees all of it or none, and
//! whatever else is found under an entry's name fails its checksum.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use fusion_runtime::BinaryCache;

const DEFAULT_MEGABYTES: u64 = 512;

/// Keeps the listing that follows each write to a few milliseconds.
const MAX_ENTRIES: usize = 4096;

const ENTRY: &str = ".kfuse";
const UNFINISHED: &str = ".kfuse-part";

/// Keeps the keys of drivers' binaries apart from those of fused code.
const DRIVER_PREFIX: &[u8] = b"driver\0";

/// An unfinished entry of this age was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

/// A folder that keeps fused code and drivers' binaries from one process to the next.
///
/// A cache that cannot be read or written is never an error: it only misses.
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
    failure: Arc<OnceLock<String>>,
}

impl DiskCache {
    /// A cache in `folder`, which is made when first needed. Beyond `max_bytes`, the entries that
    /// were used longest ago are removed.
    pub fn new(folder: impl Into<PathBuf>, max_bytes: u64) -> Self {
        let folder = folder.into();
        Self {
            folder,
            max_bytes,
            failure: Arc::default(),
        }
    }

    /// The user's cache, or `None` if it is switched off.
    ///
    /// `KFUSE_CACHE` is `off` or a folder, by default `kfuse/code` in the user's cache folder.
    /// `KFUSE_CACHE_MB` is its bound, by default 512.
    pub fn from_env() -> Option<Self> {
        let folder = match std::env::var_os("KFUSE_CACHE").filter(|value| !value.is_empty()) {
            Some(value) if value.eq_ignore_ascii_case("off") || value == "0" => return None,
            Some(folder) => PathBuf::from(folder),
            None => dirs::cache_dir()?.join("kfuse").join("code"),
        };
        let megabytes = std::env::var("KFUSE_CACHE_MB")
            .ok()
            .and_then(|text| text.parse().ok())
            .unwrap_or(DEFAULT_MEGABYTES);
        Some(Self::new(folder, megabytes.saturating_mul(1_000_000)))
    }

    /// Where the entries are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    #[doc(hidden)]
    pub fn read(&self, key: &[u8]) -> Option<Vec<u8>> {
        let name = blake3::hash(key);
        let path = self.path(name);
        // Opening a pipe would block.
        path.is_file().then_some(())?;
        let mut file = File::open(path).ok()?;
        let mut stated = [0; blake3::OUT_LEN];
        file.read_exact(&mut stated).ok()?;
        let mut bytes = Vec::new();
        (&file).take(self.max_bytes).read_to_end(&mut bytes).ok()?;
        (checksum(name, &bytes) == stated).then(|| {
            // Marks it as used. A folder that is only readable still gives hits.
            let _ = file.set_modified(SystemTime::now());
            bytes
        })
    }

    #[doc(hidden)]
    pub fn write(&self, key: &[u8], bytes: &[u8]) {
        if (bytes.len() + blake3::OUT_LEN) as u64 <= self.max_bytes {
            // The next request will miss, which is all the harm that a failure does.
            if let Err(error) = self.store(blake3::hash(key), bytes) {
                self.failure.get_or_init(|| error.to_string());
            }
            let _ = self.trim();
        }
    }

    /// Why the first write that failed did so, in this cache or a clone of it.
    #[doc(hidden)]
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    fn path(&self, name: blake3::Hash) -> PathBuf {
        self.folder.join(format!("{name}{ENTRY}"))
    }

    fn store(&self, name: blake3::Hash, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new()
            .suffix(UNFINISHED)
            .make_in(&self.folder, |path| File::create_new(path))?;
        file.write_all(checksum(name, bytes).as_bytes())?;
        file.write_all(bytes)?;
        file.persist(self.path(name))?;
        Ok(())
    }

    /// Removes the oldest entries beyond the bounds, and never a file that is not the cache's own.
    fn trim(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        let mut doomed = Vec::new();
        for file in fs::read_dir(&self.folder)?.flatten() {
            // Another process may have removed it since it was listed.
            let Ok(metadata) = file.metadata() else {
                continue;
            };
            let used = metadata.modified()?;
            let name = file.file_name();
            let name = name.to_str().unwrap_or_default();
            let stem = name.strip_suffix(ENTRY);
            if stem.is_some_and(|stem| blake3::Hash::from_hex(stem).is_ok()) {
                entries.push((std::cmp::Reverse(used), metadata.len(), file.path()));
            } else if name.ends_with(UNFINISHED) && used.elapsed().is_ok_and(|age| age > ABANDONED)
            {
                doomed.push(file.path());
            }
        }
        entries.sort();
        let mut total = 0;
        for (newer, (_, bytes, path)) in entries.into_iter().enumerate() {
            total += bytes;
            if total > self.max_bytes || newer >= MAX_ENTRIES {
                doomed.push(path);
            }
        }
        for path in doomed {
            // Another process may be trimming too.
            let _ = fs::remove_file(path);
        }
        Ok(())
    }
}

impl BinaryCache for DiskCache {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.read(&[DRIVER_PREFIX, key].concat())
    }

    fn put(&self, key: &[u8], binary: &[u8]) {
        self.write(&[DRIVER_PREFIX, key].concat(), binary);
    }
}

/// Covers the name too, so that an entry copied over another is not taken for it.
fn checksum(name: blake3::Hash, bytes: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(name.as_bytes(), bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache(max_bytes: u64) -> (tempfile::TempDir, DiskCache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(folder.path().join("code"), max_bytes);
        (folder, cache)
    }

    #[test]
    fn a_torn_or_foreign_entry_is_a_miss() {
        let (_folder, cache) = cache(1000);
        cache.write(b"one", b"first");
        cache.write(b"two", b"second");
        assert_eq!(cache.read(b"one").unwrap(), b"first");
        let path = cache.path(blake3::hash(b"one"));
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            fs::write(&path, &whole[..at]).unwrap();
            assert_eq!(cache.read(b"one"), None, "cut at {at}");
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            fs::write(&path, flipped).unwrap();
            assert_eq!(cache.read(b"one"), None, "flipped at {at}");
        }
        fs::copy(cache.path(blake3::hash(b"two")), &path).unwrap();
        assert_eq!(cache.read(b"one"), None);
        cache.write(b"one", b"first");
        assert_eq!(cache.read(b"one").unwrap(), b"first");
    }

    #[test]
    fn the_entry_used_longest_ago_goes_first_and_other_files_stay() {
        let (_folder, cache) = cache(300);
        for (key, seconds) in [(b"a", 1), (b"b", 2)] {
            cache.write(key, &[0; 100]);
            let file = File::open(cache.path(blake3::hash(key))).unwrap();
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
            file.set_modified(long_ago).unwrap();
        }
        let notes = cache.folder.join("notes.kfuse");
        fs::write(&notes, [0; 1000]).unwrap();
        assert!(cache.read(b"a").is_some());
        cache.write(b"c", &[0; 100]);
        cache.write(b"d", &[0; 1000]);
        let kept = [b"a", b"b", b"c", b"d"].map(|key| cache.read(key).is_some());
        assert_eq!(kept, [true, false, true, false]);
        assert!(notes.exists());
    }

    #[test]
    fn writers_that_race_never_show_a_reader_the_wrong_bytes() {
        let (_folder, cache) = cache(5000);
        let hits: usize = std::thread::scope(|scope| {
            let work = || {
                let rounds = (0..100u8).filter_map(|round| {
                    let key = round % 7;
                    cache.write(&[key], &[key; 1000]);
                    let bytes = cache.read(&[key])?;
                    assert_eq!(bytes, [key; 1000]);
                    Some(())
                });
                rounds.count()
            };
            let threads = [(); 4].map(|()| scope.spawn(work));
            threads.into_iter().map(|it| it.join().unwrap()).sum()
        });
        assert!(hits > 0);
    }
}
