//! The functions that all dialects share, under their OpenCL C names.

mod convert;
mod elementary;
mod integer;
mod math;
mod native;
mod vector;

pub(crate) use convert::{Rounding, convert, from_bfloat_bits, rounded_operation, to_bfloat_bits};
pub(crate) use integer::{bit_field, packed_dot};
pub(crate) use native::imports;

use crate::table::find;
use crate::term::{Call, Term};

/// A function of up to three scalars.
type Formula = for<'a> fn(Term<'a>, Term<'a>, Term<'a>) -> Term<'a>;

impl<'a> Call<'a> {
    /// The OpenCL C function of this name, such as `exp` or `popcount`, on the call's arguments.
    pub fn library(&'a self, name: &str) -> Option<Term<'a>> {
        apply(self, name, &self.args())
    }
}

/// Applies the function of this name to scalars or vectors. Integers carry their signedness.
pub(crate) fn apply<'a>(call: &'a Call<'a>, name: &str, args: &[Term<'a>]) -> Option<Term<'a>> {
    let name = ["native_", "half_", "fast_"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name);
    let first = *args.first()?;
    if let Some(result) = vector::apply(call, name, args) {
        return Some(result);
    }
    if let Some([result, second]) = pair(call, name, args) {
        args.last()?.store(second);
        return Some(result);
    }
    if let Some(formula) = find(vector::SELECTIONS, name) {
        return Some(lanewise(args, |[x, y, z]| formula(x, y, z)));
    }
    if !first.is_float() {
        let formula = find(integer::FUNCTIONS, name)?;
        return Some(lanewise(args, |[x, y, z]| formula(x, y, z)));
    }
    if let Some(formula) = find(math::RELATIONS, name) {
        // True is -1 in a vector.
        return Some(lanewise(args, |[x, y, z]| formula(x, y, z)).signed(first.lane_count() > 1));
    }
    if let Some(formula) = find(math::ON_BITS, name) {
        return Some(lanewise(args, |[x, y, z]| formula(x, y, z)));
    }
    let inline = find(elementary::FUNCTIONS, name).filter(|_| first.lane(0).width() < 64);
    if let Some(formula) = inline.or(find(math::IN_DOUBLE, name)) {
        return Some(lanewise(args, |[x, y, z]| {
            narrow(formula(x.double(), as_double(y), as_double(z)), x)
        }));
    }
    if let Some(formula) = find(math::FUNCTIONS, name) {
        return Some(lanewise(args, |[x, y, z]| {
            narrow(formula(x.at_least_float(), y, z), x)
        }));
    }
    native::has(name).then(|| {
        lanewise(args, |[x, y, _]| {
            native::call(name, x, as_double(y)).to(x.ty())
        })
    })
}

/// A function with two results, of which OpenCL C gives the second through a pointer.
pub(crate) fn pair<'a>(call: &'a Call<'a>, name: &str, args: &[Term<'a>]) -> Option<[Term<'a>; 2]> {
    let (first, second) = find(math::PAIRS, name)?;
    let values = &args[..if name == "remquo" { 2 } else { 1 }.min(args.len())];
    Some([apply(call, first, values)?, apply(call, second, values)?])
}

/// Integers that go with a floating-point argument, as in `pown`, are signed.
fn as_double(term: Term<'_>) -> Term<'_> {
    term.signed(true).double()
}

/// Rounds a result that was computed in a wider type than its argument's.
fn narrow<'a>(result: Term<'a>, argument: Term<'a>) -> Term<'a> {
    if result.is_float() {
        result.to(argument.ty())
    } else {
        result
    }
}

/// Applies `formula` to each lane. A missing argument repeats the first.
fn lanewise<'a>(args: &[Term<'a>], formula: impl Fn([Term<'a>; 3]) -> Term<'a>) -> Term<'a> {
    let lanes = args.iter().map(|arg| arg.lane_count()).max().unwrap_or(1);
    args[0].call.vector(
        (0..lanes).map(|lane| {
            formula([0, 1, 2].map(|index| args.get(index).unwrap_or(&args[0]).lane(lane)))
        }),
    )
}
