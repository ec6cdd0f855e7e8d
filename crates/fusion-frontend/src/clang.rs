//! OpenCL C, CUDA and HIP through clang.

use std::ffi::OsString;
use std::path::{self, Path};
use std::process::Command;

use fusion_core::{Child, Language, Target, Tool};
use fusion_plan::{Content, Source};

use crate::inputs::{Inputs, Run};
use crate::options::Options;
use crate::variables::{DESCRIBE, OPENING_MACRO};
use crate::{Error, headers, translate};

const ALWAYS: &[&str] = &[
    "--no-default-config",
    // Code as an optimizing build sees it, with no `optnone`, but with no pass run yet.
    "-O2",
    "-Xclang",
    "-disable-llvm-passes",
    "-gline-tables-only",
    "-fdebug-compilation-dir=.",
    "-fno-discard-value-names",
    "-fno-crash-diagnostics",
    "-fno-color-diagnostics",
    "-Wno-unused-command-line-argument",
    // A build's warnings may be another compiler's, and its source may be a header.
    "-Wno-unknown-warning-option",
    "-Wno-pragma-once-outside-header",
    "-emit-llvm",
    "-c",
];

const OPENCL: &[&str] = &[
    "-cl-kernel-arg-info",
    "-cl-uniform-work-group-size",
    // Otherwise a plain `inline` function has no definition of its own.
    "-fgnu89-inline",
    "-Xclang",
    "-cl-ext=+cl_khr_fp16,+cl_khr_fp64,+__opencl_c_fp64,+cl_khr_int64_base_atomics,\
     +cl_khr_int64_extended_atomics,+cl_khr_subgroups,+__opencl_c_subgroups,+__opencl_c_images,\
     +__opencl_c_program_scope_global_variables,+__opencl_c_work_group_collective_functions,\
     +cl_khr_subgroup_shuffle,+cl_khr_subgroup_shuffle_relative,+cl_khr_subgroup_extended_types,\
     +__opencl_c_atomic_order_acq_rel,+__opencl_c_atomic_order_seq_cst,\
     +__opencl_c_atomic_scope_device,+__opencl_c_atomic_scope_all_devices",
];

const CXX: &[&str] = &[
    "-nogpuinc",
    // Otherwise some symbols are named after a hash of the temporary folder.
    "-cuid=kfuse",
    // nvcc lets these pass, as in `dim3{n}` with a signed `n`.
    "-Wno-c++11-narrowing",
    "-Wno-register",
];

/// Clang drops these two of CUDA's attributes, so they become what `kernel_attributes.h` makes of
/// their keywords.
const AS_ANNOTATIONS: [&str; 2] = [
    "-Dcluster_dims(...)=annotate(\"nvvm.cluster_dim\", ##__VA_ARGS__)",
    "-Dmaxnreg(...)=annotate(\"nvvm.maxnreg\", __VA_ARGS__)",
];

/// For a source that uses those words as names. An attribute among them is then an error.
const AS_NAMES: [&str; 3] = [
    "-Dcluster_dims=cluster_dims_",
    "-Dmaxnreg=maxnreg_",
    "-Werror=unknown-attributes",
];

pub(crate) fn tool() -> Tool {
    Tool::llvm("clang", "compiling .cl, .cu and .hip")
}

/// Compiles a source's text to bitcode, and tells what else that read.
pub(crate) fn compile(
    source: &Source,
    text: &[u8],
    language: Language,
    target: &dyn Target,
    arch: &str,
) -> Result<(Vec<u8>, Inputs), Error> {
    let options = Options::of(source)?;
    let for_target = target.clang_arguments(language, arch).ok_or_else(|| {
        Error::in_source(
            source,
            format!("its language cannot be compiled for {}", target.name()),
        )
    })?;
    let scratch = tempfile::Builder::new()
        .prefix("kfuse")
        .tempdir()
        .map_err(Error::in_scratch)?;
    let mut inputs = Inputs::default();
    inputs.files.extend(options.files.iter().cloned());
    let mut job = Job {
        source,
        text,
        for_target,
        inputs,
        options,
        scratch: &path::absolute(scratch.path()).map_err(Error::in_scratch)?,
    };
    let bitcode = match language {
        Language::Cuda | Language::Hip => job.run_cxx(language),
        _ => job.run_opencl(),
    }?;
    let bitcode = job.options.adjustments.apply(bitcode);
    let bitcode = bitcode.map_err(|error| Error::in_source(source, error))?;
    Ok((bitcode, job.inputs))
}

struct Job<'a> {
    source: &'a Source,
    text: &'a [u8],
    for_target: Vec<OsString>,
    options: Options,
    /// Those of every attempt, since one that failed decides the result too.
    inputs: Inputs,
    scratch: &'a Path,
}

impl Job<'_> {
    fn run_cxx(&mut self, language: Language) -> Result<Vec<u8>, Error> {
        let sdk = headers::sdk(language);
        let mut arguments =
            headers::arguments(language, &sdk, self.scratch).map_err(Error::in_scratch)?;
        let name = if language == Language::Hip {
            "hip"
        } else {
            "cuda"
        };
        arguments.extend(["-x", name].iter().chain(CXX).map(OsString::from));
        let mut all = self.for_target.iter().chain(&self.options.arguments);
        let width = all.rfind(|it| *it == "-mwavefrontsize64" || *it == "-mno-wavefrontsize64");
        if width.is_some_and(|it| it == "-mwavefrontsize64") {
            arguments.push("-D__KFUSE_WAVEFRONT=64".into());
        }
        if self.options.arguments.iter().any(|it| it == DESCRIBE) {
            // For an optimized kernel, clang's own `-g` gives only the lines.
            arguments.push("-Xclang=-debug-info-kind=constructor".into());
        }
        let mut attempt = |macros: &[&str]| {
            let macros = macros.iter().filter(|_| language == Language::Cuda);
            let all = arguments.iter().cloned().chain(macros.map(OsString::from));
            self.run(&all.collect::<Vec<_>>(), "")
        };
        let outcome = match attempt(&AS_ANNOTATIONS) {
            Err(Error::Source { problem, .. }) if problem.contains("annotate(\"nvvm.") => {
                attempt(&AS_NAMES)
            }
            outcome => outcome,
        };
        outcome.map_err(|error| match error {
            Error::Source { name, problem } => Error::Source {
                name,
                problem: format!("{problem}\nnote: {}", headers::advice(&sdk)),
            },
            error => error,
        })
    }

    fn run_opencl(&mut self) -> Result<Vec<u8>, Error> {
        let may_fall_back = !self.options.states_opencl_version();
        let mut attempt = |version: &str| {
            let arguments = [&["-x", "cl", version], OPENCL].concat();
            let opening = format!(
                "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n\
                 #ifdef {OPENING_MACRO}\n{OPENING_MACRO}\n#endif\n"
            );
            self.run(&arguments, &opening)
        };
        match attempt("-cl-std=CL3.0") {
            // Version 3.0 reserves words such as `pipe`, and reads unqualified pointers anew.
            Err(error @ Error::Source { .. }) if may_fall_back => {
                attempt("-cl-std=CL1.2").map_err(|_| error)
            }
            result => result,
        }
    }

    /// The text goes in through a pipe, so that no name of the user's is on the command line.
    fn run(
        &mut self,
        for_language: &[impl AsRef<std::ffi::OsStr>],
        opening: &str,
    ) -> Result<Vec<u8>, Error> {
        let folder = match &self.source.content {
            Content::File(path) => path.parent().unwrap_or(Path::new("")),
            Content::Memory(_) => Path::new(""),
        };
        let list = tempfile::NamedTempFile::new_in(self.scratch).map_err(Error::in_scratch)?;
        let run = Run {
            folder,
            scratch: self.scratch,
            list: list.path(),
        };
        let tool = tool();
        let program =
            path::absolute(tool.require("install clang-22")?).map_err(Error::in_scratch)?;
        let mut command = Command::new(program);
        command
            .current_dir(Path::new(".").join(folder))
            .args(ALWAYS)
            .args(&self.options.system_folders)
            .args(for_language)
            .args(&self.for_target)
            .args(&self.options.arguments)
            .args(run.arguments())
            .args(["-o", "-", "-"]);
        let heading = format!(
            "{opening}#line 1 \"{}\"\n",
            c_string(&translate::label(self.source))
        );
        let input = [heading.as_bytes(), translate::without_mark(self.text)].concat();
        let output = Child::start(&mut command)?.output(&input)?;
        let message = run.account(&String::from_utf8_lossy(&output.stderr), &mut self.inputs);
        if !output.status.success() {
            return Err(Error::in_source(
                self.source,
                format!("does not compile\n{}", message.trim_end()),
            ));
        }
        Ok(output.stdout)
    }
}

/// The inside of a C string literal that spells `text`.
fn c_string(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' | '?' | '\0'..' ' => format!("\\{:03o}", u32::from(letter)),
        _ => letter.to_string(),
    };
    text.chars().map(escaped).collect()
}
