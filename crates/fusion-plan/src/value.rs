//! Element types and numbers.

/// The type of a buffer element or of a typed number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum ElementType {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl ElementType {
    /// The size of one element in bytes.
    pub fn size(self) -> u64 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The name a plan uses, such as `f32`.
    pub fn name(self) -> &'static str {
        match self {
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }
}

impl std::fmt::Display for ElementType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// A number as a plan writes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Wide enough for both `i64` and `u64`.
    Int(i128),
    /// Rounded to its final type once, when that is known.
    Float(f64),
}

impl Number {
    /// The bit pattern of this number as `ty`, or `None` if `ty` cannot hold it.
    pub fn to_bits(self, ty: ElementType) -> Option<u64> {
        if ty.is_float() {
            let x = match self {
                Self::Int(n) => n as f64,
                Self::Float(x) => x,
            };
            return Some(match ty {
                ElementType::F16 => half::f16::from_f64(x).to_bits().into(),
                ElementType::Bf16 => half::bf16::from_f64(x).to_bits().into(),
                ElementType::F32 => (x as f32).to_bits().into(),
                _ => x.to_bits(),
            });
        }
        let n = match self {
            Self::Int(n) => n,
            Self::Float(x) if x.fract() == 0.0 => x as i128,
            Self::Float(_) => return None,
        };
        let span = 1i128 << (ty.size() * 8);
        let low = if ty.is_signed() { -span / 2 } else { 0 };
        (low..low + span)
            .contains(&n)
            .then(|| n.rem_euclid(span) as u64)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Int(n) => write!(f, "{n}"),
            Self::Float(x) => write!(f, "{x:?}"),
        }
    }
}

/// A number, with its type if the plan states one. Otherwise the kernel's signature decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    /// The number itself.
    pub number: Number,
    /// The stated type.
    pub ty: Option<ElementType>,
}
