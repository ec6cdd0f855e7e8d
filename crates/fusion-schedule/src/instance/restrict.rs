//! Keeps `restrict` in a kernel that is not understood.
//!
//! Elsewhere the proofs say what may alias. Such a kernel has none, but keeps a launch to itself,
//! so its author's word holds just as it did for the vendor's compiler.

use std::collections::HashSet;

use fusion_llvm::{Function, Opcode, Place, Value};

use super::arguments::Given;

/// The bindings of `restrict` parameters whose buffers the launch passes only once.
pub(super) fn find(kernel: Function, given: &[Given], firsts: &[usize]) -> Vec<usize> {
    let (mut binding, mut found) = (0, Vec::new());
    for (index, given) in given.iter().enumerate() {
        if matches!(given, Given::Buffer(_))
            && kernel.attributes(Place::Param(index)).has("noalias")
            && firsts.iter().filter(|&&first| first == binding).count() == 1
        {
            found.push(binding);
        }
        binding += match given {
            Given::Buffer(_) | Given::Local => 1,
            Given::Null => 0,
            Given::Value { holes, .. } => {
                holes.iter().filter(|it| it.filling.has_binding()).count()
            }
        };
    }
    found
}

/// States it on those parameters of an instance's function.
pub(super) fn state(function: Function, bindings: &[usize]) {
    for &index in bindings {
        let attributes = function.attributes(Place::Param(index));
        attributes.set_flag("noalias");
        if is_only_loaded(function.params()[index]) {
            attributes.set_flag("readonly");
        }
    }
}

fn is_only_loaded(pointer: Value) -> bool {
    use Opcode::*;
    let (mut work, mut seen) = (pointer.users(), HashSet::new());
    while let Some(user) = work.pop() {
        match user.opcode() {
            Some(GetElementPtr | AddrSpaceCast | Phi | Select) if seen.insert(user) => {
                work.extend(user.users());
            }
            Some(GetElementPtr | AddrSpaceCast | Phi | Select | ICmp) => {}
            Some(Load) if !user.is_volatile() && !user.is_atomic() => {}
            _ => return false,
        }
    }
    true
}
