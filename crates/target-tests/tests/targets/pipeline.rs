//! Takes one source through a target's steps, with nothing fused.

use std::process::Command;

use fusion_core::{
    Child, Effect, Error, NdRange, Target, Tool, backend, effect_of, neutral, optimize, seams,
};
use fusion_frontend::Program;
use fusion_llvm::{Context, Module};
use fusion_plan::{Source, SourceKind};

pub const SPIRV: &dyn Target = &target_spirv::Spirv;
pub const NVPTX: &dyn Target = &target_nvptx::Nvptx;
pub const AMDGCN: &dyn Target = &target_amdgcn::Amdgcn;
pub const ALL: [&dyn Target; 3] = [SPIRV, NVPTX, AMDGCN];

/// A source, and the launch of all its kernels.
#[derive(Clone)]
pub struct Job {
    pub target: &'static dyn Target,
    pub arch: &'static str,
    pub source: Source,
    pub range: Option<NdRange>,
    pub subgroup: Option<u32>,
}

impl Job {
    pub fn new(target: &'static dyn Target, kind: SourceKind, text: &str) -> Self {
        Self {
            target,
            arch: target.default_arch(),
            source: Source::from_memory("test", kind, text),
            range: None,
            subgroup: None,
        }
    }

    pub fn opencl(target: &'static dyn Target, text: &str) -> Self {
        let mut job = Self::new(target, SourceKind::OpenCl, text);
        job.source.options.push("-cl-std=CL2.0".to_owned());
        job
    }

    /// IR text, which gets the target's triple and data layout.
    pub fn ir(target: &'static dyn Target, text: &str) -> Self {
        let context = Context::new();
        let header = Module::new(&context, "test");
        target
            .machine(target.default_arch())
            .unwrap()
            .adopt(&header);
        Self::new(target, SourceKind::LlvmText, &format!("{header}\n{text}"))
    }

    pub fn over(mut self, global: &[u64], local: &[u64]) -> Self {
        self.range = Some(NdRange::new(global, Some(local), &[]).unwrap());
        self
    }

    pub fn raised<'ctx>(&self, context: &'ctx Context) -> Result<Module<'ctx>, Error> {
        let (target, machine) = (self.target, self.target.machine(self.arch)?);
        let sources = std::slice::from_ref(&self.source);
        let module = match Program::load(context, sources, target, self.arch) {
            Ok(program) => program.into_module(),
            Err(error) => return Err(Error::BadInput(error.to_string())),
        };
        for function in module.definitions() {
            if !target.is_kernel(function) {
                optimize::mark_for_inlining(function);
            }
        }
        optimize::inline(&module, &machine)?;
        for function in module.definitions() {
            target.raise(&module, function)?;
            optimize::canonicalize(&module, function, &machine)?;
        }
        module.verify()?;
        Ok(module)
    }

    /// What the calls that raising has left do, in order.
    pub fn effects(&self) -> Vec<Effect> {
        let context = Context::new();
        let module = self.raised(&context).unwrap();
        let mut calls = backend::outside_calls(module.function("k").unwrap());
        calls.retain(|&call| neutral::as_query(call).is_none());
        calls
            .into_iter()
            .filter_map(|call| effect_of(self.target, call))
            .collect()
    }

    pub fn raised_text(&self) -> String {
        self.raised(&Context::new()).unwrap().to_string()
    }

    pub fn finished_text(&self) -> String {
        self.finished(&Context::new()).unwrap().to_string()
    }

    pub fn finished<'ctx>(&self, context: &'ctx Context) -> Result<Module<'ctx>, Error> {
        let (target, machine) = (self.target, self.target.machine(self.arch)?);
        let module = self.raised(context)?;
        for kernel in backend::kernels(&module) {
            seams::seal_rounding(&module, kernel);
            if let Some(range) = &self.range {
                target.mark_kernel(&module, kernel, range, self.subgroup)?;
            }
            optimize::kernel(&module, kernel, &machine)?;
        }
        for function in module.definitions() {
            target.lower(&module, function, self.range.as_ref())?;
        }
        optimize::tidy(&module, &machine)?;
        target.finish(&module, self.arch)?;
        module.verify()?;
        Ok(module)
    }

    pub fn emit(&self) -> Result<Vec<u8>, Error> {
        self.target.emit(self.finished(&Context::new())?, self.arch)
    }

    /// The native code as text, once the format's own tools have accepted it.
    pub fn checked_assembly(&self) -> String {
        (self.emit().and_then(|code| self.check(code)))
            .unwrap_or_else(|error| panic!("{}: {error}", self.target.name()))
    }

    /// Native code as text, if the format's own tools accept it.
    pub fn check(&self, code: Vec<u8>) -> Result<String, Error> {
        let folder = tempfile::tempdir().unwrap();
        let file = format!("code.{}", self.target.extension());
        std::fs::write(folder.path().join(&file), &code).unwrap();
        let run = |tool: Tool, arguments: &[&str]| {
            let mut command = Command::new(tool.require("run `cargo xtask test`").unwrap());
            command
                .current_dir(folder.path())
                .args(arguments)
                .arg(&file);
            Child::run(&mut command, &[]).map(|printed| String::from_utf8(printed).unwrap())
        };
        match self.target.name() {
            "spirv" => {
                run(Tool::program("spirv-val", ""), &[])?;
                run(Tool::program("spirv-dis", ""), &[])
            }
            "nvptx" => {
                run(Tool::program("ptxas", ""), &["-O0", "-arch", self.arch])?;
                Ok(String::from_utf8(code).unwrap())
            }
            _ => {
                assert_eq!(run(Tool::llvm("llvm-nm", ""), &["--undefined-only"])?, "");
                run(Tool::llvm("llvm-objdump", ""), &["--disassemble"])
            }
        }
    }
}

/// Whether this process cannot find the tool that `variable` points at. If it can, the current
/// test is run again in one that cannot, and must pass there.
pub fn lacks_tool(variable: &str) -> bool {
    const NOWHERE: &str = "not-installed";
    if std::env::var(variable).is_ok_and(|path| path == NOWHERE) {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(variable, NOWHERE);
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
    false
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    parts
        .iter()
        .fold(text, |rest, part| match rest.split_once(part) {
            Some((_, rest)) => rest,
            None => panic!("`{part}` is missing or too early in:\n{text}"),
        });
}
