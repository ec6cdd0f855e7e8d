//! The interface of Intel's fusion JIT, and the cases that the JIT got wrong.
//!
//! `d01` to `d26` test the right behaviour for each of its known defects. They are in [`remapping`],
//! [`kernels`] and [`memory`].

mod chain;
mod interface;
mod kernels;
mod memory;
mod remapping;
mod stress;
