//! Turns a program's recorded commands into plans, compiles them in time, and picks the faster way.
//!
//! This crate is a part of `kfuse`, and its interface may change in any release. It knows no LLVM
//! and no driver: a *front*, such as `kfuse::queue` or the OpenCL layer, brings those.
//!
//! A front records a [`Window`]: the commands between two points at which the program can observe
//! something. Windows with the same key are of one [`Kind`]. The [`Engine`] has a kind compiled when
//! its [`Policy`] says so, and from then on gives the front a [`Form`] to run in place of the
//! commands. A [`Race`] times both ways and keeps the faster.
//!
//! | Module | Job |
//! |---|---|
//! | `window`, `moves`, `key` | Commands as a key, and as a plan |
//! | `guard` | The numbers for which a form was compiled |
//! | `engine`, `worker` | What is compiled, when, and on which thread |
//! | `race` | Fused against unfused |
//! | `forecast`, `period` | For a front that is not told where windows are: which to hold back, and where to cut |
//! | [`remote`], `disk` | Compiling in a child, and keeping what it made |
//! | [`report`] | What became of a run's launches |
//! | [`settings`] | The environment variables that fronts share |

mod disk;
mod engine;
mod forecast;
mod guard;
mod key;
mod moves;
mod period;
mod race;
pub mod remote;
pub mod report;
pub mod settings;
mod window;
mod worker;

pub use disk::DiskCache;
pub use engine::{Builder, Choice, Engine, Form, Kind, Policy, Stored, Task};
pub use forecast::{Approach, Forecast, Lap, Prospect};
pub use guard::Guard;
pub use key::KeyText;
pub use period::Period;
pub use race::{Race, Way};
pub use window::Window;
