//! Running compiled kernels: threads, fibers, memory, and what kernels call back into.

mod code;
mod diagnosis;
mod fault;
mod fiber;
mod group;
mod job;
mod launch;
mod meeting;
mod memory;
mod order;
mod print;
mod service;
mod share;
mod worker;

pub(crate) use code::{Code, Entry, Facts, Style, VARIABLE_TABLE};
pub(crate) use job::{Arguments, Job, Record};
pub(crate) use launch::{launch, threads};
pub(crate) use memory::{LocalLayout, Mapping, Memory};
pub(crate) use service::imports;
