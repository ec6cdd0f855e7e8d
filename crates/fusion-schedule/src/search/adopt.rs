//! The move that runs all the members of one launch inside a member of the next, or of the last.

use std::rc::Rc;

use fusion_core::Error;

use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Node;
use crate::instance::Side;
use crate::proof::{Member, prove_adoption};
use crate::{Cause, Misfit};

/// Each guest makes a new instance of its host, so the time grows with the square of their number.
const MOST_GUESTS: usize = 32;

/// The `hosts` with the `guests` inside one of them. `side` says which came first.
pub(super) fn adopt<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    hosts: &[Member<'ctx>],
    guests: &[Member<'ctx>],
    side: Side,
) -> Result<Result<Vec<Member<'ctx>>, Finding>, Error> {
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
    let mut host = hosts[position].node.clone();
    let partner = host.entry;
    let decline = |guest, misfit| {
        let cause = Cause::NotAdopted { guest, misfit };
        Ok(Err(Finding::new(cause, [guest, partner])))
    };
    let mut flat = Vec::new();
    for Member { node, .. } in guests {
        flat.push(node.flattened(cx)?.unwrap_or_else(|| node.clone()));
    }
    if let Some(guest) = flat.iter().find(|it| !it.instance().is_self_contained()) {
        return decline(guest.entry, Misfit::NotIndependent);
    }
    if host.entries.len() + guests.len() > MOST_GUESTS + 1 {
        return decline(flat[0].entry, Misfit::TooManyGuests);
    }
    // The nearest guest goes in first, and its accesses are then sites for the next.
    if side == Side::Before {
        flat.reverse();
    }
    for guest in flat {
        let mut adopted = adopt_one(cx, &host, &guest, side)?;
        // The host may touch the guest's vectors one element at a time.
        if adopted.is_err()
            && let Some(scalar) = guest.scalarized(cx)?
        {
            adopted = adopt_one(cx, &host, &scalar, side)?.or(adopted);
        }
        match adopted {
            Ok(both) => host = both,
            Err(misfit) => return decline(guest.entry, misfit),
        }
    }
    let mut members = hosts.to_vec();
    members[position].node = host;
    Ok(Ok(members))
}

/// Adds to a split for a dependence why adoption does not lift it. Of the two ways round, the one
/// that got further says more.
pub(super) fn note_declined<T>(verdict: &mut Result<T, Finding>, declined: Finding) {
    let progress = |finding: &Finding| match finding.cause {
        Cause::NotAdopted { misfit, .. } => Some(misfit),
        _ => None,
    };
    if let Err(split) = verdict
        && split.cause.is_dependence()
        && split.declined.as_deref().and_then(progress) < progress(&declined)
    {
        split.declined = Some(Box::new(declined));
    }
}

fn adopt_one<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    host: &Node<'ctx>,
    guest: &Node<'ctx>,
    side: Side,
) -> Result<Result<Rc<Node<'ctx>>, Misfit>, Error> {
    let (how, mut uses) = match prove_adoption(cx, host, guest, side) {
        Ok(proved) => proved,
        Err(misfit) => return Ok(Err(misfit)),
    };
    let finding = Finding::about(Cause::IndexMap { guest: guest.entry }, {
        uses.sort_by_key(|each| each.entry);
        uses
    });
    let instance = host.instance().adopting(cx, guest.instance(), &how)?;
    let both = instance.and_then(|it| host.hosting(cx, it, (guest, how.guard.is_some()), finding));
    Ok(both.ok_or(Misfit::NotRewritten))
}
