//! Code that is valid IR, but on which LLVM would abort or not come to an end.

use std::collections::{HashMap, HashSet};

use inkwell::llvm_sys::LLVMTypeKind;

use crate::{Function, Module, Opcode, Type, TypeKind, Value};

/// The most instructions in a kernel once its calls are inlined.
const MOST_INSTRUCTIONS: u64 = 1 << 20;

/// The same over all the functions that it calls, since each may get its own calls inlined first.
const MOST_COPIED: u64 = 1 << 24;

/// The most bits in an integer, and the most lanes in a vector.
const WIDEST: u32 = 1024;

/// The most numbers in an array or struct that is a value, and not just in memory.
const MOST_FIELDS: u64 = 1 << 16;

impl<'ctx> Function<'ctx> {
    /// The limit that a kernel passes, as a sentence about it. It takes time in proportion to the
    /// code as it stands.
    pub fn passed_limit(self) -> Option<String> {
        let sizes = self.inlined_sizes();
        let copied = sizes.iter().fold(0u64, |all, it| all.saturating_add(it.1));
        if sizes.last()?.1 > MOST_INSTRUCTIONS {
            return Some(format!(
                "with its calls inlined it has more than {MOST_INSTRUCTIONS} instructions, which is the limit"
            ));
        }
        if copied > MOST_COPIED {
            return Some(format!(
                "its calls nest so deeply that inlining them would copy more than {MOST_COPIED} instructions, which is the limit"
            ));
        }
        let instructions = sizes.iter().flat_map(|it| it.0.instructions());
        let values = instructions.flat_map(|it| match it.opcode() {
            Some(Opcode::Store) => [it, it.operand(0)],
            _ => [it, it],
        });
        let mut seen = HashSet::new();
        let mut types = values.chain(self.params()).map(Value::ty);
        types.find_map(|ty| seen.insert(ty).then(|| ty.passed_limit())?)
    }

    /// It and the functions that it reaches, itself last, each with its size once inlined. A
    /// recursive call stays a call.
    fn inlined_sizes(self) -> Vec<(Self, u64)> {
        let (mut sizes, mut order) = (HashMap::from([(self, 0u64)]), Vec::new());
        let mut stack = vec![(self, self.instructions(), 0u64)];
        while let Some((function, left, size)) = stack.last_mut() {
            let Some(instruction) = left.last() else {
                sizes.insert(*function, *size);
                order.push((*function, *size));
                stack.pop();
                continue;
            };
            match instruction.callee().filter(|it| !it.is_declaration()) {
                Some(callee) if !sizes.contains_key(&callee) => {
                    sizes.insert(callee, 0);
                    stack.push((callee, callee.instructions(), 0));
                }
                callee => {
                    *size = size.saturating_add(callee.map_or(0, |it| sizes[&it]).max(1));
                    left.pop();
                }
            }
        }
        order
    }
}

impl<'ctx> Type<'ctx> {
    fn passed_limit(self) -> Option<String> {
        use LLVMTypeKind::*;
        let problem = match self.kind() {
            TypeKind::Int(bits) if bits > WIDEST => {
                format!("an integer may have at most {WIDEST} bits")
            }
            TypeKind::Vector(_, lanes) if lanes > WIDEST => {
                format!("a vector may have at most {WIDEST} lanes")
            }
            _ if self.fields(&mut HashMap::new()) > MOST_FIELDS => {
                format!("a value may have at most {MOST_FIELDS} fields")
            }
            _ if matches!(
                llvm!(core::LLVMGetTypeKind(self.raw)),
                LLVMX86_FP80TypeKind
                    | LLVMFP128TypeKind
                    | LLVMPPC_FP128TypeKind
                    | LLVMX86_AMXTypeKind
            ) =>
            {
                "no GPU has that type".to_owned()
            }
            _ => return self.contained().into_iter().find_map(Self::passed_limit),
        };
        Some(format!("it has a value of type `{self}`, but {problem}"))
    }

    /// An empty array or struct counts as one, so that the count also bounds a walk over the type.
    fn fields(self, known: &mut HashMap<Self, u64>) -> u64 {
        if let Some(&fields) = known.get(&self) {
            return fields;
        }
        let fields = match self.kind() {
            TypeKind::Array(element, length) => element.fields(known).saturating_mul(length.max(1)),
            TypeKind::Struct(members) => (members.into_iter())
                .fold(0u64, |all, member| all.saturating_add(member.fields(known))),
            _ => 1,
        };
        known.insert(self, fields.max(1));
        fields.max(1)
    }
}

impl<'ctx> Module<'ctx> {
    /// A vector type in it whose length is not fixed. Asking for the size of one ends the process.
    pub(crate) fn scalable_vector(&self) -> Option<Type<'ctx>> {
        let mut types: HashSet<_> = self.globals().iter().map(|it| it.content_type()).collect();
        for function in self.functions() {
            types.insert(function.ty());
            for instruction in function.instructions() {
                types.insert(match instruction.opcode() {
                    Some(Opcode::Alloca) => instruction.allocated_type(),
                    Some(Opcode::GetElementPtr) => instruction.source_element_type(),
                    _ => instruction.ty(),
                });
                types
                    .extend((instruction.operand_count() > 0).then(|| instruction.operand(0).ty()));
            }
        }
        let (mut work, mut found): (Vec<_>, Vec<_>) = (types.iter().copied().collect(), Vec::new());
        while let Some(ty) = work.pop() {
            if llvm!(core::LLVMGetTypeKind(ty.raw)) == LLVMTypeKind::LLVMScalableVectorTypeKind {
                found.push(ty);
            }
            work.extend(ty.contained().into_iter().filter(|&it| types.insert(it)));
        }
        found.into_iter().min_by_key(Type::to_string)
    }
}
