//! An OpenCL layer that fuses the launches of unmodified programs. `docs/exec.md` is its manual.
//!
//! A loader that finds this library in `OPENCL_LAYERS` sends it the calls of the program, which is
//! called the *client* here. Most go straight on to the driver. Launches, fills and copies are
//! recorded in *windows*, which end where the client could observe them. A window that is expected
//! to have a fused form is held back until it ends, and any other runs as it comes.
//!
//! | Module | Job |
//! |---|---|
//! | `entry` | The functions that the loader calls. They restate their arguments for `layer` |
//! | `layer`, `lock`, `process` | What each call means for the windows; its one lock; the idle timer and the exit |
//! | `recorder` | One context's window: when it ends, and how it is then run |
//! | `bypass` | When launches that gain nothing may go around all that |
//! | `command` | A launch, fill or copy, with all that it takes to run it later |
//! | `memory`, `programs`, `kernels`, `queues`, `events` | What is known of the client's objects |
//! | `device`, `fusing` | What a device takes, and compiling for it |
//! | `tally` | The report |
//! | `driver` | The calls that go on to the driver |
//!
//! `unsafe` is confined to `entry` and `driver`.

mod bypass;
mod command;
mod device;
mod driver;
mod entry;
mod events;
mod fusing;
mod kernels;
mod layer;
mod lock;
mod memory;
mod process;
mod programs;
mod queues;
mod recorder;
mod settings;
mod tally;
