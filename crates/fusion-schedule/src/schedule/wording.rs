//! The sentences in which decisions are explained.

use fusion_core::{NdRange, Owner};
use fusion_plan::{BufferId, Temporary};
use fusion_prove::{Atom, Scope};

use super::layout::{Layout, Link, Refusal};
use super::node::{Node, Region, Use};
use super::place::{Home, Span};
use super::program::Program;
use crate::session::Session;
use crate::{Decision, DecisionKind, EntryId};

/// An index longer than this says nothing to a reader.
const LONGEST_INDEX: usize = 60;

pub(crate) fn title(node: &Node) -> String {
    format!(
        "`{}` (launch {})",
        crate::report::name_of(node.step),
        node.entry
    )
}

fn name<'a>(session: &Session<'a, '_>, buffer: BufferId) -> &'a str {
    &session.plan.buffers[buffer.0].name
}

/// Such as "reads `t[x + 1]`".
fn access(session: &Session, each: &Use) -> String {
    let verb = match (each.reads, each.writes) {
        (true, true) => "updates",
        (true, false) => "reads",
        _ => "writes",
    };
    let buffer = match each.region {
        Region::Buffer(buffer) => buffer,
        Region::Variable(global) => return format!("{verb} the variable `{}`", global.name()),
        Region::Output => return "prints or may trap".to_owned(),
    };
    if each.access.is_none() {
        return format!(
            "{} any of `{}`",
            if each.writes { "may write" } else { "may read" },
            name(session, buffer)
        );
    }
    let (offset, size) = (
        &session.prover.footprint(each.footprint).offset,
        session.plan.buffers[buffer.0].ty.size().into(),
    );
    let is_data = offset.has_opaque()
        && offset
            .terms()
            .iter()
            .all(|(atom, _)| !matches!(atom, Atom::Var(fusion_prove::Var::Id(_), _)));
    let (name, index) = (
        name(session, buffer),
        if offset.is_multiple_of(size) {
            offset.floor(size)
        } else {
            offset.clone()
        }
        .to_string(),
    );
    match () {
        () if is_data => format!("{verb} `{name}` at an index that is not known"),
        () if index.len() > LONGEST_INDEX => format!(
            "{verb} bytes {} to {} of `{name}`",
            each.bytes.start, each.bytes.end
        ),
        () if offset.is_multiple_of(size) => format!("{verb} `{name}[{index}]`"),
        () => format!("{verb} `{name}` at byte {index}"),
    }
}

/// Such as "`blur` (launch 2) reads `t[x + 1]`".
pub(crate) fn deed(session: &Session, node: &Node, each: &Use) -> String {
    format!("{} {}", title(node), access(session, each))
}

fn decision(
    session: &Session,
    kind: DecisionKind,
    uses: &[(&Node, &Use)],
    reason: String,
) -> Decision {
    let mut entries: Vec<_> = uses.iter().map(|(node, _)| node.entry).collect();
    entries.sort_unstable();
    entries.dedup();
    let mut lines: Vec<_> = uses
        .iter()
        .filter_map(|(node, each)| node.access(each)?.line.as_ref())
        .map(|line| format!("{}:{}", line.file, line.line))
        .collect();
    lines.dedup();
    let buffer = uses
        .first()
        .and_then(|(_, each)| each.buffer())
        .map(|buffer| name(session, buffer).to_owned());
    Decision {
        kind,
        entries,
        buffer,
        reason,
        lines,
    }
}

pub(crate) fn plain(kind: DecisionKind, mut entries: Vec<EntryId>, reason: String) -> Decision {
    entries.sort_unstable();
    entries.dedup();
    Decision {
        kind,
        entries,
        buffer: None,
        reason,
        lines: Vec::new(),
    }
}

fn about_link(
    session: &Session,
    kind: DecisionKind,
    layout: &Layout,
    link: Link,
    ending: &str,
) -> Decision {
    let uses =
        [link.earlier, link.later].map(|id| (&*layout.stages[id.stage].node, layout.used(id)));
    let [first, second] = uses.map(|(node, each)| deed(session, node, each));
    decision(
        session,
        kind,
        &uses,
        format!("{first}, then {second}{ending}"),
    )
}

pub(super) fn split(session: &Session, layout: &Layout, link: Link) -> Decision {
    let ending = match (link.scope, layout.used(link.later).region) {
        (_, Region::Output) => ", and all output of the first must come before that of the second",
        (Scope::Unknown, _) => {
            ", and the proof that they stay within one group ran out of its budget"
        }
        _ => {
            ", perhaps the same bytes from another work-group, which only the end of a launch orders"
        }
    };
    about_link(session, DecisionKind::Split, layout, link, ending)
}

pub(super) fn refusal(first: &Node, second: &Node, why: String) -> Refusal {
    let reason = format!("{} and {} stay apart: {why}", title(first), title(second));
    Refusal {
        decision: Box::new(plain(
            DecisionKind::Split,
            vec![first.entry, second.entry],
            reason,
        )),
        why,
        is_dependence: false,
    }
}

pub(super) fn slower(frame: NdRange) -> String {
    format!(
        "one launch over {frame} would be slower, by the cost model: its idle items, divisions and \
         barriers outweigh the launch and the memory traffic saved"
    )
}

pub(super) const TOO_LARGE: &str =
    "what each item or group writes of it does not fit the target's private or local memory";

/// Why each stage but the first is in the launch.
pub(super) fn fused(session: &Session, layout: &Layout) -> Vec<Decision> {
    let explain = |(before, stage): (&super::layout::Laid, &super::layout::Laid)| match stage.link {
        Some(link) => about_link(
            session,
            DecisionKind::Fused,
            layout,
            link,
            if link.scope == Scope::Item {
                ", always in the same work-item"
            } else {
                ", always in the same work-group"
            },
        ),
        None => {
            let how = if before.lane == stage.lane {
                "on the same work-items"
            } else {
                "side by side"
            };
            let reason = format!(
                "{} depends on nothing in the launch of {}, and they run {how}",
                title(&stage.node),
                title(&before.node)
            );
            plain(
                DecisionKind::Fused,
                vec![before.node.entry, stage.node.entry],
                reason,
            )
        }
    };
    layout
        .stages
        .iter()
        .zip(&layout.stages[1..])
        .map(explain)
        .collect()
}

pub(super) fn barrier(session: &Session, layout: &Layout, link: Link) -> Decision {
    about_link(
        session,
        DecisionKind::Barrier,
        layout,
        link,
        ", perhaps the same bytes from another work-item of the group",
    )
}

pub(super) fn barrier_for_reuse(node: &Node) -> Decision {
    plain(
        DecisionKind::Barrier,
        vec![node.entry],
        format!(
            "{} takes over local memory from an earlier launch, since there is not enough for both",
            title(node)
        ),
    )
}

/// Where a span lives. Results that stay in memory need no explanation.
pub(super) fn placement(
    session: &Session,
    layout: &Layout,
    span: &Span,
    home: Result<&Home, &String>,
) -> Option<Decision> {
    let buffer = &session.plan.buffers[span.buffer.0];
    let elements = span.bytes.start / buffer.ty.size()..span.bytes.end.div_ceil(buffer.ty.size());
    let (is_temporary, what) = match &buffer.temporary {
        Temporary::Parts(parts) => (
            parts
                .iter()
                .any(|part| super::bytes::overlap(part, &elements)),
            format!("`{}[{elements:?}]`", buffer.name),
        ),
        whole => (*whole == Temporary::Whole, format!("`{}`", buffer.name)),
    };
    let (kind, reason) = match home {
        Ok(Home {
            owner: Owner::Item,
            bytes,
            ..
        }) => (
            DecisionKind::Private,
            format!(
                "{what} takes {bytes} bytes of registers or private memory: each work-item reads only what it wrote"
            ),
        ),
        Ok(Home { bytes, .. }) => (
            DecisionKind::Local,
            format!(
                "{what} takes {bytes} bytes of local memory: each group reads only what it wrote"
            ),
        ),
        Err(why) => (
            is_temporary.then_some(DecisionKind::InMemory)?,
            format!("{what} stays in memory: {why}"),
        ),
    };
    let uses: Vec<_> = span
        .uses
        .iter()
        .map(|&id| (&*layout.stages[id.stage].node, layout.used(id)))
        .collect();
    Some(decision(session, kind, &uses, reason))
}

pub(super) fn recomputed(
    session: &Session,
    producer: &Node,
    consumer: &Node,
    load: &Use,
) -> Decision {
    let reason = format!(
        "{}, and computes it there as {} does, whose inputs are unchanged",
        deed(session, consumer, load),
        title(producer)
    );
    Decision {
        entries: vec![producer.entry, consumer.entry],
        ..decision(
            session,
            DecisionKind::Recomputed,
            &[(consumer, load)],
            reason,
        )
    }
}

pub(super) fn dropped_launch(session: &Session, node: &Node) -> Decision {
    match node.uses.iter().find(|each| each.writes) {
        Some(each) => decision(
            session,
            DecisionKind::Dropped,
            &[(node, each)],
            format!(
                "{} is left out: it {}, and nobody reads any of its results",
                title(node),
                access(session, each)
            ),
        ),
        None => plain(
            DecisionKind::Dropped,
            vec![node.entry],
            format!("{} is left out: it writes nothing", title(node)),
        ),
    }
}

pub(super) fn dropped_store(session: &Session, node: &Node, each: &Use) -> Decision {
    decision(
        session,
        DecisionKind::Dropped,
        &[(node, each)],
        format!(
            "{}, which nobody reads, so that store is left out",
            deed(session, node, each)
        ),
    )
}

pub(super) fn out_of_bounds(session: &Session, node: &Node, each: &Use, byte: i64) -> String {
    let place = node
        .access(each)
        .and_then(|access| access.line.as_ref())
        .map(|line| format!(" at {}:{}", line.file, line.line))
        .unwrap_or_default();
    let size = session.prover.footprint(each.footprint).limit;
    format!(
        "out of bounds: it {}{place}, which reaches byte {byte} of a buffer of {size} bytes; enlarge the buffer, shrink the range or guard the access",
        access(session, each)
    )
}

/// Why a temporary stays that no fused kernel writes.
pub(crate) fn still_read(session: &Session, program: &Program, buffer: BufferId) -> Decision {
    let uses = program
        .nodes
        .iter()
        .flat_map(|node| node.uses.iter().map(move |each| (&**node, each)));
    let first = uses
        .filter(|(_, each)| each.buffer() == Some(buffer))
        .min_by_key(|(_, each)| !each.reads);
    let why = match first {
        Some((node, each)) if !program.escaped.contains(&buffer) => {
            let ending = if each.reads {
                ", where its contents from before that launch count"
            } else {
                ""
            };
            deed(session, node, each) + ending
        }
        _ => "a launch may keep its address".to_owned(),
    };
    let name = name(session, buffer);
    Decision {
        buffer: Some(name.to_owned()),
        ..decision(
            session,
            DecisionKind::InMemory,
            first.as_slice(),
            format!("`{name}` stays allocated: {why}"),
        )
    }
}
