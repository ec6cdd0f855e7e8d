//! What nvcc's options ask for and clang has no option for. It is written into clang's IR.

use fusion_llvm::{Context, Error, Module, Opcode, Place};

/// The most registers that a thread can have. `ptxas` warns of a limit above it.
const ALL_REGISTERS: u32 = 255;

/// Changes to the code of one source. They mean nothing to other vendors' cards.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Adjustments {
    /// The most registers for a kernel that states no bounds of its own.
    pub registers: Option<u32>,
    /// The intrinsic that divides one `float` by another, if that need not be correctly rounded.
    division: Option<&'static str>,
    /// The same for the square root.
    root: Option<&'static str>,
}

impl Adjustments {
    /// Divides as nvcc does with `--prec-div=false`. Only fast math gives up the largest divisors.
    pub(crate) fn relax_division(&mut self, is_fast: bool, flushes: bool) {
        self.division = Some(match (is_fast, flushes) {
            (false, false) => "llvm.nvvm.div.full",
            (false, true) => "llvm.nvvm.div.full.ftz",
            (true, false) => "llvm.nvvm.div.approx.f",
            (true, true) => "llvm.nvvm.div.approx.ftz.f",
        });
    }

    /// Takes square roots as nvcc does with `--prec-sqrt=false`.
    pub(crate) fn relax_root(&mut self, flushes: bool) {
        self.root = Some(if flushes {
            "llvm.nvvm.sqrt.approx.ftz.f"
        } else {
            "llvm.nvvm.sqrt.approx.f"
        });
    }

    /// Makes the changes in bitcode that clang wrote.
    pub(crate) fn apply(&self, bitcode: Vec<u8>) -> Result<Vec<u8>, Error> {
        if *self == Self::default() {
            return Ok(bitcode);
        }
        let context = Context::new();
        let module = Module::parse(&context, "compiled", &bitcode)?;
        if !module.triple().starts_with("nvptx") {
            return Ok(bitcode);
        }
        self.limit_registers(&module);
        self.relax(&module);
        Ok(module.to_bitcode())
    }

    /// `__launch_bounds__` overrides the option. So does `__maxnreg__`, which the target reads later.
    fn limit_registers(&self, module: &Module) {
        let Some(count) = self.registers else { return };
        for function in module.definitions() {
            let attributes = function.attributes(Place::Function);
            if function.convention().is_kernel() && attributes.string("nvvm.maxntid").is_none() {
                attributes.set_string("nvvm.maxnreg", &count.min(ALL_REGISTERS).to_string());
            }
        }
    }

    /// A flag on the instruction would not do: with it, a result would depend on whether fusion
    /// lets LLVM fold the instruction, or merge it with another kernel's precise one.
    fn relax(&self, module: &Module) {
        let functions = module.definitions().into_iter();
        let code = functions.flat_map(|function| function.instructions());
        for old in code.filter(|it| it.ty() == module.ir().float()) {
            let (intrinsic, operands) = if old.is(Opcode::FDiv) {
                (self.division, old.operands())
            } else if old.callee().is_some_and(|it| it.name() == "llvm.sqrt.f32") {
                (self.root, old.arguments())
            } else {
                continue;
            };
            if let Some(name) = intrinsic {
                let new = module
                    .build_before(old)
                    .call_intrinsic(name, &[], &operands);
                old.replace_and_erase(new);
            }
        }
    }
}
