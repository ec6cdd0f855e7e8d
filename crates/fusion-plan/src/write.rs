//! A plan as TOML 1.0, with no constants, and no expressions but those over the indices of loops.

use std::collections::HashSet;
use std::path::Path;

use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use crate::error::Result;
use crate::formula::index_name;
use crate::read::{VERSION, is_index_name};
use crate::term::Term;
use crate::{
    Arg, Buffer, BufferId, Content, Error, Init, Launch, Number, Plan, Source, SourceKind, Step,
    Temporary, Value, options, validate,
};

/// Keys, each with its value as TOML.
type Pairs = Vec<(&'static str, String)>;

impl Plan {
    /// The text of a plan file that is to lie in `folder`.
    ///
    /// Files inside `folder` are named relative to it, and others by absolute paths. A source in
    /// memory is named by [`Source::file_name`], and the caller writes it there.
    pub fn to_toml(&self, folder: &Path) -> Result<String> {
        self.validate()?;
        let mut top = vec![("version", VERSION.to_string())];
        top.extend(
            self.target
                .as_ref()
                .map(|target| ("target", string(target))),
        );
        top.extend(self.arch.as_ref().map(|arch| ("arch", string(arch))));
        top.push(("sources", sources(&self.sources, folder)?));
        if self.steps.is_empty() {
            top.push(("launch", "[]".into()));
        }
        let mut text = lines(top);
        if !self.scalars.is_empty() {
            text += "\n[scalars]\n";
        }
        for scalar in &self.scalars {
            text += &format!("{} = {}\n", scalar.name.to_toml_key(), value(scalar.value));
        }
        text += "\n[buffers]\n";
        for each in &self.buffers {
            text += &format!(
                "{} = {}\n",
                each.name.to_toml_key(),
                buffer(self, each, folder)?
            );
        }
        steps(self, &self.steps, "launch", &[], &mut text)?;
        Ok(text)
    }
}

fn sources(sources: &[Source], folder: &Path) -> Result<String> {
    let mut in_memory = HashSet::new();
    let mut entries = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let file = match &source.content {
            Content::File(file) if SourceKind::of(file, &source.options) != Some(source.kind) => {
                let (file, extension) = (file.display(), source.kind.extension());
                return Err(Error::invalid(format!(
                    "a plan file cannot say that `{file}` is a .{extension} source"
                )));
            }
            Content::File(file) => path(file, folder)?,
            Content::Memory(_) => {
                validate::name(&source.name)?;
                if !in_memory.insert(source.file_name()) {
                    return Err(Error::invalid(format!(
                        "several sources are called `{}`",
                        source.name
                    )));
                }
                source.file_name()
            }
        };
        let mut pairs = vec![("path", string(&file))];
        let name = unique_name(sources, index);
        if Path::new(&file).file_stem() != Some(name.as_ref()) {
            pairs.push(("name", string(&name)));
        }
        if !source.options.is_empty() {
            let options = options::map_paths(&source.options, |include| path(include, folder))?;
            pairs.push(("options", list(options.iter().map(|option| string(option)))));
        }
        entries.push(if pairs.len() == 1 {
            string(&file)
        } else {
            table(pairs)
        });
    }
    Ok(list(entries))
}

/// Files in different folders may share a stem, but a launch must be able to pick one.
fn unique_name(sources: &[Source], index: usize) -> String {
    let name = &sources[index].name;
    match sources[..index]
        .iter()
        .filter(|earlier| earlier.name == *name)
        .count()
    {
        0 => name.clone(),
        twins => format!("{name} ({})", twins + 1),
    }
}

fn path(file: &Path, folder: &Path) -> Result<String> {
    let absolute = |path: &Path| {
        std::path::absolute(Path::new(".").join(path)).map_err(|cause| Error::reading(path, cause))
    };
    let file = absolute(file)?;
    match file
        .strip_prefix(absolute(folder)?)
        .unwrap_or(&file)
        .to_str()
    {
        Some("") => Ok(".".into()),
        Some(text) => Ok(text.into()),
        None => Err(Error::invalid(format!(
            "a plan file cannot name `{}`, which is not Unicode",
            file.display()
        ))),
    }
}

fn buffer(plan: &Plan, buffer: &Buffer, folder: &Path) -> Result<String> {
    let mut pairs = vec![
        ("type", string(buffer.ty.name())),
        ("shape", list(&buffer.shape)),
    ];
    match &buffer.init {
        Init::Constant(Number::Int(0)) => {}
        Init::Constant(constant) => pairs.push(("init", number(*constant))),
        Init::Iota => pairs.push(("init", string("iota"))),
        Init::Random(range) => {
            pairs.push(("init", string("random")));
            pairs.extend(range.map(|(low, high)| ("range", list([low, high].map(number)))));
        }
        Init::File(file) => pairs.push(("file", string(&path(file, folder)?))),
        Init::Undefined => pairs.push(("init", string("undefined"))),
    }
    pairs.extend(buffer.symbol.as_ref().map(|it| ("symbol", string(it))));
    let source = buffer.source.map(|id| unique_name(&plan.sources, id.0));
    pairs.extend(source.map(|name| ("source", string(&name))));
    match &buffer.temporary {
        Temporary::No => {}
        Temporary::Whole => pairs.push(("temporary", "true".into())),
        Temporary::Parts(parts) => {
            let parts = parts.iter().map(|part| {
                let count = part.end - part.start;
                table(vec![
                    ("offset", part.start.to_string()),
                    ("count", count.to_string()),
                ])
            });
            pairs.push(("temporary", list(parts)));
        }
    }
    Ok(table(pairs))
}

/// `indices` has a name for each loop around the steps, which is empty if nothing uses it.
fn steps(
    plan: &Plan,
    entries: &[Step],
    header: &str,
    indices: &[&str],
    text: &mut String,
) -> Result<()> {
    let name = |id: &BufferId| string(&plan.buffers[id.0].name);
    for step in entries {
        let pairs = match step {
            Step::Launch(each) => launch(plan, each, indices)?,
            Step::Fill { buffer, value } => vec![("fill", name(buffer)), ("value", number(*value))],
            Step::Copy { from, to } => vec![("copy", name(from)), ("to", name(to))],
            Step::Repeat { count, body } if body.is_empty() => {
                vec![("repeat", count.to_string()), ("launch", "[]".into())]
            }
            Step::Repeat { count, .. } => vec![("repeat", count.to_string())],
            Step::External {
                name: external,
                reads,
                writes,
            } => {
                let scalars = plan.scalars_set_by(external);
                let scalars = scalars.map(|id| string(&plan.scalars[id.0].name));
                vec![
                    ("external", string(external)),
                    ("reads", list(reads.iter().map(name))),
                    ("writes", list(writes.iter().map(name).chain(scalars))),
                ]
            }
        };
        *text += &format!("\n[[{header}]]\n{}", lines(pairs));
        if let Step::Repeat { body, .. } = step {
            let index = index_name(body).map(|wanted| free_name(plan, indices, wanted));
            text.extend(index.iter().map(|it| lines(vec![("index", string(it))])));
            let indices = [indices, &[index.as_deref().unwrap_or_default()]].concat();
            steps(plan, body, &format!("{header}.launch"), &indices, text)?;
        }
    }
    Ok(())
}

/// A name for an index. In a plan that was built in code, the one it has may be taken.
fn free_name(plan: &Plan, indices: &[&str], wanted: &str) -> String {
    let is_free = |name: &String| {
        is_index_name(name)
            && !indices.contains(&name.as_str())
            && plan.buffer_named(name).is_none()
            && plan.scalar_named(name).is_none()
    };
    let others = (1..).map(|number| format!("i{number}"));
    let mut names = [wanted.to_owned()].into_iter().chain(others);
    names.find(is_free).unwrap_or_default()
}

fn launch(plan: &Plan, launch: &Launch, indices: &[&str]) -> Result<Pairs> {
    let mut pairs = vec![("kernel", string(&launch.kernel))];
    pairs.extend(
        launch
            .source
            .map(|id| ("source", string(&unique_name(&plan.sources, id.0)))),
    );
    pairs.push(("global", list(&launch.global)));
    pairs.extend(launch.local.as_ref().map(|local| ("local", list(local))));
    if !launch.offset.is_empty() {
        pairs.push(("offset", list(&launch.offset)));
    }
    if launch.shared != 0 {
        pairs.push(("shared", launch.shared.to_string()));
    }
    pairs.extend(launch.subgroup.map(|size| ("subgroup", size.to_string())));
    let renamed = |outward: usize, _: &_| Term::Index {
        outward,
        name: indices[indices.len() - 1 - outward].into(),
    };
    let terms = (launch.formulas.iter()).map(|it| it.term.substituted(&renamed));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    pairs.push(("args", args(plan, (launch, &terms), &launch.args)));
    Ok(pairs)
}

/// `terms` are those of the launch's formulas, with the indices named as their loops are.
fn args(plan: &Plan, (launch, terms): (&Launch, &[Term]), entries: &[Arg]) -> String {
    list(entries.iter().map(|arg| match arg {
        _ if let Some(index) = launch.formula_of(arg) => {
            let term = match &terms[index] {
                Term::Number(number) => number.to_string(),
                term => string(&term.to_string()),
            };
            match (arg, launch.formulas[index].ty) {
                (Arg::Buffer { buffer, .. }, _) => table(vec![
                    ("buffer", string(&plan.buffers[buffer.0].name)),
                    ("offset", term),
                ]),
                (_, Some(ty)) => table(vec![(ty.name(), term)]),
                (_, None) => term,
            }
        }
        Arg::Buffer { buffer, offset: 0 } => string(&plan.buffers[buffer.0].name),
        Arg::Buffer { buffer, offset } => table(vec![
            ("buffer", string(&plan.buffers[buffer.0].name)),
            ("offset", offset.to_string()),
        ]),
        Arg::Scalar(scalar) => string(&plan.scalars[scalar.0].name),
        Arg::Value(each) => value(*each),
        Arg::Local(bytes) => table(vec![("local", bytes.to_string())]),
        Arg::Null => table(vec![("null", "true".into())]),
        Arg::Fields(fields) => table(vec![("fields", args(plan, (launch, terms), fields))]),
        Arg::Bytes(bytes) => table(vec![("bytes", string(&hex::encode(bytes)))]),
    }))
}

fn value(value: Value) -> String {
    match value.ty {
        Some(ty) => table(vec![(ty.name(), number(value.number))]),
        None => number(value.number),
    }
}

fn number(number: Number) -> String {
    match number {
        Number::Float(x) if x.is_nan() => x.to_toml_value(),
        _ => number.to_string(),
    }
}

fn string(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    format!("[{}]", items.join(", "))
}

fn table(pairs: Pairs) -> String {
    format!("{{ {} }}", assignments(pairs).join(", "))
}

fn lines(pairs: Pairs) -> String {
    assignments(pairs).join("\n") + "\n"
}

fn assignments(pairs: Pairs) -> Vec<String> {
    pairs
        .iter()
        .map(|(key, value)| format!("{key} = {value}"))
        .collect()
}
