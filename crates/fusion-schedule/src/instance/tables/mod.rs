//! Turns the loads from tables of pointers into [lookups](crate::lookup).
//!
//! A by-value argument is a private variable that is filled before the kernel starts. LLVM dissolves
//! it only if every index is a constant, and a pointer that is read from memory leads to no known
//! buffer. But a *table* that is filled once can be read without the memory:
//!
//! ```text
//! list.p[0] = a; list.p[1] = b; q = list.p[group];      becomes      q = lookup(group, a, b);
//! ```
//!
//! The lengths and maps beside the pointers become lookups too, and the variable goes. So does a
//! table of numbers alone, if it is indexed by ids.

mod contents;

use std::collections::HashSet;

use fusion_core::{Error, NdRange, neutral, optimize, poison};
use fusion_llvm::{Builder, Function, Opcode, Value};
use fusion_prove::{Affine, Condition, Interval, gcd};

use super::overflow;
use crate::compilation::Compilation;
use crate::summary::{Flow, Values};
use contents::{Table, base_of, convert, offset_of};

/// The longest chain of copies of a table, and of lookups that each give the next its index.
const MOST_WAVES: usize = 8;

/// The most entries that one lookup chooses among.
const MOST_ENTRIES: i128 = 1024;

/// Returns whether the function may have had such a table, and so has been changed.
pub(super) fn dissolve<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    function: Function<'ctx>,
    range: NdRange,
) -> Result<bool, Error> {
    let reads_map = |it: Value<'ctx>| it.ty().int_bits().is_some() && is_read_by_id(it);
    if holders(function).is_empty() && !function.instructions().into_iter().any(reads_map) {
        return Ok(false);
    }
    let (module, machine) = (cx.module, &cx.machine);
    // Both must see the code before it is optimized.
    poison::fold_conversions(module, function);
    overflow::restore_flags(cx, function, range)?;
    optimize::canonicalize(module, function, machine)?;
    for _ in 0..MOST_WAVES {
        if !spell_out_copies(cx, function) {
            break;
        }
        optimize::canonicalize(module, function, machine)?;
    }
    if is_indexed_in_loop(cx, function) {
        optimize::unroll(module, function, machine)?;
    }
    let mut lists = tables(cx, &Flow::new(function));
    let holders = holders(function);
    lists.retain(|it| holders.contains(&it.variable) && it.may_give_address());
    let lists: Vec<_> = lists.into_iter().map(|it| it.variable).collect();
    for _ in 0..MOST_WAVES {
        if !replace_loads(cx, function, range, &lists) {
            break;
        }
    }
    optimize::canonicalize(module, function, machine)?;
    Ok(true)
}

fn tables<'ctx>(cx: &Compilation<'_, 'ctx>, flow: &Flow<'ctx>) -> Vec<Table<'ctx>> {
    let instructions = flow.blocks.iter().flat_map(|block| block.instructions());
    let variables = instructions.filter(|it| it.is(Opcode::Alloca));
    variables
        .filter_map(|it| Table::new(cx, flow, it))
        .collect()
}

/// The private variables into which an address is stored.
fn holders(function: Function) -> Vec<Value> {
    let is_address = |it: Value| it.ty().address_space().is_some() || it.is(Opcode::PtrToInt);
    let stores = (function.instructions().into_iter())
        .filter(|it| it.is(Opcode::Store) && is_address(it.operand(0)));
    let (bases, mut seen) = (stores.map(|it| base_of(it.operand(1))), HashSet::new());
    (bases.filter(|&it| it.is(Opcode::Alloca) && seen.insert(it))).collect()
}

/// Whether it loads from a private variable at a place that the item's ids decide, with no data or
/// loop in between.
fn is_read_by_id(load: Value) -> bool {
    load.is(Opcode::Load)
        && base_of(load.operand(0)).is(Opcode::Alloca)
        && needs_any(load, |it| neutral::as_query(it).is_some())
        && !needs_any(load, |it| it.is(Opcode::Load) || it.is(Opcode::Phi))
}

/// Fills the copies of tables by stores, so that they are tables too. Passing one on by value makes
/// such a copy. Returns whether there was one.
fn spell_out_copies<'ctx>(cx: &Compilation<'_, 'ctx>, function: Function<'ctx>) -> bool {
    let spelled = tables(cx, &Flow::new(function)).into_iter().map(|table| {
        let copies = table.copies.iter();
        copies.filter_map(|&it| table.spell_out(cx, it)).count()
    });
    spelled.sum::<usize>() > 0
}

/// Whether a loop goes through such a variable, as one does that sets up a pointer for each operand.
fn is_indexed_in_loop<'ctx>(cx: &Compilation<'_, 'ctx>, function: Function<'ctx>) -> bool {
    let (flow, variables) = (Flow::new(function), holders(function));
    let is_in_loop = |it: Value<'ctx>| {
        (flow.position(it.block())).is_some_and(|block| flow.loop_of[block].is_some())
    };
    let mut steps = function.instructions().into_iter();
    steps.any(|it| match it.opcode() {
        Some(Opcode::GetElementPtr) => {
            variables.contains(&base_of(it))
                && is_in_loop(it)
                && !offset_of(cx.module.layout(), it).1.is_empty()
        }
        Some(Opcode::Phi) => {
            (it.operands().into_iter()).any(|start| variables.contains(&base_of(start)))
        }
        _ => false,
    })
}

/// Gives the users of some loads lookups instead, and returns whether it did: of all loads from the
/// `lists` of pointers, and of those from other tables that go by ids. Loads that need no other
/// load's value go first, since a lookup's bounds narrow the next one's.
fn replace_loads<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    function: Function<'ctx>,
    range: NdRange,
    lists: &[Value<'ctx>],
) -> bool {
    let tables = tables(cx, &Flow::new(function));
    let loads = (tables.iter()).flat_map(|table| table.loads.iter().map(move |&it| (table, it)));
    let is_wanted = |&(table, load): &(&Table<'ctx>, Value<'ctx>)| {
        !load.users().is_empty() && (lists.contains(&table.variable) || is_read_by_id(load))
    };
    let loads: Vec<_> = loads.filter(is_wanted).collect();
    if loads.is_empty() {
        return false;
    }
    let mut values = Values::new(cx, function, range);
    let open: HashSet<_> = loads.iter().map(|it| it.1).collect();
    let waves: (Vec<_>, Vec<_>) = loads
        .into_iter()
        .partition(|it| !needs_any(it.1, |other| open.contains(&other)));
    [waves.0, waves.1].into_iter().any(|wave| {
        // The loads stay until the end, since other tables' entries may name them.
        let replaced = wave.into_iter().filter_map(|(table, load)| {
            load.replace_uses_with(read(cx, &mut values, table, load)?);
            Some(())
        });
        replaced.count() > 0
    })
}

/// Whether the address of a load is computed from a value that `wanted` picks.
fn needs_any<'ctx>(load: Value<'ctx>, wanted: impl Fn(Value<'ctx>) -> bool) -> bool {
    let (mut seen, mut work) = (HashSet::new(), load.operands());
    while let Some(value) = work.pop() {
        if wanted(value) {
            return true;
        }
        if value.is_instruction() && seen.insert(value) {
            work.extend(value.operands());
        }
    }
    false
}

/// What a load gives, as a lookup among all that its indices can reach within the table.
fn read<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    values: &mut Values<'ctx>,
    table: &Table<'ctx>,
    load: Value<'ctx>,
) -> Option<Value<'ctx>> {
    let (layout, ty, at) = (
        cx.module.layout(),
        load.ty(),
        values.flow.position(load.block())?,
    );
    let (start, terms) = offset_of(layout, load.operand(0));
    let unit = terms.iter().fold(0, |all, it| gcd(all, it.1)).max(1);
    let mut position = Affine::default();
    for &(index, size) in &terms {
        position = position.plus(&values.number_at(index, at, true)?.times(size / unit));
    }
    // An index may come scaled already, as from PTX.
    let scale = position.step().max(1);
    let rest = position.constant_term().rem_euclid(scale);
    let (position, start, stride) = (position.floor(scale), start + rest * unit, unit * scale);
    let reached = values.condition(at);
    let bounds = (reached != Condition::True && !terms.is_empty())
        .then(|| cx.prover.bounds(values.range.global(), &reached, &position));
    let Interval { low, high } = bounds.flatten().unwrap_or(position.interval());
    let room = i128::from(table.bytes()) - i128::from(layout.store_size(ty));
    let (low, high) = (
        low.max(-start.div_euclid(stride)),
        high.min((room - start).div_euclid(stride)),
    );
    if low > high || high - low >= MOST_ENTRIES {
        return None;
    }

    let builder = &cx.module.build_before(load);
    let entries =
        (low..=high).map(|it| table.value_at(builder, (start + it * stride) as usize, ty));
    let entries: Vec<_> = entries.collect::<Option<_>>()?;
    if entries.iter().all(|&it| it == entries[0]) {
        return convert(cx, builder, entries[0], ty);
    }
    let entries = as_buffers(cx, builder, &entries).or_else(|| {
        entries
            .iter()
            .map(|&it| convert(cx, builder, it, ty))
            .collect()
    })?;
    let long = builder.ir().int(64);
    let first = long.constant(-(low * scale + rest) as u64);
    let scaled = terms.iter().fold(first, |sum, &(index, size)| {
        let index = builder.resize_signed(index, long);
        builder.add(builder.mul(index, long.constant((size / unit) as u64)), sum)
    });
    let index = match scale {
        1 => scaled,
        _ => builder.binary(Opcode::UDiv, scaled, long.constant(scale as u64)),
    };
    convert(cx, builder, neutral::lookup(builder, index, &entries), ty)
}

/// The entries as pointers to global memory, if all are into buffers or null. That is what the
/// proofs can follow, and what accesses are quickest through.
fn as_buffers<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    builder: &Builder<'_, 'ctx>,
    entries: &[Value<'ctx>],
) -> Option<Vec<Value<'ctx>>> {
    let global = cx.target.spaces().global;
    let as_buffer = |&entry: &Value<'ctx>| {
        let mut pointer = entry;
        while pointer.is(Opcode::IntToPtr) || pointer.is(Opcode::PtrToInt) {
            pointer = pointer.operand(0);
        }
        let base = base_of(pointer);
        match base.ty().address_space() {
            _ if cx.module.layout().size(entry.ty()) != 8 => None,
            _ if entry.is_zero() => Some(builder.ir().pointer(global).zero()),
            Some(space) if space == global && base.is_parameter() => {
                Some(builder.to_space(pointer, global))
            }
            _ => None,
        }
    };
    entries.iter().map(as_buffer).collect()
}
