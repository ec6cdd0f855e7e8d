//! Spellings that mean the same, and steer round faults of Intel's CPU driver (seen in 2026.22).

mod complements;
mod gathers;
mod guards;
mod hidden;
mod lifetimes;
mod products;

use fusion_core::opencl::declared_symbol;
use fusion_llvm::{Module, Opcode, Value};

pub(crate) fn avoid_faults(module: &Module) {
    for function in module.definitions() {
        gathers::widen(module, function);
        products::hide_factors(module, function);
        guards::hide_ids(module, function);
        complements::hide_ones(module, function);
        lifetimes::state(module, function);
    }
}

/// Whether a value is a global or local id.
fn is_id(value: Value) -> bool {
    value.is(Opcode::Call)
        && value.ty().int_bits() == Some(64)
        && declared_symbol(value).is_some_and(|symbol| symbol.contains("InvocationId"))
}
