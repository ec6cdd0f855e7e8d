//! Carrying out planned rewrites, which cannot fail.

use std::collections::HashSet;

use fusion_llvm::{Argument, Function, Module, Place, Value};

use crate::plan::{Declaration, Operand, Rewrite};

/// Replaces each call, and removes the declarations that this leaves unused.
pub fn apply<'ctx>(module: &Module<'ctx>, rewrites: Vec<Rewrite<'ctx>>) {
    let mut stateful = HashSet::new();
    for rewrite in rewrites {
        let call = rewrite.call;
        stateful.extend(call.callee());
        let arguments: Vec<_> = (rewrite.operands.iter())
            .map(|operand| build(module, call, operand))
            .collect();
        let twin = declare(module, &rewrite.twin);
        let call = module.replace_call(call, twin, &arguments);
        call.set_call_convention(twin.convention());
        // The twin reads the variable, which a claim made about the old call may deny.
        if (rewrite.operands.iter()).any(|operand| matches!(operand, Operand::Variable(..))) {
            call.call_attributes(Place::Function).remove("memory");
        }
        if !rewrite.keeps_tail {
            call.clear_tail_marker();
        }
    }
    for function in stateful {
        if function.value().users().is_empty() {
            function.erase();
        }
    }
}

/// Makes an operand just before `call`. Values are read only now, since an earlier rewrite may
/// have replaced them.
fn build<'ctx>(
    module: &Module<'ctx>,
    call: Value<'ctx>,
    operand: &Operand<'ctx>,
) -> Argument<'ctx> {
    let ir = module.ir();
    let call_before = |declaration, arguments: &[Value<'ctx>]| {
        let builder = module.build_before(call);
        builder.call(declare(module, declaration), arguments)
    };
    Argument::New(match operand {
        &Operand::Kept(position) => return Argument::Kept(position),
        &Operand::Constant(value) => value,
        Operand::Uncast(cast) => cast.operand(0),
        Operand::Variable(position, variable, writer) => {
            let variable = module.global(variable.name).unwrap_or_else(|| {
                module.add_marked_global(variable.name, ir.int(32), "VCPredefinedVariable")
            });
            call_before(writer, &[variable.value(), call.operand(*position)]);
            variable.value()
        }
        Operand::Lane {
            cast,
            region,
            reader,
        } => {
            let (vector, offset) = (cast.operand(0), region.operand(4));
            let (stride, width, parent_width) = (ir.i32(0), ir.i32(1), ir.int(32).undef());
            call_before(
                reader,
                &[vector, stride, width, stride, offset, parent_width],
            )
        }
    })
}

fn declare<'ctx>(module: &Module<'ctx>, declaration: &Declaration<'ctx>) -> Function<'ctx> {
    module.function(&declaration.name).unwrap_or_else(|| {
        let function = module.add_function(&declaration.name, declaration.ty);
        for attribute in module.context().function_attributes(declaration.attributes) {
            function.attributes(Place::Function).add(attribute);
        }
        function
    })
}
