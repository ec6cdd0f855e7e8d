//! What is given to a stream, as plain data in which the addresses can be found and changed.

use smallvec::SmallVec;

use crate::driver::{self, Copying, Filling, KernelNode, Shape, Stream};

pub const WORD: usize = 8;

/// No parameter needs more.
const ALIGNMENT: usize = 16;

#[derive(Clone)]
pub enum Command {
    Launch(Shape, Arguments),
    /// A launch whose arguments are not understood. It lasts as long as its graph.
    Opaque(KernelNode),
    Copy(Copying),
    Fill(Filling),
}

#[derive(Clone, Default)]
pub struct Arguments {
    pub bytes: Vec<u8>,
    /// Where each starts.
    pub starts: Vec<usize>,
    /// Where the words that are addresses start, in order.
    pub pointers: Vec<usize>,
}

impl Arguments {
    /// Adds one, and gives its start.
    pub fn push(&mut self, bytes: &[u8]) -> usize {
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start, 0);
        self.bytes.extend(bytes);
        self.starts.push(start);
        start
    }

    pub fn push_pointer(&mut self, address: u64) {
        let start = self.push(&address.to_le_bytes());
        self.pointers.push(start);
    }

    pub fn word(&self, at: usize) -> u64 {
        let bytes = self.bytes[at..].first_chunk();
        u64::from_le_bytes(*bytes.expect("a word lies inside its argument"))
    }
}

impl Command {
    pub fn addresses(&self) -> Vec<u64> {
        match *self {
            Self::Launch(_, ref it) => it.pointers.iter().map(|&at| it.word(at)).collect(),
            Self::Opaque(_) => Vec::new(),
            Self::Copy(it) => vec![it.from, it.to],
            Self::Fill(it) => vec![it.to],
        }
    }

    /// How many bytes from each of its addresses it is known to touch.
    pub fn reach(&self) -> u64 {
        match *self {
            Self::Copy(it) => it.bytes,
            Self::Fill(it) => u64::from(it.unit) * it.count,
            Self::Launch(..) | Self::Opaque(_) => 1,
        }
    }

    /// `relocate` is called for each of [`Command::addresses`], in order, and gives the one to use.
    pub fn run(&self, stream: Stream, mut relocate: impl FnMut(u64) -> u64) -> driver::Result {
        match *self {
            Self::Launch(ref shape, ref arguments) => {
                let mut bytes = SmallVec::<[u8; 512]>::from_slice(&arguments.bytes);
                for &at in &arguments.pointers {
                    let address = relocate(arguments.word(at));
                    bytes[at..at + WORD].copy_from_slice(&address.to_le_bytes());
                }
                stream.launch(shape, &bytes, &arguments.starts)
            }
            Self::Opaque(ref node) => stream.relaunch(node),
            Self::Copy(it) => stream.copy(relocate(it.from), relocate(it.to), it.bytes),
            Self::Fill(it) => stream.fill(Filling {
                to: relocate(it.to),
                ..it
            }),
        }
    }
}
