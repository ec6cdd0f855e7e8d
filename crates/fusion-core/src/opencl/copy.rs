//! `async_work_group_copy` and its strided form, done at once by all items together.
//! `wait_group_events` is then a barrier.

use fusion_llvm::{Builder, Function, IntPredicate, Linkage, Module, Place, Value};

use super::{Builtin, declared_symbol, split_counted, split_mangled};
use crate::backend::{local_linear_id, replace_call, undefined};
use crate::neutral::{self, Fences, Query};
use crate::{Axis, Error, Target};

/// Rewrites asynchronous copies, which libclc and LLVM's SPIR-V backend both get wrong. The result
/// is lowered.
pub fn lower_copies(target: &dyn Target, module: &Module) -> Result<(), Error> {
    let mut found = false;
    for declaration in undefined(module) {
        let name = Builtin::from_symbol(&declaration.name()).map(|builtin| builtin.name);
        for call in declaration.calls() {
            let builder = &module.build_before(call);
            let value = match name.as_deref() {
                Some("async_work_group_copy" | "async_work_group_strided_copy") => {
                    copy(builder, call, target.spaces().local)
                }
                Some("wait_group_events") if call.ty().is_void() => {
                    Some(neutral::barrier(builder, Fences::ALL))
                }
                _ => None,
            };
            if let Some(value) = value {
                replace_call(call, value);
                found = true;
            }
        }
    }
    if found {
        for function in module.definitions() {
            target.lower(module, function, None)?;
        }
        // The events are unused now.
        module.run_passes("always-inline,function(sroa,adce)", None)?;
    }
    Ok(())
}

fn copy<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    local_space: u32,
) -> Option<Value<'ctx>> {
    let (one, symbol) = (builder.ir().i64(1), declared_symbol(call)?);
    let (to, from, count, stride, event) = match call.arguments()[..] {
        [to, from, count, event] => (to, from, count, one, event),
        [to, from, count, stride, event] => (to, from, count, stride, event),
        _ => return None,
    };
    let bytes = element_bytes(split_mangled(&symbol)?.1)?;
    from.ty().address_space()?;
    if [count.ty(), stride.ty()] != [one.ty(); 2] || event.ty() != call.ty() {
        return None;
    }
    // The stride is that of the side in global memory.
    let strides = if to.ty().address_space()? == local_space {
        [one, stride]
    } else {
        [stride, one]
    };
    let items = (Axis::ALL.into_iter())
        .map(|axis| neutral::query(builder, Query::LocalSize, axis))
        .reduce(|product, size| builder.mul(product, size))?;
    let first = local_linear_id(builder);
    let arguments = [to, from, strides[0], strides[1], first, items, count];
    builder.call(copy_loop(builder.module(), &arguments, bytes), &arguments);
    Some(event)
}

/// The size of what the first parameter points at, from its mangled type.
fn element_bytes(types: &str) -> Option<u32> {
    let (_space, element) = split_counted(types.strip_prefix("PU")?)?;
    let (lanes, scalar) = match element.strip_prefix("Dv") {
        Some(vector) => vector.split_once('_')?,
        None => ("1", element),
    };
    let bytes = match scalar.chars().next()? {
        'a' | 'c' | 'h' => 1,
        's' | 't' | 'D' => 2,
        'i' | 'j' | 'f' => 4,
        'l' | 'm' | 'd' => 8,
        _ => return None,
    };
    Some(bytes * u32::from(lanes.parse::<u8>().ok()?).next_power_of_two())
}

/// A function that copies elements `first`, `first + items` and so on, below `count`.
fn copy_loop<'ctx>(module: &Module<'ctx>, arguments: &[Value<'ctx>], bytes: u32) -> Function<'ctx> {
    let ir = module.ir();
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let function = module.add_function("group_copy", ir.void().function(&types));
    function.set_linkage(Linkage::Internal);
    for flag in ["alwaysinline", "nounwind"] {
        function.attributes(Place::Function).set_flag(flag);
    }
    let [to, from, to_stride, from_stride, first, items, count] = function.params()[..] else {
        unreachable!("the caller passes seven arguments")
    };
    let [entry, test, body, done] =
        ["entry", "test", "body", "done"].map(|name| function.append_block(name));
    let builder = module.build_at_end(entry);
    builder.jump(test);

    builder.move_to_end(test);
    let index = builder.phi(first.ty());
    builder.branch(builder.compare(IntPredicate::ULT, index, count), body, done);

    builder.move_to_end(body);
    let ty = match bytes {
        ..=8 => ir.int(bytes * 8),
        _ => ir.int(64).vector(bytes / 8),
    };
    let at =
        |start, stride| builder.element_pointer(ty, start, &[builder.mul(index, stride)], true);
    builder.store(
        builder.load(ty, at(from, from_stride), bytes),
        at(to, to_stride),
        bytes,
    );
    index.add_incoming(first, entry);
    index.add_incoming(builder.add(index, items), body);
    builder.jump(test);

    builder.move_to_end(done);
    builder.ret(None);
    function
}
