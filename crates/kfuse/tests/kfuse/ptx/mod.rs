//! PTX as a source.

mod instructions;
mod memory;
mod plans;

use std::collections::BTreeMap;
use std::path::Path;

use kfuse::host::{Host, Mode, Order};
use kfuse::plan::{BufferId, Temporary};
use kfuse::{Compiler, Emit, Fused, Options, Plan, Source, SourceKind};

const HEADER: &str = ".version 8.8\n.target sm_90\n.address_size 64\n";

type Results = BTreeMap<String, Vec<u8>>;

/// A plan of this text, whose one source is this code after a header.
fn plan(code: &str, text: &str) -> Plan {
    let text = format!("sources = ['kernels.ptx']\n{text}");
    let mut plan = Plan::parse(&text, Path::new(""), &[]).unwrap();
    let code = format!("{HEADER}{code}");
    plan.sources = vec![Source::from_memory("kernels", SourceKind::Ptx, code)];
    plan
}

fn fuse(plan: &Plan, emit: Emit) -> Result<Fused, kfuse::Error> {
    let mut options = Options::default();
    options.emit = emit;
    Compiler::with_disk(None).fuse(plan, &options)
}

/// The PTX of the fused plan, which `ptxas` has accepted.
fn assembled(plan: &Plan) -> (Fused, String) {
    let fused = fuse(plan, Emit::Native).unwrap();
    let text = String::from_utf8(fused.code.to_vec()).unwrap();
    let usage = target_nvptx::usage(&fused.code, fused.plan.arch.as_deref().unwrap());
    usage.unwrap_or_else(|error| panic!("{error}\n{text}"));
    (fused, text)
}

/// Runs a plan as it is written. Buffers start as `inputs` has them, or else as the plan does.
fn run(plan: &Plan, inputs: &Results) -> Results {
    let (compiler, host) = (
        Compiler::with_disk(None),
        Host::new(Mode::Check(Order::Forward)),
    );
    let (plan, mut session) = compiler.load(plan, &host, &Options::default()).unwrap();
    let buffers = || (0..).map(BufferId).zip(&plan.buffers);
    for (id, buffer) in buffers() {
        let own = || buffer.initial_bytes().unwrap();
        let bytes = inputs.get(&buffer.name).cloned().unwrap_or_else(own);
        session.write(id, &bytes).unwrap();
    }
    session.run().unwrap();
    let results = buffers().filter(|(_, it)| it.temporary == Temporary::No);
    (results.map(|(id, it)| (it.name.clone(), session.read(id).unwrap()))).collect()
}

/// What a plan gives as written, where `host` has its own meaning for the instructions, as fused IR,
/// and as the final PTX. The fused plan comes too.
fn three_ways(plan: &Plan, inputs: &Results) -> ([Results; 3], Fused) {
    let (ir, (native, _)) = (fuse(plan, Emit::Llvm).unwrap(), assembled(plan));
    let results = [plan, &ir.plan, &native.plan].map(|it| run(it, inputs));
    (results, native)
}

/// Asserts that all three ways give these 32-bit integers in `out`.
#[track_caller]
fn assert_gives(plan: &Plan, expected: impl IntoIterator<Item = i32>) -> Fused {
    let expected: Vec<_> = expected.into_iter().collect();
    let (results, fused) = three_ways(plan, &Results::new());
    for (results, way) in results.iter().zip(["as written", "as IR", "as final PTX"]) {
        let words = results["out"].as_chunks().0.iter();
        let found: Vec<_> = words.map(|it| i32::from_le_bytes(*it)).collect();
        assert_eq!(found, expected, "{way}");
    }
    fused
}
