//! Gives a flat range the rows that its kernel's addresses have.
//!
//! A driver cannot see that `a[id / 128]` is the same in all lanes, or that `b[id % 128]` steps by
//! one, and gathers both lane by lane. Over a range that is 128 wide they are `a[y]` and `b[x]`.
//! Each item keeps its linear id, and its group if that is stated.

use fusion_core::neutral::{self, Query};
use fusion_core::{
    Arithmetic, Axis, Effect, Error, IrArithmetic, NdRange, effect_of, optimize, rewrite_queries,
};
use fusion_llvm::{Function, IntPredicate, Opcode, Value};
use fusion_prove::{Affine, Atom, Dim, Var};

use crate::compilation::Compilation;
use crate::instance::Writer;
use crate::ranges::{in_rows, launch_range, passed_limit};
use crate::summary::Values;

/// Returns the range to launch instead, if it did anything. The items beyond `frame` are idle.
pub(crate) fn restore<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    flat: NdRange,
    frame: NdRange,
) -> Result<Option<NdRange>, Error> {
    let instructions = kernel.instructions();
    let suits = flat.global()[0] == flat.items()
        && instructions.iter().any(|&it| may_divide(it))
        && instructions.iter().all(|&it| ignores_shape(cx, it));
    if !suits {
        return Ok(None);
    }
    let widths = widths(&mut Values::new(cx, kernel, flat));
    // A group that is a row has its ids already.
    let narrowest = widths
        .into_iter()
        .filter(|&it| it >= cx.profile.lanes)
        .min();
    let Some(range) = narrowest
        .filter(|&width| flat.group_items() != Some(width))
        .and_then(|width| {
            // A free range may be whole rows only before it was rounded up, or only after.
            let unrounded = flat.local().map_or(frame, |_| flat);
            let rows = |it| in_rows(it, width, cx.limits.usual_group);
            rows(unrounded).or_else(|| rows(flat))
        })
        .filter(|&range| passed_limit(range, &cx.limits).is_none())
    else {
        return Ok(None);
    };

    rewrite_queries(cx.module, kernel, &|builder, query, _| {
        let math = IrArithmetic { builder, range };
        let sizes = match query {
            Query::LocalId => range.local()?,
            Query::GroupId => range.groups()?,
            _ => range.global(),
        };
        let [x, y] = [Axis::X, Axis::Y].map(|axis| math.fused_id(query, axis));
        Some(math.add(math.multiply(y, sizes[0]), x))
    });
    remove_divisions(cx, &mut Values::new(cx, kernel, range));
    optimize::fold(cx.module, kernel, &cx.machine)?;
    made!(cx, RestoreRows);
    Ok(Some(range))
}

/// Rounds free rows up to a width that has a good group size, and has the added items leave at once.
/// For a prime width, a driver would pick groups that are one item wide.
pub(crate) fn pad<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    rows: NdRange,
) -> Result<NdRange, Error> {
    let ([width, height, _], padded) = (rows.global(), launch_range(rows, &cx.limits));
    let Some(range) = padded.filter(|it| it.global()[0] > width && it.global()[1] == height) else {
        return Ok(rows);
    };
    // The guard calls a copy, since the kernel's private arrays must stay in a first block.
    let body = cx.module.copy_function(kernel, "row", &[]).function;
    optimize::mark_for_inlining(body);
    let [entry, inside, end] = ["pad", "row", "end"].map(|name| kernel.append_block(name));
    entry.move_before(kernel.entry());
    let builder = &cx.module.build_at_end(entry);
    let math = IrArithmetic { builder, range };
    let x = math.fused_id(Query::GlobalId, Axis::X);
    let is_inside = builder.compare(IntPredicate::ULT, x, math.constant(width));
    builder.branch(is_inside, inside, end);
    builder.move_to_end(inside);
    builder.call(body, &kernel.params());
    builder.ret(None);
    builder.move_to_end(end);
    builder.ret(None);
    optimize::fold(cx.module, kernel, &cx.machine)?;
    Ok(range)
}

fn may_divide(instruction: Value) -> bool {
    use Opcode::*;
    matches!(
        instruction.opcode(),
        Some(UDiv | SDiv | URem | SRem | And | LShr | AShr)
    ) && instruction
        .ty()
        .int_bits()
        .is_some_and(|bits| bits > 1 && bits <= 64)
        && instruction.operand(1).is_constant()
}

/// Sub-groups, for one, are formed along x.
fn ignores_shape(cx: &Compilation, instruction: Value) -> bool {
    match neutral::as_query(instruction) {
        Some((query, axis)) => {
            axis == Axis::X && matches!(query, Query::GlobalId | Query::LocalId | Query::GroupId)
        }
        None if neutral::as_barrier(instruction).is_some() => true,
        None => matches!(
            effect_of(cx.target, instruction),
            None | Some(Effect::Pure | Effect::Memory(_) | Effect::Fence)
        ),
    }
}

/// The numbers by which addresses divide the id.
fn widths(values: &mut Values) -> Vec<u64> {
    let is_id = |value: &Affine| {
        value.constant_term() == 0 && matches!(value.terms(), [(Atom::Var(Var::Id(Dim::X), _), 1)])
    };
    let mut widths = Vec::new();
    for (block, instruction) in values.instructions() {
        if let Some((operand, _)) = instruction.memory_operand() {
            let address = values.at(instruction.operand(operand), block);
            widths.extend(address.terms().iter().filter_map(|(atom, _)| match atom {
                Atom::Floor(inner, divisor, _) if is_id(inner) => u64::try_from(*divisor).ok(),
                _ => None,
            }));
        }
    }
    widths
}

/// Spells the quotients and remainders that are now sums of ids as those.
fn remove_divisions<'ctx>(cx: &Compilation<'_, 'ctx>, values: &mut Values<'ctx>) {
    let mut instructions = values.instructions();
    instructions.retain(|&(_, it)| may_divide(it));
    let results = instructions.into_iter().map(|(_, it)| (it, values.of(it)));
    for (division, result) in results.collect::<Vec<_>>() {
        let divides_x = |(atom, _): &(Atom, _)| {
            !matches!(atom, Atom::Var(..))
                && Affine::from_term(atom).mentions(&|var| var == Var::Id(Dim::X))
        };
        let builder = &cx.module.build_before(division);
        if !result.terms().iter().any(divides_x)
            && let Some(sum) = Writer::new(builder, values.range).affine(&result)
        {
            division.replace_and_erase(builder.resize_signed(sum, division.ty()));
        }
    }
}
