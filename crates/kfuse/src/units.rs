//! Counts and sizes as people read them.

use crate::Report;

/// Such as `12.6 MB`.
pub fn bytes(count: u64) -> String {
    let mut value = count as f64;
    for unit in ["kB", "MB", "GB", "TB"]
        .into_iter()
        .filter(|_| count >= 1000)
    {
        value /= 1000.0;
        if value < 999.95 || unit == "TB" {
            return format!("{value:.1} {unit}");
        }
    }
    format!("{count} B")
}

/// Such as `1 launch` or `2 launches`.
pub fn launches(count: u64) -> String {
    let ending = if count == 1 { "" } else { "es" };
    format!("{count} launch{ending}")
}

/// Such as `1 decision` or `2 decisions`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// What fusing saved, in one line.
pub fn savings(report: &Report) -> String {
    format!(
        "{} -> {}, memory traffic {} -> {}",
        launches(report.before.launches),
        report.after.launches,
        bytes(report.before.bytes),
        bytes(report.after.bytes)
    )
}
