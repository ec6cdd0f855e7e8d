//! The methods of a [`Value`] that is an instruction.

use crate::{
    AtomicOrdering, AtomicRMWBinOp, Block, CallingConvention, Function, IntPredicate, Opcode, Type,
    Value, text,
};

/// The fast-math flags of an instruction, as LLVM's C API numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FastMath(u32);

impl FastMath {
    /// No flag.
    pub const NONE: Self = Self(0);
    /// `reassoc`
    pub const REASSOCIATE: Self = Self(1);
    /// `contract`
    pub const CONTRACT: Self = Self(1 << 5);
    /// `afn`
    pub const APPROXIMATE: Self = Self(1 << 6);

    /// Whether all of `flags` are set.
    pub fn contains(self, flags: Self) -> bool {
        self.0 & flags.0 == flags.0
    }
    /// The flags in both.
    pub fn intersection(self, flags: Self) -> Self {
        Self(self.0 & flags.0)
    }
    /// The flags in either.
    pub fn union(self, flags: Self) -> Self {
        Self(self.0 | flags.0)
    }
}

/// Where debug information says that an instruction came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    /// The file, as the compiler named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl<'ctx> Value<'ctx> {
    /// Whether it is an instruction.
    pub fn is_instruction(self) -> bool {
        !llvm!(core::LLVMIsAInstruction(self.raw)).is_null()
    }

    /// The operation of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is_instruction() {
            Some(llvm!(core::LLVMGetInstructionOpcode(self.raw)).into())
        } else {
            self.is_constant_expression()
                .then(|| llvm!(core::LLVMGetConstOpcode(self.raw)).into())
        }
    }

    /// Whether it is an instruction or constant expression with this operation.
    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    #[track_caller]
    pub(crate) fn expect(self, opcodes: &[Opcode]) {
        assert!(
            self.opcode()
                .is_some_and(|opcode| opcodes.contains(&opcode)),
            "`{self}` is none of {opcodes:?}"
        );
    }

    /// The block that an instruction is in.
    pub fn block(self) -> Block<'ctx> {
        assert!(self.is_instruction());
        Block::wrap(llvm!(core::LLVMGetInstructionParent(self.raw)))
    }

    /// The next instruction of the block.
    pub fn next(self) -> Option<Self> {
        assert!(self.is_instruction());
        Self::nullable(llvm!(core::LLVMGetNextInstruction(self.raw)))
    }

    /// Replaces one operand of an instruction.
    pub fn set_operand(self, index: usize, value: Self) {
        assert!(self.is_instruction() && index < self.operand_count());
        llvm!(core::LLVMSetOperand(self.raw, index as u32, value.raw));
    }

    /// Deletes an instruction. Any remaining user gets `poison`.
    pub fn erase(self) {
        assert!(self.is_instruction());
        if !self.ty().is_void() {
            self.replace_uses_with(self.ty().poison());
        }
        llvm!(core::LLVMInstructionEraseFromParent(self.raw));
    }

    /// Gives an instruction's users `other`, and deletes it.
    pub fn replace_and_erase(self, other: Self) {
        self.replace_uses_with(other);
        self.erase();
    }

    /// What a call calls: a function, a pointer or inline assembly.
    pub fn called_value(self) -> Option<Self> {
        self.is(Opcode::Call)
            .then(|| Self::wrap(llvm!(core::LLVMGetCalledValue(self.raw))))
    }

    /// The function that a direct call calls. `None` for any other value.
    pub fn callee(self) -> Option<Function<'ctx>> {
        self.called_value()?.as_function()
    }

    /// The function type that a call uses.
    pub fn called_type(self) -> Type<'ctx> {
        self.expect(&[Opcode::Call]);
        Type::wrap(llvm!(core::LLVMGetCalledFunctionType(self.raw)))
    }

    /// Makes a call call another function of the same type.
    pub fn set_callee(self, callee: Function<'ctx>) {
        assert_eq!(self.called_type(), callee.ty());
        self.set_operand(self.operand_count() - 1, callee.value());
        self.set_call_convention(callee.convention());
    }

    /// Sets a call's calling convention.
    pub fn set_call_convention(self, convention: CallingConvention) {
        self.expect(&[Opcode::Call]);
        llvm!(core::LLVMSetInstructionCallConv(self.raw, convention.0));
    }

    /// A call's arguments.
    pub fn arguments(self) -> Vec<Self> {
        self.expect(&[Opcode::Call]);
        (0..llvm!(core::LLVMGetNumArgOperands(self.raw)))
            .map(|index| self.operand(index as usize))
            .collect()
    }

    /// A phi's values with the blocks they come from.
    pub fn incoming(self) -> Vec<(Self, Block<'ctx>)> {
        self.expect(&[Opcode::Phi]);
        (0..self.operand_count())
            .map(|index| {
                (
                    self.operand(index),
                    Block::wrap(llvm!(core::LLVMGetIncomingBlock(self.raw, index as u32))),
                )
            })
            .collect()
    }

    /// Adds an edge to a phi.
    pub fn add_incoming(self, mut value: Self, mut from: Block<'ctx>) {
        self.expect(&[Opcode::Phi]);
        llvm!(core::LLVMAddIncoming(
            self.raw,
            &mut value.raw,
            &mut from.raw,
            1
        ));
    }

    /// The condition of a conditional branch, or the selector of a switch.
    pub fn condition(self) -> Option<Self> {
        let conditional = self.is(Opcode::Br) && llvm!(core::LLVMIsConditional(self.raw)) != 0;
        (conditional || self.is(Opcode::Switch)).then(|| self.operand(0))
    }

    /// A switch's constants. Case `i` leads to successor `i + 1`, and successor 0 is the default.
    pub fn switch_cases(self) -> Vec<Self> {
        self.expect(&[Opcode::Switch]);
        (1..llvm!(core::LLVMGetNumSuccessors(self.raw)))
            .map(|index| Self::wrap(llvm!(core::LLVMGetSwitchCaseValue(self.raw, index))))
            .collect()
    }

    /// What an `icmp` compares.
    pub fn int_predicate(self) -> IntPredicate {
        self.expect(&[Opcode::ICmp]);
        llvm!(core::LLVMGetICmpPredicate(self.raw)).into()
    }

    /// What an `fcmp` compares.
    pub fn float_predicate(self) -> crate::FloatPredicate {
        self.expect(&[Opcode::FCmp]);
        llvm!(core::LLVMGetFCmpPredicate(self.raw)).into()
    }

    /// The type that a `getelementptr` steps over.
    pub fn source_element_type(self) -> Type<'ctx> {
        self.expect(&[Opcode::GetElementPtr]);
        Type::wrap(llvm!(core::LLVMGetGEPSourceElementType(self.raw)))
    }

    /// What a `getelementptr` of one pointer adds to it: bytes for the struct fields it enters,
    /// and its other indices, which are signed, each with the bytes that one step takes.
    pub fn element_offsets(self, layout: crate::Layout) -> (u64, Vec<(Self, u64)>) {
        use crate::TypeKind::{Array, Struct, Vector};
        let (mut constant, mut scaled, mut ty) = (0u64, Vec::new(), self.source_element_type());
        for (position, index) in self.operands().into_iter().skip(1).enumerate() {
            match ty.kind() {
                _ if position == 0 => {}
                Struct(fields) => {
                    let field = index.as_unsigned().unwrap_or(0) as usize;
                    constant = constant.wrapping_add(layout.field_offset(ty, field));
                    ty = fields[field];
                    continue;
                }
                Array(element, _) | Vector(element, _) => ty = element,
                _ => {}
            }
            scaled.push((index, layout.size(ty)));
        }
        (constant, scaled)
    }

    /// Whether a `getelementptr` is `inbounds`.
    pub fn is_in_bounds(self) -> bool {
        self.expect(&[Opcode::GetElementPtr]);
        llvm!(core::LLVMIsInBounds(self.raw)) != 0
    }

    /// The type that an `alloca` holds.
    pub fn allocated_type(self) -> Type<'ctx> {
        self.expect(&[Opcode::Alloca]);
        Type::wrap(llvm!(core::LLVMGetAllocatedType(self.raw)))
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        self.expect(&[Opcode::ExtractValue, Opcode::InsertValue]);
        let (start, count) = (
            llvm!(core::LLVMGetIndices(self.raw)),
            llvm!(core::LLVMGetNumIndices(self.raw)),
        );
        // SAFETY: LLVM returned this array and its length, and these instructions have one or more indices.
        unsafe { std::slice::from_raw_parts(start, count as usize) }.to_vec()
    }

    const ACCESSES: [Opcode; 4] = [
        Opcode::Load,
        Opcode::Store,
        Opcode::AtomicRMW,
        Opcode::AtomicCmpXchg,
    ];

    /// For a load, store or atomic operation: the index of its pointer operand and the type in memory.
    pub fn memory_operand(self) -> Option<(usize, Type<'ctx>)> {
        match self.opcode()? {
            Opcode::Load => Some((0, self.ty())),
            Opcode::Store => Some((1, self.operand(0).ty())),
            Opcode::AtomicRMW | Opcode::AtomicCmpXchg => Some((0, self.operand(1).ty())),
            _ => None,
        }
    }

    fn expect_aligned(self) {
        assert!(
            self.as_global().is_some()
                || self.is(Opcode::Alloca)
                || self.memory_operand().is_some()
        );
    }

    /// The alignment of a global, an `alloca` or a memory access. A global's may be 0.
    pub fn alignment(self) -> u32 {
        self.expect_aligned();
        llvm!(core::LLVMGetAlignment(self.raw))
    }

    /// Sets the alignment of a global, an `alloca` or a memory access.
    pub fn set_alignment(self, bytes: u32) {
        self.expect_aligned();
        assert!(bytes.is_power_of_two());
        llvm!(core::LLVMSetAlignment(self.raw, bytes));
    }

    /// Whether it is a volatile memory access.
    pub fn is_volatile(self) -> bool {
        self.memory_operand().is_some() && llvm!(core::LLVMGetVolatile(self.raw)) != 0
    }

    /// Makes a memory access volatile or not.
    pub fn set_volatile(self, volatile: bool) {
        self.expect(&Self::ACCESSES);
        llvm!(core::LLVMSetVolatile(self.raw, volatile.into()));
    }

    /// Whether it is an atomic access or a fence.
    pub fn is_atomic(self) -> bool {
        self.is_instruction() && llvm!(core::LLVMIsAtomic(self.raw)) != 0
    }

    /// Sets the ordering of a load, store, `atomicrmw` or fence.
    pub fn set_ordering(self, ordering: AtomicOrdering) {
        self.expect(&[
            Opcode::Load,
            Opcode::Store,
            Opcode::AtomicRMW,
            Opcode::Fence,
        ]);
        llvm!(core::LLVMSetOrdering(self.raw, ordering.into()));
    }

    /// What an `atomicrmw` computes.
    pub fn atomic_operation(self) -> AtomicRMWBinOp {
        self.expect(&[Opcode::AtomicRMW]);
        llvm!(core::LLVMGetAtomicRMWBinOp(self.raw)).into()
    }

    /// Sets the scope of an atomic access or a fence. The empty name is the whole system.
    pub fn set_sync_scope(self, name: &str) {
        assert!(self.is_atomic());
        let scope = llvm!(core::LLVMGetSyncScopeID(
            self.ir().raw,
            name.as_ptr().cast(),
            name.len()
        ));
        llvm!(core::LLVMSetAtomicSyncScopeID(self.raw, scope));
    }

    /// Whether an atomic access or a fence has the scope of this name.
    pub fn has_sync_scope(self, name: &str) -> bool {
        assert!(self.is_atomic());
        let scope = llvm!(core::LLVMGetSyncScopeID(
            self.ir().raw,
            name.as_ptr().cast(),
            name.len()
        ));
        llvm!(core::LLVMGetAtomicSyncScopeID(self.raw)) == scope
    }

    /// The ordering of an atomic access or a fence. For a `cmpxchg`, that of its success.
    pub fn ordering(self) -> AtomicOrdering {
        assert!(self.is_atomic());
        if self.is(Opcode::AtomicCmpXchg) {
            llvm!(core::LLVMGetCmpXchgSuccessOrdering(self.raw)).into()
        } else {
            llvm!(core::LLVMGetOrdering(self.raw)).into()
        }
    }

    /// The ordering of a `cmpxchg` that fails.
    #[doc(hidden)]
    pub fn failure_ordering(self) -> AtomicOrdering {
        self.expect(&[Opcode::AtomicCmpXchg]);
        llvm!(core::LLVMGetCmpXchgFailureOrdering(self.raw)).into()
    }

    fn can_wrap(self) -> bool {
        self.is_instruction()
            && matches!(
                self.opcode(),
                Some(Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl)
            )
    }

    /// Whether it is arithmetic marked `nsw`.
    pub fn has_no_signed_wrap(self) -> bool {
        self.can_wrap() && llvm!(core::LLVMGetNSW(self.raw)) != 0
    }

    /// Whether it is arithmetic marked `nuw`.
    pub fn has_no_unsigned_wrap(self) -> bool {
        self.can_wrap() && llvm!(core::LLVMGetNUW(self.raw)) != 0
    }

    /// Sets `nsw` and `nuw`, if this is arithmetic that can have them.
    pub fn set_no_wrap(self, signed: bool, unsigned: bool) {
        if self.can_wrap() {
            llvm!(core::LLVMSetNSW(self.raw, signed.into()));
            llvm!(core::LLVMSetNUW(self.raw, unsigned.into()));
        }
    }

    /// Promises that a division leaves no remainder, if this is one.
    pub fn set_exact(self) {
        if self.is_instruction() && matches!(self.opcode(), Some(Opcode::SDiv | Opcode::UDiv)) {
            llvm!(core::LLVMSetExact(self.raw, 1));
        }
    }

    /// Whether it is an `or` whose operands share no bit.
    pub fn is_disjoint(self) -> bool {
        self.is_instruction()
            && self.is(Opcode::Or)
            && llvm!(core::LLVMGetIsDisjoint(self.raw)) != 0
    }

    /// The fast-math flags, if this is an instruction that can have them.
    pub fn fast_math(self) -> Option<FastMath> {
        (self.is_instruction() && llvm!(core::LLVMCanValueUseFastMathFlags(self.raw)) != 0)
            .then(|| FastMath(llvm!(core::LLVMGetFastMathFlags(self.raw))))
    }

    /// Replaces the fast-math flags, if this is an instruction that can have them.
    pub fn set_fast_math(self, flags: FastMath) {
        unsafe extern "C" {
            // `LLVMSetFastMathFlags` only adds flags, so call
            // `llvm::Instruction::copyFastMathFlags(FastMathFlags)`.
            #[link_name = "_ZN4llvm11Instruction17copyFastMathFlagsENS_13FastMathFlagsE"]
            fn copy_flags(instruction: inkwell::llvm_sys::prelude::LLVMValueRef, flags: u32);
        }
        if self.fast_math().is_some() {
            // SAFETY: the C handle is the C++ object, `this` goes first, and `FastMathFlags` is one
            // `unsigned` with the C API's bits, passed in a register.
            unsafe { copy_flags(self.raw, flags.0) }
        }
    }

    /// Where an instruction came from, if there is debug information.
    pub fn source_line(self) -> Option<SourceLine> {
        assert!(self.is_instruction());
        let line = llvm!(core::LLVMGetDebugLocLine(self.raw));
        let mut length = 0;
        let start = llvm!(core::LLVMGetDebugLocFilename(self.raw, &mut length));
        (line != 0).then(|| SourceLine {
            file: text::borrowed(start, length as usize),
            line,
        })
    }
}
