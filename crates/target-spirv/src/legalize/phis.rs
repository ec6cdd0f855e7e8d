//! Splits each phi of a struct, such as the result of a `cmpxchg`, into phis of its fields. The
//! backend aborts on the whole.

use std::collections::HashMap;

use fusion_core::Error;
use fusion_llvm::{Function, Module, Opcode, TypeKind};

pub(super) fn split<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
    let mut work: Vec<_> = function.blocks().iter().flat_map(|it| it.phis()).collect();
    let mut has_split = false;
    while let Some(phi) = work.pop() {
        let TypeKind::Struct(types) = phi.ty().kind() else {
            continue;
        };
        let mut rest = phi.block().instructions().into_iter();
        let start = rest.find(|it| !it.is(Opcode::Phi)).expect("a terminator");
        let mut whole = phi.ty().poison();
        for (index, ty) in (0..).zip(types) {
            let (field, mut values) = (module.build_before(phi).phi(ty), HashMap::new());
            for (value, from) in phi.incoming() {
                // Two edges from one block must bring the same value.
                let value = values.entry(from).or_insert_with(|| {
                    let end = from.terminator().expect("a terminator");
                    module.build_before(end).extract_field(value, index)
                });
                field.add_incoming(*value, from);
            }
            whole = module.build_before(start).insert_field(whole, field, index);
            work.push(field);
        }
        phi.replace_and_erase(whole);
        has_split = true;
    }
    if has_split {
        module.run_function_passes(function, "instsimplify,adce", None)?;
    }
    Ok(())
}
