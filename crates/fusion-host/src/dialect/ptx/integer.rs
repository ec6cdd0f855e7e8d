//! PTX's arithmetic on integers.

use crate::library;
use crate::table::find;
use crate::term::Term;

pub(super) fn apply<'a>(words: &[&str], args: &[Term<'a>]) -> Option<Term<'a>> {
    let (call, bits) = (args.first()?.call, args[0].width());
    if args[0].lane_count() > 1 {
        let lane = |index| {
            apply(
                words,
                &args.iter().map(|it| it.lane(index)).collect::<Vec<_>>(),
            )
        };
        return Some(call.vector([lane(0)?, lane(1)?]));
    }
    let (operation, variant) = match *words {
        [operation, _] => (operation, ""),
        ["prmt", _, mode] => ("prmt", mode),
        [operation, _, "relu"] => (operation, "relu"),
        [operation, variant, _] => (operation, variant),
        ["shf", direction, "wrap" | "clamp", _] => ("shf", direction),
        _ => return None,
    };
    let too_far = |count: Term<'a>| count.int(32).signed(false).at_least(u64::from(bits));
    Some(match (operation, variant, args) {
        ("add", "", &[x, y]) => x + y,
        ("sub", "", &[x, y]) => x - y,
        ("add" | "sub", "sat", _) => library::apply(call, &format!("{operation}_sat"), args)?,
        ("mul", "lo", &[x, y]) => x * y,
        ("mul", "wide", &[x, y]) => x.int(2 * bits) * y,
        ("mad", "lo", &[x, y, z]) => x * y + z,
        ("mad", "wide", &[x, y, z]) => x.int(2 * bits) * y + z,
        ("mul24", _, &[x, y]) => product_of_24(variant, x, y),
        ("mad24", _, &[x, y, z]) => product_of_24(variant, x, y) + z,
        ("min", "relu", &[x, y]) => x.min(y).max(0),
        ("max", "relu", &[x, y]) => x.max(y).max(0),
        ("cnot", "", &[x]) => x.number(0).unless(x.is(0), 1),
        ("mul" | "mad", "hi", _) => library::apply(call, &format!("{operation}_hi"), args)?,
        ("div" | "rem", "", &[x, y]) => {
            // LLVM folds these edges to poison where both operands are constants.
            let negates = y.below(0) & y.is(-1);
            let safe = y.unless(y.is(0) | negates, 1);
            let result = match operation {
                "div" => (x / safe).unless(negates, -x),
                _ => x % safe,
            };
            result.unless(y.is(0), -1)
        }
        ("and", "", &[x, y]) => x & y,
        ("or", "", &[x, y]) => x | y,
        ("xor", "", &[x, y]) => x ^ y,
        ("not", "", &[x]) => !x,
        ("neg", "", &[x]) => -x,
        ("shl", "", &[x, count]) => (x << count).unless(too_far(count), 0),
        ("shr", "", &[x, count]) => {
            (x >> count).unless(too_far(count), x >> u64::from(bits - 1) >> 1)
        }
        ("shf", _, &[low, high, count]) => {
            let count = if words.contains(&"clamp") {
                count.min(32)
            } else {
                count & 31
            };
            let both = (high.int(64) << 32) | low;
            (if variant == "l" {
                (both << count) >> 32
            } else {
                both >> count
            })
            .int(32)
        }
        ("bfe", "", &[x, start, length]) => library::bit_field(x, start & 255, length & 255),
        ("bfi", "", &[new, old, start, length]) => {
            let field = ones_between(start & 255, (start & 255) + (length & 255), bits);
            old ^ ((old ^ (new << (start & u64::from(bits - 1)))) & field)
        }
        ("bmsk", _, &[start, length]) => {
            let [start, length] = [start, length].map(|it| {
                if variant == "wrap" {
                    it & 31
                } else {
                    it.min(32)
                }
            });
            ones_between(start, start + length, 32)
        }
        ("szext", _, &[x, length]) => {
            let length = if variant == "wrap" {
                length & 31
            } else {
                length
            };
            library::bit_field(x, length.number(0), length)
        }
        ("bfind", _, &[x]) => {
            let x = x.unless(x.below(0), !x);
            let zeros = library::apply(call, "clz", &[x])?.int(32);
            let place = if variant == "shiftamt" {
                zeros
            } else {
                -zeros + u64::from(bits - 1)
            };
            place.unless(x.is(0), -1)
        }
        ("prmt", mode, &[low, high, which]) if !mode.is_empty() => {
            // The selectors for the four values of `which`, from the last to the first.
            const MODES: &[(&str, u64)] = &[
                ("f4e", 0x6543_5432_4321_3210),
                ("b4e", 0x0123_7012_6701_5670),
                ("rc8", 0x3333_2222_1111_0000),
                ("ecl", 0x3333_3222_3211_3210),
                ("ecr", 0x3210_2210_1110_0000),
                ("rc16", 0x3232_1010_3232_1010),
            ];
            permute(
                low,
                high,
                (call.int(64, find(MODES, mode)?) >> ((which & 3) * 16)).int(32),
            )
        }
        ("prmt", "", &[low, high, selector]) => permute(low, high, selector),
        ("lop3", "", &[x, y, z, table]) => {
            let pick =
                |row: u64, bit: u64, term: Term<'a>| if row >> bit & 1 == 1 { term } else { !term };
            let table = table.constant()?;
            (0..8)
                .filter(|row| table >> row & 1 == 1)
                .fold(x.number(0), |sum, row| {
                    sum | (pick(row, 2, x) & pick(row, 1, y) & pick(row, 0, z))
                })
        }
        (_, "", _) => {
            const FUNCTIONS: &[(&str, &str)] = &[
                ("min", "min"),
                ("max", "max"),
                ("abs", "abs"),
                ("clz", "clz"),
                ("popc", "popcount"),
                ("brev", "bit_reverse"),
                ("sad", "sad"),
            ];
            library::apply(call, find(FUNCTIONS, operation)?, args)?
        }
        _ => return None,
    })
}

/// A number of this many bits that has ones from bit `start` to before bit `end`.
fn ones_between<'a>(start: Term<'a>, end: Term<'a>, bits: u32) -> Term<'a> {
    let power = |bit: Term<'a>| start.call.int(128, 1) << bit.min(u64::from(bits));
    (power(end) - power(start)).int(bits)
}

/// The low or the high 32 bits of the product of two numbers of 24 bits.
fn product_of_24<'a>(half: &str, x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let [x, y] = [x, y].map(|it| ((it << 8) >> 8).int(64));
    ((x * y) >> if half == "hi" { 16 } else { 0 }).int(32)
}

/// `prmt`: each nibble of the selector picks one of eight bytes, or its sign.
pub(in crate::dialect) fn permute<'a>(
    low: Term<'a>,
    high: Term<'a>,
    selector: Term<'a>,
) -> Term<'a> {
    let (call, bytes) = (
        low.call,
        (high.signed(false).int(64) << 32) | low.signed(false),
    );
    let pick = |index: u64| {
        let nibble = selector >> (4 * index);
        let byte = (bytes >> ((nibble & 7) * 8)).int(8);
        (nibble & 8).choose(byte.signed(true) >> 7, byte)
    };
    call.vector((0..4).map(pick)).bits()
}
