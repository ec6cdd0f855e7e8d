//! The environment variables, read once.

use std::path::PathBuf;
use std::sync::LazyLock;

use fusion_engine::DiskCache;
use fusion_engine::remote::Command;
use fusion_engine::settings::{is_fusion_on, path, switch};

use crate::driver;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::read);

pub struct Settings {
    pub is_on: bool,
    pub is_eager: bool,
    pub completes_early: bool,
    pub allows_huge_pages: bool,
    /// With whether it was a folder at the start. `kfuse exec` may remove that before a daemon ends.
    pub report: Option<(PathBuf, bool)>,
    pub dump: Option<PathBuf>,
    /// The most bytes of released buffers that a window holds, if the user has said so.
    pub most_held: Option<u64>,
    pub disk: Option<DiskCache>,
    pub command: Command,
    fault: Option<String>,
}

impl Settings {
    fn read() -> Self {
        let text = |name| std::env::var(name).ok();
        let megabytes = text("KFUSE_HOLD_MB").and_then(|it| it.trim().parse::<u64>().ok());
        Self {
            is_on: is_fusion_on(),
            is_eager: switch("KFUSE_EAGER").unwrap_or(false),
            completes_early: switch("KFUSE_EARLY_COMPLETION").unwrap_or(false),
            allows_huge_pages: switch("KFUSE_HUGE_PAGES").unwrap_or(true),
            report: path("KFUSE_REPORT").map(|it| (it.clone(), it.is_dir())),
            dump: path("KFUSE_DUMP"),
            most_held: megabytes.map(|it| it.saturating_mul(1_000_000)),
            disk: DiskCache::from_env(),
            command: Command::find(driver::own_path().as_deref()),
            fault: text("KFUSE_PLANT"),
        }
    }
}

/// Whether a test has asked for this fault. Never in an ordinary build.
pub fn is_planted(fault: &str) -> bool {
    cfg!(feature = "planted") && SETTINGS.fault.as_deref() == Some(fault)
}
