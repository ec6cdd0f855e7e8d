//! Reads a plan from TOML.
//!
//! The document is walked by hand, not through serde, so that every message can point at its place
//! and use the plan's own words.

mod buffer;
mod expression;
mod loops;
mod node;
mod scope;
mod step;

use std::fs::File;
use std::io::{ErrorKind as IoKind, Read};
use std::path::Path;

use toml::de::{DeTable, DeValue};

use crate::error::Result;
use crate::{Content, Error, ErrorKind, Plan, Source, SourceId, limits, options, validate};
pub(crate) use expression::{is_index_name, parse_term};
use node::{Node, Table};
pub use scope::Override;
use scope::Scope;

/// The version of the format.
pub(crate) const VERSION: i128 = 1;

impl Plan {
    /// Reads a plan file. Paths in it are relative to its folder.
    pub fn read(path: &Path, overrides: &[Override]) -> Result<Self> {
        let text = read_text(path)?;
        Self::parse(&text, path.parent().unwrap_or(path), overrides)
            .map_err(|error| error.in_file(&path.to_string_lossy(), &text))
    }

    /// Reads a plan from text. Paths in it are relative to `folder`. No file is opened.
    pub fn parse(text: &str, folder: &Path, overrides: &[Override]) -> Result<Self> {
        check_size(text.len())?;
        parse(text, folder, overrides).map_err(|error| error.in_file("plan", text))
    }
}

/// The text of a plan file, which [`Launch::span`](crate::Launch::span) refers to.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|cause| match cause.kind() {
            IoKind::InvalidData => {
                Error::reading(path, cause).with_help("a plan is TOML text, saved as UTF-8")
            }
            IoKind::IsADirectory => {
                Error::reading(path, cause).with_help("name the plan file, such as its `plan.toml`")
            }
            _ => Error::reading(path, cause),
        })?;
    check_size(text.len())?;
    Ok(text)
}

pub(crate) fn read_source(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| Error::reading(path, cause);
    let file = File::open(path).map_err(unreadable)?;
    let (stated, mut bytes) = (file.metadata().map_err(unreadable)?.len(), Vec::new());
    if stated <= limits::SOURCE_BYTES {
        // A pipe or a device states no size.
        let mut start = file.take(limits::SOURCE_BYTES + 1);
        start.read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if stated.max(bytes.len() as u64) > limits::SOURCE_BYTES {
        let (path, limit) = (path.display(), limits::SOURCE_BYTES >> 30);
        let message = format!("`{path}` is over the limit of {limit} GiB for a source");
        return Err(Error::limit(message));
    }
    Ok(bytes)
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes as u64 > limits::FILE_BYTES {
        return Err(Error::limit(format!(
            "the plan is larger than {} MiB",
            limits::FILE_BYTES >> 20
        ))
        .with_help("state a loop once, with `repeat`, and keep data in .npy files"));
    }
    Ok(())
}

fn not_toml(text: &str, cause: &toml::de::Error) -> Error {
    let message = format!("not valid TOML: {}", cause.message());
    let error = Error::new(ErrorKind::Syntax, message);
    let Some(span) = cause.span() else {
        return error;
    };
    let before = text.get(..span.start).unwrap_or_default();
    let line = text[before.rfind('\n').map_or(0, |end| end + 1)..]
        .lines()
        .next();
    let line = line.unwrap_or_default();
    // These come with text that is pasted from a web page or a word processor.
    let lookalike = |letter: &char| {
        (letter.is_whitespace() && !letter.is_ascii()) || "“”‘’−–\u{200b}".contains(*letter)
    };
    // The parser takes `f32` for a misspelled `false`, and `iota` for `inf`.
    let is_misread = ["boolean", "float"]
        .iter()
        .any(|it| cause.message().contains(it));
    let word = text.get(span.clone()).filter(|word| {
        is_misread
            && word.starts_with(char::is_alphabetic)
            && !["true", "false", "inf", "nan"].contains(&&*word.to_lowercase())
    });
    let error = error.at(span);
    match line.chars().find(lookalike).map(u32::from) {
        Some(code) => error.with_help(format!(
            "the line holds U+{code:04X}; type a plain space, quote or minus in its place"
        )),
        None if line.trim() == "[launch]" => error.with_help("start each step with `[[launch]]`"),
        None => match word {
            Some(word) => error.with_help(format!("a name needs quotes: {word:?}")),
            None => error,
        },
    }
}

fn parse(text: &str, folder: &Path, overrides: &[Override]) -> Result<Plan> {
    let document = DeTable::parse(text).map_err(|cause| not_toml(text, &cause))?;
    let document = toml::Spanned::new(0..0, DeValue::Table(document.into_inner()));
    let top = Node::new(&document).table()?;
    // A newer plan may have keys that this reader would call misspelled, so the version goes first.
    top.get("version").map(check_version).transpose()?;
    top.allow(&[
        "version",
        "target",
        "arch",
        "sources",
        "constants",
        "scalars",
        "buffers",
        "launch",
    ])?;

    let scope = Scope::new(top, overrides)?;
    let text_of = |key| {
        top.get(key)
            .map(|node| node.string().map(String::from))
            .transpose()
    };
    let mut plan = Plan {
        target: text_of("target")?,
        arch: text_of("arch")?,
        ..Plan::default()
    };
    for node in top.list("sources") {
        plan.sources.push(source(node, folder)?);
    }
    for (name, node) in top.section("scalars")? {
        let value = scope.definition(name.text, node, 0)?;
        plan.add_scalar(name.text, value);
    }
    for (name, node) in top.section("buffers")? {
        let buffer = buffer::read(&scope, &plan, name.text, node.table()?, folder)?;
        plan.buffers.push(buffer);
    }
    if top.get("launch").is_none() && plan == Plan::default() {
        return Err(Error::invalid("the plan is empty")
            .with_help("it needs `sources`, `[buffers]` and a `[[launch]]`"));
    }
    plan.steps = step::Reader::new(&scope, &mut plan, folder).steps(top)?;
    Ok(plan)
}

fn check_version(node: Node<'_>) -> Result<()> {
    match node.literal()?.to_integer() {
        Some(VERSION) => Ok(()),
        Some(newer) if newer > VERSION => {
            let message =
                format!("the plan has version {newer}, but this kfuse reads version {VERSION}");
            Err(Error::new(ErrorKind::Version, message)
                .with_help("use a newer kfuse")
                .at(node.span()))
        }
        _ => Err(node
            .invalid("there is no such version")
            .with_help(format!("write `version = {VERSION}`"))),
    }
}

fn source(node: Node<'_>, folder: &Path) -> Result<Source> {
    let from_file = |path: Node<'_>, options| {
        Source::from_file_with(folder.join(path.string()?), options)
            .map_err(|error| error.at(path.span()))
    };
    let Ok(table) = node.table() else {
        return from_file(node, Vec::new());
    };
    table.allow(&["path", "name", "options"])?;
    let in_folder = |path: &Path| Ok(folder.join(path).to_string_lossy().into());
    let options = options::map_paths(&strings(table, "options")?, in_folder)?;
    let mut source = from_file(table.require("path")?, options)?;
    if let Some(name) = table.get("name") {
        source.name = name.string()?.into();
        validate::name(&source.name).map_err(|error| error.at(name.span()))?;
    }
    Ok(source)
}

/// A source by its name, or else by its path.
fn source_named(plan: &Plan, folder: &Path, node: Node<'_>) -> Result<SourceId> {
    let (name, sources) = (node.string()?, &plan.sources);
    let file = Content::File(folder.join(name));
    let meant = |&index: &usize| sources[index].name == name || sources[index].content == file;
    match (0..sources.len()).filter(meant).collect::<Vec<_>>()[..] {
        [index] => Ok(SourceId(index)),
        [] => {
            let known = sources.iter().map(|source| source.name.as_str());
            Err(Error::unknown(ErrorKind::UnknownName, "source", name, known).at(node.span()))
        }
        _ => Err(node
            .invalid(format!("several sources are called `{name}`"))
            .with_help("use its path, or give each its own `name`")),
    }
}

fn strings(table: Table<'_>, key: &str) -> Result<Vec<String>> {
    table
        .list(key)
        .map(|node| node.string().map(String::from))
        .collect()
}
