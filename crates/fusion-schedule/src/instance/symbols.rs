//! Passes a buffer that is a program-scope variable as one more argument, to each kernel that can
//! reach the variable. From there on it is a buffer like any other, and the variable is gone.

use std::collections::HashSet;

use fusion_core::Error;
use fusion_llvm::{Function, Global, Module, Opcode, Value};
use fusion_plan::BufferId;

use crate::compilation::Compilation;

pub(super) struct Symbol<'ctx> {
    pub buffer: BufferId,
    pub variable: Global<'ctx>,
    /// As [`reaching`] gave them when they were last asked for.
    users: HashSet<Value<'ctx>>,
}

/// Those of the plan, whose `symbol`s are exact.
pub(super) fn list<'ctx>(cx: &Compilation<'_, 'ctx>) -> Result<Vec<Symbol<'ctx>>, Error> {
    let buffers = (0..).map(BufferId).zip(&cx.plan.buffers);
    let symbols = buffers.filter_map(|(buffer, it)| Some((buffer, it.symbol.as_ref()?)));
    let symbols = symbols.map(|(buffer, name)| {
        let unknown = || Error::BadInput(format!("there is no variable `{name}`"));
        let variable = cx.module.global(name).ok_or_else(unknown)?;
        Ok(Symbol {
            buffer,
            variable,
            users: reaching(variable),
        })
    });
    symbols.collect()
}

impl<'ctx> Symbol<'ctx> {
    pub(super) fn is_reached_by(&self, function: Function<'ctx>) -> bool {
        self.users.contains(&function.value())
    }

    /// Deletes the variable. What could still reach it is remembered.
    pub(super) fn erase(&mut self) {
        self.users = reaching(self.variable);
        self.variable.erase();
    }
}

/// The functions, constants and variables that mention a variable, or mention one that does.
fn reaching(variable: Global) -> HashSet<Value> {
    let (mut found, mut open) = (HashSet::new(), vec![variable.value()]);
    while let Some(value) = open.pop() {
        if value.is_instruction() {
            open.push(value.block().function().value());
        } else if found.insert(value) {
            open.extend(value.users());
        }
    }
    found
}

/// Has a function use a pointer to global memory in place of a variable.
pub(super) fn replace<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    variable: Global<'ctx>,
    pointer: Value<'ctx>,
) {
    module.unfold_constants(function, |it| it == variable);
    let address = variable.value();
    let cast =
        |to| (module.build_at_start(function.entry())).cast(Opcode::AddrSpaceCast, pointer, to);
    let mut alike = None;
    for user in function.instructions() {
        if user.is(Opcode::AddrSpaceCast) && user.operand(0) == address {
            user.replace_and_erase(cast(user.ty()));
            continue;
        }
        for index in (0..user.operand_count()).filter(|&it| user.operand(it) == address) {
            user.set_operand(index, *alike.get_or_insert_with(|| cast(address.ty())));
        }
    }
}
