//! The bytes that a buffer starts with.
//!
//! Random contents are part of the format: element `i` comes from output `i` of SplitMix64, seeded
//! with the FNV-1a hash of the buffer's name. Both are spelled out here because no release of a
//! dependency may change them.

use crate::error::Result;
use crate::{Buffer, ElementType, Error, Init, Number, validate};

impl Buffer {
    /// The contents before the first step, little-endian and row-major.
    pub fn initial_bytes(&self) -> Result<Vec<u8>> {
        validate::contents(self)?;
        let ty = self.ty;
        match &self.init {
            Init::File(path) => self.read_npy(path),
            Init::Constant(number) => {
                let element = validate::bits(*number, ty)?.to_le_bytes();
                let mut bytes = self.allocate()?;
                bytes.extend(&element[..ty.size() as usize]);
                let size = self.bytes() as usize;
                while bytes.len() < size {
                    bytes.extend_from_within(..bytes.len().min(size - bytes.len()));
                }
                Ok(bytes)
            }
            Init::Undefined => self.generate(|_| 0),
            Init::Iota if ty.is_float() => self.generate(|index| ty.round(index as f64)),
            Init::Iota => self.generate(|index| index),
            Init::Random(range) => {
                let (bounds, seed) = (Bounds::new(ty, *range)?, fnv1a(&self.name));
                self.generate(|index| bounds.pick(ty, split_mix(seed, index)))
            }
        }
    }

    /// An empty vector with room for the contents, or an error where `Vec` would abort.
    pub(crate) fn allocate(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let size = usize::try_from(self.bytes()).unwrap_or(usize::MAX);
        bytes.try_reserve_exact(size).map_err(|_| {
            Error::limit(format!(
                "no memory for the {} bytes of buffer `{}`",
                self.bytes(),
                self.name
            ))
        })?;
        Ok(bytes)
    }

    fn generate(&self, bits: impl Fn(u64) -> u64) -> Result<Vec<u8>> {
        fn extend<const SIZE: usize>(bytes: &mut Vec<u8>, count: u64, bits: impl Fn(u64) -> u64) {
            for index in 0..count {
                bytes.extend_from_slice(&bits(index).to_le_bytes()[..SIZE]);
            }
        }
        let mut bytes = self.allocate()?;
        match self.ty.size() {
            1 => extend::<1>(&mut bytes, self.elements(), bits),
            2 => extend::<2>(&mut bytes, self.elements(), bits),
            4 => extend::<4>(&mut bytes, self.elements(), bits),
            _ => extend::<8>(&mut bytes, self.elements(), bits),
        }
        Ok(bytes)
    }
}

/// The values that a random element may take.
pub(crate) enum Bounds {
    Integer {
        low: i128,
        count: u128,
    },
    /// `first` and `last` are the ends of `low..high` among the values of the buffer's type.
    Float {
        low: f64,
        high: f64,
        first: f64,
        last: f64,
    },
}

impl Bounds {
    pub(crate) fn new(ty: ElementType, range: Option<(Number, Number)>) -> Result<Self> {
        let default_high = Number::Int(if ty.is_float() { 1 } else { 100 });
        let (low, high) = range.unwrap_or((Number::Int(0), default_high));
        let empty = || {
            Error::invalid(format!("no {ty} lies in the range from {low} up to {high}"))
                .with_help("write `range = [low, high]`; `high` itself is excluded")
        };
        let unsuited = || {
            Error::invalid(format!(
                "{ty} cannot hold the range from {low} up to {high}"
            ))
        };
        if !ty.is_float() {
            let (low, high) = low
                .to_integer()
                .zip(high.to_integer())
                .ok_or_else(unsuited)?;
            return if low >= high {
                Err(empty())
            } else if low < ty.integers().start || high > ty.integers().end {
                Err(unsuited())
            } else {
                Ok(Self::Integer {
                    low,
                    count: high.abs_diff(low),
                })
            };
        }
        let (low, high) = (low.to_f64(), high.to_f64());
        let (mut first, mut last) = (value(ty, ty.round(low)), value(ty, ty.round(high)));
        if !(first.is_finite() && last.is_finite()) {
            return Err(unsuited());
        }
        if first < low {
            first = next_up(ty, first);
        }
        if last >= high {
            last = -next_up(ty, -last);
        }
        if first > last {
            return Err(empty());
        }
        Ok(Self::Float {
            low,
            high,
            first,
            last,
        })
    }

    /// The bits of the element that 64 random bits choose.
    fn pick(&self, ty: ElementType, random: u64) -> u64 {
        match *self {
            Self::Integer { low, count } => {
                (low + ((u128::from(random) * count) >> 64) as i128) as u64
            }
            Self::Float {
                low,
                high,
                first,
                last,
            } => {
                let unit = (random >> 11) as f64 / (1u64 << 53) as f64;
                ty.round((low * (1.0 - unit) + high * unit).clamp(first, last))
            }
        }
    }
}

fn value(ty: ElementType, bits: u64) -> f64 {
    Number::from_bits(bits, ty).to_f64()
}

/// The least value of `ty` above `x`, which is a finite value of `ty`.
fn next_up(ty: ElementType, x: f64) -> f64 {
    let magnitude = ty.round(x.abs());
    if x < 0.0 {
        -value(ty, magnitude - 1)
    } else {
        value(ty, magnitude + 1)
    }
}

fn fnv1a(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

fn split_mix(seed: u64, index: u64) -> u64 {
    let z = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
