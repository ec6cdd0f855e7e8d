//! Functions and their blocks.

use std::iter::successors;
use std::marker::PhantomData;

use inkwell::llvm_sys::prelude::LLVMBasicBlockRef;

use crate::{Context, Ir, Linkage, Opcode, Type, TypeKind, Value, text};

/// How a function is called. Kernels are told apart by theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallingConvention(pub u32);

impl CallingConvention {
    /// The default.
    pub const C: Self = Self(0);
    /// `ptx_kernel`
    pub const PTX_KERNEL: Self = Self(71);
    /// `spir_func`
    pub const SPIR_FUNCTION: Self = Self(75);
    /// `spir_kernel`
    pub const SPIR_KERNEL: Self = Self(76);
    /// `amdgpu_kernel`
    pub const AMDGPU_KERNEL: Self = Self(91);

    /// Whether it marks a kernel on some target.
    pub fn is_kernel(self) -> bool {
        matches!(
            self,
            Self::PTX_KERNEL | Self::SPIR_KERNEL | Self::AMDGPU_KERNEL
        )
    }
}

/// A function, with or without a body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function<'ctx>(pub(crate) Value<'ctx>);

impl<'ctx> Function<'ctx> {
    /// Its address.
    pub fn value(self) -> Value<'ctx> {
        self.0
    }

    /// The context it belongs to.
    pub fn ir(self) -> Ir<'ctx> {
        self.0.ir()
    }

    /// Its symbol.
    pub fn name(self) -> String {
        self.0.name()
    }

    /// Its function type.
    pub fn ty(self) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMGlobalGetValueType(self.0.raw)))
    }

    /// The type it returns.
    pub fn result_type(self) -> Type<'ctx> {
        match self.ty().kind() {
            TypeKind::Function(result, _) => result,
            _ => unreachable!("a function has a function type"),
        }
    }

    /// Its parameters.
    pub fn params(self) -> Vec<Value<'ctx>> {
        (0..llvm!(core::LLVMCountParams(self.0.raw)))
            .map(|index| Value::wrap(llvm!(core::LLVMGetParam(self.0.raw, index))))
            .collect()
    }

    /// Whether it has no body.
    pub fn is_declaration(self) -> bool {
        llvm!(core::LLVMIsDeclaration(self.0.raw)) != 0
    }

    /// Whether LLVM knows it as an intrinsic.
    pub fn is_intrinsic(self) -> bool {
        llvm!(core::LLVMGetIntrinsicID(self.0.raw)) != 0
    }

    /// Its calling convention.
    pub fn convention(self) -> CallingConvention {
        CallingConvention(llvm!(core::LLVMGetFunctionCallConv(self.0.raw)))
    }

    /// Sets its calling convention, and that of its direct calls.
    pub fn set_convention(self, convention: CallingConvention) {
        llvm!(core::LLVMSetFunctionCallConv(self.0.raw, convention.0));
        self.calls()
            .into_iter()
            .for_each(|call| call.set_call_convention(convention));
    }

    /// Its linkage.
    pub fn linkage(self) -> Linkage {
        llvm!(core::LLVMGetLinkage(self.0.raw)).into()
    }

    /// Sets its linkage. It leaves its comdat, since it no longer links like the others in it.
    pub fn set_linkage(self, linkage: Linkage) {
        self.0.set_linkage(linkage);
    }

    /// The direct calls of it.
    pub fn calls(self) -> Vec<Value<'ctx>> {
        self.0
            .users()
            .into_iter()
            .filter(|user| user.callee() == Some(self))
            .collect()
    }

    /// Its blocks, the entry first.
    pub fn blocks(self) -> Vec<Block<'ctx>> {
        let first = Block::nullable(llvm!(core::LLVMGetFirstBasicBlock(self.0.raw)));
        successors(first, |block| {
            Block::nullable(llvm!(core::LLVMGetNextBasicBlock(block.raw)))
        })
        .collect()
    }

    /// The first block of a function that has a body.
    pub fn entry(self) -> Block<'ctx> {
        Block::nullable(llvm!(core::LLVMGetFirstBasicBlock(self.0.raw)))
            .expect("a function with a body")
    }

    /// All its instructions, in order.
    pub fn instructions(self) -> Vec<Value<'ctx>> {
        self.blocks()
            .into_iter()
            .flat_map(Block::instructions)
            .collect()
    }

    /// This function and every function with a body that it reaches by direct calls.
    pub fn with_callees(self) -> Vec<Self> {
        let mut found = vec![self];
        let mut next = 0;
        while let Some(function) = found.get(next) {
            for callee in function
                .instructions()
                .into_iter()
                .filter_map(Value::callee)
            {
                if !callee.is_declaration() && !found.contains(&callee) {
                    found.push(callee);
                }
            }
            next += 1;
        }
        found
    }

    /// Adds an empty block at the end.
    pub fn append_block(self, name: &str) -> Block<'ctx> {
        Block::wrap(llvm!(core::LLVMAppendBasicBlockInContext(
            self.ir().raw,
            self.0.raw,
            text::c_string(name).as_ptr()
        )))
    }

    /// Deletes it. Any remaining user gets `poison`.
    pub fn erase(self) {
        self.0.replace_uses_with(self.0.ty().poison());
        llvm!(core::LLVMDeleteFunction(self.0.raw));
    }
}

impl std::fmt::Display for Function<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "@{}", self.name())
    }
}

/// A basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block<'ctx> {
    pub(crate) raw: LLVMBasicBlockRef,
    context: PhantomData<&'ctx Context>,
}

impl<'ctx> Block<'ctx> {
    pub(crate) fn wrap(raw: LLVMBasicBlockRef) -> Self {
        Self {
            raw,
            context: PhantomData,
        }
    }

    fn nullable(raw: LLVMBasicBlockRef) -> Option<Self> {
        (!raw.is_null()).then(|| Self::wrap(raw))
    }

    /// The block as the operand of a branch.
    pub fn value(self) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBasicBlockAsValue(self.raw)))
    }

    /// The function it is in.
    pub fn function(self) -> Function<'ctx> {
        Function(Value::wrap(llvm!(core::LLVMGetBasicBlockParent(self.raw))))
    }

    /// Its first instruction.
    pub fn first(self) -> Option<Value<'ctx>> {
        Value::nullable(llvm!(core::LLVMGetFirstInstruction(self.raw)))
    }

    /// Its instructions, in order.
    pub fn instructions(self) -> Vec<Value<'ctx>> {
        successors(self.first(), |instruction| instruction.next()).collect()
    }

    /// Its phis.
    pub fn phis(self) -> Vec<Value<'ctx>> {
        successors(self.first(), |instruction| instruction.next())
            .take_while(|instruction| instruction.is(Opcode::Phi))
            .collect()
    }

    /// Its last instruction, once it is complete.
    pub fn terminator(self) -> Option<Value<'ctx>> {
        Value::nullable(llvm!(core::LLVMGetBasicBlockTerminator(self.raw)))
    }

    /// Where it may go next. A conditional branch lists the block for `true` first.
    pub fn successors(self) -> Vec<Self> {
        let Some(terminator) = self.terminator() else {
            return Vec::new();
        };
        (0..llvm!(core::LLVMGetNumSuccessors(terminator.raw)))
            .map(|index| Self::wrap(llvm!(core::LLVMGetSuccessor(terminator.raw, index))))
            .collect()
    }

    /// Sends the edges that lead to `from` to `to` instead. The caller mends the phis.
    pub fn redirect(self, from: Self, to: Self) {
        let terminator = self.terminator().expect("a complete block");
        for (index, successor) in self.successors().into_iter().enumerate() {
            if successor == from {
                llvm!(core::LLVMSetSuccessor(terminator.raw, index as u32, to.raw));
            }
        }
    }

    /// The blocks that lead here, once for each edge.
    pub fn predecessors(self) -> Vec<Self> {
        let from = self
            .value()
            .users()
            .into_iter()
            .filter(|user| user.is_instruction())
            .map(Value::block);
        from.flat_map(|block| {
            block
                .successors()
                .into_iter()
                .filter(move |&to| to == self)
                .map(move |_| block)
        })
        .collect()
    }

    /// Moves it before another block, which may be in another function.
    pub fn move_before(self, other: Self) {
        llvm!(core::LLVMMoveBasicBlockBefore(self.raw, other.raw));
    }
}
