//! Compiling kernels with clang, and running plans on them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use fusion_host::{Host, HostSession, Mode, Order};
use fusion_plan::{BufferId, Number, Plan, Source, SourceKind};
use fusion_runtime::{DeviceError, Session};

pub const SPIRV: &str = "--target=spirv64";
pub const NVPTX: &str =
    "--target=nvptx64--nvidiacl -march=sm_80 -Xclang -target-feature -Xclang +ptx80";
pub const AMDGCN: &str = "--target=amdgcn-amd-amdhsa -mcpu=gfx90a";
pub const CUDA: &str =
    "-x cuda --cuda-device-only --cuda-gpu-arch=sm_80 --cuda-feature=+ptx80 -nogpuinc -O1";
pub const TARGETS: [&str; 3] = [SPIRV, NVPTX, AMDGCN];

pub const CHECK: Mode = Mode::Check(Order::Shuffled(7));
pub const MODES: [Mode; 2] = [Mode::Fast, CHECK];

pub fn clang(options: &str, code: &str) -> Source {
    let mut child = Command::new("clang-22")
        .args(options.split(' '))
        .args(["-nogpulib", "-w", "-emit-llvm", "-c", "-o", "-", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("clang-22, which `cargo xtask test` installs");
    child
        .stdin
        .take()
        .unwrap()
        .write_all(code.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    Source::from_memory("kernels", SourceKind::Bitcode, output.stdout)
}

/// OpenCL C, optimized unless `options` says otherwise.
pub fn opencl(options: &str, code: &str) -> Source {
    clang(
        &format!("-x cl -cl-std=CL2.0 -O1 {options}"),
        &format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{code}"),
    )
}

pub fn ir(triple: &str, text: &str) -> Source {
    Source::from_memory(
        "kernels",
        SourceKind::LlvmText,
        format!("target triple = \"{triple}\"\n{text}").into_bytes(),
    )
}

/// A plan from its text, which lists no sources.
pub fn plan(source: &Source, text: &str) -> Plan {
    let mut plan = Plan::parse(
        &format!("sources = [\"kernels.ll\"]\n{text}"),
        Path::new(""),
        &[],
    )
    .unwrap();
    plan.sources = vec![source.clone()];
    plan
}

/// One launch of the kernel `k` whose only argument is the buffer `out`.
pub fn single(source: &Source, ty: &str, length: usize, range: &str) -> Plan {
    plan(
        source,
        &format!(
            "buffers.out = {{ type = '{ty}', shape = [{length}] }}\nlaunch = [{{ kernel = 'k', args = ['out'], {range} }}]"
        ),
    )
}

pub struct Loaded<'a> {
    pub session: HostSession,
    plan: &'a Plan,
}

impl<'a> Loaded<'a> {
    pub fn new(host: &Host, plan: &'a Plan) -> Result<Self, DeviceError> {
        Ok(Self {
            session: host.session(plan)?,
            plan,
        })
    }

    /// Runs from the buffers' initial contents.
    pub fn run(&mut self) -> Result<(), DeviceError> {
        for (index, buffer) in self.plan.buffers.iter().enumerate() {
            self.session
                .write(BufferId(index), &buffer.initial_bytes().unwrap())?;
        }
        self.session.run().map(drop)
    }

    fn numbers(&mut self, name: &str) -> Vec<Number> {
        let buffer = self.plan.buffer_named(name).unwrap();
        let ty = self.plan.buffers[buffer.0].ty;
        let bits = |bytes: &[u8]| {
            bytes
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        self.session
            .read(buffer)
            .unwrap()
            .chunks(ty.size() as usize)
            .map(|bytes| Number::from_bits(bits(bytes), ty))
            .collect()
    }

    pub fn floats(&mut self, name: &str) -> Vec<f64> {
        self.numbers(name).into_iter().map(Number::to_f64).collect()
    }

    pub fn ints(&mut self, name: &str) -> Vec<i64> {
        self.numbers(name)
            .into_iter()
            .map(|number| number.to_integer().unwrap() as i64)
            .collect()
    }
}

#[track_caller]
pub fn run(mode: Mode, plan: &Plan) -> Loaded<'_> {
    let mut loaded = Loaded::new(&Host::new(mode), plan).unwrap();
    loaded.run().unwrap();
    loaded
}

/// The message with which a plan is refused or fails.
#[track_caller]
pub fn failure(mode: Mode, plan: &Plan) -> String {
    Loaded::new(&Host::new(mode), plan)
        .and_then(|mut loaded| loaded.run())
        .unwrap_err()
        .to_string()
}

/// Runs a kernel `k` that states its own expectations with `CHECK`, and names the lines that fail.
#[track_caller]
pub fn assert_checks_hold(source: &Source, code: &str, range: &str) {
    let lines: Vec<_> = code.lines().collect();
    let plan = single(source, "i32", lines.len() + 1, range);
    for mode in MODES {
        let marks = run(mode, &plan).ints("out");
        let wrong: Vec<_> = (lines.iter().zip(&marks[1..]))
            .filter(|(line, mark)| line.trim_start().starts_with("CHECK(") && **mark != 1)
            .collect();
        assert!(
            wrong.is_empty(),
            "in {mode:?}, with 0 for not reached: {wrong:#?}"
        );
    }
}

/// Defines `CHECK`, which marks its line in `out` with 1 if it holds and 2 if not.
pub fn with_checks(atomic_or: &str, code: &str) -> String {
    format!(
        "#define CHECK(...) {atomic_or}(out + __LINE__, (__VA_ARGS__) ? 1 : 2)\n#line 1\n{code}"
    )
}
