//! Running compiled kernels: threads, fibers, memory, and what kernels call back into.

mod code;
mod fault;
mod fiber;
mod group;
mod job;
mod meeting;
mod memory;
mod order;
mod print;
mod service;
mod worker;

pub(crate) use code::{Code, Entry, Facts, Style, VARIABLE_TABLE};
pub(crate) use job::{Job, Record, threads};
pub(crate) use meeting::{Combiner, Meeting, Numbers, Operation, Scope, Span};
pub(crate) use memory::{LocalLayout, Mapping, Memory, Region};
pub(crate) use print::SEPARATOR;
pub(crate) use service::{Service, mark_pure};
pub(crate) use worker::State;
