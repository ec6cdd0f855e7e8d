//! Each plan of `workloads/`, at its small size and on each target, keeps its results and fuses as
//! `workloads/expect.toml` says.

use std::collections::BTreeMap;

use kfuse::host::{Host, Mode, Order};
use kfuse::plan::{BufferId, Number, Override, Temporary};
use kfuse::runtime::{Device, Session};
use kfuse::{Compiler, Options, Plan};

use crate::support::root;

#[derive(serde::Deserialize)]
struct Expectation {
    /// The most launches that the fused plan may have.
    launches: Option<usize>,
    gone: Option<Gone>,
    #[serde(default)]
    small: BTreeMap<String, u64>,
    /// Otherwise floats may differ by what a kernel permits itself, such as contraction.
    #[serde(default)]
    exact: bool,
}

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Gone {
    These(Vec<String>),
    All(#[expect(dead_code, reason = "the only word is `all`")] String),
}

type Results = BTreeMap<String, Vec<Number>>;
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[test]
fn programs_keep_their_results_and_fuse() {
    judge_all(|name| !name.starts_with("hazards/"));
}

#[test]
fn hazards_keep_their_results_and_fuse_where_safe() {
    judge_all(|name| name.starts_with("hazards/"));
}

fn judge_all(is_chosen: fn(&str) -> bool) {
    let folder = root().join("workloads");
    let text = std::fs::read_to_string(folder.join("expect.toml")).unwrap();
    let mut expectations: BTreeMap<String, Expectation> = toml::from_str(&text).unwrap();
    expectations.retain(|name, _| is_chosen(name));
    assert!(!expectations.is_empty());

    let mut shortfalls = Vec::new();
    for (name, expectation) in expectations {
        let small = expectation.small.iter();
        let small = small.map(|(name, value)| format!("{name}={value}").parse().unwrap());
        let small: Vec<Override> = small.collect();
        let plan = Plan::read(&folder.join(format!("{name}.toml")), &small).unwrap();
        let mut expected = None;
        for target in fusion_core::targets() {
            let options = Options::for_target(target.name());
            let expected = expected.get_or_insert_with(|| {
                as_written(&plan, &options).unwrap_or_else(|error| panic!("{name}: {error}"))
            });
            if let Err(error) = judge(&plan, options, &expectation, expected) {
                shortfalls.push(format!("{name} on {}: {error}", target.name()));
            }
        }
    }
    assert!(shortfalls.is_empty(), "{}", shortfalls.join("\n"));
}

fn as_written(plan: &Plan, options: &Options) -> Outcome<Results> {
    let host = Host::new(Mode::Check(Order::Forward));
    let (plan, mut session) = Compiler::with_disk(None).load(plan, &host, options)?;
    results(&plan, &mut *session)
}

fn judge(plan: &Plan, options: Options, expectation: &Expectation, expected: &Results) -> Outcome {
    let host = Host::new(Mode::Check(Order::Shuffled(7)));
    let fused = Compiler::with_disk(None).fuse(plan, &options.suited_to(&host)?)?;
    crate::consistency::check(&fused)?;
    let actual = results(&fused.plan, &mut *host.load(&fused.plan)?)?;
    for (name, expected) in expected {
        let pairs = expected.iter().zip(&actual[name]);
        for (index, (&expected, &actual)) in pairs.enumerate() {
            let is_close = matches!((expected, actual), (Number::Float(a), Number::Float(b))
                if (a - b).abs() <= 1e-4 * (1.0 + a.abs()));
            if expected != actual && (expectation.exact || !is_close) {
                return Err(format!("{name}[{index}] is {actual}, not {expected}").into());
            }
        }
    }

    let launches = fused.plan.launches().count();
    if launches > expectation.launches.unwrap_or(plan.launches().count()) {
        return Err(format!("{launches} launches").into());
    }
    for buffer in &fused.plan.buffers {
        let must_go = match &expectation.gone {
            Some(Gone::These(names)) => names.contains(&buffer.name),
            Some(Gone::All(_)) => buffer.temporary == Temporary::Whole,
            None => false,
        };
        if must_go {
            return Err(format!("`{}` is still allocated", buffer.name).into());
        }
    }
    Ok(())
}

fn results(plan: &Plan, session: &mut dyn Session) -> Outcome<Results> {
    let buffers = || (0..).map(BufferId).zip(&plan.buffers);
    for (id, buffer) in buffers() {
        session.write(id, &buffer.initial_bytes()?)?;
    }
    session.run()?;
    let mut results = Results::new();
    for (id, buffer) in buffers().filter(|(_, it)| it.temporary == Temporary::No) {
        let bytes = session.read(id)?;
        let elements = bytes.chunks(buffer.ty.size() as usize).map(|element| {
            let bits = element
                .iter()
                .rfold(0, |high, &low| high << 8 | u64::from(low));
            Number::from_bits(bits, buffer.ty)
        });
        results.insert(buffer.name.clone(), elements.collect());
    }
    Ok(results)
}
