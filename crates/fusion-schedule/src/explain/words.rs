//! The one place where a [`Cause`] is put into words.

use std::time::Duration;

use fusion_plan::Temporary;

use crate::cause::{Cause, Hindrance, Misfit, Resource};
use crate::compilation::Compilation;
use crate::finding::Finding;

/// With `is_part`, a temporary's place is that of a part of its buffer, whose other parts have their own.
pub(super) fn sentence(cx: &Compilation, finding: &Finding, is_part: bool) -> String {
    let entry = |index: usize| {
        finding
            .entries
            .get(index)
            .map_or_else(String::new, |&it| cx.title(it))
    };
    // Such as "`blur` (launch 2) reads `t[x + 1]`".
    let effect = |index: usize| {
        let each = finding.uses.get(index);
        each.map_or_else(String::new, |it| {
            format!("{} {}", cx.title(it.entry), it.describe(cx))
        })
    };
    let both = |ending: &str| format!("{}, then {}, {ending}", effect(0), effect(1));
    let apart = |why: &str| format!("{} and {} stay apart: {why}", entry(0), entry(1));
    let independent = |how| {
        format!(
            "{} depends on nothing in the launch of {}, and they run {how}",
            entry(1),
            entry(0)
        )
    };
    let span = span(cx, finding, is_part);
    // A buffer can have another place in each launch that writes it.
    let here = (finding.writer()).map_or_else(String::new, |it| {
        format!(" where {} writes it", cx.title(it))
    });
    let stays = |why: &str| format!("{span} stays in memory{here}: {why}");
    match &finding.cause {
        Cause::Unstated => String::new(),

        Cause::SameItem => both("always in the same work-item"),
        Cause::SameGroup => both("always in the same work-group"),
        Cause::Independent => independent("on the same work-items"),
        Cause::SideBySide => independent("side by side"),
        Cause::IndexMap { guest } => both(&format!(
            "and each item of {} runs where its partner touches that item's element",
            cx.title(*guest)
        )),

        Cause::AcrossGroups => both(
            "perhaps the same bytes from another work-group, which only the end of a launch orders",
        ),
        Cause::OutputOrder => {
            both("and all output of the first must come before that of the second")
        }
        Cause::ProofBudget => {
            both("and the proof that they stay within one group ran out of its budget")
        }
        Cause::NoCommonRange => {
            apart("no range was found that suits all the kernels of their two launches")
        }
        Cause::Isolated { entry, obstacle } => apart(&format!("{} {obstacle}", cx.title(*entry))),
        Cause::Divergence { entry } => apart(&format!(
            "only some items of a group may reach a barrier or sub-group operation of {}, and the others must end there",
            cx.title(*entry)
        )),
        Cause::DifferentModes => {
            apart("they are compiled for different modes, such as the handling of denormals")
        }
        Cause::DifferentSubGroups => apart("they need different sub-group sizes"),
        Cause::DifferentGroups { sizes } => {
            let [one, other] = sizes.map(|[x, y, z]| format!("{x}x{y}x{z}"));
            apart(&format!(
                "both work in groups, one of {one} and the other of {other}"
            ))
        }
        Cause::Intervening { entry } => apart(&format!(
            "the launch that runs {} must come between theirs",
            cx.title(*entry)
        )),
        cause @ (Cause::PassesLimit { .. } | Cause::RangeTooLarge) => apart(&passed_limit(cause)),
        Cause::Slower {
            together,
            apart: separately,
        } => apart(&format!(
            "one launch would {}, by the cost model: {:.1?} against {:.1?}",
            if together < separately {
                "gain too little to be sure of"
            } else {
                "be slower"
            },
            Duration::from_nanos(*together),
            Duration::from_nanos(*separately)
        )),
        Cause::PackedInstead => {
            apart("a barrier would save one launch, and packing each with others saves more")
        }
        Cause::NotAdopted { misfit, .. } => format!(
            "{} cannot run inside {}: {}",
            entry(0),
            entry(1),
            unfit(*misfit)
        ),

        Cause::WithinGroup => both("perhaps the same bytes from another work-item of the group"),
        Cause::LocalMemoryReuse => format!(
            "{} takes over local memory from an earlier launch, since there is not enough for both",
            entry(0)
        ),

        Cause::OwnedByItem { bytes } => format!(
            "{span} takes {bytes} bytes of registers or private memory{here}: each work-item reads only what it wrote"
        ),
        Cause::Forwarded => format!(
            "{}, which is handed on in a register and never stored",
            effect(0)
        ),
        Cause::OwnedByGroup { bytes } => {
            format!(
                "{span} takes {bytes} bytes of local memory{here}: each group reads only what it wrote"
            )
        }

        Cause::ReadLater {
            reader: Some(reader),
        } => stays(&format!("{} may read it later", cx.title(*reader))),
        Cause::ReadLater { reader: None } => {
            stays("some of it may be a result of the plan, or be read in the next round of a loop")
        }
        Cause::NotRewritable => stays(&format!(
            "{} in a way that cannot be rewritten: atomically, in a builtin, or through a pointer that may lead elsewhere",
            effect(0)
        )),
        Cause::SharedByItems => stays(&format!(
            "{}, and {}, perhaps from another work-item",
            effect(0),
            effect(1)
        )),
        Cause::NotCovered => stays(&format!(
            "{}, which may not have been written in this launch, so its earlier contents count",
            effect(0)
        )),
        Cause::TooLarge => stays(
            "what each item or group writes of it does not fit the target's private or local memory",
        ),
        Cause::StillUsed if finding.uses.iter().any(|each| each.reads) => {
            format!(
                "{span} stays allocated: {}, where its contents from before that launch count",
                effect(0)
            )
        }
        Cause::StillUsed => format!("{span} stays allocated: {}", effect(0)),
        Cause::AddressKept => format!("{span} stays allocated: a launch may keep its address"),

        Cause::Recomputed => format!(
            "where {}, its code now loads nothing, and computes it there as {} does, whose inputs are unchanged",
            effect(0),
            entry(0)
        ),

        Cause::NotRecomputed { hindrance } => format!(
            "{}, and {} does not compute that again: {}",
            effect(0),
            entry(1),
            hindered(*hindrance)
        ),

        Cause::DeadLaunch => match finding.uses.first() {
            Some(write) => format!(
                "{} is left out: it {}, and nobody reads any of its results in the fused plan",
                entry(0),
                write.describe(cx)
            ),
            None => format!("{} is left out: it writes nothing", entry(0)),
        },
        Cause::EmptyRange => format!("{} is left out: its range is empty", entry(0)),
        Cause::Unrolled => format!(
            "the loop from {} on is unrolled, and its steps are numbered round by round: with the index as a constant, they fuse further",
            entry(0)
        ),
        Cause::DeadStore => format!(
            "{}, which nobody reads in the fused plan, so that store is left out",
            effect(0)
        ),
    }
}

fn unfit(misfit: Misfit) -> &'static str {
    match misfit {
        Misfit::NotIndependent => "its items work together, or do more than plain loads and stores",
        Misfit::NotUnderstood => "the partner's code is not understood",
        Misfit::NoOwnElement => {
            "no access to what they share gives each of its items an element of its own"
        }
        Misfit::NotOnceEach => {
            "the partner is not known to touch its elements whole, and each just once"
        }
        Misfit::TooManyCopies => "the partner would hold too many copies of its code",
        Misfit::NotAllTouched => "the partner may leave out the elements of some of its items",
        Misfit::ProofBudget => {
            "the proof that the partner touches all its elements ran out of its budget"
        }
        Misfit::OutOfOrder => "its accesses might change their order with the partner's",
        Misfit::NotRewritten => "the partner's code is not understood once it has both",
        Misfit::TooManyGuests => {
            "too many launches would run inside one, which takes long to compile"
        }
    }
}

fn hindered(hindrance: Hindrance) -> &'static str {
    match hindrance {
        Hindrance::NotPure => {
            "the producer's items work together, or one of the two is not understood"
        }
        Hindrance::NotOneStore => {
            "the stores that it may see do not give each element from an item that can be worked out"
        }
        Hindrance::NotWholeElements => {
            "it loads neither what one item stores, nor a half, third or quarter of that"
        }
        Hindrance::NotAllWritten => "it may read elements that the producer does not write",
        Hindrance::Overwritten => "the elements may be overwritten before it reads them",
        Hindrance::ProofBudget => {
            "the proof that the producer writes all that it reads ran out of its budget"
        }
        Hindrance::NotRewritten => "its code is not understood once it has the producer's",
        Hindrance::InputsChange => "the producer's inputs may be overwritten meanwhile",
        Hindrance::DifferentModes => "they are compiled for different modes",
        Hindrance::TooManyLaunches => {
            "too many launches would take part, which takes long to compile"
        }
        Hindrance::Slower => "the cost model finds no gain in it",
    }
}

/// The buffer that a finding is about, or the part of a pool.
fn span(cx: &Compilation, finding: &Finding, is_part: bool) -> String {
    let Some((id, bytes, _)) = finding.span.as_deref() else {
        return String::new();
    };
    let (buffer, size) = (&cx.plan.buffers[id.0], cx.plan.buffers[id.0].ty.size());
    if is_part || matches!(buffer.temporary, Temporary::Parts(_)) {
        let elements = bytes.start / size..bytes.end.div_ceil(size);
        format!("`{}[{elements:?}]`", buffer.name)
    } else {
        format!("`{}`", buffer.name)
    }
}

/// Why a launch does not fit the target.
pub(crate) fn passed_limit(cause: &Cause) -> String {
    let Cause::PassesLimit {
        resource,
        needed,
        allowed,
    } = cause
    else {
        return "the launch would be too large".to_owned();
    };
    let what = match resource {
        Resource::Stages => {
            return format!(
                "one kernel holds at most {allowed} launches, to keep compile time low"
            );
        }
        Resource::ParameterBytes => "bytes of parameters",
        Resource::LocalBytes => "bytes of local memory",
        Resource::GroupItems => "work-items in a group",
        Resource::GroupSize => "work-items of a group along one dimension",
        Resource::Groups => "groups along one dimension",
        Resource::Items => "work-items along one dimension",
    };
    format!("the launch would take {needed} {what}, and the target allows {allowed}")
}
