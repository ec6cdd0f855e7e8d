//! The parameters of a fused kernel, and what is proved about each.

use std::collections::HashSet;

use fusion_plan::Temporary;

use crate::compilation::Compilation;
use crate::instance::Binding;
use crate::proof::{FusedUse, Fusion};
use crate::schedule::Aliasing;
use crate::uses::Use;
use crate::{Cause, Resource};

/// Fails if a kernel cannot take this many.
pub(super) fn check_count(cx: &Compilation, parameters: usize) -> Result<(), Cause> {
    // With padding, a scalar can take as much as a pointer.
    let (needed, allowed) = (parameters as u64 * 8, cx.limits.parameter_bytes);
    if needed > allowed {
        let resource = Resource::ParameterBytes;
        return Err(Cause::PassesLimit {
            resource,
            needed,
            allowed,
        });
    }
    Ok(())
}

/// Fails if a fusion has too many parameters even when every temporary goes.
pub(crate) fn check_results(cx: &Compilation, fusion: &Fusion) -> Result<(), Cause> {
    let stays = |binding: &&Binding| match binding {
        Binding::Buffer(buffer) => cx.plan.buffers[buffer.0].temporary == Temporary::No,
        Binding::Scalar(_) => true,
        Binding::Local { .. } => false,
    };
    let bindings = fusion
        .stages()
        .iter()
        .flat_map(|stage| &stage.node.bindings);
    check_count(cx, bindings.filter(stays).collect::<HashSet<_>>().len())
}

/// The buffers and scalars that a kernel needs, given the uses that still go to global memory.
pub(super) fn list(fusion: &Fusion, in_memory: &[FusedUse]) -> Vec<(Binding, Aliasing)> {
    let accessed: HashSet<_> = (in_memory.iter())
        .filter_map(|&id| fusion.used(id).buffer())
        .collect();
    let aliasing = aliasing(fusion, in_memory);
    let (mut parameters, mut listed) = (Vec::new(), HashSet::new());
    for stage in fusion.stages() {
        let instance = stage.node.instance();
        let params = stage.node.bindings.iter().zip(instance.function.params());
        for (index, (&binding, param)) in params.enumerate() {
            let is_needed = match binding {
                Binding::Buffer(buffer) => {
                    accessed.contains(&buffer) || instance.summary.escaping.contains(&index)
                }
                Binding::Scalar(_) => !param.users().is_empty(),
                Binding::Local { .. } => false,
            };
            if is_needed && listed.insert(binding) {
                parameters.push((binding, aliasing(binding)));
            }
        }
    }
    parameters
}

/// Distinct buffers never overlap. But LLVM's `noalias` also says that nobody else changes one, and
/// lets it move accesses past the barriers and atomics that show other items' writes.
fn aliasing(fusion: &Fusion, in_memory: &[FusedUse]) -> impl Fn(Binding) -> Aliasing + use<> {
    let nodes = || fusion.stages().iter().map(|stage| &stage.node);
    let is_understood = nodes().all(|node| node.instance().summary.unknown.is_none());
    let changed: HashSet<_> = (in_memory.iter().map(|&id| fusion.used(id)))
        .filter(|each| each.writes || !each.is_plain)
        .filter_map(Use::buffer)
        .collect();
    let in_stages =
        (nodes().filter(|node| node.instance().summary.synchronizes)).flat_map(|node| &node.uses);
    let links = fusion.stages().iter().flat_map(|stage| &stage.barrier);
    let shown: HashSet<_> = (in_stages.chain(links.map(|link| fusion.used(link.later))))
        .filter_map(Use::buffer)
        .collect();
    move |binding| match binding.buffer().filter(|_| is_understood) {
        Some(buffer) if !changed.contains(&buffer) => Aliasing::ReadOnly,
        Some(buffer) if !shown.contains(&buffer) => Aliasing::Unshared,
        _ => Aliasing::Unknown,
    }
}
