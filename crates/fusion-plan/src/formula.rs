//! Arguments that change from one round of a loop to the next.
//!
//! [`Arg`] cannot gain a variant, so such an argument is a *placeholder* for one of its launch's
//! formulas: a scalar or a view far beyond any that a plan can have. Code that knows nothing of
//! formulas thus fails at it, where the value of some round would give it wrong results.

use std::borrow::Cow;

use crate::error::Result;
use crate::term::Term;
use crate::{
    Arg, BufferId, ElementType, Error, Launch, Number, Plan, ScalarId, Step, Value, limits, read,
    validate,
};

/// The id and the offset that stand for a launch's first formula.
const FIRST_SCALAR: usize = usize::MAX / 2;
const FIRST_OFFSET: u64 = 1 << 60;

/// An integer expression over the indices of the loops around a launch.
///
/// ```
/// # use fusion_plan::{Arg, Formula, Launch};
/// let mut launch = Launch::new("eliminate", [1024]);
/// let row = launch.number_by_round(Formula::parse("8 * block + k", &["block", "k"])?);
/// let launch = launch.arg(row);
/// assert!(matches!(launch.args_in(&[2, 3])?[0], Arg::Value(it) if it.number.to_f64() == 19.0));
/// # Ok::<(), fusion_plan::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Formula {
    #[doc(hidden)]
    pub term: Term,
    /// The stated type of a number. Otherwise the kernel's signature decides.
    pub ty: Option<ElementType>,
}

impl Formula {
    /// Reads an expression. `indices` has a name for each loop from some loop around the launch
    /// down to the innermost.
    pub fn parse(text: &str, indices: &[&str]) -> Result<Self> {
        read::parse_term(text, indices).map(|term| Self::new(term, None))
    }

    #[doc(hidden)]
    pub fn new(term: Term, ty: Option<ElementType>) -> Self {
        Self { term, ty }
    }
}

impl Launch {
    /// An argument or a field for this launch: the number that `formula` gives in each round.
    pub fn number_by_round(&mut self, formula: Formula) -> Arg {
        self.formulas.push(formula);
        Arg::Scalar(ScalarId(FIRST_SCALAR + self.formulas.len() - 1))
    }

    /// An argument or a field for this launch: a view whose offset `formula` gives in each round.
    pub fn view_by_round(&mut self, buffer: BufferId, formula: Formula) -> Arg {
        self.formulas.push(formula);
        let offset = FIRST_OFFSET + self.formulas.len() as u64 - 1;
        Arg::Buffer { buffer, offset }
    }

    /// The arguments in one round, with no placeholders. `rounds` has an entry for each loop around
    /// the launch, outermost first.
    pub fn args_in(&self, rounds: &[u64]) -> Result<Cow<'_, [Arg]>> {
        if self.formulas.is_empty() {
            return Ok(Cow::Borrowed(&self.args));
        }
        let values = self.formulas.iter().map(|it| it.term.value(rounds));
        Ok(self.args_with(&values.collect::<Result<Vec<_>>>()?).into())
    }

    /// The arguments, given the values of the formulas. Those not given are 0, which suits any use.
    #[doc(hidden)]
    pub fn args_with(&self, values: &[i128]) -> Vec<Arg> {
        self.replaced(&self.args, &mut |arg, index| {
            let number = values.get(index).copied().unwrap_or(0);
            fixed(arg, number, self.formulas[index].ty)
        })
    }

    /// The position of the formula that an argument stands for, if it is a placeholder.
    #[doc(hidden)]
    pub fn formula_of(&self, arg: &Arg) -> Option<usize> {
        let index = match *arg {
            Arg::Scalar(ScalarId(id)) => id.checked_sub(FIRST_SCALAR)?,
            Arg::Buffer { offset, .. } => offset.checked_sub(FIRST_OFFSET)?.try_into().ok()?,
            _ => return None,
        };
        (index < self.formulas.len()).then_some(index)
    }

    fn replaced(&self, args: &[Arg], by: &mut impl FnMut(&Arg, usize) -> Arg) -> Vec<Arg> {
        let one = |arg: &Arg| match (arg, self.formula_of(arg)) {
            (Arg::Fields(fields), _) => Arg::Fields(self.replaced(fields, by)),
            (_, Some(index)) => by(arg, index),
            _ => arg.clone(),
        };
        args.iter().map(one).collect()
    }

    /// The launch in one round of the loop that lies so far `out`, and without that loop.
    fn in_round(&self, out: usize, round: u64) -> Result<Self> {
        let terms = self.formulas.iter().map(|formula| {
            formula.term.substituted(&|outward, name| match outward {
                _ if outward == out => Term::Number(round.into()),
                _ => Term::Index {
                    outward: outward - usize::from(outward > out),
                    name: name.clone(),
                },
            })
        });
        let terms = terms.collect::<Result<Vec<_>>>()?;
        let mut launch = self.clone();
        launch.formulas.clear();
        launch.args = self.replaced(&self.args, &mut |arg, index| {
            let formula = Formula::new(terms[index].clone(), self.formulas[index].ty);
            match (&formula.term, arg) {
                (Term::Number(number), _) => fixed(arg, *number, formula.ty),
                (_, Arg::Buffer { buffer, .. }) => launch.view_by_round(*buffer, formula),
                _ => launch.number_by_round(formula),
            }
        });
        Ok(launch)
    }
}

/// What takes a placeholder's place when its formula has a value.
fn fixed(placeholder: &Arg, number: i128, ty: Option<ElementType>) -> Arg {
    match *placeholder {
        Arg::Buffer { buffer, .. } => Arg::Buffer {
            buffer,
            offset: number.try_into().unwrap_or(u64::MAX),
        },
        _ => Arg::Value(Value {
            number: Number::Int(number),
            ty,
        }),
    }
}

impl Plan {
    /// The same plan with no [`Formula`]: each loop whose index is used is written out round by
    /// round. It fails if that passes [`limits::STEPS`].
    pub fn unrolled(&self) -> Result<Self> {
        self.validate()?;
        let mut plan = self.clone();
        plan.steps = unroll(&self.steps, limits::STEPS, None)?;
        Ok(plan)
    }

    /// For each of [`Plan::entries`], the counts of the loops around it, outermost first.
    #[doc(hidden)]
    pub fn loop_counts(&self) -> Vec<Vec<u64>> {
        fn list(steps: &[Step], counts: &[u64], all: &mut Vec<Vec<u64>>) {
            for step in steps {
                match step {
                    Step::Repeat { count, body } => list(body, &[counts, &[*count]].concat(), all),
                    _ => all.push(counts.to_vec()),
                }
            }
        }
        let mut all = Vec::new();
        list(&self.steps, &[], &mut all);
        all
    }
}

/// Writes out the loops whose indices are used, in at most `most` steps, with a `separator` before
/// and after each round.
pub fn unroll(steps: &[Step], mut most: usize, separator: Option<&Step>) -> Result<Vec<Step>> {
    let mut unrolled = Vec::new();
    unroll_into(steps, &mut most, separator, &mut unrolled)?;
    Ok(unrolled)
}

fn unroll_into(
    steps: &[Step],
    room: &mut usize,
    separator: Option<&Step>,
    unrolled: &mut Vec<Step>,
) -> Result<()> {
    for step in steps {
        match step {
            Step::Repeat { count, body } if index_name(body).is_some() => {
                unrolled.extend(separator.cloned());
                for round in 0..*count {
                    let before = *room;
                    unroll_into(&in_round(body, 0, round)?, room, separator, unrolled)?;
                    if *room == before {
                        // Only loops of no rounds are in it, whichever round this is.
                        break;
                    }
                    unrolled.extend(separator.cloned());
                }
            }
            Step::Repeat { count, body } => {
                let (count, mut own) = (*count, Vec::new());
                unroll_into(body, room, separator, &mut own)?;
                unrolled.push(Step::Repeat { count, body: own });
            }
            _ => {
                *room = room.checked_sub(1).ok_or_else(validate::too_many_steps)?;
                unrolled.push(step.clone());
            }
        }
    }
    Ok(())
}

fn in_round(steps: &[Step], out: usize, round: u64) -> Result<Vec<Step>> {
    let one = |step: &Step| {
        Ok(match step {
            Step::Launch(launch) => launch.in_round(out, round)?.into(),
            // Its formulas need have no value.
            Step::Repeat { count: 0, .. } => Step::Repeat {
                count: 0,
                body: Vec::new(),
            },
            Step::Repeat { count, body } => Step::Repeat {
                count: *count,
                body: in_round(body, out + 1, round)?,
            },
            _ => step.clone(),
        })
    };
    steps.iter().map(one).collect()
}

/// What the formulas in a loop's body call its index, if any uses it.
pub(crate) fn index_name(body: &[Step]) -> Option<&str> {
    fn find(steps: &[Step], out: usize) -> Option<&str> {
        steps.iter().find_map(|step| match step {
            Step::Launch(launch) => (launch.formulas.iter())
                .flat_map(|formula| formula.term.indices())
                .find_map(|(outward, name)| (outward == out).then_some(name)),
            Step::Repeat { body, .. } => find(body, out + 1),
            _ => None,
        })
    }
    find(body, 0)
}

/// Fails in the first round in which a formula has no value, or one that `check` refuses.
pub(crate) fn check_rounds(
    formula: &Formula,
    counts: &[u64],
    check: impl Fn(i128) -> Result<()>,
) -> Result<()> {
    let term = &formula.term;
    let Some(rounds) = term.first_refused(counts, |number| check(number).is_ok())? else {
        return Ok(());
    };
    let within = |error: Error| error.within(term.in_round(&rounds));
    term.value(&rounds).and_then(check).map_err(within)
}
