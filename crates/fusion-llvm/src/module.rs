//! Modules and their global variables.

use std::iter::successors;
use std::marker::PhantomData;
use std::ptr::null_mut;

use inkwell::llvm_sys::analysis::LLVMVerifierFailureAction;
use inkwell::llvm_sys::prelude::{LLVMMemoryBufferRef, LLVMModuleRef};

use crate::types::raw_types;
use crate::{Context, Error, Function, Ir, Layout, Linkage, Type, Value, text};

/// A module of functions and globals.
pub struct Module<'ctx> {
    raw: LLVMModuleRef,
    context: &'ctx Context,
}

impl<'ctx> Module<'ctx> {
    /// An empty module.
    pub fn new(context: &'ctx Context, name: &str) -> Self {
        Self::own(
            context,
            llvm!(core::LLVMModuleCreateWithNameInContext(
                text::c_string(name).as_ptr(),
                context.raw()
            )),
        )
    }

    /// Reads IR text or bitcode, and verifies it. `name` appears in messages.
    ///
    /// Corrupt bitcode can abort inside LLVM, so let a child process read foreign bitcode first.
    pub fn parse(context: &'ctx Context, name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let name = text::c_string(name);
        let buffer = llvm!(core::LLVMCreateMemoryBufferWithMemoryRangeCopy(
            bytes.as_ptr().cast(),
            bytes.len(),
            name.as_ptr()
        ));
        let (mut raw, mut message) = (null_mut(), null_mut());
        let failed = llvm!(ir_reader::LLVMParseIRInContext2(
            context.raw(),
            buffer,
            &mut raw,
            &mut message
        )) != 0;
        llvm!(core::LLVMDisposeMemoryBuffer(buffer));
        let errors = context.take_errors();
        if failed {
            return Err(Error::Parse(text::message(message).trim_end().to_owned()));
        }
        let module = Self::own(context, raw);
        errors.map_or_else(|| module.verify(), |errors| Err(Error::Parse(errors)))?;
        match module.scalable_vector() {
            Some(ty) => Err(Error::Parse(format!(
                "it has the scalable vector type `{ty}`, which no GPU has"
            ))),
            None => Ok(module),
        }
    }

    /// Opens a trusted bitcode library. A function's body is read only if [`Module::link`] takes
    /// it, and nothing else may look inside one.
    pub fn open_library(context: &'ctx Context, path: &std::path::Path) -> Result<Self, Error> {
        let failure = |why: String| Error::Parse(format!("{}: {why}", path.display()));
        let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())
            .map_err(|error| failure(error.to_string()))?;
        let (mut buffer, mut message) = (null_mut(), null_mut());
        if llvm!(core::LLVMCreateMemoryBufferWithContentsOfFile(
            name.as_ptr(),
            &mut buffer,
            &mut message
        )) != 0
        {
            return Err(failure(text::message(message)));
        }
        Self::open_buffer(context, buffer).map_err(failure)
    }

    /// Like [`Module::open_library`], for trusted bitcode in memory.
    #[doc(hidden)]
    pub fn open_bitcode(context: &'ctx Context, bytes: &[u8]) -> Result<Self, Error> {
        let buffer = llvm!(core::LLVMCreateMemoryBufferWithMemoryRangeCopy(
            bytes.as_ptr().cast(),
            bytes.len(),
            c"bitcode".as_ptr()
        ));
        Self::open_buffer(context, buffer).map_err(Error::Parse)
    }

    fn open_buffer(context: &'ctx Context, buffer: LLVMMemoryBufferRef) -> Result<Self, String> {
        let mut raw = null_mut();
        // On success the module owns the buffer.
        if llvm!(bit_reader::LLVMGetBitcodeModuleInContext2(
            context.raw(),
            buffer,
            &mut raw
        )) != 0
        {
            llvm!(core::LLVMDisposeMemoryBuffer(buffer));
            return Err(context.take_errors().unwrap_or_default());
        }
        Ok(Self::own(context, raw))
    }

    fn own(context: &'ctx Context, raw: LLVMModuleRef) -> Self {
        Self { raw, context }
    }

    pub(crate) fn raw(&self) -> LLVMModuleRef {
        self.raw
    }

    /// Hands the module over to LLVM.
    pub(crate) fn into_raw(self) -> LLVMModuleRef {
        let raw = self.raw();
        std::mem::forget(self);
        raw
    }

    /// The context that owns it.
    pub fn context(&self) -> &'ctx Context {
        self.context
    }

    /// Where types and constants come from.
    pub fn ir(&self) -> Ir<'ctx> {
        self.context.ir()
    }

    /// A copy in the same context.
    pub fn duplicate(&self) -> Self {
        Self::own(self.context, llvm!(core::LLVMCloneModule(self.raw())))
    }

    /// Checks LLVM's rules.
    pub fn verify(&self) -> Result<(), Error> {
        let mut message = null_mut();
        let failed = llvm!(analysis::LLVMVerifyModule(
            self.raw(),
            LLVMVerifierFailureAction::LLVMReturnStatusAction,
            &mut message
        )) != 0;
        let message = text::message(message);
        if failed {
            Err(Error::Invalid(message.trim_end().to_owned()))
        } else {
            Ok(())
        }
    }

    /// Moves `other` into this module. Handles into `other` end here.
    pub fn link(&self, other: Self) -> Result<(), Error> {
        let failed = llvm!(linker::LLVMLinkModules2(self.raw(), other.into_raw())) != 0;
        match self.context.take_errors() {
            None if !failed => Ok(()),
            errors => Err(Error::Link(errors.unwrap_or_default())),
        }
    }

    /// The module as bitcode.
    pub fn to_bitcode(&self) -> Vec<u8> {
        take_buffer(llvm!(bit_writer::LLVMWriteBitcodeToMemoryBuffer(
            self.raw()
        )))
    }

    /// Sets the names that the printed module starts with.
    pub fn set_name(&self, name: &str) {
        llvm!(core::LLVMSetModuleIdentifier(
            self.raw(),
            name.as_ptr().cast(),
            name.len()
        ));
        llvm!(core::LLVMSetSourceFileName(
            self.raw(),
            name.as_ptr().cast(),
            name.len()
        ));
    }

    /// Its target triple.
    pub fn triple(&self) -> String {
        text::terminated(llvm!(core::LLVMGetTarget(self.raw())))
    }

    /// Sets its target triple.
    pub fn set_triple(&self, triple: &str) {
        llvm!(core::LLVMSetTarget(
            self.raw(),
            text::c_string(triple).as_ptr()
        ));
    }

    /// The sizes and alignments of types.
    pub fn layout(&self) -> Layout<'ctx> {
        Layout {
            raw: llvm!(target::LLVMGetModuleDataLayout(self.raw())),
            context: PhantomData,
        }
    }

    /// Removes all debug information.
    pub fn strip_debug_info(&self) {
        llvm!(debuginfo::LLVMStripModuleDebugInfo(self.raw()));
    }

    /// Its functions, in order.
    pub fn functions(&self) -> Vec<Function<'ctx>> {
        let first = Value::nullable(llvm!(core::LLVMGetFirstFunction(self.raw())));
        successors(first, |function| {
            Value::nullable(llvm!(core::LLVMGetNextFunction(function.raw)))
        })
        .map(Function)
        .collect()
    }

    /// Its functions that have a body.
    pub fn definitions(&self) -> Vec<Function<'ctx>> {
        self.functions()
            .into_iter()
            .filter(|function| !function.is_declaration())
            .collect()
    }

    /// The function with this symbol.
    pub fn function(&self, name: &str) -> Option<Function<'ctx>> {
        Value::nullable(llvm!(core::LLVMGetNamedFunctionWithLength(
            self.raw(),
            name.as_ptr().cast(),
            name.len()
        )))
        .map(Function)
    }

    /// Adds an external function with no body yet. LLVM adds a number if the name is taken.
    pub fn add_function(&self, name: &str, ty: Type<'ctx>) -> Function<'ctx> {
        assert!(matches!(ty.kind(), crate::TypeKind::Function(..)));
        Function(Value::wrap(llvm!(core::LLVMAddFunction(
            self.raw(),
            text::c_string(name).as_ptr(),
            ty.raw
        ))))
    }

    /// The function with this symbol, which is declared with `ty` if it is not there.
    pub fn declare(&self, name: &str, ty: Type<'ctx>) -> Function<'ctx> {
        self.function(name)
            .unwrap_or_else(|| self.add_function(name, ty))
    }

    /// Declares one of LLVM's intrinsics, such as `llvm.fma`, for the types it is overloaded on.
    pub fn intrinsic(&self, name: &str, overloads: &[Type<'ctx>]) -> Function<'ctx> {
        let id = llvm!(core::LLVMLookupIntrinsicID(
            name.as_ptr().cast(),
            name.len()
        ));
        assert_ne!(id, 0, "LLVM has no intrinsic `{name}`");
        let mut types = raw_types(overloads);
        Function(Value::wrap(llvm!(core::LLVMGetIntrinsicDeclaration(
            self.raw(),
            id,
            types.as_mut_ptr(),
            types.len()
        ))))
    }

    /// Its global variables, in order.
    pub fn globals(&self) -> Vec<Global<'ctx>> {
        let first = Value::nullable(llvm!(core::LLVMGetFirstGlobal(self.raw())));
        successors(first, |global| {
            Value::nullable(llvm!(core::LLVMGetNextGlobal(global.raw)))
        })
        .map(Global)
        .collect()
    }

    /// The global variable with this symbol.
    pub fn global(&self, name: &str) -> Option<Global<'ctx>> {
        Value::nullable(llvm!(core::LLVMGetNamedGlobalWithLength(
            self.raw(),
            name.as_ptr().cast(),
            name.len()
        )))
        .map(Global)
    }

    /// Adds an external variable with no initializer yet.
    pub fn add_global(&self, name: &str, ty: Type<'ctx>, space: u32) -> Global<'ctx> {
        Global(Value::wrap(llvm!(core::LLVMAddGlobalInAddressSpace(
            self.raw(),
            ty.raw,
            text::c_string(name).as_ptr(),
            space
        ))))
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        llvm!(core::LLVMDisposeModule(self.raw));
    }
}

impl std::fmt::Display for Module<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::message(llvm!(core::LLVMPrintModuleToString(
            self.raw()
        ))))
    }
}

/// Copies and frees a buffer that LLVM made for the caller.
pub(crate) fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    let bytes = text::borrowed_bytes(
        llvm!(core::LLVMGetBufferStart(buffer)),
        llvm!(core::LLVMGetBufferSize(buffer)),
    );
    llvm!(core::LLVMDisposeMemoryBuffer(buffer));
    bytes
}

impl Value<'_> {
    pub(crate) fn set_linkage(self, linkage: Linkage) {
        llvm!(core::LLVMSetLinkage(self.raw, linkage.into()));
        llvm!(comdat::LLVMSetComdat(self.raw, null_mut()));
    }
}

/// A global variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global<'ctx>(pub(crate) Value<'ctx>);

impl<'ctx> Global<'ctx> {
    /// Its address.
    pub fn value(self) -> Value<'ctx> {
        self.0
    }

    /// Its symbol.
    pub fn name(self) -> String {
        self.0.name()
    }

    /// The type it holds.
    pub fn content_type(self) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMGlobalGetValueType(self.0.raw)))
    }

    /// The address space it is in.
    pub fn address_space(self) -> u32 {
        llvm!(core::LLVMGetPointerAddressSpace(self.0.ty().raw))
    }

    /// What it starts with. A declaration has nothing.
    pub fn initializer(self) -> Option<Value<'ctx>> {
        Value::nullable(llvm!(core::LLVMGetInitializer(self.0.raw)))
    }

    /// Sets what it starts with.
    pub fn set_initializer(self, constant: Value<'ctx>) {
        assert!(constant.is_constant() && constant.ty() == self.content_type());
        llvm!(core::LLVMSetInitializer(self.0.raw, constant.raw));
    }

    /// Whether nothing may write it.
    pub fn is_constant(self) -> bool {
        llvm!(core::LLVMIsGlobalConstant(self.0.raw)) != 0
    }

    /// Whether a compiler may have taken its contents for granted: neither a kernel, the host nor a
    /// linker can change them.
    pub fn is_final(self) -> bool {
        self.is_constant()
            && llvm!(core::LLVMIsExternallyInitialized(self.0.raw)) == 0
            && self.linkage() != Linkage::WeakAny
    }

    /// Says whether nothing may write it.
    pub fn set_constant(self, constant: bool) {
        llvm!(core::LLVMSetGlobalConstant(self.0.raw, constant.into()));
    }

    /// Its linkage.
    pub fn linkage(self) -> Linkage {
        llvm!(core::LLVMGetLinkage(self.0.raw)).into()
    }

    /// Sets its linkage. It leaves its comdat, since it no longer links like the others in it.
    pub fn set_linkage(self, linkage: Linkage) {
        self.0.set_linkage(linkage);
    }

    /// Deletes it. Any remaining user gets `poison`.
    pub fn erase(self) {
        self.0.replace_uses_with(self.0.ty().poison());
        llvm!(core::LLVMDeleteGlobal(self.0.raw));
    }
}
