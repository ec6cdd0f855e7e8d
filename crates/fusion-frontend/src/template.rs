//! A plan to fill in, with one launch for each kernel of some sources.

use std::collections::HashMap;
use std::path::Path;

use fusion_core::{Target, neutral};
use fusion_llvm::{Context, Function, Value};
use fusion_plan::symbol::Name;
use fusion_plan::{Plan, Source, SourceKind};
use toml_writer::{ToTomlValue, TomlStringBuilder};

use crate::signature::{self, Kind, Parameter};
use crate::{Error, Kernel, Program};

const HEADING: &str = "\
# Put the launches in your program's order, correct the sizes and values, and give
# `temporary = true` to each buffer that nobody reads after the last launch.
";

const LONGEST_NAME: usize = 64;

/// The guessed range and group for one, two and three dimensions. Each range has `n` items.
const SHAPES: [(&[u64], &[u64]); 3] = [
    (&[1024], &[64]),
    (&[32, 32], &[8, 8]),
    (&[16, 8, 8], &[4, 4, 4]),
];

/// The text of a plan that launches each kernel once, with each parameter named and typed.
///
/// Sizes and values are guesses. Paths are relative to the working folder.
pub fn plan_template(sources: &[Source], target: &dyn Target, arch: &str) -> Result<String, Error> {
    let context = Context::new();
    let program = Program::load(&context, sources, target, arch)?;
    if program.kernels().is_empty() {
        return Err(Error::Kernel("the sources have no kernel; a template is compiled only where it is launched or instantiated".to_owned()));
    }
    let module = program.module();
    let machine = target.machine(arch)?;
    module.run_passes("cgscc(inline,function(sroa,instsimplify,early-cse)),function(instcombine<no-verify-fixpoint>)", Some(&machine)).map_err(fusion_core::Error::from)?;
    for function in module.definitions() {
        target.raise(module, function)?;
    }

    let mut names = Names::default();
    let mut launches = String::new();
    for kernel in program.kernels() {
        let Some(function) = module.function(&kernel.linked) else {
            continue;
        };
        let source = &sources[kernel.source.0];
        launches += &format!("\n[[launch]]\n{}", naming(&program, kernel, source));
        let as_grid = source.kind != SourceKind::OpenCl && target.name() != "spirv";
        launches += &range(function, target, as_grid);
        launches += "args = [\n";
        let (layout, is_ptx) = (module.layout(), source.kind == SourceKind::Ptx);
        let parameters =
            signature::parameters(function, kernel.name(), layout, target.spaces(), is_ptx);
        for index in 0..parameters.len() {
            launches += &names.line(unqualified(kernel.name()), index, &parameters);
        }
        launches += "]\n";
    }

    let mut plan = Plan::default();
    plan.sources = sources.to_vec();
    let empty = plan
        .to_toml(Path::new("."))
        .map_err(|error| fusion_core::Error::BadInput(error.to_string()))?;
    let top = empty
        .lines()
        .filter(|line| line.starts_with("version") || line.starts_with("sources"));
    let mut text = top.fold(HEADING.to_owned(), |text, line| text + line + "\n");
    text += &format!("\n[constants]\nn = {}\n", SHAPES[0].0[0]);
    if !names.scalars.is_empty() {
        text += &format!("\n[scalars]\n{}", names.scalars);
    }
    Ok(format!("{text}\n[buffers]\n{}{launches}", names.buffers))
}

/// The shortest way for a launch to name a kernel.
fn naming(program: &Program, kernel: &Kernel, source: &Source) -> String {
    let name = kernel.name();
    let spellings = [
        name.bare().to_owned(),
        unqualified(name).to_owned(),
        name.qualified.clone(),
        name.whole(),
        kernel.symbol.clone(),
    ];
    let unique = |source| {
        spellings.iter().find(|spelling| {
        matches!(program.matches(spelling, source)[..], [only] if std::ptr::eq(only, kernel))
    })
    };
    match (unique(None), unique(Some(kernel.source))) {
        (Some(spelling), _) => format!("kernel = {}\n", quoted(spelling)),
        (None, spelling) => format!(
            "kernel = {}\nsource = {}\n",
            quoted(spelling.unwrap_or(&kernel.symbol)),
            quoted(&source.name)
        ),
    }
}

/// With template arguments, but no namespaces before the name.
fn unqualified(name: &Name) -> &str {
    let start = name.qualified.find(&format!("{}<", name.bare()));
    start.map_or(name.bare(), |start| &name.qualified[start..])
}

/// The keys that give a launch's range, with as many dimensions as the kernel asks about.
fn range(kernel: Function, target: &dyn Target, as_grid: bool) -> String {
    let reached = kernel.with_callees().into_iter();
    // DPC++'s profiling hooks ask about everything.
    let code: Vec<_> = reached
        .filter(|function| !function.name().starts_with("__itt_"))
        .flat_map(Function::instructions)
        .collect();
    let queries: Vec<_> = code
        .iter()
        .filter_map(|instruction| neutral::as_query(*instruction))
        .collect();
    let required = target.required_group(kernel);
    let asked = queries.iter().map(|(_, axis)| *axis as usize);
    let last = asked
        .chain(required.and_then(|sizes| sizes.iter().rposition(|size| *size > 1)))
        .max()
        .unwrap_or(0);
    let (global, usual) = SHAPES[last];
    let group = required.as_ref().map_or(usual, |sizes| &sizes[..=last]);
    let groups: Vec<_> = global
        .iter()
        .zip(group)
        .map(|(items, size)| items.div_ceil((*size).max(1)))
        .collect();
    let list = |sizes: &[u64]| format!("{sizes:?}");

    if as_grid {
        let grid = if last == 0 {
            format!("[\"ceil_div(n, {})\"]", group[0])
        } else {
            list(&groups)
        };
        let dynamic = code
            .iter()
            .any(|instruction| uses_dynamic_memory(*instruction, target.spaces().local));
        let shared = if dynamic {
            "shared = 4096 # bytes of `extern __shared__` memory\n"
        } else {
            ""
        };
        return format!("grid = {grid}\nblock = {}\n{shared}", list(group));
    }
    let grouped = required.is_some()
        || queries.iter().any(|(query, _)| query.is_about_groups())
        || code
            .iter()
            .any(|instruction| neutral::as_barrier(*instruction).is_some());
    let rounded: Vec<_> = groups
        .iter()
        .zip(group)
        .map(|(count, size)| count * size)
        .collect();
    let global = if rounded == SHAPES[0].0 {
        "[\"n\"]".to_owned()
    } else {
        list(&rounded)
    };
    let local = if grouped {
        format!("local = {}\n", list(group))
    } else {
        String::new()
    };
    format!("global = {global}\n{local}")
}

/// Whether an instruction or constant refers to local memory that the launch sizes.
fn uses_dynamic_memory(user: Value, local_space: u32) -> bool {
    user.operands()
        .into_iter()
        .any(|operand| match operand.as_global() {
            Some(global) => global.initializer().is_none() && global.address_space() == local_space,
            None => operand.is_constant_expression() && uses_dynamic_memory(operand, local_space),
        })
}

/// The buffers and scalars named so far. Parameters of one name and type share an entry.
#[derive(Default)]
struct Names {
    types: HashMap<String, String>,
    buffers: String,
    scalars: String,
}

impl Names {
    /// One line of `args`.
    fn line(&mut self, kernel: &str, index: usize, all: &[Parameter]) -> String {
        let Parameter {
            name,
            declared,
            kind,
        } = &all[index];
        let (argument, meaning) = match numba_part(name, all) {
            Some(part) => part,
            None if name.is_empty() => (
                self.argument(&format!("{kernel}_{}", index + 1), kind),
                declared.as_str(),
            ),
            None => (
                self.argument(name.trim_end_matches(".4"), kind),
                declared.as_str(),
            ),
        };
        let name = if name.is_empty() {
            format!("parameter {}", index + 1)
        } else {
            name.clone()
        };
        let remark = if *kind == Kind::Other {
            ", which a plan cannot give"
        } else {
            ""
        };
        let comment = format!("{name}: {meaning}{remark}").replace(char::is_control, " ");
        format!("    {:<24} # {comment}\n", format!("{argument},"))
    }

    fn argument(&mut self, name: &str, kind: &Kind) -> String {
        match *kind {
            Kind::Buffer { ty, lanes, read } => {
                let shape = if lanes == 1 {
                    "\"n\"".to_owned()
                } else {
                    format!("\"n\", {lanes}")
                };
                let form = format!("type = \"{}\", shape = [{shape}]", ty.name());
                let (name, new) = self.claim(name, &form);
                if new {
                    let init = if read { ", init = \"random\"" } else { "" };
                    self.buffers += &format!("{name} = {{ {form}{init} }}\n");
                }
                quoted(&name)
            }
            Kind::Number(ty) if ty.is_float() => {
                let (name, new) = self.claim(name, ty.name());
                if new {
                    self.scalars += &format!("{name} = {{ {} = 1.0 }}\n", ty.name());
                }
                quoted(&name)
            }
            Kind::Number(ty) if ty.size() > 1 && is_count(name) => quoted("n"),
            Kind::Number(ty) => format!("{{ {} = 1 }}", ty.name()),
            Kind::Local => "{ local = 4096 }".to_owned(),
            Kind::Fields(ref fields) => {
                let field = |(index, kind): (usize, &Kind)| match kind {
                    Kind::Number(ty) => format!("{{ {} = 0 }}", ty.name()),
                    _ => self.argument(&format!("{name}_{index}"), kind),
                };
                let fields: Vec<_> = fields.iter().enumerate().map(field).collect();
                format!("{{ fields = [{}] }}", fields.join(", "))
            }
            Kind::Bytes(count) => format!(
                "{{ bytes = \"{}\" }}",
                "00".repeat(count.min(1 << 16) as usize)
            ),
            Kind::Unused | Kind::Other => "{ null = true }".to_owned(),
        }
    }

    /// A plain name for something of a type, and whether it is new.
    fn claim(&mut self, wanted: &str, ty: &str) -> (String, bool) {
        let words = wanted
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("_");
        stem.truncate(LONGEST_NAME);
        if !stem.starts_with(|letter: char| letter.is_ascii_alphabetic()) {
            stem.insert(0, '_');
        }
        let mut name = stem.clone();
        for number in 2.. {
            match self.types.get(&name) {
                Some(other) if other == ty => return (name, false),
                None if name != "n" => break,
                _ => name = format!("{stem}_{number}"),
            }
        }
        self.types.insert(name.clone(), ty.to_owned());
        (name, true)
    }
}

fn is_count(name: &str) -> bool {
    ["n", "count", "size", "len", "length", "numel"].contains(&name.to_lowercase().as_str())
}

/// Numba passes an array `x` as `x.0`, `x.1` and so on, with the data in `x.4`. Gives the argument
/// for any other part, and what that part means.
fn numba_part(name: &str, all: &[Parameter]) -> Option<(String, &'static str)> {
    let (array, part) = name.split_once('.')?;
    let data = all
        .iter()
        .find(|parameter| parameter.name.strip_suffix(".4") == Some(array))?;
    let Kind::Buffer { ty, .. } = data.kind else {
        return None;
    };
    Some(match part.split_once('.').unwrap_or((part, "")) {
        ("0" | "1", "") => ("{ null = true }".to_owned(), "Numba's own"),
        ("2", "") => (quoted("n"), "elements in all"),
        ("3", "") => (ty.size().to_string(), "bytes of an element"),
        ("5", "0") => (quoted("n"), "extent"),
        ("5", _) => ("1".to_owned(), "extent"),
        ("6", _) => (ty.size().to_string(), "stride in bytes"),
        _ => return None,
    })
}

fn quoted(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}
