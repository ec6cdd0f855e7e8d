//! Work-group and sub-group functions, with the Khronos and Intel extensions.

use crate::abi::{Combiner, Scope, Span};
use crate::table::find;
use crate::term::{Call, Party, Query, Term};

pub(in crate::dialect) const COMBINERS: &[(&str, Combiner)] = &[
    ("add", Combiner::Add),
    ("mul", Combiner::Multiply),
    ("min", Combiner::Min),
    ("max", Combiner::Max),
    ("and", Combiner::And),
    ("or", Combiner::Or),
    ("xor", Combiner::Xor),
];

const SPANS: &[(&str, Span)] = &[
    ("reduce", Span::All),
    ("clustered_reduce", Span::All),
    ("scan_inclusive", Span::Inclusive),
    ("scan_exclusive", Span::Exclusive),
];

pub(in crate::dialect) fn lower<'a>(
    call: &'a Call<'a>,
    name: &str,
    args: &[Term<'a>],
) -> Option<Term<'a>> {
    if let Some(name) = name.strip_prefix("intel_sub_group_") {
        return intel(call, name, args);
    }
    if let Some(name) = name.strip_prefix("work_group_") {
        return collective(call, Scope::Group, name, args);
    }
    if let Some(name) = name.strip_prefix("sub_group_") {
        return collective(
            call,
            Scope::Subgroup,
            name.trim_start_matches("non_uniform_"),
            args,
        );
    }
    Some(match name.strip_prefix("get_")? {
        "sub_group_size" => call.subgroup_items(),
        "max_sub_group_size" => call.subgroup_size(),
        "num_sub_groups" | "enqueued_num_sub_groups" => call.subgroup_count(),
        "sub_group_id" => call.subgroup_id(),
        "sub_group_local_id" => call.lane(),
        name => as_ballot(lane_mask(
            call,
            name.strip_prefix("sub_group_")?.strip_suffix("_mask")?,
        )?),
    })
}

/// The lanes whose ids are `eq`, `lt`, `le`, `gt` or `ge` this one's.
pub(in crate::dialect) fn lane_mask<'a>(call: &'a Call<'a>, relation: &str) -> Option<Term<'a>> {
    let own = call.int(64, 1) << call.lane();
    let (below, all) = (own - 1, full_mask(call));
    find(
        &[
            ("eq", own),
            ("lt", below),
            ("le", below | own),
            ("gt", all & !(below | own)),
            ("ge", all & !below),
        ],
        relation,
    )
}

fn full_mask<'a>(call: &'a Call<'a>) -> Term<'a> {
    call.int(64, u64::MAX) >> (call.int(64, 64) - call.subgroup_size())
}

fn as_ballot(mask: Term<'_>) -> Term<'_> {
    mask.bits_as(mask.call.ir().int(32).vector(4))
}

/// An operation by what follows `work_group_` or `sub_group_` in its name.
pub(in crate::dialect) fn collective<'a>(
    call: &'a Call<'a>,
    scope: Scope,
    name: &str,
    args: &[Term<'a>],
) -> Option<Term<'a>> {
    let party = Party::of(call, scope);
    match name {
        "barrier" => return Some(party.wait()),
        "elect" => return Some(party.first(call.lane()).is(call.lane())),
        _ => {}
    }
    let (value, second) = (*args.first()?, args.get(1).copied());
    Some(match name {
        "all" => party.all(value),
        "any" => party.any(value),
        "all_equal" => party.all(party.first(value).is(value)),
        "broadcast" if args.len() > 2 => {
            let id = |d: u64| {
                args.get(d as usize + 1)
                    .map_or(call.int(64, 0), |id| id.int(64))
            };
            party.shuffle(value, call.linear(id, Query::LocalSize))
        }
        "broadcast" | "shuffle" => party.shuffle(value, second?),
        "broadcast_first" => party.first(value),
        "shuffle_xor" => party.shuffle(value, call.lane() ^ second?),
        "shuffle_up" => party.shuffle(value, call.lane() - second?),
        "shuffle_down" => party.shuffle(value, call.lane() + second?),
        "rotate" | "clustered_rotate" => {
            let last = args
                .get(2)
                .map_or(call.subgroup_size(), |size| size.int(64))
                - 1;
            party.shuffle(
                value,
                (call.lane() & !last) | ((call.lane() + second?) & last),
            )
        }
        "ballot" => as_ballot(party.ballot(value)),
        _ if name.contains("ballot") => {
            inspect_ballot(name, value.bits_as(call.ir().int(64)).signed(false), second)?
        }
        _ => {
            let (name, combiner) = name.rsplit_once('_')?;
            let (span, value) = match name.strip_suffix("_logical") {
                Some(span) => (span, value.differs(0)),
                None => (name, value),
            };
            party.combine(
                find(COMBINERS, combiner)?,
                find(SPANS, span)?,
                value,
                second,
            )
        }
    })
}

fn inspect_ballot<'a>(name: &str, ballot: Term<'a>, index: Option<Term<'a>>) -> Option<Term<'a>> {
    let call = ballot.call;
    let (ballot, count) = (ballot & full_mask(call), |bits: Term<'a>| {
        bits.int_intrinsic("llvm.ctpop", &[])
    });
    Some(match name {
        "inverse_ballot" => (ballot >> call.lane()) & 1,
        "ballot_bit_extract" => (ballot >> index?) & 1,
        "ballot_bit_count" => count(ballot),
        "ballot_inclusive_scan" => count(ballot & lane_mask(call, "le")?),
        "ballot_exclusive_scan" => count(ballot & lane_mask(call, "lt")?),
        "ballot_find_lsb" => crate::library::apply(call, "ctz", &[ballot])?,
        "ballot_find_msb" => ballot.number(63) - crate::library::apply(call, "clz", &[ballot])?,
        _ => return None,
    })
}

/// An operation by what follows `intel_sub_group_` in its name.
pub(in crate::dialect) fn intel<'a>(
    call: &'a Call<'a>,
    name: &str,
    args: &[Term<'a>],
) -> Option<Term<'a>> {
    let (party, size) = (Party::of(call, Scope::Subgroup), call.subgroup_size());
    // Two values side by side make a sub-group of twice the size.
    let double = |from: Term<'a>| {
        from.below(size).choose(
            party.shuffle(call.arg(0), from),
            party.shuffle(call.arg(1), from - size),
        )
    };
    let element = |lane_type, index: u32| {
        call.arg(0)
            .step(lane_type, size * u64::from(index) + call.lane())
    };
    Some(match name {
        "shuffle_down" => double(call.lane() + call.arg(2)),
        "shuffle_up" => double(call.lane() + size - call.arg(2)),
        _ if name.starts_with("block_prefetch") => call.nothing(),
        _ if name.starts_with("block_read") => {
            let ty = call.result().scalar();
            call.vector((0..call.nothing().lane_count()).map(|index| element(ty, index).load(ty)))
        }
        _ if name.starts_with("block_write") => (0..)
            .zip(call.arg(1).lanes())
            .map(|(index, lane)| element(lane.ty(), index).store(lane))
            .last()?,
        _ => collective(call, Scope::Subgroup, name, args)?,
    })
}
