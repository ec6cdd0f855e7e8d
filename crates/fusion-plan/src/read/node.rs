//! TOML values that know their place in the text.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::Result;
use crate::{Error, ErrorKind, Number};

#[derive(Clone, Copy)]
pub(super) struct Node<'a>(&'a Spanned<DeValue<'a>>);

#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    node: Node<'a>,
    entries: &'a DeTable<'a>,
}

pub(super) struct Key<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

impl<'a> Node<'a> {
    pub fn new(value: &'a Spanned<DeValue<'a>>) -> Self {
        Self(value)
    }

    pub fn value(self) -> &'a DeValue<'a> {
        self.0.get_ref()
    }

    pub fn span(self) -> Range<usize> {
        self.0.span()
    }

    pub fn invalid(self, message: impl Into<String>) -> Error {
        Error::invalid(message).at(self.span())
    }

    pub fn expected(self, what: &str) -> Error {
        let found = match self.value() {
            DeValue::String(_) => "a string",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.invalid(format!("expected {what}, found {found}"))
    }

    pub fn string(self) -> Result<&'a str> {
        self.value()
            .as_str()
            .ok_or_else(|| self.expected("a string"))
    }

    pub fn table(self) -> Result<Table<'a>> {
        match self.value() {
            DeValue::Table(entries) => Ok(Table {
                node: self,
                entries,
            }),
            _ => Err(self.expected("a table")),
        }
    }

    /// The entries of a list. Anything else stands for a list of itself, as in `global = 1024`.
    pub fn list(self) -> impl Iterator<Item = Node<'a>> {
        let items = match self.value() {
            DeValue::Array(items) => items,
            _ => std::slice::from_ref(self.0),
        };
        items.iter().map(Node)
    }

    /// A number that is written out.
    pub fn literal(self) -> Result<Number> {
        let number = match self.value() {
            DeValue::Integer(n) => i128::from_str_radix(n.as_str(), n.radix())
                .map(Number::Int)
                .map_err(|_| too_large()),
            DeValue::Float(x) => float(
                x.as_str(),
                x.as_str().parse().map_err(|_| self.expected("a number"))?,
            ),
            _ => Err(self.expected("a number")),
        };
        number.map_err(|error| error.at(self.span()))
    }
}

/// `parsed`, unless `text` only became infinite by being too large.
pub(super) fn float(text: &str, parsed: f64) -> Result<Number> {
    if parsed.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) {
        return Err(too_large());
    }
    Ok(Number::Float(parsed))
}

fn too_large() -> Error {
    Error::invalid("the number is too large")
}

impl<'a> Table<'a> {
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.entries.get(key).map(Node)
    }

    pub fn require(self, key: &str) -> Result<Node<'a>> {
        self.get(key)
            .ok_or_else(|| self.node.invalid(format!("`{key}` is missing")))
    }

    /// The list under `key`, which may be absent.
    pub fn list(self, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.get(key).into_iter().flat_map(Node::list)
    }

    pub fn entries(self) -> impl Iterator<Item = (Key<'a>, Node<'a>)> {
        self.entries.iter().map(|(key, value)| {
            (
                Key {
                    text: key.get_ref(),
                    span: key.span(),
                },
                Node(value),
            )
        })
    }

    /// The entries of the table under `key`, which may be absent.
    pub fn section(self, key: &str) -> Result<impl Iterator<Item = (Key<'a>, Node<'a>)> + use<'a>> {
        let table = self.get(key).map(Node::table).transpose()?;
        Ok(table.into_iter().flat_map(Table::entries))
    }

    /// Refuses keys other than these.
    pub fn allow(self, keys: &[&str]) -> Result<()> {
        match self.entries().find(|(key, _)| !keys.contains(&key.text)) {
            Some((key, _)) => {
                Err(
                    Error::unknown(ErrorKind::UnknownKey, "key", key.text, keys.iter().copied())
                        .at(key.span),
                )
            }
            None => Ok(()),
        }
    }

    /// From the table's header to the end of its last value.
    pub fn span(self) -> Range<usize> {
        let own = self.node.span();
        own.start
            ..self
                .entries()
                .map(|(_, node)| node.span().end)
                .fold(own.end, usize::max)
    }

    /// Points `error` at the key that it is about, or else at the table.
    pub fn locate(self, error: Error) -> Error {
        let node = error.key().and_then(|key| match key {
            "global" => self.get(key).or(self.get("grid")),
            "local" => self.get(key).or(self.get("block")),
            _ => self.get(key),
        });
        error.at(node.unwrap_or(self.node).span())
    }
}
