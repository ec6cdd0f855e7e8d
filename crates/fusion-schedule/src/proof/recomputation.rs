//! The proof that a consumer can compute a value again in place of loading it.

use std::rc::Rc;

use fusion_llvm::Opcode;
use fusion_plan::BufferId;
use fusion_prove::{Footprint, FootprintId, Scope};

use super::require;
use crate::Hindrance;
use crate::compilation::Compilation;
use crate::graph::Node;
use crate::instance::{Recomputation, Record};
use crate::summary::{AccessId, GroupUse};
use crate::uses::Use;

/// A load of a part computes the whole record, so it may be no less than this share of one.
const MOST_PARTS: i128 = 4;

/// Some stores of the producer, and the loads of the consumer that may see them.
struct Handover<'p, 'c> {
    stores: Vec<&'p Use>,
    loads: Vec<&'c Use>,
}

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

    let handovers = handovers(cx, producer, consumer, buffer);
    let first = handovers.first().ok_or(Hindrance::NotAllWritten)?.loads[0];
    let (records, footprints): (Vec<_>, Vec<_>) = (handovers.iter())
        .map(|each| record(cx, producer, consumer, each))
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
    let is_set = |scalar| between.iter().any(|node| node.sets.contains(&scalar));
    require(
        are_unchanged && !producer.scalars().any(is_set),
        Hindrance::InputsChange,
    )?;
    for (each, stored) in handovers.iter().zip(footprints) {
        for load in &each.loads {
            let is_kept = !later().any(|node| writes(node, load));
            require(is_kept, Hindrance::Overwritten)?;
            let is_written = cx.prover.is_written(load.footprint, &[stored]);
            require(
                is_written.ok_or(Hindrance::ProofBudget)?,
                Hindrance::NotAllWritten,
            )?;
        }
    }
    let producer = instance.id;
    Ok((Recomputation { producer, records }, first))
}

/// The consumer's loads from `buffer`, grouped by the producer's stores that they may see.
fn handovers<'p, 'c>(
    cx: &Compilation,
    producer: &'p Node,
    consumer: &'c Node,
    buffer: BufferId,
) -> Vec<Handover<'p, 'c>> {
    let mut handovers = Vec::<Handover>::new();
    for load in (consumer.uses.iter()).filter(|it| it.reads && it.buffer() == Some(buffer)) {
        let mut stores: Vec<_> = (producer.uses.iter())
            .filter(|each| each.writes && each.overlaps(load))
            .collect();
        if stores.len() > 1 {
            // The fields of a structure lie among each other.
            stores.retain(|it| cx.prover.scope(it.footprint, load.footprint, None) != Scope::None);
            stores.sort_by_key(|it| cx.prover.footprint(it.footprint).offset.constant_term());
        }
        let ids = |uses: &[&Use]| uses.iter().map(|it| it.access).collect::<Vec<_>>();
        match handovers
            .iter_mut()
            .find(|it| ids(&it.stores) == ids(&stores))
        {
            Some(known) => known.loads.push(load),
            None if stores.is_empty() => {}
            None => handovers.push(Handover {
                stores,
                loads: vec![load],
            }),
        }
    }
    handovers
}

/// Proves that the stores make one record in each item, which can be worked out from the record's
/// place, and that each load is of a whole record or an even part. Gives the records' footprint too.
fn record(
    cx: &Compilation,
    producer: &Node,
    consumer: &Node,
    Handover { stores, loads }: &Handover,
) -> Result<(Record, FootprintId), Hindrance> {
    let prover = &cx.prover;
    let (fields, bytes) = side_by_side(cx, producer, stores).ok_or(Hindrance::NotOneStore)?;
    let stored = prover.intern(Footprint {
        length: bytes.into(),
        ..(*prover.footprint(stores[0].footprint)).clone()
    });
    let inverse = prover.inverse(stored).ok_or(Hindrance::NotOneStore)?;
    let with_parts = |load: &&Use| {
        let footprint = prover.footprint(load.footprint);
        let length = footprint.length.as_constant().filter(|&it| it > 0)?;
        let (parts, place) = (bytes / length, footprint.offset.shifted(-inverse.start));
        let is_even = match parts {
            1 => place.is_multiple_of(inverse.stride),
            2..=MOST_PARTS => place.is_multiple_of(length) && inverse.stride % length == 0,
            _ => false,
        };
        let is_load = load.is_plain && consumer.access(load)?.instruction.is(Opcode::Load);
        (is_load && is_even && bytes % length == 0).then_some((load.access?, parts as u64))
    };
    let loads: Option<_> = loads.iter().map(with_parts).collect();
    let record = Record {
        loads: loads.ok_or(Hindrance::NotWholeElements)?,
        fields,
        bytes: bytes as u64,
        inverse,
    };
    Ok((record, stored))
}

/// If the stores are made together, outside any loop, and each starts where the last ends: where
/// each starts, and where they end.
fn side_by_side(
    cx: &Compilation,
    producer: &Node,
    stores: &[&Use],
) -> Option<(Vec<(AccessId, u64)>, i128)> {
    let first = cx.prover.footprint(stores[0].footprint);
    let block = producer.access(stores[0])?.instruction.block();
    let (mut fields, mut bytes) = (Vec::new(), 0);
    for store in stores {
        let (access, own) = (
            producer.access(store)?,
            cx.prover.footprint(store.footprint),
        );
        let is_next = access.instruction.is(Opcode::Store)
            && access.loops.is_empty()
            && access.instruction.block() == block
            && own.when == first.when
            && own.offset == first.offset.shifted(bytes);
        fields.push(is_next.then_some((store.access?, bytes as u64))?);
        bytes += own.length.as_constant()?;
    }
    Some((fields, bytes))
}
