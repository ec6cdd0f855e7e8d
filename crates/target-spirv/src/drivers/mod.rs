//! Spellings that mean the same, and steer round faults of Intel's CPU driver (seen in 2026.22).

mod complements;
mod gathers;
mod guards;
mod hidden;
mod lifetimes;

use fusion_llvm::Module;

pub(crate) fn avoid_faults(module: &Module) {
    for function in module.definitions() {
        gathers::widen(module, function);
        guards::hide_ids(module, function);
        complements::hide_ones(module, function);
        lifetimes::state(module, function);
    }
}
