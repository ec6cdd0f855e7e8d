//! `kfuse compile-window`, the child in which the OpenCL layer has its windows compiled.

use std::os::unix::process::parent_id;
use std::time::Duration;
use std::{io, thread};

use fusion_engine::remote::Request;
use kfuse::Compiler;
use rustix::process::{Signal, kill_current_process_group, nice};

use crate::failure::Failure;
use crate::{system, terminal};

/// A program that keeps every processor busy then still leaves the compiler a quarter of one.
const NICENESS: i32 = 5;

const WATCH_INTERVAL: Duration = Duration::from_millis(20);

/// Answer the request on standard input
#[derive(clap::Args)]
pub struct Args {
    /// The process that waits for the answer
    parent: u32,
}

pub fn run(Args { parent }: Args) -> Result<(), Failure> {
    system::disinherit();
    let request: Request = serde_json::from_reader(io::stdin().lock()).map_err(|error| {
        Failure::input(format!("the layer is of another version of kfuse: {error}"))
    })?;
    // A program that is killed cannot end its children itself.
    thread::spawn(move || {
        while parent_id() == parent {
            thread::sleep(WATCH_INTERVAL);
        }
        kill_current_process_group(Signal::KILL)
    });
    if request.is_background {
        // It is only a courtesy.
        let _ = nice(NICENESS);
    }
    let reply = kfuse::window::answer(&Compiler::new(), &request);
    terminal::print(serde_json::to_vec(&reply).map_err(Failure::broken)?)
}
