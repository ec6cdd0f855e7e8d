//! The loops around the step that is being read.
//!
//! Only the numbers and views among a launch's arguments can change from round to round. Where an
//! index stands for anything else, such as a range, the step fails and asks for that loop to be
//! unrolled. The reader then goes through its body again for each round, with the index as a number.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::Error;
use crate::term::Term;

#[derive(Default)]
pub(super) struct Loops {
    /// Outermost first.
    open: RefCell<Vec<(Option<Arc<str>>, Rounds)>>,
    /// The position of the loop that the last error asks to unroll.
    to_unroll: Cell<Option<usize>>,
}

/// The rounds for which a loop's body is being read.
#[derive(Clone, Copy)]
pub(super) enum Rounds {
    /// All, of which there are so many. The loop stays one.
    All(u64),
    Only(u64),
}

impl Loops {
    /// Calls `read` inside one more loop.
    pub fn within<T>(&self, index: Option<&str>, rounds: Rounds, read: impl FnOnce() -> T) -> T {
        self.open.borrow_mut().push((index.map(Arc::from), rounds));
        let result = read();
        self.open.borrow_mut().pop();
        result
    }

    pub fn depth(&self) -> usize {
        self.open.borrow().len()
    }

    /// Those of the loops that stay, outermost first.
    pub fn counts(&self) -> Vec<u64> {
        self.kept().into_iter().map(|(_, count)| count).collect()
    }

    pub fn have_index(&self) -> bool {
        self.open.borrow().iter().any(|(index, _)| index.is_some())
    }

    /// What a name stands for, if it is an index.
    pub fn index(&self, wanted: &str) -> Option<Term> {
        let mut outward = 0;
        for (index, rounds) in self.open.borrow().iter().rev() {
            match (index.clone().filter(|name| **name == *wanted), *rounds) {
                (Some(name), Rounds::All(_)) => return Some(Term::Index { outward, name }),
                (Some(_), Rounds::Only(round)) => return Some(Term::Number(round.into())),
                (None, Rounds::All(_)) => outward += 1,
                (None, Rounds::Only(_)) => {}
            }
        }
        None
    }

    /// The error for a term with an index where a fixed number must stand.
    pub fn ask_to_unroll(&self, term: &Term) -> Error {
        let outermost = term.indices().first().map_or(0, |index| index.0);
        let mut kept = self.kept().into_iter().rev();
        self.to_unroll.set(kept.nth(outermost).map(|it| it.0));
        Error::invalid(format!("`{term}` changes from round to round"))
    }

    /// Whether the last error asks to unroll the loop that has just been left.
    pub fn take_request(&self) -> bool {
        let is_asked = self.to_unroll.get() == Some(self.depth());
        self.to_unroll.update(|it| it.filter(|_| !is_asked));
        is_asked
    }

    /// The position and the count of each loop that stays.
    fn kept(&self) -> Vec<(usize, u64)> {
        let open = self.open.borrow();
        let counts = (open.iter().enumerate()).filter_map(|(position, each)| match each.1 {
            Rounds::All(count) => Some((position, count)),
            Rounds::Only(_) => None,
        });
        counts.collect()
    }
}
