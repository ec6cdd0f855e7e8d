//! Reads the entries of a `launch` list.

use std::path::Path;

use toml::de::DeValue;

use super::expression::{is_index_name, is_word};
use super::loops::Rounds;
use super::node::{Node, Table};
use super::scope::{Meaning, Scope};
use super::source_named;
use crate::error::Result;
use crate::{Arg, BufferId, ElementType, Error, Launch, Plan, Step, limits, validate};

/// The keys of each kind of entry. The first names the kind.
const KINDS: [&[&str]; 5] = [
    &[
        "kernel", "source", "global", "local", "offset", "grid", "block", "shared", "subgroup",
        "args",
    ],
    &["fill", "value"],
    &["copy", "to"],
    &["repeat", "index", "launch"],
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
    plan: &'a mut Plan,
    folder: &'a Path,
    /// The steps so far.
    count: usize,
    /// The bytes of the steps' text that have been read, which unrolling multiplies.
    bytes: u64,
}

impl<'a> Reader<'a> {
    pub fn new(scope: &'a Scope<'a>, plan: &'a mut Plan, folder: &'a Path) -> Self {
        Self {
            scope,
            plan,
            folder,
            count: 0,
            bytes: 0,
        }
    }

    /// The `launch` list of the plan or of a loop.
    pub fn steps(&mut self, owner: Table<'_>) -> Result<Vec<Step>> {
        validate::nesting(self.scope.loops.depth())?;
        let mut steps = Vec::new();
        for node in owner.list("launch") {
            let table = node.table()?;
            (self.add(table, &mut steps)).map_err(|error| table.locate(error))?;
        }
        Ok(steps)
    }

    fn add(&mut self, table: Table<'_>, steps: &mut Vec<Step>) -> Result<()> {
        let scope = self.scope;
        let Some((kind, head)) = kind_of(table, &KINDS)? else {
            table.allow(&KINDS.concat())?;
            return Err(Error::invalid("the entry does not say what to do")
                .with_help("give it one of `kernel`, `fill`, `copy`, `repeat` and `external`"));
        };
        if scope.loops.have_index() {
            self.bytes += if kind == "repeat" {
                1
            } else {
                table.span().len() as u64
            };
        }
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
            "external" => self.external(head.string()?, table)?,
            _ => return self.repeat(head, table, steps),
        };
        self.count += 1;
        validate::step_count(self.count)?;
        validate::step(self.plan, &step, &scope.loops.counts())?;
        steps.push(step);
        Ok(())
    }

    /// Adds a loop, or the steps of all its rounds if it cannot stay one.
    fn repeat(&mut self, head: Node<'_>, table: Table<'_>, steps: &mut Vec<Step>) -> Result<()> {
        table.require("launch").map_err(|error| {
            error
                .with_help("put the loop's steps in `launch = [...]`, or under `[[launch.launch]]`")
        })?;
        let (scope, before) = (self.scope, self.count);
        let count = scope.size(head)?;
        let index = table.get("index").map(|it| self.index(it)).transpose()?;
        let body = (scope.loops).within(index, Rounds::All(count), || self.steps(table));
        if !scope.loops.take_request() {
            steps.push(Step::Repeat { count, body: body? });
            return Ok(());
        }
        self.count = before;
        let name = index.unwrap_or_default();
        for round in 0..count {
            if count > limits::STEPS as u64 || self.bytes > 2 * limits::FILE_BYTES {
                let message = format!("the loop over `{name}` is too long to unroll");
                return Err(Error::limit(message).at(head.span()).with_help(
                    "it stays a loop if its index is only in the numbers and views among `args`",
                ));
            }
            let body = (scope.loops).within(index, Rounds::Only(round), || self.steps(table));
            steps.extend(body.map_err(|error| error.within(format!("in round {name} = {round}")))?);
        }
        Ok(())
    }

    fn index<'n>(&self, node: Node<'n>) -> Result<&'n str> {
        let name = node.string()?;
        if !is_index_name(name) {
            return Err(node
                .invalid(format!("{name:?} cannot be an index"))
                .with_help("use letters, digits and `_`, and start with no digit"));
        }
        if self.scope.meaning(name).is_some() || self.scope.loops.index(name).is_some() {
            return Err(validate::defined_twice(name).at(node.span()).with_help(
                "an index cannot have the name of a constant, a scalar, a buffer or an outer index",
            ));
        }
        Ok(name)
    }

    fn external(&mut self, name: &str, table: Table<'_>) -> Result<Step> {
        let scope = self.scope;
        let reads = table.list("reads").map(|node| scope.buffer(node));
        let (reads, mut writes) = (reads.collect::<Result<_>>()?, Vec::new());
        for node in table.list("writes") {
            let written = node.string()?;
            match scope.meaning(written) {
                Some(Meaning::Buffer(buffer)) => writes.push(buffer),
                Some(Meaning::Scalar(scalar)) => {
                    let setters = &mut self.plan.scalars[scalar.0].set_by;
                    if !setters.iter().any(|it| it == name) {
                        setters.push(name.into());
                    }
                }
                Some(Meaning::Constant(_)) => {
                    let message = format!("the constant `{written}` is fixed when fusing");
                    return Err(node.invalid(message).with_help("move it to [scalars]"));
                }
                None => {
                    let is_written = |it: &Meaning<'_>| !matches!(it, Meaning::Constant(_));
                    let error = scope.unknown("buffer or scalar", written, is_written);
                    return Err(error.at(node.span()));
                }
            }
        }
        Ok(Step::External {
            name: name.into(),
            reads,
            writes,
        })
    }

    fn launch(&self, kernel: &str, table: Table<'_>) -> Result<Launch> {
        let (global, local) = self.range(table)?;
        let size = |key| table.get(key).map(|node| self.scope.size(node)).transpose();
        let mut launch = Launch {
            kernel: kernel.into(),
            source: table
                .get("source")
                .map(|node| source_named(self.plan, self.folder, node))
                .transpose()?,
            global,
            local,
            offset: table
                .get("offset")
                .map_or(Ok(Vec::new()), |node| self.scope.sizes(node))?,
            shared: size("shared")?.unwrap_or(0),
            subgroup: size("subgroup")?.map(|size| size.try_into().unwrap_or(u32::MAX)),
            args: Vec::new(),
            formulas: Vec::new(),
            span: Some(table.span()),
        };
        for node in table.list("args") {
            let arg = self.arg(&mut launch, node, 0)?;
            launch.args.push(arg);
        }
        Ok(launch)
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

    /// An argument for `launch`, which gets its formulas.
    fn arg(&self, launch: &mut Launch, node: Node<'_>, depth: usize) -> Result<Arg> {
        let mut read = || {
            validate::nesting(depth)?;
            let arg = match node.value() {
                DeValue::String(name) => self.named(launch, name, node)?,
                DeValue::Table(_) => self.tagged(launch, node, depth)?,
                DeValue::Array(_) if depth > 0 => self.fields(launch, node, depth)?,
                DeValue::Array(_) => {
                    return Err(node
                        .expected("an argument")
                        .with_help("write a vector or a struct as `{ fields = [...] }`"));
                }
                DeValue::Boolean(flag) => Arg::Value(crate::Number::Int((*flag).into()).into()),
                _ => Arg::Value(self.scope.value(node)?),
            };
            let loops = self.scope.loops.counts();
            validate::arg(self.plan, (launch, &loops), &arg, depth).map(|()| arg)
        };
        read().map_err(|error| error.at(node.span()))
    }

    fn named(&self, launch: &mut Launch, name: &str, node: Node<'_>) -> Result<Arg> {
        match self.scope.meaning(name) {
            Some(Meaning::Buffer(buffer)) => Ok(Arg::Buffer { buffer, offset: 0 }),
            Some(Meaning::Scalar(scalar)) => Ok(Arg::Scalar(scalar)),
            None if is_word(name) && self.scope.loops.index(name).is_none() => Err(self
                .scope
                .unknown("buffer, scalar or constant", name, |_| true)),
            _ => self.number(launch, node),
        }
    }

    fn number(&self, launch: &mut Launch, node: Node<'_>) -> Result<Arg> {
        match self.scope.formula(node)? {
            Some(formula) => Ok(launch.number_by_round(formula)),
            None => self.scope.value(node).map(Arg::Value),
        }
    }

    fn view(&self, launch: &mut Launch, buffer: BufferId, offset: Node<'_>) -> Result<Arg> {
        if let Some(formula) = self.scope.formula(offset)? {
            return Ok(launch.view_by_round(buffer, formula));
        }
        let offset = self.scope.size(offset)?;
        // Checked here, since an absurd offset would pass for a placeholder.
        validate::view(&self.plan.buffers[buffer.0], offset.into(), launch)?;
        Ok(Arg::Buffer { buffer, offset })
    }

    fn tagged(&self, launch: &mut Launch, node: Node<'_>, depth: usize) -> Result<Arg> {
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
            return self.number(launch, node);
        };
        match kind {
            "buffer" => match table.get("offset") {
                Some(offset) => self.view(launch, scope.buffer(head)?, offset),
                None => scope.buffer(head).map(Arg::from),
            },
            "local" => scope.size(head).map(Arg::Local),
            "null" if head.value().as_bool() == Some(true) => Ok(Arg::Null),
            "null" => Err(head.invalid("a null pointer is `{ null = true }`")),
            "fields" => self.fields(launch, head, depth),
            _ => hex::decode(head.string()?.split_whitespace().collect::<String>())
                .map(Arg::Bytes)
                .map_err(|_| head.invalid("expected two hexadecimal digits for each byte")),
        }
    }

    fn fields(&self, launch: &mut Launch, list: Node<'_>, depth: usize) -> Result<Arg> {
        let fields = list.list().map(|field| self.arg(launch, field, depth + 1));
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
