//! The move that runs all the members of one launch inside a member of the next, or of the last.

use std::rc::Rc;

use fusion_core::Error;

use crate::Cause;
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Node;
use crate::instance::Side;
use crate::proof::{Member, prove_adoption};

/// Each guest makes a new instance of its host, so the time grows with the square of their number.
const MOST_GUESTS: usize = 32;

/// The `hosts` with the `guests` inside one of them. `side` says which came first.
pub(super) fn adopt<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    hosts: &[Member<'ctx>],
    guests: &[Member<'ctx>],
    side: Side,
) -> Result<Option<Vec<Member<'ctx>>>, Error> {
    let depends = |host: &Member| {
        let uses = || guests.iter().flat_map(|guest| &guest.node.uses);
        host.node
            .uses
            .iter()
            .any(|own| uses().any(|other| own.conflicts(other)))
    };
    // The guests pass the hosts on the way to it, which they have nothing to do with.
    let position = match side {
        Side::Before => hosts.iter().position(depends),
        Side::After => hosts.iter().rposition(depends),
    };
    let position = position.unwrap_or(0);
    if hosts[position].node.entries.len() + guests.len() > MOST_GUESTS + 1 {
        return Ok(None);
    }
    let mut flat = Vec::new();
    for Member { node, .. } in guests {
        flat.push(node.flattened(cx)?.unwrap_or_else(|| node.clone()));
    }
    if !flat
        .iter()
        .all(|guest| guest.instance().is_self_contained())
    {
        return Ok(None);
    }
    // The nearest guest goes in first, and its accesses are then sites for the next.
    if side == Side::Before {
        flat.reverse();
    }
    let mut host = hosts[position].node.clone();
    for guest in flat {
        match adopt_one(cx, &host, &guest, side)? {
            Some(both) => host = both,
            None => return Ok(None),
        }
    }
    let mut members = hosts.to_vec();
    members[position].node = host;
    Ok(Some(members))
}

fn adopt_one<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    host: &Node<'ctx>,
    guest: &Node<'ctx>,
    side: Side,
) -> Result<Option<Rc<Node<'ctx>>>, Error> {
    let Some((how, mut uses)) = prove_adoption(cx, host, guest, side) else {
        return Ok(None);
    };
    let finding = Finding::about(Cause::IndexMap { guest: guest.entry }, {
        uses.sort_by_key(|each| each.entry);
        uses
    });
    let instance = host.instance().adopting(cx, guest.instance(), &how)?;
    Ok(instance.and_then(|it| host.hosting(cx, it, (guest, how.guard.is_some()), finding)))
}
