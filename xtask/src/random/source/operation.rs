//! The operators, builtins and conversions that kernels are made of, each with its meaning as the
//! OpenCL C specification gives it.

use fusion_plan::ElementType::{self, F32, F64};

use self::Meaning::*;
use super::language::Type;

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    /// An expression of `$a` to `$d`, which have one type.
    Expression(&'static str, Meaning),
    Convert(Conversion),
    /// `as_TYPE`: from a floating-point type to an integer one, or to the other signedness.
    Reinterpret,
}

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub to: ElementType,
    pub saturates: bool,
    pub rounding: Option<Rounding>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    Even,
    Zero,
    Up,
    Down,
}

#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// A sum or product, before it wraps.
    Wrapping(fn(i128, i128) -> i128),
    /// Open for a divisor of zero, and where the quotient overflows.
    Division(fn(i128, i128) -> i128),
    /// Defined everywhere, and cut to the width of its type.
    Integer(fn([i128; 4], Type) -> i128),
    /// As `Integer`, with a result of the unsigned type.
    Magnitude(fn([i128; 4], Type) -> i128),
    Float(fn(f64, f64) -> f64, Accuracy),
    /// `a * b + c`, rounded once or, where that is allowed, twice.
    MultiplyAdd {
        must_fuse: bool,
    },
    /// A relation of `$a` and `$b`, which holds for these of less, equal, greater and unordered.
    Relation([bool; 4]),
    /// `$c` if such a relation holds, and otherwise `$d`.
    Choice([bool; 4]),
    /// A test of one floating-point number.
    Class(fn(f64) -> bool),
}

/// How far a floating-point result may be from the true one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accuracy {
    Exact,
    /// Exact, but it reads the sign of a NaN, which is open.
    Sign,
    /// Exact, but either of two zeros may be chosen.
    Extreme,
    Sum,
    Product,
    /// Within 3 ulps in `float`, and correctly rounded in `double`.
    Quotient,
    /// Within so many ulps. The function is monotonic on each side of zero.
    Monotonic(i32),
    /// Within so many ulps. Nothing follows for an argument that is itself inexact.
    Periodic(i32),
}

type Row = (&'static str, Meaning);

const LESS: [bool; 4] = [true, false, false, false];
const EQUAL: [bool; 4] = [false, true, false, false];
const UNEQUAL: [bool; 4] = [true, false, true, true];
const AT_LEAST: [bool; 4] = [false, true, true, false];
pub const GREATER: [bool; 4] = [false, false, true, false];

/// What shapes combine values with. Shrinking moves towards the start of each table.
const INTEGER_JOINS: &[Row] = &[
    ("$a + $b", Wrapping(|a, b| a + b)),
    ("$a - $b", Wrapping(|a, b| a - b)),
    ("$a * $b", Wrapping(i128::wrapping_mul)),
    ("$a ^ $b", Integer(|[a, b, ..], _| a ^ b)),
    ("max($a, $b)", Integer(|[a, b, ..], _| a.max(b))),
];

const DIVISIONS: &[Row] = &[
    ("$a / $b", Division(|a, b| a / b)),
    ("$a % $b", Division(|a, b| a % b)),
];

/// `mad_sat` is left out: Intel's driver for CPUs gets it wrong for signed types.
#[rustfmt::skip]
const INTEGER_OTHERS: &[Row] = &[
    ("-$a", Wrapping(|a, _| -a)),
    ("~$a", Integer(|[a, ..], _| !a)),
    ("$a & $b", Integer(|[a, b, ..], _| a & b)),
    ("$a | $b", Integer(|[a, b, ..], _| a | b)),
    ("$a << $b", Integer(|[a, b, ..], ty| a << shift(b, ty))),
    ("$a >> $b", Integer(|[a, b, ..], ty| a >> shift(b, ty))),
    ("min($a, $b)", Integer(|[a, b, ..], _| a.min(b))),
    ("abs($a)", Magnitude(|[a, ..], _| a.abs())),
    ("abs_diff($a, $b)", Magnitude(|[a, b, ..], _| (a - b).abs())),
    ("add_sat($a, $b)", Integer(|[a, b, ..], ty| saturate(a + b, ty))),
    ("sub_sat($a, $b)", Integer(|[a, b, ..], ty| saturate(a - b, ty))),
    ("hadd($a, $b)", Integer(|[a, b, ..], _| (a + b) >> 1)),
    ("rhadd($a, $b)", Integer(|[a, b, ..], _| (a + b + 1) >> 1)),
    ("mul_hi($a, $b)", Integer(|[a, b, ..], ty| a.wrapping_mul(b) >> ty.bits())),
    ("clz($a)", Integer(|[a, ..], ty| (unsigned(a, ty).leading_zeros() + ty.bits() - 128).into())),
    ("popcount($a)", Integer(|[a, ..], ty| unsigned(a, ty).count_ones().into())),
    ("rotate($a, $b)", Integer(|[a, b, ..], ty| rotate(unsigned(a, ty), b, ty))),
    ("bitselect($a, $b, $c)", Integer(|[a, b, c, _], _| a & !c | b & c)),
];

const FLOAT_JOINS: &[Row] = &[
    ("$a + $b", Float(|a, b| a + b, Accuracy::Sum)),
    ("$a - $b", Float(|a, b| a - b, Accuracy::Sum)),
    ("$a * $b", Float(|a, b| a * b, Accuracy::Product)),
    ("fmax($a, $b)", Float(f64::max, Accuracy::Extreme)),
];

#[rustfmt::skip]
const FLOAT_OTHERS: &[Row] = &[
    ("-$a", Float(|a, _| -a, Accuracy::Exact)),
    ("$a / $b", Float(|a, b| a / b, Accuracy::Quotient)),
    ("$a * $b + $c", MultiplyAdd { must_fuse: false }),
    ("fma($a, $b, $c)", MultiplyAdd { must_fuse: true }),
    ("fmin($a, $b)", Float(f64::min, Accuracy::Extreme)),
    ("fabs($a)", Float(|a, _| a.abs(), Accuracy::Exact)),
    ("copysign($a, $b)", Float(f64::copysign, Accuracy::Sign)),
    ("floor($a)", Float(|a, _| a.floor(), Accuracy::Exact)),
    ("ceil($a)", Float(|a, _| a.ceil(), Accuracy::Exact)),
    ("trunc($a)", Float(|a, _| a.trunc(), Accuracy::Exact)),
    ("round($a)", Float(|a, _| a.round(), Accuracy::Exact)),
    ("rint($a)", Float(|a, _| a.round_ties_even(), Accuracy::Exact)),
];

#[rustfmt::skip]
const MATH: &[Row] = &[
    ("log($a)", Float(|a, _| a.ln(), Accuracy::Monotonic(3))),
    ("sqrt($a)", Float(|a, _| a.sqrt(), Accuracy::Quotient)),
    ("exp($a)", Float(|a, _| a.exp(), Accuracy::Monotonic(3))),
    ("rsqrt($a)", Float(|a, _| a.sqrt().recip(), Accuracy::Monotonic(2))),
    ("log2($a)", Float(|a, _| a.log2(), Accuracy::Monotonic(3))),
    ("exp2($a)", Float(|a, _| a.exp2(), Accuracy::Monotonic(3))),
    ("log1p($a)", Float(|a, _| a.ln_1p(), Accuracy::Monotonic(2))),
    ("cbrt($a)", Float(|a, _| a.cbrt(), Accuracy::Monotonic(2))),
    ("tanh($a)", Float(|a, _| a.tanh(), Accuracy::Monotonic(5))),
    ("asin($a)", Float(|a, _| a.asin(), Accuracy::Monotonic(4))),
    ("atan($a)", Float(|a, _| a.atan(), Accuracy::Monotonic(5))),
    ("hypot($a, $b)", Float(f64::hypot, Accuracy::Monotonic(4))),
    ("sin($a)", Float(|a, _| a.sin(), Accuracy::Periodic(4))),
    ("cos($a)", Float(|a, _| a.cos(), Accuracy::Periodic(4))),
    ("pow($a, $b)", Float(f64::powf, Accuracy::Periodic(16))),
    ("fmod($a, $b)", Float(|a, b| a % b, Accuracy::Periodic(0))),
];

const COMPARISONS: &[Row] = &[
    ("$a < $b ? $c : $d", Choice(LESS)),
    ("$a == $b ? $c : $d", Choice(EQUAL)),
    ("$a >= $b ? $c : $d", Choice(AT_LEAST)),
    ("$a < $b", Relation(LESS)),
    ("$a != $b", Relation(UNEQUAL)),
];

#[rustfmt::skip]
const FLOAT_TESTS: &[Row] = &[
    ("$a != $a", Class(f64::is_nan)),
    ("$a == $a", Class(|a| !a.is_nan())),
    ("$a != $a ? $b : $a", Float(|a, b| if a.is_nan() { b } else { a }, Accuracy::Exact)),
];

const FLOAT_RELATIONS: &[Row] = &[
    ("isnan($a)", Class(f64::is_nan)),
    ("isinf($a)", Class(f64::is_infinite)),
    ("isfinite($a)", Class(f64::is_finite)),
    ("isgreater($a, $b)", Relation(GREATER)),
    ("isunordered($a, $b)", Relation([false, false, false, true])),
];

/// Which table an operation comes from. Each has a counterpart for either kind of number.
#[derive(Clone, Copy, Debug)]
pub enum Family {
    Join,
    /// Division for integers, and the math functions for floats: where results are often not numbers.
    Partial,
    Other,
    Comparison,
    /// For floats, the tests for NaN that a compiler can see through.
    Test,
    /// For floats, the relational builtins.
    Relational,
}

impl Operation {
    pub fn pick(family: Family, pick: usize, ty: Type) -> Self {
        let table = match (family, ty.element.is_float()) {
            (Family::Join, false) => INTEGER_JOINS,
            (Family::Join, true) => FLOAT_JOINS,
            (Family::Partial, false) => DIVISIONS,
            (Family::Partial, true) => MATH,
            (Family::Other, false) => INTEGER_OTHERS,
            (Family::Other, true) => FLOAT_OTHERS,
            (Family::Comparison, _) | (Family::Test | Family::Relational, false) => COMPARISONS,
            (Family::Test, true) => FLOAT_TESTS,
            (Family::Relational, true) => FLOAT_RELATIONS,
        };
        let (text, meaning) = table[pick % table.len()];
        Self::Expression(text, meaning)
    }

    pub fn arity(self) -> usize {
        match self {
            Self::Expression(text, _) => NAMES.iter().filter(|&name| text.contains(name)).count(),
            _ => 1,
        }
    }

    pub fn divides(self) -> bool {
        matches!(self, Self::Expression(_, Division(_)))
    }

    /// The type of the result, given that of the operands.
    pub fn result(self, ty: Type) -> Type {
        match self {
            Self::Expression(_, Magnitude(_)) => ty.integer(false),
            Self::Expression(_, Relation(_) | Class(_)) if ty.lanes == 1 => ty.of(ElementType::I32),
            Self::Expression(_, Relation(_) | Class(_)) => ty.integer(true),
            Self::Expression(..) => ty,
            Self::Convert(conversion) => ty.of(conversion.to),
            Self::Reinterpret => ty.integer(!ty.element.is_signed()),
        }
    }

    pub fn text(self, ty: Type, operands: &[String]) -> String {
        let result = self.result(ty);
        let template = match self {
            Self::Expression(text, _) => text.to_owned(),
            Self::Convert(conversion) => conversion.text(ty, result),
            Self::Reinterpret => format!("as_{result}($a)"),
        };
        let fill = |text: String, (name, operand): (&str, &String)| text.replace(name, operand);
        NAMES.into_iter().zip(operands).fold(template, fill)
    }
}

const NAMES: [&str; 4] = ["$a", "$b", "$c", "$d"];

impl Conversion {
    fn text(self, from: Type, to: Type) -> String {
        let saturation = match self.to {
            F32 | F64 => "",
            _ if self.saturates => "_sat",
            _ => "",
        };
        let rounding = match self.rounding {
            None => "",
            Some(Rounding::Even) => "_rte",
            Some(Rounding::Zero) => "_rtz",
            Some(Rounding::Up) => "_rtp",
            Some(Rounding::Down) => "_rtn",
        };
        match (from.lanes, saturation, rounding) {
            (1, "", "") => format!("({to})$a"),
            _ => format!("convert_{to}{saturation}{rounding}($a)"),
        }
    }
}

/// Only the low bits of a count matter. A narrow scalar is an `int` by then.
fn shift(count: i128, ty: Type) -> i128 {
    let bits = if ty.lanes == 1 { 32 } else { 8 }.max(ty.bits());
    count & i128::from(bits - 1)
}

pub fn saturate(number: i128, ty: Type) -> i128 {
    let (least, most) = ty.limits();
    number.clamp(least, most)
}

fn unsigned(number: i128, ty: Type) -> i128 {
    number & ((1 << ty.bits()) - 1)
}

fn rotate(number: i128, count: i128, ty: Type) -> i128 {
    let count = count as u32 % ty.bits();
    number << count | number >> (ty.bits() - count)
}
