//! Quantities as people read them.

use std::time::Duration;

pub use kfuse::units::*;

/// Such as `3.25ms`.
pub fn time(duration: Duration) -> String {
    format!("{duration:.2?}")
}
