//! A source's options, as users of `clBuildProgram`, nvcc and hipcc write them, turned into clang's.
//!
//! An option is honoured, or is known to change nothing that a kernel computes, or is refused by
//! name. Of those for the host's compiler and for `ptxas`, only the few that reach a kernel count. A
//! plan may come from anyone, so only known options reach clang: it has others that load code or
//! write files.

mod table;
#[cfg(test)]
mod tests;
mod words;

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};

use fusion_core::backend::{listed, starts_with_any};
use fusion_plan::{Content, Source, SourceKind};

use crate::nvidia::Adjustments;
use crate::{Error, headers};
use table::Use;
use words::{Valued, Word, Words, items, unquoted};

/// A source's options, checked.
#[derive(Debug, Default)]
pub(crate) struct Options {
    /// For clang. Each is one whole option, and its paths are absolute.
    pub arguments: Vec<OsString>,
    /// Those that name system folders, which come ahead of the SDK's.
    pub system_folders: Vec<OsString>,
    /// The architectures that they name, any of which will do.
    pub archs: Vec<String>,
    /// Those that start with `-m`, which bear on the choice of the architecture.
    pub machine: Vec<String>,
    /// What clang has no option for.
    pub adjustments: Adjustments,
    /// The files that some of them were read from.
    pub files: Vec<PathBuf>,
}

impl Options {
    pub(crate) fn of(source: &Source) -> Result<Self, Error> {
        Parser::run(source).map_err(|problem| Error::in_source(source, problem))
    }

    /// Whether they choose a version of OpenCL C.
    pub(crate) fn states_opencl_version(&self) -> bool {
        self.arguments
            .iter()
            .any(|argument| argument.as_encoded_bytes().starts_with(b"-cl-std="))
    }
}

struct Parser<'a> {
    source: &'a Source,
    options: Options,
    words: Words,
    /// Whether the options that nvcc does not know are for the host's compiler alone.
    forwards: bool,
    /// Gathered first, since an option and its value may each have a `-Xcompiler` of their own.
    for_host: Words,
    for_assembler: Words,
    arithmetic: Arithmetic,
}

/// nvcc's switches. One that is stated overrides `--use_fast_math`, wherever it stands.
#[derive(Default)]
struct Arithmetic {
    is_fast: bool,
    flushes: Option<bool>,
    precise_division: Option<bool>,
    precise_root: Option<bool>,
}

impl<'a> Parser<'a> {
    fn run(source: &'a Source) -> Result<Options, String> {
        let (words, files) = Words::expand(&source.options)?;
        let mut parser = Self {
            source,
            options: Options {
                files,
                ..Options::default()
            },
            forwards: words.0.iter().any(|it| listed(table::FORWARDING, &it.text)),
            words,
            for_host: Words::default(),
            for_assembler: Words::default(),
            arithmetic: Arithmetic::default(),
        };
        while let Some(word) = parser.words.next() {
            parser.option(word)?;
        }
        parser.words = std::mem::take(&mut parser.for_host);
        while let Some(word) = parser.words.next() {
            parser.host_option(&word)?;
        }
        parser.words = std::mem::take(&mut parser.for_assembler);
        while let Some(word) = parser.words.next() {
            parser.assembler_option(&word)?;
        }
        parser.settle_arithmetic();
        Ok(parser.options)
    }

    fn option(&mut self, word: Word) -> Result<(), String> {
        let text = word.text.as_str();
        let valued = Valued::of(text, &[table::PREPROCESSOR, table::WITH_VALUE]);
        if is_several(text, valued.as_ref().map(|it| it.usage)) {
            return Err(format!(
                "`{text}` looks like several options; give each as a string of its own"
            ));
        }
        if self.is_without_effect(text) {
            return Ok(());
        }
        if self.forwards && is_forwarded(text) {
            self.for_host.append_list(text);
        } else if let Some(valued) = valued {
            self.take_value(&word, &valued)?;
        } else if listed(table::PASSED, text) || text.strip_prefix("-W").is_some_and(is_warning) {
            self.push(text, "");
            let machine = text.starts_with("-m").then(|| text.to_owned());
            self.options.machine.extend(machine);
        } else if let Some((_, define)) = table::DEFINING.iter().find(|it| listed(it.0, text)) {
            self.push(define, "");
        } else if let Some(is_off) = table::FLUSHING.iter().position(|&it| it == text) {
            self.arithmetic.flushes = Some(is_off == 0);
        } else if listed(table::FAST_MATH, text) {
            self.arithmetic.is_fast = true;
        } else if !starts_with_any(table::IGNORED_FAMILIES, text) {
            return Err(format!(
                "the option `{text}` is not accepted; a source takes macros, include paths, \
                 a language version, warnings and floating-point options"
            ));
        }
        Ok(())
    }

    /// Whether a word can be skipped. If its value is optional and follows, that is skipped too.
    fn is_without_effect(&mut self, text: &str) -> bool {
        let are_kinds = |list: &str| list.split(',').all(|it| listed(table::WARNING_KINDS, it));
        let following = &mut self.words.0;
        match text {
            "-Werror" => following.pop_front_if(|it| are_kinds(&it.text)).is_some(),
            "-O" => {
                following.pop_front_if(|it| it.text.parse::<u32>().is_ok());
                true
            }
            _ => {
                let kinds = text.strip_prefix("-Werror").and_then(|it| it.get(1..));
                listed(table::IGNORED, text)
                    || listed(table::FORWARDING, text)
                    || kinds.is_some_and(are_kinds)
                    || self.is_own_file(text)
            }
        }
    }

    /// A command line that is copied whole names the source too.
    fn is_own_file(&self, text: &str) -> bool {
        let Content::File(own) = &self.source.content else {
            return false;
        };
        !text.starts_with(['-', '@']) && Path::new(text).file_name() == own.file_name()
    }

    /// The host's compiler only preprocesses device code, so its other options change none.
    fn host_option(&mut self, word: &Word) -> Result<(), String> {
        let text = word.text.as_str();
        if let Some(valued) = Valued::of(text, &[table::PREPROCESSOR]) {
            self.take_value(word, &valued)?;
        } else if let Some(file) = text.strip_prefix('@') {
            (self.words).prepend_file(word.folder.join(file), &mut self.options.files)?;
        } else if let Some((_, own)) = table::HOST_PASSED.iter().find(|it| listed(it.0, text)) {
            self.push(own, "");
        }
        Ok(())
    }

    /// `ptxas` keeps the meaning of PTX whatever its options, so all but two can be left out.
    fn assembler_option(&mut self, word: &Word) -> Result<(), String> {
        match Valued::of(&word.text, &[table::ASSEMBLER]) {
            Some(valued) => self.take_value(word, &valued),
            None => Ok(()),
        }
    }

    fn take_value(&mut self, word: &Word, valued: &Valued) -> Result<(), String> {
        let value = self.words.value(word, valued)?;
        self.apply(word, &value, valued.usage)
    }

    fn apply(&mut self, word: &Word, value: &str, usage: Use) -> Result<(), String> {
        let text = &word.text;
        let unfit = || format!("`{value}` is not a value that the option `{text}` takes");
        let need = |holds: bool| holds.then_some(()).ok_or_else(unfit);
        let switch = || match value {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(unfit()),
        };
        let paths = || {
            need(!value.is_empty())?;
            paths(&word.folder, value)
        };
        match usage {
            Use::Macro(flag) => {
                for definition in self.macros(value) {
                    // clang hands a value on as a word of its own, and reads one that starts with
                    // `@` as a file of options. No name or absolute path starts so.
                    need(definition.starts_with(starts_name))?;
                    self.push(flag, definition);
                }
            }
            Use::Path(flag) => paths()?.iter().for_each(|path| self.push(flag, path)),
            Use::SystemFolder => {
                let option = |folder: PathBuf| joined(headers::flag_for(&folder), folder);
                (self.options.system_folders).extend(paths()?.into_iter().map(option));
            }
            Use::Word(flag) => {
                let plain = |it: char| it.is_ascii_alphanumeric() || "+-_.,".contains(it);
                need(!value.is_empty() && value.chars().all(plain))?;
                self.push(flag, value);
            }
            Use::Language => {
                let own = self.source.kind;
                if SourceKind::of_language(value).ok_or_else(unfit)? != own {
                    return Err(format!(
                        "the option `-x {value}` does not suit a .{} source; state it in the \
                         plan itself, or in `Source::from_file_with`",
                        own.extension()
                    ));
                }
            }
            Use::Contraction => self.push("-ffp-contract=", if switch()? { "fast" } else { "off" }),
            Use::LateContraction if switch()? => {}
            Use::LateContraction => self.push("-ffp-contract=", "off"),
            Use::Flushing => self.arithmetic.flushes = Some(switch()?),
            Use::PreciseDivision => self.arithmetic.precise_division = Some(switch()?),
            Use::PreciseRoot => self.arithmetic.precise_root = Some(switch()?),
            Use::Registers => {
                let count = value.parse().map_err(|_| unfit())?;
                self.options.adjustments.registers = Some(count).filter(|&count| count > 0);
            }
            Use::Arch => self.options.archs.extend(value.split(',').map(arch)),
            Use::Alternative => {
                let mut parts = unquoted(value).split(',');
                let named = parts.find_map(|it| it.trim().strip_prefix("arch="));
                self.options.archs.push(arch(named.ok_or_else(unfit)?));
            }
            Use::CodeObjectVersion => {
                (self.options.machine).push(format!("-mcode-object-version={value}"));
            }
            Use::ForHost => self.for_host.append_list(value),
            Use::ForAssembler => self.for_assembler.append_list(value),
            Use::ForDevice => self.words.prepend(&[value.to_owned()], &word.folder),
            Use::Harmless(starts) => {
                let mut list = Words::default();
                list.append_list(value);
                let mut options = list.0.iter().filter(|it| it.text.starts_with('-'));
                need(options.all(|it| starts_with_any(starts, &it.text)))?;
            }
            Use::Count => need(value.parse::<u32>().is_ok())?,
            Use::OneOf(words) => need(listed(words, value))?,
            // It would hide an option whose flag has lost its value.
            Use::Nothing => need(!value.starts_with('-') || value == "-")?,
            Use::Elsewhere => {}
            // `Words::expand` has replaced those that stand where nvcc takes them.
            Use::OptionsFile => return Err(format!("the option `{text}` cannot stand there")),
            Use::Refused(why) => return Err(format!("the option `{text}` is not accepted; {why}")),
        }
        Ok(())
    }

    /// nvcc reads `A=1,B=2` as two macros and clang as one. Unless the line is surely nvcc's, a
    /// text with commas, such as `TYPES=int,float` or `START=i=0,j=0`, stays one.
    fn macros(&self, value: &str) -> Vec<String> {
        if self.source.kind != SourceKind::Cuda {
            return vec![value.to_owned()];
        }
        let parts = items(value);
        let assigns = |part: &String| {
            part.split_once('=').is_some_and(|(name, text)| {
                name.chars().all(|it| starts_name(it) || it.is_numeric()) && !text.starts_with('=')
            })
        };
        let are_named = parts.iter().all(|part| part.starts_with(starts_name));
        let is_list = match parts[0].matches('=').count() {
            0 => true,
            1 => parts.iter().all(assigns),
            _ => false,
        };
        if are_named && (self.forwards || is_list) {
            parts
        } else {
            vec![parts.join(",")]
        }
    }

    fn settle_arithmetic(&mut self) {
        let Arithmetic {
            is_fast,
            flushes,
            precise_division,
            precise_root,
        } = self.arithmetic;
        let flushes = flushes.or(is_fast.then_some(true));
        if let Some(flushes) = flushes {
            self.push(table::FLUSHING[usize::from(!flushes)], "");
        }
        if is_fast {
            self.push("-fgpu-approx-transcendentals", "");
            if precise_division == Some(true) {
                // By this, clang's headers keep `fdividef` precise.
                self.push("-D__CUDA_PREC_DIV=1", "");
            }
        }
        let adjustments = &mut self.options.adjustments;
        if !precise_division.unwrap_or(!is_fast) {
            adjustments.relax_division(is_fast, flushes == Some(true));
        }
        if !precise_root.unwrap_or(!is_fast) {
            adjustments.relax_root(flushes == Some(true));
        }
    }

    fn push(&mut self, flag: &str, value: impl AsRef<OsStr>) {
        self.options.arguments.push(joined(flag, value));
    }
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

/// Whether a word holds a second option, which the first would take for a part of its value.
fn is_several(text: &str, usage: Option<Use>) -> bool {
    match usage {
        Some(Use::ForHost | Use::ForAssembler | Use::ForDevice | Use::Harmless(_)) => false,
        Some(Use::Macro(_) | Use::Path(_) | Use::SystemFolder) => {
            [" -D", " -I", " -cl-"].iter().any(|it| text.contains(it))
        }
        // The value itself may be an option.
        Some(Use::Elsewhere) => text.matches(" -").count() > 1,
        _ => text.contains(" -"),
    }
}

fn is_forwarded(text: &str) -> bool {
    starts_with_any(table::FORWARDED, text)
        && !starts_with_any(table::NOT_FORWARDED, text)
        && text != "-m"
}

/// Tells `-Wall` and `-Werror=shadow` from `-Wp,` and the like, which pass options on.
fn is_warning(name: &str) -> bool {
    name.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "-=+#".contains(letter))
}

fn starts_name(letter: char) -> bool {
    letter.is_alphabetic() || letter == '_'
}

/// The architecture that nvcc's name for a virtual or a real one stands for.
fn arch(name: &str) -> String {
    let name = name.trim_matches(['"', '\\', '\'', ' ']);
    name.replace("compute_", "sm_").replace("lto_", "sm_")
}

/// The absolute paths in a value. nvcc takes a list of them, but a name may have a comma too.
fn paths(folder: &Path, value: &str) -> Result<Vec<PathBuf>, String> {
    let exists = |path: &str| folder.join(path).exists();
    let mut commas = value.rmatch_indices(',').map(|(at, _)| at);
    let first_end = commas.find(|&at| !exists(value) && exists(&value[..at]));
    let (first, others) = value.split_at(first_end.unwrap_or(value.len()));
    let others = others.split(',').filter(|it| !it.is_empty());
    let absolute = |text| {
        path::absolute(folder.join(text))
            .map_err(|error| format!("the path `{text}` cannot be used: {error}"))
    };
    [first].into_iter().chain(others).map(absolute).collect()
}
