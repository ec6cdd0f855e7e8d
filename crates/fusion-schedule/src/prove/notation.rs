//! Writes expressions and conditions in isl's notation.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::symbolic::{Affine, Atom, Condition, Var};

/// Collects the parameters and the existential variables of one relation from work-items.
#[derive(Default)]
pub(super) struct Notation {
    scalars: BTreeSet<usize>,
    existentials: Vec<Atom>,
    constraints: Vec<String>,
}

impl Notation {
    /// `[x, y, z] -> [b]`, for the items of `shape` and the `b` that satisfy `constraint`.
    pub(super) fn relation(self, shape: [u64; 3], constraint: &str) -> String {
        let scalars: Vec<_> = self
            .scalars
            .iter()
            .map(|number| format!("s{number}"))
            .collect();
        let [x, y, z] = shape;
        let mut body = self
            .constraints
            .iter()
            .fold(constraint.to_owned(), |all, each| all + " and " + each);
        if !self.existentials.is_empty() {
            let names: Vec<_> = (0..self.existentials.len())
                .map(|number| format!("e{number}"))
                .collect();
            body = format!("exists ({} : {body})", names.join(", "));
        }
        format!(
            "[{}] -> {{ [x, y, z] -> [b] : 0 <= x < {x} and 0 <= y < {y} and 0 <= z < {z} and {body} }}",
            scalars.join(", ")
        )
    }

    pub(super) fn affine(&mut self, value: &Affine) -> String {
        let mut text = value.constant_term().to_string();
        for (atom, factor) in value.terms() {
            let _ = write!(
                text,
                " {} {}*{}",
                if *factor < 0 { '-' } else { '+' },
                factor.unsigned_abs(),
                self.atom(atom)
            );
        }
        text
    }

    pub(super) fn condition(&mut self, condition: &Condition) -> String {
        let mut list = |parts: &[Condition], word| {
            format!(
                "({})",
                parts
                    .iter()
                    .map(|part| self.condition(part))
                    .collect::<Vec<_>>()
                    .join(word)
            )
        };
        match condition {
            Condition::True => "0 = 0".to_owned(),
            Condition::False => "0 = 1".to_owned(),
            Condition::All(parts) => list(parts, " and "),
            Condition::Any(parts) => list(parts, " or "),
            Condition::NotNegative(value) => format!("0 <= {}", self.affine(value)),
            Condition::Zero(value) => format!("0 = {}", self.affine(value)),
        }
    }

    fn atom(&mut self, atom: &Atom) -> String {
        match atom {
            Atom::Var(Var::Id(axis), _) => return axis.name().to_owned(),
            Atom::Var(Var::Scalar(number), interval) => {
                if self.scalars.insert(*number) {
                    self.constraints.push(format!(
                        "{} <= s{number} <= {}",
                        interval.low, interval.high
                    ));
                }
                return format!("s{number}");
            }
            _ => {}
        }
        if let Some(number) = self.existentials.iter().position(|known| known == atom) {
            return format!("e{number}");
        }
        let name = format!("e{}", self.existentials.len());
        self.existentials.push(atom.clone());
        let constraint = match atom {
            Atom::Var(_, interval) => format!("{} <= {name} <= {}", interval.low, interval.high),
            Atom::Floor(value, divisor, _) => {
                format!("0 <= {} - {divisor}*{name} < {divisor}", self.affine(value))
            }
            Atom::Choice(choice, _) => {
                let (holds, fails) = (self.condition(&choice.0), self.condition(&choice.0.not()));
                format!(
                    "(({holds} and {name} = {}) or ({fails} and {name} = {}))",
                    self.affine(&choice.1),
                    self.affine(&choice.2)
                )
            }
        };
        self.constraints.push(constraint);
        name
    }
}
