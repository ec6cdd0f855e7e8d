//! Writes a footprint as linear constraints, with a hidden variable for each atom that isl lacks.
//!
//! ```text
//! t[x / 8] on floats, for x below 100
//! the quotient is a hidden q with     0 <= x - 8q <= 7
//! and the bytes b are those with      0 <= x <= 99  and  4q <= b < 4q + 4
//! ```

#![deny(unsafe_code)]

use crate::{Affine, Atom, Condition, Footprint, Var};

/// An unknown of a relation from work-items to bytes.
#[derive(Clone, Copy)]
pub(super) enum Column {
    /// By position in [`System::scalars`].
    Scalar(usize),
    Id(usize),
    Byte,
    /// It is enough that some value exists.
    Hidden(usize),
}

/// A constant plus multiples of unknowns.
#[derive(Clone, Default)]
pub(super) struct Row {
    pub constant: i128,
    pub terms: Vec<(Column, i128)>,
}

pub(super) enum Formula {
    NotNegative(Row),
    Zero(Row),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// A relation from work-items to bytes.
#[derive(Default)]
pub(crate) struct System {
    /// The run-time scalars that it has as parameters.
    pub(super) scalars: Vec<Var>,
    pub(super) hidden: Vec<Atom>,
    pub(super) constraints: Vec<Formula>,
}

impl Row {
    fn of(column: Column) -> Self {
        Self::default().with(column, 1)
    }

    fn with(mut self, column: Column, factor: i128) -> Self {
        self.terms.push((column, factor));
        self
    }

    /// `self >= low`
    fn at_least(mut self, low: i128) -> Formula {
        self.constant -= low;
        Formula::NotNegative(self)
    }

    /// `self <= high`
    fn at_most(mut self, high: i128) -> Formula {
        self.terms
            .iter_mut()
            .for_each(|(_, factor)| *factor = -*factor);
        self.constant = high - self.constant;
        Formula::NotNegative(self)
    }
}

impl System {
    /// With `in_bounds`, only the bytes below the footprint's limit count.
    pub(crate) fn new(footprint: &Footprint, in_bounds: bool) -> Self {
        let mut system = Self::default();
        for (axis, size) in footprint.shape.into_iter().enumerate() {
            system.bound(Row::of(Column::Id(axis)), 0, i128::from(size) - 1);
        }
        if in_bounds {
            system.bound(Row::of(Column::Byte), 0, i128::from(footprint.limit) - 1);
        }
        let [start, end] = [&footprint.offset, &footprint.offset.plus(&footprint.length)]
            .map(|edge| system.row(edge).with(Column::Byte, -1));
        let when = system.condition(&footprint.when);
        system
            .constraints
            .extend([start.at_most(0), end.at_least(1), when]);
        system
    }

    /// The number of hidden variables. isl's work grows quickly with it.
    pub(crate) fn hidden_count(&self) -> usize {
        self.hidden.len()
    }

    fn bound(&mut self, row: Row, low: i128, high: i128) {
        self.constraints
            .extend([row.clone().at_least(low), row.at_most(high)]);
    }

    fn row(&mut self, value: &Affine) -> Row {
        let terms = value.terms().iter();
        Row {
            constant: value.constant_term(),
            terms: terms
                .map(|(atom, factor)| (self.column(atom), *factor))
                .collect(),
        }
    }

    fn condition(&mut self, condition: &Condition) -> Formula {
        let mut list =
            |parts: &[Condition]| parts.iter().map(|part| self.condition(part)).collect();
        match condition {
            Condition::True => Formula::All(Vec::new()),
            Condition::False => Formula::Any(Vec::new()),
            Condition::All(parts) => Formula::All(list(parts)),
            Condition::Any(parts) => Formula::Any(list(parts)),
            Condition::NotNegative(value) => Formula::NotNegative(self.row(value)),
            Condition::Zero(value) => Formula::Zero(self.row(value)),
        }
    }

    /// The column of an atom. Its first use adds the constraints that define it.
    fn column(&mut self, atom: &Atom) -> Column {
        let column = match atom {
            Atom::Var(Var::Id(axis), _) => return Column::Id(axis.index()),
            Atom::Var(var, _) if var.is_uniform() => match place(&mut self.scalars, var) {
                (known, false) => return Column::Scalar(known),
                (new, true) => Column::Scalar(new),
            },
            _ => match place(&mut self.hidden, atom) {
                (known, false) => return Column::Hidden(known),
                (new, true) => Column::Hidden(new),
            },
        };
        match atom {
            Atom::Var(_, interval) => self.bound(Row::of(column), interval.low, interval.high),
            Atom::Floor(value, divisor, _) => {
                let remainder = self.row(value).with(column, -divisor);
                self.bound(remainder, 0, divisor - 1);
            }
            Atom::Choice(choice, _) => {
                let sides =
                    [(&choice.0, &choice.1), (&choice.0.not(), &choice.2)].map(|(when, value)| {
                        let is_value = Formula::Zero(self.row(value).with(column, -1));
                        Formula::All(vec![self.condition(when), is_value])
                    });
                self.constraints.push(Formula::Any(sides.into()));
            }
        }
        column
    }
}

/// Where an item is in a list, and whether it had to be added.
fn place<T: Clone + PartialEq>(list: &mut Vec<T>, item: &T) -> (usize, bool) {
    let known = list.iter().position(|each| each == item);
    if known.is_none() {
        list.push(item.clone());
    }
    (known.unwrap_or(list.len() - 1), known.is_none())
}
