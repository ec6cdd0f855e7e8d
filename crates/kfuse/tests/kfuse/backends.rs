//! What the cargo features link.

use kfuse::{Compiler, ErrorKind, Options, Source, SourceKind};

use crate::support::{assert_has, chain};

#[test]
fn a_target_fuses_if_its_feature_is_on_and_otherwise_names_the_feature() {
    let kernel = "kernel void scale(global float *out, global float *in, float by) {
        out[get_global_id(0)] = in[get_global_id(0)] * by;
    }";
    let plan = chain(Source::from_memory("scale", SourceKind::OpenCl, kernel), 64);
    let targets: [(_, _, &[u8]); 3] = [
        ("spirv", cfg!(feature = "spirv"), b"\x03\x02\x23\x07"),
        ("nvptx", cfg!(feature = "nvptx"), b"//"),
        ("amdgcn", cfg!(feature = "amdgcn"), b"\x7fELF"),
    ];
    for (name, is_on, start) in targets {
        let result = Compiler::with_disk(None).fuse(&plan, &Options::for_target(name));
        if is_on {
            let fused = result.unwrap();
            assert!(fused.code.starts_with(start), "{name}");
            assert_eq!(fused.plan.target.as_deref(), Some(name));
            assert_eq!(fused.plan.launches().count(), 1, "{name}");
            assert_eq!(fused.plan.buffer_named("t"), None, "{name}");
        } else {
            let error = result.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Input);
            assert_has(error.message(), &[&format!("cargo feature `{name}`")]);
        }
    }
}
