//! Turning what is particular to a GPU's module into what any processor's may hold.

use fusion_llvm::{
    Attribute, CallingConvention, Global, Module, Opcode, Place, Type, TypeKind, Value,
};

use super::Refusal;
use crate::dialect::Dialect;
use crate::run::{LocalLayout, VARIABLE_TABLE};
use crate::term::Call;

/// Drops conventions and function attributes. Claims such as `memory(none)` would turn false once
/// builtins read the work-item's state.
pub(super) fn forget_target(module: &Module) {
    for function in module.definitions() {
        // A function that is called like one of the C library's would be taken for it.
        function
            .value()
            .set_name(&format!("source.{}", function.name()));
        function.set_convention(CallingConvention::C);
        let attributes = function.attributes(Place::Function);
        attributes.retain(|_| false);
        attributes.set_flag("nounwind");
        attributes.set_flag("alwaysinline");
        attributes.set_string("probe-stack", "inline-asm");
        for call in function
            .instructions()
            .into_iter()
            .filter(|instruction| instruction.is(Opcode::Call))
        {
            call.set_call_convention(CallingConvention::C);
            call.call_attributes(Place::Function).retain(|_| false);
        }
    }
}

/// Drops `noalias`, by which LLVM would carry values past a barrier while other items write them.
pub(super) fn forget_restrict(module: &Module) {
    let keep = |attribute: Attribute| !attribute.is("noalias");
    for function in module.definitions() {
        for place in (0..function.params().len()).map(Place::Param) {
            function.attributes(place).retain(keep);
            function
                .calls()
                .into_iter()
                .for_each(|call| call.call_attributes(place).retain(keep));
        }
    }
}

/// Moves local variables into the running thread's local memory. Those without a size all start
/// where the others end, which is where a launch's `shared` bytes go.
pub(super) fn place_local_variables(module: &Module, dialect: &Dialect) -> LocalLayout {
    let is_local = |global: Global| global.address_space() == dialect.local_space;
    let size = |global: Global| {
        global
            .initializer()
            .map_or(0, |_| module.layout().size(global.content_type()))
    };
    let mut variables: Vec<_> = module
        .globals()
        .into_iter()
        .filter(|&global| is_local(global))
        .collect();
    variables.sort_by_key(|&variable| size(variable) == 0);
    if !variables.is_empty() {
        module
            .definitions()
            .into_iter()
            .for_each(|function| module.unfold_constants(function, is_local));
    }
    let mut layout = LocalLayout::default();
    for variable in variables {
        let (address, offset) = (variable.value(), layout.add(size(variable)));
        let mut users = std::collections::HashMap::<_, Vec<_>>::new();
        for user in address
            .users()
            .into_iter()
            .filter(|user| user.is_instruction())
        {
            users.entry(user.block().function()).or_default().push(user);
        }
        for (function, users) in users {
            let (builder, meetings) = (module.build_at_start(function.entry()), Default::default());
            let call = Call::new(&builder, "", Vec::new(), address.ty(), &meetings);
            let place = call
                .local_memory()
                .step(call.ir().int(8), call.int(64, offset))
                .to(address.ty())
                .value();
            for user in users {
                (0..user.operand_count())
                    .filter(|&index| user.operand(index) == address)
                    .for_each(|index| user.set_operand(index, place));
            }
        }
        variable.erase();
    }
    layout
}

fn is_opaque(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::TargetExtension(_))
}

/// Whether a function takes or gives a value of a target's own type, which only inlining can remove.
pub(super) fn passes_opaque_values(module: &Module) -> bool {
    module.definitions().into_iter().any(|function| {
        is_opaque(function.result_type()) || function.params().iter().any(|it| is_opaque(it.ty()))
    })
}

/// Removes values of a target's own types. Events and samplers carry nothing here, and no builtin
/// takes the rest.
pub(super) fn remove_opaque_values<'ctx>(module: &Module<'ctx>) -> Result<(), Refusal<'ctx>> {
    for function in module.definitions() {
        if let Some(parameter) = function
            .params()
            .into_iter()
            .find(|parameter| is_opaque(parameter.ty()))
        {
            return Err(Refusal {
                function,
                problem: format!(
                    "the host device cannot pass a `{}` to a function",
                    parameter.ty()
                ),
            });
        }
        for instruction in function.instructions() {
            let stores_one =
                instruction.is(Opcode::Store) && is_opaque(instruction.operand(0).ty());
            if stores_one || is_opaque(instruction.ty()) {
                instruction.erase();
            }
        }
    }
    Ok(())
}

/// Adds the table of program-scope variables. Constants are listed only if accesses are checked.
pub(super) fn list_variables(module: &Module, constants: bool) {
    let ir = module.ir();
    let listed = module
        .globals()
        .into_iter()
        .filter(|global| constants || !global.is_constant());
    let mut cells: Vec<_> = listed
        .flat_map(|global| {
            [
                global.value(),
                ir.i64(module.layout().size(global.content_type())),
                ir.i64((!global.is_constant()).into()),
            ]
        })
        .collect();
    cells.extend([ir.i64(0); 3]);
    let ty = ir.structure(&cells.iter().map(|cell| cell.ty()).collect::<Vec<_>>());
    module
        .add_global(VARIABLE_TABLE, ty, 0)
        .set_initializer(ty.aggregate(&cells));
}

/// The most that the fixed variables of any entry point and all that it calls can take.
pub(super) fn private_bytes(module: &Module) -> u64 {
    let frame = |function: fusion_llvm::Function| {
        let size = |slot: Value| {
            module
                .layout()
                .size(slot.allocated_type())
                .saturating_mul(slot.operand(0).as_unsigned().unwrap_or(1))
        };
        // Unoptimized code may spill every value.
        let bytes = |instruction: Value| {
            if instruction.is(Opcode::Alloca) {
                size(instruction)
            } else {
                8
            }
        };
        function
            .instructions()
            .into_iter()
            .map(bytes)
            .fold(0, u64::saturating_add)
    };
    let frames: std::collections::HashMap<_, _> = module
        .definitions()
        .into_iter()
        .map(|function| (function, frame(function)))
        .collect();
    let outermost = frames.keys().filter(|function| function.calls().is_empty());
    outermost
        .map(|function| {
            function
                .with_callees()
                .iter()
                .map(|callee| frames[callee])
                .fold(0, u64::saturating_add)
        })
        .max()
        .unwrap_or(0)
}
