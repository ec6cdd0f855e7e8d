//! Element types and numbers.

/// The type of a buffer element or of a typed number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
#[non_exhaustive]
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
    /// Every type, narrow integers first. Hidden, since its own type changes with each new one.
    #[doc(hidden)]
    pub const ALL: [Self; 12] = [
        Self::I8,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::U8,
        Self::U16,
        Self::U32,
        Self::U64,
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::F64,
    ];

    /// The type with this name in a plan, in C, in OpenCL C or in NumPy, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        Some(match name.strip_suffix("_t").unwrap_or(&name) {
            "char" | "int8" => Self::I8,
            "short" | "int16" => Self::I16,
            "int" | "int32" => Self::I32,
            "long" | "int64" => Self::I64,
            "uchar" | "unsigned char" | "uint8" => Self::U8,
            "ushort" | "unsigned short" | "uint16" => Self::U16,
            "uint" | "unsigned" | "unsigned int" | "uint32" => Self::U32,
            "ulong" | "unsigned long" | "uint64" => Self::U64,
            "half" | "float16" => Self::F16,
            "bfloat16" => Self::Bf16,
            "float" | "float32" => Self::F32,
            "double" | "float64" => Self::F64,
            _ => return Self::ALL.into_iter().find(|ty| ty.name() == name),
        })
    }

    /// The values of an integer type.
    pub(crate) fn integers(self) -> std::ops::Range<i128> {
        let span = 1i128 << (self.size() * 8);
        let low = if self.is_signed() { -span / 2 } else { 0 };
        low..low + span
    }

    /// The bits of the nearest value of a floating-point type.
    pub(crate) fn round(self, x: f64) -> u64 {
        match self {
            Self::F16 => half::f16::from_f32(round_to_odd(x)).to_bits().into(),
            Self::Bf16 => half::bf16::from_f32(round_to_odd(x)).to_bits().into(),
            Self::F32 => (x as f32).to_bits().into(),
            _ => x.to_bits(),
        }
    }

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

/// Narrows so that a second rounding gives what a single one would have. `half`'s own conversion
/// from `f64` rounds twice, and differently from one processor to the next.
fn round_to_odd(x: f64) -> f32 {
    let near = x as f32;
    if f64::from(near) == x || !near.is_finite() {
        return near;
    }
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > x.abs());
    f32::from_bits(toward_zero | 1)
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
            let bits = match self {
                Self::Int(n) if ty == ElementType::F32 => (n as f32).to_bits().into(),
                _ => ty.round(self.to_f64()),
            };
            let overflowed =
                self.to_f64().is_finite() && Self::from_bits(bits, ty).to_f64().is_infinite();
            return (!overflowed).then_some(bits);
        }
        let n = self.to_integer()?;
        ty.integers()
            .contains(&n)
            .then(|| n as u64 & (u64::MAX >> (64 - ty.size() * 8)))
    }

    /// The number that the low bits of `bits` are as a `ty`.
    pub fn from_bits(bits: u64, ty: ElementType) -> Self {
        let unused = 64 - ty.size() * 8;
        match ty {
            ElementType::F16 => Self::Float(half::f16::from_bits(bits as u16).into()),
            ElementType::Bf16 => Self::Float(half::bf16::from_bits(bits as u16).into()),
            ElementType::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            ElementType::F64 => Self::Float(f64::from_bits(bits)),
            _ if ty.is_signed() => Self::Int((((bits << unused) as i64) >> unused).into()),
            _ => Self::Int(((bits << unused) >> unused).into()),
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(n) => n as f64,
            Self::Float(x) => x,
        }
    }

    /// The number, if it is whole.
    pub fn to_integer(self) -> Option<i128> {
        match self {
            Self::Int(n) => Some(n),
            Self::Float(x) => (x.fract() == 0.0 && x.abs() < 1e38).then_some(x as i128),
        }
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

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self { number, ty: None }
    }
}

macro_rules! typed_values {
    ($($rust:ty => $variant:ident $ty:ident),*) => {$(
        impl From<$rust> for Value {
            fn from(number: $rust) -> Self {
                Self {
                    number: Number::$variant(number.into()),
                    ty: Some(ElementType::$ty),
                }
            }
        }
    )*};
}

typed_values! {
    i8 => Int I8, i16 => Int I16, i32 => Int I32, i64 => Int I64,
    u8 => Int U8, u16 => Int U16, u32 => Int U32, u64 => Int U64,
    half::f16 => Float F16, half::bf16 => Float Bf16, f32 => Float F32, f64 => Float F64
}
