//! The layer's part in the life of the process: a thread that ends idle windows, keeps the
//! report up to date and runs some callbacks, and what must happen at the exit.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, Once, OnceLock, PoisonError, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fs, process};

use fusion_engine::remote;

use crate::lock::Callback;
use crate::settings::SETTINGS;
use crate::{driver, lock, tally};

/// How often held windows are looked at.
const TICK: Duration = Duration::from_millis(5);

/// How often the report is written, so that a program that is killed still has one.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// The process that has work to finish. One that is forked from it has none of its threads.
static OWNER: AtomicU32 = AtomicU32::new(0);

static TIMER: OnceLock<Timer> = OnceLock::new();

/// The layer's own thread.
pub struct Timer {
    thread: Thread,
    callbacks: mpsc::Sender<Callback>,
}

impl Timer {
    /// Has it run the client's code.
    pub fn run(&self, callback: Callback) {
        // The thread never ends.
        let _ = self.callbacks.send(callback);
        self.thread.unpark();
    }
}

pub fn timer() -> Option<&'static Timer> {
    TIMER.get()
}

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
    static FIRST: Once = Once::new();
    FIRST.call_once(|| {
        // A panic is told in the report, and standard error is the program's.
        std::panic::set_hook(Box::new(|_| {}));
        // This makes the lock, which a fork must not find half made.
        lock::with(|_| ());
        driver::at_fork(lock::after_fork);
        write_report(false);
    });
    own_exit();
}

fn own_exit() {
    OWNER.store(process::id(), Ordering::Relaxed);
    driver::at_exit(finish);
    if driver::is_main_thread() {
        // It is gone if the exit has begun.
        let _ = MAIN_THREAD.try_with(|_| ());
    }
}

/// Is called at the first command or callback. Gives the timer, unless the system has no thread to spare.
pub fn start() -> Option<Thread> {
    own_exit();
    let (callbacks, handed) = mpsc::channel();
    let builder = thread::Builder::new().name("kfuse-timer".into());
    let thread = builder.spawn(move || keep_time(&handed)).ok()?;
    let thread = thread.thread().clone();
    let timer = TIMER.get_or_init(|| Timer { thread, callbacks });
    Some(timer.thread.clone())
}

fn keep_time(handed: &mpsc::Receiver<Callback>) -> ! {
    let (mut reported_at, mut reported) = (Instant::now(), 0);
    loop {
        handed.try_iter().for_each(|callback| callback());
        let (is_busy, launches) =
            lock::with(|layer| (layer.tick(), layer.launches())).unwrap_or_default();
        if launches != reported && reported_at.elapsed() >= REPORT_INTERVAL {
            write_report(false);
            (reported_at, reported) = (Instant::now(), launches);
        }
        thread::park_timeout(if is_busy { TICK } else { REPORT_INTERVAL });
    }
}

extern "C" fn finish() {
    let own = process::id();
    if (OWNER.compare_exchange(own, 0, Ordering::Relaxed, Ordering::Relaxed)).is_err() {
        return;
    }
    // First, since a thread may hold the lock while it waits for a child.
    remote::stop_all();
    for event in lock::expecting(true, |layer| layer.stop()).unwrap_or_default() {
        event.get().wait();
    }
    let _ = std::panic::catch_unwind(|| write_report(true));
    // Outside the lock: this waits for the threads that compile.
    drop(lock::with(|layer| layer.take_engines()));
}

fn write_report(is_last: bool) {
    /// Whether the last report has been written.
    static IS_FINAL: Mutex<bool> = Mutex::new(false);
    let Some((path, is_folder)) = &SETTINGS.report else {
        return;
    };
    let Some(mut report) = lock::with(|layer| layer.report()) else {
        return;
    };
    tally::shorten_names(&mut report);
    let path = match is_folder {
        true => path.join(format!("{}.json", process::id())),
        // A helper that launches nothing leaves the report of the process that does.
        false if report.launches.before == 0 && path.exists() => return,
        false => path.clone(),
    };
    let mut is_final = IS_FINAL.lock().unwrap_or_else(PoisonError::into_inner);
    if !*is_final && let Ok(text) = serde_json::to_string_pretty(&report) {
        // In a folder, a process that is killed or runs out of room now keeps its earlier report.
        let unfinished = is_folder.then(|| path.with_extension("part"));
        let written = fs::write(unfinished.as_ref().unwrap_or(&path), text + "\n");
        // There is nowhere else to say that this failed.
        let _ = written.and_then(|()| unfinished.map_or(Ok(()), |it| fs::rename(it, path)));
    }
    *is_final |= is_last;
}
