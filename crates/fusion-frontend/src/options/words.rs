//! Cuts a command line into options and values, as nvcc does: files of options, values in any
//! spelling, and lists.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use fusion_core::backend::listed;

use super::table::{GLUED, Table, Use, WITH_VALUE};

/// Bounds the work on files that name each other.
const MAX_FILES: usize = 64;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// One word of a command line.
pub(super) struct Word {
    pub text: String,
    /// What a path in it is relative to.
    pub folder: PathBuf,
}

/// The words that are still to be read.
#[derive(Default)]
pub(super) struct Words(pub VecDeque<Word>);

/// An option that takes a value.
pub(super) struct Valued<'a> {
    /// The value, if it is in the same word.
    attached: Option<&'a str>,
    pub usage: Use,
}

impl Words {
    /// A source's options, with the words of each file of options in its place. Also gives those
    /// files.
    pub fn expand(options: &[String]) -> Result<(Self, Vec<PathBuf>), String> {
        let (mut open, mut expanded, mut files) = (Self::default(), Self::default(), Vec::new());
        open.prepend(options, Path::new(""));
        while let Some(word) = open.next() {
            let option = Valued::of(&word.text, &[WITH_VALUE]);
            let Some(option) = option.filter(|it| matches!(it.usage, Use::OptionsFile)) else {
                expanded.0.push_back(word);
                continue;
            };
            let file = word.folder.join(open.value(&word, &option)?);
            open.prepend_file(file, &mut files)?;
        }
        Ok((expanded, files))
    }

    /// Puts the words of a file of options first, and adds it to the files that were read.
    pub fn prepend_file(&mut self, file: PathBuf, files: &mut Vec<PathBuf>) -> Result<(), String> {
        if files.len() == MAX_FILES {
            return Err(format!("it has more than {MAX_FILES} files of options"));
        }
        let inside = read(&file).map_err(|problem| {
            let file = file.display();
            format!("the file of options `{file}` cannot be read: {problem}")
        })?;
        self.prepend(&inside, file.parent().unwrap_or(Path::new("")));
        files.push(file);
        Ok(())
    }

    pub fn prepend(&mut self, texts: &[String], folder: &Path) {
        let texts = texts.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
        for text in texts.rev() {
            let (text, folder) = (text.to_owned(), folder.to_owned());
            self.0.push_front(Word { text, folder });
        }
    }

    /// Adds the options of a list, such as the value of `-Xcompiler`.
    pub fn append_list(&mut self, list: &str) {
        for item in items(unquoted(list)) {
            let item = unquoted(&item);
            let plain = |_| item.split_whitespace().map(str::to_owned).collect();
            let texts = shell_words::split(item).unwrap_or_else(plain);
            for text in texts {
                let folder = PathBuf::new();
                self.0.push_back(Word { text, folder });
            }
        }
    }

    pub fn next(&mut self) -> Option<Word> {
        self.0.pop_front()
    }

    /// The value of the option in `word`, which may be the next word.
    pub fn value(&mut self, word: &Word, option: &Valued) -> Result<String, String> {
        let value = option.attached.map(str::to_owned);
        let value = value.or_else(|| self.next().map(|it| it.text));
        value.ok_or_else(|| format!("the option `{}` needs a value", word.text))
    }
}

impl<'a> Valued<'a> {
    /// The option of these tables that a word starts. `-ldir` is not `-l` with the value `dir`.
    pub fn of(word: &'a str, tables: &[&Table]) -> Option<Self> {
        let rows = || tables.iter().copied().flatten();
        let usage = |flag| Some(rows().find(|(flags, _)| listed(flags, flag))?.1);
        let (flag, attached) = match word.split_once(['=', ' ']) {
            Some((flag, value)) => (flag, Some(value.trim_start())),
            None => (word, None),
        };
        let whole = usage(flag).map(|usage| Self { attached, usage });
        whole.or_else(|| {
            GLUED.split(' ').find_map(|flag| {
                Some(Self {
                    attached: Some(word.strip_prefix(flag)?),
                    usage: usage(flag)?,
                })
            })
        })
    }
}

/// The parts between commas. One after a backslash, or in brackets or quotes, stays.
pub(super) fn items(list: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    let (mut depth, mut is_quoted) = (0u32, false);
    for letter in list.chars() {
        match letter {
            ',' if item.ends_with('\\') => drop(item.pop()),
            ',' if depth == 0 && !is_quoted => {
                items.push(std::mem::take(&mut item));
                continue;
            }
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' if !is_quoted => depth += 1,
            ')' | ']' | '}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        item.push(letter);
    }
    items.push(item);
    items
}

/// Text without the quotes around all of it, which a shell would have taken off.
pub(super) fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    let inside = ["\\\"", "\"", "'"].into_iter().find_map(inside);
    inside.filter(|it| !it.contains('"')).unwrap_or(text)
}

fn read(file: &Path) -> Result<Vec<String>, String> {
    let metadata = file.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err("it is not a plain file of at most 1 MiB".to_owned());
    }
    let text = fs::read_to_string(file).map_err(|error| error.to_string())?;
    shell_words::split(&text.replace('\r', "")).map_err(|error| error.to_string())
}
