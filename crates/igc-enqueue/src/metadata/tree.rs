//! `!IGCMetadata`, which holds compiler options, and in the newer form each function's list.
//!
//! ```text
//! !{!"ModuleMD", !{!"FuncMD", !{!"FuncMDMap[0]", ptr @k}, !{!"FuncMDValue[0]",
//!     !{!"implicitArgInfoList", !{!"implicitArgInfoListVec[0]", !{!"argId", i32 40}}}}}}
//! ```

use std::collections::HashMap;

use fusion_llvm::{Function, Metadata, Module};

use super::Spelling;
use super::record::{self, Operands, Record};
use crate::Error;

const NAME: &str = "IGCMetadata";
const ROOT: &str = "ModuleMD";
const FUNCTIONS: &str = "FuncMD";
const KEY: &str = "FuncMDMap";
const VALUE: &str = "FuncMDValue";
const LIST: &str = "implicitArgInfoList";
const ENTRY: &str = "implicitArgInfoListVec";
const ID: &str = "argId";

pub const SPELLING: Spelling = Spelling {
    number: "explicitArgNum",
    offset: "structArgOffset",
};

pub fn malformed(problem: String) -> Error {
    Error::Metadata {
        name: NAME,
        problem,
    }
}

#[derive(Default)]
pub struct Tree<'ctx> {
    /// The fields of the root, if there is one.
    root: Option<Operands<'ctx>>,
    /// The map from functions to their fields. A deleted function leaves `None`.
    pairs: Vec<(Option<Function<'ctx>>, Operands<'ctx>)>,
    positions: HashMap<Function<'ctx>, usize>,
}

impl<'ctx> Tree<'ctx> {
    pub fn read(module: &Module<'ctx>) -> Result<Self, String> {
        let mut tree = Self::default();
        let Some(&root) = module.named_metadata(NAME).first() else {
            return Ok(tree);
        };
        let root = Record::read(Some(root))
            .filter(|root| root.name == ROOT)
            .ok_or_else(|| format!("its node does not start with \"{ROOT}\""))?;
        record::check(&root.operands, &[FUNCTIONS])
            .map_err(|problem| format!("{ROOT} {problem}"))?;

        let map = record::find(&root.operands, FUNCTIONS).unwrap_or_default();
        for (index, pair) in map.chunks(2).enumerate() {
            let key = element(pair[0], KEY).filter(|key| key.len() == 1);
            let value = pair.get(1).and_then(|&value| element(value, VALUE));
            let at = |problem| format!("pair {index} of {FUNCTIONS} {problem}");
            let (key, fields) = (key.zip(value))
                .ok_or_else(|| at(format!("is not a {KEY} of one function and a {VALUE}")))?;
            record::check(&fields, &[LIST]).map_err(at)?;
            let function = record::as_function(key[0]).map_err(at)?;
            if let Some(function) = function
                && tree.positions.insert(function, index).is_some()
            {
                return Err(at(format!("lists {function:?} a second time")));
            }
            tree.pairs.push((function, fields));
        }
        tree.root = Some(root.operands);
        Ok(tree)
    }

    pub fn exists(&self) -> bool {
        self.root.is_some()
    }

    pub fn has_lists(&self) -> bool {
        (self.pairs.iter()).any(|(_, fields)| record::find(fields, LIST).is_some())
    }

    /// A switch among the compiler's options, if it is stated.
    pub fn option(&self, name: &str) -> Option<bool> {
        let options = record::find(self.root.as_ref()?, "compOpt")?;
        Some(
            record::find(&options, name)?
                .first()?
                .as_ref()?
                .as_unsigned()?
                != 0,
        )
    }

    /// The values in one of a function's vectors, such as `pulledArgs`.
    pub fn vector(&self, function: Function<'ctx>, name: &str) -> Operands<'ctx> {
        let value = |element| *Record::read(element)?.operands.first()?;
        let elements = self.field(function, name).unwrap_or_default();
        elements.into_iter().map(value).collect()
    }

    fn field(&self, function: Function<'ctx>, name: &str) -> Option<Operands<'ctx>> {
        record::find(&self.pairs[*self.positions.get(&function)?].1, name)
    }

    /// The ID and fields of each entry.
    pub fn entries(&self, function: Function<'ctx>) -> Result<Vec<(i64, Operands<'ctx>)>, String> {
        let read = |entry| {
            let fields = element(entry, ENTRY)
                .ok_or_else(|| format!("has an entry in {LIST} that is no {ENTRY}"))?;
            record::check(&fields, &[ID, SPELLING.number, SPELLING.offset])?;
            let id = record::integer(&fields, ID)?;
            Ok((
                id.ok_or_else(|| format!("has an entry with no {ID}"))?,
                fields,
            ))
        };
        let list = self.field(function, LIST).unwrap_or_default();
        list.into_iter().map(read).collect()
    }

    pub fn set_entries(&mut self, function: Function<'ctx>, entries: Vec<(u32, Operands<'ctx>)>) {
        let ir = function.ir();
        let list = entries
            .into_iter()
            .enumerate()
            .map(|(index, (id, mut fields))| {
                if record::find(&fields, ID).is_none() {
                    fields.insert(0, Some(Record::integer(ir, ID, id)));
                }
                Some(Record::node(ir, &format!("{ENTRY}[{index}]"), fields))
            });
        let position = *self.positions.entry(function).or_insert_with(|| {
            self.pairs.push((Some(function), Vec::new()));
            self.pairs.len() - 1
        });
        record::set(ir, &mut self.pairs[position].1, LIST, list.collect());
    }

    pub fn write(&self, module: &Module<'ctx>) {
        let ir = module.ir();
        let mut map = Vec::new();
        for (index, (function, fields)) in self.pairs.iter().cloned().enumerate() {
            let key = vec![function.map(|function| function.value().to_metadata())];
            map.push(Some(Record::node(ir, &format!("{KEY}[{index}]"), key)));
            map.push(Some(Record::node(ir, &format!("{VALUE}[{index}]"), fields)));
        }
        let existed = self.root.is_some();
        let mut fields = self.root.clone().unwrap_or_default();
        record::set(ir, &mut fields, FUNCTIONS, map);
        let root = Record::node(ir, ROOT, fields);
        if existed {
            module.replace_named_metadata(NAME, 0, root);
        } else {
            module.add_named_metadata(NAME, root);
        }
    }
}

/// The operands of a record called `name[i]`. Its position counts, and `i` does not.
fn element<'ctx>(node: Option<Metadata<'ctx>>, name: &str) -> Option<Operands<'ctx>> {
    let record = Record::read(node)?;
    (record.name.split('[').next() == Some(name)).then_some(record.operands)
}
