//! The caches: one of fused code, and behind it one of each source's translation into IR.
//!
//! Each is a [`Store`], which keeps its entries in memory and on a disk that processes share, and
//! has threads wait for each other rather than make one twice. An entry is looked up by a [`Key`],
//! which holds everything known before compiling. The headers that a source includes are known only
//! afterwards, so each entry lists its own [`Headers`], and counts only while they are unchanged.

mod entry;
mod headers;
mod key;
mod loads;
mod memory;
mod store;
mod translation;

pub(crate) use entry::{Code, Entry};
pub use fusion_engine::DiskCache;
pub(crate) use headers::Headers;
pub(crate) use key::Key;
pub(crate) use loads::KnownLoads;
pub(crate) use store::{Request, Store, Stored};
pub(crate) use translation::Translated;
