//! Reading, making and changing calls of inline assembly.

use inkwell::llvm_sys::LLVMInlineAsmDialect;

use crate::value::raw_values;
use crate::{Builder, Place, Type, Value, text};

impl Value<'_> {
    /// The text and constraints of a call of inline assembly. `None` for any other value.
    pub fn inline_assembly(self) -> Option<(String, String)> {
        let assembly = self.called_assembly()?;
        let (mut length, mut constraints_length) = (0, 0);
        let start = llvm!(core::LLVMGetInlineAsmAsmString(assembly.raw, &mut length));
        let constraints = llvm!(core::LLVMGetInlineAsmConstraintString(
            assembly.raw,
            &mut constraints_length
        ));
        Some((
            text::borrowed(start, length),
            text::borrowed(constraints, constraints_length),
        ))
    }

    /// Whether it is a call of inline assembly that is marked `sideeffect`.
    #[doc(hidden)]
    pub fn is_volatile_assembly(self) -> bool {
        (self.called_assembly())
            .is_some_and(|it| llvm!(core::LLVMGetInlineAsmHasSideEffects(it.raw)) != 0)
    }

    /// Makes a call of inline assembly volatile, with a `memory` clobber.
    pub fn make_assembly_opaque(self) {
        let (text, mut constraints) = self.inline_assembly().expect("inline assembly");
        if !constraints.contains("~{memory}") {
            constraints += if constraints.is_empty() {
                "~{memory}"
            } else {
                ",~{memory}"
            };
        }
        self.replace_assembly(&text, &constraints, true);
    }

    /// Gives a call of inline assembly another text.
    #[doc(hidden)]
    pub fn set_assembly_text(self, text: &str) {
        let (_, constraints) = self.inline_assembly().expect("inline assembly");
        self.replace_assembly(text, &constraints, self.is_volatile_assembly());
    }

    fn called_assembly(self) -> Option<Self> {
        Self::nullable(llvm!(core::LLVMIsAInlineAsm(self.called_value()?.raw)))
    }

    fn replace_assembly(self, text: &str, constraints: &str, volatile: bool) {
        let index = self.operand_count() - 1;
        let old = self.operand(index).raw;
        let (aligns, dialect, unwinds) = (
            llvm!(core::LLVMGetInlineAsmNeedsAlignedStack(old)),
            llvm!(core::LLVMGetInlineAsmDialect(old)),
            llvm!(core::LLVMGetInlineAsmCanUnwind(old)),
        );
        let ty = self.called_type().raw;
        let new = llvm!(core::LLVMGetInlineAsm(
            ty,
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            volatile.into(),
            aligns,
            dialect,
            unwinds
        ));
        self.set_operand(index, Self::wrap(new));
    }
}

impl<'ctx> Builder<'_, 'ctx> {
    /// A call of volatile inline assembly.
    #[doc(hidden)]
    pub fn call_assembly(
        &self,
        text: &str,
        constraints: &str,
        result: Type<'ctx>,
        arguments: &[Value<'ctx>],
    ) -> Value<'ctx> {
        let types: Vec<_> = arguments.iter().map(|it| it.ty()).collect();
        let (ty, mut raw) = (result.function(&types).raw, raw_values(arguments));
        let assembly = llvm!(core::LLVMGetInlineAsm(
            ty,
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            1,
            0,
            LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            0
        ));
        let call = Value::wrap(llvm!(core::LLVMBuildCall2(
            self.raw,
            ty,
            assembly,
            raw.as_mut_ptr(),
            raw.len() as u32,
            c"".as_ptr()
        )));
        call.call_attributes(Place::Function).set_flag("nounwind");
        call
    }
}
