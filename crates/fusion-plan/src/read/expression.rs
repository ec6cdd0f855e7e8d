//! Integer expressions: `+ - * / %`, parentheses, `min`, `max`, `ceil_div` and `round_up`.

use crate::error::Result;
use crate::{Error, ErrorKind, limits};

const FUNCTIONS: [&str; 4] = ["min", "max", "ceil_div", "round_up"];

/// Gives a name's value. It is told the depth reached, so that one limit bounds all recursion.
pub(super) type Lookup<'a> = &'a dyn Fn(&str, usize) -> Result<i128>;

pub(super) fn evaluate(text: &str, depth: usize, lookup: Lookup<'_>) -> Result<i128> {
    let mut parser = Parser { rest: text, lookup };
    let value = parser.sum(depth)?;
    match parser.rest.trim_start() {
        "" => Ok(value),
        _ => Err(parser.expected("an operator")),
    }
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
    fn sum(&mut self, depth: usize) -> Result<i128> {
        let mut value = self.product(depth)?;
        while let Some(operator) = self.eat(&["+", "-"]) {
            value = apply(operator, value, self.product(depth)?)?;
        }
        Ok(value)
    }

    fn product(&mut self, depth: usize) -> Result<i128> {
        let mut value = self.factor(depth)?;
        while let Some(operator) = self.eat(&["*", "/", "%"]) {
            value = apply(operator, value, self.factor(depth)?)?;
        }
        Ok(value)
    }

    fn factor(&mut self, depth: usize) -> Result<i128> {
        check_depth(depth)?;
        if let Some(sign) = self.eat(&["+", "-"]) {
            return apply(sign, 0, self.factor(depth + 1)?);
        }
        if self.eat(&["("]).is_some() {
            let value = self.sum(depth + 1)?;
            return self.close().map(|()| value);
        }
        match self.word() {
            "" => Err(self.expected("a number or a name")),
            word if word.starts_with(|c: char| c.is_ascii_digit()) => integer(word),
            word if self.eat(&["("]).is_some() => self.call(word, depth + 1),
            word => (self.lookup)(word, depth + 1),
        }
    }

    fn call(&mut self, function: &str, depth: usize) -> Result<i128> {
        if !FUNCTIONS.contains(&function) {
            return Err(Error::unknown(
                ErrorKind::UnknownName,
                "function",
                function,
                FUNCTIONS,
            ));
        }
        let (mut value, mut count) = (self.sum(depth)?, 1);
        while self.eat(&[","]).is_some() {
            value = apply(function, value, self.sum(depth)?)?;
            count += 1;
        }
        self.close()?;
        if count == 2 || count > 2 && matches!(function, "min" | "max") {
            return Ok(value);
        }
        Err(Error::new(
            ErrorKind::Syntax,
            format!("`{function}` takes two arguments, not {count}"),
        ))
    }

    fn close(&mut self) -> Result<()> {
        self.eat(&[")"])
            .map(drop)
            .ok_or_else(|| self.expected("`)`"))
    }

    fn eat(&mut self, symbols: &[&'static str]) -> Option<&'static str> {
        self.rest = self.rest.trim_start();
        let symbol = symbols
            .iter()
            .find(|symbol| self.rest.starts_with(**symbol))?;
        self.rest = &self.rest[symbol.len()..];
        Some(symbol)
    }

    fn word(&mut self) -> &'a str {
        let end = self
            .rest
            .find(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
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
            "expressions have integers, constants, + - * / %, min, max, ceil_div and round_up",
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

fn apply(operator: &str, a: i128, b: i128) -> Result<i128> {
    if b == 0 && matches!(operator, "/" | "%" | "ceil_div" | "round_up") {
        return Err(Error::invalid(format!(
            "the expression divides {a} by zero"
        )));
    }
    let ceil_div = || Some(a.checked_div(b)? + i128::from(a % b != 0 && (a < 0) == (b < 0)));
    let value = match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        "%" => a.checked_rem(b),
        "min" => Some(a.min(b)),
        "max" => Some(a.max(b)),
        "ceil_div" => ceil_div(),
        _ => ceil_div().and_then(|quotient| quotient.checked_mul(b)),
    };
    value.ok_or_else(|| {
        Error::invalid(format!(
            "the expression overflows at `{operator}` of {a} and {b}"
        ))
    })
}
