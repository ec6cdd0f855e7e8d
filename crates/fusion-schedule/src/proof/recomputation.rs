//! The proof that a consumer can compute a value again in place of loading it.

use std::rc::Rc;

use fusion_llvm::Opcode;
use fusion_plan::BufferId;

use crate::Hindrance;
use crate::compilation::Compilation;
use crate::graph::Node;
use crate::instance::Recomputation;
use crate::summary::GroupUse;
use crate::uses::Use;

/// Proves it for all that `consumer` reads of what `producer` writes to `buffer`. `between` are the
/// nodes that run after the one and before the other. Gives the first such load too.
pub(crate) fn prove_recomputation<'n, 'ctx>(
    cx: &Compilation,
    producer: &Node<'ctx>,
    between: &[Rc<Node<'ctx>>],
    consumer: &'n Node<'ctx>,
    buffer: BufferId,
) -> Result<(Recomputation, &'n Use), Hindrance> {
    let reads =
        || (consumer.uses.iter()).filter(|each| each.reads && each.buffer() == Some(buffer));
    let mut stores =
        (producer.uses.iter()).filter(|each| each.writes && reads().any(|it| it.overlaps(each)));
    let (Some(store), None) = (stores.next(), stores.next()) else {
        return Err(Hindrance::NotOneStore);
    };
    if producer.obstacle().is_some() || consumer.obstacle().is_some() {
        return Err(Hindrance::NotPure);
    }
    let (instance, prover) = (producer.instance(), &cx.prover);
    let is_pure = instance.summary.group_use <= GroupUse::Ids
        && !instance.summary.synchronizes
        && producer
            .uses
            .iter()
            .all(|each| each.is_plain || !each.writes);
    require(is_pure, Hindrance::NotPure)?;
    let modes = instance
        .modes
        .attributes()
        .zip(consumer.instance().modes.attributes());
    require(
        modes.is_none_or(|(needed, given)| needed == given),
        Hindrance::DifferentModes,
    )?;

    let is_single = producer
        .access(store)
        .is_some_and(|it| it.instruction.is(Opcode::Store) && it.loops.is_empty());
    let inverse = is_single.then(|| prover.inverse(store.footprint)).flatten();
    let (inverse, store_id) = inverse.zip(store.access).ok_or(Hindrance::NotOneStore)?;
    let loads: Vec<_> = reads().filter(|read| read.overlaps(store)).collect();
    let is_element = |load: &&Use| {
        let footprint = prover.footprint(load.footprint);
        load.is_plain
            && consumer
                .access(load)
                .is_some_and(|it| it.instruction.is(Opcode::Load))
            && footprint.length == prover.footprint(store.footprint).length
            && footprint
                .offset
                .shifted(-inverse.start)
                .is_multiple_of(inverse.stride)
    };
    require(loads.iter().all(is_element), Hindrance::NotWholeElements)?;

    let writes = |node: &Node, read: &Use| {
        node.uses
            .iter()
            .any(|each| each.writes && each.overlaps(read))
    };
    let later = || between.iter().map(|node| &**node).chain([consumer]);
    let mut inputs = producer.uses.iter().filter(|each| each.reads);
    let are_unchanged =
        inputs.all(|input| !later().chain([producer]).any(|node| writes(node, input)));
    require(are_unchanged, Hindrance::InputsChange)?;
    let sees_store = |load: &&Use| {
        !later().any(|node| writes(node, load))
            && prover.is_written(load.footprint, store.footprint)
    };
    require(loads.iter().all(sees_store), Hindrance::NotAllWritten)?;

    let how = Recomputation {
        loads: loads.iter().filter_map(|load| load.access).collect(),
        producer: instance.id,
        store: store_id,
        inverse,
    };
    Ok((how, loads[0]))
}

fn require(holds: bool, hindrance: Hindrance) -> Result<(), Hindrance> {
    holds.then_some(()).ok_or(hindrance)
}
