//! NVIDIA's OpenCL gets PTX as a binary. The driver here is a mock, which runs no kernel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Client, file, output};

/// The variables that choose the mock, which is built in `folder`.
fn mock(folder: &Path) -> [(&'static str, PathBuf); 2] {
    let library = folder.join("null.so");
    let source = file("crates/fusion-runtime/tests/runtime/null_opencl.c");
    output(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .args([&library, &source]),
    );
    [
        ("OCL_ICD_VENDORS", library),
        ("NULL_OPENCL_NVIDIA", folder.join("taken.ptx")),
    ]
}

/// The driver must have taken PTX that assembles, and then one launch of it in blocks that a GPU allows.
#[track_caller]
fn assert_one_launch(folder: &Path, printed: &str) {
    output(
        Command::new("ptxas")
            .args(["-arch=sm_86", "taken.ptx"])
            .current_dir(folder),
    );
    let launches: Vec<_> = printed
        .lines()
        .filter_map(|it| it.strip_prefix("launch "))
        .collect();
    assert_eq!(launches.len(), 1, "{printed}");
    for (axis, sizes) in launches[0].split(", ").enumerate() {
        let (items, block) = sizes.split_once(" by ").unwrap();
        let [items, block] = [items, block].map(|it| it.parse::<u64>().unwrap());
        assert!(block > 0 && items % block == 0, "{printed}");
        assert!(axis == 0 || items / block <= 65_535, "{printed}");
    }
}

#[test]
fn the_layer_fuses_to_ptx() {
    let mut client = Client::compile("crates/kfuse/tests/layer/chain.c", &[]);
    for (name, value) in mock(client.folder.path()) {
        client = client.variable(name, value);
    }
    let (printed, report) = client.exec(&["--eager"]);
    report.assert_launches(2, 1);
    assert_one_launch(client.folder.path(), &printed);
}

#[test]
fn the_opencl_device_takes_ptx() {
    let folder = tempfile::tempdir().unwrap();
    let variables = mock(folder.path());
    let kfuse = |words: &[&str], plan: &Path| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kfuse"));
        command.args(words).arg(plan).envs(variables.clone());
        output(command.current_dir(&folder))
    };
    let run = |plan: &str| kfuse(&["run", "--device=opencl"], Path::new(plan));
    let fuse = ["fuse", "-o", "fused", "--target=nvptx", "--arch=sm_86"];
    kfuse(&fuse, &file("examples/first/plan.toml"));
    assert_one_launch(folder.path(), &run("fused/plan.toml"));

    // This is compiled first, since it declares no pointer.
    let ptx = ".version 8.0\n.target sm_86\n.address_size 64
        .visible .entry mark(.param .u64 y) {
            .reg .b64 %y; ld.param.u64 %y, [y]; st.global.u32 [%y], 1; ret;
        }";
    fs::write(folder.path().join("mark.ptx"), ptx).unwrap();
    let plan = "sources = 'mark.ptx'
        buffers.y = { type = 'u32', shape = 1 }
        launch = [{ kernel = 'mark', global = 1, args = ['y'] }]";
    fs::write(folder.path().join("mark.toml"), plan).unwrap();
    assert_one_launch(folder.path(), &run("mark.toml"));
    let taken = fs::read_to_string(folder.path().join("taken.ptx")).unwrap();
    assert!(taken.contains(".ptr"), "{taken}");
}
