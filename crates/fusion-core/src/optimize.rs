//! The pass pipelines. They are short on purpose: the driver or backend optimizes again.

use std::collections::HashSet;

use fusion_llvm::{Function, Linkage, Machine, Module, Opcode, Place, Value};

use crate::Error;

const COMBINE: &str = "instcombine<no-verify-fixpoint>";

/// LLVM compares each store with the 90 before it to find the dead ones. With more stores than this
/// that outweighs all other passes, so it is done only where it can be expected to find one.
const MANY_STORES: usize = 128;

/// Makes a function internal, and has [`inline`] inline it wherever it is called.
pub fn mark_for_inlining(function: Function) {
    function.set_linkage(Linkage::Internal);
    let attributes = function.attributes(Place::Function);
    attributes.retain(|attribute| {
        !["noinline", "optnone", "target-cpu", "target-features"]
            .iter()
            .any(|name| attribute.is(name))
    });
    attributes.set_flag("alwaysinline");
    for call in function.calls() {
        call.call_attributes(Place::Function).remove("noinline");
    }
}

/// Inlines what is marked for it, deletes internal functions that are then unused, and puts
/// variables in registers, so that a target can see what its builtins are given.
pub fn inline(module: &Module, machine: &Machine) -> Result<(), Error> {
    Ok(module.run_passes(
        "globaldce,always-inline,globaldce,function(sroa<modify-cfg>,early-cse)",
        Some(machine),
    )?)
}

/// Brings a raised function into the form that analyses expect: constants folded, and loops with
/// one entry and one way back. Loops are not unrolled, so that each access stays one access.
#[doc(hidden)]
pub fn canonicalize<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    machine: &Machine,
) -> Result<(), Error> {
    let mut pipeline = format!(
        "sroa<modify-cfg>,infer-address-spaces,early-cse<memssa>,simplifycfg,{COMBINE},simplifycfg<sink-common-insts>,adce"
    );
    if has_loop(function) {
        // With its test at the end, a loop's counter is never one past its last round.
        pipeline += &format!(",loop(loop-rotate),{COMBINE},simplifycfg,loop-simplify");
    }
    Ok(module.run_function_passes(function, &pipeline, Some(machine))?)
}

/// Optimizes a fused kernel whose stages are inlined.
pub fn kernel<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    machine: &Machine,
) -> Result<(), Error> {
    // Cheap branches become selects first, or whole earlier stages would be sunk into them.
    let mut pipeline = format!("infer-address-spaces,early-cse<memssa>,simplifycfg,{COMBINE}");
    if function.blocks().len() > 1 {
        pipeline += ",jump-threading,correlated-propagation,simplifycfg";
    }
    if has_loop(function) {
        // Unrolling is what turns a private array into registers.
        pipeline += &format!(
            ",loop-mssa(loop-rotate,licm),{COMBINE},loop(indvars,loop-deletion,loop-unroll-full),sroa<modify-cfg>,correlated-propagation"
        );
    }
    if function.blocks().len() > 1 {
        pipeline += &format!(",gvn,{COMBINE},simplifycfg");
    }
    let last = if has_loop(function) {
        "adce,loop-simplify"
    } else {
        "adce"
    };
    let run = |pipeline: &str| module.run_function_passes(function, pipeline, Some(machine));
    if store_addresses(function).len() <= MANY_STORES {
        return Ok(run(&format!("{pipeline},dse,{last}"))?);
    }
    run(&pipeline)?;
    if may_have_dead_store(function) {
        run("dse")?;
    }
    Ok(run(last)?)
}

/// Whether two stores have one address, or one may be to a variable that dies with the function.
fn may_have_dead_store(function: Function) -> bool {
    let mut seen = HashSet::new();
    !(store_addresses(function).into_iter()).all(|address| seen.insert(address))
        || (function.entry().instructions().iter()).any(|it| it.is(Opcode::Alloca))
}

fn store_addresses(function: Function) -> Vec<Value> {
    let stores = (function.instructions().into_iter()).filter(|it| it.is(Opcode::Store));
    stores.map(|store| store.operand(1)).collect()
}

/// Unrolls the loops that are marked for it, and turns the arrays that they index into registers.
#[doc(hidden)]
pub fn unroll<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    machine: &Machine,
) -> Result<(), Error> {
    let pipeline = format!(
        "loop(loop-unroll-full),{COMBINE},simplifycfg,sroa<modify-cfg>,gvn,{COMBINE},simplifycfg,loop-simplify"
    );
    Ok(module.run_function_passes(function, &pipeline, Some(machine))?)
}

/// Unrolls loops as `clang -O3` does: as their pragmas ask, and as far as the target likes. No code
/// generator makes up for that, and SPIR-V's forgets the pragmas.
#[doc(hidden)]
pub fn loops<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    machine: &Machine,
) -> Result<(), Error> {
    if !has_loop(function) {
        return Ok(());
    }
    let pipeline = format!(
        "loop-unroll<O3;no-peeling>,sroa<preserve-cfg>,{COMBINE},simplifycfg,early-cse<memssa>,loop-mssa(licm)"
    );
    Ok(module.run_function_passes(function, &pipeline, Some(machine))?)
}

/// Unrolls the loops that are marked with a count, and no others. The rounds that are left over
/// get a loop of their own.
#[doc(hidden)]
pub fn unroll_by_count<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    machine: &Machine,
) -> Result<(), Error> {
    let pipeline = format!(
        "loop-unroll<no-partial;no-peeling;no-runtime;no-upperbound;full-unroll-max=0>,{COMBINE},simplifycfg,early-cse<memssa>,loop-simplify"
    );
    Ok(module.run_function_passes(function, &pipeline, Some(machine))?)
}

/// Removes the code that newly constant conditions skip, and what is computed twice.
#[doc(hidden)]
pub fn fold<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    machine: &Machine,
) -> Result<(), Error> {
    let pipeline = "instsimplify,simplifycfg,early-cse<memssa>,adce,loop-simplify";
    Ok(module.run_function_passes(function, pipeline, Some(machine))?)
}

/// Tidies up after lowering, and deletes what no kernel uses.
pub fn tidy(module: &Module, machine: &Machine) -> Result<(), Error> {
    Ok(module.run_passes(
        &format!("function(early-cse,{COMBINE}),globaldce,strip-dead-prototypes"),
        Some(machine),
    )?)
}

/// Whether some branch goes backwards, as one must in every loop.
fn has_loop(function: Function) -> bool {
    let mut seen = HashSet::new();
    function.blocks().into_iter().any(|block| {
        seen.insert(block) && block.successors().iter().any(|next| seen.contains(next))
    })
}

#[cfg(test)]
mod tests {
    use fusion_llvm::Context;

    use super::*;

    #[test]
    fn a_dead_store_goes_from_a_long_kernel_too() {
        let places = (0..=MANY_STORES).chain([MANY_STORES - 2]);
        let stores = places.enumerate().map(|(n, place)| {
            format!("%a{n} = getelementptr i32, ptr %p, i64 {place}\nstore i32 {n}, ptr %a{n}\n")
        });
        let body: String = stores.collect();
        let (context, text) = (
            Context::new(),
            format!("define void @k(ptr %p) {{\n{body}ret void\n}}"),
        );
        let module = Module::parse(&context, "long", text.as_bytes()).unwrap();
        let function = module.function("k").unwrap();
        let machine = Machine::new("nvptx64-nvidia-cuda", "sm_80", "").unwrap();
        kernel(&module, function, &machine).unwrap();
        assert_eq!(store_addresses(function).len(), MANY_STORES + 1);
    }
}
