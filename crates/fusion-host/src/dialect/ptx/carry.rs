//! PTX's sums that take or leave a carry, from which wide integers are built.

use crate::library;
use crate::term::Term;

/// Whether an instruction with these words takes or leaves a carry.
pub(super) fn is_used(words: &[&str]) -> bool {
    ["addc", "subc", "madc"].contains(&words[0]) || words.contains(&"cc")
}

/// The result, and the carry out. `carry` is what an earlier instruction has left. As on the
/// hardware, a difference leaves it set where nothing was borrowed.
pub(super) fn apply<'a>(
    words: &[&str],
    args: &[Term<'a>],
    carry: Option<Term<'a>>,
) -> Option<(Term<'a>, Term<'a>)> {
    let call = args.first().filter(|it| !it.is_float())?.call;
    let (operation, carry) = match words[0].strip_suffix('c') {
        Some(operation) => (operation, carry?),
        None => (words[0], call.int(1, u64::from(words[0] == "sub"))),
    };
    let half = words[1..].iter().find(|it| **it != "cc")?;
    let (x, y) = match (operation, *half, args) {
        ("add" | "sub", _, &[x, y]) => (x, y),
        ("mad", "lo", &[x, y, z]) => (x * y, z),
        ("mad", "hi", &[x, y, z]) => (library::apply(call, "mul_hi", &[x, y])?, z),
        _ => return None,
    };
    let x = x.signed(false);
    Some(if operation == "sub" {
        (x - y - !carry, x.above(y) | (x.is(y) & carry))
    } else {
        let sum = x + y + carry;
        (sum, sum.below(x) | (sum.is(x) & carry))
    })
}
