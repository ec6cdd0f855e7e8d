//! Reads the kernels' headers out of PTX, since the driver cannot check arguments.

use std::collections::BTreeMap;

use fusion_plan::ElementType;

use crate::args::Parameter;
use crate::driver::padded;

pub(super) struct Entry {
    pub parameters: Vec<Parameter>,
    pub required_block: Option<[u64; 3]>,
}

/// Each `.entry` by name, or `None` if one is malformed.
pub(super) fn entries(text: &str) -> Option<BTreeMap<String, Entry>> {
    let code = without_comments_and_strings(text);
    let mut entries = BTreeMap::new();
    for rest in code.split(".entry").skip(1) {
        let end = rest.find(['{', ';'])?;
        let (header, body) = rest.split_at(end);
        let name = header.split(['(', '.']).next()?.trim();
        if body.starts_with(';') && !header.contains(".pragma") {
            continue;
        }
        let (list, directives) = match header.split_once('(') {
            Some((_, rest)) => rest.split_once(')')?,
            None => ("", header),
        };
        let declared = list
            .split(',')
            .filter(|declaration| !declaration.trim().is_empty());
        let required_block = match directives.split_once(".reqntid") {
            Some((_, sizes)) => {
                let sizes = sizes.split('.').next()?.split(',').map(|size| {
                    size.trim()
                        .parse::<u32>()
                        .ok()
                        .filter(|&size| size > 0)
                        .map(u64::from)
                });
                Some(padded(&sizes.collect::<Option<Vec<_>>>()?, 1))
            }
            None => None,
        };
        let parameters = declared.map(parameter).collect::<Option<_>>()?;
        entries.insert(
            name.into(),
            Entry {
                parameters,
                required_block,
            },
        );
    }
    Some(entries)
}

/// The names of the variables in global and constant memory.
pub(super) fn variables(text: &str) -> Vec<String> {
    let code = without_comments_and_strings(text);
    // Parameters name these spaces too, but in parentheses.
    let (mut outside, mut depth) = (String::new(), 0usize);
    for letter in code.chars() {
        depth += usize::from("({[".contains(letter));
        outside.push(if depth == 0 { letter } else { ' ' });
        depth = depth.saturating_sub(usize::from(")}]".contains(letter)));
    }
    let names = outside.split(';').filter_map(|statement| {
        let words = statement.split('=').next()?.split_whitespace();
        let mut words = words.skip_while(|word| ![".global", ".const"].contains(word));
        words.next().and(words.last()).map(String::from)
    });
    names.collect()
}

/// A declaration such as `.param .u64 .ptr .global x` or `.param .align 8 .b8 x[24]`.
fn parameter(declaration: &str) -> Option<Parameter> {
    let words: Vec<_> = declaration
        .split(['.', '[', ']'])
        .flat_map(str::split_whitespace)
        .collect();
    let Some((class, bytes)) = words.iter().find_map(|word| {
        let (class, bits) = word
            .split_at_checked(1)
            .filter(|(class, _)| "bsuf".contains(class))?;
        Some((class, bits.parse::<u8>().ok()? / 8))
    }) else {
        return words.contains(&"param").then_some(Parameter::Handle);
    };
    let bytes = u64::from(bytes);
    Some(match class {
        _ if declaration.contains('[') => {
            Parameter::Opaque(Some(bytes * u64::from(words.last()?.parse::<u32>().ok()?)))
        }
        _ if declaration.contains(".shared") => Parameter::Local,
        _ if declaration.contains(".ptr") => Parameter::Pointer,
        "f" => Parameter::Number(ElementType::from_name(&format!("f{}", bytes * 8))?),
        // `.u64` is a pointer as often as a number.
        "u" if bytes == 8 => Parameter::Word,
        "u" | "s" => Parameter::Integer(bytes),
        _ => Parameter::Opaque(Some(bytes)),
    })
}

fn without_comments_and_strings(mut text: &str) -> String {
    let mut code = String::new();
    while let Some(at) = text.find(['/', '"']) {
        code += &text[..at];
        code.push(' ');
        let rest = &text[at..];
        let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")]
            .into_iter()
            .find_map(|(open, close)| {
                Some(
                    rest.strip_prefix(open)?
                        .split_once(close)
                        .map_or("", |(_, after)| after),
                )
            });
        text = skipped.unwrap_or(&rest[1..]);
    }
    code + text
}
