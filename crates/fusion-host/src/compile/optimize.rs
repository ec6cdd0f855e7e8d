//! LLVM's `O3`, with a pause before the loop vectorizer.
//!
//! The vectorizer takes `(i + 1) & 7` for a counter of three bits, and checks at run time that it
//! does not wrap. LLVM 22 drops that check if there is one for a wider counter, and then accesses
//! the wrong elements. It cannot see through a `freeze`, so every narrow wrap gets one.

use fusion_llvm::{Error, Function, Machine, Module, Opcode, Value};

const BEFORE: &str = "thinlto-pre-link<O3>,rpo-function-attrs,recompute-globalsaa,\
    function(float2int,lower-constant-intrinsics,loop(loop-rotate,loop-deletion))";

/// There is no SLP vectorizer here. With it, two 64-bit masks were converted to floats as 32-bit ones.
const AFTER: &str = "function(inject-tli-mappings,loop-vectorize,infer-alignment,\
    instcombine<no-verify-fixpoint>,simplifycfg<switch-to-lookup;no-keep-loops;sink-common-insts>,\
    vector-combine,instcombine<no-verify-fixpoint>,loop-unroll<O3>,sroa<preserve-cfg>,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm),instsimplify,div-rem-pairs,simplifycfg),globaldce";

pub(super) fn run(module: &Module, machine: &Machine) -> Result<(), Error> {
    module.run_passes(BEFORE, Some(machine))?;
    let instructions = module
        .definitions()
        .into_iter()
        .flat_map(Function::instructions);
    for wrap in instructions.filter(|&it| wraps_narrowly(it)) {
        if let Some(next) = wrap.next() {
            let frozen = module.build_before(next).freeze(wrap);
            wrap.replace_uses_with(frozen);
            frozen.set_operand(0, wrap);
        }
    }
    module.run_passes(AFTER, Some(machine))
}

/// Whether it extends the low bits of a number. Those of an `int` stay in sight, since most
/// kernels index by one, and no wider counter is checked.
fn wraps_narrowly(instruction: Value) -> bool {
    if !matches!(instruction.ty().int_bits(), Some(2..)) {
        return false;
    }
    let is_constant_but =
        |usual| (instruction.operand(1).as_unsigned()).is_some_and(|it| it != usual);
    match instruction.opcode() {
        Some(Opcode::And) => is_constant_but(u32::MAX.into()),
        Some(Opcode::AShr) => is_constant_but(32),
        Some(Opcode::ZExt | Opcode::SExt) => {
            let narrow = instruction.operand(0);
            !narrow.is(Opcode::Load) && !matches!(narrow.ty().int_bits(), Some(1 | 32))
        }
        _ => false,
    }
}
