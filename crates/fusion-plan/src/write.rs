//! A plan as TOML 1.0, with no constants or expressions.

use std::collections::HashSet;
use std::path::Path;

use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use crate::error::Result;
use crate::read::VERSION;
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
            text += &format!("{} = {}\n", each.name.to_toml_key(), buffer(each, folder)?);
        }
        steps(self, &self.steps, "launch", &mut text);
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

fn buffer(buffer: &Buffer, folder: &Path) -> Result<String> {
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
    }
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

fn steps(plan: &Plan, entries: &[Step], header: &str, text: &mut String) {
    let name = |id: &BufferId| string(&plan.buffers[id.0].name);
    for step in entries {
        let pairs = match step {
            Step::Launch(each) => launch(plan, each),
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
            } => vec![
                ("external", string(external)),
                ("reads", list(reads.iter().map(name))),
                ("writes", list(writes.iter().map(name))),
            ],
        };
        *text += &format!("\n[[{header}]]\n{}", lines(pairs));
        if let Step::Repeat { body, .. } = step {
            steps(plan, body, &format!("{header}.launch"), text);
        }
    }
}

fn launch(plan: &Plan, launch: &Launch) -> Pairs {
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
    pairs.push(("args", args(plan, &launch.args)));
    pairs
}

fn args(plan: &Plan, entries: &[Arg]) -> String {
    list(entries.iter().map(|arg| match arg {
        Arg::Buffer { buffer, offset: 0 } => string(&plan.buffers[buffer.0].name),
        Arg::Buffer { buffer, offset } => table(vec![
            ("buffer", string(&plan.buffers[buffer.0].name)),
            ("offset", offset.to_string()),
        ]),
        Arg::Scalar(scalar) => string(&plan.scalars[scalar.0].name),
        Arg::Value(each) => value(*each),
        Arg::Local(bytes) => table(vec![("local", bytes.to_string())]),
        Arg::Null => table(vec![("null", "true".into())]),
        Arg::Fields(fields) => table(vec![("fields", args(plan, fields))]),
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
