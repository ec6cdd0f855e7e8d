//! What keeps nodes out of one launch whatever their accesses are.

use super::member::Member;
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::instance::Instance;
use crate::summary::GroupUse;
use crate::{Cause, Resource};

/// The most stages in one kernel. LLVM's time grows faster than a function's size.
const MOST_STAGES: u64 = 256;

pub(crate) fn check_compatible(cx: &Compilation, members: &[Member]) -> Result<(), Finding> {
    let [first, .., last] = members else {
        return Ok(());
    };
    let refuse = |one: &Member, other: &Member, cause| {
        Err(Finding::new(cause, [one.node.entry, other.node.entry]))
    };
    for member in members {
        if let Some(obstacle) = member.node.obstacle() {
            let entry = member.node.entry;
            return refuse(first, last, Cause::Isolated { entry, obstacle });
        }
    }
    if members.len() as u64 > MOST_STAGES {
        let cause = Cause::PassesLimit {
            resource: Resource::Stages,
            needed: members.len() as u64,
            allowed: MOST_STAGES,
        };
        return refuse(first, last, cause);
    }
    for (one, next) in members.iter().zip(&members[1..]) {
        if one.node.instance().summary.may_diverge && one.partition == next.partition {
            return refuse(
                one,
                next,
                Cause::Divergence {
                    entry: one.node.entry,
                },
            );
        }
    }
    if let Some((one, other)) = disagree(members, |it| it.modes.attributes()) {
        return refuse(one, other, Cause::DifferentModes);
    }
    let subgroup = |it: &Instance| {
        let cares = it.modes.subgroup.is_some() || it.summary.group_use == GroupUse::Shape;
        cares.then_some(it.modes.subgroup.or(cx.limits.subgroup))
    };
    if let Some((one, other)) = disagree(members, subgroup) {
        return refuse(one, other, Cause::DifferentSubGroups);
    }
    let needs = |it: &Instance, least| it.summary.group_use >= least;
    let groups = disagree(members, |it| {
        needs(it, GroupUse::Together).then(|| it.range.group_items())
    })
    .or_else(|| {
        disagree(members, |it| {
            needs(it, GroupUse::Shape).then(|| it.range.local())
        })
    });
    if let Some((one, other)) = groups {
        let sizes = [one, other].map(|it| it.node.instance().range.local().unwrap_or([1; 3]));
        return refuse(one, other, Cause::DifferentGroups { sizes });
    }
    Ok(())
}

/// Two members that want different things. One that gives `None` takes anything.
fn disagree<'m, 'ctx, T: PartialEq>(
    members: &'m [Member<'ctx>],
    wants: impl Fn(&'m Instance<'ctx>) -> Option<T>,
) -> Option<(&'m Member<'ctx>, &'m Member<'ctx>)> {
    let mut wanting = members
        .iter()
        .filter_map(|it| Some((it, wants(it.node.instance())?)));
    let (one, wanted) = wanting.next()?;
    Some((one, wanting.find(|other| other.1 != wanted)?.0))
}
