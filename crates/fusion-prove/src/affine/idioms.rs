//! Finds the division that a longer computation spells.
//!
//! Kernels divide by a multiplier and a shift. Nested quotients first become one fraction. If the
//! dividend's range cannot tell that from a plainer fraction, they are the same function:
//!
//! ```text
//! (x * 613566757 / 2^32 + x) / 8     is  x * 4908534053 / 2^35
//! seven times that, before rounding, is  x + 3x / 2^35
//! and for x below 2^35 / 3 the last term adds less than 1, so it is  x / 7
//! ```
//!
//! The plainer fractions to try are the convergents of the continued fraction.

use crate::{Affine, Atom, Condition};

/// The longest spelling has three shifts.
const DEEPEST: usize = 3;

/// How many quotients of one sum are opened.
const MOST_QUOTIENTS: usize = 4;

/// An expression that is equal to another.
struct Spelling {
    value: Affine,
    /// Whether it has the same fraction, and not a plainer one.
    keeps_fraction: bool,
}

impl Affine {
    /// The same value as one plainer division, if it is that for all values of its variables.
    pub fn as_division(&self) -> Option<Self> {
        self.quotients().next()?;
        let (scale, mut spellings) = (self.step(), Vec::new());
        let value = self.shifted(-self.constant).map_numbers(|it| it / scale);
        value.list_spellings(1, DEEPEST, &mut spellings);
        let rank = |it: &Spelling| (it.value.weight(), it.keeps_fraction);
        let best = spellings.into_iter().min_by_key(rank)?;
        (rank(&best) < (self.weight(), true))
            .then(|| best.value.times(scale).shifted(self.constant))
    }

    /// Adds the spellings of this value over `divisor` in which some of its quotients are opened.
    fn list_spellings(&self, divisor: i128, depth: usize, spellings: &mut Vec<Spelling>) {
        let single = self.quotients().filter(|it| it.1.unsigned_abs() == 1);
        for (quotient, _) in single.take(if depth > 0 { MOST_QUOTIENTS } else { 0 }) {
            for (dividend, radix) in self.dividends(quotient) {
                if let Some(whole) = self.numerator(quotient, &dividend, radix)
                    && let Some(divisor) = divisor.checked_mul(radix).filter(|&it| it < Self::GREAT)
                {
                    spellings.extend(whole.plainest_fraction(divisor));
                    whole.list_spellings(divisor, depth - 1, spellings);
                }
            }
        }
    }

    /// Its quotient by `divisor`, if its terms have a multiplier in common.
    fn plainest_fraction(&self, divisor: i128) -> Option<Spelling> {
        let multiplier = Some(self.step()).filter(|&it| it > 1)?;
        let value = (self.shifted(-self.constant)).map_numbers(|it| it / multiplier);
        let values = value.interval();
        // Some fraction fits any range by chance. A true one's numerator is a factor of the dividend,
        // and so of the multiplier, but for the twos that have cancelled against the shift.
        for (above, below) in convergents(multiplier, divisor) {
            if above == 0 || multiplier % (above >> above.trailing_zeros()) != 0 {
                continue;
            }
            // `below * self` is `above * divisor * value` and an excess, which is linear in `value`.
            let error = below.checked_mul(multiplier)? - above.checked_mul(divisor)?;
            let carry = |at: i128| {
                let excess =
                    (error.checked_mul(at)?).checked_add(below.checked_mul(self.constant)?);
                Some(excess?.div_euclid(divisor))
            };
            if let Some(first) = carry(values.low)
                && Some(first) == carry(values.high)
            {
                return Some(Spelling {
                    value: value.times(above).shifted(first).floor(below),
                    keeps_fraction: error == 0,
                });
            }
        }
        None
    }

    /// The same value with one quotient, if it adds to a quotient whether there is a remainder:
    /// `x / 8 + (x % 8 > 0 ? 1 : 0)` is `(x + 7) / 8`.
    pub fn as_rounded_quotient(&self) -> Option<Self> {
        self.terms.iter().find_map(|(atom, factor)| {
            let Atom::Choice(choice, _) = atom else {
                return None;
            };
            let (Condition::NotNegative(test), then, otherwise) = &**choice else {
                return None;
            };
            let (then, otherwise) = (then.as_constant()?, otherwise.as_constant()?);
            let (radix, values) = (test.quotients().last()?.1.checked_abs()?, test.interval());
            if values.low < -radix || values.high >= radix {
                return None;
            }
            // The quotient is 0 where the test holds, and otherwise -1.
            let value = test.floor(radix).times(then - otherwise).shifted(then);
            let sum = self.plus(&value.minus(&Self::from_term(atom)).times(*factor));
            (sum.quotients().count() <= self.quotients().count()).then_some(sum)
        })
    }
}

/// The fractions that come closest to `above / below` for their size, from the plainest to itself.
fn convergents(mut above: i128, mut below: i128) -> impl Iterator<Item = (i128, i128)> {
    let (mut before, mut last) = ((0, 1), (1, 0));
    std::iter::from_fn(move || {
        let whole = above.checked_div(below)?;
        (above, below) = (below, above % below);
        (before, last) = (last, (whole * last.0 + before.0, whole * last.1 + before.1));
        Some(last)
    })
}
