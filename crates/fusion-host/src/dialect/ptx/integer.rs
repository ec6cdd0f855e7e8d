//! PTX's arithmetic on integers.

use crate::library;
use crate::table::find;
use crate::term::Term;

pub(super) fn apply<'a>(words: &[&str], args: &[Term<'a>]) -> Option<Term<'a>> {
    let (call, bits) = (args.first()?.call, args[0].width());
    let (operation, variant) = match words {
        [operation, _] => (*operation, ""),
        [operation, variant, _] => (*operation, *variant),
        ["shf", direction, "wrap", _] => ("shf", *direction),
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
        ("mul" | "mad", "hi", _) => library::apply(call, &format!("{operation}_hi"), args)?,
        ("div", "", &[x, y]) => x / y,
        ("rem", "", &[x, y]) => x % y,
        ("and", "", &[x, y]) => x & y,
        ("or", "", &[x, y]) => x | y,
        ("xor", "", &[x, y]) => x ^ y,
        ("not", "", &[x]) => !x,
        ("neg", "", &[x]) => -x,
        ("shl", "", &[x, count]) => (x << count).unless(too_far(count), 0),
        ("shr", "", &[x, count]) => {
            (x >> count).unless(too_far(count), x >> u64::from(bits - 1) >> 1)
        }
        ("shf", "l", &[low, high, count]) => high.int_intrinsic("llvm.fshl", &[low, count]),
        ("shf", "r", &[low, high, count]) => high.int_intrinsic("llvm.fshr", &[low, count]),
        ("bfe", "", &[x, start, length]) => library::bit_field(x, start & 255, length & 255),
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
