//! Reads environment variables alike for every front.

use std::env;
use std::path::{self, PathBuf};

/// Whether `KFUSE_FUSION` leaves fusion on.
pub fn is_fusion_on() -> bool {
    switch("KFUSE_FUSION").unwrap_or(true)
}

/// Whether a variable says yes or no. `None` if it is empty or not set.
pub fn switch(name: &str) -> Option<bool> {
    match env::var(name).ok()?.to_ascii_lowercase().trim() {
        "" => None,
        word => Some(!matches!(word, "off" | "0" | "false" | "no")),
    }
}

/// The path that a variable gives, made absolute, since a program may change its folder.
pub fn path(name: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(name)?).ok()
}
