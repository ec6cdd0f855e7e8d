//! The plan as the search sees it: nodes that use bytes of buffers, in runs and loops.

mod bytes;
mod dependences;
mod live;
mod node;
mod program;
mod readers;

pub(crate) use bytes::{Bytes, traffic};
pub(crate) use dependences::dependences;
pub(crate) use live::Live;
pub(crate) use node::Node;
pub(crate) use program::{Part, Program};
pub(crate) use readers::Readers;
