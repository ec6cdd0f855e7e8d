//! Index queries, barriers and fences.

use fusion_llvm::{AtomicOrdering, Builder, Value};

use super::Scopes;
use super::atomic::ordering_of;
use crate::Axis;
use crate::backend::{answer, global_linear_id, local_linear_id};
use crate::neutral::{self, Fences, Query};

pub(super) fn raise<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    name: &str,
    scopes: &Scopes,
) -> Option<Value<'ctx>> {
    let arguments = call.arguments();
    if matches!(name, "barrier" | "work_group_barrier") && call.ty().is_void() {
        return barrier(builder, &arguments, scopes);
    }
    if name.ends_with("_fence") && call.ty().is_void() {
        return fence(builder, name, &arguments, scopes).map(|()| call);
    }
    let name = name.strip_prefix("get_")?;
    answer(builder, call, || match (name, &arguments[..]) {
        ("work_dim", []) => Some(neutral::query(builder, Query::Dimensions, Axis::X)),
        ("global_linear_id", []) => Some(global_linear_id(builder)),
        ("local_linear_id", []) => Some(local_linear_id(builder)),
        (_, &[dimension]) if dimension.ty().int_bits().is_some() => {
            Some(neutral::query_along(builder, query(name)?, dimension))
        }
        _ => None,
    })
}

fn query(name: &str) -> Option<Query> {
    Some(match name {
        "global_id" => Query::GlobalId,
        "local_id" => Query::LocalId,
        "group_id" => Query::GroupId,
        "global_size" => Query::GlobalSize,
        // The two differ only in a group that is not whole, which no range has.
        "local_size" | "enqueued_local_size" => Query::LocalSize,
        "num_groups" => Query::GroupCount,
        "global_offset" => Query::GlobalOffset,
        _ => return None,
    })
}

fn barrier<'ctx>(
    builder: &Builder<'_, 'ctx>,
    arguments: &[Value<'ctx>],
    scopes: &Scopes,
) -> Option<Value<'ctx>> {
    let fences = match arguments.first()?.as_unsigned() {
        // A neutral barrier cannot order images.
        Some(4..) => return None,
        Some(flags) => Fences::from_flags(flags),
        None => Fences::ALL,
    };
    let scope = arguments.get(1).map(|&scope| scopes.of_opencl(scope));
    Some(scopes.barrier(builder, fences, scope.unwrap_or(scopes.group)))
}

fn fence(builder: &Builder, name: &str, arguments: &[Value], scopes: &Scopes) -> Option<()> {
    let flags = arguments.first()?.as_unsigned().unwrap_or(3);
    let (ordering, scope) = match (name, arguments) {
        _ if flags > 3 => return None,
        ("atomic_work_item_fence", &[_, order, scope]) => {
            (ordering_of(order), scopes.of_opencl(scope))
        }
        ("mem_fence" | "read_mem_fence" | "write_mem_fence", _) => {
            // Programs use these to talk between groups, and drivers let that work.
            let scope = if flags == 1 {
                scopes.group
            } else {
                scopes.device
            };
            (AtomicOrdering::AcquireRelease, scope)
        }
        _ => return None,
    };
    if ordering != AtomicOrdering::Monotonic {
        builder.fence(ordering, scope);
    }
    Some(())
}

impl Scopes {
    /// A neutral barrier whose fences reach as far as `scope`.
    pub fn barrier<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        fences: Fences,
        scope: &str,
    ) -> Value<'ctx> {
        if !fences.global || [self.group, self.subgroup].contains(&scope) {
            return neutral::barrier(builder, fences);
        }
        builder.fence(AtomicOrdering::Release, scope);
        neutral::barrier(builder, fences);
        builder.fence(AtomicOrdering::Acquire, scope)
    }
}
