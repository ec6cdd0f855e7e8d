//! Other shapes for the members of a launch, in which their items may line up.
//!
//! *Flattening* makes an item of each round of a loop. *Rolling* does the opposite, so that an
//! element-wise launch meets a partner that takes a vector, a row or a column in each item or group.
//! *Scalarizing* makes an item of each lane of a vector, which suits a CPU better than rolling its partner.

use std::rc::Rc;

use fusion_core::Error;
use fusion_prove::Var;

use crate::compilation::Compilation;
use crate::graph::Node;
use crate::instance::Rolling;
use crate::proof::Member;
use crate::summary::GroupUse;

type Members<'ctx> = Vec<Member<'ctx>>;

/// The members with their loops flattened where that is proved, or `None` if that changes none.
pub(super) fn flattened<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    members: &[Member<'ctx>],
) -> Result<Option<Members<'ctx>>, Error> {
    reshaped(cx, members, |node| node.flattened(cx))
}

/// The same with their vectors scalarized.
pub(super) fn scalarized<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    members: &[Member<'ctx>],
) -> Result<Option<Members<'ctx>>, Error> {
    reshaped(cx, members, |node| node.scalarized(cx))
}

fn reshaped<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    members: &[Member<'ctx>],
    reshape: impl Fn(&Node<'ctx>) -> Result<Option<Rc<Node<'ctx>>>, Error>,
) -> Result<Option<Members<'ctx>>, Error> {
    let (mut shaped, mut changed) = (members.to_vec(), false);
    for member in shaped
        .iter_mut()
        .filter(|it| cx.fuses && it.node.obstacle().is_none())
    {
        if let Some(node) = reshape(&member.node)? {
            (member.node, changed) = (node, true);
        }
    }
    Ok(changed.then_some(shaped))
}

/// Ways to roll the members up to the range of a leader: the one that works in groups, or else the
/// shortest. `flat` are the same members, flattened.
pub(super) fn rolled<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    members: &[Member<'ctx>],
    flat: &[Member<'ctx>],
) -> Result<Vec<Members<'ctx>>, Error> {
    let leader = flat.iter().map(|member| &member.node).min_by_key(|node| {
        let instance = node.instance();
        (
            instance.summary.group_use < GroupUse::Together,
            instance.range.items(),
        )
    });
    let Some(leader) = leader.filter(|_| members.iter().all(|member| member.partition == 0)) else {
        return Ok(Vec::new());
    };
    let mut ways = Vec::new();
    for (lanes, in_groups) in interleavings(leader) {
        let mut way = Vec::new();
        for (plain, flat) in members.iter().zip(flat) {
            way.push(roll(cx, &plain.node, &flat.node, leader, lanes, in_groups)?);
        }
        let is_new = |node: &Rc<Node<'ctx>>| {
            !members
                .iter()
                .chain(flat)
                .any(|it| Rc::ptr_eq(&it.node, node))
        };
        let way = way.into_iter().collect::<Option<Vec<_>>>();
        ways.extend(
            way.filter(|way| way.iter().any(is_new))
                .map(|way| way.into_iter().map(Member::new).collect()),
        );
    }
    Ok(ways)
}

/// How many of the leader's neighbouring items may share a block of elements, and whether those are
/// its groups.
fn interleavings(leader: &Node) -> Vec<(u64, bool)> {
    let instance = leader.instance();
    let group = instance
        .range
        .group_items()
        .filter(|_| instance.summary.group_use > GroupUse::None);
    let mut found: Vec<_> = group
        .filter(|&it| it > 1)
        .map(|it| (it, true))
        .into_iter()
        .collect();
    found.push((1, false));
    // A loop that steps over several elements walks down a column, between its neighbours'.
    for access in &instance.summary.accesses {
        let step = access
            .loops
            .first()
            .map(|&id| access.footprint.offset.coefficient(Var::Counter(id)));
        let lanes = step
            .zip(access.footprint.length.as_constant())
            .and_then(|(step, length)| u64::try_from(step.checked_div(length)?).ok());
        let suits = |lanes: &u64| {
            instance.range.items().is_multiple_of(*lanes) && found.iter().all(|it| it.0 != *lanes)
        };
        found.extend(
            lanes
                .filter(suits)
                .filter(|_| found.len() < 4)
                .map(|it| (it, false)),
        );
    }
    found
}

/// One member over about as many items as the leader.
fn roll<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    plain: &Rc<Node<'ctx>>,
    flat: &Rc<Node<'ctx>>,
    leader: &Node<'ctx>,
    lanes: u64,
    in_groups: bool,
) -> Result<Option<Rc<Node<'ctx>>>, Error> {
    let range = leader.instance().range;
    if plain.instance().range == range {
        return Ok(Some(plain.clone()));
    }
    let (own, items) = (flat.instance().range.items(), range.items());
    // Either range may be rounded up a little.
    let block = if lanes == 1 {
        (own + items / 2) / items
    } else {
        own / (items / lanes)
    };
    if block <= lanes && (lanes == 1 || block == lanes || block == 0) {
        return Ok(Some(flat.clone()));
    }
    let instance = flat.instance().rolled(
        cx,
        Rolling {
            lanes,
            block,
            in_groups,
        },
    )?;
    Ok(instance.and_then(|it| flat.with_instance(cx, it)))
}
