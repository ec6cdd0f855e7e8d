//! A node as a part of a launch.

use std::rc::Rc;

use crate::graph::Node;

/// The members of one partition run one after the other, on the same items. Partitions run side by
/// side, each on items of its own, which is also called horizontal fusion.
#[derive(Clone)]
pub(crate) struct Member<'ctx> {
    pub node: Rc<Node<'ctx>>,
    pub partition: usize,
}

impl<'ctx> Member<'ctx> {
    /// One of the first partition.
    pub(crate) fn new(node: Rc<Node<'ctx>>) -> Self {
        Self { node, partition: 0 }
    }
}
