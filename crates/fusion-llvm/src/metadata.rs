//! Metadata on instructions, functions, globals and modules.
//!
//! The C API reads metadata by wrapping it as a value, which turns a node of one constant into
//! that constant. So a handle keeps the metadata itself, and wraps it only to read it.

use inkwell::llvm_sys::LLVMValueKind;
use inkwell::llvm_sys::debuginfo::LLVMMetadataKind;
use inkwell::llvm_sys::prelude::{LLVMMetadataRef, LLVMValueRef};

use crate::{Global, Ir, Module, Value, text};

/// A metadata node, string or wrapped constant.
#[derive(Clone, Copy)]
pub struct Metadata<'ctx> {
    pub(crate) raw: LLVMMetadataRef,
    ir: Ir<'ctx>,
}

/// The key under which metadata is attached, such as `tbaa`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MetadataKey(u32);

impl<'ctx> Ir<'ctx> {
    /// The key of this name.
    pub fn metadata_key(self, name: &str) -> MetadataKey {
        MetadataKey(llvm!(core::LLVMGetMDKindIDInContext(
            self.raw,
            name.as_ptr().cast(),
            name.len() as u32
        )))
    }

    /// `!"bytes"`
    pub fn metadata_string(self, bytes: impl AsRef<[u8]>) -> Metadata<'ctx> {
        let bytes = bytes.as_ref();
        self.metadata(llvm!(core::LLVMMDStringInContext2(
            self.raw,
            bytes.as_ptr().cast(),
            bytes.len()
        )))
    }

    /// `!{operands}`. `None` stands for `null`.
    pub fn metadata_node<M: Into<Option<Metadata<'ctx>>>>(
        self,
        operands: impl IntoIterator<Item = M>,
    ) -> Metadata<'ctx> {
        let mut raw: Vec<_> = operands
            .into_iter()
            .map(|operand| {
                operand
                    .into()
                    .map_or(std::ptr::null_mut(), |operand| operand.raw)
            })
            .collect();
        self.metadata(llvm!(core::LLVMMDNodeInContext2(
            self.raw,
            raw.as_mut_ptr(),
            raw.len()
        )))
    }

    fn metadata(self, raw: LLVMMetadataRef) -> Metadata<'ctx> {
        Metadata { raw, ir: self }
    }

    /// Unwraps an operand of a node, as the C API hands it out. A constant comes as itself, so a
    /// wrapped constant was a node of that constant.
    fn operand_metadata(self, raw: LLVMValueRef) -> Option<Metadata<'ctx>> {
        let value = Value::nullable(raw)?;
        let metadata = self.metadata(llvm!(core::LLVMValueAsMetadata(raw)));
        let wrapped =
            llvm!(core::LLVMGetValueKind(value.raw)) == LLVMValueKind::LLVMMetadataAsValueValueKind;
        Some(if wrapped && metadata.is_constant() {
            self.metadata_node([metadata])
        } else {
            metadata
        })
    }
}

impl<'ctx> Metadata<'ctx> {
    fn wrapped(self) -> LLVMValueRef {
        llvm!(core::LLVMMetadataAsValue(self.ir.raw, self.raw))
    }

    fn is_constant(self) -> bool {
        self.kind() == LLVMMetadataKind::LLVMConstantAsMetadataMetadataKind as u32
    }

    fn kind(self) -> u32 {
        unsafe extern "C" {
            // llvm-sys returns an enum that lacks some of LLVM's kinds, so take the plain number.
            fn LLVMGetMetadataKind(metadata: LLVMMetadataRef) -> u32;
        }
        // SAFETY: the handle is live, and the signature is LLVM's.
        unsafe { LLVMGetMetadataKind(self.raw) }
    }

    /// The bytes of a string.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        (self.kind() == LLVMMetadataKind::LLVMMDStringMetadataKind as u32).then(|| {
            let mut length = 0;
            let start = llvm!(core::LLVMGetMDString(self.wrapped(), &mut length));
            text::borrowed_bytes(start, length as usize)
        })
    }

    /// The text of a string.
    pub fn as_string(self) -> Option<String> {
        Some(String::from_utf8_lossy(&self.as_bytes()?).into_owned())
    }

    /// A wrapped constant.
    pub fn as_value(self) -> Option<Value<'ctx>> {
        self.is_constant()
            .then(|| Value::wrap(llvm!(core::LLVMGetOperand(self.wrapped(), 0))))
    }

    /// A wrapped integer, zero-extended.
    pub fn as_unsigned(self) -> Option<u64> {
        self.as_value()?.as_unsigned()
    }

    /// The operands of a plain `!{...}` node. `None` among them stands for `null`.
    pub fn operands(self) -> Option<Vec<Option<Self>>> {
        (self.kind() == LLVMMetadataKind::LLVMMDTupleMetadataKind as u32)
            .then(|| self.node_operands())
    }

    fn node_operands(self) -> Vec<Option<Self>> {
        let count = llvm!(core::LLVMGetMDNodeNumOperands(self.wrapped()));
        let mut raw = vec![std::ptr::null_mut(); count as usize];
        llvm!(core::LLVMGetMDNodeOperands(
            self.wrapped(),
            raw.as_mut_ptr()
        ));
        raw.into_iter()
            .map(|operand| self.ir.operand_metadata(operand))
            .collect()
    }

    /// In debug information, a variable's type or the one that a type is made from, unless it is a
    /// basic one. The first three operands are a scope, a file and a name.
    fn inner_type(self) -> Option<Self> {
        let kinds = [
            LLVMMetadataKind::LLVMDIDerivedTypeMetadataKind as u32,
            LLVMMetadataKind::LLVMDICompositeTypeMetadataKind as u32,
        ];
        let mut operands = self.node_operands().into_iter().skip(3).flatten();
        operands.find(|it| kinds.contains(&it.kind()))
    }

    /// The operands of a plain node that has no `null`.
    pub fn items(self) -> Option<Vec<Self>> {
        self.operands()?.into_iter().collect()
    }
}

impl PartialEq for Metadata<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl std::fmt::Debug for Metadata<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::wrap(self.wrapped()).fmt(f)
    }
}

impl<'ctx> Value<'ctx> {
    /// A constant as an operand for a node.
    pub fn to_metadata(self) -> Metadata<'ctx> {
        assert!(self.is_constant());
        self.ir()
            .metadata(llvm!(core::LLVMValueAsMetadata(self.raw)))
    }

    /// Everything attached to an instruction, function or global, but an instruction's location.
    pub fn all_metadata(self) -> Vec<(MetadataKey, Metadata<'ctx>)> {
        let mut count = 0;
        let entries = if self.is_instruction() {
            llvm!(core::LLVMInstructionGetAllMetadataOtherThanDebugLoc(
                self.raw, &mut count
            ))
        } else {
            assert!(!llvm!(core::LLVMIsAGlobalObject(self.raw)).is_null());
            llvm!(core::LLVMGlobalCopyAllMetadata(self.raw, &mut count))
        };
        let all = (0..count as u32)
            .map(|index| {
                let key = MetadataKey(llvm!(core::LLVMValueMetadataEntriesGetKind(entries, index)));
                (
                    key,
                    self.ir()
                        .metadata(llvm!(core::LLVMValueMetadataEntriesGetMetadata(
                            entries, index
                        ))),
                )
            })
            .collect();
        llvm!(core::LLVMDisposeValueMetadataEntries(entries));
        all
    }

    /// The node attached under a name.
    pub fn metadata(self, name: &str) -> Option<Metadata<'ctx>> {
        let wanted = self.ir().metadata_key(name);
        self.all_metadata()
            .into_iter()
            .find(|(key, _)| *key == wanted)
            .map(|(_, node)| node)
    }

    /// Attaches a node under a name, or with `None` removes it.
    pub fn set_metadata(self, name: &str, node: Option<Metadata<'ctx>>) {
        self.attach(self.ir().metadata_key(name), node);
    }

    /// Gives the loop whose latch ends in this branch a property, such as `llvm.loop.unroll.full`,
    /// in place of those it had.
    pub fn mark_loop(self, property: &str) {
        self.mark_loop_with(property, None);
    }

    /// The same for a property that may take a number, such as `llvm.loop.unroll.count`.
    #[doc(hidden)]
    pub fn mark_loop_with(self, property: &str, number: Option<u32>) {
        let ir = self.ir();
        // A loop's node starts with itself, which takes a placeholder to build.
        let placeholder = llvm!(debuginfo::LLVMTemporaryMDNode(
            ir.raw,
            std::ptr::null_mut(),
            0
        ));
        let number = number.map(|number| ir.i32(number).to_metadata());
        let property = ir.metadata_node([ir.metadata_string(property)].into_iter().chain(number));
        let node = ir.metadata_node([ir.metadata(placeholder), property]);
        self.set_metadata("llvm.loop", Some(node));
        llvm!(debuginfo::LLVMMetadataReplaceAllUsesWith(
            placeholder,
            node.raw
        ));
    }

    /// Attaches a node under a key, or with `None` removes it.
    pub fn attach(self, key: MetadataKey, node: Option<Metadata<'ctx>>) {
        if self.is_instruction() {
            return llvm!(core::LLVMSetMetadata(
                self.raw,
                key.0,
                node.map_or(std::ptr::null_mut(), Metadata::wrapped)
            ));
        }
        assert!(!llvm!(core::LLVMIsAGlobalObject(self.raw)).is_null());
        match node {
            Some(node) => llvm!(core::LLVMGlobalSetMetadata(self.raw, key.0, node.raw)),
            None => llvm!(core::LLVMGlobalEraseMetadata(self.raw, key.0)),
        }
    }
}

impl Global<'_> {
    /// Whether its source makes it `const` or a reference, if debug information describes it.
    #[doc(hidden)]
    pub fn is_declared_const(self) -> Option<bool> {
        // DWARF's tags for `const` and the two references; then for an array, a `typedef`,
        // `volatile`, `restrict`, an alias template and `_Atomic`.
        const FIXED: [u16; 3] = [0x26, 0x10, 0x42];
        const TRANSPARENT: [u16; 6] = [0x01, 0x16, 0x35, 0x37, 0x43, 0x47];
        // IR can describe a type as made from itself.
        const DEEPEST: usize = 256;

        let expression = LLVMMetadataKind::LLVMDIGlobalVariableExpressionMetadataKind as u32;
        let described = (self.value().metadata("dbg")).filter(|it| it.kind() == expression)?;
        let mut inner = (*described.node_operands().first()?)?.inner_type();
        for _ in 0..DEEPEST {
            match inner.map(|it| llvm!(debuginfo::LLVMGetDINodeTag(it.raw))) {
                Some(tag) if TRANSPARENT.contains(&tag) => inner = inner?.inner_type(),
                tag => return Some(tag.is_some_and(|tag| FIXED.contains(&tag))),
            }
        }
        None
    }
}

impl<'ctx> Module<'ctx> {
    /// The nodes of a module-level `!name`.
    pub fn named_metadata(&self, name: &str) -> Vec<Metadata<'ctx>> {
        let name = text::c_string(name);
        let mut raw = vec![
            std::ptr::null_mut();
            llvm!(core::LLVMGetNamedMetadataNumOperands(
                self.raw(),
                name.as_ptr()
            )) as usize
        ];
        llvm!(core::LLVMGetNamedMetadataOperands(
            self.raw(),
            name.as_ptr(),
            raw.as_mut_ptr()
        ));
        raw.into_iter()
            .filter_map(|node| self.ir().operand_metadata(node))
            .collect()
    }

    /// Appends a node to a module-level `!name`.
    pub fn add_named_metadata(&self, name: &str, node: Metadata<'ctx>) {
        llvm!(core::LLVMAddNamedMetadataOperand(
            self.raw(),
            text::c_string(name).as_ptr(),
            node.wrapped()
        ));
    }

    /// Removes a module-level `!name`, if it is there.
    pub fn erase_named_metadata(&self, name: &str) {
        unsafe extern "C" {
            // The C API has no way to do this, so call `llvm::NamedMDNode::eraseFromParent()`.
            #[link_name = "_ZN4llvm11NamedMDNode15eraseFromParentEv"]
            fn erase_from_parent(node: inkwell::llvm_sys::prelude::LLVMNamedMDNodeRef);
        }
        let node = llvm!(core::LLVMGetNamedMetadata(
            self.raw(),
            name.as_ptr().cast(),
            name.len()
        ));
        if !node.is_null() {
            // SAFETY: the C handle is the C++ object, and the Itanium ABI passes `this` first.
            unsafe { erase_from_parent(node) }
        }
    }
}
