//! What a plan must know of a source's compiler options: the language that they state, and their
//! paths, which are relative to the plan like any other.

use std::path::Path;

use crate::error::Result;

const PATH_FLAGS: [&str; 11] = [
    "-I",
    "--include-path",
    "-isystem",
    "--system-include",
    "-iquote",
    "-idirafter",
    "-imacros",
    "-include",
    "--pre-include",
    "-optf",
    "--options-file",
];

/// The flags whose value may follow with nothing in between.
const GLUED: [&str; 5] = ["-I", "-isystem", "-iquote", "-idirafter", "-x"];

/// The value of the last `-x`.
pub(crate) fn language(options: &[String]) -> Option<&str> {
    let values = values(options, &["-x", "--x"]).zip(options);
    let values = values.filter_map(|(start, option)| Some(option[start?..].trim()));
    values.last()
}

/// `options` with each path replaced.
pub(crate) fn map_paths(
    options: &[String],
    replace: impl Fn(&Path) -> Result<String>,
) -> Result<Vec<String>> {
    let each = |(start, option): (Option<usize>, &String)| {
        let Some((flag, path)) = start.map(|start| option.split_at(start)) else {
            return Ok(option.clone());
        };
        // A driver takes `-I` in one word with its path, and with nothing in between.
        let flag = if flag.starts_with("-I") { "-I" } else { flag };
        Ok(format!("{flag}{}", replace(Path::new(path))?))
    };
    values(options, &PATH_FLAGS)
        .zip(options)
        .map(each)
        .collect()
}

/// For each word, where in it the value of one of `flags` starts.
fn values<'a>(words: &'a [String], flags: &'a [&str]) -> impl Iterator<Item = Option<usize>> + 'a {
    let mut after_flag = false;
    words.iter().map(move |word| {
        if std::mem::replace(&mut after_flag, flags.contains(&word.trim())) {
            return Some(0);
        }
        flags.iter().find_map(|flag| {
            let rest = word.trim_start().strip_prefix(flag)?;
            let value = rest.strip_prefix(['=', ' ']);
            let value = value.or(GLUED.contains(flag).then_some(rest))?.trim_start();
            (!value.is_empty()).then(|| word.len() - value.len())
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split('|').map(str::to_owned).collect()
    }

    #[test]
    fn a_path_is_found_in_every_spelling() {
        let given = "-Ia|-I a|-I=a|-I|a|-isystem=a|-isystema|--options-file|a|--pre-include=a|\
                     -include-pch|-DA=a";
        let wanted = "-Ip/a|-Ip/a|-Ip/a|-I|p/a|-isystem=p/a|-isystemp/a|--options-file|p/a|\
                      --pre-include=p/a|-include-pch|-DA=a";
        let mapped = map_paths(&words(given), |path| Ok(format!("p/{}", path.display())));
        assert_eq!(mapped.unwrap(), words(wanted));
    }

    #[test]
    fn a_language_is_found_in_every_spelling() {
        for line in ["-x|cu", "--x|cu", "-x=cu", "--x=cu", "-xcu", "-O3|-x cu|-c"] {
            assert_eq!(language(&words(line)), Some("cu"), "{line}");
        }
        assert_eq!(language(&words("-Dx=cu|-x")), None);
    }
}
