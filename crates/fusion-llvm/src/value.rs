//! Values of any kind, and constants.

use std::marker::PhantomData;

use inkwell::llvm_sys::prelude::LLVMValueRef;

use crate::{Context, Function, Global, Ir, Type, TypeKind, text};

/// A constant, parameter, instruction, global or function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'ctx> {
    pub(crate) raw: LLVMValueRef,
    context: PhantomData<&'ctx Context>,
}

impl<'ctx> Value<'ctx> {
    pub(crate) fn wrap(raw: LLVMValueRef) -> Self {
        Self {
            raw,
            context: PhantomData,
        }
    }

    pub(crate) fn nullable(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then(|| Self::wrap(raw))
    }

    /// The context it belongs to.
    pub fn ir(self) -> Ir<'ctx> {
        self.ty().ir()
    }

    /// Its type.
    pub fn ty(self) -> Type<'ctx> {
        Type::wrap(llvm!(core::LLVMTypeOf(self.raw)))
    }

    /// Its name, which may be empty.
    pub fn name(self) -> String {
        let mut length = 0;
        let start = llvm!(core::LLVMGetValueName2(self.raw, &mut length));
        text::borrowed(start, length)
    }

    /// Renames it. LLVM adds a number if the name is taken. A `void` value stays unnamed.
    pub fn set_name(self, name: &str) {
        if !self.ty().is_void() {
            llvm!(core::LLVMSetValueName2(
                self.raw,
                name.as_ptr().cast(),
                name.len()
            ));
        }
    }

    /// The values that have this one as an operand, once each. Plain numbers keep no such list.
    pub fn users(self) -> Vec<Self> {
        let mut seen = std::collections::HashSet::new();
        let mut users = Vec::new();
        if self.is_constant()
            && self.operand_count() == 0
            && llvm!(core::LLVMIsAGlobalValue(self.raw)).is_null()
        {
            return users;
        }
        let mut next = llvm!(core::LLVMGetFirstUse(self.raw));
        while !next.is_null() {
            let user = Self::wrap(llvm!(core::LLVMGetUser(next)));
            if seen.insert(user) {
                users.push(user);
            }
            next = llvm!(core::LLVMGetNextUse(next));
        }
        users
    }

    /// Makes every user use `other`, which has the same type, instead.
    pub fn replace_uses_with(self, other: Self) {
        assert_eq!(self.ty(), other.ty());
        if self != other {
            llvm!(core::LLVMReplaceAllUsesWith(self.raw, other.raw));
        }
    }

    /// How many operands it has.
    pub fn operand_count(self) -> usize {
        if llvm!(core::LLVMIsAUser(self.raw)).is_null() {
            0
        } else {
            llvm!(core::LLVMGetNumOperands(self.raw)) as usize
        }
    }

    /// One operand.
    pub fn operand(self, index: usize) -> Self {
        assert!(index < self.operand_count());
        Self::wrap(llvm!(core::LLVMGetOperand(self.raw, index as u32)))
    }

    /// All operands. A call's last one is its callee.
    pub fn operands(self) -> Vec<Self> {
        (0..self.operand_count())
            .map(|index| self.operand(index))
            .collect()
    }

    /// This value as a function, if it is one.
    pub fn as_function(self) -> Option<Function<'ctx>> {
        Self::nullable(llvm!(core::LLVMIsAFunction(self.raw))).map(Function)
    }

    /// This value as a global variable, if it is one.
    pub fn as_global(self) -> Option<Global<'ctx>> {
        Self::nullable(llvm!(core::LLVMIsAGlobalVariable(self.raw))).map(Global)
    }

    /// Whether it is a function's parameter.
    pub fn is_parameter(self) -> bool {
        !llvm!(core::LLVMIsAArgument(self.raw)).is_null()
    }

    /// Whether it is a constant, which includes the addresses of globals and functions.
    pub fn is_constant(self) -> bool {
        llvm!(core::LLVMIsConstant(self.raw)) != 0
    }

    /// Whether it is an operation on constants, such as a `getelementptr` of a global.
    pub fn is_constant_expression(self) -> bool {
        !llvm!(core::LLVMIsAConstantExpr(self.raw)).is_null()
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        llvm!(core::LLVMIsUndef(self.raw)) != 0
    }

    /// Whether it is a constant of all zero bits.
    pub fn is_zero(self) -> bool {
        llvm!(core::LLVMIsNull(self.raw)) != 0
    }

    fn is_small_int(self) -> bool {
        !llvm!(core::LLVMIsAConstantInt(self.raw)).is_null()
            && self.ty().int_bits().is_some_and(|bits| bits <= 64)
    }

    /// An integer constant of up to 64 bits, zero-extended.
    pub fn as_unsigned(self) -> Option<u64> {
        self.is_small_int()
            .then(|| llvm!(core::LLVMConstIntGetZExtValue(self.raw)))
    }

    /// An integer constant of up to 64 bits, sign-extended.
    pub fn as_signed(self) -> Option<i64> {
        self.is_small_int()
            .then(|| llvm!(core::LLVMConstIntGetSExtValue(self.raw)))
    }

    /// An integer constant of 128 bits, with its sign. LLVM's C interface gives those only as text.
    pub fn as_wide(self) -> Option<i128> {
        let is_int = !llvm!(core::LLVMIsAConstantInt(self.raw)).is_null();
        is_int.then(|| self.to_string().strip_prefix("i128 ")?.parse().ok())?
    }

    /// One element of a constant array, vector or struct.
    pub fn element(self, index: u32) -> Option<Self> {
        let aggregate = matches!(
            self.ty().kind(),
            TypeKind::Array(..) | TypeKind::Vector(..) | TypeKind::Struct(_)
        );
        if !aggregate || !self.is_constant() {
            return None;
        }
        Self::nullable(llvm!(core::LLVMGetAggregateElement(self.raw, index)))
    }
}

impl<'ctx> Type<'ctx> {
    /// A constant of this integer type, from the low bits of `bits`.
    pub fn constant(self, bits: u64) -> Value<'ctx> {
        let width = self.int_bits().expect("an integer type");
        let bits = if width < 64 {
            bits & ((1 << width) - 1)
        } else {
            bits
        };
        Value::wrap(llvm!(core::LLVMConstInt(self.raw, bits, 0)))
    }

    /// A constant of this floating-point type.
    pub fn float_constant(self, number: f64) -> Value<'ctx> {
        assert!(self.scalar().is_float());
        Value::wrap(llvm!(core::LLVMConstReal(self.raw, number)))
    }

    /// The constant of this integer or floating-point type with a given bit pattern.
    pub fn constant_from_bits(self, bits: u64) -> Value<'ctx> {
        if self.is_float() {
            Value::wrap(llvm!(core::LLVMConstFPFromBits(self.raw, &bits)))
        } else {
            self.constant(bits)
        }
    }

    /// The constant of all zero bits.
    pub fn zero(self) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMConstNull(self.raw)))
    }

    /// `poison`
    pub fn poison(self) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMGetPoison(self.raw)))
    }

    /// `undef`
    pub fn undef(self) -> Value<'ctx> {
        Value::wrap(llvm!(core::LLVMGetUndef(self.raw)))
    }

    /// A constant of this array, vector or struct type.
    pub fn aggregate(self, elements: &[Value<'ctx>]) -> Value<'ctx> {
        assert!(elements.iter().all(|element| element.is_constant()));
        let (mut raw, count) = (raw_values(elements), elements.len());
        Value::wrap(match self.kind() {
            TypeKind::Array(element, _) => llvm!(core::LLVMConstArray2(
                element.raw,
                raw.as_mut_ptr(),
                count as u64
            )),
            TypeKind::Vector(..) => llvm!(core::LLVMConstVector(raw.as_mut_ptr(), count as u32)),
            TypeKind::Struct(_) => llvm!(core::LLVMConstNamedStruct(
                self.raw,
                raw.as_mut_ptr(),
                count as u32
            )),
            _ => panic!("{self} is not an aggregate"),
        })
    }
}

impl<'ctx> Ir<'ctx> {
    /// An `i32` constant.
    pub fn i32(self, number: u32) -> Value<'ctx> {
        self.int(32).constant(number.into())
    }

    /// An `i64` constant.
    pub fn i64(self, number: u64) -> Value<'ctx> {
        self.int(64).constant(number)
    }
}

pub(crate) fn raw_values(values: &[Value]) -> Vec<LLVMValueRef> {
    values.iter().map(|value| value.raw).collect()
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(text::message(llvm!(core::LLVMPrintValueToString(self.raw))).trim())
    }
}

impl std::fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
