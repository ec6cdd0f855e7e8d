//! OpenCL C's builtin functions, which all targets share.
//!
//! A target also uses this for its own twins of them, by giving such a call the [`Builtin`] of
//! the same meaning.

mod arithmetic;
mod atomic;
mod copy;
mod edges;
mod effect;
mod group;
mod index;
mod math;
mod rounding;
mod spaces;
mod vector;

use fusion_llvm::{Function, Module, Value};

pub use atomic::{Atomic, Scopes};
pub use copy::{lower_copies, raise_copies};
pub use effect::subgroup_query;
pub use group::{Lanes, lower_group_functions};
pub use math::{
    Precision, c_function, link_math, respell_math, symbol, symbol_for_lane, widen_halves,
};
pub use spaces::{asked_space, lower_space_casts};

use crate::backend::replace_call;
use crate::{Error, NdRange};

/// What clang calls for the value of a sampler that is declared with its flags.
const SAMPLER: &str = "__translate_sampler_initializer";

/// Which of OpenCL C's functions a call is. Its types are those of the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Builtin {
    /// The name in OpenCL C, such as `atomic_max`.
    pub name: String,
    /// Whether the first argument, or what it points at, is of a signed integer type.
    pub signed: bool,
}

impl Builtin {
    /// The function with this name.
    pub fn new(name: &str, signed: bool) -> Self {
        Self {
            name: name.to_owned(),
            signed,
        }
    }

    /// The name and signedness in a mangled symbol, whether or not OpenCL C has such a function.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        if symbol == "printf" || symbol == SAMPLER {
            return Some(Self::new(symbol, false));
        }
        let (name, parameters) = split_mangled(symbol)?;
        Some(Self::new(name, first_is_signed(parameters)))
    }

    /// Rewrites a call of this function as neutral calls and plain instructions, where that is exact.
    pub fn raise<'ctx>(&self, module: &Module<'ctx>, call: Value<'ctx>, scopes: &Scopes) {
        let builder = &module.build_before(call);
        let raised = index::raise(builder, call, &self.name, scopes)
            .or_else(|| arithmetic::raise(builder, call, self))
            .or_else(|| vector::raise(builder, call, &self.name))
            .or_else(|| atomic::raise(builder, call, self, scopes));
        if let Some(value) = raised {
            replace_call(call, value);
        }
    }
}

/// The symbol that a call calls, if that has no body.
pub fn declared_symbol(call: Value) -> Option<String> {
    let callee = call.callee()?;
    (callee.is_declaration() && callee.ty() == call.called_type()).then(|| callee.name())
}

/// The name and the parameter types in the Itanium symbol of a function outside any namespace.
pub fn split_mangled(symbol: &str) -> Option<(&str, &str)> {
    split_counted(symbol.strip_prefix("_Z")?)
}

/// Splits after a name that has its length in front.
fn split_counted(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

fn first_is_signed(mut types: &str) -> bool {
    loop {
        // Pointers, qualifiers, address spaces and vector lengths come before the scalar type.
        let inner = (types.strip_prefix(['P', 'K', 'V', 'r']))
            .or_else(|| Some(split_counted(types.strip_prefix('U')?)?.1))
            .or_else(|| Some(types.strip_prefix("Dv")?.split_once('_')?.1));
        match inner {
            Some(inner) => types = inner,
            None => return types.starts_with(['a', 'c', 's', 'i', 'l', 'x']),
        }
    }
}

const SUBGROUP_SIZE: &str = "intel_reqd_sub_group_size";

/// The group size in a kernel's metadata.
pub fn group_size(kernel: Function) -> Option<[u64; 3]> {
    let sizes = kernel.value().metadata("reqd_work_group_size")?.items()?;
    let size = |index: usize| sizes.get(index).and_then(|size| size.as_unsigned());
    Some([0, 1, 2].map(|index| size(index).unwrap_or(1)))
}

/// The sub-group size in a kernel's metadata.
pub fn subgroup_size(kernel: Function) -> Option<u32> {
    let sizes = kernel.value().metadata(SUBGROUP_SIZE)?.items()?;
    sizes.first()?.as_unsigned()?.try_into().ok()
}

/// States a kernel's group and sub-group sizes in its metadata, as far as they are fixed.
pub fn state_sizes(kernel: Function, range: &NdRange, subgroup: Option<u32>) -> Result<(), Error> {
    let ir = kernel.ir();
    let state = |key, sizes: &[u32]| {
        let node = ir.metadata_node(sizes.iter().map(|&size| ir.i32(size).to_metadata()));
        kernel.value().set_metadata(key, Some(node));
    };
    if let Some(local) = range.local() {
        let sizes: Result<Vec<_>, _> = local.into_iter().map(u32::try_from).collect();
        let sizes = sizes.map_err(|_| Error::BadInput(format!("no device can run {range}")))?;
        state("reqd_work_group_size", &sizes);
    }
    if let Some(size) = subgroup {
        state(SUBGROUP_SIZE, &[size]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_gives_its_name_and_signedness() {
        for (symbol, name, signed) in [
            ("_Z3minii", "min", true),
            ("_Z3maxDv16_hS_", "max", false),
            ("_Z5clampDv4_ccc", "clamp", true),
            ("_Z10atomic_maxPU3AS1Vjj", "atomic_max", false),
            (
                "_Z16atomic_fetch_minPU3AS4VU7_Atomicll",
                "atomic_fetch_min",
                true,
            ),
            ("_Z12get_work_dimv", "get_work_dim", false),
        ] {
            assert_eq!(
                Builtin::from_symbol(symbol),
                Some(Builtin::new(name, signed))
            );
        }
    }

    #[test]
    fn other_symbols_are_no_builtins() {
        for symbol in [
            "min",
            "_Z",
            "_Z9min",
            "_ZN3std3minEii",
            "_Z1é",
            "_Z99999999999999999999a",
        ] {
            assert_eq!(Builtin::from_symbol(symbol), None, "{symbol}");
        }
    }
}
