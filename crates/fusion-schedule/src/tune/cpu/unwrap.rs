//! Takes the remainders out of addresses that never wrap within a group.
//!
//! A temporary in local memory lies at its offset modulo the array's size, and a launch that is rolled
//! into groups finds its column as `i % n`. A driver gathers both lane by lane. But if group `g` only
//! has `i` from `g * n` to `g * n + n - 1`, then `i / n` is `g`, and neighbours take neighbours.

use std::collections::HashMap;

use fusion_core::{Axis, NdRange};
use fusion_prove::{Affine, Atom, Var};

use crate::compilation::Compilation;
use crate::item::{group_term, id_along};
use crate::summary::{BlockId, Values};

/// Each takes a question to isl.
const MOST_QUOTIENTS: usize = 64;

/// What the quotients of one kernel have turned out to be, each in its block.
#[derive(Default)]
pub(crate) struct Quotients(HashMap<(BlockId, Atom), Option<Affine>>);

impl Quotients {
    /// An offset that is the same wherever `block` runs.
    pub(crate) fn unwrapped(
        &mut self,
        cx: &Compilation,
        values: &Values,
        block: BlockId,
        offset: Affine,
    ) -> Affine {
        offset
            .terms()
            .iter()
            .fold(offset.clone(), |sum, (atom, factor)| {
                match self.plainer(cx, values, block, atom) {
                    Some(plainer) => {
                        sum.plus(&plainer.minus(&Affine::from_term(atom)).times(*factor))
                    }
                    None => sum,
                }
            })
    }

    fn plainer(
        &mut self,
        cx: &Compilation,
        values: &Values,
        block: BlockId,
        atom: &Atom,
    ) -> Option<Affine> {
        let guess = guess(atom, values.range)?;
        let has_room = self.0.len() < MOST_QUOTIENTS;
        let prove = || {
            let when = has_room.then(|| values.condition(block).without(&Var::is_opaque))?;
            let gap = Affine::from_term(atom).minus(&guess);
            let gap = cx.prover.bounds(values.range.global(), &when, &gap)?;
            (gap.width() == 0).then(|| {
                made!(cx, Unwrap);
                guess.shifted(gap.low)
            })
        };
        self.0
            .entry((block, atom.clone()))
            .or_insert_with(prove)
            .clone()
    }
}

/// The multiple of the group ids that a quotient grows by, if its dividend steps by whole divisors
/// from one group to the next.
fn guess(quotient: &Atom, range: NdRange) -> Option<Affine> {
    let Atom::Floor(dividend, divisor, _) = quotient else {
        return None;
    };
    let mut guess = Affine::default();
    for (axis, size) in Axis::ALL.into_iter().zip(range.local()?) {
        if group_term(&Affine::from_term(quotient), axis, size).is_some() {
            return None;
        }
        let id = dividend
            .terms()
            .iter()
            .find(|(atom, _)| matches!(atom, Atom::Var(var, _) if *var == id_along(axis)));
        let Some((id, step)) = id else {
            continue;
        };
        let factor = group_term(dividend, axis, size).map_or(0, |term| term.1);
        let by_group = step.checked_mul(size.into())?.checked_add(factor)?;
        if by_group % divisor != 0 {
            return None;
        }
        guess = guess.plus(
            &Affine::from_term(id)
                .floor(size.into())
                .times(by_group / divisor),
        );
    }
    (!dividend.has_opaque() && guess.as_constant().is_none()).then_some(guess)
}
