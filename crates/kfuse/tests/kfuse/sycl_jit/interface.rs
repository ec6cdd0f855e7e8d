//! Requests, stubs, module info and the passes' options.

use fusion_core::neutral::Fences;
use fusion_core::{NdRange, Owner};
use fusion_llvm::{Context, Module};
use kfuse::Arg;
use sycl_jit::{Request, add_stubs, read_stubs, sycl_range};

use super::chain::{Chain, OUT, T, TARGETS, X, at, from, kernel, range};
use crate::support::{Folder, Outcome, assert_has};

/// Two kernels of which the second has a constant, and a stub that uses every key.
fn every_key(target: &str) -> Chain {
    let code = kernel("k", "", "").replacen(")  {", ", i64 %extra) {", 1);
    let constant = Arg::Bytes(vec![0, b'"', 0xff, b'\\', 0, 0, 0, 0]);
    Chain::new(target, &code)
        .then("ids", range(&[4, 64], &[1, 64]), vec![X.into(), T.into()])
        .then(
            "k",
            range(&[2, 64], &[]),
            vec![T.into(), OUT.into(), constant],
        )
        .promoting(Owner::Group, 64)
}

fn with_stub(chain: &Chain) -> String {
    let context = Context::new();
    let module = chain.module(&context);
    let request = chain.request(&module).unwrap();
    add_stubs(&module, &[request]).unwrap().to_string()
}

#[test]
fn requests_round_trip_and_several_fuse_in_one_module() {
    for target in TARGETS {
        let (chain, context) = (every_key(target), Context::new());
        let source = chain.module(&context);
        let other = chain
            .clone()
            .two(("map", from(8, 256, 64)), ("ids", from(8, 128, 64)));
        let mut second = Chain {
            launches: other.launches[2..].to_vec(),
            ..other
        }
        .promoting(Owner::Item, 1)
        .request(&source)
        .unwrap();
        second.name = "second".to_owned();
        let requests = [chain.request(&source).unwrap(), second];

        let text = add_stubs(&source, &requests).unwrap().to_string();
        assert!(!text.contains("@pair") && source.function("pair").is_some());
        let in_sycl_order = ["!{i64 4, i64 64, i64 1}", "!{i64 1, i64 64, i64 1}"];
        assert_has(&text, &in_sycl_order);
        let module = Module::parse(&context, "stubs", text.as_bytes()).unwrap();
        assert_eq!(read_stubs(&module).unwrap(), requests);

        assert_eq!(
            sycl_jit::fuse_kernels(&module, Fences::ALL).unwrap(),
            [""; 0]
        );
        module.verify().unwrap();
        let kernels = fusion_core::backend::kernels(&module).into_iter();
        assert_eq!(
            kernels.map(|it| it.name()).collect::<Vec<_>>(),
            ["fused", "second"]
        );
        assert_eq!(read_stubs(&module).unwrap(), []);
    }
}

#[test]
fn all_three_passes_give_code_that_runs_and_compiles() {
    for target in TARGETS {
        let mut chain = every_key(target);
        chain.between = "default<O1>";
        let fused = chain.fuse().does_all().runs_right();
        assert_eq!(fused.info.as_ref().unwrap().mask, [1, 33, 0, 1, 0]);
        assert!(!fused.compiles().is_empty());
    }
}

fn fused_range(ranges: &[NdRange]) -> Result<NdRange, String> {
    let context = Context::new();
    let module = Chain::new("spirv", "").module(&context);
    let launches = ranges.iter().map(|&range| sycl_jit::Launch {
        kernel: "map".to_owned(),
        range,
    });
    let request = Request::new(&module, "fused", launches.collect());
    request.map(|it| it.range).map_err(|it| it.to_string())
}

#[test]
fn the_fused_range_follows_the_rules() {
    let free = |global: &[u64]| range(global, &[]);
    for (ranges, fused) in [
        (vec![free(&[48]), free(&[2, 3, 7])], free(&[48, 1, 1])),
        (
            vec![free(&[2, 8]), free(&[4, 4]), free(&[2, 8])],
            free(&[2, 8]),
        ),
        (vec![free(&[2, 8]), free(&[4, 4])], free(&[4, 4])),
        (vec![free(&[64]), from(3, 32, 8)], from(3, 64, 8)),
    ] {
        assert_eq!(fused_range(&ranges), Ok(fused));
    }
    let moved = sycl_range(&[2, 4], None, &[0, 1]).unwrap();
    for (ranges, rule) in [
        (
            [from(0, 64, 8), from(1, 64, 16)],
            "with different local sizes",
        ),
        ([from(1, 64, 8), from(2, 64, 8)], "with different offsets"),
        ([free(&[4, 8]), moved], "[2, N) and non-zero offsets"),
        (
            [free(&[100]), from(0, 64, 8)],
            "non-uniform work-group sizes",
        ),
        (
            [free(&[8, 8]), range(&[4, 4], &[2, 2])],
            "[2, N) or different number of dimensions",
        ),
    ] {
        let start = "Illegal ND-range combination\nDetailed information:\n\tCannot fuse kernels";
        assert_has(&fused_range(&ranges).unwrap_err(), &[start, rule]);
    }
}

#[test]
fn remappers_have_the_names_that_the_jit_gave_them() {
    let ranges = "2_4_8_1_2_8_1_2_6_8_1_2_8_1";
    for (target, remapper) in [
        (
            "spirv",
            format!("spir_func i64 @__num_work_groups_remapper_{ranges}(i32 0)"),
        ),
        (
            "nvptx",
            format!("i32 @__num_work_groups_remapper_{ranges}_x()"),
        ),
        ("amdgcn", format!("i32 @__local_id_remapper_{ranges}_x()")),
    ] {
        let [first, second] = [6, 4].map(|rows| ("groups", range(&[rows, 8], &[2, 8])));
        let fused = Chain::new(target, "")
            .two(first, second)
            .fuse()
            .does_all()
            .runs_right();
        assert_has(&fused.text, &[&remapper]);
        assert_has(&fused.kernel, &["i64 @__global_linear_id_2_6_8_1_2_8_1()"]);
    }
}

#[test]
fn profiling_hooks_are_called_once() {
    let hook = |event| format!("call void @__itt_offload_wi_{event}_wrapper()");
    let body = format!(
        "{}\n%extra = add i64 1, 1\n{}",
        hook("start"),
        hook("finish")
    );
    let hooks =
        ["start", "finish"].map(|it| hook(it).replace("call", "define") + " { ret void }\n");
    let chain = Chain::new("spirv", &(hooks.concat() + &kernel("k", "", &body)))
        .two(("k", range(&[256], &[])), ("k", range(&[100], &[])));
    let kernel = chain.fuse().does_all().runs_right().kernel;
    assert_eq!(kernel.matches("@__itt").count(), 2);
    let places = [
        format!("entry:\n  {}", hook("start")),
        format!("{}\n  ret", hook("finish")),
    ];
    assert_has(&kernel, &[&places[0], &places[1]]);
}

#[test]
fn kernels_that_share_a_local_variable_are_always_separated() {
    let all = ("swap", range(&[256], &[64]));
    for target in TARGETS {
        let mut chain = Chain::new(target, "").two(all, all);
        chain.barriers = Fences::default();
        chain.fuse().does_all().runs_right();
    }
}

#[test]
fn assembly_that_loads_stays_behind_the_store() {
    let code = r#"define KERNEL void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
        %i = call i64 @position()
        %from = getelementptr i32, ptr addrspace(1) %in, i64 %i
        %to = getelementptr i32, ptr addrspace(1) %out, i64 %i
        %value = call i32 asm "ld.global.cs.u32 $0, [$1];", "=r,l"(ptr addrspace(1) %from) nounwind willreturn memory(none)
        store i32 0, ptr addrspace(1) %from
        store i32 %value, ptr addrspace(1) %to
        ret void
    }"#;
    let all = range(&[256], &[64]);
    let mut chain = Chain::new("nvptx", code).two(("map", all), ("k", all));
    (chain.barriers, chain.between) = (Fences::default(), "default<O2>");
    chain.fuse().does_all().runs_right();
}

#[test]
fn nothing_is_promoted_without_an_element_size() {
    let mut chain = every_key("spirv");
    chain.edit = |request| request.promotions[0].1.element_bytes = 0;
    let fused = chain.fuse().warns("Promotion metadata not available");
    assert!(!fused.runs_right().kernel.contains("elemsize"));
}

#[test]
fn an_entry_for_no_parameter_is_dropped() {
    let mut chain = every_key("spirv");
    chain.edit = |request| request.constants.insert(0, (at(5, 0), vec![1]));
    chain.fuse().warns("has no parameter (5, 0)").runs_right();
}

#[test]
fn the_command_runs_the_passes_and_prints_the_module_info() {
    let folder = Folder::new();
    let hinted = with_stub(&every_key("spirv"))
        .replace("spirv64-unknown", "spir64-unknown")
        .replace("= !{!\"k\", ", "= !{!\"k\", !{!\"Accessor\", !\"What\", !\"StdLayout\"}, !{i8 1, i8 1, i8 1}, !{!\"work_group_size_hint\", i32 1, i32 2, i32 3}} ; ");
    folder.write("in.ll", hinted);
    let passes = "sycl-kernel-fusion,always-inline,function(sroa),sycl-internalization,sycl-cp";
    let mut command = folder.command(&format!("opt --passes={passes} -o out.bc"));
    Outcome::of(command.stdin(std::fs::File::open(folder.path("in.ll")).unwrap())).succeeds();
    let printed = folder.kfuse("opt out.bc --passes=print-sycl-module-info -disable-output");
    let expected = "
KernelName:               fused
  Args:
    Kinds:                Pointer, Pointer, Accessor, Invalid, StdLayout
    Mask:                 1, 33, 0, 1, 0
  Attributes:
    work_group_size_hint: 1, 2, 3
";
    let printed = printed.succeeds();
    assert!(printed.ends_with(expected), "{printed}");

    let fuse = |flag| folder.kfuse(&format!("opt in.ll -S --passes=sycl-kernel-fusion {flag}"));
    for (flag, semantics) in [(1, 272), (2, 528), (3, 784)] {
        let text = fuse(format!("-sycl-kernel-fusion-barrier-flags={flag}")).succeeds();
        assert_has(
            &text,
            &[&format!("ControlBarrierjjj(i32 2, i32 2, i32 {semantics})")],
        );
    }
    let text = fuse("-sycl-kernel-fusion-no-barriers".to_owned()).succeeds();
    assert!(text.contains("@fused(") && !text.contains("ControlBarrier"));
    fuse("-sycl-kernel-fusion-barrier-flags=4".to_owned()).fails(2, &["is 0, 1, 2 or 3"]);
}

#[test]
fn malformed_metadata_is_named() {
    let (folder, text) = (Folder::new(), with_stub(&every_key("spirv")));
    for (from, to, message) in [
        (
            "!sycl.kernel.nd-range ",
            "!other ",
            "!sycl.kernel.nd-range of `fused_kernel` is missing",
        ),
        (
            "!{!\"ids\", !\"k\"}",
            "!{!\"ids\"}",
            "one range for each kernel",
        ),
        (
            "!{!\"ids\", !\"k\"}",
            "!{!\"ids\", !\"gone\"}",
            "Input function gone not present",
        ),
        (
            "!{i64 1, i64 64, i64 1}",
            "!{i64 1, i64 48, i64 1}",
            "48 does not divide",
        ),
        (
            "!{i64 1, i64 64, i64 1}",
            "!{i64 1, null}",
            "nd-ranges of `fused_kernel` is malformed",
        ),
        (
            "!\"local\"",
            "!\"shared\"",
            "!sycl.kernel.promote of `fused_kernel` is malformed",
        ),
        (
            "!{i8 1, i8 1}",
            "!{!\"1\"}",
            "entry 0 of !sycl.moduleinfo is malformed",
        ),
        (
            "spirv64-unknown",
            "x86_64-unknown",
            "no backend of this build takes",
        ),
    ] {
        assert!(text.contains(from), "{from}");
        folder.write("in.ll", text.replace(from, to));
        folder
            .kfuse("opt in.ll -S --passes=sycl-kernel-fusion")
            .fails(2, &[message]);
    }
}
