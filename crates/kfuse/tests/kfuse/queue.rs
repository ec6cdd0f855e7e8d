//! The recording queue, on an OpenCL context, queue and buffers that the test owns.
#![allow(unsafe_code)]

#[path = "../../examples/solver.rs"]
mod solver;

use std::ops::Range;
use std::process::Command;

use kfuse::plan::Number;
use kfuse::queue::{Outcome, Queue};
use kfuse::report::DecisionKind;
use kfuse::runtime::opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue,
};
use kfuse::runtime::opencl3::context::Context;
use kfuse::runtime::opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use kfuse::runtime::opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use kfuse::runtime::opencl3::types::CL_BLOCKING;
use kfuse::runtime::{Executable, Memory, OpenCl};
use kfuse::{Compiler, Launch, Options, Origin, Plan, Source, SourceKind};

use crate::support::{self, assert_has};

const N: usize = 1024;
const SCALE: &str = "kernel void scale(global float *y, global const float *x, float a) {
    y[get_global_id(0)] = a * x[get_global_id(0)];
}";

/// One allocation of `8 * N` floats that count from 0, on a queue that runs commands out of order.
struct Pool {
    floats: Buffer<f32>,
    device: OpenCl,
    commands: CommandQueue,
    context: Context,
}

impl Pool {
    fn new() -> Self {
        let id = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap()[0];
        let context = Context::from_device(&Device::new(id)).unwrap();
        let commands =
            CommandQueue::create_default(&context, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).unwrap();
        let mut iota = scaled(0..8 * N, 1.0);
        // SAFETY: the driver copies the floats before it returns.
        let floats = unsafe {
            Buffer::create(
                &context,
                CL_MEM_COPY_HOST_PTR,
                iota.len(),
                iota.as_mut_ptr().cast(),
            )
        }
        .unwrap();
        Self {
            floats,
            device: OpenCl::on(&commands).unwrap(),
            commands,
            context,
        }
    }

    /// A new sub-buffer of `N` floats.
    fn at(&self, start: usize) -> Memory<OpenCl> {
        // SAFETY: the driver checks the range.
        let part = unsafe { self.floats.create_sub_buffer(0, start, N) }.unwrap();
        self.device.memory(&part).unwrap()
    }

    fn read(&self, start: usize) -> Vec<f32> {
        let mut floats = vec![0.0; N];
        // SAFETY: the read blocks.
        unsafe {
            self.commands.enqueue_read_buffer(
                &self.floats,
                CL_BLOCKING,
                4 * start,
                &mut floats,
                &[],
            )
        }
        .unwrap();
        floats
    }

    fn queue(&self, source: Source, options: Options) -> Queue<OpenCl> {
        Queue::with_compiler(&self.device, [source], Compiler::with_disk(None), options)
    }

    /// Scales the floats at `x` by `gain` into the temporary at `t`, and halves those at `read`
    /// into `y`. Each has a handle of its own.
    fn record<'a>(
        &self,
        queue: &'a mut Queue<OpenCl>,
        [x, t, read, y]: [usize; 4],
        gain: f32,
    ) -> kfuse::queue::Recording<'a, OpenCl> {
        let mut recording = queue.record();
        let [x, read, y] = [x, read, y].map(|start| recording.buffer(&self.at(start)));
        let (t, gain) = (recording.temporary(&self.at(t)), recording.scalar(gain));
        recording.launch(Launch::new("scale", [N as u64]).arg(t).arg(x).arg(gain));
        recording.launch(
            Launch::new("scale", [N as u64])
                .arg(y)
                .arg(read)
                .arg(0.5f32),
        );
        recording
    }
}

fn scaled(range: Range<usize>, by: f32) -> Vec<f32> {
    range.map(|index| index as f32 * by).collect()
}

fn scale() -> Source {
    Source::from_memory("scale", SourceKind::OpenCl, SCALE)
}

#[test]
fn handles_of_the_same_memory_fuse_and_compile_once() {
    let pool = Pool::new();
    let mut queue = pool.queue(scale(), Options::default());
    for (places, gain, expected) in [
        ([0, N, N, 2 * N], 4.0, Origin::Compiled),
        ([5 * N, 4 * N, 4 * N, 3 * N], 6.0, Origin::Memory),
    ] {
        let outcome = pool.record(&mut queue, places, gain).complete().unwrap();
        let Outcome::Fused { report, origin, .. } = outcome else {
            panic!("{outcome:?}")
        };
        assert_eq!((report.after.launches, origin), (1, expected));
        assert!(
            report
                .decisions
                .iter()
                .any(|each| each.kind == DecisionKind::Private)
        );
        let [x, t, _, y] = places;
        assert_eq!(pool.read(y), scaled(x..x + N, gain / 2.0));
        assert_eq!(
            pool.read(t),
            scaled(t..t + N, 1.0),
            "the temporary was stored"
        );
    }

    // The same launches, but the second now reads what other work-items of the first write, and
    // 256 floats after the temporary.
    let (t, read) = (6 * N, 6 * N + 256);
    let outcome = pool
        .record(&mut queue, [0, t, read, N], 4.0)
        .complete()
        .unwrap();
    assert!(
        matches!(
            outcome,
            Outcome::Fused {
                origin: Origin::Compiled,
                ..
            }
        ),
        "{outcome:?}"
    );
    assert_eq!(
        pool.read(N),
        [scaled(256..N, 2.0), scaled(t + N..read + N, 0.5)].concat()
    );
}

#[test]
fn bytes_beside_a_temporary_are_kept() {
    let pool = Pool::new();
    let mut queue = pool.queue(scale(), Options::default());
    let mut recording = queue.record();
    let (x, y) = (
        recording.buffer(&pool.at(0)),
        recording.buffer(&pool.at(2 * N)),
    );
    recording.temporary(&pool.at(2 * N + 256));
    recording.launch(Launch::new("scale", [N as u64]).arg(y).arg(x).arg(3f32));
    assert!(matches!(recording.complete(), Ok(Outcome::Fused { .. })));
    assert_eq!(pool.read(2 * N)[..256], scaled(0..256, 3.0));
}

#[test]
fn launches_run_as_recorded_when_fusion_fails_or_is_cancelled() {
    let pool = Pool::new();
    let mut queue = pool.queue(scale(), Options::for_target("abacus"));
    let outcome = pool
        .record(&mut queue, [0, N, N, 2 * N], 4.0)
        .complete()
        .unwrap();
    assert!(
        matches!(&outcome, Outcome::Fallback(why) if why.message().contains("abacus")),
        "{outcome:?}"
    );
    assert_eq!(pool.read(2 * N), scaled(0..N, 2.0));

    drop(pool.record(&mut queue, [0, N, N, 2 * N], 10.0));
    let mut wrong = pool.record(&mut queue, [0, N, N, 2 * N], 10.0);
    wrong.launch(Launch::new("scale", [1]));
    assert_has(
        wrong.complete().unwrap_err().message(),
        &["launch 3 (`scale`)", "takes 3 arguments"],
    );
    assert_eq!(pool.read(2 * N), scaled(0..N, 2.0), "something ran");

    // The driver cannot take IR, so this is compiled, but not fused.
    let mut queue = pool.queue(support::kernels(), Options::default());
    pool.record(&mut queue, [0, N, N, 2 * N], 6.0)
        .cancel()
        .unwrap();
    assert_eq!(pool.read(N), scaled(0..N, 6.0));
    assert_eq!(pool.read(2 * N), scaled(0..N, 3.0));
}

#[test]
fn a_refused_scalar_does_not_spoil_later_recordings() {
    let pool = Pool::new();
    let mut queue = pool.queue(support::kernels(), Options::default());
    let mut step = |gain| {
        let mut recording = queue.record();
        let [x, y] = [0, N].map(|start| recording.buffer(&pool.at(start)));
        let gain = recording.scalar(Number::Float(gain));
        recording.launch(Launch::new("scale", [N as u64]).arg(y).arg(x).arg(gain));
        recording.complete()
    };
    assert_has(step(1e300).unwrap_err().message(), &["1e300"]);
    assert!(matches!(step(0.5), Ok(Outcome::Fused { .. })));
    assert_eq!(pool.read(N), scaled(0..N, 0.5));
}

#[test]
fn recordings_share_program_scope_variables() {
    let code = format!(
        "{SCALE}
        static global float kept;
        float recall(void) {{ return kept; }}
        kernel void put(global float *x) {{ kept = x[7]; }}
        kernel void get(global float *x) {{ x[0] = recall(); }}"
    );
    let mut source = Source::from_memory("state", SourceKind::OpenCl, code);
    source.options.push("-cl-std=CL2.0".into());
    let pool = Pool::new();
    let mut queue = pool.queue(source, Options::default());
    for kernel in ["put", "get"] {
        let mut recording = queue.record();
        let x = recording.buffer(&pool.at(0));
        recording.launch(Launch::new(kernel, [1]).arg(x));
        let outcome = recording.complete().unwrap();
        assert!(
            matches!(&outcome, Outcome::Fallback(why) if why.message().contains("program-scope")),
            "{outcome:?}"
        );
    }
    assert_eq!(pool.read(0)[0], 7.0);
    let without = pool.record(&mut queue, [0, N, N, 2 * N], 4.0).complete();
    assert!(matches!(without, Ok(Outcome::Fused { .. })));
}

#[test]
fn a_recording_with_no_result_launches_nothing() {
    let pool = Pool::new();
    let mut queue = pool.queue(scale(), Options::default());
    let mut recording = queue.record();
    let (x, t) = (
        recording.buffer(&pool.at(0)),
        recording.temporary(&pool.at(N)),
    );
    recording.launch(Launch::new("scale", [N as u64]).arg(t).arg(x).arg(3f32));
    let outcome = recording.complete().unwrap();
    assert!(
        matches!(&outcome, Outcome::Fused { report, .. } if report.after.launches == 0),
        "{outcome:?}"
    );
}

#[test]
fn fills_and_copies_fuse_with_launches_and_also_run_as_recorded() {
    for is_fused in [true, false] {
        let pool = Pool::new();
        let mut queue = pool.queue(scale(), Options::default());
        let mut recording = queue.record();
        let [t, u] = [0, N].map(|start| recording.temporary(&pool.at(start)));
        let y = recording.buffer(&pool.at(2 * N));
        recording.fill(t, 1.5f32);
        recording.launch(Launch::new("scale", [N as u64]).arg(u).arg(t).arg(3f32));
        recording.copy(u, y);
        if is_fused {
            let outcome = recording.complete().unwrap();
            assert!(
                matches!(&outcome, Outcome::Fused { report, .. } if report.after.launches == 1),
                "{outcome:?}"
            );
            assert_eq!(
                pool.read(N),
                scaled(N..2 * N, 1.0),
                "a temporary was stored"
            );
        } else {
            recording.cancel().unwrap();
        }
        assert_eq!(pool.read(2 * N), [4.5; N]);
        assert_eq!(pool.read(3 * N), scaled(3 * N..4 * N, 1.0));
    }
}

#[test]
fn a_wrong_fill_or_copy_is_refused_and_nothing_runs() {
    let pool = Pool::new();
    let mut queue = pool.queue(scale(), Options::default());
    for (case, words) in [
        "needs a type",
        "overlap",
        "bytes, and the other",
        "no buffer with id 9",
    ]
    .into_iter()
    .enumerate()
    {
        let mut recording = queue.record();
        let [x, near] = [0, N / 2].map(|start| recording.buffer(&pool.at(start)));
        let all = recording.buffer(&pool.device.memory(&pool.floats).unwrap());
        recording.fill(x, 7f32);
        match case {
            0 => recording.fill(x, Number::Int(1)),
            1 => recording.copy(x, near),
            2 => recording.copy(x, all),
            _ => recording.fill(kfuse::plan::BufferId(9), 0u8),
        }
        assert_has(
            recording.complete().unwrap_err().message(),
            &["launch 2", words],
        );
    }
    assert_eq!(pool.read(0), scaled(0..N, 1.0));
}

#[test]
fn a_kernel_that_was_missing_can_be_added() {
    let pool = Pool::new();
    let mut queue = Queue::with_compiler(
        &pool.device,
        [],
        Compiler::with_disk(None),
        Options::default(),
    );
    let places = [0, N, N, 2 * N];
    assert!(pool.record(&mut queue, places, 4.0).complete().is_err());
    queue.add_source(scale());
    let outcome = pool.record(&mut queue, places, 4.0).complete();
    assert!(matches!(outcome, Ok(Outcome::Fused { .. })), "{outcome:?}");
    assert_eq!(pool.read(2 * N), scaled(0..N, 2.0));
}

#[test]
fn in_the_background_recordings_run_as_they_are_until_they_are_compiled() {
    let pool = Pool::new();
    let mut queue = pool.queue(scale(), Options::default()).in_background();
    for round in 1u16.. {
        let gain = f32::from(round % 100 * 2);
        let outcome = pool.record(&mut queue, [0, N, N, 2 * N], gain).complete();
        assert_eq!(pool.read(2 * N), scaled(0..N, gain / 2.0));
        match outcome.unwrap() {
            Outcome::AsRecorded => std::thread::sleep(std::time::Duration::from_millis(5)),
            Outcome::Fused { origin, .. } => {
                return assert!(round > 1 && origin == Origin::Compiled);
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn an_empty_launch_does_nothing() {
    let pool = Pool::new();
    let (mut queue, before) = (pool.queue(scale(), Options::default()), pool.read(0));
    for is_fused in [true, false] {
        let mut recording = queue.record();
        let x = recording.buffer(&pool.at(0));
        recording.launch(Launch::new("scale", [0]).arg(x).arg(x).arg(3f32));
        match is_fused {
            true => assert!(matches!(recording.complete(), Ok(Outcome::Fused { .. }))),
            false => recording.cancel().unwrap(),
        }
        assert_eq!(pool.read(0), before);
    }
}

#[test]
fn host_arrays_fuse_only_if_they_are_aligned_and_apart() {
    let mut floats = vec![0f32; 4 * N];
    let aligned = floats.as_ptr().align_offset(128);
    let pool = Pool::new();
    let mut queue = pool.queue(scale(), Options::default());
    for (start, flaw) in [
        (N, None),
        (N + 1, Some("not aligned")),
        (32, Some("overlap")),
    ] {
        let [x, y] = [0, start].map(|start| {
            let array = floats.as_mut_ptr().wrapping_add(aligned + start).cast();
            // SAFETY: `floats` outlives the buffers, and the host leaves it alone.
            let buffer =
                unsafe { Buffer::<f32>::create(&pool.context, CL_MEM_USE_HOST_PTR, N, array) };
            pool.device.memory(&buffer.unwrap()).unwrap()
        });
        let mut recording = queue.record();
        let (x, y) = (recording.buffer(&x), recording.buffer(&y));
        recording.launch(Launch::new("scale", [32]).arg(y).arg(x).arg(3f32));
        match (recording.complete().unwrap(), flaw) {
            (Outcome::Fused { .. }, None) => {}
            (Outcome::Fallback(why), Some(flaw)) => assert_has(why.message(), &[flaw]),
            unexpected => panic!("{unexpected:?}"),
        }
        pool.commands.finish().unwrap();
    }
}

#[test]
fn a_plan_that_was_fused_earlier_runs_only_on_memory_that_is_apart() {
    let plan = support::chain(support::kernels(), N as u64);
    let fused = Compiler::with_disk(None).fuse(&plan, &Options::default());
    let pool = Pool::new();
    let mut executable = Executable::new(&pool.device, &fused.unwrap().plan).unwrap();
    let gain = [Number::Int(4)];
    let refusal = executable.bind(&gain, vec![pool.at(0), pool.at(N / 2)]);
    assert_has(&refusal.err().unwrap().to_string(), &["overlap"]);
    let ready = executable.bind(&gain, vec![pool.at(0), pool.at(N)]);
    ready.unwrap().enqueue().unwrap();
    assert_eq!(pool.read(N), scaled(0..N, 2.0));
}

#[test]
fn memory_of_another_context_is_refused() {
    let (pool, other) = (Pool::new(), Pool::new());
    assert!(pool.device.memory(&other.floats).is_err());
}

#[test]
fn a_queue_can_move_to_another_thread() {
    fn is_send<T: Send>() {}
    #[cfg(feature = "cuda")]
    is_send::<Queue<kfuse::runtime::Cuda>>();
    let pool = Pool::new();
    let mut queue = pool.queue(scale(), Options::default());
    is_send::<Queue<OpenCl>>();
    std::thread::spawn(move || {
        assert!(matches!(queue.record().complete(), Ok(Outcome::AsRecorded)))
    })
    .join()
    .unwrap();
}

#[test]
fn the_solver_converges() {
    solver::main().unwrap();
}

#[test]
fn the_environment_dumps_recordings_and_turns_fusion_off() {
    let solve = |name, value: &std::ffi::OsStr| {
        let mut solver = Command::new(std::env::current_exe().unwrap());
        solver.args(["--exact", "queue::the_solver_converges", "--nocapture"]);
        support::Outcome::of(solver.env("KFUSE_CACHE", "off").env(name, value)).succeeds()
    };
    let printed = solve("KFUSE_FUSION", "off".as_ref());
    assert!(
        printed.contains("converged") && !printed.contains("fused"),
        "{printed}"
    );

    let folder = support::Folder::new();
    let printed = solve("KFUSE_DUMP", folder.path("dumps").as_os_str());
    assert_has(&printed, &["step 1: fused 4 launches into 2\nconverged"]);
    let [dump] = &folder.list("dumps")[..] else {
        panic!("one dump is enough")
    };
    let plan = Plan::read(&folder.path(&format!("dumps/{dump}/plan.toml")), &[]).unwrap();
    assert_eq!(
        plan.buffers[1].initial_bytes().unwrap()[..4],
        1f32.to_le_bytes()
    );
    let fused = Compiler::with_disk(None)
        .fuse(&plan, &Options::default())
        .unwrap();
    assert_eq!((fused.plan.steps.len(), fused.plan.buffers.len()), (2, 3));
}
