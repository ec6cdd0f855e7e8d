//! PTX's sums that take or leave a carry, from which wide integers are built.

use crate::library;
use crate::term::Term;

/// Whether an instruction with these words takes or leaves a carry.
pub(super) fn is_used(words: &[&str]) -> bool {
    ["addc", "subc", "madc"].contains(&words[0]) || words.contains(&"cc")
}

/// The result, and the carry or borrow out. `carry` is what an earlier instruction has left.
pub(super) fn apply<'a>(
    words: &[&str],
    args: &[Term<'a>],
    carry: Option<Term<'a>>,
) -> Option<(Term<'a>, Term<'a>)> {
    let call = args.first().filter(|it| !it.is_float())?.call;
    let (operation, carry) = match words[0].strip_suffix('c') {
        Some(operation) => (operation, carry?),
        None => (words[0], call.int(1, 0)),
    };
    let (x, y) = match (operation, words[1], args) {
        ("add" | "sub", _, &[x, y]) => (x, y),
        ("mad", "lo", &[x, y, z]) => (x * y, z),
        ("mad", "hi", &[x, y, z]) => (library::apply(call, "mul_hi", &[x, y])?, z),
        _ => return None,
    };
    let x = x.signed(false);
    Some(if operation == "sub" {
        (x - y - carry, x.below(y) | (x.is(y) & carry))
    } else {
        let sum = x + y + carry;
        (sum, sum.below(x) | (sum.is(x) & carry))
    })
}
