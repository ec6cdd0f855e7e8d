//! The orders in which groups and work-items take their turns.

use fastrand::Rng;

use crate::Order;

/// Above this, a list of all turns would be too large.
const MOST_LISTED: u64 = 1 << 20;

/// A prime above any count of groups that could be run, so that its multiples visit each once.
const STRIDE: u128 = 0x9e37_79b9_7f4a_7c55;

/// Hands out one order after another.
pub(super) struct Turns {
    order: Order,
    random: Rng,
}

impl Turns {
    pub fn new(order: Order, launch: usize) -> Self {
        let seed = if let Order::Shuffled(seed) = order {
            seed
        } else {
            0
        };
        Self {
            order,
            random: Rng::with_seed(Rng::with_seed(seed).u64(..) ^ launch as u64),
        }
    }

    /// Each number below `count`, once.
    pub fn next(&mut self, count: u64) -> impl Iterator<Item = u64> + use<> {
        let (order, start, mut list) = (self.order, self.random.u64(..), Vec::new());
        if matches!(order, Order::Shuffled(_)) && count <= MOST_LISTED {
            list.extend(0..count);
            self.random.shuffle(&mut list);
        }
        (0..count).map(move |turn| match order {
            Order::Forward | Order::Concurrent => turn,
            Order::Reversed => count - 1 - turn,
            Order::Shuffled(_) if count <= MOST_LISTED => list[turn as usize],
            Order::Shuffled(_) => {
                ((u128::from(start) + u128::from(turn) * STRIDE) % u128::from(count)) as u64
            }
        })
    }
}
