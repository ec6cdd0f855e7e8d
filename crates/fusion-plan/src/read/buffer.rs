//! Reads an entry of `[buffers]`.

use std::path::Path;

use toml::de::DeValue;

use super::node::{Node, Table};
use super::scope::{self, Meaning, Scope};
use super::source_named;
use crate::error::Result;
use crate::{Buffer, ErrorKind, Init, Number, Plan, Temporary, nearest, validate};

pub(super) fn read(
    scope: &Scope<'_>,
    plan: &Plan,
    name: &str,
    table: Table<'_>,
    folder: &Path,
) -> Result<Buffer> {
    table.allow(&[
        "type",
        "shape",
        "init",
        "range",
        "file",
        "temporary",
        "symbol",
        "source",
    ])?;
    let ty = table.require("type")?;
    let buffer = Buffer {
        name: name.into(),
        ty: scope::element_type(ty.string()?).map_err(|error| error.at(ty.span()))?,
        shape: scope.sizes(table.require("shape")?)?,
        init: init(scope, table, folder)?,
        temporary: table
            .get("temporary")
            .map_or(Ok(Temporary::No), |node| temporary(scope, node))?,
        symbol: (table.get("symbol").map(Node::string).transpose()?).map(String::from),
        source: (table.get("source").map(|it| source_named(plan, folder, it))).transpose()?,
    };
    validate::buffer(plan, &buffer).map_err(|error| table.locate(error))?;
    Ok(buffer)
}

fn init(scope: &Scope<'_>, table: Table<'_>, folder: &Path) -> Result<Init> {
    let init = match (table.get("init"), table.get("file")) {
        (Some(_), Some(file)) => {
            return Err(file.invalid("a buffer has `init` or `file`, not both"));
        }
        (Some(init), None) => pattern(scope, init)?,
        (None, Some(file)) => Init::File(folder.join(file.string()?)),
        (None, None) => Init::Constant(Number::Int(0)),
    };
    let Some(range) = table.get("range") else {
        return Ok(init);
    };
    if init != Init::Random(None) {
        return Err(range.invalid("`range` goes with `init = \"random\"`"));
    }
    match range.list().collect::<Vec<_>>()[..] {
        [low, high] => Ok(Init::Random(Some((
            scope.number(low)?,
            scope.number(high)?,
        )))),
        _ => Err(range.invalid("a range has two numbers, `[low, high]`")),
    }
}

fn pattern(scope: &Scope<'_>, node: Node<'_>) -> Result<Init> {
    let word = node.value().as_str().unwrap_or_default();
    // Plans had constants of that name before the word had a meaning.
    let is_constant = matches!(scope.meaning(word), Some(Meaning::Constant(_)));
    match word.to_ascii_lowercase().as_str() {
        "iota" => Ok(Init::Iota),
        "random" => Ok(Init::Random(None)),
        "undefined" if !is_constant => Ok(Init::Undefined),
        _ => scope.number(node).map(Init::Constant).map_err(|error| match nearest(word, ["iota", "random", "undefined"]) {
            Some(nearest) => error.with_help(format!("did you mean `{nearest}`?")),
            None if error.kind() == ErrorKind::Invalid => error,
            None => error.with_help("`init` is a number, a constant, \"iota\", \"random\" or \"undefined\"; a .npy file goes under `file`"),
        }),
    }
}

fn temporary(scope: &Scope<'_>, node: Node<'_>) -> Result<Temporary> {
    let part = |node: Node<'_>| {
        let table = node.table()?;
        table.allow(&["offset", "count"])?;
        let offset = table.get("offset").map_or(Ok(0), |node| scope.size(node))?;
        Ok(offset..offset.saturating_add(scope.size(table.require("count")?)?))
    };
    match node.value() {
        DeValue::Boolean(true) => Ok(Temporary::Whole),
        DeValue::Boolean(false) => Ok(Temporary::No),
        DeValue::Array(_) | DeValue::Table(_) => node
            .list()
            .map(part)
            .collect::<Result<_>>()
            .map(Temporary::Parts),
        _ => Err(node.expected("`true`, `false` or a list of `{ offset, count }`")),
    }
}
