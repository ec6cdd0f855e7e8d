//! What fuses and what does not, as tables of small plans.
//!
//! Each `TOPIC.toml` here has kernels and a table for each [`Case`]. On every target a case is run
//! as written and fused, the latter in forward, reversed and shuffled order, and must give the same
//! bytes. Its report must be [consistent](crate::consistency). `KFUSE_CASE=WORDS` picks cases by their titles.

mod large;
mod steps;

use std::collections::BTreeMap;

use kfuse::host::{Host, Mode, Order};
use kfuse::plan::{BufferId, Number, ScalarId, Temporary};
use kfuse::runtime::{Device, DeviceError, Hardware, Session};
use kfuse::{Compiler, Emit, Fused, Options, Plan, Source, SourceKind, Step};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Topic {
    /// OpenCL C, for all targets.
    opencl: Option<String>,
    /// CUDA, for `nvptx` alone.
    cuda: Option<String>,
    /// Buffers that a case does not state have this type and size, and random contents. Those whose
    /// names start with `t` are temporary.
    element: String,
    elements: u64,
    case: BTreeMap<String, Case>,
}

#[derive(serde::Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
struct Case {
    /// See [`steps::write`].
    steps: Vec<toml::Value>,
    buffers: toml::Table,
    /// The values that each run-time scalar takes in turn. The plan is fused once, with the first.
    scalars: BTreeMap<String, Vec<i64>>,
    /// If stated, the case is for these targets only.
    targets: Vec<String>,
    fast_math: bool,
    unfused: bool,
    /// If stated, every target schedules and tunes for a GPU with this many multiprocessors.
    gpu: Option<u32>,
    /// `false` where the results may differ, or `host` cannot run the plan as written.
    runs: Option<bool>,
    /// The launches of the fused plan.
    launches: usize,
    /// If stated, its loops.
    loops: Option<usize>,
    /// The most work-items in one of them.
    most_items: Option<u64>,
    /// The temporaries that are still allocated.
    kept: Vec<String>,
    /// The barriers between stages.
    barriers: usize,
    /// Phrases in the reasons.
    says: Vec<String>,
    /// By target, phrases that the code has, or with a leading `!` lacks. That is PTX for `nvptx`,
    /// and LLVM IR otherwise.
    code: BTreeMap<String, Vec<String>>,
    /// The PTX has at least this many loads from buffers with no store or sum between them.
    loads_in_a_row: usize,
    /// Phrases of the error, if the plan is to be refused.
    error: Vec<String>,
}

macro_rules! topics {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            run(include_str!(concat!(stringify!($name), ".toml")));
        }
    )*};
}

topics!(
    indices, pointers, loops, groups, stencils, programs, seams, cuda, tuning, baseline, lanes,
    moves, partners, bundles, loads, rounds, contents, builtins, idioms, tables, steppers,
    divisions, bounded, vectors
);

/// Item `i` adds to what item `i - 1` has written, so only forward order gives the written result.
#[test]
fn a_case_that_depends_on_the_order_fails_when_reversed() {
    let text = r#"
        opencl = """kernel void chain(global int *x) {
            size_t i = get_global_id(0);
            if (i > 0) x[i] += x[i - 1];
        }"""
        element = "i32"
        elements = 64
        case.race = { steps = ["chain[64](x)"], launches = 1 }"#;
    let failures = failures(text, "");
    assert!(!failures.is_empty());
    for failure in failures {
        assert!(failure.ends_with("in the order Reversed"), "{failure}");
    }
}

fn run(text: &str) {
    let failures = failures(text, &std::env::var("KFUSE_CASE").unwrap_or_default());
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// What is wrong with the cases of a topic whose titles contain `only`.
fn failures(text: &str, only: &str) -> Vec<String> {
    let topic: Topic = toml::from_str(text).unwrap();
    let (kind, code) = match (&topic.opencl, &topic.cuda) {
        (Some(code), None) => (SourceKind::OpenCl, code),
        (None, Some(code)) => (SourceKind::Cuda, code),
        _ => panic!("a topic has one language"),
    };
    let mut failures = Vec::new();
    for target in fusion_core::targets() {
        let name = target.name();
        if kind == SourceKind::Cuda && name != "nvptx" {
            continue;
        }
        let written = Source::from_memory("kernels", kind, code.as_str());
        // Through clang once, not once for each case.
        let translation =
            fusion_frontend::translate(&written, target, target.default_arch()).unwrap();
        let ir = translation
            .parse(&fusion_llvm::Context::new())
            .unwrap()
            .to_string();
        let source = Source::from_memory("kernels", SourceKind::LlvmText, ir);
        for (title, case) in topic.case.iter().filter(|(title, _)| title.contains(only)) {
            if case.targets.is_empty() || case.targets.iter().any(|each| each == name) {
                let mut plan = steps::plan(&topic, case);
                plan.add_source(source.clone());
                let outcome = judge(case, plan, name);
                failures.extend(
                    outcome
                        .err()
                        .map(|why| format!("{title}, on {name}: {why}")),
                );
            }
        }
    }
    failures
}

fn judge(case: &Case, mut plan: Plan, target: &str) -> Outcome {
    let compiler = Compiler::with_disk(None);
    let mut options = Options::for_target(target);
    if let Some(multiprocessors) = case.gpu {
        options = options.suited_to(&Gpu(multiprocessors))?;
    }
    (options.emit, options.fast_math) = (Emit::Llvm, case.fast_math);
    options.unfused = case.unfused;
    let mut fused = match compiler.fuse(&plan, &options) {
        Err(error) if !case.error.is_empty() => return has_all(&error.to_string(), &case.error),
        Ok(_) if !case.error.is_empty() => return Err("it was not refused".into()),
        fused => fused?,
    };
    check_shape(case, &fused)?;
    crate::consistency::check(&fused)?;
    if let Some(phrases) = case.code.get(target) {
        let mut options = options.clone();
        options.emit = if target == "nvptx" {
            Emit::Native
        } else {
            Emit::Llvm
        };
        let code = compiler.fuse(&plan, &options)?.code;
        let code = String::from_utf8_lossy(&code);
        has_all(&code, phrases)?;
    }
    if target == "nvptx" && case.loads_in_a_row > 0 {
        let mut options = options.clone();
        options.emit = Emit::Native;
        let code = String::from_utf8(compiler.fuse(&plan, &options)?.code.to_vec())?;
        let runs = code.split("st.global").flat_map(|it| it.split("add.rn"));
        let most = runs.map(|run| run.matches("ld.global").count()).max();
        if most < Some(case.loads_in_a_row) {
            return Err(format!("at most {most:?} loads are in a row in:\n{code}").into());
        }
    }
    if case.runs == Some(false) {
        return Ok(());
    }

    let turns = case.scalars.values().map(Vec::len).max().unwrap_or(1);
    for turn in 0..turns {
        for scalar in plan.scalars.iter_mut().chain(&mut fused.plan.scalars) {
            let values = &case.scalars[&scalar.name];
            scalar.value.number = Number::Int(values[turn % values.len()].into());
        }
        let forward = Host::new(Mode::Check(Order::Forward));
        let (written, mut session) = compiler.load(&plan, &forward, &options)?;
        let expected = results(&written, &mut *session)?;
        if expected.is_empty() {
            return Err("it has no result to compare".into());
        }
        let mut session = forward.session(&fused.plan)?;
        for order in [
            Order::Forward,
            Order::Reversed,
            Order::Shuffled(turn as u64),
        ] {
            session.set_order(order);
            let actual = results(&fused.plan, &mut session)?;
            if let Some(name) = (expected.keys()).find(|it| expected.get(*it) != actual.get(*it)) {
                return Err(
                    format!("`{name}` differs in turn {turn}, in the order {order:?}").into(),
                );
            }
        }
    }
    Ok(())
}

/// A GPU to compile for, which runs nothing.
struct Gpu(u32);

impl Device for Gpu {
    fn description(&self) -> String {
        format!("a GPU with {} multiprocessors", self.0)
    }

    fn hardware(&self) -> Option<Hardware> {
        let multiprocessors = self.0;
        Some(Hardware::Gpu { multiprocessors })
    }

    fn accepts(&self, kind: SourceKind) -> bool {
        kind == SourceKind::LlvmText
    }

    fn load(&self, _plan: &Plan) -> Result<Box<dyn Session>, DeviceError> {
        Err(DeviceError::Unavailable(self.description()))
    }
}

fn check_shape(case: &Case, fused: &Fused) -> Outcome {
    let decisions = &fused.report.decisions;
    let reasons: Vec<_> = decisions.iter().map(|it| it.reason.as_str()).collect();
    let reasons = reasons.join("\n");
    let temporaries = (fused.plan.buffers.iter()).filter(|it| it.temporary == Temporary::Whole);
    let barriers = (decisions.iter()).filter(|it| it.kind == kfuse::report::DecisionKind::Barrier);
    let actual = (
        fused.plan.launches().count(),
        temporaries.map(|buffer| buffer.name.clone()).collect(),
        barriers.count(),
    );
    if actual != (case.launches, case.kept.clone(), case.barriers) {
        return Err(
            format!("launches, temporaries and barriers are {actual:?}:\n{reasons}").into(),
        );
    }
    let text = fused.plan.to_toml("".as_ref())?;
    if case
        .loops
        .is_some_and(|it| it != text.matches("\nrepeat = ").count())
    {
        return Err(format!("the loops are those of:\n{text}\n{reasons}").into());
    }
    let items = fused
        .plan
        .launches()
        .map(|it| it.global.iter().product())
        .max();
    if case.most_items.is_some() && items > case.most_items {
        return Err(format!("a launch has {items:?} items").into());
    }
    has_all(&reasons, &case.says)
}

fn has_all(text: &str, phrases: &[String]) -> Outcome {
    let holds = |phrase: &&String| match phrase.strip_prefix('!') {
        Some(unwanted) => !text.contains(unwanted),
        None => text.contains(*phrase),
    };
    match phrases.iter().find(|phrase| !holds(phrase)) {
        Some(phrase) => Err(format!("`{phrase}` does not hold of:\n{text}").into()),
        None => Ok(()),
    }
}

/// The bytes that are not temporary, after a run. An external step copies its input to its output,
/// and counts up in the scalars that it sets.
fn results(plan: &Plan, session: &mut dyn Session) -> Outcome<BTreeMap<String, Vec<u8>>> {
    let buffers = || (0..).map(BufferId).zip(&plan.buffers);
    for (id, buffer) in buffers() {
        session.write(id, &buffer.initial_bytes()?)?;
    }
    for (id, scalar) in (0..).map(ScalarId).zip(&plan.scalars) {
        session.set_scalar(id, scalar.value.number)?;
    }
    let mut count = 10;
    session.run_with(&mut |name, session| {
        count += 1;
        for id in plan.scalars_set_by(name) {
            session.set_scalar(id, Number::Int(count))?;
        }
        let mut copies = plan.entries().filter_map(|step| match step {
            Step::External { reads, writes, .. } => reads.first().zip(writes.first()),
            _ => None,
        });
        copies.next().map_or(Ok(()), |(&from, &to)| {
            let bytes = session.read(from)?;
            session.write(to, &bytes)
        })
    })?;
    let mut results = BTreeMap::new();
    for (id, buffer) in buffers().filter(|(_, it)| it.temporary != Temporary::Whole) {
        let mut bytes = session.read(id)?;
        if let Temporary::Parts(parts) = &buffer.temporary {
            if (0..buffer.elements()).all(|index| parts.iter().any(|it| it.contains(&index))) {
                continue;
            }
            let size = buffer.ty.size() as usize;
            (parts.iter())
                .for_each(|it| bytes[it.start as usize * size..it.end as usize * size].fill(0));
        }
        results.insert(buffer.name.clone(), bytes);
    }
    Ok(results)
}
