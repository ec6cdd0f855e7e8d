//! `!igc.functions`, which says what sort each function is, and in the older form holds its list.
//!
//! ```text
//! !{ptr @k, !{ !{!"function_type", i32 0},
//!              !{!"implicit_arg_desc", !{i32 43}, !{i32 45, !{!"explicit_arg_num", i32 2}}} }}
//! ```

use std::collections::HashMap;

use fusion_llvm::{Function, Metadata, Module};

use super::Spelling;
use super::record::{self, Operands};
use crate::Error;

const NAME: &str = "igc.functions";
const TYPE: &str = "function_type";
const LIST: &str = "implicit_arg_desc";
const KERNEL: i64 = 0;

pub const SPELLING: Spelling = Spelling {
    number: "explicit_arg_num",
    offset: "struct_arg_offset",
};

pub fn malformed(problem: String) -> Error {
    Error::Metadata {
        name: NAME,
        problem,
    }
}

struct Node<'ctx> {
    /// Its position in `!igc.functions`.
    index: usize,
    properties: Operands<'ctx>,
}

pub struct FunctionList<'ctx>(HashMap<Function<'ctx>, Node<'ctx>>);

impl<'ctx> FunctionList<'ctx> {
    pub fn read(module: &Module<'ctx>) -> Result<Self, String> {
        let mut nodes = HashMap::new();
        for (index, node) in module.named_metadata(NAME).into_iter().enumerate() {
            let at = |problem| format!("node {index} {problem}");
            let shape = || at("is not a function and a node of its properties".into());
            let [function, properties] = node.operands().ok_or_else(shape)?[..] else {
                return Err(shape());
            };
            let properties = properties.and_then(Metadata::operands).ok_or_else(shape)?;
            record::check(&properties, &[TYPE, LIST]).map_err(at)?;
            if let Some(function) = record::as_function(function).map_err(at)?
                && nodes.insert(function, Node { index, properties }).is_some()
            {
                return Err(at(format!("lists {function:?} a second time")));
            }
        }
        Ok(Self(nodes))
    }

    /// The functions that have a node, in order.
    pub fn listed(&self) -> Vec<Function<'ctx>> {
        let mut functions: Vec<_> = self.0.keys().copied().collect();
        functions.sort_by_key(|function| self.0[function].index);
        functions
    }

    pub fn has_lists(&self) -> bool {
        (self.0.values()).any(|node| record::find(&node.properties, LIST).is_some())
    }

    pub fn is_kernel(&self, function: Function<'ctx>) -> Result<bool, String> {
        let sort = record::integer(&self.0[&function].properties, TYPE)?;
        Ok(sort.ok_or_else(|| format!("has no {TYPE}"))? == KERNEL)
    }

    /// The ID and fields of each entry.
    pub fn entries(&self, function: Function<'ctx>) -> Result<Vec<(i64, Operands<'ctx>)>, String> {
        let list = record::find(&self.0[&function].properties, LIST).unwrap_or_default();
        let read = |entry: Option<Metadata<'ctx>>| {
            let operands = entry.and_then(Metadata::operands).unwrap_or_default();
            let id = record::as_integer(operands.first().copied().flatten())
                .ok_or_else(|| format!("has an entry in {LIST} that does not start with an i32"))?;
            let fields = operands[1..].to_vec();
            record::check(&fields, &[SPELLING.number, SPELLING.offset])?;
            Ok((id, fields))
        };
        list.into_iter().map(read).collect()
    }

    pub fn write(
        &self,
        module: &Module<'ctx>,
        function: Function<'ctx>,
        entries: Vec<(u32, Operands<'ctx>)>,
    ) {
        let (ir, node) = (module.ir(), &self.0[&function]);
        let list = entries.into_iter().map(|(id, fields)| {
            Some(ir.metadata_node([Some(ir.i32(id).to_metadata())].into_iter().chain(fields)))
        });
        let mut properties = node.properties.clone();
        record::set(ir, &mut properties, LIST, list.collect());
        let operands = [function.value().to_metadata(), ir.metadata_node(properties)];
        module.replace_named_metadata(NAME, node.index, ir.metadata_node(operands));
    }
}
