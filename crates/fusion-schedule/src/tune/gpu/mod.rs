//! Tuning for a GPU, which reaches its bandwidth only with many bytes on their way at once.
//!
//! A thread does not wait at a load, but at the first instruction that needs the value. So each
//! step here gives it more loads to issue before that one. None changes the order of arithmetic.
//!
//! | Step | Finds the loads in |
//! |---|---|
//! | [`hoist`] | The rest of the same item's code |
//! | [`coarsen`] | Other items, which the thread then plays too |
//! | [`deepen`] | Later rounds of a loop |

mod coarsen;
mod deepen;
mod hoist;
mod instructions;
mod registers;

use fusion_core::{Error, NdRange, optimize};
use fusion_llvm::Function;

use crate::compilation::Compilation;
use crate::summary::Values;
use registers::Occupancy;

/// Gives the range to launch over instead.
pub(super) fn tune<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    mut values: Values<'ctx>,
) -> Result<NdRange, Error> {
    let mut range = values.range;
    if !values.flow.is_structured {
        return Ok(range);
    }
    let occupancy = Occupancy::new(cx, range);
    if let Some(mut chosen) = coarsen::choose(cx, kernel, &mut values, &occupancy) {
        // Hoisting comes first, while the guards are still those of one item.
        let bundle = chosen.bundle;
        if hoist::hoist(
            cx,
            kernel,
            &mut values,
            occupancy.registers / bundle.lanes(),
        )? {
            chosen = coarsen::Coarsening::new(cx, &mut values, bundle);
        }
        chosen.emit(cx, kernel, &values);
        optimize::fold(cx.module, kernel, &cx.machine)?;
        range = bundle.threads;
        made!(cx, Coarsen);
    } else {
        deepen::deepen(cx, kernel, &mut values, &occupancy)?;
        hoist::hoist(cx, kernel, &mut values, occupancy.registers)?;
    }
    hoist::keep_uses_outside(cx, kernel);
    Ok(range)
}
