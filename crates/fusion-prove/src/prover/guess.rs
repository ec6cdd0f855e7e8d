//! Guesses which item touches a byte, by [division](super::digits), and says when that is wrong.
//!
//! ```text
//! t[1000q + x + 64i] if x + 64i < 1000     for x below 64, in round i of group q
//! the element e is guessed to have         q = e / 1000, i = e % 1000 / 64 and x = e % 1000 % 64
//! which is wrong if                        q or i is out of range, or the guard is false
//! ```
//!
//! The copies of an unrolled access count as one, with a digit that picks the copy.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Unit;
use super::digits::{Digits, Places, guarded_ids};
use crate::{Affine, Condition, Dim, Footprint, Interval, OpaqueId, Var};

/// Accesses whose offsets differ by constants, as those of unrolled loops do.
pub(super) struct Copies {
    /// By their offsets.
    pub all: Vec<Rc<Footprint>>,
    /// The offset of any. Its opaque variables stand for the counters of those loops.
    pub offset: Affine,
    /// The place of that one in `all`, by the same variables.
    number: Affine,
    pub length: i128,
}

impl Copies {
    /// `None` unless the constants are those of a nest of loops, and no value is opaque.
    pub(super) fn new(mut all: Vec<Rc<Footprint>>) -> Option<Self> {
        all.sort_by_key(|copy| copy.offset.constant_term());
        let first = all.first()?;
        let length = first.length.as_constant().filter(|&bytes| bytes > 0)?;
        let is_copy = |it: &Rc<Footprint>| {
            (it.offset.terms(), &it.length) == (first.offset.terms(), &first.length)
                && it.shape == first.shape
                && !it.mentions(&Var::is_opaque)
        };
        if !all.iter().all(is_copy) {
            return None;
        }
        let (mut offset, mut number) = (first.offset.clone(), Affine::default());
        let mut starts: Vec<_> = all.iter().map(|it| it.offset.constant_term()).collect();
        // Each turn takes off the innermost loop, and leaves the start of each of its runs.
        while let [one, next, ..] = starts[..] {
            let is_step = |pair: &[i128]| pair[1] - pair[0] == next - one;
            let rounds = 1 + starts.windows(2).take_while(|it| is_step(it)).count();
            let is_run = |run: &[i128]| run.len() == rounds && run.windows(2).all(is_step);
            if !starts.chunks(rounds).all(is_run) {
                return None;
            }
            let place = all.len() / starts.len();
            let counter = Var::Opaque(OpaqueId(place));
            let counter = Affine::var(counter, Interval::new(0, rounds as i128 - 1));
            offset = offset.plus(&counter.times(next - one));
            number = number.plus(&counter.times(place as i128));
            starts = starts.into_iter().step_by(rounds).collect();
        }
        Some(Self {
            all,
            offset,
            number,
            length,
        })
    }

    /// The values of the variables that pick an item, a round and a copy.
    fn ranges(&self) -> BTreeMap<Var, Interval> {
        let ids = Dim::ALL.map(|dim| (Var::Id(dim), self.all[0].id(dim).interval()));
        let ranges = RefCell::new(BTreeMap::from(ids));
        let note = |var: Var, values: Interval| {
            if !var.is_uniform() {
                let mut ranges = ranges.borrow_mut();
                let known = ranges.entry(var).or_insert(values);
                *known = known.intersection(values);
            }
            None
        };
        self.offset.substituted(&note);
        self.number.substituted(&note);
        for copy in &self.all {
            copy.when.substituted(&note);
        }
        ranges.into_inner()
    }

    /// A value for each of those variables, under which `byte` is likely to be touched.
    pub(super) fn guess(&self, byte: &Affine) -> Option<BTreeMap<Var, Affine>> {
        let mut vars = self.ranges();
        vars.extend(guarded_ids(&self.all[0]));
        let mut digits = Digits::cut(&self.offset, vars, &Affine::interval)?;
        let places = Places::of(&digits.offset, self.length)?;
        // A digit that the offset lacks takes its least value. `byte` comes in only after that,
        // since its own variables could be taken for digits.
        let element = byte.shifted(-places.start).floor(places.stride);
        digits.replace(&places.digits(Affine::var(Var::Id(Dim::X), element.interval())));
        let fill = |var: Var, values: Interval| match var {
            Var::Id(_) => Some(element.clone()),
            _ => Some(values.low.into()),
        };
        let values = digits.values.into_iter();
        Some(
            values
                .map(|(var, it)| (var, it.substituted(&fill)))
                .collect(),
        )
    }

    /// The ways in which the guess can be wrong. If none holds, `byte` is touched.
    pub(super) fn errors(&self, byte: &Affine, guess: &BTreeMap<Var, Affine>) -> Vec<Condition> {
        let guessed = |var, _| guess.get(&var).cloned();
        let distance = byte.minus(&self.offset.substituted(&guessed));
        let in_range =
            (self.ranges().into_iter()).map(|(var, all)| Condition::within(&guess[&var], all));
        let is_touched = Condition::within(&distance, Interval::new(0, self.length - 1));
        let claims = Condition::all(in_range.chain([is_touched]));
        let mut errors: Vec<_> = claims.parts().iter().map(Condition::not).collect();
        let number = self.number.substituted(&guessed);
        for (place, copy) in (0..).zip(&self.all) {
            for guard in copy.when.parts() {
                let is_shared = self.all.iter().all(|it| it.when.parts().contains(guard));
                let fails = guard.substituted(&guessed).not();
                errors.push(match is_shared {
                    true => fails,
                    false => fails.and(Condition::equal(&number, &place.into())),
                });
            }
        }
        errors.sort();
        errors.dedup();
        errors
    }
}

/// Whether a sample shows that items of different units can touch one byte. Most accesses that
/// do so do it nearly everywhere, and isl can take a second to find one place.
pub(super) fn meet_across(first: &Footprint, second: &Footprint, unit: Unit) -> bool {
    // A great scalar passes the usual guard, which is a bound on an index.
    let great = |var: Var, values: Interval| var.is_uniform().then(|| values.high.into());
    let [first, second] = [first, second].map(|it| it.substituted(&great));
    let (ids, limit) = (first.ids(), first.limit.min(second.limit));
    let Some(other) = Copies::new(vec![Rc::new(second)]) else {
        return false;
    };
    let meets = |sevenths: [i128; 3]| {
        let item = [0, 1, 2].map(|axis| ids[axis].low + ids[axis].width() * sevenths[axis] / 7);
        let sample = first.substituted(&|var, values| match var {
            Var::Id(dim) => Some(item[dim.index()].into()),
            Var::Counter(_) => Some(values.low.into()),
            _ => None,
        });
        let (byte, guess) = (&sample.offset, other.guess(&sample.offset)?);
        let is_touched = sample.when == Condition::True
            && sample.length.as_constant()? > 0
            && (0..limit.into()).contains(&byte.as_constant()?)
            && other
                .errors(byte, &guess)
                .iter()
                .all(|it| *it == Condition::False);
        let is_stranger = |dim: Dim| {
            let (size, id) = (unit[dim.index()].into(), &guess[&Var::Id(dim)]);
            id.floor(size) != item[dim.index()].div_euclid(size).into()
        };
        Some(is_touched && Dim::ALL.into_iter().any(is_stranger))
    };
    ids.iter().all(|ids| ids.width() >= 0)
        && [[2, 5, 3], [6, 1, 4]]
            .into_iter()
            .any(|it| meets(it) == Some(true))
}
