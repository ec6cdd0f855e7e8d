//! A source's options, as users of `clBuildProgram`, nvcc and hipcc write them, turned into clang's.
//!
//! A plan may come from anyone, so only known options pass: clang has others that load code or
//! write files.

use std::ffi::OsString;

use fusion_plan::Source;

use crate::Error;

/// What becomes of an option's value.
#[derive(Clone, Copy)]
enum Use {
    /// `NAME` or `NAME=TEXT`, after this flag.
    Macro(&'static str),
    /// A path, after this flag.
    Path(&'static str),
    /// A plain word, after this flag.
    Word(&'static str),
    /// The flags for `false` and for `true`.
    Switch(&'static str, &'static str),
    /// The architecture to use unless the caller names one.
    Arch,
    /// One more architecture that will do, as in nvcc's `arch=compute_80,code=sm_80`.
    Alternative,
    /// AMD's code object version, to use unless the caller names one.
    CodeObjectVersion,
    /// It is about host code, or about a stage that kfuse does its own way.
    Nothing,
}

/// Options with a value, which follows at once, after `=` or a space, or as the next option.
const WITH_VALUE: &[(&[&str], Use)] = &[
    (&["-D", "--define-macro"], Use::Macro("-D")),
    (&["-U", "--undefine-macro"], Use::Macro("-U")),
    (
        &["-I", "--include-path", "-isystem", "-iquote"],
        Use::Path("-I"),
    ),
    (&["-include", "--pre-include"], Use::Path("--include=")),
    (&["-std", "--std"], Use::Word("-std=")),
    (&["-cl-std"], Use::Word("-cl-std=")),
    (&["-cl-ext"], Use::Word("-Xclang=-cl-ext=")),
    (&["-ffp-contract"], Use::Word("-ffp-contract=")),
    (
        &["-fmad", "--fmad"],
        Use::Switch("-ffp-contract=off", "-ffp-contract=fast"),
    ),
    (
        &["-ftz", "--ftz"],
        Use::Switch(
            "-fno-gpu-flush-denormals-to-zero",
            "-fgpu-flush-denormals-to-zero",
        ),
    ),
    (
        &[
            "-arch",
            "--gpu-architecture",
            "--offload-arch",
            "--cuda-gpu-arch",
        ],
        Use::Arch,
    ),
    (&["-gencode", "--generate-code"], Use::Alternative),
    (&["-mcode-object-version"], Use::CodeObjectVersion),
    (
        &[
            "-prec-div",
            "--prec-div",
            "-prec-sqrt",
            "--prec-sqrt",
            "-code",
            "--gpu-code",
            "-maxrregcount",
            "--maxrregcount",
            "-rdc",
            "--relocatable-device-code",
            "-Xptxas",
            "--ptxas-options",
            "-Xcompiler",
            "--compiler-options",
            "-diag-suppress",
            "--diag-suppress",
        ],
        Use::Nothing,
    ),
];

/// Options that clang takes as they are.
const PASSED: &[&str] = &[
    "-w",
    "-cl-single-precision-constant",
    "-cl-denorms-are-zero",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-cl-kernel-arg-info",
    "-ffast-math",
    "-fno-fast-math",
    "-funsafe-math-optimizations",
    "-ffinite-math-only",
    "-fno-finite-math-only",
    "-fno-signed-zeros",
    "-freciprocal-math",
    "-fno-math-errno",
    "-fstrict-aliasing",
    "-fno-strict-aliasing",
    "-fwrapv",
    "-fsigned-char",
    "-funsigned-char",
    "-fgpu-flush-denormals-to-zero",
    "-fgpu-approx-transcendentals",
    "-munsafe-fp-atomics",
    "-mwavefrontsize64",
    "-mno-wavefrontsize64",
    "-mcumode",
    "-mno-cumode",
    "-mtgsplit",
    "-mno-tgsplit",
];

/// Options that change nothing that a kernel computes.
const IGNORED: &[&str] = &[
    "-O",
    "-O0",
    "-O1",
    "-O2",
    "-O3",
    "-Os",
    "-Oz",
    "-g",
    "-G",
    "-c",
    "-m64",
    "-fPIC",
    "-fgpu-rdc",
    "-lineinfo",
    "--generate-line-info",
    "--device-debug",
    "-cl-opt-disable",
    "-cl-no-subgroup-ifp",
    "--expt-relaxed-constexpr",
    "--extended-lambda",
    "--expt-extended-lambda",
    "--extra-device-vectorization",
];

/// The starts of OpenCL drivers' own tuning options.
const IGNORED_FAMILIES: &[&str] = &["-cl-nv-", "-cl-intel-", "-qcom-"];

const NVCC_FAST_MATH: [&str; 2] = [
    "-fgpu-approx-transcendentals",
    "-fgpu-flush-denormals-to-zero",
];

/// A source's options, checked.
#[derive(Debug, Default)]
pub(crate) struct Options {
    /// For clang. Each is one whole option, and its paths are absolute.
    pub arguments: Vec<OsString>,
    /// The architectures that they name, any of which will do.
    pub archs: Vec<String>,
    /// Those that start with `-m`, which bear on the choice of the architecture.
    pub machine: Vec<String>,
}

impl Options {
    pub(crate) fn of(source: &Source) -> Result<Self, Error> {
        Self::parse(&source.options).map_err(|problem| Error::in_source(source, problem))
    }

    /// Whether they choose a version of OpenCL C.
    pub(crate) fn states_opencl_version(&self) -> bool {
        self.arguments
            .iter()
            .any(|argument| argument.as_encoded_bytes().starts_with(b"-cl-std="))
    }

    fn parse(words: &[String]) -> Result<Self, String> {
        let mut options = Self::default();
        let mut words = words
            .iter()
            .map(|word| word.trim())
            .filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            if [" -D", " -I", " -cl-"]
                .iter()
                .any(|next| word.contains(next))
            {
                return Err(format!(
                    "`{word}` looks like several options; give each as a string of its own"
                ));
            }
            if let Some((value, usage)) = split(word) {
                let value = Some(value)
                    .filter(|value| !value.is_empty())
                    .or_else(|| words.next());
                let value = value.ok_or_else(|| format!("the option `{word}` needs a value"))?;
                options.add(value, usage).ok_or_else(|| {
                    format!("`{value}` is not a value that the option `{word}` takes")
                })?;
            } else if PASSED.contains(&word) || word.strip_prefix("-W").is_some_and(is_warning) {
                options.arguments.push(word.into());
                options
                    .machine
                    .extend(word.starts_with("-m").then(|| word.to_owned()));
            } else if matches!(word, "--use_fast_math" | "-use_fast_math") {
                options.arguments.extend(NVCC_FAST_MATH.map(OsString::from));
            } else if !IGNORED.contains(&word)
                && !IGNORED_FAMILIES.iter().any(|start| word.starts_with(start))
            {
                return Err(format!(
                    "the option `{word}` is not accepted; a source takes macros, include paths, \
                     a language version, warnings and floating-point options"
                ));
            }
        }
        Ok(options)
    }

    fn add(&mut self, value: &str, usage: Use) -> Option<()> {
        let mut push = |flag: &str, value: &std::ffi::OsStr| {
            self.arguments
                .push([flag.as_ref(), value].into_iter().collect());
        };
        match usage {
            // clang hands a value on as a word of its own, and reads one that starts with `@`
            // as a file of options. No name or absolute path starts so.
            Use::Macro(flag) => {
                let starts_name = |letter: char| letter.is_alphabetic() || letter == '_';
                value
                    .starts_with(starts_name)
                    .then(|| push(flag, value.as_ref()))?;
            }
            Use::Path(flag) => push(flag, std::path::absolute(value).ok()?.as_os_str()),
            Use::Word(flag) => {
                let plain =
                    |letter: char| letter.is_ascii_alphanumeric() || "+-_.,".contains(letter);
                value
                    .chars()
                    .all(plain)
                    .then(|| push(flag, value.as_ref()))?;
            }
            Use::Switch(off, on) => push(if value.parse().ok()? { on } else { off }, "".as_ref()),
            Use::Arch => self.archs.push(value.replace("compute_", "sm_")),
            Use::Alternative => {
                let arch = value.split(',').find_map(|it| it.strip_prefix("arch="))?;
                self.archs.push(arch.replace("compute_", "sm_"));
            }
            Use::CodeObjectVersion => self.machine.push(format!("-mcode-object-version={value}")),
            Use::Nothing => {}
        }
        Some(())
    }
}

/// The value that an option comes with, which may be empty, if it is one that takes a value.
fn split(word: &str) -> Option<(&str, Use)> {
    WITH_VALUE.iter().find_map(|(flags, usage)| {
        flags.iter().find_map(|flag| {
            let rest = word.strip_prefix(flag)?;
            let value = rest
                .strip_prefix(['=', ' '])
                .or((flag.len() == 2 || rest.is_empty()).then_some(rest))?;
            Some((value.trim_start(), *usage))
        })
    })
}

/// Tells `-Wall` and `-Werror=shadow` from `-Wp,` and the like, which pass options on.
fn is_warning(name: &str) -> bool {
    name.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "-=+#".contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(words: &[&str]) -> Result<Options, String> {
        Options::parse(
            &words
                .iter()
                .map(|&word| word.to_owned())
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn every_spelling_of_a_value_gives_one_argument() {
        for words in [
            &["-DN=a + b"][..],
            &["-D N=a + b"],
            &["-D", "N=a + b"],
            &["--define-macro=N=a + b"],
        ] {
            assert_eq!(parse(words).unwrap().arguments, ["-DN=a + b"]);
        }
    }

    #[test]
    fn an_nvcc_command_line_is_understood() {
        let words = [
            "-O3",
            "-arch=compute_80",
            "-Xptxas",
            "-v",
            "--fmad=false",
            "-std=c++20",
            "-Wall",
        ];
        let options = parse(&words).unwrap();
        assert_eq!(
            options.arguments,
            ["-ffp-contract=off", "-std=c++20", "-Wall"]
        );
        assert_eq!(options.archs, ["sm_80"]);
    }

    #[test]
    fn what_could_load_code_or_write_files_is_refused() {
        let refused = [
            "-Xclang",
            "-fplugin=a.so",
            "-fpass-plugin=a.so",
            "-o",
            "-MF",
            "-MD",
            "-Wp,-MD,a",
            "@options",
            "-D@options",
            "-std=@options",
            "--config=a",
            "-B.",
            "-mllvm",
            "-save-temps",
            "-include-pch",
            "other.cl",
            "-D",
        ];
        for word in refused {
            assert!(parse(&[word]).is_err(), "{word}");
        }
        let path = parse(&["-include", "@options"]).unwrap();
        assert!(
            path.arguments[0]
                .to_str()
                .unwrap()
                .starts_with("--include=/")
        );
    }

    #[test]
    fn several_options_in_one_string_are_not_taken_for_one_macro() {
        assert!(
            parse(&["-DA=1 -DB=2"])
                .unwrap_err()
                .contains("several options")
        );
    }
}
