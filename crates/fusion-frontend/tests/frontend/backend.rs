//! Which target sources are for.

use fusion_frontend::choose_backend;
use fusion_plan::{Source, SourceKind};

use crate::{assert_has, example, nvptx, opencl, refusal};

fn chosen(sources: &[Source], target: Option<&str>) -> Result<String, String> {
    match choose_backend(sources, target, None) {
        Ok(backend) => Ok(backend.target.name().to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

#[test]
fn opencl_c_follows_the_other_sources() {
    let cases = [
        (vec![opencl("a", "")], "spirv"),
        (vec![opencl("a", ""), nvptx("b", "")], "nvptx"),
        (vec![example("hip/kernels.hip"), opencl("a", "")], "amdgcn"),
        (
            vec![example("sycl/kernels.ll"), example("sycl/kernels.spv")],
            "spirv",
        ),
    ];
    for (sources, expected) in cases {
        assert_eq!(chosen(&sources, None).unwrap(), expected);
    }
    assert_eq!(
        chosen(&[opencl("a", "")], Some("amdgcn")).unwrap(),
        "amdgcn"
    );
}

#[test]
fn the_architecture_is_the_callers_or_else_the_sources() {
    let ir = [nvptx(
        "a",
        "define void @f() #0 { ret void }\nattributes #0 = { \"target-cpu\"=\"sm_75\" }",
    )];
    assert_eq!(choose_backend(&ir, None, None).unwrap().arch, "sm_75");
    assert_eq!(
        choose_backend(&ir, None, Some("sm_86")).unwrap().arch,
        "sm_86"
    );
    let mut cuda = example("cuda/kernels.cu");
    cuda.options.push("-arch=sm_89".into());
    assert_eq!(choose_backend(&[cuda], None, None).unwrap().arch, "sm_89");
}

#[test]
fn a_target_that_does_not_fit_is_named() {
    let mixed = refusal(&[nvptx("first", ""), example("hip/kernels.hip")]);
    assert_has(&mixed, "first is for nvptx and");
    assert_has(&mixed, "kernels.hip is for amdgcn");
    assert_has(
        &chosen(&[nvptx("a", "")], Some("spirv")).unwrap_err(),
        "a is for nvptx, not spirv",
    );
    assert_has(
        &chosen(&[], Some("nvtpx")).unwrap_err(),
        "did you mean `nvptx`?",
    );
    let host = Source::from_memory(
        "a",
        SourceKind::LlvmText,
        "target triple = \"x86_64-pc-linux\"",
    );
    assert_has(
        &refusal(&[host]),
        "no target takes code for `x86_64-pc-linux`",
    );
}
