//! Expressions as they appear in reasons.

use std::fmt;
use std::rc::Rc;

use crate::{Affine, Atom, Var};

/// For people: `x`, `y` and `z` are the ids, and `?` is what is not understood.
impl fmt::Display for Affine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (atom, factor)) in self.terms().iter().enumerate() {
            // A maximum is kept as a negated minimum.
            let (atom, factor) = &match atom {
                Atom::Choice(choice, interval) if *factor < 0 => {
                    let sides = (choice.0.clone(), choice.1.times(-1), choice.2.times(-1));
                    (Atom::Choice(Rc::new(sides), *interval), -factor)
                }
                _ => (atom.clone(), *factor),
            };
            f.write_str(match (index, *factor < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            if factor.abs() != 1 {
                write!(f, "{}*", factor.abs())?;
            }
            match atom {
                Atom::Var(Var::Id(axis), _) => f.write_str(axis.name())?,
                Atom::Var(Var::Counter(id), _) => write!(f, "round{}", id.index())?,
                Atom::Var(Var::Param(_) | Var::Scalar(_), _) => f.write_str("scalar")?,
                Atom::Var(..) => f.write_str("?")?,
                Atom::Floor(value, divisor, _)
                    if value.terms().len() == 1 && value.constant_term() == 0 =>
                {
                    write!(f, "({value}/{divisor})")?
                }
                Atom::Floor(value, divisor, _) => write!(f, "(({value})/{divisor})")?,
                Atom::Choice(choice, _) => write!(f, "({} or {})", choice.1, choice.2)?,
            }
        }
        match (self.constant_term(), self.terms().is_empty()) {
            (constant, true) => write!(f, "{constant}"),
            (0, false) => Ok(()),
            (constant, false) => write!(
                f,
                " {} {}",
                if constant < 0 { '-' } else { '+' },
                constant.abs()
            ),
        }
    }
}
