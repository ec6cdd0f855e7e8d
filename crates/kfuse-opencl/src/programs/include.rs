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

const UNSURE: &[u8] = b"#error kfuse cannot tell which header the driver reads here\n";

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

/// A line as the preprocessor has it. It goes on after a backslash, and to the end of a comment.
pub struct Line<'a> {
    text: &'a [u8],
    /// With no comments and no line breaks.
    pub code: Vec<u8>,
}

impl Line<'_> {
    /// What follows the `#`, if it is a directive.
    pub fn directive(&self) -> Option<&[u8]> {
        Some(self.code.trim_ascii().strip_prefix(b"#")?.trim_ascii())
    }
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    #[derive(Clone, Copy)]
    enum In {
        Code,
        Quotes(u8),
        Comment,
        LineComment,
    }
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    std::iter::from_fn(move || {
        let (start, mut code, mut state) = (rest, Vec::new(), In::Code);
        loop {
            let (length, kept, next): (_, &[u8], _) = match (rest, state) {
                ([], _) => break,
                ([b'\\', b'\n', ..], _) => (2, b"", state),
                ([b'\\', b'\r', b'\n', ..], _) => (3, b"", state),
                ([b'*', b'/', ..], In::Comment) => (2, b" ", In::Code),
                (_, In::Comment) => (1, b"", state),
                ([b'\n', after @ ..], _) => {
                    rest = after;
                    break;
                }
                (_, In::LineComment) => (1, b"", state),
                ([b'/', b'/', ..], In::Code) => (2, b"", In::LineComment),
                ([b'/', b'*', ..], In::Code) => (2, b"", In::Comment),
                ([b'\\', _, ..], In::Quotes(_)) => (2, &rest[..2], state),
                ([mark @ (b'"' | b'\''), ..], In::Code) => (1, &rest[..1], In::Quotes(*mark)),
                ([mark, ..], In::Quotes(open)) if *mark == open => (1, &rest[..1], In::Code),
                _ => (1, &rest[..1], state),
            };
            code.extend(kept);
            (rest, state) = (&rest[length..], next);
        }
        let text = &start[..start.len() - rest.len()];
        (!text.is_empty()).then_some(Line { text, code })
    })
}

impl Expansion<'_> {
    fn add(&mut self, text: &[u8]) -> Result<(), &'static str> {
        if self.text.len() + text.len() > MOST_BYTES || self.open.len() > MOST_DEPTH {
            return Err("its source, with its headers, has more than 16 MiB or 64 levels");
        }
        for line in lines(text) {
            match line.directive().and_then(|it| it.strip_prefix(b"include")) {
                Some(rest) => self.include(rest.trim_ascii_start())?,
                None => self.text.extend(line.text),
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
                let name = &rest[..rest.iter().position(|it| it == end)?];
                Some((Path::new(OsStr::from_bytes(name)), *end == b'"'))
            });
        // A header that includes itself is written in once more, since only a guard would keep the
        // driver from reading it again. There it ends.
        let is_again = |(path, outer): (&PathBuf, &[PathBuf])| outer.contains(path);
        let named = named.filter(|_| !self.open.split_last().is_some_and(is_again));
        let Some((path, text)) = named.and_then(|(name, is_quoted)| self.find(name, is_quoted))
        else {
            self.text.extend(UNSURE);
            return Ok(());
        };
        let is_once = |line: Line| {
            let pragma = line.directive().and_then(|it| it.strip_prefix(b"pragma"));
            pragma.is_some_and(|it| it.trim_ascii() == b"once")
        };
        let is_once = lines(&text).any(is_once);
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
        let text = expanded(source, files);
        assert!(text.starts_with("1 A C B #error "), "{text}");
        assert!(text.ends_with(" here 2"), "{text}");
        assert_eq!(expanded("/*\n*/ # /**/ inc\\\nlude <a.h>", files), "A");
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
