//! Integer expressions: `+ - * / % << >>`, parentheses, `min`, `max`, `ceil_div` and `round_up`.

use crate::error::Result;
use crate::term::{Operator, Term};
use crate::{Error, ErrorKind, limits};

/// Gives what a name stands for. It is told the depth reached, so that one limit bounds all recursion.
pub(super) type Lookup<'a> = &'a dyn Fn(&str, usize) -> Result<Term>;

/// The result is a number unless `lookup` gives an index.
pub(super) fn evaluate(text: &str, depth: usize, lookup: Lookup<'_>) -> Result<Term> {
    let mut parser = Parser { rest: text, lookup };
    let value = parser.infix(0, depth)?;
    match parser.rest.trim_start() {
        "" => Ok(value),
        _ => Err(parser.expected("an operator")),
    }
}

/// An expression whose only names are those of some loops' indices, the innermost last.
pub(crate) fn parse_term(text: &str, indices: &[&str]) -> Result<Term> {
    evaluate(text, 0, &|name, _| {
        let outward = indices.iter().rev().position(|index| *index == name);
        let known = indices.iter().copied();
        Ok(Term::Index {
            outward: outward
                .ok_or_else(|| Error::unknown(ErrorKind::UnknownName, "index", name, known))?,
            name: name.into(),
        })
    })
}

/// Whether an expression would take the text for one name.
pub(super) fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_in_word)
}

pub(crate) fn is_index_name(text: &str) -> bool {
    is_word(text) && text.len() <= limits::NAME_BYTES
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_.".contains(letter)
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth > limits::EXPRESSION_DEPTH {
        let limit = limits::EXPRESSION_DEPTH;
        return Err(Error::limit(format!(
            "the expression is nested more than {limit} levels deep"
        )));
    }
    Ok(())
}

struct Parser<'a> {
    rest: &'a str,
    lookup: Lookup<'a>,
}

impl<'a> Parser<'a> {
    /// Operands with operators of this level of [`Operator::INFIX`] between them, or tighter ones.
    fn infix(&mut self, level: usize, depth: usize) -> Result<Term> {
        let Some(operators) = Operator::INFIX.get(level) else {
            return self.factor(depth);
        };
        let mut value = self.infix(level + 1, depth)?;
        while let Some(operator) = self.operator(operators) {
            value = Term::apply(operator, value, self.infix(level + 1, depth)?)?;
        }
        Ok(value)
    }

    fn factor(&mut self, depth: usize) -> Result<Term> {
        check_depth(depth)?;
        if let Some(sign) = self.operator(&[Operator::Add, Operator::Subtract]) {
            return Term::apply(sign, Term::Number(0), self.factor(depth + 1)?);
        }
        if self.eat("(") {
            let value = self.infix(0, depth + 1)?;
            return self.close().map(|()| value);
        }
        match self.word() {
            "" => Err(self.expected("a number or a name")),
            word if !is_word(word) => integer(word).map(Term::Number),
            word if self.eat("(") => self.call(word, depth + 1),
            word => (self.lookup)(word, depth + 1),
        }
    }

    fn call(&mut self, name: &str, depth: usize) -> Result<Term> {
        let mut functions = Operator::FUNCTIONS.into_iter();
        let function = functions.find(|it| it.spelling() == name).ok_or_else(|| {
            let known = Operator::FUNCTIONS.map(Operator::spelling);
            Error::unknown(ErrorKind::UnknownName, "function", name, known)
        })?;
        let (mut value, mut count) = (self.infix(0, depth)?, 1);
        while self.eat(",") {
            value = Term::apply(function, value, self.infix(0, depth)?)?;
            count += 1;
        }
        self.close()?;
        if count == 2 || count > 2 && matches!(function, Operator::Min | Operator::Max) {
            return Ok(value);
        }
        Err(Error::new(
            ErrorKind::Syntax,
            format!("`{name}` takes two arguments, not {count}"),
        ))
    }

    fn close(&mut self) -> Result<()> {
        match self.eat(")") {
            true => Ok(()),
            false => Err(self.expected("`)`")),
        }
    }

    fn operator(&mut self, choice: &[Operator]) -> Option<Operator> {
        choice.iter().copied().find(|it| self.eat(it.spelling()))
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        let rest = self.rest.strip_prefix(symbol);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn word(&mut self) -> &'a str {
        let end = self.rest.find(|c| !is_in_word(c));
        let word;
        (word, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        word
    }

    fn expected(&self, what: &str) -> Error {
        let found = match self.rest.trim_start().chars().next() {
            Some(next) => format!("`{}`", next.escape_debug()),
            None => "its end".into(),
        };
        Error::new(
            ErrorKind::Syntax,
            format!("expected {what} in the expression, found {found}"),
        )
        .with_help(
            "expressions have integers, constants, + - * / % << >>, min, max, ceil_div and round_up",
        )
    }
}

fn integer(word: &str) -> Result<i128> {
    let digits = word.replace('_', "");
    let parsed = match digits.strip_prefix("0x") {
        Some(hex) => i128::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    parsed.map_err(|_| {
        Error::new(
            ErrorKind::Syntax,
            format!("`{word}` is not an integer that an expression can hold"),
        )
        .with_help("expressions are over integers")
    })
}
