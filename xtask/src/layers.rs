//! Tests that the modules of some crates depend on each other one way only.
//!
//! Every `use`, and every path that starts with `crate` or `super`, is followed through re-exports
//! to the module that declares the item. If `a::x` thus reaches `b::y`, then `a` depends on its
//! sibling `b`. Siblings must form no ring. A parent and its children may use each other, and a
//! `mod tests` may use anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::shell;

/// The folders of `crates` that are held to this.
const CRATES: &[&str] = &["fusion-host", "fusion-schedule"];

/// The segments of a path, from the crate's root.
type ItemPath = Vec<String>;

#[derive(Default)]
struct Module {
    /// The items that it declares.
    declared: BTreeSet<String>,
    /// The name that each `use` binds, or `*`, and its path as written.
    imports: Vec<(String, ItemPath)>,
    /// The paths in its code, as written.
    mentions: Vec<ItemPath>,
}

#[derive(Default)]
struct Crate(BTreeMap<ItemPath, Module>);

impl Crate {
    /// Takes the text of each file, under its path from `src`.
    fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut all = Self::default();
        for (file, text) in files {
            let segments = file.trim_end_matches(".rs").split('/');
            let path = segments.filter(|it| !["lib", "mod"].contains(it));
            let path: Vec<_> = path.map(String::from).collect();
            all.scan(&path, text.parse().expect(file));
        }
        all
    }

    /// Reads tokens and not syntax, so that the paths inside macro calls count too.
    fn scan(&mut self, path: &[String], tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        self.0.entry(path.to_vec()).or_default();
        while let [token, after @ ..] = rest {
            let module = self.0.entry(path.to_vec()).or_default();
            rest = match (token, word(token).as_deref(), after) {
                (TokenTree::Group(group), ..) => {
                    self.scan(path, group.stream());
                    after
                }
                (_, Some("mod"), [name, TokenTree::Group(body), after @ ..]) => {
                    if name.to_string() != "tests" {
                        self.scan(&[path, &[name.to_string()]].concat(), body.stream());
                    }
                    after
                }
                (_, Some("use"), _) => use_tree(after, Vec::new(), &mut module.imports),
                (_, Some("crate" | "super"), _) => {
                    let mut found = Vec::new();
                    let after = use_tree(rest, Vec::new(), &mut found);
                    module.mentions.extend(found.into_iter().map(|it| it.1));
                    after
                }
                (_, Some("struct" | "enum" | "trait" | "type" | "fn" | "const" | "static"), _) => {
                    module.declared.extend(after.first().and_then(word));
                    after
                }
                _ => after,
            };
        }
    }

    /// Adds the modules that `path`, written in `from`, leads through. Gives the last of them, and
    /// nothing for a path into another crate.
    fn follow(
        &self,
        from: &[String],
        path: &[String],
        seen: &mut Vec<ItemPath>,
    ) -> Option<ItemPath> {
        let mut at = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            match &**name {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if index == 0 => return None,
                _ => match self.reexporter(&at, name, seen) {
                    Some(origin) => at = origin,
                    None => break,
                },
            }
            seen.push(at.clone());
        }
        Some(at)
    }

    /// The module from which `at` imports `name`.
    fn reexporter(&self, at: &[String], name: &str, seen: &mut Vec<ItemPath>) -> Option<ItemPath> {
        let imports = self.0[at].imports.iter();
        imports
            .filter(|(bound, _)| bound == name || bound == "*")
            .find_map(|(bound, path)| {
                let mut passed = Vec::new();
                let origin = self.follow(at, path, &mut passed)?;
                (bound == name || self.0[&origin].declared.contains(name)).then_some(())?;
                seen.append(&mut passed);
                Some(origin)
            })
    }

    /// Pairs of siblings of which the first uses the second, each with a place where it does.
    fn dependencies(&self) -> BTreeMap<(ItemPath, ItemPath), String> {
        let mut pairs = BTreeMap::new();
        for (from, module) in &self.0 {
            for path in module
                .imports
                .iter()
                .map(|it| &it.1)
                .chain(&module.mentions)
            {
                let mut seen = Vec::new();
                self.follow(from, path, &mut seen);
                for to in seen {
                    if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                        let pair = (from[..=fork].to_vec(), to[..=fork].to_vec());
                        pairs.insert(
                            pair,
                            format!("{} uses {}", from.join("::"), path.join("::")),
                        );
                    }
                }
            }
        }
        pairs
    }

    /// The uses that lie on a ring, or between two rings.
    fn rings(&self) -> Vec<String> {
        let mut pairs = self.dependencies();
        loop {
            let (users, used): (BTreeSet<_>, BTreeSet<_>) = pairs.keys().cloned().unzip();
            if users == used {
                return pairs.into_values().collect();
            }
            pairs.retain(|(from, to), _| used.contains(from) && users.contains(to));
        }
    }
}

fn word(token: &TokenTree) -> Option<String> {
    matches!(token, TokenTree::Ident(_)).then(|| token.to_string())
}

/// Reads one path, which may branch as in `a::{b, c::d as e}`, and gives the tokens after it.
fn use_tree<'a>(
    tokens: &'a [TokenTree],
    mut path: ItemPath,
    found: &mut Vec<(String, ItemPath)>,
) -> &'a [TokenTree] {
    let is =
        |token: &TokenTree, mark| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
    match tokens {
        [TokenTree::Ident(name), after @ ..] => {
            if name != "self" || path.is_empty() {
                path.push(name.to_string());
            }
            let bound = match after {
                [a, b, after @ ..] if is(a, ':') && is(b, ':') => {
                    return use_tree(after, path, found);
                }
                [TokenTree::Ident(keyword), alias, ..] if keyword == "as" => word(alias),
                _ => path.last().cloned(),
            };
            found.push((bound.unwrap_or_default(), path));
            after
        }
        [TokenTree::Group(group), after @ ..] if group.delimiter() == Delimiter::Brace => {
            let branches: Vec<_> = group.stream().into_iter().collect();
            for branch in branches.split(|it| is(it, ',')).filter(|it| !it.is_empty()) {
                use_tree(branch, path.clone(), found);
            }
            after
        }
        // A glob, or the `<` of generic arguments.
        _ => {
            let is_glob = tokens.first().is_some_and(|it| is(it, '*'));
            found.push((if is_glob { "*" } else { "" }.to_owned(), path));
            tokens
        }
    }
}

#[test]
fn modules_depend_on_each_other_one_way() {
    for name in CRATES {
        let folder = shell::root().join("crates").join(name).join("src");
        let entries = walkdir::WalkDir::new(&folder).into_iter();
        let files: Vec<_> = entries
            .map(|entry| entry.unwrap().into_path())
            .filter(|path| path.extension().is_some_and(|it| it == "rs"))
            .map(|path| {
                let file = path.strip_prefix(&folder).unwrap().display().to_string();
                (file, fs::read_to_string(path).unwrap())
            })
            .collect();
        let rings = Crate::parse(files.iter().map(|(file, text)| (&**file, &**text))).rings();
        assert!(
            rings.is_empty(),
            "{name} has a ring of modules:\n{}",
            rings.join("\n")
        );
    }
}

#[test]
fn a_ring_is_found_however_it_is_spelled() {
    // `a::x` uses `a::y`, which uses `b`, which uses `c`.
    let uses_on_rings = |file, text| {
        let mut files = BTreeMap::from([
            (
                "lib.rs",
                "pub use a::X as Renamed; pub use b::*; pub struct Own;",
            ),
            ("a/mod.rs", "pub use x::X;"),
            ("a/x.rs", "use super::y::Y; pub struct X;"),
            ("a/y.rs", "use crate::{b::{self, B}, Own}; pub struct Y;"),
            ("b.rs", "pub struct B(crate::c::C);"),
            ("c.rs", ""),
        ]);
        files.insert(file, text);
        Crate::parse(files).rings().len()
    };
    for (file, text, expected) in [
        ("c.rs", "use crate::Own; use std::b; // crate::a", 0),
        ("c.rs", "mod tests { use crate::a::X; }", 0),
        ("c.rs", "use crate::b::B;", 2),
        ("c.rs", "use crate::B;", 2),
        ("c.rs", "use crate::{Own, Renamed};", 3),
        ("c.rs", "fn f() { m!(super::a::g::<u8>()) }", 3),
        ("c.rs", "mod inner { use super::super::b; }", 2),
        ("a/y.rs", "use super::X;", 2),
        ("a/y.rs", "use crate::Renamed;", 2),
    ] {
        assert_eq!(uses_on_rings(file, text), expected, "{file}: {text}");
    }
}
