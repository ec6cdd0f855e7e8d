//! Changing signatures, calls and named metadata in place, losing nothing that hangs on them.

use inkwell::llvm_sys::prelude::{LLVMMetadataRef, LLVMNamedMDNodeRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMDLLStorageClass, LLVMTailCallKind};

use crate::value::raw_values;
use crate::{Attribute, Context, Function, Global, Metadata, Module, Place, Type, Value, text};

// Methods that the C API lacks. A C handle is the C++ object, and the Itanium ABI passes `this` first.
unsafe extern "C" {
    #[link_name = "_ZN4llvm8Function18copyAttributesFromEPKS0_"]
    fn copy_function_attributes(to: LLVMValueRef, from: LLVMValueRef);
    #[link_name = "_ZN4llvm14GlobalVariable18copyAttributesFromEPKS0_"]
    fn copy_variable_attributes(to: LLVMValueRef, from: LLVMValueRef);
    #[link_name = "_ZN4llvm12GlobalObject12copyMetadataEPKS0_j"]
    fn copy_global_metadata(to: LLVMValueRef, from: LLVMValueRef, offset: u32);
    #[link_name = "_ZN4llvm5Value8takeNameEPS0_"]
    fn take_name(to: LLVMValueRef, from: LLVMValueRef);
    #[link_name = "_ZN4llvm11NamedMDNode10setOperandEjPNS_6MDNodeE"]
    fn set_named_operand(named: LLVMNamedMDNodeRef, index: u32, node: LLVMMetadataRef);
}

/// An argument of a call that replaces another.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'ctx> {
    /// The old call's argument at this position, with its attributes.
    Kept(usize),
    /// Another value.
    New(Value<'ctx>),
}

impl Context {
    /// Function attributes from their text, such as `nounwind memory(read)`. The encoding of
    /// `memory` changes between releases of LLVM, and its spelling does not.
    pub fn function_attributes(&self, spelling: &'static str) -> Vec<Attribute<'_>> {
        let source = format!("declare void @f() {spelling}");
        let module = Module::parse(self, "", source.as_bytes()).expect("well-spelled attributes");
        module.functions()[0].attributes(Place::Function).list()
    }
}

impl Function<'_> {
    /// Takes over another function's linkage, visibility, section and attributes, but no comdat.
    pub fn link_like(self, other: Self) {
        self.set_linkage(other.linkage());
        // SAFETY: both are live functions.
        unsafe { copy_function_attributes(self.0.raw, other.0.raw) }
    }

    /// Whether it is `dllexport`.
    pub fn is_dll_export(self) -> bool {
        llvm!(core::LLVMGetDLLStorageClass(self.0.raw))
            == LLVMDLLStorageClass::LLVMDLLExportStorageClass
    }
}

impl Value<'_> {
    /// Removes a call's `tail` marker.
    pub fn clear_tail_marker(self) {
        self.expect(&[crate::Opcode::Call]);
        llvm!(core::LLVMSetTailCall(self.raw, 0));
    }

    fn take_name_from(self, other: Self) {
        // SAFETY: both are live values.
        unsafe { take_name(self.raw, other.raw) }
    }
}

impl<'ctx> Module<'ctx> {
    /// Whether a function, variable or alias has this symbol.
    pub fn has_symbol(&self, name: &str) -> bool {
        let (start, length) = (name.as_ptr().cast(), name.len());
        self.function(name).is_some()
            || self.global(name).is_some()
            || !llvm!(core::LLVMGetNamedGlobalAlias(self.raw(), start, length)).is_null()
            || !llvm!(core::LLVMGetNamedGlobalIFunc(self.raw(), start, length)).is_null()
    }

    /// Adds an external variable that has the string attribute `key`.
    pub fn add_marked_global(&self, name: &str, ty: Type<'ctx>, key: &'static str) -> Global<'ctx> {
        // Only the parser can give a variable an attribute.
        let source = format!("@model = external global i8 \"{key}\"");
        let model = Module::parse(self.context(), "", source.as_bytes()).expect("a plain key");
        let global = self.add_global(name, ty, 0);
        // SAFETY: both are live variables, and attributes belong to the context that they share.
        unsafe { copy_variable_attributes(global.0.raw, model.globals()[0].0.raw) };
        global
    }

    /// Replaces one node of a module-level `!name`.
    pub fn replace_named_metadata(&self, name: &str, index: usize, node: Metadata<'ctx>) {
        let (start, length) = (name.as_ptr().cast(), name.len());
        let named = llvm!(core::LLVMGetNamedMetadata(self.raw(), start, length));
        let count = llvm!(core::LLVMGetNamedMetadataNumOperands(
            self.raw(),
            text::c_string(name).as_ptr()
        ));
        assert!(index < count as usize && node.operands().is_some());
        // SAFETY: the named node exists and is long enough, and `node` is a node.
        unsafe { set_named_operand(named, index as u32, node.raw) }
    }

    /// Replaces a call by a call of `callee`, which has the same result type. Its name, uses, debug
    /// location, attributes, flags, operand bundles and metadata carry over. `musttail` demands equal
    /// signatures, so it becomes `tail`.
    pub fn replace_call(
        &self,
        old: Value<'ctx>,
        callee: Function<'ctx>,
        arguments: &[Argument<'ctx>],
    ) -> Value<'ctx> {
        let old_arguments = old.arguments();
        let values: Vec<_> = arguments
            .iter()
            .map(|argument| match *argument {
                Argument::Kept(index) => old_arguments[index],
                Argument::New(value) => value,
            })
            .collect();
        let mut bundles: Vec<_> = (0..llvm!(core::LLVMGetNumOperandBundles(old.raw)))
            .map(|index| llvm!(core::LLVMGetOperandBundleAtIndex(old.raw, index)))
            .collect();
        let builder = self.build_before(old);
        let new = Value::wrap(llvm!(core::LLVMBuildCallWithOperandBundles(
            builder.raw,
            callee.ty().raw,
            callee.0.raw,
            raw_values(&values).as_mut_ptr(),
            values.len() as u32,
            bundles.as_mut_ptr(),
            bundles.len() as u32,
            c"".as_ptr()
        )));
        for bundle in bundles {
            llvm!(core::LLVMDisposeOperandBundle(bundle));
        }

        let convention = llvm!(core::LLVMGetInstructionCallConv(old.raw));
        llvm!(core::LLVMSetInstructionCallConv(new.raw, convention));
        let tail = match llvm!(core::LLVMGetTailCallKind(old.raw)) {
            LLVMTailCallKind::LLVMTailCallKindMustTail => LLVMTailCallKind::LLVMTailCallKindTail,
            kind => kind,
        };
        llvm!(core::LLVMSetTailCallKind(new.raw, tail));
        for place in [Place::Function, Place::Result] {
            new.call_attributes(place)
                .copy_from(old.call_attributes(place));
        }
        for (position, argument) in arguments.iter().enumerate() {
            if let Argument::Kept(index) = *argument {
                new.call_attributes(Place::Param(position))
                    .copy_from(old.call_attributes(Place::Param(index)));
            }
        }
        if let Some(flags) = old.fast_math() {
            new.set_fast_math(flags);
        }
        for (key, node) in old.all_metadata() {
            new.attach(key, Some(node));
        }
        new.take_name_from(old);
        old.replace_and_erase(new);
        new
    }

    /// Replaces a function by one at the end of the module that has `extra` parameters after its own.
    ///
    /// The body moves, so handles to its blocks and instructions stay valid. Everything that
    /// mentioned the function now mentions the new one; the caller mends the calls.
    pub fn recreate_function(&self, old: Function<'ctx>, extra: &[Type<'ctx>]) -> Function<'ctx> {
        let params = old.params();
        let ty = if extra.is_empty() {
            old.ty()
        } else {
            assert!(!old.ty().is_variadic());
            let own = params.iter().map(|param| param.ty());
            let types: Vec<_> = own.chain(extra.iter().copied()).collect();
            old.result_type().function(&types)
        };
        let new = self.succeed(old, ty);
        for (old, new) in params.into_iter().zip(new.params()) {
            new.take_name_from(old);
            old.replace_uses_with(new);
        }
        old.erase();
        new
    }

    /// Replaces a function by one at the end of the module in which each parameter has the given
    /// type, or with `None` is gone. The users of a parameter that goes or changes get `poison`.
    ///
    /// The body moves, as in [`Module::recreate_function`].
    pub fn retype_function(
        &self,
        old: Function<'ctx>,
        types: &[Option<Type<'ctx>>],
    ) -> Function<'ctx> {
        assert!(types.len() == old.params().len() && !old.ty().is_variadic());
        let kept: Vec<_> = types.iter().flatten().copied().collect();
        let new = self.succeed(old, old.result_type().function(&kept));
        for index in 0..types.len() {
            new.attributes(Place::Param(index)).retain(|_| false);
        }
        let mut successors = new.params().into_iter().enumerate();
        for (index, (param, ty)) in old.params().into_iter().zip(types).enumerate() {
            let mut stand_in = param.ty().poison();
            if let Some((position, successor)) = ty.and_then(|_| successors.next()) {
                successor.take_name_from(param);
                new.attributes(Place::Param(position))
                    .copy_from(old.attributes(Place::Param(index)));
                if successor.ty() == param.ty() {
                    stand_in = successor;
                }
            }
            param.replace_uses_with(stand_in);
        }
        old.erase();
        new
    }

    /// A new function that takes over the name, body, attributes, metadata and users of `old`.
    fn succeed(&self, old: Function<'ctx>, ty: Type<'ctx>) -> Function<'ctx> {
        let new = self.add_function_beside(old, ty);
        let (to, from) = (new.0.raw, old.0.raw);
        let comdat = llvm!(comdat::LLVMGetComdat(from));
        new.set_linkage(old.linkage());
        llvm!(comdat::LLVMSetComdat(to, comdat));
        // SAFETY: both are live functions.
        unsafe {
            copy_function_attributes(to, from);
            copy_global_metadata(to, from, 0);
        }
        new.0.take_name_from(old.0);
        for block in old.blocks() {
            llvm!(core::LLVMRemoveBasicBlockFromParent(block.raw));
            llvm!(core::LLVMAppendExistingBasicBlock(to, block.raw));
        }
        old.0.replace_uses_with(new.0);
        new
    }

    /// Adds an unnamed function in the address space of `other`.
    fn add_function_beside(&self, other: Function<'ctx>, ty: Type<'ctx>) -> Function<'ctx> {
        let function = self.add_function("", ty);
        if function.0.ty() == other.0.ty() {
            return function;
        }
        function.erase();
        // The C API takes a function's address space from the data layout alone.
        let space = llvm!(core::LLVMGetPointerAddressSpace(other.0.ty().raw));
        let layout = text::terminated(llvm!(core::LLVMGetDataLayoutStr(self.raw())));
        let set_layout = |layout: &str| {
            llvm!(core::LLVMSetDataLayout(
                self.raw(),
                text::c_string(layout).as_ptr()
            ));
        };
        set_layout(&format!("P{space}"));
        let function = self.add_function("", ty);
        set_layout(&layout);
        function
    }
}
