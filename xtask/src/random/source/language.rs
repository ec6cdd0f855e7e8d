//! OpenCL C's types, numbers and compiler options.

use fusion_plan::ElementType::{self, *};
use fusion_plan::Number;

/// A scalar type, or a vector of one.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub element: ElementType,
    pub lanes: usize,
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match self.element {
            I8 => "char",
            U8 => "uchar",
            I16 => "short",
            U16 => "ushort",
            I32 => "int",
            U32 => "uint",
            I64 => "long",
            U64 => "ulong",
            F32 => "float",
            _ => "double",
        };
        match self.lanes {
            1 => write!(f, "{name}"),
            lanes => write!(f, "{name}{lanes}"),
        }
    }
}

impl Type {
    pub fn of(self, element: ElementType) -> Self {
        Self { element, ..self }
    }

    pub fn bits(self) -> u32 {
        self.element.size() as u32 * 8
    }

    /// The integer type of the same size.
    pub fn integer(self, is_signed: bool) -> Self {
        let types = [[U8, U16, U32, U64], [I8, I16, I32, I64]];
        self.of(types[usize::from(is_signed)][self.element.size().ilog2() as usize])
    }

    /// The least and the greatest value of an integer type.
    pub fn limits(self) -> (i128, i128) {
        let is_signed = self.element.is_signed();
        let end = 1 << (self.bits() - u32::from(is_signed));
        (if is_signed { -end } else { 0 }, end - 1)
    }

    pub fn wrap(self, number: i128) -> Number {
        Number::from_bits(number as u64, self.element)
    }

    /// The nearest value of a floating-point type.
    pub fn round(self, number: f64) -> f64 {
        match self.element {
            F32 => (number as f32).into(),
            _ => number,
        }
    }

    /// The value of a floating-point type that is `ulps` above another.
    pub fn step(self, number: f64, ulps: i32) -> f64 {
        (0..ulps.abs()).fold(number, |number, _| match (self.element, ulps > 0) {
            (F32, true) => (number as f32).next_up().into(),
            (F32, false) => (number as f32).next_down().into(),
            (_, true) => number.next_up(),
            (_, false) => number.next_down(),
        })
    }

    pub fn least_normal(self) -> f64 {
        match self.element {
            F32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        }
    }

    /// One of the values at which arithmetic goes wrong. Low picks are the most telling.
    pub fn edge(self, pick: usize) -> Number {
        if !self.element.is_float() {
            let ((least, most), bits) = (self.limits(), i128::from(self.bits()));
            let root = 1 << (bits / 2);
            let edges = [0, 1, -1, most, least, 2, most - 1, least + 1];
            let others = [most / 2 + 1, bits, bits - 1, root, root + 1, -2, 7, 255];
            let all = [edges, others].concat();
            return self.wrap(all[pick % all.len()]);
        }
        let (infinity, normal) = (f64::INFINITY, self.least_normal());
        let (most, tiny) = (self.step(infinity, -1), self.step(0.0, 1));
        let edges = [0.0, 1.0, -1.0, f64::NAN, infinity, most, -0.0, -infinity];
        let small = [normal / 4.0, -tiny, normal, 0.5, -2.5, 0.1, 255.5, -129.0];
        let [int, long] = [31, 63].map(|bits| 2f64.powi(bits));
        let large = [int, -int, 2.0 * int, long, -long, 1e30, -most, 16777217.0];
        let all = [edges, small, large].concat();
        Number::Float(self.round(all[pick % all.len()]))
    }

    /// A small value, on which most operations are defined.
    pub fn ordinary(self, random: &mut fastrand::Rng) -> Number {
        match self.element.is_float() {
            true => Number::Float(self.round(f64::from(random.i32(-30..90)) / 30.0)),
            false if self.element.is_signed() => self.wrap(random.i128(-40..100)),
            false => self.wrap(random.i128(0..140)),
        }
    }

    /// Any bits at all.
    pub fn arbitrary(self, random: &mut fastrand::Rng) -> Number {
        Number::from_bits(random.u64(..), self.element)
    }

    /// A finite number as source text.
    pub fn literal(self, number: Number) -> String {
        match number {
            Number::Int(n) if n == i64::MIN.into() => "LONG_MIN".into(),
            Number::Int(n) if n > i64::MAX.into() => format!("{n}UL"),
            Number::Int(n) => n.to_string(),
            Number::Float(x) if self.element == F32 => format!("{:?}f", x as f32),
            Number::Float(x) => format!("{x:?}"),
        }
    }
}

/// The compiler options of a source, and the liberties that they give the compiler.
#[derive(Debug, PartialEq)]
pub struct Mode {
    /// What the source is called.
    pub name: &'static str,
    pub options: &'static [&'static str],
    pub assumes_finite: bool,
    pub ignores_zero_sign: bool,
    pub flushes_denormals: bool,
    /// Any product may go unrounded into a sum.
    pub contracts: bool,
    /// Operations may be reassociated, and the math functions are coarse.
    pub is_relaxed: bool,
}

const STRICT: Mode = Mode {
    name: "strict",
    options: &[],
    assumes_finite: false,
    ignores_zero_sign: false,
    flushes_denormals: false,
    contracts: false,
    is_relaxed: false,
};

/// In the order in which plans list their sources. Strict and loose ones alternate, so that a fact
/// shows whether it leaks to later sources or to earlier ones.
pub static MODES: [Mode; 6] = [
    Mode {
        name: "fast",
        options: &["-cl-fast-relaxed-math"],
        assumes_finite: true,
        ignores_zero_sign: true,
        flushes_denormals: true,
        contracts: true,
        is_relaxed: true,
    },
    STRICT,
    Mode {
        name: "finite",
        options: &["-cl-finite-math-only"],
        assumes_finite: true,
        ..STRICT
    },
    Mode {
        name: "mad",
        options: &["-cl-mad-enable"],
        contracts: true,
        ..STRICT
    },
    Mode {
        name: "zeros",
        options: &["-cl-no-signed-zeros"],
        ignores_zero_sign: true,
        ..STRICT
    },
    Mode {
        name: "flush",
        options: &["-cl-denorms-are-zero"],
        flushes_denormals: true,
        ..STRICT
    },
];
