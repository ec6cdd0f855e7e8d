//! The lists of implicit arguments, in either of the two places where Intel's compiler keeps them.
//!
//! Both are trees of records: nodes that start with a string. What is not understood is kept.

mod functions;
mod record;
mod tree;

use std::collections::{BTreeMap, HashMap};

use fusion_llvm::{Function, Ir, Module};

use self::functions::FunctionList;
use self::record::{Operands, Record};
pub use self::record::{as_function, as_integer};
use self::tree::Tree;
use crate::entry::{Entry, Kind, Number};
use crate::{Error, Options, Release};

/// What a function's metadata says.
#[derive(Clone, Default)]
pub struct Description<'ctx> {
    pub is_kernel: bool,
    pub list: Vec<Entry>,
    /// The fields that each entry was read from, so that unknown ones are written back.
    fields: BTreeMap<Entry, Operands<'ctx>>,
}

/// The metadata of a module.
pub struct Store<'ctx> {
    functions: FunctionList<'ctx>,
    pub tree: Tree<'ctx>,
    form: Release,
    pub numbering: Release,
    descriptions: HashMap<Function<'ctx>, Description<'ctx>>,
}

/// The names of an entry's number and offset in one form.
struct Spelling {
    number: &'static str,
    offset: &'static str,
}

impl<'ctx> Store<'ctx> {
    pub fn read(module: &Module<'ctx>, options: Options) -> Result<Self, Error> {
        let functions = FunctionList::read(module).map_err(functions::malformed)?;
        let tree = Tree::read(module).map_err(tree::malformed)?;
        // Modules of 2022 have `!IGCMetadata` too, and those of 2026 may have leftover old lists.
        let form = options.form.unwrap_or(
            if tree.has_lists() || tree.exists() && !functions.has_lists() {
                Release::Igc2026
            } else {
                Release::Igc2022
            },
        );
        let mut store = Self {
            functions,
            tree,
            form,
            numbering: options.numbering.unwrap_or(form),
            descriptions: HashMap::new(),
        };
        for function in store.functions.listed() {
            let description = store.describe(function)?;
            store.descriptions.insert(function, description);
        }
        Ok(store)
    }

    fn describe(&self, function: Function<'ctx>) -> Result<Description<'ctx>, Error> {
        let at = |problem| format!("{function:?} {problem}");
        let is_kernel = (self.functions.is_kernel(function))
            .map_err(|problem| functions::malformed(at(problem)))?;
        let (raw, malformed): (_, fn(String) -> Error) = match self.form {
            Release::Igc2022 => (self.functions.entries(function), functions::malformed),
            Release::Igc2026 => (self.tree.entries(function), tree::malformed),
        };
        let mut description = Description {
            is_kernel,
            ..Description::default()
        };
        for (id, fields) in raw.map_err(|problem| malformed(at(problem)))? {
            let entry = (self.entry(id, &fields)).map_err(|problem| malformed(at(problem)))?;
            description.list.push(entry);
            description.fields.insert(entry, fields);
        }
        Ok(description)
    }

    fn spelling(&self) -> Spelling {
        match self.form {
            Release::Igc2022 => functions::SPELLING,
            Release::Igc2026 => tree::SPELLING,
        }
    }

    fn entry(&self, id: i64, fields: &Operands<'ctx>) -> Result<Entry, String> {
        let kind = Kind::with_id(id, self.numbering)
            .ok_or_else(|| format!("lists the ID {id}, which is no implicit argument"))?;
        let field = |name: &str, required: bool| {
            let at = format!("lists the ID {id} ({})", kind.name);
            let value =
                record::integer(fields, name).map_err(|problem| format!("{at}, and {problem}"))?;
            match value {
                None | Some(-1) if required => Err(format!("{at} without its {name}")),
                None | Some(-1) => Ok(None),
                Some(value) => u32::try_from(value)
                    .map(Some)
                    .map_err(|_| format!("{at} with {value} as its {name}")),
            }
        };
        let Spelling { number, offset } = self.spelling();
        let number = field(
            number,
            !matches!(kind.number, Number::None | Number::Buffer),
        )?;
        let offset = field(offset, kind.number == Number::Piece)?;
        Ok(Entry {
            offset: offset.filter(|_| kind.number == Number::Piece),
            ..kind.entry(
                self.numbering,
                number.filter(|_| kind.number != Number::None),
            )
        })
    }

    /// What is said of a function that has a node in `!igc.functions`.
    pub fn description(&self, function: Function<'ctx>) -> Option<&Description<'ctx>> {
        self.descriptions.get(&function)
    }

    /// Replaces the lists of functions that have a node.
    pub fn write(&mut self, module: &Module<'ctx>, lists: &[(Function<'ctx>, &[Entry])]) {
        for &(function, list) in lists {
            let entries = (list.iter())
                .map(|entry| (entry.id, self.fields(module.ir(), function, entry)))
                .collect();
            match self.form {
                Release::Igc2022 => self.functions.write(module, function, entries),
                Release::Igc2026 => self.tree.set_entries(function, entries),
            }
        }
        if self.form == Release::Igc2026 && !lists.is_empty() {
            self.tree.write(module);
        }
    }

    fn fields(&self, ir: Ir<'ctx>, function: Function<'ctx>, entry: &Entry) -> Operands<'ctx> {
        if let Some(fields) = self.descriptions[&function].fields.get(entry) {
            return fields.clone();
        }
        let Spelling { number, offset } = self.spelling();
        let mut fields = Vec::new();
        for (name, value) in [(number, entry.number), (offset, entry.offset)] {
            // The newer form spells out what is unset, as -1.
            let value = value.or((self.form == Release::Igc2026).then_some(u32::MAX));
            fields.extend(value.map(|value| Some(Record::integer(ir, name, value))));
        }
        fields
    }
}
