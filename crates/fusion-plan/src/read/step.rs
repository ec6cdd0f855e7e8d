//! Reads the entries of a `launch` list.

use std::path::Path;

use toml::de::DeValue;

use super::node::{Node, Table};
use super::scope::{Meaning, Scope};
use crate::error::Result;
use crate::{Arg, Content, ElementType, Error, ErrorKind, Launch, Plan, SourceId, Step, validate};

/// The keys of each kind of entry. The first names the kind.
const KINDS: [&[&str]; 5] = [
    &[
        "kernel", "source", "global", "local", "offset", "grid", "block", "shared", "subgroup",
        "args",
    ],
    &["fill", "value"],
    &["copy", "to"],
    &["repeat", "launch"],
    &["external", "reads", "writes"],
];

/// The keys of each kind of argument table, apart from typed numbers. The first names the kind.
const ARGUMENTS: [&[&str]; 5] = [
    &["buffer", "offset"],
    &["local"],
    &["null"],
    &["fields"],
    &["bytes"],
];

pub(super) struct Reader<'a> {
    scope: &'a Scope<'a>,
    /// Everything but the steps.
    plan: &'a Plan,
    folder: &'a Path,
    count: usize,
}

impl<'a> Reader<'a> {
    pub fn new(scope: &'a Scope<'a>, plan: &'a Plan, folder: &'a Path) -> Self {
        Self {
            scope,
            plan,
            folder,
            count: 0,
        }
    }

    /// The `launch` list of the plan or of a loop.
    pub fn steps(&mut self, owner: Table<'_>, depth: usize) -> Result<Vec<Step>> {
        validate::nesting(depth)?;
        let read = |node: Node<'_>| {
            let table = node.table()?;
            self.step(table, depth).map_err(|error| table.locate(error))
        };
        owner.list("launch").map(read).collect()
    }

    fn step(&mut self, table: Table<'_>, depth: usize) -> Result<Step> {
        let scope = self.scope;
        let Some((kind, head)) = kind_of(table, &KINDS)? else {
            table.allow(&KINDS.concat())?;
            return Err(Error::invalid("the entry does not say what to do")
                .with_help("give it one of `kernel`, `fill`, `copy`, `repeat` and `external`"));
        };
        let buffers = |key| {
            table
                .list(key)
                .map(|node| scope.buffer(node))
                .collect::<Result<_>>()
        };
        let step = match kind {
            "kernel" => Step::Launch(self.launch(head.string()?, table)?),
            "fill" => Step::Fill {
                buffer: scope.buffer(head)?,
                value: scope.number(table.require("value")?)?,
            },
            "copy" => Step::Copy {
                from: scope.buffer(head)?,
                to: scope.buffer(table.require("to")?)?,
            },
            "external" => Step::External {
                name: head.string()?.into(),
                reads: buffers("reads")?,
                writes: buffers("writes")?,
            },
            _ => {
                table.require("launch").map_err(|error| {
                    error.with_help(
                        "put the loop's steps in `launch = [...]`, or under `[[launch.launch]]`",
                    )
                })?;
                return Ok(Step::Repeat {
                    count: scope.size(head)?,
                    body: self.steps(table, depth + 1)?,
                });
            }
        };
        self.count += 1;
        validate::step_count(self.count)?;
        validate::step(self.plan, &step)?;
        Ok(step)
    }

    fn launch(&self, kernel: &str, table: Table<'_>) -> Result<Launch> {
        let (global, local) = self.range(table)?;
        let size = |key| table.get(key).map(|node| self.scope.size(node)).transpose();
        Ok(Launch {
            kernel: kernel.into(),
            source: table
                .get("source")
                .map(|node| self.source(node))
                .transpose()?,
            global,
            local,
            offset: table
                .get("offset")
                .map_or(Ok(Vec::new()), |node| self.scope.sizes(node))?,
            shared: size("shared")?.unwrap_or(0),
            subgroup: size("subgroup")?.map(|size| size.try_into().unwrap_or(u32::MAX)),
            args: table
                .list("args")
                .map(|node| self.arg(node, 0))
                .collect::<Result<_>>()?,
            span: Some(table.span()),
        })
    }

    /// The global size and the group size, from either way of stating them.
    fn range(&self, table: Table<'_>) -> Result<(Vec<u64>, Option<Vec<u64>>)> {
        let sizes = |key| {
            table
                .get(key)
                .map(|node| self.scope.sizes(node))
                .transpose()
        };
        match (
            sizes("global")?,
            sizes("local")?,
            sizes("grid")?,
            sizes("block")?,
        ) {
            (Some(global), local, None, None) => Ok((global, local)),
            (None, None, Some(mut grid), Some(mut block))
                if !grid.is_empty() && !block.is_empty() =>
            {
                // As with CUDA's `dim3`, a dimension that is left out is 1.
                let dimensions = grid.len().max(block.len());
                grid.resize(dimensions, 1);
                block.resize(dimensions, 1);
                let global = grid
                    .iter()
                    .zip(&block)
                    .map(|(groups, size)| groups.saturating_mul(*size));
                Ok((global.collect(), Some(block)))
            }
            _ => Err(Error::invalid("the launch does not state one range")
                .with_help("give `global`, with or without `local`; or both `grid` and `block`")),
        }
    }

    /// A source by its name, or else by its path.
    fn source(&self, node: Node<'_>) -> Result<SourceId> {
        let (name, sources) = (node.string()?, &self.plan.sources);
        let file = Content::File(self.folder.join(name));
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

    fn arg(&self, node: Node<'_>, depth: usize) -> Result<Arg> {
        let read = || {
            validate::nesting(depth)?;
            let arg = match node.value() {
                DeValue::String(name) => self.named(name, node)?,
                DeValue::Table(_) => self.tagged(node, depth)?,
                DeValue::Array(_) if depth > 0 => self.fields(node, depth)?,
                DeValue::Array(_) => {
                    return Err(node
                        .expected("an argument")
                        .with_help("write a vector or a struct as `{ fields = [...] }`"));
                }
                DeValue::Boolean(flag) => Arg::Value(crate::Number::Int((*flag).into()).into()),
                _ => Arg::Value(self.scope.value(node)?),
            };
            validate::arg(self.plan, &arg, depth).map(|()| arg)
        };
        read().map_err(|error| error.at(node.span()))
    }

    fn named(&self, name: &str, node: Node<'_>) -> Result<Arg> {
        let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_.".contains(c));
        match self.scope.meaning(name) {
            Some(Meaning::Buffer(buffer)) => Ok(Arg::Buffer { buffer, offset: 0 }),
            Some(Meaning::Scalar(scalar)) => Ok(Arg::Scalar(scalar)),
            None if is_word => Err(self
                .scope
                .unknown("buffer, scalar or constant", name, |_| true)),
            _ => self.scope.value(node).map(Arg::Value),
        }
    }

    fn tagged(&self, node: Node<'_>, depth: usize) -> Result<Arg> {
        let (scope, table) = (self.scope, node.table()?);
        let Some((kind, head)) = kind_of(table, &ARGUMENTS)? else {
            if table
                .entries()
                .all(|(key, _)| ElementType::from_name(key.text).is_none())
            {
                table.allow(
                    &[
                        &ARGUMENTS.concat()[..],
                        &ElementType::ALL.map(ElementType::name),
                    ]
                    .concat(),
                )?;
            }
            return scope.value(node).map(Arg::Value);
        };
        match kind {
            "buffer" => Ok(Arg::Buffer {
                buffer: scope.buffer(head)?,
                offset: table.get("offset").map_or(Ok(0), |node| scope.size(node))?,
            }),
            "local" => scope.size(head).map(Arg::Local),
            "null" if head.value().as_bool() == Some(true) => Ok(Arg::Null),
            "null" => Err(head.invalid("a null pointer is `{ null = true }`")),
            "fields" => self.fields(head, depth),
            _ => hex::decode(head.string()?.split_whitespace().collect::<String>())
                .map(Arg::Bytes)
                .map_err(|_| head.invalid("expected two hexadecimal digits for each byte")),
        }
    }

    fn fields(&self, list: Node<'_>, depth: usize) -> Result<Arg> {
        let fields = list.list().map(|field| self.arg(field, depth + 1));
        fields.collect::<Result<_>>().map(Arg::Fields)
    }
}

/// Which of `kinds` the table is, with the value of the key that says so.
fn kind_of<'a>(
    table: Table<'a>,
    kinds: &[&[&'static str]],
) -> Result<Option<(&'static str, Node<'a>)>> {
    let mut present = kinds
        .iter()
        .filter_map(|keys| Some((keys, table.get(keys[0])?)));
    match (present.next(), present.next()) {
        (Some((first, _)), Some((second, node))) => Err(node.invalid(format!(
            "`{}` and `{}` cannot share one table",
            first[0], second[0]
        ))),
        (Some((keys, head)), None) => table.allow(keys).map(|()| Some((keys[0], head))),
        _ => Ok(None),
    }
}
