//! Facts that hold inside one kernel and stop holding once kernels are joined.

use std::collections::{HashMap, HashSet};

use fusion_llvm::{FastMath, Function, Global, Linkage, Module, Opcode, Place, Value};

use crate::{Spaces, as_block_access, set_pointer};

/// Metadata that says what other accesses cannot touch or change.
const MEMORY_METADATA: &[&str] = &[
    "tbaa",
    "tbaa.struct",
    "intel-tbaa",
    "alias.scope",
    "noalias",
    "invariant.load",
    "invariant.group",
    "amdgpu.noclobber",
];

/// Parameter attributes that say the same.
const MEMORY_ATTRIBUTES: &[&str] = &[
    "noalias",
    "readonly",
    "readnone",
    "writeonly",
    "initializes",
    "writable",
    "dead_on_return",
    "dereferenceable",
    "dereferenceable_or_null",
];

/// Drops what a function claims about aliasing and about memory that does not change. Another
/// stage may write what this one only reads, or see the same bytes as another type.
pub fn forget_memory_facts(function: Function) {
    function.attributes(Place::Function).remove("memory");
    for index in 0..function.params().len() {
        function
            .attributes(Place::Param(index))
            .retain(|attribute| !MEMORY_ATTRIBUTES.iter().any(|name| attribute.is(name)));
    }
    let keys: Vec<_> = MEMORY_METADATA
        .iter()
        .map(|name| function.ir().metadata_key(name))
        .collect();
    for instruction in function.instructions() {
        let callee = instruction.callee().map(Function::name).unwrap_or_default();
        if callee == "llvm.experimental.noalias.scope.decl" || callee.starts_with("llvm.invariant.")
        {
            instruction.erase();
        } else if instruction.memory_operand().is_some() || instruction.is(Opcode::Call) {
            keys.iter().for_each(|&key| instruction.attach(key, None));
        }
    }
}

/// Turns `llvm.fmuladd` into `llvm.fma`, so that no later step can choose differently for the
/// fused and the unfused kernel.
pub fn commit_to_fma<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    for call in function.instructions() {
        if call
            .callee()
            .is_some_and(|callee| callee.name().starts_with("llvm.fmuladd."))
        {
            call.set_callee(module.intrinsic("llvm.fma", &[call.ty()]));
        }
    }
}

/// Contracts the pairs that a kernel lets contract, then takes that liberty away, so that nothing
/// is contracted or reassociated with another kernel's operations.
pub fn seal_rounding<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    commit_to_fma(module, function);
    let contracts = |value: Value| {
        value
            .fast_math()
            .is_some_and(|flags| flags.contains(FastMath::CONTRACT))
    };
    let sums: Vec<_> = function
        .instructions()
        .into_iter()
        .filter(|&sum| (sum.is(Opcode::FAdd) || sum.is(Opcode::FSub)) && contracts(sum))
        .collect();
    for sum in sums {
        let is_product = |&side: &usize| {
            let product = sum.operand(side);
            product.is(Opcode::FMul)
                && contracts(product)
                && product.users().len() == 1
                && product != sum.operand(1 - side)
        };
        let Some(side) = [0, 1].into_iter().find(is_product) else {
            continue;
        };
        let (builder, product) = (module.build_before(sum), sum.operand(side));
        let (mut factor, mut addend) = (product.operand(0), sum.operand(1 - side));
        if sum.is(Opcode::FSub) {
            let negated = if side == 0 { &mut addend } else { &mut factor };
            *negated = builder.negate_float(*negated);
        }
        sum.replace_and_erase(builder.call_intrinsic(
            "llvm.fma",
            &[sum.ty()],
            &[factor, product.operand(1), addend],
        ));
        product.erase();
    }
    // `afn` concerns one operation alone, and chooses the instruction that the kernel asked for.
    set_flags(function, |flags| flags.intersection(FastMath::APPROXIMATE));
}

/// Lets every operation contract and reassociate, across former kernel boundaries too.
pub fn loosen_rounding(function: Function) {
    set_flags(function, |flags| {
        flags.union(FastMath::CONTRACT).union(FastMath::REASSOCIATE)
    });
}

fn set_flags(function: Function, change: impl Fn(FastMath) -> FastMath) {
    for instruction in function.instructions() {
        if let Some(flags) = instruction.fast_math() {
            instruction.set_fast_math(change(flags));
        }
    }
}

/// Where `function` reads constant memory through a cast from address space `home`, reads `home`
/// instead, since an earlier stage may have just written it. The casts are left unused.
pub fn leave_constant_space<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    spaces: Spaces,
    home: u32,
) {
    if home == spaces.global {
        while let Some(table) = table_among_buffers(function, spaces) {
            read_from_twin(module, function, table, home);
        }
    }
    let mut rebuilt = HashMap::new();
    let movable = |pointer: Value<'ctx>| {
        pointer.ty().address_space() == Some(spaces.constant)
            && comes_from(pointer, home, &mut HashSet::new())
    };
    for user in function.instructions() {
        let pointers = match user.opcode() {
            Some(Opcode::Load | Opcode::PtrToInt | Opcode::AddrSpaceCast) => 0..1,
            Some(Opcode::ICmp) => 0..2,
            _ if as_block_access(user).is_some_and(|(_, pointers)| pointers == 2) => 1..2,
            _ => continue,
        };
        if !pointers.clone().all(|index| movable(user.operand(index))) {
            continue;
        }
        let mut at_home =
            |user: Value<'ctx>, index| rebuild(module, user.operand(index), home, &mut rebuilt);
        if user.is(Opcode::AddrSpaceCast) {
            let cast =
                module
                    .build_before(user)
                    .cast(Opcode::AddrSpaceCast, at_home(user, 0), user.ty());
            user.replace_uses_with(cast);
        } else {
            pointers.fold(user, |user, index| {
                set_pointer(module, user, index, at_home(user, index))
            });
        }
    }
}

/// A table in constant memory that `function` chooses among buffers, or compares with one.
fn table_among_buffers(function: Function, spaces: Spaces) -> Option<Global> {
    function.instructions().into_iter().find_map(|user| {
        let mut work = match user.opcode()? {
            Opcode::Select | Opcode::Phi | Opcode::ICmp => user.operands(),
            _ => return None,
        };
        let (mut seen, mut table, mut has_buffer) = (HashSet::new(), None, false);
        while let Some(pointer) = work.pop() {
            if pointer.ty().address_space() != Some(spaces.constant) || !seen.insert(pointer) {
                continue;
            }
            if pointer.is(Opcode::AddrSpaceCast) {
                has_buffer |= pointer.operand(0).ty().address_space() == Some(spaces.global);
            } else if let Some(global) = pointer.as_global() {
                table = table.or(global
                    .initializer()
                    .map(|_| global)
                    .filter(|it| it.is_constant()));
            } else if pointer.is(Opcode::GetElementPtr) {
                work.push(pointer.operand(0));
            } else {
                work.extend(
                    sources(pointer)
                        .into_iter()
                        .flatten()
                        .map(|it| pointer.operand(it)),
                );
            }
        }
        table.filter(|_| has_buffer)
    })
}

/// Has `function` use a copy of a table in address space `home`, through a cast.
fn read_from_twin<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    table: Global<'ctx>,
    home: u32,
) {
    let (name, contents) = (format!("{}.twin", table.name()), table.initializer());
    let alignment = table.value().alignment();
    let known = module.global(&name).filter(|it| {
        it.is_constant()
            && it.initializer() == contents
            && it.address_space() == home
            && it.value().alignment() == alignment
    });
    let twin = known.unwrap_or_else(|| {
        let twin = module.add_global(&name, table.content_type(), home);
        twin.set_linkage(Linkage::Internal);
        twin.set_constant(true);
        contents.into_iter().for_each(|it| twin.set_initializer(it));
        twin.value().set_alignment(alignment);
        twin
    });
    module.unfold_constants(function, |global| global == table);
    let builder = module.build_at_start(function.entry());
    let cast = builder.instruction_for(builder.cast(
        Opcode::AddrSpaceCast,
        twin.value(),
        table.value().ty(),
    ));
    for user in function.instructions() {
        for index in (0..user.operand_count()).filter(|&it| user.operand(it) == table.value()) {
            user.set_operand(index, cast);
        }
    }
}

/// The operands that a derived pointer may take its address from.
fn sources(pointer: Value) -> Option<std::ops::Range<usize>> {
    match pointer.opcode().filter(|_| pointer.is_instruction())? {
        Opcode::GetElementPtr | Opcode::Freeze => Some(0..1),
        Opcode::Select => Some(1..3),
        Opcode::Phi => Some(0..pointer.operand_count()),
        _ => None,
    }
}

fn comes_from<'ctx>(pointer: Value<'ctx>, home: u32, seen: &mut HashSet<Value<'ctx>>) -> bool {
    if pointer.is(Opcode::AddrSpaceCast) {
        return pointer.operand(0).ty().address_space() == Some(home);
    }
    pointer.is_zero()
        || !seen.insert(pointer)
        || sources(pointer)
            .is_some_and(|mut all| all.all(|index| comes_from(pointer.operand(index), home, seen)))
}

fn rebuild<'ctx>(
    module: &Module<'ctx>,
    pointer: Value<'ctx>,
    home: u32,
    rebuilt: &mut HashMap<Value<'ctx>, Value<'ctx>>,
) -> Value<'ctx> {
    if let Some(&done) = rebuilt.get(&pointer) {
        return done;
    }
    let ty = module.ir().pointer(home);
    let made = match pointer.opcode() {
        None => ty.zero(),
        Some(Opcode::Phi) => {
            let phi = module.build_before(pointer).phi(ty);
            rebuilt.insert(pointer, phi);
            for (value, from) in pointer.incoming() {
                phi.add_incoming(rebuild(module, value, home, rebuilt), from);
            }
            phi
        }
        Some(Opcode::Select) => {
            let [then, otherwise] =
                [1, 2].map(|index| rebuild(module, pointer.operand(index), home, rebuilt));
            module
                .build_before(pointer)
                .select(pointer.operand(0), then, otherwise)
        }
        Some(Opcode::GetElementPtr) => {
            let base = rebuild(module, pointer.operand(0), home, rebuilt);
            module.build_before(pointer).element_pointer(
                pointer.source_element_type(),
                base,
                &pointer.operands()[1..],
                pointer.is_in_bounds(),
            )
        }
        Some(Opcode::Freeze) => rebuild(module, pointer.operand(0), home, rebuilt),
        Some(_) => pointer.operand(0),
    };
    rebuilt.insert(pointer, made);
    made
}
