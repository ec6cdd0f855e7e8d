//! Loads from AMDGCN's launch records that cover more than the fields which describe the range.

use fusion_llvm::{Function, Module, Opcode, Value};

const RECORDS: [&str; 2] = ["llvm.amdgcn.dispatch.ptr", "llvm.amdgcn.implicitarg.ptr"];

/// The loads from a record, if `call` gives its address and that serves only for loads of numbers
/// and pointers at fixed offsets.
pub(super) fn loads_from(call: Value) -> Option<Vec<Value>> {
    call.callee().filter(|it| RECORDS.contains(&&*it.name()))?;
    let (mut loads, mut work) = (Vec::new(), call.users());
    while let Some(user) = work.pop() {
        let lane = user.ty().scalar();
        let is_plain = lane.is_float()
            || lane.int_bits().is_some_and(|bits| bits % 8 == 0)
            || user.ty().address_space().is_some();
        let is_fixed = || {
            user.operands()[1..]
                .iter()
                .all(|it| it.as_signed().is_some())
        };
        match user.opcode()? {
            Opcode::Load if is_plain => loads.push(user),
            Opcode::GetElementPtr if is_fixed() => work.extend(user.users()),
            _ => return None,
        }
    }
    Some(loads)
}

/// Splits such loads into single bytes, so that each either is an index query or is not. Returns
/// whether there were any.
pub(super) fn split_loads<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) -> bool {
    let loads = function.instructions().into_iter().filter_map(loads_from);
    let loads: Vec<_> = loads.flatten().collect();
    for &load in &loads {
        let (ir, builder) = (module.ir(), module.build_before(load));
        let count = module.layout().store_size(load.ty()) as u32;
        let bytes = (0..count).fold(ir.int(8).vector(count).poison(), |bytes, index| {
            let address = builder.byte_offset(load.operand(0), ir.i64(index.into()));
            builder.insert_lane(bytes, builder.load(ir.int(8), address, 1), ir.i32(index))
        });
        let whole = builder.cast(Opcode::BitCast, bytes, ir.int(count * 8));
        let back = (load.ty().address_space()).map_or(Opcode::BitCast, |_| Opcode::IntToPtr);
        load.replace_and_erase(builder.cast(back, whole, load.ty()));
    }
    !loads.is_empty()
}
