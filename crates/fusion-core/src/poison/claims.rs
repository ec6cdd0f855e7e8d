//! What a source promises about its values. Another launch may share those values, and has
//! promised nothing.

use fusion_llvm::{Attributes, Function, IntPredicate, Machine, Module, Opcode, Place, Value};

use crate::Error;

/// The names of both attributes and metadata.
const CLAIMS: &[&str] = &[
    "noundef",
    "nonnull",
    "range",
    "nofpclass",
    "dereferenceable",
    "dereferenceable_or_null",
];

/// Removes the claims on a function, on its calls and on its loads. A declaration needs this too:
/// after linking, all sources share the one that came first.
pub fn forget_claims<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    // LLVM writes those of its intrinsics itself, and they are true.
    if function.is_intrinsic() {
        return;
    }
    forget_attributes(function.params().len(), |place| function.attributes(place));
    let keys: Vec<_> = (CLAIMS.iter().chain(&["align"]))
        .map(|name| module.ir().metadata_key(name))
        .collect();
    for instruction in function.instructions() {
        match instruction.opcode() {
            Some(Opcode::Call) => forget_attributes(instruction.operand_count() - 1, |place| {
                instruction.call_attributes(place)
            }),
            Some(Opcode::Load) if is_bool(instruction) => test_whole_byte(module, instruction),
            Some(Opcode::Load) => {}
            _ => continue,
        }
        keys.iter().for_each(|&key| instruction.attach(key, None));
    }
}

fn forget_attributes<'ctx>(params: usize, at: impl Fn(Place) -> Attributes<'ctx>) {
    for place in (0..params).map(Place::Param).chain([Place::Result]) {
        at(place).retain(|attribute| !CLAIMS.iter().any(|name| attribute.is(name)));
    }
}

/// Clang marks the load of a `bool` with the range 0 to 1.
fn is_bool(load: Value) -> bool {
    let is_byte = load.ty().int_bits() == Some(8);
    let range = is_byte.then(|| load.metadata("range")?.items()).flatten();
    range.is_some_and(|ends| {
        ends.iter()
            .map(|it| it.as_unsigned())
            .eq([Some(0), Some(2)])
    })
}

/// Clang looks only at the lowest bit, so that 2 would be false.
fn test_whole_byte<'ctx>(module: &Module<'ctx>, byte: Value<'ctx>) {
    for user in byte.users() {
        if user.is(Opcode::Trunc) && user.ty().int_bits() == Some(1) {
            let builder = module.build_before(user);
            user.replace_and_erase(builder.compare(IntPredicate::NE, byte, byte.ty().zero()));
        }
    }
}

/// Removes `llvm.assume` and `unreachable`. As in any compiler, a branch to `unreachable` always
/// goes its other way. Where there is no other way, the function returns.
pub fn forget_assumptions<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    machine: &Machine,
) -> Result<(), Error> {
    if !dead_ends(function).is_empty() {
        module.run_function_passes(function, "simplifycfg", Some(machine))?;
    }
    for end in dead_ends(function) {
        let ty = function.result_type();
        let result = (!ty.is_void()).then(|| ty.zero());
        module.build_before(end).ret(result);
        end.erase();
    }
    let assume = module.function("llvm.assume");
    for instruction in function.instructions() {
        if assume.is_some() && instruction.callee() == assume {
            instruction.erase();
        }
    }
    Ok(())
}

/// Each `unreachable` but those after a call that never returns, such as a trap.
fn dead_ends(function: Function) -> Vec<Value> {
    let never_returns = |call: &Value| {
        let of_callee = call.callee().map(|it| it.attributes(Place::Function));
        call.is(Opcode::Call)
            && (of_callee.into_iter())
                .chain([call.call_attributes(Place::Function)])
                .any(|attributes| attributes.has("noreturn"))
    };
    let ends = function
        .blocks()
        .into_iter()
        .filter_map(|it| it.terminator());
    ends.filter(|end| end.is(Opcode::Unreachable))
        .filter(|end| !end.block().instructions().iter().any(never_returns))
        .collect()
}
