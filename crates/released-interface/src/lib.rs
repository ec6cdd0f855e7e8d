//! Uses all that the last release promised, so it compiles for as long as the promise is kept.
//!
//! `cargo xtask semver` checks it. Nothing runs it.

// Only errors mean anything in generated code that is never called.
#![allow(warnings, unsafe_op_in_unsafe_fn, clippy::all)]

include!("uses.rs");
