//! Kernel parameters as `!genx.kernels` describes them.

use std::collections::{HashMap, HashSet};

use fusion_llvm::{Function, Metadata, Module, Place, Value};

use crate::{Error, Options};

const LIST: &str = "genx.kernels";

// The operands of a kernel's node that matter here.
const FUNCTION: usize = 0;
const KINDS: usize = 2;
const DESCRIPTORS: usize = 6;

// A kind's low three bits are its category. The rest tag implicit parameters.
const CATEGORY: u64 = 0b111;
const GENERAL: u64 = 0;
const SAMPLER: u64 = 1;
const SURFACE: u64 = 2;

/// What a descriptor says a parameter is. Samplers go with images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Buffer,
    Image,
}

/// The first of these that a descriptor contains decides, so `image1d_buffer_t` is no buffer.
const WORDS: [(&str, Resource); 9] = [
    ("image1d_buffer_t", Resource::Image),
    ("buffer_t", Resource::Buffer),
    ("image1d_t", Resource::Image),
    ("image1d_array_t", Resource::Image),
    ("image2d_t", Resource::Image),
    ("image2d_array_t", Resource::Image),
    ("image2d_media_block_t", Resource::Image),
    ("image3d_t", Resource::Image),
    ("sampler_t", Resource::Image),
];

impl Resource {
    fn described_by(descriptor: &str) -> Option<Self> {
        let descriptor = descriptor.to_ascii_lowercase();
        let found = WORDS.iter().find(|(word, _)| descriptor.contains(word));
        found.map(|&(_, resource)| resource)
    }

    /// Whether the switch for this resource is on.
    pub fn is_switched_on(self, options: Options) -> bool {
        match self {
            Self::Buffer => options.buffers,
            Self::Image => options.images,
        }
    }
}

/// What the runtime passes for a kernel parameter, once the pass has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// A binding table index.
    Index,
    /// A bindless handle.
    Handle,
    /// Anything else.
    Data,
}

/// All kernels of a module, and the kinds that they are about to get.
#[derive(Default)]
pub struct Kernels<'ctx> {
    passed: HashMap<Value<'ctx>, Passed>,
    /// New nodes, by position in the list.
    nodes: Vec<(usize, Metadata<'ctx>)>,
    relabelled: usize,
}

struct Node<'ctx> {
    operands: Vec<Option<Metadata<'ctx>>>,
    function: Function<'ctx>,
    kinds: Vec<u64>,
    descriptors: Vec<String>,
}

impl<'ctx> Kernels<'ctx> {
    pub fn read(module: &Module<'ctx>, options: Options) -> Result<Self, Error> {
        let mut kernels = Self::default();
        let mut seen = HashSet::new();
        for (index, node) in module.named_metadata(LIST).into_iter().enumerate() {
            let malformed = |problem| Error::Metadata { index, problem };
            let Some(node) = Node::read(node).map_err(malformed)? else {
                continue;
            };
            let function = node.function;
            if !seen.insert(function) {
                return Err(malformed(format!("lists {function:?} a second time")));
            }
            if function.is_dll_export() || function.attributes(Place::Function).has("CMGenxMain") {
                kernels.add(index, node, options);
            }
        }
        Ok(kernels)
    }

    fn add(&mut self, index: usize, mut node: Node<'ctx>, options: Options) {
        let before = self.relabelled;
        for (position, param) in node.function.params().into_iter().enumerate() {
            let kind = &mut node.kinds[position];
            let descriptor = node.descriptors.get(position);
            let resource = descriptor.and_then(|text| Resource::described_by(text));
            let bindless = resource.is_some_and(|resource| {
                options.efficient_64bit
                    || resource.is_switched_on(options)
                        && matches!(*kind, GENERAL | SAMPLER | SURFACE)
            });
            let passed = if bindless {
                self.relabelled += usize::from(*kind != GENERAL);
                *kind = GENERAL;
                Passed::Handle
            } else if matches!(*kind & CATEGORY, SAMPLER | SURFACE) {
                Passed::Index
            } else {
                Passed::Data
            };
            self.passed.insert(param, passed);
        }
        if self.relabelled != before {
            // Equal nodes are one node, which other kernels may share, so make new ones.
            let ir = node.function.ir();
            let kinds = node.kinds.iter().map(|&kind| ir.int(32).constant(kind));
            node.operands[KINDS] = Some(ir.metadata_node(kinds.map(Value::to_metadata)));
            self.nodes.push((index, ir.metadata_node(node.operands)));
        }
    }

    /// What the runtime passes, if `value` is a kernel's parameter.
    pub fn passed(&self, value: Value<'ctx>) -> Option<Passed> {
        self.passed.get(&value).copied()
    }

    /// Writes the new kinds, and counts those that changed.
    pub fn relabel(self, module: &Module<'ctx>) -> usize {
        for (index, node) in self.nodes {
            module.replace_named_metadata(LIST, index, node);
        }
        self.relabelled
    }
}

impl<'ctx> Node<'ctx> {
    /// Gives `None` for the node that LLVM leaves behind when it deletes a function.
    fn read(node: Metadata<'ctx>) -> Result<Option<Self>, String> {
        let operands = node.operands().unwrap_or_default();
        if operands.len() <= DESCRIPTORS {
            return Err(format!(
                "has {} operands, but a kernel needs {}",
                operands.len(),
                DESCRIPTORS + 1
            ));
        }
        let Some(function) = operands[FUNCTION] else {
            return Ok(None);
        };
        let function = (function.as_value().and_then(Value::as_function))
            .ok_or("does not start with a function")?;
        let wrong = |problem: String| format!("({function:?}) {problem}");
        let items = |operand: usize| operands[operand]?.items();

        let as_kind = |item: Metadata| {
            let value = item.as_value()?;
            (value.ty().int_bits() == Some(32)).then(|| value.as_unsigned())?
        };
        let kinds: Vec<_> = items(KINDS)
            .and_then(|items| items.into_iter().map(as_kind).collect())
            .ok_or_else(|| wrong(format!("needs a node of i32 kinds as operand {KINDS}")))?;
        let descriptors: Vec<_> = items(DESCRIPTORS)
            .and_then(|items| items.into_iter().map(Metadata::as_string).collect())
            .ok_or_else(|| wrong(format!("needs a node of strings as operand {DESCRIPTORS}")))?;

        let count = function.params().len();
        if kinds.len() != count || descriptors.len() > count {
            return Err(wrong(format!(
                "has {} kinds and {} descriptors for {count} parameters",
                kinds.len(),
                descriptors.len()
            )));
        }
        Ok(Some(Self {
            operands,
            function,
            kinds,
            descriptors,
        }))
    }
}
