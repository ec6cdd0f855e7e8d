//! Reads a captured graph as a list of commands.

use std::ops::Range;
use std::sync::Arc;

use fusion_plan::symbol::short_name;
use pyo3::prelude::*;

use crate::command::{Arguments, Command, WORD};
use crate::driver::{Graph, KernelNode, Work};
use crate::kernels::{self, Kernel};

/// Arguments have no types, so a loaded word with such a value is taken for an address. Sizes and
/// strides lie below, and doubles and pairs of floats above. A number that is mistaken leads to no
/// known memory, which only keeps its launch apart.
pub const ADDRESSES: Range<u64> = 1 << 32..1 << 56;

pub struct Node {
    pub command: Command,
    /// It is there for a [`Command::Launch`].
    pub kernel: Option<Arc<Kernel>>,
    /// Why it stays as it is, as a sentence. It may then touch any memory that is alive.
    pub obstacle: Option<String>,
}

impl Node {
    pub fn is_launch(&self) -> bool {
        matches!(self.command, Command::Launch(..) | Command::Opaque(_))
    }

    pub fn name(&self) -> String {
        match &self.kernel {
            Some(kernel) => format!("`{}`", short_name(&kernel.symbol)),
            None => "a fill or copy".into(),
        }
    }
}

/// The nodes in their order, or `None` if the graph can only be launched as a whole.
pub fn read(graph: &Graph, ptx_of: &Bound<'_, PyAny>) -> PyResult<Option<Vec<Node>>> {
    let Ok(Some(handles)) = graph.chain() else {
        return Ok(None);
    };
    let mut nodes = Vec::with_capacity(handles.len());
    for handle in handles {
        let plain = |command| Node {
            command,
            kernel: None,
            obstacle: None,
        };
        nodes.push(match handle.work() {
            Ok(Work::Copy(it)) => plain(Command::Copy(it)),
            Ok(Work::Fill(it)) => plain(Command::Fill(it)),
            Ok(Work::Kernel(node)) => match kernels::find(node.shape.function, ptx_of)? {
                Some(kernel) => launch(node, kernel),
                None if handle.has_attributes().unwrap_or(true) => return Ok(None),
                None => {
                    let name = node.shape.function.name().unwrap_or_default();
                    opaque(node, format!("`{}` has no PTX", short_name(&name)))
                }
            },
            Ok(Work::Other) | Err(_) => return Ok(None),
        });
    }
    Ok(Some(nodes))
}

fn launch(node: KernelNode, kernel: Arc<Kernel>) -> Node {
    let refuse = |why| opaque(node, format!("`{}` {why}", short_name(&kernel.symbol)));
    if let Some(why) = kernel.obstacle.get() {
        return opaque(node, why.clone());
    }
    if node.shape.shared > 0 {
        return refuse("has dynamic shared memory");
    }
    let Some(given) = node.arguments(&kernel.sizes) else {
        return refuse("was given its arguments as one block");
    };
    let mut arguments = Arguments::default();
    for (bytes, loaded) in given.into_iter().zip(&kernel.loaded) {
        // The other bytes hold garbage and stale pointers.
        let mut cleared = vec![0; bytes.len()];
        for range in loaded {
            let range = range.start as usize..range.end as usize;
            cleared[range.clone()].copy_from_slice(&bytes[range]);
        }
        let start = arguments.push(&cleared);
        for at in (0..bytes.len() / WORD).map(|word| start + word * WORD) {
            if ADDRESSES.contains(&arguments.word(at)) {
                arguments.pointers.push(at);
            }
        }
    }
    Node {
        command: Command::Launch(node.shape, arguments),
        kernel: Some(kernel),
        obstacle: None,
    }
}

fn opaque(node: KernelNode, why: String) -> Node {
    Node {
        command: Command::Opaque(node),
        kernel: None,
        obstacle: Some(why),
    }
}
