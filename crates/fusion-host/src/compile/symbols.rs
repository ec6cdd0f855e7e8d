//! Buffers that are program-scope variables. The code gets the buffer's address for the variable's.

use fusion_llvm::{Linkage, Module, Opcode, Value};
use fusion_plan::variable::{self, Kind, Variable};
use fusion_plan::{Plan, SourceId};

use crate::run::Mapping;

/// `modules` are the plan's sources, not yet linked.
pub(super) fn place(plan: &Plan, modules: &[Module], buffers: &[Mapping]) -> Result<(), String> {
    if plan.buffers.iter().all(|buffer| buffer.symbol.is_none()) {
        return Ok(());
    }
    let (mut variables, mut globals) = (Vec::new(), Vec::new());
    for (source, module) in (0..).map(SourceId).zip(modules) {
        for global in module.globals() {
            let kind = match global.initializer() {
                contents if contents.is_some_and(Value::is_undefined) => Kind::Local,
                _ if global.is_final() => Kind::Fixed,
                Some(_) => Kind::Defined,
                None => Kind::Declared,
            };
            variables.push(Variable {
                source,
                symbol: global.name(),
                bytes: module.layout().size(global.content_type()),
                kind,
            });
            globals.push(global);
        }
    }
    for (buffer, index) in variable::find(plan, &variables)? {
        let is_shared = !matches!(
            globals[index].linkage(),
            Linkage::Internal | Linkage::Private
        );
        for (other, global) in variables.iter().zip(&globals) {
            let declares_it =
                other.kind == Kind::Declared && other.symbol == variables[index].symbol;
            let module = &modules[other.source.0];
            if (*global == globals[index] || (is_shared && declares_it))
                && let Some(function) = module.definitions().first()
            {
                let address = module.ir().i64(buffers[buffer.0].span().start as u64);
                // A cast of a constant is a constant, so nothing is built.
                let builder = module.build_at_start(function.entry());
                let pointer = builder.cast(Opcode::IntToPtr, address, global.value().ty());
                global.value().replace_uses_with(pointer);
            }
        }
    }
    Ok(())
}
