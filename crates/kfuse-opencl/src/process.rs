//! The layer's part in the life of the process: a thread that ends idle windows and keeps the
//! report up to date, and what must happen at the exit.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fs, process};

use fusion_engine::remote;

use crate::settings::SETTINGS;
use crate::{driver, lock, tally};

/// How often held windows are looked at.
const TICK: Duration = Duration::from_millis(5);

/// How often the report is written, so that a program that is killed still has one.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// The process that has work to finish. One that is forked from it has none of its threads.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Runs [`finish`] when the main thread exits, which comes before every other exit handler. A
/// driver may tear its compiler down in one of those while the layer still uses it.
struct MainThread;

impl Drop for MainThread {
    fn drop(&mut self) {
        finish();
    }
}

thread_local! {
    static MAIN_THREAD: MainThread = const { MainThread };
}

/// Is called when the layer is loaded, so that even a program with no launch gets a report.
pub fn load() {
    // A panic is told in the report, and standard error is the program's.
    std::panic::set_hook(Box::new(|_| {}));
    OWNER.store(process::id(), Ordering::Relaxed);
    driver::at_exit(finish);
}

/// Is called at the first command. Gives the timer, unless the system has no thread to spare.
pub fn start() -> Option<Thread> {
    load();
    if driver::is_main_thread() {
        // It is gone if the exit has begun.
        let _ = MAIN_THREAD.try_with(|_| ());
    }
    let timer = thread::Builder::new().name("kfuse-timer".into());
    Some(timer.spawn(keep_time).ok()?.thread().clone())
}

fn keep_time() {
    let (mut reported_at, mut reported) = (Instant::now(), 0);
    while let Some((is_busy, launches)) = lock::with(|layer| (layer.tick(), layer.launches())) {
        if launches != reported && reported_at.elapsed() >= REPORT_INTERVAL {
            write_report(false);
            (reported_at, reported) = (Instant::now(), launches);
        }
        match is_busy {
            true => thread::sleep(TICK),
            false => thread::park_timeout(REPORT_INTERVAL),
        }
    }
}

extern "C" fn finish() {
    let own = process::id();
    if (OWNER.compare_exchange(own, 0, Ordering::Relaxed, Ordering::Relaxed)).is_err() {
        return;
    }
    // First, since a thread may hold the lock while it waits for a child.
    remote::stop_all();
    for event in lock::with(|layer| layer.stop()).unwrap_or_default() {
        event.get().wait();
    }
    let _ = std::panic::catch_unwind(|| write_report(true));
    // Outside the lock: this waits for the threads that compile.
    drop(lock::with(|layer| layer.take_engines()));
}

fn write_report(is_last: bool) {
    /// Whether the last report has been written.
    static IS_FINAL: Mutex<bool> = Mutex::new(false);
    let Some(path) = &SETTINGS.report else {
        return;
    };
    let Some(mut report) = lock::with(|layer| layer.report()) else {
        return;
    };
    tally::shorten_names(&mut report);
    let path = match path.is_dir() {
        true => path.join(format!("{}.json", process::id())),
        // A helper that launches nothing leaves the report of the process that does.
        false if report.launches.before == 0 && path.exists() => return,
        false => path.clone(),
    };
    let mut is_final = IS_FINAL.lock().unwrap_or_else(PoisonError::into_inner);
    if !*is_final && let Ok(text) = serde_json::to_string_pretty(&report) {
        // There is nowhere else to say that this failed.
        let _ = fs::write(path, text + "\n");
    }
    *is_final |= is_last;
}
