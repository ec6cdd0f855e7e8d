//! Conversions that saturate, and rounding in a stated direction.

use fusion_llvm::Type;

use crate::table::find;
use crate::term::Term;

/// Where an inexact result goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

impl Rounding {
    /// The mode among the words of a name, as OpenCL, CUDA or PTX spell it.
    pub fn in_name(name: &str) -> Option<Self> {
        use Rounding::{Down, Nearest, Up, Zero};
        #[rustfmt::skip]
        const WORDS: &[(&str, Rounding)] = &[
            ("rte", Nearest), ("rn", Nearest), ("rni", Nearest), ("rtz", Zero), ("rz", Zero), ("rzi", Zero),
            ("rtp", Up), ("ru", Up), ("rp", Up), ("rpi", Up), ("rtn", Down), ("rd", Down), ("rm", Down), ("rmi", Down),
        ];
        name.split(['_', '.']).find_map(|word| find(WORDS, word))
    }

    /// Rounds to a whole number of the same type.
    pub fn whole(self, x: Term<'_>) -> Term<'_> {
        let intrinsic = match self {
            Self::Nearest => "llvm.roundeven",
            Self::Zero => "llvm.trunc",
            Self::Up => "llvm.ceil",
            Self::Down => "llvm.floor",
        };
        x.at_least_float()
            .float_intrinsic(intrinsic, &[])
            .to(x.ty())
    }
}

/// Converts a scalar to `ty`, which is `signed` or not. A float always saturates, as on GPUs.
pub(crate) fn convert<'a>(
    x: Term<'a>,
    ty: Type<'a>,
    signed: bool,
    saturate: bool,
    rounding: Option<Rounding>,
) -> Term<'a> {
    match (x.is_float(), ty.int_bits()) {
        (true, Some(_)) => rounding
            .map_or(x, |rounding| rounding.whole(x))
            .signed(signed)
            .to(ty),
        (false, Some(bits @ ..=64)) if saturate => {
            let (most, own) = (
                u64::MAX >> (64 - bits + u32::from(signed)).min(63),
                x.width(),
            );
            let mut x = x;
            if x.is_signed && (!signed || bits < own) {
                x = x.max(if signed { !most } else { 0 });
            }
            if bits - u32::from(signed) < own - u32::from(x.is_signed) {
                x = x.min(x.call.int(64, most));
            }
            x.to(ty).signed(signed)
        }
        (_, Some(_)) => x.to(ty).signed(signed),
        (_, None) => to_float(x, ty, rounding.unwrap_or(Rounding::Nearest)),
    }
}

/// Rounds each lane to a `bfloat`, held in an integer.
pub(crate) fn to_bfloat_bits(x: Term<'_>) -> Term<'_> {
    x.map(|lane| lane.to(x.call.ir().bfloat()).bits())
}

pub(crate) fn from_bfloat_bits(x: Term<'_>) -> Term<'_> {
    x.map(|lane| lane.bits_as(x.call.ir().bfloat()))
}

/// Rounds to nearest, and then steps to the neighbour if that went the wrong way.
fn to_float<'a>(x: Term<'a>, ty: Type<'a>, rounding: Rounding) -> Term<'a> {
    let near = x.to(ty);
    if rounding == Rounding::Nearest {
        return near;
    }
    let magnitude = |x: Term<'a>| x.abs().signed(false);
    let (exact, back) = (magnitude(x), magnitude(near).to(x.ty()));
    let mut too_big = back.above(exact);
    if !x.is_float() {
        // On the way back, this saturated.
        too_big = too_big
            | magnitude(near)
                .double()
                .at_least(2f64.powi(x.width() as i32));
    }
    let away = match rounding {
        Rounding::Up => !near.sign_bit(),
        Rounding::Down => near.sign_bit(),
        _ => x.call.int(1, 0),
    };
    (near.bits() + (away & back.below(exact)) - (!away & too_big)).bits_as(ty)
}

/// `add`, `sub`, `mul`, `div`, `fma`, `rcp` or `sqrt`, rounded once. Of `double`s, only sums
/// round in other directions than to nearest.
pub(crate) fn rounded_operation<'a>(
    name: &str,
    args: &[Term<'a>],
    rounding: Rounding,
) -> Option<Term<'a>> {
    let (first, nearest) = (*args.first()?, rounding == Rounding::Nearest);
    if !nearest && first.width() == 64 {
        return match (name, args) {
            ("add", &[x, y]) => Some(directed_sum(x, y, rounding)),
            ("sub", &[x, y]) => Some(directed_sum(x, -y, rounding)),
            _ => None,
        };
    }
    let add = |x: Term<'a>, y: Term<'a>| match rounding {
        Rounding::Nearest => x + y,
        // Rounding down is the one mode in which x - x is -0.
        Rounding::Down => -sticky_sum(-x, -y),
        _ => sticky_sum(x, y),
    };
    let args: Vec<_> = args
        .iter()
        .map(|&arg| if nearest { arg } else { arg.double() })
        .collect();
    let result = match (name, &args[..]) {
        ("add", &[x, y]) => add(x, y),
        ("sub", &[x, y]) => add(x, -y),
        ("mul", &[x, y]) => x * y,
        ("div", &[x, y]) => x / y,
        ("fma", &[x, y, z]) if nearest => x.fma(y, z),
        ("fma", &[x, y, z]) => add(x * y, z),
        ("rcp", &[x]) => x.number(1.0) / x,
        ("sqrt", &[x]) => x.sqrt(),
        _ => return None,
    };
    Some(to_float(result, first.ty(), rounding))
}

/// The nearest sum, and what the exact one has more.
fn two_sum<'a>(x: Term<'a>, y: Term<'a>) -> (Term<'a>, Term<'a>) {
    let sum = x + y;
    let from_y = sum - x;
    (sum, (x - (sum - from_y)) + (y - from_y))
}

fn directed_sum<'a>(x: Term<'a>, y: Term<'a>, rounding: Rounding) -> Term<'a> {
    if rounding == Rounding::Down {
        return -directed_sum(-x, -y, Rounding::Up);
    }
    let (sum, error) = two_sum(x, y);
    let overflows = sum.is_infinite() & !x.is_infinite() & !y.is_infinite();
    let outward = error.unless(sum.sign_bit(), -error);
    let away = !sum.sign_bit() & u64::from(rounding == Rounding::Up);
    (sum.bits() + (away & outward.above(0.0)) - (!away & (outward.below(0.0) | overflows)))
        .bits_as(sum.ty())
}

/// A sum whose last bit is odd if it is inexact, so that rounding it again does no harm.
fn sticky_sum<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (sum, error) = two_sum(x, y);
    let odd = ((sum.bits() - (error.sign_bit() ^ sum.sign_bit())) | 1).bits_as(sum.ty());
    sum.unless(error.abs().above(0.0), odd)
}
