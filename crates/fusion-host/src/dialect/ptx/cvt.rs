//! PTX's `cvt`, with the formats that LLVM has no type for: `tf32` and the two of eight bits.

use fusion_llvm::Type;

use super::float::{finish, flush};
use super::modifiers::has;
use crate::library::{self, Rounding};
use crate::table::find;
use crate::term::Term;

/// Converts one lane to `ty`, with the modifiers in `name`.
pub(crate) fn convert<'a>(name: &str, x: Term<'a>, ty: Type<'a>, signed: bool) -> Term<'a> {
    // Here `.ftz` is about `float` alone.
    let single = x.call.ir().float();
    let x = if x.ty() == single { flush(name, x) } else { x };
    let rounding = Rounding::in_name(name);
    let to_whole = x.is_float() && ["rni", "rzi", "rmi", "rpi"].iter().any(|it| has(name, it));
    let x = (rounding.filter(|_| to_whole)).map_or(x, |rounding| rounding.whole(x));
    let mut result = library::convert(x, ty, signed, has(name, "sat"), rounding);
    let is_tf32 = has(name, "tf32");
    if is_tf32 {
        result = to_tf32(name, result);
    }
    if has(name, "satfinite") && result.is_float() {
        let largest = result.bits() - if is_tf32 { TF32_STEP } else { 1 };
        result = result.unless(result.is_infinite(), largest.bits_as(ty));
    }
    if ty == single {
        finish(name, result)
    } else {
        finish(&name.replace(".ftz", ""), result)
    }
}

/// The lowest bit of a `float` that `tf32` keeps.
const TF32_STEP: u64 = 1 << 13;

fn to_tf32<'a>(name: &str, x: Term<'a>) -> Term<'a> {
    let bits = x.bits().signed(false);
    let bumped = match () {
        () if has(name, "rna") => bits + TF32_STEP / 2,
        () if has(name, "rn") => bits + (TF32_STEP / 2 - 1) + ((bits / TF32_STEP) & 1),
        () => bits,
    };
    (bumped.unless(x.is_nan(), i32::MAX) & !(TF32_STEP - 1)).bits_as(x.ty())
}

/// A floating-point format of eight bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fp8 {
    /// It has no infinity, and one NaN for each sign.
    E4M3,
    /// The upper half of a `half`.
    E5M2,
}

impl Fp8 {
    /// The format that a word such as `e4m3x2` packs two of.
    pub(super) fn of_pair(word: &str) -> Option<Self> {
        find(&[("e4m3x2", Self::E4M3), ("e5m2x2", Self::E5M2)], word)
    }

    /// The byte nearest to `x`. What is beyond the finite numbers becomes the last of them.
    pub(super) fn encode<'a>(self, name: &str, x: Term<'a>) -> Term<'a> {
        let (fraction_bits, least_exponent, largest): (i32, i32, f64) = match self {
            Self::E4M3 => (3, -6, 448.0),
            Self::E5M2 => (2, -14, 57344.0),
        };
        let x = x.at_least_float();
        let magnitude = x.abs().min(largest);
        let exponent = ((magnitude.bits().signed(true) >> 23) - 127).max(least_exponent);
        let scale = ((-exponent + (127 + fraction_bits)) << 23).bits_as(x.ty());
        // The leading bit of a normal number carries into the exponent's field.
        let steps = (magnitude * scale).nearest().int(32);
        let code = ((exponent - least_exponent) << fraction_bits) + steps;
        let negative = if has(name, "relu") {
            code.number(0)
        } else {
            code | 0x80
        };
        let signed = x.sign_bit().choose(negative, code);
        signed.unless(x.is_nan(), 0x7f).int(8)
    }

    /// The `half` that a byte stands for.
    pub(super) fn decode<'a>(self, name: &str, byte: Term<'a>) -> Term<'a> {
        let (half, byte) = (byte.call.ir().half(), byte.signed(false).int(16));
        let value = match self {
            Self::E5M2 => (byte << 8).bits_as(half),
            Self::E4M3 => {
                // The same fields in a `half`, whose exponent has a bias that is larger by 8.
                let small = (((byte & 0x80) << 8) | ((byte & 0x7f) << 7)).bits_as(half);
                let value = (small.float() * 256.0).to(half);
                value.unless((byte & 0x7f).is(0x7f), f64::NAN)
            }
        };
        finish(name, value).unless(value.is_nan(), byte.number(0x7fff).bits_as(half))
    }
}

/// A conversion to or from a pair of eight-bit numbers, given the words for its two types. The
/// first of two `sources` goes to the upper lane.
pub(crate) fn convert_pair<'a>(
    name: &str,
    (to, from): (&str, &str),
    sources: &[Term<'a>],
) -> Option<Term<'a>> {
    let (call, ir) = (sources.first()?.call, sources[0].call.ir());
    let lanes: Vec<_> = match (from, sources) {
        ("f32", &[high, low]) => [low, high].map(|it| it.bits_as(ir.float())).to_vec(),
        ("f16x2", &[pair]) => pair.bits_as(ir.half().vector(2)).lanes().collect(),
        (_, &[pair]) if to == "f16x2" => {
            let (format, bytes) = (Fp8::of_pair(from)?, pair.bits_as(ir.int(8).vector(2)));
            return Some(bytes.map(|byte| format.decode(name, byte)));
        }
        _ => return None,
    };
    let format = Fp8::of_pair(to).filter(|_| has(name, "rn"))?;
    Some(
        call.vector(lanes.into_iter().map(|x| format.encode(name, x)))
            .bits()
            .signed(false),
    )
}
