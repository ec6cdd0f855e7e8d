//! Names that are short enough to read in a sentence, and still tell a plan's kernels apart.
//!
//! A name keeps its last part, and its template arguments if they are few. Where that makes two
//! names equal, each gets back the words in which they differ.
//!
//! | Demangled | On its own | Beside its like |
//! |---|---|---|
//! | `ops::scale<float, 4>(float*)` | `scale<float, 4>` | `ops::scale<float, 4>` |
//! | `map<&(op_add(float, float)), float>(float*)` | `map` | `map<op_add, ...>` |
//! | `main::{lambda(sycl::handler&)#2}::operator()(sycl::handler&) const::{lambda(int)#1}` | `main::lambda#2.1` | |

use std::collections::{BTreeMap, HashSet};

use super::{Name, outside_brackets};

/// A longer name loses its middle.
const LONGEST: usize = 48;

/// Template arguments are kept while the name is no longer than this.
const LONGEST_WITH_ARGUMENTS: usize = 32;

/// The short form of a symbol, or of a name as a plan spells it.
pub fn short_name(name: &str) -> String {
    clipped(&Parts::of(name).spell(&Words::default()))
}

/// The short form of each of some distinct names. No two are equal.
pub fn short_names(names: &[&str]) -> Vec<String> {
    let parts: Vec<_> = names.iter().map(|name| Parts::of(name)).collect();
    let mut kept = vec![Words::default(); names.len()];
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (index, each) in parts.iter().enumerate() {
        (alike.entry(each.spell(&kept[index])).or_default()).push(index);
    }
    let mut groups: Vec<_> = alike.into_values().collect();
    while let Some(group) = groups.pop() {
        groups.extend(tell_apart(&group, &parts, &mut kept));
    }

    let mut short: Vec<_> = (parts.iter().zip(&kept))
        .map(|(each, kept)| clipped(&each.spell(kept)))
        .collect();
    // A name that needed no shortening is not the one to get a number.
    let mut order: Vec<_> = (0..names.len()).collect();
    order.sort_by_key(|&index| short[index] != names[index]);
    let mut taken = HashSet::new();
    for index in order {
        let name = short[index].clone();
        let mut number = 1;
        while !taken.insert(short[index].clone()) {
            number += 1;
            short[index] = format!("{name} #{number}");
        }
    }
    short
}

/// Words of a name's scopes from the innermost out, of its template arguments, and of its parameters.
type Words = [Vec<String>; 3];

struct Parts {
    /// The last part, such as `scale` or `main::lambda#2`.
    stem: String,
    /// Such as `<float, 4>`, or empty if that would be long.
    arguments: String,
    words: Words,
}

impl Parts {
    fn of(name: &str) -> Self {
        let Name {
            qualified,
            parameters,
        } = Name::of(name);
        let mut own = qualified.trim().trim_start_matches("void ");
        let mut wrapper = None;
        while let Some((outer, inner)) = wrapped_by_sycl(own) {
            (wrapper, own) = (wrapper.or(Some(outer)), inner);
        }
        let segments = split(own, "::");
        let last = segments.iter().rposition(|it| is_named(it)).unwrap_or(0);
        let numbers: Vec<_> = (segments[last + 1..].iter())
            .filter_map(|it| closure_number(it))
            .collect();
        let stem = match head(segments[last]) {
            "" => own.to_owned(),
            head if numbers.is_empty() => head.to_owned(),
            head => format!("{head}::lambda#{}", numbers.join(".")),
        };
        let arguments = (template_arguments(segments[last]))
            .map(|list| format!("<{}>", without_scopes(&without_casts(list))))
            .filter(|list| numbers.is_empty() && !list.contains(['(', '{']))
            .filter(|list| stem.len() + list.len() <= LONGEST_WITH_ARGUMENTS);
        let scopes = segments[..last].iter().rev().filter(|it| is_named(it));
        let scopes = scopes.map(|it| head(it)).chain(wrapper);
        // A plan may spell the parameters too.
        let end = outside_brackets(own).last().unwrap_or(0);
        let (path, listed) = match own.split_at(end) {
            (path, list) if parameters.is_empty() && list.starts_with('(') => (path, list),
            _ => (own, parameters.as_str()),
        };
        Self {
            stem,
            arguments: arguments.unwrap_or_default(),
            words: [
                scopes.map(String::from).collect(),
                words(path),
                words(listed),
            ],
        }
    }

    /// With the words that tell it from others.
    fn spell(&self, [scopes, arguments, parameters]: &Words) -> String {
        let mut name: String = scopes.iter().rev().map(|it| format!("{it}::")).collect();
        name += &self.stem;
        if arguments.is_empty() {
            name += &self.arguments;
        } else {
            name += &format!("<{}, ...>", arguments.join(", "));
        }
        if !parameters.is_empty() {
            name += &format!("({}, ...)", parameters.join(", "));
        }
        name
    }
}

/// Has each name of a group keep its word at the first place where they differ, and gives the smaller
/// groups that agree there.
fn tell_apart(group: &[usize], parts: &[Parts], kept: &mut [Words]) -> Vec<Vec<usize>> {
    let word = |name: usize, (list, at): (usize, usize)| parts[name].words[list].get(at);
    let mut places = (0..3).flat_map(|list| {
        let lengths = group.iter().map(|&name| parts[name].words[list].len());
        (0..lengths.max().unwrap_or(0)).map(move |at| (list, at))
    });
    let differ = |&place: &_| (group.iter()).any(|&it| word(it, place) != word(group[0], place));
    let Some(place) = places.find(differ) else {
        return Vec::new();
    };
    let mut smaller = BTreeMap::<_, Vec<_>>::new();
    for &name in group {
        kept[name][place.0].extend(word(name, place).cloned());
        smaller.entry(word(name, place)).or_default().push(name);
    }
    smaller.into_values().collect()
}

/// SYCL wraps the user's name for a kernel in templates of its own. Gives the template's, and the user's.
fn wrapped_by_sycl(name: &str) -> Option<(&str, &str)> {
    let is_sycls = |name: &str| name.trim_start_matches("cl::").starts_with("sycl::");
    let last = split(name, "::").pop().filter(|_| is_sycls(name))?;
    let is_users = |it: &&str| {
        it.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
            && !["true", "false"].contains(it)
            && !is_sycls(it)
    };
    let arguments = split(template_arguments(last)?, ",");
    Some((head(last), arguments.into_iter().find(is_users)?))
}

/// The parts between the separators that are outside all brackets. There is at least one.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for at in outside_brackets(text) {
        if at >= start && text[at..].starts_with(separator) {
            parts.push(text[start..at].trim());
            start = at + separator.len();
        }
    }
    parts.push(text[start..].trim());
    parts
}

/// `f` of `void f<int>(int) const`.
fn head(segment: &str) -> &str {
    match segment.find(['<', '(', '{']) {
        Some(end) => segment[..end].split_whitespace().last().unwrap_or(""),
        None => segment,
    }
}

/// Whether its author gave it a name.
fn is_named(segment: &str) -> bool {
    !["", "operator"].contains(&head(segment)) && closure_number(segment).is_none()
}

/// `2` of `{lambda(int)#2}`, or of clang's `$_2`.
fn closure_number(segment: &str) -> Option<&str> {
    let braced = segment
        .strip_prefix('{')
        .and_then(|it| it.strip_suffix('}'));
    let number = braced.and_then(|it| it.rsplit_once('#')).map(|it| it.1);
    number.or_else(|| segment.strip_prefix("$_"))
}

/// `int, 4` of `f<int, 4>(int)`.
fn template_arguments(segment: &str) -> Option<&str> {
    let mut outside = outside_brackets(segment).skip_while(|&at| !segment[at..].starts_with('<'));
    let (start, end) = (outside.next()?, outside.next().unwrap_or(segment.len()));
    Some(segment[start + 1..end].strip_suffix('>')?.trim())
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn without_scopes(text: &str) -> String {
    let mut pieces: Vec<_> = text.split("::").collect();
    let last = pieces.pop();
    let pieces = pieces.into_iter().map(|it| it.trim_end_matches(is_in_word));
    pieces.chain(last).collect()
}

/// The demangler gives most numbers their type, as in `(unsigned int)4`.
fn without_casts(text: &str) -> String {
    let is_number = |text: &str| text.starts_with(|it: char| it.is_ascii_digit() || it == '-');
    let arguments = split(text, ",").into_iter().map(|argument| {
        let cast = argument
            .strip_prefix('(')
            .and_then(|it| it.rsplit_once(')'));
        cast.map(|it| it.1)
            .filter(|it| is_number(it))
            .unwrap_or(argument)
    });
    arguments.collect::<Vec<_>>().join(", ")
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|letter| !is_in_word(letter) && letter != '-');
    words
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}

fn clipped(name: &str) -> String {
    let letters: Vec<_> = name.chars().collect();
    if letters.len() <= LONGEST {
        return name.to_owned();
    }
    let half = (LONGEST - "...".len()) / 2;
    let [start, end] = [&letters[..half], &letters[letters.len() - half..]].map(String::from_iter);
    format!("{start}...{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_on_its_own_keeps_its_last_part() {
        for (name, short) in [
            ("f", "f"),
            ("my kernel.2", "my kernel.2"),
            ("_ZN3ops5scaleIfLj4EEEvPT_PKS1_i", "scale<float, 4>"),
            (
                "void ops::scale<ops::half, 4>(float *, int)",
                "scale<half, 4>",
            ),
            ("_ZN12_GLOBAL__N_13addEPf", "add"),
            ("_ZN8__main__3addB2v1Ef", "add"),
            ("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_E3Add", "Add"),
            ("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI3AddEE", "Add"),
            (
                "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1E8UsmRangeEE",
                "UsmRange",
            ),
            ("_ZTSZ4mainEUlN4sycl3_V17nd_itemILi1EEEE_", "main::lambda#1"),
            (
                "_ZTSZZ4stepvENKUlRN4sycl3_V17handlerEE0_clES2_EUlNS0_2idILi2EEEE_",
                "step::lambda#2.1",
            ),
        ] {
            assert_eq!(short_name(name), short);
        }
    }

    #[test]
    fn like_names_get_back_what_tells_them_apart() {
        let map =
            |op: &str, ty: &str| format!("ggml::map<&({op}(float, float)), {ty}, {ty}>({ty}*)");
        let maps = [map("add", "float"), map("mul", "float"), map("mul", "half")];
        let cases: [(&[&str], &[&str]); 5] = [
            (
                &maps.each_ref().map(String::as_str),
                &[
                    "map<add, ...>",
                    "map<mul, float, ...>",
                    "map<mul, half, ...>",
                ],
            ),
            (&["_ZN1a1fEPf", "_ZN1b1fEPf", "f"], &["a::f", "b::f", "f"]),
            (&["_Z1fPf", "_Z1fPd"], &["f(float, ...)", "f(double, ...)"]),
            (&["_Z1fPf", "_Z1ff"], &["f", "f #2"]),
            (&["_ZTS3Add", "Add"], &["Add #2", "Add"]),
        ];
        for (names, short) in cases {
            assert_eq!(short_names(names), short);
        }
    }

    #[test]
    fn any_texts_give_short_and_distinct_names() {
        let pieces = [
            "", "a", "é", "<", ">", "(", "::", ":", "{#}", "$_", " ", "sycl::", "_Z",
        ];
        let long = "x".repeat(LONGEST);
        let mut names = HashSet::from([format!("{long}1{long}"), format!("{long}2{long}")]);
        for one in pieces {
            for two in pieces {
                names.extend(pieces.map(|three| [one, two, three, one].concat()));
            }
        }
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let short: HashSet<_> = short_names(&names).into_iter().collect();
        assert_eq!(short.len(), names.len());
        assert!(short.iter().all(|it| it.chars().count() <= LONGEST + 5));
    }
}
