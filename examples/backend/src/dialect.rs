//! What the firmware's functions mean, so that the `host` device can run the backend's code.

use kfuse::host::{Call, Dialect, Query, Term};

inventory::submit!(Dialect::new("riscv", &["riscv64"], firmware));

fn firmware<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    let query = match call.name() {
        "grid_item" => Query::LocalId,
        "grid_items" => Query::LocalSize,
        "grid_group" => Query::GroupId,
        "grid_groups" => Query::GroupCount,
        "grid_wait" => return Some(call.barrier()),
        _ => return None,
    };
    Some(call.index_at(query, call.arg(0)))
}
