//! The plan as the search sees it: nodes that use bytes of buffers, in runs and loops.

mod bytes;
mod live;
mod node;
mod program;

pub(crate) use bytes::{Bytes, traffic};
pub(crate) use live::Live;
pub(crate) use node::Node;
pub(crate) use program::{Part, Program};
