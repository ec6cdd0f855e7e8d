//! The names that people use for a mangled symbol.

mod short;

use cpp_demangle::{DemangleOptions, Symbol};

pub use short::{short_name, short_names};

/// How well a name fits a symbol. Better fits come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// With all its namespaces.
    Qualified,
    /// Without some of them.
    Unqualified,
}

/// The candidates that `fit` rates best.
pub fn best_fits<T>(
    candidates: impl IntoIterator<Item = T>,
    fit: impl Fn(&T) -> Option<Fit>,
) -> Vec<T> {
    let rated = candidates
        .into_iter()
        .filter_map(|it| Some((fit(&it)?, it)));
    let mut rated: Vec<_> = rated.collect();
    let best = rated.iter().map(|(fit, _)| *fit).min();
    rated.retain(|(fit, _)| Some(*fit) == best);
    rated.into_iter().map(|(_, it)| it).collect()
}

/// The message for a kernel's name that fits none of the symbols.
pub fn no_such_kernel(wanted: &str, symbols: impl Iterator<Item = impl AsRef<str>>) -> String {
    let names: Vec<_> = symbols.map(|symbol| Name::of(symbol.as_ref())).collect();
    let spellings = names.iter().flat_map(|name| [name.bare(), &name.qualified]);
    match crate::nearest(wanted, spellings) {
        Some(nearest) => format!("there is no such kernel; did you mean `{nearest}`?"),
        None => "there is no such kernel".to_owned(),
    }
}

/// A symbol as its author wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// With namespaces and template arguments, such as `ops::scale<float>`.
    pub qualified: String,
    /// Such as `(float*, int)`. Empty where the symbol does not say.
    pub parameters: String,
}

impl Name {
    /// Demangles a symbol. One that is not mangled is its own name.
    pub fn of(symbol: &str) -> Self {
        Self::demangle(symbol).unwrap_or_else(|| Self {
            qualified: symbol.to_owned(),
            parameters: String::new(),
        })
    }

    fn demangle(symbol: &str) -> Option<Self> {
        // The demangler also takes bare types, and would read a kernel `f` as `float`.
        let parsed = Symbol::new(symbol)
            .ok()
            .filter(|_| symbol.starts_with("_Z"))?;
        let options = DemangleOptions::new().no_return_type();
        let spell = |options| {
            parsed
                .demangle_with_options(&options)
                .ok()
                .map(|text| without_abi_tags(&text))
        };
        let whole = spell(options)?;
        // SYCL names a kernel after a type.
        if let Some(name) = whole.strip_prefix("typeinfo name for ") {
            return Some(Self {
                qualified: name.to_owned(),
                parameters: String::new(),
            });
        }
        let qualified = spell(options.no_params())?;
        let parameters = whole
            .strip_prefix(&qualified)
            .unwrap_or_default()
            .to_owned();
        Some(Self {
            qualified,
            parameters,
        })
    }

    /// With its parameters.
    pub fn whole(&self) -> String {
        format!("{}{}", self.qualified, self.parameters)
    }

    /// Without namespaces and template arguments.
    pub fn bare(&self) -> &str {
        without_template(self.suffixes().last().unwrap_or(&self.qualified))
    }

    /// The type of each parameter, where the symbol says.
    pub fn parameter_types(&self) -> Vec<&str> {
        let list = self
            .parameters
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'))
            .unwrap_or_default();
        let commas = outside_brackets(list).filter(|&at| list[at..].starts_with(','));
        let mut start = 0;
        let types = commas
            .chain([list.len()])
            .map(|end| list[std::mem::replace(&mut start, end + 1)..end].trim());
        types.filter(|name| !name.is_empty()).collect()
    }

    /// Whether `wanted` is a way to write this name.
    pub fn fit(&self, wanted: &str) -> Option<Fit> {
        // A quick way out, since a plan may have thousands of launches and kernels.
        if !wanted.contains(self.bare()) {
            return None;
        }
        let wanted = tokens(
            wanted
                .trim()
                .trim_start_matches("void ")
                .trim_start_matches("::"),
        );
        let position = self.suffixes().position(|name| {
            [name, without_template(name)].into_iter().any(|name| {
                tokens(name) == wanted || tokens(&format!("{name}{}", self.parameters)) == wanted
            })
        })?;
        Some(if position == 0 {
            Fit::Qualified
        } else {
            Fit::Unqualified
        })
    }

    /// `a::b::c`, `b::c` and `c`.
    fn suffixes(&self) -> impl Iterator<Item = &str> {
        let name = self.qualified.as_str();
        let starts = outside_brackets(name).filter(|&at| name[at..].starts_with("::"));
        std::iter::once(name).chain(starts.map(|at| &name[at + 2..]))
    }
}

/// The positions in `text` that no bracket is open before.
fn outside_brackets(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    text.char_indices().filter_map(move |(at, letter)| {
        let outside = depth == 0;
        match letter {
            '<' | '(' | '{' => depth += 1,
            '>' | ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        outside.then_some(at)
    })
}

fn without_template(name: &str) -> &str {
    match outside_brackets(name).last() {
        Some(at) if name[at..].starts_with('<') => &name[..at],
        _ => name,
    }
}

/// Numba adds tags such as `[abi:v1]`, which nobody writes.
fn without_abi_tags(text: &str) -> String {
    let mut parts = text.split("[abi:");
    let start = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(']').map_or(part, |(_, after)| after));
    std::iter::once(start).chain(rest).collect()
}

/// Words and signs, such that spacing, the place of `const` and the type of a number do not count.
fn tokens(text: &str) -> Vec<String> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let spaced: String = text
        .chars()
        .map(|letter| {
            if is_word(letter) {
                letter.to_string()
            } else {
                format!(" {letter} ")
            }
        })
        .collect();
    let mut tokens: Vec<String> = Vec::new();
    for token in spaced
        .split_whitespace()
        .filter(|token| !matches!(*token, "const" | "__restrict__" | "restrict"))
    {
        if !token.starts_with(|letter: char| letter.is_ascii_digit()) {
            tokens.push(token.to_owned());
            continue;
        }
        if tokens.last().is_some_and(|last| last == ")") {
            tokens.truncate(
                tokens
                    .iter()
                    .rposition(|token| token == "(")
                    .unwrap_or(tokens.len()),
            );
        }
        tokens.push(token.trim_end_matches(['u', 'U', 'l', 'L']).to_owned());
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_found_by_each_way_to_write_it() {
        let name = Name::of("_ZN3ops5scaleIfLj4EEEvPT_PKS1_i");
        for wanted in [
            "ops::scale",
            "ops::scale<float,4>",
            "void ops::scale<float, 4u>(float *, const float *, int)",
        ] {
            assert_eq!(name.fit(wanted), Some(Fit::Qualified), "{wanted}");
        }
        for wanted in [
            "scale",
            "scale<float, 4>",
            "scale(float*, float const*, int)",
        ] {
            assert_eq!(name.fit(wanted), Some(Fit::Unqualified), "{wanted}");
        }
        for wanted in [
            "ops",
            "scale<float, 8>",
            "scale<double, 4>",
            "scale(int)",
            "cale",
            "s::scale",
            "",
        ] {
            assert_eq!(name.fit(wanted), None, "{wanted}");
        }
    }

    #[test]
    fn sycl_kernels_go_by_their_type() {
        assert_eq!(Name::of("_ZTS3Add").fit("Add"), Some(Fit::Qualified));
        let local = Name::of("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_E3Add");
        assert_eq!(local.fit("Add"), Some(Fit::Unqualified));
        let wrapper = Name::of("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI3AddEE");
        assert_eq!(wrapper.fit("Add"), None);
        assert!(wrapper.fit("__pf_kernel_wrapper<Add>").is_some());
    }

    #[test]
    fn plain_and_tagged_names_stay_readable() {
        assert_eq!(Name::of("f").bare(), "f");
        assert_eq!(
            Name::of("_ZN8__main__3addB2v1Ef").qualified,
            "__main__::add"
        );
    }
}
