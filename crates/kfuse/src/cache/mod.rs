//! The caches of fused code: one in memory, and one on disk that processes share.
//!
//! Both are looked up by a [`Key`], which holds everything known before compiling. The headers that
//! a source includes are known only afterwards, so each [`Entry`] lists its own, and counts only
//! while they are unchanged.

mod disk;
mod entry;
mod headers;
mod key;
mod memory;

pub use disk::DiskCache;
pub(crate) use entry::Entry;
pub(crate) use headers::Headers;
pub(crate) use key::Key;
pub(crate) use memory::MemoryCache;
