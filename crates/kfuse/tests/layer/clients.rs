//! Real libraries, and C programs that use OpenCL as SYCL does. Each must give its own result, fused.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Client, file, output};

/// Fused floating-point code may round differently.
#[track_caller]
fn assert_same_result(printed: &str, expected: &str) {
    let [found, expected] = [printed, expected].map(|text| -> f64 {
        let value = text.lines().find_map(|line| line.strip_prefix("result: "));
        value.unwrap().parse().unwrap()
    });
    assert!(
        expected != 0.0 && (found / expected - 1.0).abs() < 1e-3,
        "{found}, not {expected}"
    );
}

#[test]
fn pyopencl_fuses_from_source_and_then_from_its_cached_binaries() {
    let client =
        Client::python("bench/clients/pyopencl_blackscholes.py").arguments(["50000", "12"]);
    let expected = client.plain();
    for is_warm in [false, true] {
        let cache = client.folder.path().join("cache/pyopencl");
        assert_eq!(cache.exists(), is_warm);
        let (printed, report) = client.exec(&["--eager"]);
        assert_same_result(&printed, &expected);
        report.assert_saves(50);
    }
}

#[test]
fn clblast_fuses_eagerly_and_then_from_the_disk_cache() {
    let client = Client::compile("bench/clients/clblast_momentum.cpp", &["-lclblast"]);
    let client = client.arguments(["65536", "30"]);
    let expected = client.plain();
    let (printed, report) = client.exec(&["--eager"]);
    assert_same_result(&printed, &expected);
    report.assert_saves(35);
    // The race may go either way, but takes some fused runs.
    let (printed, report) = client.exec(&[]);
    assert_same_result(&printed, &expected);
    report.assert_saves(1);
}

fn usm() -> Client {
    Client::compile("crates/kfuse/tests/layer/usm.c", &[])
}

#[test]
fn usm_fuses_whatever_its_structs_hold_between_their_fields() {
    let client = usm();
    let (printed, report) = client.exec(&["--eager"]);
    assert_eq!(printed, client.plain());
    report.assert_saves(35);
    // Each of the 30 rounds has other padding and another float.
    let most = report.windows.iter().map(|it| it.fused).max();
    assert!(most >= Some(10), "{report:#?}");
}

#[test]
fn khronos_loader_takes_the_layer() {
    // Intel's runtime comes with that loader, in its own folder.
    let runtime = PathBuf::from(env::var_os("OCL_ICD_VENDORS").expect("see `cargo xtask env`"));
    let libraries = runtime.parent().unwrap().to_owned();
    let client = usm();
    let no_drivers = client.folder.path().to_owned();
    // Only it reads the second variable, so ocl-icd would find no driver.
    let client = (client.variable("OCL_ICD_VENDORS", no_drivers))
        .variable("OCL_ICD_FILENAMES", runtime)
        .variable("LD_LIBRARY_PATH", libraries);
    let (printed, report) = client.exec(&["--eager"]);
    assert_eq!(printed, client.plain());
    report.assert_saves(20);
}

#[test]
fn specialization_constants_reach_the_fused_code() {
    let client = Client::compile("crates/kfuse/tests/layer/constants.c", &[]);
    let module = client.folder.path().join("constants.spv");
    let mut assemble = Command::new("spirv-as");
    assemble.arg(file("crates/kfuse/tests/layer/constants.spvasm"));
    output(assemble.args(["--target-env", "spv1.1", "-o"]).arg(&module));
    let client = client.arguments([module]);
    let (printed, report) = client.exec(&["--eager"]);
    assert_eq!(printed, client.plain());
    // More than the program with the default values can save alone.
    report.assert_saves(40);
}
