//! Second names for functions and variables.

use std::iter::successors;

use crate::{Linkage, Module, Value};

/// A symbol that stands for another one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alias<'ctx>(Value<'ctx>);

impl<'ctx> Module<'ctx> {
    /// Its aliases, in order.
    pub fn aliases(&self) -> Vec<Alias<'ctx>> {
        let first = Value::nullable(llvm!(core::LLVMGetFirstGlobalAlias(self.raw())));
        successors(first, |alias| {
            Value::nullable(llvm!(core::LLVMGetNextGlobalAlias(alias.raw)))
        })
        .map(Alias)
        .collect()
    }
}

impl<'ctx> Alias<'ctx> {
    /// The symbol itself.
    pub fn value(self) -> Value<'ctx> {
        self.0
    }

    /// What it stands for.
    pub fn aliasee(self) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMAliasGetAliasee(self.0.raw)))
    }

    /// Its linkage.
    pub fn linkage(self) -> Linkage {
        llvm!(core::LLVMGetLinkage(self.0.raw)).into()
    }

    /// Sets its linkage.
    pub fn set_linkage(self, linkage: Linkage) {
        llvm!(core::LLVMSetLinkage(self.0.raw, linkage.into()));
    }

    /// Makes its users use what it stands for, and deletes it.
    pub fn dissolve(self) {
        unsafe extern "C" {
            // The C API has no way to do this, so call `llvm::GlobalAlias::eraseFromParent()`.
            #[link_name = "_ZN4llvm11GlobalAlias15eraseFromParentEv"]
            fn erase_from_parent(alias: inkwell::llvm_sys::prelude::LLVMValueRef);
        }
        self.0.replace_uses_with(self.aliasee());
        // SAFETY: the C handle is the C++ object, and the Itanium ABI passes `this` first.
        unsafe { erase_from_parent(self.0.raw) }
    }
}
