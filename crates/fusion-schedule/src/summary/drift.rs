//! Bounds on the variables of a loop that do not step evenly.
//!
//! Each round either moves such a variable by a little or sets it anew, so it cannot get far:
//!
//! ```text
//! for (j = 0; j < 8; j++) rank += x[j] > mine;        moves by 0 to 1, so it is 0 to 7 in the loop
//! for (j = 1; j < 8; j++) if (x[j] > most) at = j;    stays, or is set to one of 1 to 7
//! ```

use fusion_llvm::Value;
use fusion_prove::{Interval, LoopId, gcd};

use super::values::{Values, cases, width};

/// What one round can do to a variable.
struct Change {
    moves: Interval,
    /// It divides each move. A pointer keeps its alignment so.
    step: i128,
    /// The values that it may be set to.
    resets: Option<Interval>,
}

impl<'ctx> Values<'ctx> {
    /// Defines those of `phis` that can be bounded, in a loop whose counter stays within `highest`.
    pub(super) fn define_drifting(&mut self, id: LoopId, phis: &[Value<'ctx>], highest: i128) {
        if phis.is_empty() || highest == 0 {
            for &phi in phis {
                let start = self.start(id, phi);
                self.define(phi, start);
            }
            return;
        }
        let changes: Vec<_> =
            self.on_trial(|this| phis.iter().map(|&phi| this.change(id, phi)).collect());
        for (&phi, change) in phis.iter().zip(changes) {
            let (Some(change), Some(bits), Some(start)) = (change, width(phi), self.start(id, phi))
            else {
                continue;
            };
            let drift = change.moves.times(highest);
            let (origin, values, step) = match change.resets {
                None => (start, drift, change.step.max(1)),
                Some(_) if start.has_base() => continue,
                Some(resets) => (0.into(), resets.hull(start.interval()).plus(drift), 1),
            };
            if values.width() < 1 << (bits - 1) {
                let steps = Interval::new(values.low / step, values.high / step);
                let value = origin.plus(&self.opaque_within(steps).times(step));
                self.define(phi, Some(value));
            }
        }
    }

    fn change(&mut self, id: LoopId, phi: Value<'ctx>) -> Option<Change> {
        let (bits, latch) = (width(phi).filter(|&it| it > 1)?, self.flow.loops[id].latch);
        let before = self.of(phi);
        let after = self.at(self.incoming(phi, latch)?, latch);
        let (mut moves, mut step, mut resets) = (Interval::new(0, 0), 0, None::<Interval>);
        for case in cases(&after) {
            if case.has_base() {
                return None;
            }
            let (values, gain) = (
                case.truncated(bits).interval(),
                case.minus(&before).truncated(bits),
            );
            if gain.interval().width() < values.width() {
                moves = moves.hull(gain.interval());
                step = gcd(step, gcd(gain.step(), gain.constant_term()));
            } else {
                resets = Some(resets.map_or(values, |it| it.hull(values)));
            }
        }
        Some(Change {
            moves,
            step,
            resets,
        })
    }
}
