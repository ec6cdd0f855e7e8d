//! The names that a plan defines, and the numbers that its values stand for.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;

use toml::de::DeValue;

use super::expression;
use super::loops::Loops;
use super::node::{self, Node, Table};
use crate::error::Result;
use crate::term::Term;
use crate::{BufferId, ElementType, Error, ErrorKind, Formula, Number, ScalarId, Value, validate};

/// A new value for a constant or a scalar, parsed from `NAME=VALUE`.
///
/// The value is a number or an expression. It keeps the type that the plan states.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    name: String,
    value: String,
}

impl FromStr for Override {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text
            .rsplit_once('=')
            .map(|(name, value)| (name.trim(), value.trim()))
        {
            Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok(Self {
                name: name.into(),
                value: value.into(),
            }),
            _ => Err(Error::new(
                ErrorKind::Syntax,
                format!("expected NAME=VALUE, found {text:?}"),
            )),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Meaning<'a> {
    Constant(Node<'a>),
    Scalar(ScalarId),
    Buffer(BufferId),
}

pub(super) struct Scope<'a> {
    names: BTreeMap<&'a str, Meaning<'a>>,
    overrides: &'a [Override],
    constants: RefCell<HashMap<&'a str, Value>>,
    /// The constants being evaluated, outermost first.
    pending: RefCell<Vec<&'a str>>,
    /// Those around the step that is being read.
    pub loops: Loops,
}

impl<'a> Scope<'a> {
    pub fn new(top: Table<'a>, overrides: &'a [Override]) -> Result<Self> {
        let mut names = BTreeMap::new();
        for section in ["constants", "scalars", "buffers"] {
            for (index, (key, node)) in top.section(section)?.enumerate() {
                let meaning = match section {
                    "constants" => Meaning::Constant(node),
                    "scalars" => Meaning::Scalar(ScalarId(index)),
                    _ => Meaning::Buffer(BufferId(index)),
                };
                validate::name(key.text).map_err(|error| error.at(key.span.clone()))?;
                if names.insert(key.text, meaning).is_some() {
                    return Err(validate::defined_twice(key.text).at(key.span));
                }
            }
        }
        let scope = Self {
            names,
            overrides,
            constants: RefCell::default(),
            pending: RefCell::default(),
            loops: Loops::default(),
        };
        for Override { name, value } in overrides {
            if let None | Some(Meaning::Buffer(_)) = scope.meaning(name) {
                let error = scope.unknown("constant or scalar", name, |each| {
                    !matches!(each, Meaning::Buffer(_))
                });
                return Err(error.within(format!("cannot set {name}={value}")));
            }
        }
        for (key, _) in top.section("constants")? {
            scope.constant(key.text, 0)?;
        }
        Ok(scope)
    }

    pub fn meaning(&self, name: &str) -> Option<Meaning<'a>> {
        self.names.get(name).copied()
    }

    /// `name` is none of the names whose meaning is `wanted`.
    pub fn unknown(&self, what: &str, name: &str, wanted: fn(&Meaning<'_>) -> bool) -> Error {
        let known = self.names.iter().filter(|(_, meaning)| wanted(meaning));
        Error::unknown(
            ErrorKind::UnknownName,
            what,
            name,
            known.map(|(name, _)| *name),
        )
    }

    pub fn buffer(&self, node: Node<'_>) -> Result<BufferId> {
        let name = node.string()?;
        match self.meaning(name) {
            Some(Meaning::Buffer(id)) => Ok(id),
            _ => Err(self
                .unknown("buffer", name, |each| matches!(each, Meaning::Buffer(_)))
                .at(node.span())),
        }
    }

    /// A number, a constant or an expression, perhaps with a type.
    pub fn value(&self, node: Node<'_>) -> Result<Value> {
        self.value_at(node, 0)
    }

    /// What a node says, if that changes from round to round.
    pub fn formula(&self, node: Node<'_>) -> Result<Option<Formula>> {
        let (ty, inner) = split_type(node)?;
        let text = inner.value().as_str();
        let Some(text) = text.filter(|it| self.loops.have_index() && !self.is_plain(it)) else {
            return Ok(None);
        };
        match self.term(text, 0).map_err(|error| error.at(inner.span()))? {
            Term::Number(_) => Ok(None),
            term => Ok(Some(Formula::new(term, ty))),
        }
    }

    pub fn number(&self, node: Node<'_>) -> Result<Number> {
        Ok(self.value(node)?.number)
    }

    /// A size, a count or an offset.
    pub fn size(&self, node: Node<'_>) -> Result<u64> {
        let number = self.number(node)?;
        match number.to_integer() {
            Some(n) if n < 0 => Err(node.invalid(format!("{number} is negative"))),
            Some(n) => u64::try_from(n)
                .map_err(|_| Error::limit(format!("{number} is too large")).at(node.span())),
            None => Err(node.invalid(format!("expected a whole number, found {number}"))),
        }
    }

    pub fn sizes(&self, node: Node<'_>) -> Result<Vec<u64>> {
        node.list().map(|each| self.size(each)).collect()
    }

    /// The value of the constant or scalar `name`, which `node` defines unless it is overridden.
    pub fn definition(&self, name: &str, node: Node<'_>, depth: usize) -> Result<Value> {
        let Some(Override { value: text, .. }) =
            self.overrides.iter().rfind(|each| each.name == name)
        else {
            return self.value_at(node, depth);
        };
        let (ty, old) = split_type(node)?;
        let overridden = || {
            let mut number = self.text(text, depth)?.number;
            // An integer stays one, so that `n=1e6` serves in expressions. Zero keeps its sign.
            if old.value().is_integer()
                && let Some(n) = number.to_integer().filter(|&n| n != 0)
            {
                number = Number::Int(n);
            }
            validate::value(Value { number, ty }).map(|()| Value { number, ty })
        };
        overridden().map_err(|error| error.within(format!("cannot set {name}={text}")))
    }

    fn value_at(&self, node: Node<'_>, depth: usize) -> Result<Value> {
        let (ty, inner) = split_type(node)?;
        let value = match inner.value() {
            DeValue::String(text) => self
                .text(text, depth)
                .map_err(|error| error.at(inner.span()))?,
            _ => inner.literal()?.into(),
        };
        let value = Value {
            ty: ty.or(value.ty),
            ..value
        };
        validate::value(value).map_err(|error| error.at(inner.span()))?;
        Ok(value)
    }

    fn text(&self, text: &str, depth: usize) -> Result<Value> {
        if self.names.contains_key(text.trim()) {
            return self.constant(text.trim(), depth + 1);
        }
        if let Some(x) = self.float(text) {
            return node::float(text, x).map(Value::from);
        }
        match self.term(text, depth)? {
            Term::Number(n) => Ok(Number::Int(n).into()),
            term => Err(self.loops.ask_to_unroll(&term)),
        }
    }

    /// Whether a text is one of the plan's names or a float, and so no expression.
    fn is_plain(&self, text: &str) -> bool {
        self.names.contains_key(text.trim()) || self.float(text).is_some()
    }

    fn float(&self, text: &str) -> Option<f64> {
        let text = text.trim();
        let is_other = text.parse::<i128>().is_ok() || self.loops.index(text).is_some();
        text.parse().ok().filter(|_| !is_other)
    }

    fn term(&self, text: &str, depth: usize) -> Result<Term> {
        let lookup = |name: &str, depth| match self.loops.index(name) {
            Some(index) => Ok(index),
            None => match self.constant(name, depth)?.number {
                Number::Int(n) => Ok(Term::Number(n)),
                float => Err(Error::invalid(format!(
                    "expressions are over integers, but `{name}` is {float}"
                ))),
            },
        };
        expression::evaluate(text, depth, &lookup)
    }

    fn constant(&self, name: &str, depth: usize) -> Result<Value> {
        let (name, node) = match self.names.get_key_value(name) {
            Some((&name, &Meaning::Constant(node))) => (name, node),
            Some((_, Meaning::Scalar(_))) => {
                return Err(Error::invalid(format!(
                    "`{name}` is a run-time scalar, but this number is fixed when fusing"
                ))
                .with_help("move it to [constants]"));
            }
            Some(_) => {
                return Err(Error::invalid(format!(
                    "expected a number, but `{name}` is a buffer"
                )));
            }
            None => {
                return Err(self.unknown("constant", name, |each| {
                    matches!(each, Meaning::Constant(_))
                }));
            }
        };
        if let Some(&value) = self.constants.borrow().get(name) {
            return Ok(value);
        }
        let start = self.pending.borrow().iter().position(|&each| each == name);
        if let Some(start) = start {
            let cycle = self.pending.borrow()[start..].join(" -> ");
            return Err(Error::invalid(format!(
                "`{name}` is defined in terms of itself: {cycle} -> {name}"
            )));
        }
        expression::check_depth(depth)?;
        self.pending.borrow_mut().push(name);
        let value = self.definition(name, node, depth);
        self.pending.borrow_mut().pop();
        let value = value?;
        self.constants.borrow_mut().insert(name, value);
        Ok(value)
    }
}

/// The type and the number of `{ u32 = 5 }`. Anything but a table has no type.
fn split_type(node: Node<'_>) -> Result<(Option<ElementType>, Node<'_>)> {
    let Ok(table) = node.table() else {
        return Ok((None, node));
    };
    let mut entries = table.entries();
    match (entries.next(), entries.next()) {
        (Some((key, inner)), None) => Ok((
            Some(element_type(key.text).map_err(|error| error.at(key.span))?),
            inner,
        )),
        _ => Err(node
            .expected("a number")
            .with_help("a typed number has one key, as in `{ u32 = 5 }`")),
    }
}

pub(super) fn element_type(name: &str) -> Result<ElementType> {
    ElementType::from_name(name.trim()).ok_or_else(|| {
        let known = ElementType::ALL.map(ElementType::name).join(", ");
        Error::new(
            ErrorKind::UnknownName,
            format!("unknown type `{}`", name.escape_debug()),
        )
        .with_help(format!(
            "the types are {known}; a vector's lanes go in the shape"
        ))
    })
}
