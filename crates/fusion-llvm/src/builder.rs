//! Making instructions. Operations on constants fold to constants.

use std::ffi::{CStr, c_char};

use inkwell::llvm_sys::prelude::LLVMBuilderRef;

use crate::value::raw_values;
use crate::{
    AtomicOrdering, AtomicRMWBinOp, Block, FloatPredicate, Function, IntPredicate, Ir, Module,
    Opcode, Type, Value,
};

const UNNAMED: *const c_char = CStr::as_ptr(c"");

/// A position in a function at which instructions are inserted.
pub struct Builder<'m, 'ctx> {
    pub(crate) raw: LLVMBuilderRef,
    module: &'m Module<'ctx>,
}

impl<'ctx> Module<'ctx> {
    /// A builder at the end of a block.
    pub fn build_at_end(&self, block: Block<'ctx>) -> Builder<'_, 'ctx> {
        let builder = Builder {
            raw: llvm!(core::LLVMCreateBuilderInContext(self.ir().raw)),
            module: self,
        };
        builder.move_to_end(block);
        builder
    }

    /// A builder just before an instruction, whose debug location new instructions get.
    pub fn build_before(&self, instruction: Value<'ctx>) -> Builder<'_, 'ctx> {
        let builder = self.build_at_end(instruction.block());
        builder.move_before(instruction);
        builder
    }

    /// A builder at the very start of a block.
    pub fn build_at_start(&self, block: Block<'ctx>) -> Builder<'_, 'ctx> {
        block.first().map_or_else(
            || self.build_at_end(block),
            |first| self.build_before(first),
        )
    }
}

impl Drop for Builder<'_, '_> {
    fn drop(&mut self) {
        llvm!(core::LLVMDisposeBuilder(self.raw));
    }
}

impl<'m, 'ctx> Builder<'m, 'ctx> {
    /// The module it builds in.
    pub fn module(&self) -> &'m Module<'ctx> {
        self.module
    }

    /// Where types and constants come from.
    pub fn ir(&self) -> Ir<'ctx> {
        self.module.ir()
    }

    /// The block it builds in.
    pub fn block(&self) -> Block<'ctx> {
        Block::wrap(llvm!(core::LLVMGetInsertBlock(self.raw)))
    }

    /// Goes to the end of a block.
    pub fn move_to_end(&self, block: Block<'ctx>) {
        llvm!(core::LLVMPositionBuilderAtEnd(self.raw, block.raw));
    }

    /// Goes just before an instruction, and takes its debug location.
    pub fn move_before(&self, instruction: Value<'ctx>) {
        assert!(instruction.is_instruction());
        llvm!(core::LLVMPositionBuilderBefore(self.raw, instruction.raw));
        llvm!(core::LLVMSetCurrentDebugLocation2(
            self.raw,
            inkwell::llvm_sys::debuginfo::LLVMInstructionGetDebugLoc(instruction.raw)
        ));
    }

    /// Any operation on two values of one type.
    pub fn binary(&self, opcode: Opcode, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        assert_eq!(left.ty(), right.ty());
        Value::wrap(llvm!(core::LLVMBuildBinOp(
            self.raw,
            opcode.into(),
            left.raw,
            right.raw,
            UNNAMED
        )))
    }

    /// `add`
    pub fn add(&self, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        self.binary(Opcode::Add, left, right)
    }
    /// `sub`
    pub fn sub(&self, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        self.binary(Opcode::Sub, left, right)
    }
    /// `mul`
    pub fn mul(&self, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        self.binary(Opcode::Mul, left, right)
    }
    /// `and`
    pub fn and(&self, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        self.binary(Opcode::And, left, right)
    }
    /// `fneg`
    pub fn negate_float(&self, value: Value<'ctx>) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildFNeg(self.raw, value.raw, UNNAMED)))
    }

    /// `freeze`
    pub fn freeze(&self, value: Value<'ctx>) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildFreeze(self.raw, value.raw, UNNAMED)))
    }

    /// `icmp`
    pub fn compare(
        &self,
        predicate: IntPredicate,
        left: Value<'ctx>,
        right: Value<'ctx>,
    ) -> Value<'ctx> {
        assert_eq!(left.ty(), right.ty());
        Value::wrap(llvm!(core::LLVMBuildICmp(
            self.raw,
            predicate.into(),
            left.raw,
            right.raw,
            UNNAMED
        )))
    }

    /// `fcmp`
    pub fn compare_floats(
        &self,
        predicate: FloatPredicate,
        left: Value<'ctx>,
        right: Value<'ctx>,
    ) -> Value<'ctx> {
        assert_eq!(left.ty(), right.ty());
        Value::wrap(llvm!(core::LLVMBuildFCmp(
            self.raw,
            predicate.into(),
            left.raw,
            right.raw,
            UNNAMED
        )))
    }

    /// `select`
    pub fn select(
        &self,
        condition: Value<'ctx>,
        then: Value<'ctx>,
        otherwise: Value<'ctx>,
    ) -> Value<'ctx> {
        assert_eq!(then.ty(), otherwise.ty());
        Value::wrap(llvm!(core::LLVMBuildSelect(
            self.raw,
            condition.raw,
            then.raw,
            otherwise.raw,
            UNNAMED
        )))
    }

    /// Any conversion. A value that has the type already is returned as it is.
    pub fn cast(&self, opcode: Opcode, value: Value<'ctx>, to: Type<'ctx>) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildCast(
            self.raw,
            opcode.into(),
            value.raw,
            to.raw,
            UNNAMED
        )))
    }

    /// Truncates or zero-extends an integer.
    pub fn resize(&self, value: Value<'ctx>, to: Type<'ctx>) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildIntCast2(
            self.raw, value.raw, to.raw, 0, UNNAMED
        )))
    }

    /// Truncates or sign-extends an integer.
    pub fn resize_signed(&self, value: Value<'ctx>, to: Type<'ctx>) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildIntCast2(
            self.raw, value.raw, to.raw, 1, UNNAMED
        )))
    }

    /// A pointer in another address space.
    pub fn to_space(&self, pointer: Value<'ctx>, space: u32) -> Value<'ctx> {
        self.cast(Opcode::AddrSpaceCast, pointer, self.ir().pointer(space))
    }

    /// `alloca`, in the address space that the data layout gives it.
    pub fn alloca(&self, ty: Type<'ctx>, alignment: u32) -> Value<'ctx> {
        let slot = Value::wrap(llvm!(core::LLVMBuildAlloca(self.raw, ty.raw, UNNAMED)));
        slot.set_alignment(alignment);
        slot
    }

    /// `alloca i8, i64 bytes`
    pub fn alloca_bytes(&self, bytes: u64, alignment: u32) -> Value<'ctx> {
        let slot = self.alloca(self.ir().int(8), alignment);
        slot.set_operand(0, self.ir().i64(bytes));
        slot
    }

    /// `load`
    pub fn load(&self, ty: Type<'ctx>, pointer: Value<'ctx>, alignment: u32) -> Value<'ctx> {
        let load = Value::wrap(llvm!(core::LLVMBuildLoad2(
            self.raw,
            ty.raw,
            pointer.raw,
            UNNAMED
        )));
        load.set_alignment(alignment);
        load
    }

    /// `store`
    pub fn store(&self, value: Value<'ctx>, pointer: Value<'ctx>, alignment: u32) -> Value<'ctx> {
        let store = Value::wrap(llvm!(core::LLVMBuildStore(
            self.raw,
            value.raw,
            pointer.raw
        )));
        store.set_alignment(alignment);
        store
    }

    /// `getelementptr`
    pub fn element_pointer(
        &self,
        ty: Type<'ctx>,
        pointer: Value<'ctx>,
        indices: &[Value<'ctx>],
        in_bounds: bool,
    ) -> Value<'ctx> {
        let mut raw = raw_values(indices);
        let (start, count) = (raw.as_mut_ptr(), raw.len() as u32);
        Value::wrap(if in_bounds {
            llvm!(core::LLVMBuildInBoundsGEP2(
                self.raw,
                ty.raw,
                pointer.raw,
                start,
                count,
                UNNAMED
            ))
        } else {
            llvm!(core::LLVMBuildGEP2(
                self.raw,
                ty.raw,
                pointer.raw,
                start,
                count,
                UNNAMED
            ))
        })
    }

    /// A pointer moved by a number of bytes, with no promise about bounds.
    pub fn byte_offset(&self, pointer: Value<'ctx>, bytes: Value<'ctx>) -> Value<'ctx> {
        if bytes.is_zero() {
            pointer
        } else {
            self.element_pointer(self.ir().int(8), pointer, &[bytes], false)
        }
    }

    /// A direct call, with the callee's calling convention.
    pub fn call(&self, callee: Function<'ctx>, arguments: &[Value<'ctx>]) -> Value<'ctx> {
        let mut raw = raw_values(arguments);
        let call = Value::wrap(llvm!(core::LLVMBuildCall2(
            self.raw,
            callee.ty().raw,
            callee.value().raw,
            raw.as_mut_ptr(),
            raw.len() as u32,
            UNNAMED
        )));
        call.set_call_convention(callee.convention());
        call
    }

    /// A call of one of LLVM's intrinsics.
    pub fn call_intrinsic(
        &self,
        name: &str,
        overloads: &[Type<'ctx>],
        arguments: &[Value<'ctx>],
    ) -> Value<'ctx> {
        self.call(self.module.intrinsic(name, overloads), arguments)
    }

    /// A phi with no edges yet.
    pub fn phi(&self, ty: Type<'ctx>) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildPhi(self.raw, ty.raw, UNNAMED)))
    }

    /// `extractelement`
    pub fn extract_lane(&self, vector: Value<'ctx>, lane: Value<'ctx>) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildExtractElement(
            self.raw, vector.raw, lane.raw, UNNAMED
        )))
    }

    /// `insertelement`
    pub fn insert_lane(
        &self,
        vector: Value<'ctx>,
        value: Value<'ctx>,
        lane: Value<'ctx>,
    ) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildInsertElement(
            self.raw, vector.raw, value.raw, lane.raw, UNNAMED
        )))
    }

    /// `shufflevector`. The lanes of `right` are numbered after those of `left`.
    pub fn shuffle(&self, left: Value<'ctx>, right: Value<'ctx>, lanes: &[u32]) -> Value<'ctx> {
        let (ir, count) = (self.ir(), lanes.len() as u32);
        let lanes: Vec<_> = lanes.iter().map(|&lane| ir.i32(lane)).collect();
        let mask = ir.int(32).vector(count).aggregate(&lanes);
        Value::wrap(llvm!(core::LLVMBuildShuffleVector(
            self.raw, left.raw, right.raw, mask.raw, UNNAMED
        )))
    }

    /// `extractvalue`
    pub fn extract_field(&self, aggregate: Value<'ctx>, field: u32) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildExtractValue(
            self.raw,
            aggregate.raw,
            field,
            UNNAMED
        )))
    }

    /// `insertvalue`
    pub fn insert_field(
        &self,
        aggregate: Value<'ctx>,
        value: Value<'ctx>,
        field: u32,
    ) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildInsertValue(
            self.raw,
            aggregate.raw,
            value.raw,
            field,
            UNNAMED
        )))
    }

    /// `atomicrmw`, system-wide until [`Value::set_sync_scope`] narrows it.
    pub fn atomic_update(
        &self,
        operation: AtomicRMWBinOp,
        pointer: Value<'ctx>,
        value: Value<'ctx>,
        ordering: AtomicOrdering,
    ) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildAtomicRMW(
            self.raw,
            operation.into(),
            pointer.raw,
            value.raw,
            ordering.into(),
            0
        )))
    }

    /// `cmpxchg`, relaxed when it fails. It gives the old value and whether it was replaced.
    pub fn compare_exchange(
        &self,
        pointer: Value<'ctx>,
        expected: Value<'ctx>,
        new: Value<'ctx>,
        ordering: AtomicOrdering,
    ) -> Value<'ctx> {
        let failure = AtomicOrdering::Monotonic.into();
        Value::wrap(llvm!(core::LLVMBuildAtomicCmpXchg(
            self.raw,
            pointer.raw,
            expected.raw,
            new.raw,
            ordering.into(),
            failure,
            0
        )))
    }

    /// `fence`. The empty scope is the whole system.
    pub fn fence(&self, ordering: AtomicOrdering, scope: &str) -> Value<'ctx> {
        let fence = Value::wrap(llvm!(core::LLVMBuildFence(
            self.raw,
            ordering.into(),
            0,
            UNNAMED
        )));
        fence.set_sync_scope(scope);
        fence
    }

    /// `br`
    pub fn jump(&self, to: Block<'ctx>) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildBr(self.raw, to.raw)))
    }

    /// A conditional `br`.
    pub fn branch(
        &self,
        condition: Value<'ctx>,
        then: Block<'ctx>,
        otherwise: Block<'ctx>,
    ) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildCondBr(
            self.raw,
            condition.raw,
            then.raw,
            otherwise.raw
        )))
    }

    /// `switch`, with a constant for each case.
    pub fn switch(
        &self,
        selector: Value<'ctx>,
        otherwise: Block<'ctx>,
        cases: &[(Value<'ctx>, Block<'ctx>)],
    ) -> Value<'ctx> {
        let switch = llvm!(core::LLVMBuildSwitch(
            self.raw,
            selector.raw,
            otherwise.raw,
            0
        ));
        for (constant, block) in cases {
            assert!(constant.as_unsigned().is_some() && constant.ty() == selector.ty());
            llvm!(core::LLVMAddCase(switch, constant.raw, block.raw));
        }
        Value::wrap(switch)
    }

    /// `ret`
    pub fn ret(&self, value: Option<Value<'ctx>>) -> Value<'ctx> {
        Value::wrap(match value {
            Some(value) => llvm!(core::LLVMBuildRet(self.raw, value.raw)),
            None => llvm!(core::LLVMBuildRetVoid(self.raw)),
        })
    }

    /// `unreachable`
    pub fn unreachable(&self) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMBuildUnreachable(self.raw)))
    }

    /// A copy of an instruction, with the same operands, flags and metadata.
    pub fn copy(&self, instruction: Value<'ctx>) -> Value<'ctx> {
        assert!(instruction.is_instruction());
        let copy = Value::wrap(llvm!(core::LLVMInstructionClone(instruction.raw)));
        llvm!(core::LLVMInsertIntoBuilder(self.raw, copy.raw));
        copy.set_name(&instruction.name());
        copy
    }
}
