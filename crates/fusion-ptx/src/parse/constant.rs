//! Numbers, and constant expressions of integers, which PTX evaluates in 64 bits.

use crate::lexer::{Kind, Token};
use crate::{Term, limits};

/// The binary operators, from those that bind least.
const OPERATORS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// The number that some tokens stand for, if they stand for one.
pub(super) fn evaluate<'a>(tokens: &[Token]) -> Option<Term<'a>> {
    let float = match tokens {
        [name] if name.kind == Kind::Name && name.text != "WARP_SZ" => return None,
        [number] => float(*number),
        [sign, number] if sign.is(b'-') => match float(*number) {
            Some(Term::Double(magnitude)) => Some(Term::Double(-magnitude)),
            _ => None,
        },
        _ => None,
    };
    float.or_else(|| {
        let mut expression = Expression { tokens, depth: 0 };
        let number = expression.choice()?;
        (expression.tokens.is_empty()).then_some(Term::Integer(number.bits.cast_signed()))
    })
}

pub(super) fn integer(token: Token) -> Option<u64> {
    (token.kind == Kind::Number).then_some(())?;
    let text = token.text.strip_suffix('U').unwrap_or(token.text);
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

fn float<'a>(token: Token) -> Option<Term<'a>> {
    (token.kind == Kind::Number).then_some(())?;
    let text = token.text;
    match (text.as_bytes(), text.len()) {
        ([b'0', b'f' | b'F', ..], 10) => u32::from_str_radix(&text[2..], 16).ok().map(Term::Single),
        ([b'0', b'd' | b'D', ..], 18) => {
            let bits = u64::from_str_radix(&text[2..], 16).ok()?;
            Some(Term::Double(f64::from_bits(bits)))
        }
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Term::Double),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Number {
    bits: u64,
    is_unsigned: bool,
}

impl From<bool> for Number {
    fn from(truth: bool) -> Self {
        Self {
            bits: truth.into(),
            is_unsigned: false,
        }
    }
}

/// The tokens that are left to read.
struct Expression<'t, 'a> {
    tokens: &'t [Token<'a>],
    depth: usize,
}

impl Expression<'_, '_> {
    fn accept(&mut self, mark: u8) -> Option<()> {
        let (first, rest) = self.tokens.split_first()?;
        first.is(mark).then(|| self.tokens = rest)
    }

    fn nested(&mut self, read: fn(&mut Self) -> Option<Number>) -> Option<Number> {
        (self.depth < limits::NESTING).then(|| self.depth += 1)?;
        let number = read(self);
        self.depth -= 1;
        number
    }

    fn choice(&mut self) -> Option<Number> {
        let condition = self.binary(0)?;
        if self.accept(b'?').is_none() {
            return Some(condition);
        }
        let then = self.nested(Self::choice)?;
        self.accept(b':')?;
        let otherwise = self.nested(Self::choice)?;
        Some(Number {
            is_unsigned: then.is_unsigned || otherwise.is_unsigned,
            ..if condition.bits != 0 { then } else { otherwise }
        })
    }

    fn binary(&mut self, least: usize) -> Option<Number> {
        let mut left = self.unary()?;
        while let Some((level, operator)) = self.operator().filter(|it| it.0 >= least) {
            self.tokens = &self.tokens[operator.len()..];
            left = apply(operator, left, self.binary(level + 1)?)?;
        }
        Some(left)
    }

    /// The longest operator that comes next, with its level.
    fn operator(&self) -> Option<(usize, &'static str)> {
        self.tokens.first()?;
        let levels = OPERATORS.iter().enumerate();
        let all = levels.flat_map(|(level, row)| row.iter().map(move |it| (level, *it)));
        all.filter(|(_, operator)| {
            operator.len() <= self.tokens.len()
                && (operator.bytes().zip(self.tokens)).all(|(mark, token)| token.is(mark))
        })
        .max_by_key(|(_, operator)| operator.len())
    }

    fn unary(&mut self) -> Option<Number> {
        let (first, rest) = self.tokens.split_first()?;
        self.tokens = rest;
        let number = |bits, is_unsigned| Number { bits, is_unsigned };
        Some(match (first.text, rest) {
            ("(", [ty, close, rest @ ..])
                if matches!(ty.text, ".s64" | ".u64") && close.is(b')') =>
            {
                self.tokens = rest;
                number(self.nested(Self::unary)?.bits, ty.text == ".u64")
            }
            ("(", _) => {
                let inside = self.nested(Self::choice)?;
                self.accept(b')').map(|()| inside)?
            }
            ("+", _) => self.nested(Self::unary)?,
            ("-", _) => {
                let operand = self.nested(Self::unary)?;
                number(operand.bits.wrapping_neg(), operand.is_unsigned)
            }
            ("~", _) => number(!self.nested(Self::unary)?.bits, true),
            ("!", _) => (self.nested(Self::unary)?.bits == 0).into(),
            ("WARP_SZ", _) => number(32, false),
            (text, _) => {
                let bits = integer(*first)?;
                number(bits, text.ends_with('U') || bits.cast_signed() < 0)
            }
        })
    }
}

fn apply(operator: &str, left: Number, right: Number) -> Option<Number> {
    let (x, y) = (left.bits, right.bits);
    let is_unsigned = left.is_unsigned || right.is_unsigned;
    let order = match is_unsigned {
        true => x.cmp(&y),
        false => x.cast_signed().cmp(&y.cast_signed()),
    };
    let count = u32::try_from(y).ok();
    let (bits, is_unsigned) = match operator {
        "+" => (x.wrapping_add(y), is_unsigned),
        "-" => (x.wrapping_sub(y), is_unsigned),
        "*" => (x.wrapping_mul(y), is_unsigned),
        "/" if is_unsigned => (x.checked_div(y)?, true),
        "/" => (
            x.cast_signed()
                .checked_div(y.cast_signed())?
                .cast_unsigned(),
            false,
        ),
        // Unlike C's, it takes both sides as unsigned.
        "%" => (x.checked_rem(y)?, false),
        "<<" => (x.checked_shl(count?)?, left.is_unsigned),
        ">>" if left.is_unsigned => (x.checked_shr(count?)?, true),
        ">>" => (x.cast_signed().checked_shr(count?)?.cast_unsigned(), false),
        "&" => (x & y, true),
        "|" => (x | y, true),
        "^" => (x ^ y, true),
        "&&" => return Some((x != 0 && y != 0).into()),
        "||" => return Some((x != 0 || y != 0).into()),
        "==" => return Some(order.is_eq().into()),
        "!=" => return Some(order.is_ne().into()),
        "<" => return Some(order.is_lt().into()),
        ">" => return Some(order.is_gt().into()),
        "<=" => return Some(order.is_le().into()),
        _ => return Some(order.is_ge().into()),
    };
    Some(Number { bits, is_unsigned })
}
