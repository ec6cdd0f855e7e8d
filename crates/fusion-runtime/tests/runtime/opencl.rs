use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex};

use fusion_plan::{Content, Number, Plan, ScalarId, Source, SourceKind};
use fusion_runtime::{BinaryCache, Device, DeviceError, OpenCl};

use crate::sessions::{check_refusals, check_steps_without_kernels, contents, start};
use crate::{FOLDER, plan};

const PREFIX: &str = "
    sources = 'kernels.cl'
    scalars = { a = 2, n = 8 }
    buffers.x = { type = 'f32', shape = 1032, init = 'iota' }
    buffers.y = { type = 'f32', shape = 8 }
    buffers.ids = { type = 'i32', shape = 4 }
    buffers.out = { type = 'f32', shape = 6 }";

fn device() -> OpenCl {
    OpenCl::open(0).expect("`cargo xtask test` installs an OpenCL runtime")
}

fn spirv() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (ir, code) = (
        folder.path().join("kernels.bc"),
        folder.path().join("kernels.spv"),
    );
    let mut clang = Command::new("clang-22");
    clang
        .args([
            "--target=spirv64",
            "-O2",
            "-emit-llvm",
            "-c",
            "kernels.cl",
            "-o",
        ])
        .arg(&ir)
        .current_dir(FOLDER);
    assert!(clang.status().unwrap().success());
    assert!(
        Command::new("llc-22")
            .arg("-filetype=obj")
            .arg(&ir)
            .arg("-o")
            .arg(&code)
            .status()
            .unwrap()
            .success()
    );
    std::fs::read(code).unwrap()
}

fn every_argument(unpacked: &str) -> Plan {
    plan(&format!(
        "{PREFIX}
        launch = [
            {{ repeat = 2, launch = [{{ kernel = 'axpy', global = 16, args = ['y', {{ buffer = 'x', offset = 1024 }}, 'a', 'n'] }}] }},
            {{ kernel = 'reverse', global = 8, args = ['y', {{ local = 16 }}] }},
            {{ kernel = 'place', global = [2, 2], local = [2, 1], offset = [0, 5], args = ['ids', {{ null = true }}] }},
            {{ kernel = 'unpack', global = 1, args = ['out', {{ fields = [0, 1] }}, {unpacked}] }},
        ]"
    ))
}

fn check_every_argument(device: &OpenCl, plan: &Plan, bias: f64) {
    let mut session = start(device, plan);
    session.set_scalar(ScalarId(0), Number::Float(0.5)).unwrap();
    assert!(session.set_scalar(ScalarId(1), Number::Float(0.5)).is_err());
    session.run().unwrap();
    let expected = [3, 2, 1, 0, 7, 6, 5, 4].map(|i| f64::from(1024 + i) + 2.0 * bias);
    assert_eq!(contents(&mut *session, plan, "y"), expected);
    assert_eq!(
        contents(&mut *session, plan, "ids"),
        [50.0, 51.0, 60.0, 61.0]
    );
    assert_eq!(
        contents(&mut *session, plan, "out"),
        [1.0, -2.0, 3.0, 4.0, 5.5, 6.0]
    );
}

#[test]
fn opencl_c_takes_every_kind_of_argument() {
    let mixed = "{ bytes = 'fe000000 03000000 04000000 00000000 00000000 00000000 0000b040 00000000' }, { f32 = 6 }";
    let mut plan = every_argument(mixed);
    let folder = tempfile::Builder::new()
        .prefix("mes données")
        .tempdir()
        .unwrap();
    for name in ["kernels.cl", "kernels.h"] {
        std::fs::copy(format!("{FOLDER}/{name}"), folder.path().join(name)).unwrap();
    }
    plan.sources[0].content = Content::File(folder.path().join("kernels.cl"));
    plan.sources[0].options = vec!["-DBIAS=(1 + 2)".into()];
    check_every_argument(&device(), &plan, 3.0);
}

#[derive(Default)]
struct Cache {
    binaries: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
    puts: Mutex<usize>,
}

impl BinaryCache for Cache {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.binaries.lock().unwrap().get(key).cloned()
    }

    fn put(&self, key: &[u8], binary: &[u8]) {
        *self.puts.lock().unwrap() += 1;
        self.binaries
            .lock()
            .unwrap()
            .insert(key.into(), binary.into());
    }
}

#[test]
fn spirv_types_its_numbers_and_its_binary_is_built_once() {
    let (code, cache) = (spirv(), Arc::new(Cache::default()));
    let mut plan = every_argument("{ fields = [-2, 3, 4, 0, 0, 5.5] }, 6");
    plan.sources = vec![Source::from_memory("kernels", SourceKind::SpirV, &code)];
    for _ in 0..2 {
        check_every_argument(&device().with_cache(cache.clone()), &plan, 0.0);
        assert_eq!(*cache.puts.lock().unwrap(), 1);
    }

    cache
        .binaries
        .lock()
        .unwrap()
        .values_mut()
        .for_each(|binary| *binary = b"of another driver".into());
    let device = device().with_cache(cache.clone());
    check_every_argument(&device, &plan, 0.0);
    assert_eq!(*cache.puts.lock().unwrap(), 2);

    for length in [0, 20, code.len() / 8 * 4, code.len() - 4, code.len() - 1] {
        plan.sources = vec![Source::from_memory(
            "kernels",
            SourceKind::SpirV,
            &code[..length],
        )];
        let error = device.load(&plan).err().unwrap().to_string();
        assert_eq!(
            error, "source `kernels`: the file is not SPIR-V, or is cut short",
            "{length}"
        );
    }
}

#[test]
fn fills_copies_and_external_steps() {
    check_steps_without_kernels(&device());
}

#[test]
fn a_launch_that_does_not_suit_its_kernel_is_refused() {
    let device = device();
    check_refusals(
        &device,
        PREFIX,
        &[
            (
                "kernel = 'axyp', global = 8",
                "no such kernel; did you mean `axpy`?",
            ),
            (
                "kernel = 'axpy', global = 8, args = ['y', 'x', 1]",
                "takes 4 arguments, but the launch gives 3",
            ),
            (
                "kernel = 'axpy', global = 8, args = ['y', 'x', 1, -1]",
                "argument 4: the kernel takes u32, but the launch gives -1",
            ),
            (
                "kernel = 'axpy', global = 8, args = ['y', { buffer = 'x', offset = 1 }, 1, 1]",
                "argument 2: the view starts at byte 4",
            ),
            (
                "kernel = 'axpy', global = 1048576, local = 1048576",
                "a group of 1048576 work-items is too large",
            ),
            (
                "kernel = 'reverse', global = 8, local = 8",
                "requires whole groups of [4, 1, 1]",
            ),
            (
                "kernel = 'unpack', global = 1, args = ['out', { fields = [0, 1] }, { bytes = '00' }, 6]",
                "argument 4: the code does not say",
            ),
        ],
    );

    let mut broken = Plan::default();
    broken.add_source(Source::from_memory(
        "broken",
        SourceKind::OpenCl,
        "kernel void k() { oops; }",
    ));
    assert!(matches!(device.load(&broken), Err(DeviceError::BadPlan(log)) if log.contains("oops")));
    assert!(matches!(
        OpenCl::open(OpenCl::list().unwrap().len()),
        Err(DeviceError::Unavailable(_))
    ));
}
