//! Plans that are too long to write out.

use kfuse::host::{Host, Mode, Order};
use kfuse::runtime::Device;
use kfuse::{Compiler, ElementType, Emit, Fused, Launch, Options, Plan, Source, SourceKind, Step};

use super::results;

const KERNELS: &str = "
kernel void inc(global int *out, global int *in) { out[get_global_id(0)] = in[get_global_id(0)] + 1; }
kernel void turn(global int *out, global int *in) { out[get_global_id(0)] += in[511 - get_global_id(0)] | in[get_global_id(0)]; }";

fn start() -> Plan {
    let mut plan = Plan::default();
    plan.add_source(Source::from_memory("kernels", SourceKind::OpenCl, KERNELS));
    plan
}

fn fuse(plan: &Plan, target: &str) -> Fused {
    let mut options = Options::for_target(target);
    options.emit = Emit::Llvm;
    Compiler::with_disk(None).fuse(plan, &options).unwrap()
}

/// The first element of a buffer after a run.
fn first_of(fused: &Fused, buffer: &str) -> i32 {
    let host = Host::new(Mode::Check(Order::Reversed));
    let results = results(&fused.plan, &mut *host.load(&fused.plan).unwrap()).unwrap();
    i32::from_le_bytes(results[buffer][..4].try_into().unwrap())
}

#[test]
fn a_launch_is_split_before_its_parameters_pass_the_limit() {
    let mut plan = start();
    let mut last = plan.add_buffer("b0", ElementType::I32, [8]);
    for number in 1..200 {
        let next = plan.add_buffer(format!("b{number}"), ElementType::I32, [8]);
        plan.add_step(Launch::new("inc", [8]).arg(next).arg(last));
        last = next;
    }
    for target in fusion_core::targets() {
        let most = target.limits(target.default_arch()).parameter_bytes as usize / 8;
        let fused = fuse(&plan, target.name());
        let launches: Vec<_> = fused.plan.launches().collect();
        // Joins are made by gain, not from one end, so the launches need not be full.
        let fewest = 200usize.div_ceil(most);
        assert!((fewest..2 * fewest).contains(&launches.len()));
        assert!(launches.iter().all(|launch| launch.args.len() <= most));
        let says_why =
            (fused.report.decisions.iter()).any(|it| it.reason.contains("bytes of parameters"));
        assert_eq!(says_why, most < 200);
        assert_eq!(first_of(&fused, "b199"), 199);
    }
}

#[test]
fn a_chain_of_a_thousand_becomes_a_few_launches() {
    let mut plan = start();
    let mut last = plan.add_buffer("x", ElementType::I32, [8]);
    for number in 1..=1000 {
        let next = match number {
            1000 => plan.add_buffer("y", ElementType::I32, [8]),
            _ => plan.add_temporary(format!("t{number}"), ElementType::I32, [8]),
        };
        plan.add_step(Launch::new("inc", [8]).arg(next).arg(last));
        last = next;
    }
    let fused = fuse(&plan, "nvptx");
    assert_eq!(
        (fused.plan.launches().count(), fused.plan.buffers.len()),
        (4, 5)
    );
    assert_eq!(first_of(&fused, "y"), 1000);
}

#[test]
fn a_loop_is_scheduled_once_whatever_its_count() {
    let with_count = |count| {
        let mut plan = start();
        let [x, y] = ["x", "y"].map(|name| plan.add_buffer(name, ElementType::I32, [512]));
        let t = plan.add_temporary("t", ElementType::I32, [512]);
        let body = [("inc", t, x), ("inc", x, t), ("turn", y, x)];
        let body =
            body.map(|(kernel, out, input)| Launch::new(kernel, [512]).arg(out).arg(input).into());
        plan.add_step(Step::Repeat {
            count,
            body: body.into(),
        });
        fuse(&plan, "nvptx")
    };
    let (few, many) = (with_count(3), with_count(10_000));
    let reasons =
        |fused: &Fused| Vec::from_iter(fused.report.decisions.iter().map(|it| it.reason.clone()));
    assert_eq!((&few.code, reasons(&few)), (&many.code, reasons(&many)));
    assert_eq!(
        (many.report.before.launches, many.report.after.launches),
        (30_000, 20_000)
    );
    assert_eq!(first_of(&few, "y"), 2 + 4 + 6);
}
