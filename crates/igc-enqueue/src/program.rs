//! The model that the steps work on: the functions that have a body, their lists and their calls.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use fusion_llvm::{Function, Module, Place, Value};

use crate::entry::Entry;
use crate::metadata::Store;
use crate::{Error, Options, signature};

/// Attributes of functions that are called in a way that has no room for implicit arguments.
const STACK_CALL_MARKS: [&str; 2] = ["visaStackCall", "referenced-indirectly"];

/// A kernel that Intel's compiler adds only to hold such functions, and never launches.
const PLACEHOLDER_KERNEL: &str = "Intel_Symbol_Table_Void_Program";

/// The position of a [`Body`] in its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BodyId(usize);

/// A function that has a body.
pub struct Body<'ctx> {
    pub function: Function<'ctx>,
    /// Whether it has a node in `!igc.functions`.
    pub listed: bool,
    pub is_kernel: bool,
    /// Whether it is, or is called from, a function with a stack-call mark.
    pub on_stack: bool,
    /// Its list as it was read.
    pub old_list: Vec<Entry>,
    pub list: Vec<Entry>,
    /// How many entries, from the first, had a parameter when it was read. These never move.
    pub settled: usize,
    /// How many have one once the steps so far are written back.
    pub appended: usize,
    /// Whether `settled` was recorded in the module, and not told from the parameters.
    pub recorded: bool,
    /// The direct calls of it.
    pub calls: Vec<Call<'ctx>>,
}

/// A direct call from one body to another.
#[derive(Clone, Copy)]
pub struct Call<'ctx> {
    pub instruction: Value<'ctx>,
    pub caller: BodyId,
    pub callee: BodyId,
}

pub struct Program<'m, 'ctx> {
    pub module: &'m Module<'ctx>,
    pub store: Store<'ctx>,
    pub bodies: Vec<Body<'ctx>>,
    ids: HashMap<Function<'ctx>, BodyId>,
}

impl<'m, 'ctx> Program<'m, 'ctx> {
    pub fn read(module: &'m Module<'ctx>, options: Options) -> Result<Self, Error> {
        let store = Store::read(module, options)?;
        let records = signature::read_records(module)?;
        let mut bodies = Vec::new();
        for function in module.definitions() {
            let description = store.description(function);
            let list = description.map_or(Vec::new(), |description| description.list.clone());
            let settled = signature::settled(function, &list, &records)?;
            bodies.push(Body {
                function,
                listed: description.is_some(),
                is_kernel: description.is_some_and(|description| description.is_kernel),
                on_stack: false,
                old_list: list.clone(),
                list,
                settled,
                appended: settled,
                recorded: records.contains_key(&function),
                calls: Vec::new(),
            });
        }
        let mut program = Self {
            module,
            store,
            bodies,
            ids: HashMap::new(),
        };
        program.index_functions();
        program.link_calls();
        Ok(program)
    }

    /// Makes [`Self::id`] know the functions that the bodies have now.
    pub fn index_functions(&mut self) {
        self.ids = self.ids().map(|id| (self[id].function, id)).collect();
    }

    fn link_calls(&mut self) {
        let mut callees = vec![Vec::new(); self.bodies.len()];
        for caller in self.ids() {
            for instruction in self[caller].function.instructions() {
                if let Some(callee) = instruction.callee().and_then(|callee| self.id(callee)) {
                    callees[caller.0].push(callee);
                    self[callee].calls.push(Call {
                        instruction,
                        caller,
                        callee,
                    });
                }
            }
        }
        let is_marked = |function: Function| {
            let attributes = function.attributes(Place::Function);
            STACK_CALL_MARKS.iter().any(|mark| attributes.has(mark))
                || function.name() == PLACEHOLDER_KERNEL
        };
        let mut work: Vec<_> = self
            .ids()
            .filter(|&id| is_marked(self[id].function))
            .collect();
        while let Some(id) = work.pop() {
            if !std::mem::replace(&mut self[id].on_stack, true) {
                work.extend(&callees[id.0]);
            }
        }
    }

    /// All bodies, in the module's order.
    pub fn ids(&self) -> impl Iterator<Item = BodyId> + use<> {
        (0..self.bodies.len()).map(BodyId)
    }

    pub fn id(&self, function: Function<'ctx>) -> Option<BodyId> {
        self.ids.get(&function).copied()
    }
}

impl<'ctx> Index<BodyId> for Program<'_, 'ctx> {
    type Output = Body<'ctx>;

    fn index(&self, id: BodyId) -> &Body<'ctx> {
        &self.bodies[id.0]
    }
}

impl IndexMut<BodyId> for Program<'_, '_> {
    fn index_mut(&mut self, id: BodyId) -> &mut Self::Output {
        &mut self.bodies[id.0]
    }
}

impl<'ctx> Body<'ctx> {
    /// The parameters that its source gave it.
    pub fn explicit_params(&self) -> Vec<Value<'ctx>> {
        let mut params = self.function.params();
        params.truncate(params.len() - self.settled);
        params
    }

    /// Where the first such entry is in its list.
    pub fn position(&self, entry: Entry) -> Option<usize> {
        self.list.iter().position(|&listed| listed == entry)
    }

    /// Adds an entry at the end, unless it is there.
    pub fn add(&mut self, entry: Entry) {
        if self.position(entry).is_none() {
            self.list.push(entry);
        }
    }

    pub fn require_listed(&self) -> Result<(), Error> {
        if self.listed {
            return Ok(());
        }
        Err(Error::Unlisted {
            function: self.function.name(),
        })
    }

    pub fn require_fixed_arity(&self) -> Result<(), Error> {
        if !self.function.ty().is_variadic() {
            return Ok(());
        }
        Err(Error::Variadic {
            function: self.function.name(),
        })
    }
}
