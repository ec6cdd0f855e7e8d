//! Defects in the fused kernel's parameters and attributes, and in what happens to the module.

use fusion_core::neutral::Fences;
use fusion_core::{NdRange, Owner};
use fusion_llvm::Context;
use kfuse::{Arg, Compiler, Emit, Launch, Options, Origin, Plan, Source, SourceKind};

use super::chain::{Chain, OUT, Outcome, T, X, at, from, host, marked, range};
use crate::support::{self, assert_has};

fn all() -> NdRange {
    range(&[256], &[64])
}

fn signature(fused: &Outcome) -> &str {
    let mut lines = fused.kernel.lines();
    lines.find(|line| line.starts_with("define")).unwrap()
}

/// The node that the fused kernel has under a key.
fn attached<'a>(fused: &'a Outcome, key: &str) -> Option<&'a str> {
    let (_, rest) = signature(fused).split_once(&format!("!{key} "))?;
    let start = format!("{} = ", rest.split(' ').next()?);
    fused.text.lines().find_map(|it| it.strip_prefix(&start))
}

/// Fuses kernels that differ only in their attributes and metadata.
fn fuse_marked(target: &str, attributes: &[&str]) -> Outcome {
    let names = ["a", "b", "c"].into_iter().zip(attributes);
    let code: String = names.clone().map(|(name, it)| marked(name, it)).collect();
    let chain = names.fold(Chain::new(target, &code), |chain, (name, _)| {
        chain.then(name, all(), vec![X.into(), OUT.into()])
    });
    chain.fuse()
}

#[test]
fn d17_identities_are_merged_in_any_order() {
    let mut chain = Chain::new("spirv", "")
        .then("map", all(), vec![X.into(), T.into()])
        .then("ids", all(), vec![T.into(), T.into()])
        .then("map", all(), vec![T.into(), OUT.into()])
        .promoting(Owner::Item, 1);
    chain.edit = |request| {
        request.identities = vec![
            [at(2, 0), at(1, 1)],
            [at(0, 0), at(0, 0)],
            [at(1, 0), at(1, 1)],
            [at(1, 0), at(0, 1)],
            [at(0, 1), at(2, 0)],
        ];
    };
    let fused = chain.fuse().does_all().runs_right();
    assert_eq!(fused.info.unwrap().mask, [1, 16, 0, 0, 0, 1]);

    chain.edit = |request| request.identities.push([at(0, 0), at(2, 2)]);
    chain
        .fuse()
        .refuses("(0, 0) and (2, 2) names a parameter that does not exist");
}

#[test]
fn d17_an_identity_of_different_types_costs_only_itself() {
    let code = "define KERNEL void @k(ptr byval(i32) %a, ptr byval(i64) %b, ptr %in, ptr addrspace(1) %x) {
        ret void
    }";
    let values = [1, 2].map(|it| Arg::Fields(vec![Arg::from(it)]));
    let mut chain = Chain::new("nvptx", code)
        .then("map", all(), vec![X.into(), T.into()])
        .then("k", all(), [&values[..], &[T.into(), X.into()]].concat())
        .promoting(Owner::Item, 1);
    chain.edit = |request| request.identities.insert(0, [at(1, 0), at(1, 1)]);
    let fused = chain.fuse().warns("(1, 0) and (1, 1) differ in type");
    // The second kernel would not see the promoted buffer.
    assert_eq!(fused.info.unwrap().mask, [1, 1, 1, 1, 1, 0]);
}

#[test]
fn d18_a_parameter_keeps_only_what_holds_in_every_kernel() {
    let code = r#"
        define KERNEL void @k(ptr addrspace(1) noalias readonly captures(none) align 4 %in,
                              ptr addrspace(1) noalias writeonly initializes((0, 4)) %out)
            !kernel_arg_type_qual !{!"restrict const", !"restrict"} {
          call void @put(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 1)
          ret void
        }"#;
    let fused = Chain::new("nvptx", code)
        .two(("k", all()), ("k", all()))
        .fuse();
    let params = "(ptr addrspace(1) readonly align 4 captures(none) %k_in, \
                  ptr addrspace(1) %k_out, ptr addrspace(1) writeonly %k_out1)";
    assert_has(signature(&fused), &[params]);
    assert_eq!(
        attached(&fused, "kernel_arg_type_qual"),
        Some(r#"!{!"const", !"", !""}"#)
    );
    assert!(!String::from_utf8_lossy(&fused.runs_right().compiles()).contains("ld.global.nc"));
}

#[test]
fn d19_attributes_are_merged_or_fusion_is_refused() {
    let sizes = |key: &str, x: u32| format!("!{key} !{{i32 {x}, i32 1, i32 1}}");
    let hints = [1, 2, 3].map(|x| sizes("work_group_size_hint", x));
    let hint_of = |picks: [usize; 3]| {
        let fused = fuse_marked("spirv", &picks.map(|it| &*hints[it])).does_all();
        attached(&fused, "work_group_size_hint").map(str::to_owned)
    };
    assert_eq!(hint_of([0, 1, 2]), None);
    assert_eq!(hint_of([1; 3]).unwrap(), "!{i32 2, i32 1, i32 1}");

    let subgroup = "!intel_reqd_sub_group_size !{i32 8}";
    let fused = fuse_marked("spirv", &["", &sizes("reqd_work_group_size", 64), subgroup]);
    assert_eq!(
        attached(&fused, "reqd_work_group_size"),
        Some("!{i32 64, i32 1, i32 1}")
    );
    assert_eq!(
        attached(&fused, "intel_reqd_sub_group_size"),
        Some("!{i32 8}")
    );

    let flush = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
    let [wide, narrow] = [256, 128].map(|it| format!(r#"{flush} "nvvm.maxntid"="{it}""#));
    let bounded = |range| format!(r#""amdgpu-flat-work-group-size"="{range}""#);
    for (target, attributes, merged) in [
        ("nvptx", [wide, narrow.clone()], narrow),
        (
            "amdgcn",
            [bounded("1,128"), bounded("64,256")],
            bounded("64,128"),
        ),
    ] {
        let fused = fuse_marked(target, &attributes.each_ref().map(|it| &**it)).does_all();
        assert_has(&fused.text, &[&format!("{{ convergent nounwind {merged}")]);
    }
    for (target, attributes, reason) in [
        (
            "spirv",
            [subgroup, "!intel_reqd_sub_group_size !{i32 16}"],
            "sub-group size",
        ),
        ("nvptx", [flush, ""], "denormals"),
        (
            "nvptx",
            [r#""target-cpu"="sm_80""#, r#""target-cpu"="sm_90""#],
            "`target-cpu`",
        ),
        (
            "nvptx",
            ["", r#""nvvm.maxntid"="32""#],
            "do not allow groups of 64",
        ),
    ] {
        fuse_marked(target, &attributes).refuses(reason);
    }
}

#[test]
fn d19_required_groups_are_compared_with_each_other_and_the_range() {
    let required = |x| format!("!reqd_work_group_size !{{i32 {x}, i32 1, i32 1}}");
    let chain = Chain::new(
        "spirv",
        &(marked("a", &required(64)) + &marked("b", &required(32))),
    );
    let both = chain.clone().two(("a", all()), ("b", all()));
    let error = both.request(&both.module(&Context::new())).unwrap_err();
    assert_has(&error.to_string(), &["`b` requires groups of 32x1x1"]);
    both.over(all())
        .fuse()
        .refuses("differ in `reqd_work_group_size`");

    let free = |items| range(&[items], &[]);
    let fused = chain.two(("map", free(256)), ("b", free(128))).fuse();
    assert_eq!(fused.does_all().runs_right().range, range(&[256], &[32]));
}

#[test]
fn d20_only_lists_of_parameters_are_filtered_and_none_is_shifted() {
    let lists = r#"!reqd_work_group_size !{i32 64, i32 1, i32 1} !kernel_arg_type !{!"in*", !"out*"}
        !kernel_arg_access_qual !{}"#;
    let chain = Chain::new("spirv", &marked("k", lists)).two(("map", all()), ("k", all()));
    let fused = chain.promoting(Owner::Item, 1).fuse().does_all();
    for (key, list) in [
        ("reqd_work_group_size", Some("!{i32 64, i32 1, i32 1}")),
        (
            "kernel_arg_type",
            Some(r#"!{!"ptr addrspace(1)", !"out*"}"#),
        ),
        ("kernel_arg_name", Some(r#"!{!"map_in", !"k_out"}"#)),
        ("kernel_arg_access_qual", None),
    ] {
        assert_eq!(attached(&fused, key), list, "{key}");
    }
}

#[test]
fn d21_old_annotations_become_attributes() {
    let code = marked("k", "").replace("KERNEL", "")
        + r#"!nvvm.annotations = !{!0, !1}
             !0 = !{ptr @k, !"kernel", i32 1}
             !1 = !{ptr @k, !"maxntidx", i32 128}"#;
    let fused = Chain::new("nvptx", &code)
        .two(("k", all()), ("k", all()))
        .fuse();
    let ptx = fused.does_all().runs_right().compiles();
    assert_has(
        &String::from_utf8_lossy(&ptx),
        &[".entry fused(", ".maxntid 128"],
    );
}

#[test]
fn d25_the_cache_keys_on_code_ranges_and_options_but_not_on_scalars() {
    let (compiler, mut options) = (Compiler::with_disk(None), Options::for_target("spirv"));
    options.emit = Emit::Llvm;
    let compiles = |plan: &Plan, options: &Options| {
        compiler.fuse(plan, options).unwrap().origin == Origin::Compiled
    };
    let first = || support::chain(support::kernels(), 64);
    assert!(compiles(&first(), &options));

    let mut plan = first();
    plan.scalars[0].value = 5.0f32.into();
    assert!(!compiles(&plan, &options));

    let code = support::KERNELS.replace("fmul", "fadd");
    plan.sources[0] = Source::from_memory("kernels", SourceKind::LlvmText, code);
    assert!(compiles(&plan, &options));

    let edits: [fn(&mut Launch); 2] = [|it| it.local = Some(vec![8]), |it| it.global = vec![32]];
    for edit in edits {
        let mut plan = first();
        let kfuse::Step::Launch(launch) = &mut plan.steps[1] else {
            unreachable!()
        };
        edit(launch);
        assert!(compiles(&plan, &options));
    }
    options.arch = Some("v1.2".to_owned());
    assert!(compiles(&first(), &options));
}

#[test]
fn d26_a_refusal_leaves_the_module_as_it_was() {
    let chain = Chain::new("nvptx", "").two(("ids", all()), ("swap", range(&[100], &[])));
    // This one fails late, after copies and remappers have been made.
    let unknown = "declare i64 @outside()\n".to_owned()
        + &super::chain::kernel("k", "", "%extra = call i64 @outside()");
    let late = Chain::new("amdgcn", &unknown).two(("ids", all()), ("k", range(&[128], &[64])));
    for chain in [chain, late] {
        let context = Context::new();
        let module = chain.module(&context);
        let module = sycl_jit::add_stubs(&module, &[chain.request(&module).unwrap()]).unwrap();
        let expected = module.duplicate();
        expected.function("fused_kernel").unwrap().erase();
        let warnings = sycl_jit::fuse_kernels(&module, Fences::ALL).unwrap();
        assert_has(&warnings.concat(), &["cannot fuse `fused`: "]);
        assert_eq!(module.to_string(), expected.to_string());
    }
}

#[test]
fn d26_inputs_in_use_stay_and_names_do_not_clash() {
    let chain = Chain::new("nvptx", "@kept = addrspace(1) global ptr @ids")
        .then("ids", from(0, 128, 64), vec![X.into(), T.into()])
        .then("map", from(256, 128, 64), vec![X.into(), T.into()])
        .then("ids", from(512, 128, 64), vec![X.into(), OUT.into()]);
    let text = chain
        .clone()
        .over(all())
        .fuse()
        .does_all()
        .runs_right()
        .text;
    assert!(text.contains("void @ids(") && !text.contains("void @map("));

    let mut chain = chain.over(all());
    chain.edit = |request| request.name = "put".to_owned();
    chain.fuse().refuses("that name is taken");
}

#[test]
fn d26_the_sources_of_a_plan_keep_their_own_functions() {
    let chain = Chain::new("spirv", &marked("k", "")).two(("map", all()), ("k", all()));
    let text = String::from_utf8(chain.source.bytes().unwrap().to_vec()).unwrap();
    let source = |name, text: String| {
        Source::from_memory(
            name,
            SourceKind::LlvmText,
            text.replace("define internal", "define"),
        )
    };
    // In the second source, `@put` adds one more and `@k` passes one less.
    let other = text.replace("add i64 1, 1", "add i64 1, 0").replace(
        "%scaled = mul i32 %value, 3",
        "%thrice = mul i32 %value, 3\n%scaled = add i32 %thrice, 1",
    );
    let mut plan = chain.plan();
    plan.sources = vec![source("a", text), source("b", other)];
    for (index, step) in plan.steps.iter_mut().enumerate() {
        if let kfuse::Step::Launch(launch) = step {
            launch.source = Some(kfuse::plan::SourceId(index));
        }
    }
    let options = Options::default().suited_to(&host()).unwrap();
    let fused = Compiler::with_disk(None)
        .fuse(&plan, &options)
        .unwrap()
        .plan;
    assert_eq!(fused.launches().count(), 1);
    chain.assert_computed_by(&fused, &host());
}
