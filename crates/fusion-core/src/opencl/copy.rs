//! `async_work_group_copy` and its strided form, done at once by all items together: each copies
//! every n-th element. `wait_group_events` is then a barrier.
//!
//! SPIR-V's `GroupAsyncCopy` and `GroupWaitEvents` are the same, with a scope for a first argument.

use fusion_llvm::{Builder, Function, IntPredicate, Module, Value};

use super::{declared_symbol, split_counted, split_mangled};
use crate::backend::{local_linear_id, outside_calls, replace_call, undefined};
use crate::neutral::{self, Fences, Query};
use crate::{Axis, Error, Target};

/// SPIR-V's number for the scope of a work-group.
const GROUP_SCOPE: u64 = 2;

/// Rewrites asynchronous copies, which libclc and LLVM's SPIR-V backend both get wrong. The result
/// is lowered.
pub fn lower_copies(target: &dyn Target, module: &Module) -> Result<(), Error> {
    let mut found = false;
    for function in module.definitions() {
        if raise_copies(module, function, target.spaces().local) {
            target.lower(module, function, None)?;
            found = true;
        }
    }
    if found {
        // The events are unused now.
        module.run_passes("function(sroa,adce)", None)?;
    }
    Ok(())
}

/// Rewrites one function's asynchronous copies as loads and stores, and its waits as neutral
/// barriers. Returns whether it changed anything.
#[doc(hidden)]
pub fn raise_copies<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    local_space: u32,
) -> bool {
    let mut calls = outside_calls(function);
    calls.retain(|call| call.callee().is_some_and(starts_or_waits));
    // A barrier would not wait for a copy that stays as it is, and events travel between functions.
    let are_all_known = || {
        let functions = undefined(module)
            .into_iter()
            .filter(|&it| starts_or_waits(it));
        (functions.flat_map(Function::calls)).all(|it| is_wait(it) || GroupCopy::of(it).is_some())
    };
    if calls.is_empty() || !are_all_known() {
        return false;
    }
    for call in calls {
        let builder = &module.build_before(call);
        let value = match GroupCopy::of(call) {
            Some(copy) => copy.build(builder, call, local_space),
            None => neutral::barrier(builder, Fences::ALL),
        };
        replace_call(call, value);
    }
    true
}

fn starts_or_waits(function: Function) -> bool {
    let symbol = function.name();
    let name = split_mangled(&symbol).map_or(&*symbol, |(name, _)| name);
    name.starts_with("async_work_group_")
        || [
            "wait_group_events",
            "__spirv_GroupAsyncCopy",
            "__spirv_GroupWaitEvents",
        ]
        .contains(&name)
}

fn is_wait(call: Value) -> bool {
    let symbol = declared_symbol(call).filter(|_| call.ty().is_void());
    let symbol = symbol.unwrap_or_default();
    match split_mangled(&symbol).map_or(&*symbol, |(name, _)| name) {
        "wait_group_events" => true,
        "__spirv_GroupWaitEvents" => {
            call.arguments().first().and_then(|it| it.as_unsigned()) == Some(GROUP_SCOPE)
        }
        _ => false,
    }
}

struct GroupCopy<'ctx> {
    to: Value<'ctx>,
    from: Value<'ctx>,
    count: Value<'ctx>,
    /// In elements, on the side in global memory.
    stride: Value<'ctx>,
    event: Value<'ctx>,
    element_bytes: u32,
}

impl<'ctx> GroupCopy<'ctx> {
    fn of(call: Value<'ctx>) -> Option<Self> {
        let symbol = declared_symbol(call)?;
        let (name, types) = split_mangled(&symbol)?;
        let [to, from, count, stride, event] = match (name, &call.arguments()[..]) {
            ("async_work_group_copy", &[to, from, count, event]) => {
                [to, from, count, call.ir().i64(1), event]
            }
            ("async_work_group_strided_copy", arguments) => arguments.try_into().ok()?,
            ("__spirv_GroupAsyncCopy", [scope, arguments @ ..])
                if scope.as_unsigned() == Some(GROUP_SCOPE) =>
            {
                arguments.try_into().ok()?
            }
            _ => return None,
        };
        let fits = [to, from]
            .iter()
            .all(|it| it.ty().address_space().is_some())
            && [count, stride]
                .iter()
                .all(|it| it.ty().int_bits().is_some())
            && event.ty() == call.ty();
        fits.then_some(Self {
            to,
            from,
            count,
            stride,
            event,
            element_bytes: element_bytes(types)?,
        })
    }

    /// Puts a loop before `call` that copies this item's elements, and gives the event.
    fn build(
        &self,
        builder: &Builder<'_, 'ctx>,
        call: Value<'ctx>,
        local_space: u32,
    ) -> Value<'ctx> {
        let (ir, bytes) = (builder.ir(), self.element_bytes);
        let [count, stride] = [self.count, self.stride].map(|it| builder.resize(it, ir.int(64)));
        let [to_stride, from_stride] = if self.to.ty().address_space() == Some(local_space) {
            [ir.i64(1), stride]
        } else {
            [stride, ir.i64(1)]
        };
        let ty = match bytes {
            ..=8 => ir.int(bytes * 8),
            _ => ir.int(64).vector(bytes / 8),
        };
        let [x, y, z] = Axis::ALL.map(|axis| neutral::query(builder, Query::LocalSize, axis));
        let (first, items) = (local_linear_id(builder), builder.mul(builder.mul(x, y), z));
        let has_none = builder.compare(IntPredicate::UGE, first, count);
        builder.unless(has_none, call, || {
            let before = builder.block();
            let [body, done] = ["copy", "copied"].map(|it| before.function().append_block(it));
            for block in [body, done] {
                block.move_before(call.block());
            }
            builder.jump(body);
            builder.move_to_end(body);
            let index = builder.phi(first.ty());
            let at = |start, stride| {
                builder.element_pointer(ty, start, &[builder.mul(index, stride)], true)
            };
            let element = builder.load(ty, at(self.from, from_stride), bytes);
            builder.store(element, at(self.to, to_stride), bytes);
            let next = builder.add(index, items);
            next.set_no_wrap(false, true);
            index.add_incoming(first, before);
            index.add_incoming(next, body);
            builder.branch(builder.compare(IntPredicate::ULT, next, count), body, done);
            builder.move_to_end(done);
        });
        self.event
    }
}

/// The size of what the first pointer among some mangled parameter types points at.
fn element_bytes(types: &str) -> Option<u32> {
    let (_space, element) = split_counted(types.split_once("PU")?.1)?;
    let (lanes, scalar) = match element.strip_prefix("Dv") {
        Some(vector) => vector.split_once('_')?,
        None => ("1", element),
    };
    let bytes = match scalar.chars().next()? {
        'a' | 'c' | 'h' => 1,
        's' | 't' | 'D' => 2,
        'i' | 'j' | 'f' => 4,
        'l' | 'm' | 'x' | 'y' | 'd' => 8,
        _ => return None,
    };
    Some(bytes * u32::from(lanes.parse::<u8>().ok()?).next_power_of_two())
}
