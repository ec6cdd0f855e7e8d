//! Copying functions, which the C API cannot do, and unfolding constant expressions.

use std::collections::HashMap;

use crate::{Block, Function, Linkage, Module, Opcode, Place, Type, Value};

/// A copy of a function, and which value of the copy stands for which of the original.
pub struct FunctionCopy<'ctx> {
    /// The new function. It is internal.
    pub function: Function<'ctx>,
    /// From the original's parameters, blocks and instructions to the copy's.
    pub values: HashMap<Value<'ctx>, Value<'ctx>>,
}

impl<'ctx> FunctionCopy<'ctx> {
    /// The copy of one of the original's blocks.
    pub fn block(&self, original: Block<'ctx>) -> Block<'ctx> {
        Block::wrap(llvm!(core::LLVMValueAsBasicBlock(
            self.values[&original.value()].raw
        )))
    }
}

impl<'ctx> Module<'ctx> {
    /// Copies a function that has a body, with `extra` parameters after its own.
    ///
    /// Attributes and the metadata of instructions carry over. The function's own metadata does
    /// not, so the copy has no debug scope of its own, though its instructions keep their lines.
    pub fn copy_function(
        &self,
        original: Function<'ctx>,
        name: &str,
        extra: &[Type<'ctx>],
    ) -> FunctionCopy<'ctx> {
        let params = original.params();
        let types: Vec<_> = params
            .iter()
            .map(|param| param.ty())
            .chain(extra.iter().copied())
            .collect();
        let ty = if extra.is_empty() {
            original.ty()
        } else {
            original.result_type().function(&types)
        };
        let function = self.add_function(name, ty);
        function.set_linkage(Linkage::Internal);
        function.set_convention(original.convention());
        for place in [Place::Function, Place::Result]
            .into_iter()
            .chain((0..params.len()).map(Place::Param))
        {
            function
                .attributes(place)
                .copy_from(original.attributes(place));
        }

        let mut values = HashMap::new();
        for (old, new) in params.into_iter().zip(function.params()) {
            new.set_name(&old.name());
            values.insert(old, new);
        }
        let blocks: HashMap<_, _> = original
            .blocks()
            .into_iter()
            .map(|block| (block, function.append_block(&block.value().name())))
            .collect();
        let instructions = original.instructions();
        let builder = self.build_at_end(function.entry());
        for &old in &instructions {
            builder.move_to_end(blocks[&old.block()]);
            // A copied phi would keep the original's blocks, and they cannot be set afterwards.
            let new = if old.is(Opcode::Phi) {
                builder.phi(old.ty())
            } else {
                builder.copy(old)
            };
            values.insert(old, new);
        }
        values.extend(blocks.iter().map(|(old, new)| (old.value(), new.value())));
        let translate = |value| values.get(&value).copied().unwrap_or(value);
        for old in instructions {
            let new = values[&old];
            if old.is(Opcode::Phi) {
                new.set_name(&old.name());
                old.incoming()
                    .into_iter()
                    .for_each(|(value, from)| new.add_incoming(translate(value), blocks[&from]));
            } else {
                old.operands()
                    .into_iter()
                    .enumerate()
                    .for_each(|(index, value)| new.set_operand(index, translate(value)));
            }
        }
        FunctionCopy { function, values }
    }

    /// Turns the constant expressions in `function` that mention a global accepted by `wanted`
    /// into instructions, so that the global can be replaced there by a value that is not constant.
    pub fn unfold_constants(
        &self,
        function: Function<'ctx>,
        wanted: impl Fn(crate::Global<'ctx>) -> bool,
    ) {
        fn mentions<'ctx>(
            value: Value<'ctx>,
            wanted: &impl Fn(crate::Global<'ctx>) -> bool,
        ) -> bool {
            match value.as_global() {
                Some(global) => wanted(global),
                None => {
                    value.is_constant_expression()
                        && value
                            .operands()
                            .into_iter()
                            .any(|operand| mentions(operand, wanted))
                }
            }
        }
        // Each goes to the very start, so before the one that uses it. A phi that lists a block
        // twice needs the same value both times.
        let mut work = function.instructions();
        while let Some(user) = work.pop() {
            let mut unfolded = HashMap::new();
            for (index, operand) in user.operands().into_iter().enumerate() {
                if operand.is_constant_expression() && mentions(operand, &wanted) {
                    let instruction = *unfolded.entry(operand).or_insert_with(|| {
                        let made = self
                            .build_at_start(function.entry())
                            .instruction_for(operand);
                        work.push(made);
                        made
                    });
                    user.set_operand(index, instruction);
                }
            }
        }
    }
}

impl<'ctx> crate::Builder<'_, 'ctx> {
    /// An instruction that does what a constant expression does.
    pub fn instruction_for(&self, expression: Value<'ctx>) -> Value<'ctx> {
        let made = as_instruction(expression);
        llvm!(core::LLVMInsertIntoBuilder(self.raw, made.raw));
        made
    }
}

fn as_instruction(expression: Value) -> Value {
    unsafe extern "C" {
        // The builder would fold the operation back, so call `llvm::ConstantExpr::getAsInstruction()`.
        #[link_name = "_ZNK4llvm12ConstantExpr16getAsInstructionEv"]
        fn get_as_instruction(
            expression: inkwell::llvm_sys::prelude::LLVMValueRef,
        ) -> inkwell::llvm_sys::prelude::LLVMValueRef;
    }
    assert!(expression.is_constant_expression());
    // SAFETY: the C handle is the C++ object, and the Itanium ABI passes `this` first.
    Value::wrap(unsafe { get_as_instruction(expression.raw) })
}
