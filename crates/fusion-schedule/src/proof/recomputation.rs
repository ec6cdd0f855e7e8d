//! The proof that a consumer can compute a value again in place of loading it.

use std::rc::Rc;

use fusion_llvm::Opcode;
use fusion_plan::BufferId;
use fusion_prove::Scope;

use super::require;
use crate::Hindrance;
use crate::compilation::Compilation;
use crate::graph::Node;
use crate::instance::{Recomputation, RecomputedStore};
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
    if producer.obstacle().is_some() || consumer.obstacle().is_some() {
        return Err(Hindrance::NotPure);
    }
    let instance = producer.instance();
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

    let pairs = loads_by_store(cx, producer, consumer, buffer)?;
    let first = pairs.first().ok_or(Hindrance::NotAllWritten)?.1[0];
    let stores = (pairs.iter())
        .map(|(store, loads)| match_elements(cx, (producer, store), (consumer, loads)))
        .collect::<Result<_, _>>()?;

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
    for (store, loads) in &pairs {
        for load in loads {
            let is_kept = !later().any(|node| writes(node, load));
            require(is_kept, Hindrance::Overwritten)?;
            let is_written = cx.prover.is_written(load.footprint, &[store.footprint]);
            require(
                is_written.ok_or(Hindrance::ProofBudget)?,
                Hindrance::NotAllWritten,
            )?;
        }
    }
    let producer = instance.id;
    Ok((Recomputation { producer, stores }, first))
}

/// The producer's stores to `buffer` that the consumer may read, each with the loads that do.
fn loads_by_store<'p, 'c>(
    cx: &Compilation,
    producer: &'p Node,
    consumer: &'c Node,
    buffer: BufferId,
) -> Result<Vec<(&'p Use, Vec<&'c Use>)>, Hindrance> {
    let mut pairs = Vec::<(&Use, Vec<_>)>::new();
    for load in (consumer.uses.iter()).filter(|it| it.reads && it.buffer() == Some(buffer)) {
        let near: Vec<_> = (producer.uses.iter())
            .filter(|each| each.writes && each.overlaps(load))
            .collect();
        // The fields of a structure lie among each other.
        let mut met = near.iter().filter(|store| {
            near.len() == 1 || cx.prover.scope(store.footprint, load.footprint, None) != Scope::None
        });
        let Some(&store) = met.next() else { continue };
        require(met.next().is_none(), Hindrance::NotOneStore)?;
        match pairs.iter_mut().find(|it| it.0.access == store.access) {
            Some((_, loads)) => loads.push(load),
            None => pairs.push((store, vec![load])),
        }
    }
    Ok(pairs)
}

/// Proves that each load is of one element of the store, whose item can be worked out.
fn match_elements(
    cx: &Compilation,
    (producer, store): (&Node, &Use),
    (consumer, loads): (&Node, &[&Use]),
) -> Result<RecomputedStore, Hindrance> {
    let prover = &cx.prover;
    let is_single = producer
        .access(store)
        .is_some_and(|it| it.instruction.is(Opcode::Store) && it.loops.is_empty());
    let inverse = is_single.then(|| prover.inverse(store.footprint)).flatten();
    let (inverse, store_id) = inverse.zip(store.access).ok_or(Hindrance::NotOneStore)?;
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
    Ok(RecomputedStore {
        store: store_id,
        inverse,
        loads: loads.iter().filter_map(|load| load.access).collect(),
    })
}
