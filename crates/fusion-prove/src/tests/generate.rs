//! Random accesses: some arbitrary, most built from strides as real ones are, and near misses of those.

use super::model::{Access, COUNTERS, Domain, Expr, OPAQUE, SCALAR, Test, extremes};

#[derive(Clone)]
pub struct Generator {
    random: fastrand::Rng,
    /// What everything from this generator ranges over.
    pub domain: Domain,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut values = |one_in: u32, low: i64, most: i64| match random.u32(..one_in) {
            0 => low..=random.i64(1..=most),
            _ => 0..=0,
        };
        let domain = Domain([
            values(1, 0, 15),
            values(3, 0, 3),
            values(8, 0, 1),
            values(3, 0, 3),
            values(8, 0, 1),
            values(5, -1, 1),
            values(5, 0, 2),
        ]);
        Self { random, domain }
    }

    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        self.random.i64(low..=high)
    }

    pub fn one_in(&mut self, cases: i64) -> bool {
        self.between(1, cases) == 1
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn unit(&mut self) -> [u64; 3] {
        [
            self.pick(&[2, 4, 8]),
            self.pick(&[1, 2, 4]),
            self.pick(&[1, 2]),
        ]
    }

    fn unknown(&mut self) -> Expr {
        let unknowns: Vec<_> = (0..=OPAQUE)
            .filter(|&each| self.domain.varies(each))
            .collect();
        Expr::Unknown(self.pick(&unknowns))
    }

    pub fn expr(&mut self, depth: u32) -> Expr {
        let Some(depth) = depth.checked_sub(1) else {
            return self.unknown();
        };
        let first = self.expr(depth);
        let other_depth = self.random.u32(..=depth);
        match self.between(0, 10) {
            0 => first.plus(Expr::Number(self.between(-6, 6))),
            1 | 2 => first.times(self.pick(&[-3, -1, 2, 3, 4])),
            3 | 4 => Expr::Quotient(first.into(), self.between(2, 5)),
            5 => Expr::Remainder(first.into(), self.between(2, 5)),
            6 => Expr::Min([self.value_of(&first), first].into()),
            7 => Expr::Max([first, self.expr(other_depth)].into()),
            8 => Expr::Select((self.test(depth), first, self.expr(other_depth)).into()),
            _ => first.plus(self.expr(other_depth)),
        }
    }

    /// A number that an expression takes, so that comparing with it says something.
    fn value_of(&mut self, expr: &Expr) -> Expr {
        let point = self.domain.0.clone().map(|values| self.random.i64(values));
        Expr::Number(expr.at(&point))
    }

    pub fn test(&mut self, depth: u32) -> Test {
        let inner = depth.saturating_sub(1);
        match self.between(0, if depth == 0 { 4 } else { 9 }) {
            5 => Test::Not(self.test(inner).into()),
            6 | 7 => Test::And([self.test(inner), self.test(inner)].into()),
            8 => Test::Or([self.test(inner), self.test(inner)].into()),
            kind => {
                let left = self.expr(depth);
                let right = if kind == 9 {
                    self.unknown()
                } else {
                    self.value_of(&left)
                };
                match kind {
                    0 => Test::Equal(left, right),
                    1 | 2 => Test::Less(right, left),
                    _ => Test::Less(left, right),
                }
            }
        }
    }

    /// Digits of these unknowns, each with its number of values. With `is_even`, some are cut in two
    /// as a group and a lane are. Otherwise they are cut anywhere, after a shift.
    fn digits(&mut self, unknowns: &[usize], is_even: bool) -> Vec<(Expr, i64)> {
        let mut digits = Vec::new();
        for &unknown in unknowns {
            let (mut rest, mut size) = (Expr::Unknown(unknown), self.domain.size(unknown));
            if !is_even && size > 1 && self.one_in(3) {
                let shift = self.between(1, 3);
                (rest, size) = (rest.plus(Expr::Number(shift)), size + shift);
            }
            while let radix = self.between(2, 5)
                && radix < size
                && (!is_even || size % radix == 0)
                && !self.one_in(3)
            {
                digits.push((Expr::Remainder(rest.clone().into(), radix), radix));
                (rest, size) = (Expr::Quotient(rest.into(), radix), (size - 1) / radix + 1);
            }
            digits.extend((size > 1).then_some((rest, size)));
        }
        self.random.shuffle(&mut digits);
        digits
    }

    /// A sum of digits, each with the stride that just clears those before it, plus one of `gaps`.
    fn strided(&mut self, digits: Vec<(Expr, i64)>, gaps: &[i64]) -> Expr {
        let (mut sum, mut covered) = (Expr::Number(0), 1);
        for (digit, size) in digits {
            let stride = covered + self.pick(gaps);
            sum = sum.plus(digit.times(stride * self.pick(&[1, 1, 1, -1])));
            covered += stride * (size - 1);
        }
        sum
    }

    /// An access in which the items that a guard lets through touch different elements.
    pub fn one_to_one(&mut self) -> Access {
        let (mut digits, mut when) = (self.digits(&[0, 1, 2], false), Test::Always);
        for (digit, size) in &mut digits {
            if self.one_in(4) {
                let first = self.between(0, *size - 1);
                *size = self.between(1, *size - first);
                let [from, below] = [
                    Test::Less(Expr::Number(first - 1), digit.clone()),
                    Test::Less(digit.clone(), Expr::Number(first + *size)),
                ];
                when = Test::And([when, Test::And([from, below].into())].into());
            }
        }
        let index = self.strided(digits, &[0, 0, 1, 3]);
        self.access_to(index, when)
    }

    pub fn access(&mut self) -> Access {
        let mut index = if self.one_in(4) {
            self.expr(2)
        } else {
            let mut unknowns = vec![0, 1, 2, COUNTERS[0], COUNTERS[1]];
            unknowns.retain(|_| !self.one_in(8));
            let is_even = !self.one_in(4);
            let mut digits = self.digits(&unknowns, is_even);
            digits.retain(|_| !self.one_in(8));
            self.strided(digits, &[0, 0, 0, 0, 0, 0, 1, -1])
        };
        if self.one_in(4) {
            index = index.plus(Expr::Unknown(self.pick(&[SCALAR, OPAQUE])));
        }
        let when = self.guard();
        let mut access = self.access_to(index, when);
        if self.one_in(10) {
            access.length = Expr::Remainder(self.unknown().into(), 3);
        }
        access
    }

    fn guard(&mut self) -> Test {
        match self.between(0, 5) {
            0..3 => Test::Always,
            depth => self.test(depth as u32 - 3),
        }
    }

    /// An access to an element, in a buffer that mostly holds all that it can be.
    fn access_to(&mut self, index: Expr, when: Test) -> Access {
        let points = self.domain.points();
        let (low, high) = extremes(points.iter().map(|point| index.at(point))).unwrap();
        let (length, start) = (self.pick(&[1, 2, 4]), self.pick(&[0, 0, 0, 0, 0, 2, 2, -1]));
        let end = (start + high - low + 1) * length;
        Access {
            domain: self.domain.clone(),
            when,
            offset: index.plus(Expr::Number(start - low)).times(length),
            length: Expr::Number(length),
            limit: (end + self.pick(&[0, 0, 0, 8, 8, 8, -1])).max(1),
        }
    }

    /// Another access to the same buffer, which is often nearly the same.
    pub fn like(&mut self, access: &Access) -> Access {
        let mut other = access.clone();
        match self.between(0, 7) {
            0 => {}
            1 => other.when = self.guard(),
            2 => other.when = Test::Not(other.when.into()),
            3 => other.when = Test::And([other.when, self.test(1)].into()),
            4 => {
                other.offset = other
                    .offset
                    .plus(other.length.clone().times(self.pick(&[-1, 1])))
            }
            5 => other.length = Expr::Number(self.between(1, 5)),
            _ => other = self.access(),
        }
        other.limit = access.limit;
        other
    }

    /// From `least` to 2 such accesses.
    pub fn some_like(&mut self, access: &Access, least: i64) -> Vec<Access> {
        (0..self.between(least, 2))
            .map(|_| self.like(access))
            .collect()
    }
}
