//! A GPU kernel-fusion compiler that proves each fusion safe.

// Backends and passes register themselves, but only a crate that is named gets linked.
#[cfg(feature = "genx-bindless")]
use genx_bindless as _;
#[cfg(feature = "igc-enqueue")]
use igc_enqueue as _;
#[cfg(feature = "amdgcn")]
use target_amdgcn as _;
#[cfg(feature = "nvptx")]
use target_nvptx as _;
#[cfg(feature = "spirv")]
use target_spirv as _;

mod error;

pub use error::{Error, ErrorKind};
