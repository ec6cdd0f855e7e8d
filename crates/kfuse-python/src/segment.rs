//! States a run of nodes as a window.
//!
//! The nodes that stay as they are cut a graph into *segments*, which are fused one by one. An
//! allocation that is born and dies inside a segment is *movable*: it is a buffer of its own, even
//! if another had its address before, and `placement` finds it an address if fused code still needs
//! one. All other memory keeps its address, and where that overlaps, the window says so.

use std::ops::Range;
use std::sync::Arc;

use fusion_engine::Window;
use fusion_plan::args::Address;
use fusion_plan::{Arg, BufferId, Launch};
use fusion_runtime::Region;

use crate::command::{Arguments, Command, WORD};
use crate::graph::{ADDRESSES, Node};
use crate::heap::{ALIGNMENT, Heap};
use crate::kernels::Kernel;
use crate::objects::overlap;

/// A longer window would take too long to compile.
const MOST_NODES: usize = 128;

/// Whose memory an address is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// An index into [`Heap::allocations`].
    Own(usize),
    /// An index into [`Heap::foreign`].
    Foreign(usize),
}

/// The owners of each node's addresses.
pub struct Ownership {
    pub foreign: Vec<Range<u64>>,
    pub owners: Vec<Vec<Owner>>,
    /// Whether some address has none.
    pub has_strays: bool,
}

impl Ownership {
    /// A node with an address that has no owner gets an obstacle.
    pub fn find(nodes: &mut [Node], heap: &Heap) -> Self {
        let (foreign, mut owners, mut has_strays) = (heap.foreign(), Vec::new(), false);
        let (mut unborn, mut alive) = (heap.allocations.iter().enumerate().peekable(), Vec::new());
        let is_recognizable = (foreign.iter().chain(heap.chunks()))
            .all(|it| ADDRESSES.start <= it.start && it.end <= ADDRESSES.end);
        for (index, node) in nodes.iter_mut().enumerate() {
            while let Some(next) = unborn.next_if(|(_, it)| it.born <= Some(index)) {
                alive.push(next);
            }
            alive.retain(|(_, it)| it.died.is_none_or(|died| died > index));
            let reach = node.command.reach();
            let owner = |address: u64| {
                let holds = |it: &Range<u64>| it.start <= address && address + reach <= it.end;
                let own = alive.iter().find(|(_, it)| holds(&it.bytes));
                (own.map(|it| Owner::Own(it.0)))
                    .or_else(|| foreign.iter().position(holds).map(Owner::Foreign))
            };
            let found: Option<Vec<_>> = node.command.addresses().into_iter().map(owner).collect();
            if found.is_none() || !is_recognizable {
                has_strays = true;
                let name = node.name();
                node.obstacle = Some(format!("{name} uses memory whose array kfuse cannot find"));
            } else if let Command::Copy(it) = node.command
                && it.from.abs_diff(it.to) < it.bytes
            {
                node.obstacle = Some("a copy overlaps its source".into());
            } else if let Some(owners) = &found {
                let end = |&owner: &Owner| match owner {
                    Owner::Own(index) => heap.allocations[index].bytes.end,
                    Owner::Foreign(index) => foreign[index].end,
                };
                if takes_an_end(node, owners.iter().map(end)) {
                    let name = node.name();
                    node.obstacle = Some(format!("{name} may take a pointer to an array's end"));
                }
            }
            owners.push(found.unwrap_or_default());
        }
        Self {
            foreign,
            owners,
            has_strays,
        }
    }
}

/// Whether a kernel combines a pointer with the end of that pointer's array. The end would pass for
/// the start of the next array, and be moved with it. `ends` has one for each of the node's addresses.
fn takes_an_end(node: &Node, ends: impl Iterator<Item = u64>) -> bool {
    let (Command::Launch(_, arguments), Some(kernel)) = (&node.command, &node.kernel) else {
        return false;
    };
    let word = |at: usize| {
        let index = arguments.starts.partition_point(|&start| start <= at) - 1;
        (index, at - arguments.starts[index])
    };
    arguments.pointers.iter().zip(ends).any(|(&one, end)| {
        let mut others = arguments.pointers.iter().copied();
        others.any(|it| arguments.word(it) == end && kernel.relations.combines(word(one), word(it)))
    })
}

/// The segments, and between them each node with an obstacle on its own.
pub fn cut(nodes: &[Node]) -> Vec<Range<usize>> {
    let runs = nodes.chunk_by(|one, other| one.obstacle.is_none() && other.obstacle.is_none());
    let mut end = 0;
    let next = |run: &[Node]| {
        end += run.len();
        end - run.len()..end
    };
    runs.flat_map(|run| run.chunks(MOST_NODES))
        .map(next)
        .collect()
}

/// Memory that a segment uses.
pub struct Use {
    owner: Owner,
    pub bytes: Range<u64>,
    /// Whether it is allocated inside the segment.
    pub is_fresh: bool,
    /// Whether it has died by the segment's end.
    pub is_dead: bool,
}

impl Use {
    pub fn is_movable(&self) -> bool {
        self.is_fresh && self.is_dead
    }
}

pub struct Segment {
    pub window: Window,
    /// By the window's [`BufferId`]s.
    pub uses: Vec<Use>,
    /// A kernel of each of the window's sources.
    pub sources: Vec<Arc<Kernel>>,
}

impl Segment {
    pub fn new(nodes: &[Node], span: Range<usize>, heap: &Heap, ownership: &Ownership) -> Self {
        let mut segment = Self {
            window: Window::raw(),
            uses: Vec::new(),
            sources: Vec::new(),
        };
        for index in span.clone() {
            let Node {
                command, kernel, ..
            } = &nodes[index];
            let place = |(address, &owner): (u64, &Owner)| {
                let (bytes, is_fresh, is_dead) = match owner {
                    Owner::Foreign(index) => (ownership.foreign[index].clone(), false, false),
                    Owner::Own(index) => {
                        let it = &heap.allocations[index];
                        let is_dead = it.died.is_some_and(|died| died <= span.end);
                        (it.bytes.clone(), it.born >= Some(span.start), is_dead)
                    }
                };
                let offset = address - bytes.start;
                let buffer = segment.buffer(Use {
                    owner,
                    bytes,
                    is_fresh,
                    is_dead,
                });
                Address { buffer, offset }
            };
            let addresses = command.addresses().into_iter();
            let places: Vec<_> = addresses.zip(&ownership.owners[index]).map(place).collect();
            match (command, kernel) {
                (Command::Launch(shape, arguments), Some(kernel)) => {
                    let block = shape.block.map(u64::from);
                    let global = [0, 1, 2].map(|axis| u64::from(shape.grid[axis]) * block[axis]);
                    let mut launch = Launch::new(&kernel.symbol, global).with_local(block);
                    let source = segment.window.source(&kernel.digest);
                    if source.0 == segment.sources.len() {
                        segment.sources.push(kernel.clone());
                    }
                    launch.source = Some(source);
                    launch.args = args(arguments, &kernel.sizes, places);
                    segment.window.launch(launch);
                }
                (Command::Copy(it), _) => segment.window.copy(places[0], places[1], it.bytes),
                (Command::Fill(it), _) => {
                    let pattern = &it.value.to_le_bytes()[..it.unit as usize];
                    segment.window.fill(places[0], command.reach(), pattern);
                }
                _ => unreachable!("an opaque node has an obstacle"),
            }
        }
        segment.close();
        segment
    }

    fn buffer(&mut self, new: Use) -> BufferId {
        if let Some(known) = self.uses.iter().position(|it| it.owner == new.owner) {
            return BufferId(known);
        }
        let buffer = self.window.buffer(Region {
            space: if new.is_movable() {
                self.uses.len() + 1
            } else {
                0
            },
            bytes: new.bytes.clone(),
            host: None,
        });
        self.uses.push(new);
        buffer
    }

    fn close(&mut self) {
        for (index, it) in self.uses.iter().enumerate() {
            // The bytes of an array that has died may be those of a later one that has not.
            let is_heir = |other: &Use| !other.is_dead && overlap(&it.bytes, &other.bytes);
            let is_dead = it.is_movable() || it.is_dead && !self.uses.iter().any(is_heir);
            self.window.set_dead(BufferId(index), is_dead);
            if it.is_fresh {
                self.window.set_fresh(BufferId(index));
            }
        }
        self.window.close(ALIGNMENT);
    }
}

/// Each argument as its runs of bytes, and the pointers among them.
fn args(arguments: &Arguments, sizes: &[usize], places: Vec<Address>) -> Vec<Arg> {
    let mut pointers = arguments.pointers.iter().zip(places).peekable();
    let arg = |(&start, size): (&usize, &usize)| {
        let (mut parts, mut done, end) = (Vec::new(), start, start + size);
        let run = |run: Range<usize>| {
            (!run.is_empty()).then(|| Arg::Bytes(arguments.bytes[run].to_vec()))
        };
        while let Some((&at, Address { buffer, offset })) = pointers.next_if(|it| *it.0 < end) {
            parts.extend(run(done..at));
            parts.push(Arg::Buffer { buffer, offset });
            done = at + WORD;
        }
        parts.extend(run(done..end));
        // A bare buffer would say that the parameter's type is a pointer, and PTX has only words.
        match parts[..] {
            [Arg::Bytes(_)] => parts.remove(0),
            _ => Arg::Fields(parts),
        }
    };
    arguments.starts.iter().zip(sizes).map(arg).collect()
}
