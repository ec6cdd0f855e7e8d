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

/// The architecture for sources of a kind that have these options, or the refusal.
fn arch_for(kind: SourceKind, options: &[&str], stated: Option<&str>) -> String {
    let source = |(index, options): (usize, &&str)| {
        let mut source = Source::from_memory(format!("s{index}"), kind, "");
        source.options = options.split_whitespace().map(str::to_owned).collect();
        source
    };
    let sources: Vec<_> = options.iter().enumerate().map(source).collect();
    choose_backend(&sources, None, stated).map_or_else(|error| error.to_string(), |it| it.arch)
}

#[test]
fn cuda_sources_get_the_least_architecture_that_has_all_they_name() {
    let arch = |options| arch_for(SourceKind::Cuda, options, None);
    assert_eq!(arch(&["-arch=sm_70", "", "-arch=sm_86"]), "sm_86");
    assert_eq!(
        arch(&["-arch=sm_80", "-gencode=arch=compute_90a,code=sm_90a"]),
        "sm_90a"
    );
    assert_eq!(arch(&["-arch=sm_100f", "-arch=sm_103"]), "sm_103f");
    assert_eq!(arch(&["-arch=sm_100f", "-arch=sm_103a"]), "sm_103a");
    assert_eq!(arch(&["-arch=native", "-arch=sm_35"]), "sm_90");
    assert_has(
        &arch(&["-arch=sm_90a", "-arch=sm_100"]),
        "s0 is for sm_90a and s1 is for sm_100",
    );
    assert_has(
        &arch(&["-arch=sm_100f", "-arch=sm_120f"]),
        "no card runs both",
    );
    assert_has(&arch(&["-arch=sm_80a"]), "no architecture `sm_80a`");
}

#[test]
fn hip_sources_keep_their_features_or_are_refused_by_name() {
    let arch = |options| arch_for(SourceKind::Hip, options, None);
    let stated = |options, stated| arch_for(SourceKind::Hip, options, Some(stated));
    let (xnack, wide) = (
        "--offload-arch=gfx90a:xnack-",
        "--offload-arch=gfx1100 -mwavefrontsize64",
    );
    let three = [
        xnack,
        "--offload-arch=gfx90a:sramecc+",
        "-mtgsplit -mcode-object-version=5",
    ];
    assert_eq!(arch(&three), "gfx90a:sramecc+:xnack-:tgsplit+:cov5");
    assert_eq!(arch(&["-mwavefrontsize64"]), "gfx90a");
    assert_eq!(stated(&["-mcumode"], "gfx1030"), "gfx1030:cumode+");
    assert_eq!(
        stated(&["-mwavefrontsize64 -mno-wavefrontsize64"], "gfx1030"),
        "gfx1030"
    );
    assert_eq!(
        stated(&["--offload-arch=gfx90a:xnack-"], "gfx942"),
        "gfx942:xnack-"
    );
    assert_eq!(
        stated(&["--offload-arch=gfx90a:xnack-"], "gfx1100"),
        "gfx1100"
    );
    for (options, problem) in [
        (&[wide, ""][..], "but s1 is for wavefronts of 32 lanes"),
        (
            &[xnack, "--offload-arch=gfx90a:xnack+"],
            "s0 is for `xnack-`, but s1 is for `xnack+`",
        ),
        (&[xnack, wide], "s0 is for gfx90a, but s1 is for gfx1100"),
        (
            &["-mno-wavefrontsize64"],
            "32 lanes, which gfx90a does not have",
        ),
        (
            &["--offload-arch=gfx1100 -mtgsplit"],
            "`tgsplit+`, which gfx1100 does not have",
        ),
        (
            &["--offload-arch=gfx1100:xnack+"],
            "gfx1100 has no `xnack+`",
        ),
        (&["--offload-arch=gfx90a:xnack"], "`xnack` is not one of"),
        (&["-mcode-object-version=3"], "no code object version `3`"),
        (
            &["-mcode-object-version=4", "-mcode-object-version=5"],
            "but s1 is for code object version 5",
        ),
    ] {
        assert_has(&arch_for(SourceKind::Hip, options, None), problem);
    }
}
