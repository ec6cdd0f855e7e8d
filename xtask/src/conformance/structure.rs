//! A printed module with everything that is not significant taken out.
//!
//! That is: comments, the names of instructions and blocks, the numbers of metadata nodes and
//! attribute groups, the order of declarations and of `!igc.functions`, and the declarations that
//! were there before the pass, since recordings are trimmed of unused ones.

use std::collections::HashMap;

use regex_lite::Captures;

use super::regex;

/// Far deeper than Intel's metadata nests. It ends the expansion of a node that contains itself.
const MAX_DEPTH: usize = 12;

/// Lines that are equal for modules of the same structure.
pub struct Structure(Vec<String>);

impl Structure {
    /// The structure of `module`, which a pass made of `input`.
    pub fn of(module: &str, input: &str) -> Self {
        let numbered = regex(r"(?m)^(?:attributes )?([!#]\d+) = (.*)$");
        let definitions: HashMap<_, _> = (numbered.captures_iter(module))
            .map(|found| (found[1].to_owned(), found[2].to_owned()))
            .collect();
        let reference = regex(r"[!#]\d+\b");
        let expand = |line: &str| {
            (0..MAX_DEPTH).fold(line.to_owned(), |line, _| {
                let definition =
                    |found: &Captures| definitions.get(&found[0]).cloned().unwrap_or_default();
                reference.replace_all(&line, definition).into_owned()
            })
        };
        let declaration = regex(r"(?m)^declare [^@]*(@[^(]+)\(");
        let old: Vec<_> = (declaration.captures_iter(input))
            .map(|found| found[1].to_owned())
            .collect();

        let local = regex(r"%[\w.$-]+|^[\w.$-]+:");
        let (mut ordered, mut unordered) = (Vec::new(), Vec::new());
        let mut locals = HashMap::new();
        for line in module.lines() {
            let line = line
                .split_once("; ")
                .map_or(line, |(code, _)| code)
                .trim_end();
            if line.is_empty() || line.starts_with("source_filename") || numbered.is_match(line) {
                continue;
            }
            if let Some(found) = declaration.captures(line) {
                unordered.extend((!old.iter().any(|name| *name == found[1])).then(|| expand(line)));
            } else if line.starts_with("!igc.functions") {
                unordered.extend(reference.find_iter(line).map(|node| expand(node.as_str())));
            } else if line.starts_with("define") {
                // Parameters keep their names, which say what the implicit ones are.
                let params = local.find_iter(line).map(|name| name.as_str());
                locals = params
                    .map(|name| (name[1..].to_owned(), name.to_owned()))
                    .collect();
                ordered.push(expand(line));
            } else {
                let line = local.replace_all(line, |found: &Captures| {
                    let (name, count) = (found[0].trim_matches(['%', ':']), locals.len());
                    (locals.entry(name.to_owned()).or_insert(format!("%{count}"))).clone()
                });
                ordered.push(expand(&line));
            }
        }
        unordered.sort();
        ordered.extend(unordered);
        Self(ordered)
    }

    /// The first lines at which two structures differ.
    pub fn difference(&self, other: &Self) -> Option<(String, String)> {
        let line = |structure: &Self, index: usize| {
            (structure.0.get(index).cloned()).unwrap_or_else(|| "(nothing)".to_owned())
        };
        (0..self.0.len().max(other.0.len()))
            .map(|index| (line(self, index), line(other, index)))
            .find(|(ours, theirs)| ours != theirs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "\
define i32 @f(i32 %x, i32 %y) #0 {
  %a = add i32 %x, 1
  %b = sub i32 %a, %y
  ret i32 %b
}
declare void @new() #0
attributes #0 = { nounwind }
!igc.functions = !{!0, !2}
!0 = !{ptr @f, !1}
!1 = !{i32 40}
!2 = !{ptr @new}
";

    fn differs(old: &str, new: &str) -> bool {
        assert!(MODULE.contains(old));
        let changed = Structure::of(&MODULE.replace(old, new), "");
        Structure::of(MODULE, "").difference(&changed).is_some()
    }

    #[test]
    fn names_numbers_and_the_order_of_functions_do_not_count() {
        for (old, new) in [
            ("%a", "%v"),
            ("!1", "!7"),
            ("#0", "#3"),
            ("!0, !2", "!2, !0"),
        ] {
            assert!(!differs(old, new), "{old}");
        }
    }

    #[test]
    fn operands_attributes_metadata_and_new_declarations_count() {
        for (old, new) in [
            ("ret i32 %b", "ret i32 %a"),
            ("%a, %y", "%a, %x"),
            ("nounwind", "cold"),
            ("i32 40", "i32 41"),
            ("@new() #0", "@new()"),
        ] {
            assert!(differs(old, new), "{old}");
        }
    }
}
