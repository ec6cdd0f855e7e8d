//! Writes a source's headers into it, so that it means later what it meant when it was built.
//!
//! No condition is evaluated: a header stands where its `#include` stood, between the same `#if`
//! and `#endif`. Where it is not sure which file the driver reads, an `#error` stands instead. That
//! does no harm in a branch that is not taken, and otherwise keeps the program from being fused.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MOST_BYTES: usize = 16 << 20;
const MOST_DEPTH: usize = 64;

struct Expansion<'a> {
    folders: &'a [PathBuf],
    text: Vec<u8>,
    /// The headers that are being written in.
    open: Vec<PathBuf>,
    has_headers: bool,
}

/// `folders` are those of `-I`. Drivers also look in the working folder.
pub fn expand(source: &[u8], folders: &[PathBuf]) -> Result<Vec<u8>, &'static str> {
    let mut expansion = Expansion {
        folders,
        text: Vec::with_capacity(source.len()),
        open: Vec::new(),
        has_headers: false,
    };
    expansion.add(source)?;
    let has = |word: &[u8]| expansion.text.windows(word.len()).any(|it| it == word);
    if has(b"__has_include") || expansion.has_headers && has(b"__LINE__") {
        return Err("its source uses `__has_include`, or both headers and `__LINE__`");
    }
    Ok(expansion.text)
}

/// The lines of a text with their ends, each with what follows the `#` if it is a directive. A line
/// that ends in a backslash goes on.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut is_in_comment = false;
    std::iter::from_fn(move || {
        let is_end = |&at: &usize| {
            rest[at] == b'\n' && !rest[..at].ends_with(b"\\") && !rest[..at].ends_with(b"\\\r")
        };
        let length = (0..rest.len()).find(is_end).map_or(rest.len(), |at| at + 1);
        let line;
        (line, rest) = rest.split_at(length);
        let directive = line.trim_ascii_start().strip_prefix(b"#");
        let directive = directive
            .filter(|_| !is_in_comment)
            .map(<[u8]>::trim_ascii_start);
        is_in_comment = ends_in_comment(line, is_in_comment);
        (length > 0).then_some((line, directive))
    })
}

fn ends_in_comment(mut line: &[u8], mut is_in_comment: bool) -> bool {
    let mut quote = None;
    loop {
        let length;
        (length, is_in_comment, quote) = match (line, is_in_comment, quote) {
            ([], ..) | ([b'/', b'/', ..], false, None) => return is_in_comment,
            ([b'*', b'/', ..], true, _) => (2, false, None),
            ([b'/', b'*', ..], false, None) => (2, true, None),
            ([b'\\', _, ..], false, Some(_)) => (2, false, quote),
            ([mark @ (b'"' | b'\''), ..], false, None) => (1, false, Some(*mark)),
            ([mark, ..], false, Some(open)) if *mark == open => (1, false, None),
            _ => (1, is_in_comment, quote),
        };
        line = &line[length..];
    }
}

impl Expansion<'_> {
    fn add(&mut self, text: &[u8]) -> Result<(), &'static str> {
        if self.text.len() + text.len() > MOST_BYTES || self.open.len() > MOST_DEPTH {
            return Err("its source, with its headers, has more than 16 MiB or 64 levels");
        }
        for (line, directive) in lines(text) {
            match directive.and_then(|it| it.strip_prefix(b"include")) {
                Some(rest) => self.include(rest.trim_ascii_start())?,
                None => self.text.extend(line),
            }
        }
        self.text.extend(b"\n\n");
        Ok(())
    }

    /// `rest` is what follows `#include`.
    fn include(&mut self, rest: &[u8]) -> Result<(), &'static str> {
        let named = [(b"\"", b'"'), (b"<", b'>')]
            .iter()
            .find_map(|(start, end)| {
                let rest = rest.strip_prefix(*start)?;
                let (name, after) = rest.split_at(rest.iter().position(|it| it == end)?);
                Some((
                    Path::new(OsStr::from_bytes(name)),
                    *end == b'"',
                    &after[1..],
                ))
            });
        let found = named.and_then(|(name, is_quoted, _)| self.find(name, is_quoted));
        match found {
            None => self
                .text
                .extend(b"#error kfuse cannot tell which header the driver reads here\n"),
            // A header that includes itself has a guard, or the driver's build fails.
            Some((path, _)) if self.open.contains(&path) => {}
            Some((path, text)) => {
                let is_once = |it: &[u8]| {
                    it.strip_prefix(b"pragma")
                        .is_some_and(|it| it.trim_ascii().starts_with(b"once"))
                };
                let is_once = lines(&text).filter_map(|it| it.1).any(is_once);
                if is_once {
                    let guard = format!("KFUSE_ONCE_{}", blake3::hash(&text));
                    self.text
                        .extend(format!("#ifndef {guard}\n#define {guard}\n").bytes());
                }
                self.has_headers = true;
                self.open.push(path);
                self.add(&text)?;
                self.open.pop();
                self.text
                    .extend(if is_once { &b"#endif\n"[..] } else { b"" });
            }
        }
        // A comment may start there.
        self.text
            .extend(named.map_or(&b""[..], |(.., after)| after));
        Ok(())
    }

    /// `None` too if the answer depends on where in its search a driver has the working folder.
    fn find(&self, name: &Path, is_quoted: bool) -> Option<(PathBuf, Vec<u8>)> {
        let read = |folder: &Path| {
            let path = Some(folder.join(name)).filter(|it| it.is_file())?;
            (path.metadata().ok()?.len() <= MOST_BYTES as u64).then_some(())?;
            Some((path.clone(), fs::read(path).ok()?))
        };
        let beside = self
            .open
            .last()
            .and_then(|it| it.parent())
            .filter(|_| is_quoted);
        let (path, text) = beside.and_then(read).or_else(|| {
            match (
                self.folders.iter().find_map(|it| read(it)),
                read(Path::new(".")),
            ) {
                (Some(one), Some(other)) => (one.1 == other.1).then_some(one),
                (one, other) => one.or(other),
            }
        })?;
        Some((
            path.parent()?.canonicalize().ok()?.join(path.file_name()?),
            text,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expansion's words, with the files `a.h`, `sub/b.h` and `sub/c.h`.
    fn expanded(source: &str, [a, b, c]: [&str; 3]) -> String {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("sub")).unwrap();
        for (name, text) in [("a.h", a), ("sub/b.h", b), ("sub/c.h", c)] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let text = expand(source.as_bytes(), &[folder.path().into()]).unwrap();
        let text = String::from_utf8(text).unwrap();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn headers_stand_where_they_were_included() {
        let files = [
            "\u{feff}A",
            "#include \"c.h\"\r\nB\r\n#include <sub/b.h>",
            "C",
        ];
        let source = "1\n # include <a.h> /* x\n#include <a.h> */\n#include \"sub/b.h\"\n2";
        assert_eq!(expanded(source, files), "1 A /* x #include <a.h> */ C B 2");
        assert_eq!(expanded("\"/*\"\n#include <a.h>", files), "\"/*\" A");
    }

    #[test]
    fn what_cannot_be_found_is_an_error_only_where_it_is_reached() {
        for name in ["<none.h>", "NAME", "\"c.h\""] {
            let text = expanded(&format!("#if 0\n#include {name}\n#endif"), [""; 3]);
            assert!(
                text.starts_with("#if 0 #error ") && text.ends_with("#endif"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_header_that_asks_to_be_read_once_gets_a_guard() {
        let text = expanded("#include <a.h>", ["#pragma once\nA", "", ""]);
        assert!(
            text.starts_with("#ifndef KFUSE_ONCE_") && text.ends_with("A #endif"),
            "{text}"
        );
    }
}
