//! Kernels that go wrong, after which the process lives on.

use std::time::Duration;

use fusion_host::{Host, Mode, Order};
use fusion_runtime::DeviceError;

use crate::common::*;

const FORWARD: Mode = Mode::Check(Order::Forward);

fn kernel(body: &str) -> fusion_plan::Plan {
    let code = format!(
        "int deep(global int *p) {{ volatile int x[64]; x[*p] = deep(p); return x[0]; }} kernel void k(global int *out) {{ size_t i = get_global_id(0); {body} }}"
    );
    single(&opencl(SPIRV, &code), "i32", 64, "global = 64, local = 8")
}

#[test]
fn an_access_out_of_bounds_names_the_buffer() {
    let plan = kernel("out[i + 1] = 1;");
    assert_eq!(
        failure(FORWARD, &plan),
        "launch 1 (`k`) wrote 4 bytes out of bounds, at byte 256 of buffer `out`, which has 256 bytes (work-item [63])"
    );
    let crash = failure(Mode::Fast, &plan);
    assert!(
        crash.starts_with("launch 1 (`k`) crashed at byte ") && crash.contains("of buffer `out`"),
        "{crash}"
    );
    assert!(
        failure(FORWARD, &kernel("out[i] = out[(uint)i - 1];"))
            .contains("read 4 bytes out of bounds, at byte 17179869180 of buffer `out`")
    );
}

#[test]
fn an_overrun_of_local_memory_is_found() {
    let plan = kernel("local volatile int a[7], b[8]; a[i % 8] = b[i % 8] = 1;");
    assert!(
        failure(FORWARD, &plan).contains("at byte 28 of a local array of 28 bytes (work-item [7])")
    );
}

#[test]
fn crashes_and_traps_are_reported_and_the_next_plan_runs() {
    for (body, problem) in [
        ("*(global volatile int *)(long)out[0] = 1;", "null"),
        (
            "barrier(0); if (i == 9) __builtin_trap();",
            "trapped (work-item [9])",
        ),
        ("out[i] = deep(out);", "overflowed its stack"),
    ] {
        let plan = kernel(body);
        for mode in MODES {
            let message = failure(mode, &plan);
            assert!(message.contains(problem), "{message}");
        }
    }
    assert_eq!(
        run(Mode::Fast, &kernel("barrier(0); out[i] = 3;")).ints("out"),
        [3; 64]
    );
}

#[test]
fn a_loop_with_no_kernel_meets_the_time_limit() {
    let mut host = Host::default();
    host.time_limit = Some(Duration::from_millis(1));
    for (name, step) in [
        ("fill", "fill = 'x', value = 1"),
        ("copy", "copy = 'x', to = 'y'"),
    ] {
        let text = format!(
            "buffers = {{ x = {{ type = 'u8', shape = 1 }}, y = {{ type = 'u8', shape = 1 }} }}
             launch = [{{ repeat = 1000000000000, launch = [{{ {step} }}] }}]"
        );
        let plan = plan(&ir("spirv64-unknown-unknown", ""), &text);
        let error = Loaded::new(&host, &plan).unwrap().run().unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("launch 1 (`{name}`) ran past the time limit of 1ms")
        );
    }
}

#[test]
fn an_endless_loop_meets_the_time_limit() {
    let plan = kernel("while (((global volatile int *)out)[0] == 0) {}");
    for mode in MODES {
        let mut host = Host::new(mode);
        host.time_limit = Some(Duration::from_millis(20));
        let error = Loaded::new(&host, &plan).unwrap().run().unwrap_err();
        assert!(matches!(error, DeviceError::Kernel { launch: 1, .. }));
        assert_eq!(
            error.to_string(),
            "launch 1 (`k`) ran past the time limit of 20ms"
        );
    }
}
