//! Which stages may share a launch at all.

use super::layout::{Member, Refusal};
use super::wording;
use crate::session::Session;
use crate::summary::GroupUse;

/// The most stages in one kernel. LLVM's time grows faster than a function's size.
const MOST_STAGES: usize = 256;

/// What keeps members apart whatever their accesses are.
pub(super) fn check_company(session: &Session, members: &[Member]) -> Option<Refusal> {
    let [first, .., last] = members else {
        return None;
    };
    let refuse = |left: &Member, right: &Member, why: String| {
        Some(wording::refusal(&left.node, &right.node, why))
    };
    if let Some((member, why)) = members
        .iter()
        .find_map(|member| Some((member, member.node.why_alone()?)))
    {
        return refuse(
            first,
            last,
            format!("{} {why}", wording::title(&member.node)),
        );
    }
    if members.len() > MOST_STAGES {
        return refuse(
            first,
            last,
            format!("one kernel holds at most {MOST_STAGES} launches, to keep compile time low"),
        );
    }
    if let Some(pair) = members
        .windows(2)
        .find(|pair| pair[0].node.kernel().summary.may_diverge && pair[0].lane == pair[1].lane)
    {
        let why = format!(
            "only some items of a group may reach a barrier or sub-group operation of {}, and the others must end there",
            wording::title(&pair[0].node)
        );
        return refuse(&pair[0], &pair[1], why);
    }
    let differ = |chosen: &dyn Fn(&Member) -> bool, same: &dyn Fn(&Member, &Member) -> bool| {
        let mut chosen = members.iter().filter(|member| chosen(member));
        let one = chosen.next()?;
        Some((one, chosen.find(|other| !same(one, other))?))
    };
    let computes = |member: &Member| member.node.kernel().modes.attributes().is_some();
    if let Some((one, other)) = differ(&computes, &|one, other| {
        one.node.kernel().modes.attributes() == other.node.kernel().modes.attributes()
    }) {
        return refuse(
            one,
            other,
            "they are compiled for different modes, such as the handling of denormals".to_owned(),
        );
    }
    let subgroup = |member: &Member| {
        member
            .node
            .kernel()
            .modes
            .subgroup
            .or(session.limits.subgroup)
    };
    let cares = |member: &Member| {
        member.node.kernel().modes.subgroup.is_some()
            || member.node.kernel().summary.group_use == GroupUse::Shape
    };
    if let Some((one, other)) = differ(&cares, &|one, other| subgroup(one) == subgroup(other)) {
        return refuse(one, other, "they need different sub-group sizes".to_owned());
    }
    let needs = |least| move |member: &Member| member.node.kernel().summary.group_use >= least;
    let range = |member: &Member| member.node.kernel().range;
    let (one, other) = differ(&needs(GroupUse::Together), &|one, other| {
        range(one).group_items() == range(other).group_items()
    })
    .or_else(|| {
        differ(&needs(GroupUse::Shape), &|one, other| {
            range(one).local() == range(other).local()
        })
    })?;
    refuse(
        one,
        other,
        format!(
            "both work in groups, one on {} and the other on {}",
            range(one),
            range(other)
        ),
    )
}
