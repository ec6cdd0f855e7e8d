//! Runs a transposing kernel in tiles, where its columns would not stay in the cache.
//!
//! Along a row, `a[x * n + y]` takes one element of each line, and the next row comes back for the
//! neighbours. If `n` is a multiple of a large power of two, those lines crowd into a few sets of the
//! cache, and are gone by then. A tile comes back sooner. With other strides whole rows are faster.

use fusion_core::{NdRange, neutral};
use fusion_llvm::Value;
use fusion_prove::{Dim, Var};

use crate::compilation::Compilation;
use crate::ranges::passed_limit;
use crate::summary::Values;

/// The sizes to try, the best first.
const WIDTHS: [u64; 2] = [32, 16];
const HEIGHTS: [u64; 5] = [8, 7, 6, 5, 4];

/// The share of the last cache that a core's own takes.
const OWN_CACHE: u64 = 4;

/// The range in tiles, if they pay. The kernel's items must not wait for each other.
pub(crate) fn range(cx: &Compilation, values: &mut Values) -> Option<NdRange> {
    let rows = values.range;
    let [width, height, _] = rows.global();
    let part = |size: u64, parts: &[u64]| parts.iter().copied().find(|&it| size.is_multiple_of(it));
    let local = [part(width, &WIDTHS)?, part(height, &HEIGHTS)?, 1];
    let needs_groups = (values.instructions().into_iter()).any(|(_, it)| needs_group(cx, it));
    if rows.local().is_some_and(|it| it[1] > 1) || needs_groups || !evicts(cx, values) {
        return None;
    }
    let used = ..rows.dimensions();
    let tiles = NdRange::new(&rows.global()[used], Some(&local[used]), &[]).ok()?;
    passed_limit(tiles, &cx.limits).is_none().then_some(tiles)
}

/// Whether it asks about its group, or may touch the group's memory. Even with no barrier, other
/// groups could give two items one place there.
fn needs_group(cx: &Compilation, instruction: Value) -> bool {
    let spaces = cx.target.spaces();
    let space = (instruction.memory_operand())
        .and_then(|(operand, _)| instruction.operand(operand).ty().address_space());
    space.is_some_and(|it| it == spaces.local || it == spaces.generic)
        || neutral::as_query(instruction).is_some_and(|(query, _)| query.is_about_groups())
}

/// Whether one row loses lines that the next needs.
fn evicts(cx: &Compilation, values: &mut Values) -> bool {
    let (line, width) = (u128::from(cx.profile.line_bytes), values.range.global()[0]);
    values.instructions().into_iter().any(|(block, access)| {
        let Some((operand, _)) = access.memory_operand() else {
            return false;
        };
        let address = values.at(access.operand(operand), block);
        let [across, down] =
            [Dim::X, Dim::Y].map(|dim| address.coefficient(Var::Id(dim)).unsigned_abs());
        // Each line takes up as much of the cache as the power of two in its stride.
        let taken = (across & across.wrapping_neg())
            .max(line)
            .saturating_mul(width.into());
        across >= line
            && (1..line).contains(&down)
            && taken > (cx.profile.cache_bytes / OWN_CACHE).into()
    })
}
