//! Which calls can reach which functions.

use std::collections::HashMap;

use fusion_llvm::{Function, Module, Opcode, Value};

/// A call through a pointer may reach any function of its type whose address is taken.
#[derive(Default)]
pub struct Calls<'ctx> {
    /// The function and position of each parameter.
    params: HashMap<Value<'ctx>, (Function<'ctx>, usize)>,
    address_taken: Vec<Function<'ctx>>,
    indirect: Vec<Value<'ctx>>,
}

impl<'ctx> Calls<'ctx> {
    pub fn new(module: &Module<'ctx>) -> Self {
        let mut calls = Self::default();
        for function in module.definitions() {
            let numbered = function.params().into_iter().enumerate();
            (calls.params).extend(numbered.map(|(position, param)| (param, (function, position))));
            let takes_address = |user: &Value<'ctx>| {
                user.callee() != Some(function) || user.arguments().contains(&function.value())
            };
            if function.value().users().iter().any(takes_address) {
                calls.address_taken.push(function);
            }
            let instructions = function.instructions().into_iter();
            (calls.indirect).extend(
                instructions.filter(|call| call.is(Opcode::Call) && call.callee().is_none()),
            );
        }
        calls
    }

    /// The function and position of a parameter.
    pub fn owner(&self, value: Value<'ctx>) -> Option<(Function<'ctx>, usize)> {
        self.params.get(&value).copied()
    }

    /// What the module's calls pass for a parameter. `None` for any other value.
    pub fn arguments_for(&self, value: Value<'ctx>) -> Option<Vec<Value<'ctx>>> {
        let (function, position) = self.owner(value)?;
        let mut calls = function.calls();
        if self.address_taken.contains(&function) {
            calls.extend((self.indirect.iter()).filter(|call| call.called_type() == function.ty()));
        }
        let argument = |call: Value<'ctx>| call.arguments().get(position).copied();
        Some(calls.into_iter().filter_map(argument).collect())
    }

    /// The functions with a body that a call may reach.
    pub fn targets(&self, call: Value<'ctx>) -> Vec<Function<'ctx>> {
        match call.callee() {
            Some(callee) if callee.is_declaration() => Vec::new(),
            Some(callee) => vec![callee],
            None => (self.address_taken.iter().copied())
                .filter(|function| function.ty() == call.called_type())
                .collect(),
        }
    }
}
