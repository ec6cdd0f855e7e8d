//! Runs the kernel `k`, whose one parameter is a buffer of 32-bit words.

use fusion_frontend::{Program, translate};
use fusion_host::{Host, Mode, Order};
use fusion_llvm::Context;
use fusion_plan::{ElementType, Launch, Plan, Source, SourceKind};
use fusion_runtime::{Device, OpenCl};

use crate::pipeline::Job;

/// The global and local sizes of a launch.
pub type Sizes<'a> = (&'a [u64], &'a [u64]);

impl Job {
    /// Runs the finished IR on the host device.
    pub fn run_on_host(&self, sizes: Sizes, words: &[u32]) -> Vec<u32> {
        let ir = self.finished(&Context::new()).unwrap().to_bitcode();
        let source = Source::from_memory("code", SourceKind::Bitcode, ir);
        self.run(&host(), source, sizes, words)
    }

    /// Runs the SPIR-V on the OpenCL device.
    pub fn run_on_opencl(&self, sizes: Sizes, words: &[u32]) -> Vec<u32> {
        let source = Source::from_memory("code", SourceKind::SpirV, self.emit().unwrap());
        self.run(&OpenCl::open(0).unwrap(), source, sizes, words)
    }

    /// Runs the IR that `nvptx` gives to `llc`, with its libraries, on the host device.
    pub fn run_completed(&self, sizes: Sizes, words: &[u32]) -> Vec<u32> {
        let context = Context::new();
        let module = self.finished(&context).unwrap();
        target_nvptx::complete(&module, self.arch).unwrap();
        let source = Source::from_memory("code", SourceKind::Bitcode, module.to_bitcode());
        self.run(&host(), source, sizes, words)
    }

    /// Runs the source on the host device, without showing its IR to the target.
    pub fn run_untouched(&self, sizes: Sizes, words: &[u32]) -> Vec<u32> {
        let context = Context::new();
        let translation = translate(&self.source, self.target, self.arch).unwrap();
        let module = Program::as_written(&context, &[translation])
            .unwrap()
            .into_module();
        let source = Source::from_memory("code", SourceKind::Bitcode, module.to_bitcode());
        self.run(&host(), source, sizes, words)
    }

    fn run(&self, device: &dyn Device, source: Source, sizes: Sizes, words: &[u32]) -> Vec<u32> {
        let mut plan = Plan::default();
        plan.add_source(source);
        plan.arch = Some(self.arch.to_owned());
        let buffer = plan.add_buffer("words", ElementType::U32, [words.len() as u64]);
        plan.add_step(Launch::new("k", sizes.0).with_local(sizes.1).arg(buffer));
        let mut session = device.load(&plan).unwrap();
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        session.write(buffer, &bytes).unwrap();
        session.run().unwrap();
        let bytes = session.read(buffer).unwrap();
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect()
    }
}

fn host() -> Host {
    Host::new(Mode::Check(Order::Shuffled(1)))
}

/// Words with all kinds of bit patterns.
pub fn noise(count: u32) -> Vec<u32> {
    (1..=count)
        .map(|index| index.wrapping_mul(0x9e37_79b9).rotate_left(index))
        .collect()
}
