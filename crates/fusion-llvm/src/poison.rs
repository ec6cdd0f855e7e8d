//! The parts of an instruction that can make its result `poison`.

use inkwell::llvm_sys::prelude::LLVMValueRef;

use crate::{Opcode, Value};

// The C API has no way to reach all such flags, so these are `llvm::Instruction`'s own methods.
unsafe extern "C" {
    #[link_name = "_ZNK4llvm11Instruction24hasPoisonGeneratingFlagsEv"]
    fn has_flags(instruction: LLVMValueRef) -> bool;
    #[link_name = "_ZN4llvm11Instruction25dropPoisonGeneratingFlagsEv"]
    fn drop_flags(instruction: LLVMValueRef);
}

impl Value<'_> {
    /// Whether it is an instruction with a flag such as `nsw`, `exact`, `nneg` or `nnan`.
    pub fn has_poison_flags(self) -> bool {
        // SAFETY: the C handle is the C++ object, and the Itanium ABI passes `this` first.
        self.is_instruction() && unsafe { has_flags(self.raw) }
    }

    /// Removes an instruction's flags of that kind.
    pub fn drop_poison_flags(self) {
        assert!(self.is_instruction());
        // SAFETY: as above.
        unsafe { drop_flags(self.raw) }
    }

    /// The lane that each lane of a `shufflevector` takes, or `None` where it is poison.
    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        self.expect(&[Opcode::ShuffleVector]);
        (0..llvm!(core::LLVMGetNumMaskElements(self.raw)))
            .map(|lane| u32::try_from(llvm!(core::LLVMGetMaskValue(self.raw, lane))).ok())
            .collect()
    }
}
