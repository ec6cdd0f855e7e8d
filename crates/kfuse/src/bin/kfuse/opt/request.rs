//! `opt`'s command line. Its long options take one dash and passes add their own, so clap cannot read it.

use std::ffi::OsString;
use std::path::PathBuf;

use fusion_core::{PassFlag, PassOptions};

use super::pipeline::{self, PipelineItem};
use crate::failure::Failure;

/// Options that every pass may read.
const TARGET_OPTIONS: [&str; 4] = ["march", "mattr", "mcpu", "mtriple"];

/// Options that take a value and mean nothing here, since all passes are built in.
const IGNORED_OPTIONS: [&str; 2] = ["load", "load-pass-plugin"];

/// Switches that mean nothing here: there is one pass manager and one kind of pointer, and
/// the module is always verified.
const IGNORED_SWITCHES: [&str; 6] = [
    "bugpoint-enable-legacy-pm",
    "enable-new-pm",
    "opaque-pointers",
    "typed-pointers",
    "verify-each",
    "disable-verify",
];

/// What the command line asks for.
#[derive(Default)]
pub struct Request {
    /// `None` is standard input.
    pub input: Option<PathBuf>,
    /// `None` is standard output.
    pub output: Option<PathBuf>,
    pub pipeline: Vec<PipelineItem>,
    pub options: PassOptions,
    pub text: bool,
    pub discard: bool,
    pub force: bool,
    pub help: bool,
    debugify: bool,
}

impl Request {
    pub fn parse(words: Vec<OsString>) -> Result<Self, Failure> {
        let mut request = Self::default();
        let mut files = Vec::new();
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            if word == "--" {
                files.extend(words.by_ref());
            } else if word == "-" || !word.as_encoded_bytes().starts_with(b"-") {
                files.push(word);
            } else {
                request.take_option(&text(word)?, &mut words)?;
            }
        }
        if let [first, second, ..] = &files[..] {
            return Err(Failure::input(format!(
                "opt reads one file, but got `{}` and `{}`",
                first.display(),
                second.display()
            )));
        }
        request.input = files.pop().and_then(path);
        if request.debugify {
            request
                .pipeline
                .insert(0, PipelineItem::Llvm("debugify".into()));
            request
                .pipeline
                .push(PipelineItem::Llvm("check-debugify".into()));
        }
        Ok(request)
    }

    fn take_option(
        &mut self,
        word: &str,
        rest: &mut impl Iterator<Item = OsString>,
    ) -> Result<(), Failure> {
        let spelled = word.strip_prefix("--").unwrap_or(&word[1..]);
        let (name, attached) = match spelled.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (spelled, None),
        };
        let mut value = || {
            (attached.map(OsString::from).or_else(|| rest.next()))
                .ok_or_else(|| Failure::input(format!("-{name} needs a value")))
        };
        let switch = || match attached {
            None | Some("true" | "TRUE" | "True" | "1") => Ok(true),
            Some("false" | "FALSE" | "False" | "0") => Ok(false),
            Some(other) => Err(Failure::input(format!(
                "-{name} is true or false, not `{other}`"
            ))),
        };
        let pass_flag = pass_flags().into_iter().find(|flag| flag.name == name);
        match name {
            "h" | "help" => self.help = true,
            "S" => self.text = switch()?,
            "f" => self.force = switch()?,
            "disable-output" => self.discard = switch()?,
            "enable-debugify" => self.debugify = switch()?,
            "o" => self.output = path(value()?),
            "p" | "passes" => self.pipeline.extend(pipeline::parse(&text(value()?)?)?),
            "O0" | "O1" | "O2" | "O3" | "Os" | "Oz" if attached.is_none() => {
                self.pipeline
                    .push(PipelineItem::Llvm(format!("default<{name}>")));
            }
            "mattr" => {
                let more = text(value()?)?;
                let all =
                    (self.options.get(name)).map_or(more.clone(), |old| format!("{old},{more}"));
                self.options.set(name, &all);
            }
            _ if IGNORED_OPTIONS.contains(&name) => drop(value()?),
            _ if IGNORED_SWITCHES.contains(&name) => drop(switch()?),
            _ if TARGET_OPTIONS.contains(&name)
                || pass_flag.is_some_and(|flag| flag.value.is_some()) =>
            {
                self.options.set(name, &text(value()?)?);
            }
            _ if pass_flag.is_some() => self.options.set(name, &switch()?.to_string()),
            _ if attached.is_some() => {
                return Err(Failure::input(format!(
                    "unknown option -{name}{}",
                    pipeline::advice(name)
                )));
            }
            _ => self.pipeline.extend(pipeline::parse(name)?),
        }
        Ok(())
    }
}

/// The options of all registered passes, once each.
pub fn pass_flags() -> Vec<PassFlag> {
    let passes = fusion_core::passes();
    let mut flags: Vec<_> = passes
        .iter()
        .flat_map(|pass| pass.flags())
        .copied()
        .collect();
    flags.sort_by_key(|flag| flag.name);
    flags.dedup_by_key(|flag| flag.name);
    flags
}

fn path(word: OsString) -> Option<PathBuf> {
    (word != "-").then(|| word.into())
}

fn text(word: OsString) -> Result<String, Failure> {
    word.into_string()
        .map_err(|word| Failure::input(format!("`{}` is not UTF-8", word.display())))
}
