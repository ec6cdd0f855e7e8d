//! Types and their layout in memory.

use std::marker::PhantomData;

use inkwell::llvm_sys::LLVMTypeKind;
use inkwell::llvm_sys::prelude::LLVMTypeRef;
use inkwell::llvm_sys::target::LLVMTargetDataRef;

use crate::{Context, Ir, text};

/// An LLVM type. Equal types are the same handle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type<'ctx> {
    pub(crate) raw: LLVMTypeRef,
    context: PhantomData<&'ctx Context>,
}

/// What a [`Type`] is, one level deep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeKind<'ctx> {
    /// No value.
    Void,
    /// An integer of this many bits.
    Int(u32),
    /// `half`
    Half,
    /// `bfloat`
    BFloat,
    /// `float`
    Float,
    /// `double`
    Double,
    /// A pointer into this address space.
    Pointer(u32),
    /// An element type and a fixed number of lanes.
    Vector(Type<'ctx>, u32),
    /// An element type and a length.
    Array(Type<'ctx>, u64),
    /// The types of the fields.
    Struct(Vec<Type<'ctx>>),
    /// A result type and the parameter types.
    Function(Type<'ctx>, Vec<Type<'ctx>>),
    /// A target's own type of this name, such as an image.
    TargetExtension(String),
    /// Labels, tokens, metadata, and numbers that GPUs lack.
    Other,
}

impl<'ctx> Ir<'ctx> {
    /// `void`
    pub fn void(self) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMVoidTypeInContext(self.raw)))
    }
    /// An integer type.
    pub fn int(self, bits: u32) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMIntTypeInContext(self.raw, bits)))
    }
    /// `half`
    pub fn half(self) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMHalfTypeInContext(self.raw)))
    }
    /// `bfloat`
    pub fn bfloat(self) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMBFloatTypeInContext(self.raw)))
    }
    /// `float`
    pub fn float(self) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMFloatTypeInContext(self.raw)))
    }
    /// `double`
    pub fn double(self) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMDoubleTypeInContext(self.raw)))
    }
    /// A pointer into an address space.
    pub fn pointer(self, space: u32) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMPointerTypeInContext(self.raw, space)))
    }
    /// An unnamed struct with natural padding.
    pub fn structure(self, fields: &[Type<'ctx>]) -> Type<'ctx> {
        let mut fields = raw_types(fields);
        Type::wrap(llvm!(core::LLVMStructTypeInContext(
            self.raw,
            fields.as_mut_ptr(),
            fields.len() as u32,
            0
        )))
    }
}

impl<'ctx> Type<'ctx> {
    pub(crate) fn wrap(raw: LLVMTypeRef) -> Self {
        Self {
            raw,
            context: PhantomData,
        }
    }

    /// The context it belongs to.
    pub fn ir(self) -> Ir<'ctx> {
        Ir::wrap(llvm!(core::LLVMGetTypeContext(self.raw)))
    }

    /// What it is.
    pub fn kind(self) -> TypeKind<'ctx> {
        use LLVMTypeKind::*;
        let element = || Self::wrap(llvm!(core::LLVMGetElementType(self.raw)));
        match llvm!(core::LLVMGetTypeKind(self.raw)) {
            LLVMVoidTypeKind => TypeKind::Void,
            LLVMIntegerTypeKind => TypeKind::Int(llvm!(core::LLVMGetIntTypeWidth(self.raw))),
            LLVMHalfTypeKind => TypeKind::Half,
            LLVMBFloatTypeKind => TypeKind::BFloat,
            LLVMFloatTypeKind => TypeKind::Float,
            LLVMDoubleTypeKind => TypeKind::Double,
            LLVMPointerTypeKind => {
                TypeKind::Pointer(llvm!(core::LLVMGetPointerAddressSpace(self.raw)))
            }
            LLVMVectorTypeKind => {
                TypeKind::Vector(element(), llvm!(core::LLVMGetVectorSize(self.raw)))
            }
            LLVMArrayTypeKind => {
                TypeKind::Array(element(), llvm!(core::LLVMGetArrayLength2(self.raw)))
            }
            LLVMStructTypeKind => TypeKind::Struct(self.contained()),
            LLVMFunctionTypeKind => {
                let mut params = self.contained();
                TypeKind::Function(params.remove(0), params)
            }
            LLVMTargetExtTypeKind => TypeKind::TargetExtension(text::terminated(llvm!(
                core::LLVMGetTargetExtTypeName(self.raw)
            ))),
            _ => TypeKind::Other,
        }
    }

    pub(crate) fn contained(self) -> Vec<Self> {
        let mut raw =
            vec![std::ptr::null_mut(); llvm!(core::LLVMGetNumContainedTypes(self.raw)) as usize];
        llvm!(core::LLVMGetSubtypes(self.raw, raw.as_mut_ptr()));
        raw.into_iter().map(Self::wrap).collect()
    }

    /// The width, if this is an integer type.
    pub fn int_bits(self) -> Option<u32> {
        match self.kind() {
            TypeKind::Int(bits) => Some(bits),
            _ => None,
        }
    }

    /// The address space, if this is a pointer type.
    pub fn address_space(self) -> Option<u32> {
        match self.kind() {
            TypeKind::Pointer(space) => Some(space),
            _ => None,
        }
    }

    /// Whether this is `void`.
    pub fn is_void(self) -> bool {
        self.kind() == TypeKind::Void
    }

    /// Whether this is a scalar floating-point type.
    pub fn is_float(self) -> bool {
        matches!(
            self.kind(),
            TypeKind::Half | TypeKind::BFloat | TypeKind::Float | TypeKind::Double
        )
    }

    /// Whether values of it can be in memory.
    pub fn is_sized(self) -> bool {
        llvm!(core::LLVMTypeIsSized(self.raw)) != 0
    }

    /// The lane type of a vector, or else this type.
    pub fn scalar(self) -> Self {
        match self.kind() {
            TypeKind::Vector(lane, _) => lane,
            _ => self,
        }
    }

    /// An array of this type.
    pub fn array(self, length: u64) -> Self {
        Self::wrap(llvm!(core::LLVMArrayType2(self.raw, length)))
    }

    /// A vector of this type.
    pub fn vector(self, lanes: u32) -> Self {
        Self::wrap(llvm!(core::LLVMVectorType(self.raw, lanes)))
    }

    /// The type of a function that returns this type.
    pub fn function(self, params: &[Self]) -> Self {
        let mut params = raw_types(params);
        Self::wrap(llvm!(core::LLVMFunctionType(
            self.raw,
            params.as_mut_ptr(),
            params.len() as u32,
            0
        )))
    }

    /// Whether this is the type of a function with a variable number of arguments.
    pub fn is_variadic(self) -> bool {
        matches!(self.kind(), TypeKind::Function(..))
            && llvm!(core::LLVMIsFunctionVarArg(self.raw)) != 0
    }
}

pub(crate) fn raw_types(types: &[Type]) -> Vec<LLVMTypeRef> {
    types.iter().map(|ty| ty.raw).collect()
}

impl std::fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::message(llvm!(core::LLVMPrintTypeToString(self.raw))))
    }
}

impl std::fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// A module's data layout. All figures are in bytes, and a type without a size has size 0.
#[derive(Clone, Copy)]
pub struct Layout<'ctx> {
    pub(crate) raw: LLVMTargetDataRef,
    pub(crate) context: PhantomData<&'ctx Context>,
}

impl Layout<'_> {
    /// The distance between elements of an array of `ty`.
    pub fn size(self, ty: Type) -> u64 {
        if ty.is_sized() {
            llvm!(target::LLVMABISizeOfType(self.raw, ty.raw))
        } else {
            0
        }
    }

    /// What a load or store of `ty` touches.
    pub fn store_size(self, ty: Type) -> u64 {
        if ty.is_sized() {
            llvm!(target::LLVMStoreSizeOfType(self.raw, ty.raw))
        } else {
            0
        }
    }

    /// The alignment that the ABI gives `ty`.
    pub fn alignment(self, ty: Type) -> u32 {
        if ty.is_sized() {
            llvm!(target::LLVMABIAlignmentOfType(self.raw, ty.raw))
        } else {
            1
        }
    }

    /// Where a field of a struct starts.
    pub fn field_offset(self, ty: Type, field: usize) -> u64 {
        assert!(matches!(ty.kind(), TypeKind::Struct(fields) if field < fields.len()));
        llvm!(target::LLVMOffsetOfElement(self.raw, ty.raw, field as u32))
    }

    /// The size of a pointer into an address space.
    pub fn pointer_size(self, space: u32) -> u32 {
        llvm!(target::LLVMPointerSizeForAS(self.raw, space))
    }
}
