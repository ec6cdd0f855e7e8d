//! A list of passes in which registered ones and LLVM's own are mixed.

use fusion_core::{Pass, PassOptions};
use fusion_llvm::{Machine, Module};

use super::request::pass_flags;
use crate::failure::Failure;
use crate::terminal;

/// Far more than any real pipeline has. LLVM's parser recurses as deep as the text nests.
const MAX_DEPTH: usize = 64;

/// LLVM's names for a nested list that runs once on each unit of the module.
const GROUPS: [&str; 3] = ["module", "cgscc", "function"];

/// Passes that a cargo feature of the same name brings, by how their names and flags start.
const OPTIONAL: [(&str, &[&str], bool); 3] = [
    (
        "genx-bindless",
        &["genx-bindless", "GenXPromote", "vc-use-bindless"],
        cfg!(feature = "genx-bindless"),
    ),
    ("igc-enqueue", &["igc-"], cfg!(feature = "igc-enqueue")),
    (
        "sycl-jit",
        &["sycl-", "print-sycl-"],
        cfg!(feature = "sycl-jit"),
    ),
];

/// One step of a pipeline.
pub enum PipelineItem {
    Registered(&'static dyn Pass),
    /// A pipeline in LLVM's own spelling.
    Llvm(String),
}

/// Reads the value of `--passes=`.
pub fn parse(list: &str) -> Result<Vec<PipelineItem>, Failure> {
    if list.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut pipeline = Vec::new();
    for item in split(list)? {
        if let Some(pass) = registered(item) {
            pipeline.push(PipelineItem::Registered(pass));
            continue;
        }
        let inner = match group(item) {
            Some((name, inner)) => Some((name, parse(inner)?)),
            None => None,
        };
        match inner {
            // A registered pass takes the whole module, so it cuts the group around it in two.
            Some((name, inner))
                if inner
                    .iter()
                    .any(|s| matches!(s, PipelineItem::Registered(_))) =>
            {
                pipeline.extend(inner.into_iter().map(|item| match item {
                    PipelineItem::Llvm(text) => PipelineItem::Llvm(format!("{name}({text})")),
                    registered @ PipelineItem::Registered(_) => registered,
                }));
            }
            _ => pipeline.push(PipelineItem::Llvm(item.to_owned())),
        }
    }
    Ok(pipeline)
}

/// Runs the pipeline in order.
pub fn run(
    pipeline: &[PipelineItem],
    module: &Module,
    options: &PassOptions,
) -> Result<(), Failure> {
    let machine = machine_for(&module.triple());
    for item in pipeline {
        match item {
            PipelineItem::Registered(pass) => {
                let output = pass.run(module, options)?;
                for warning in output.warnings {
                    terminal::note(format_args!("warning: {warning}"));
                }
                terminal::print(output.printed)?;
                module.verify().map_err(|error| {
                    Failure::broken(format!("bug in the pass {}: {error}", pass.name()))
                })?;
            }
            PipelineItem::Llvm(text) => module
                .run_passes(text, machine.as_ref())
                .map_err(|error| explain(text, &error.to_string()))?,
        }
    }
    Ok(())
}

/// LLVM has no backend for `spir64`, so `infer-address-spaces` would do nothing without a stand-in.
/// Intel's other triples have neither, and passes run without.
fn machine_for(triple: &str) -> Option<Machine> {
    Machine::new(triple, "", "").ok().or_else(|| {
        let targets = fusion_core::targets();
        let target = targets.iter().find(|target| target.accepts(triple))?;
        target.machine(target.default_arch()).ok()
    })
}

fn explain(pipeline: &str, message: &str) -> Failure {
    // LLVM says, for example, "unknown function pass 'dec'".
    match message.split('\'').nth(1) {
        Some(name) if message.starts_with("unknown") => {
            Failure::input(format!("{message}{}", advice(name)))
        }
        _ => Failure::input(format!("cannot run `{pipeline}`: {message}")),
    }
}

/// What to try in place of a pass or option that does not exist, as the end of a message.
pub fn advice(unknown: &str) -> String {
    for (feature, starts, built) in OPTIONAL {
        if !built && starts.iter().any(|start| unknown.starts_with(start)) {
            return format!("; build kfuse with the cargo feature `{feature}`");
        }
    }
    let passes = fusion_core::passes();
    let names = (passes.iter().map(|pass| pass.name()))
        .chain(passes.iter().flat_map(|pass| pass.aliases()).copied())
        .chain(pass_flags().into_iter().map(|flag| flag.name))
        .chain(["passes", "disable-output"]);
    let nearest = names
        .map(|name| (strsim::damerau_levenshtein(name, unknown), name))
        .min();
    match nearest {
        Some((1..=3, name)) => format!("; did you mean `{name}`?"),
        _ => "; `kfuse opt --help` lists the passes and options".to_owned(),
    }
}

fn registered(name: &str) -> Option<&'static dyn Pass> {
    fusion_core::passes()
        .into_iter()
        .find(|pass| pass.name() == name || pass.aliases().contains(&name))
}

/// The two parts of `function(...)`, `function<eager-inv>(...)` and the like.
fn group(item: &str) -> Option<(&str, &str)> {
    let (name, inner) = item.strip_suffix(')')?.split_once('(')?;
    GROUPS
        .contains(&name.split('<').next()?)
        .then_some((name, inner))
}

/// Splits at the commas that are outside all brackets.
fn split(list: &str) -> Result<Vec<&str>, Failure> {
    let malformed = |problem| Failure::input(format!("the list of passes `{list}` {problem}"));
    let (mut items, mut start, mut open) = (Vec::new(), 0, Vec::new());
    for (index, character) in list.char_indices() {
        match character {
            '(' | '<' if open.len() == MAX_DEPTH => return Err(malformed("nests too deeply")),
            '(' => open.push(')'),
            '<' => open.push('>'),
            ')' | '>' if open.pop() != Some(character) => {
                return Err(malformed("closes a bracket that is not open"));
            }
            ',' if open.is_empty() => {
                items.push(list[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
    }
    items.push(list[start..].trim());
    if !open.is_empty() {
        return Err(malformed("leaves a bracket open"));
    }
    if items.contains(&"") {
        return Err(malformed("has an empty name"));
    }
    Ok(items)
}
