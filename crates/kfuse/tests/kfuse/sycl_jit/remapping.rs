//! Defects in ranges, index queries and barriers.

use fusion_core::Owner;
use fusion_llvm::{Context, Module};
use kfuse::report::DecisionKind;
use kfuse::{Compiler, Emit, Options};

use super::chain::{Chain, OUT, T, TARGETS, X, from, host, kernel, range};
use crate::support::assert_has;

/// `@k` with this body after `@map` over more items, in groups that stay as they are.
fn shorter(target: &str, declarations: &str, body: &str) -> Chain {
    Chain::new(
        target,
        &format!("{declarations}\n{}", kernel("k", "", body)),
    )
    .two(("map", range(&[256], &[64])), ("k", range(&[128], &[64])))
}

/// The same, with `@k` in tiles that the fused range does not have.
fn regrouped(target: &str, declarations: &str, body: &str) -> Chain {
    let mut chain = shorter(target, declarations, body).over(range(&[256], &[64]));
    chain.launches[1].1 = range(&[8, 24], &[4, 8]);
    chain
}

#[test]
fn d01_an_item_keeps_its_linear_id() {
    for target in TARGETS {
        for shapes in [
            [&[8, 24][..], &[192]],
            [&[2, 3, 7], &[6, 7]],
            [&[4, 16], &[16, 4]],
        ] {
            let [first, second] = shapes.map(|shape| ("ids", range(shape, &[])));
            let chain = Chain::new(target, "").two(first, second);
            chain
                .promoting(Owner::Item, 1)
                .fuse()
                .does_all()
                .runs_right();
        }
    }
}

#[test]
fn d02_each_kernel_sees_its_own_offset() {
    for target in TARGETS {
        for (first, second) in [(0, 64), (64, 0), (64, 64)] {
            let chain = Chain::new(target, "")
                .then("ids", from(first, 256, 64), vec![X.into(), T.into()])
                .then("groups", from(second, 128, 64), vec![X.into(), OUT.into()]);
            chain.fuse().does_all().runs_right();
        }
    }
}

#[test]
fn d03_the_fused_range_is_one_that_the_device_can_launch() {
    let (long, cube) = (range(&[1 << 24], &[]), range(&[2, 3, 7], &[]));
    let chain = |target| Chain::new(target, "").two(("map", long), ("map", cube));
    let along_z = range(&[1 << 24, 1, 1], &[]);
    assert_eq!(chain("spirv").fuse().does_all().range, along_z);
    assert_eq!(chain("nvptx").fuse().does_all().range, long);
    (chain("nvptx").over(along_z).fuse()).refuses("cannot launch 1x1x16777216");
}

#[test]
fn d04_a_plan_is_split_where_groups_depend_on_each_other() {
    let mut chain = Chain::new("spirv", "")
        .then("map", from(0, 16384, 64), vec![T.into(), T.into()])
        .then("map", from(1, 16320, 64), vec![T.into(), OUT.into()]);
    chain.words = 16384;
    let mut options = Options::default();
    options.emit = Emit::Llvm;
    let fused = Compiler::with_disk(None)
        .fuse(&chain.plan(), &options)
        .unwrap();
    let mut splits = fused.report.decisions.iter();
    assert!(splits.any(|it| it.kind == DecisionKind::Split));
    assert_eq!(fused.plan.launches().count(), 2);
    chain.assert_computed_by(&fused.plan, &host());
}

#[test]
fn d05_a_group_reaches_a_barrier_whole_or_fusion_is_refused() {
    let sync = "call void @sync()\n%extra = add i64 1, 1";
    for target in TARGETS {
        let (all, half) = (range(&[256], &[64]), range(&[128], &[64]));
        let chain = |second| Chain::new(target, "").two(("map", all), ("swap", second));
        chain(half).fuse().does_all().runs_right();
        chain(range(&[100], &[]))
            .fuse()
            .refuses("uses local memory");
        regrouped(target, "", sync)
            .fuse()
            .refuses("needs its group to stay together");
    }
    for (target, exit) in [
        ("nvptx", "call void @llvm.nvvm.exit()"),
        ("nvptx", r#"call void asm sideeffect "exit;", ""()"#),
        ("amdgcn", "call void @llvm.amdgcn.endpgm()"),
    ] {
        let (code, all) = (
            kernel("k", "", &format!("{exit}\n%extra = add i64 1, 1")),
            range(&[64], &[]),
        );
        let chain = Chain::new(target, &code).two(("k", all), ("map", all));
        chain.fuse().refuses("can end its work-item");
    }
}

#[test]
fn d06_unknown_code_is_refused_only_when_remapping() {
    let table = "@table = addrspace(1) global ptr @global_id_x\ndeclare i64 @outside()";
    for body in [
        "%f = load ptr, ptr addrspace(1) @table\n%extra = call i64 %f()",
        r#"%extra = call i64 asm "mystery $0;", "=l"()"#,
        "%extra = call i64 @outside()",
    ] {
        let mut chain = shorter("nvptx", table, body);
        chain.fuse().refuses("Cannot remap unknown builtin");
        chain.launches[1].1 = chain.launches[0].1;
        let text = chain.fuse().does_all().text;
        assert_has(&text, &["global ptr @global_id_x"]);
    }
}

#[test]
fn d07_every_spelling_of_a_query_is_remapped() {
    let spellings = [
        ("_Z29__spirv_BuiltInGlobalLinearIdv", ""),
        ("_Z35__spirv_BuiltInLocalInvocationIndexv", ""),
        ("_Z36__spirv_BuiltInEnqueuedWorkgroupSizei", "i32 1"),
        ("_Z13get_global_idj", "i32 1"),
        ("_Z14get_num_groupsj", "i32 0"),
        ("_Z19get_local_linear_idv", ""),
        ("llvm.spv.thread.id.in.group.i64", "i32 1"),
    ];
    let (mut declarations, mut body) = (String::new(), "%sum0 = add i64 0, 0\n".to_owned());
    for (index, (symbol, argument)) in spellings.into_iter().enumerate() {
        let (ty, next) = (argument.split(' ').next().unwrap(), index + 1);
        declarations += &format!("declare i64 @{symbol}({ty})\n");
        body += &format!(
            "%v{index} = call i64 @{symbol}({argument})
             %sum{next} = call i64 @mix(i64 0, i64 %sum{index}, i64 %v{index})\n"
        );
    }
    declarations += "@__spirv_BuiltInWorkgroupId = external addrspace(1) constant <3 x i64>
        declare i32 @_Z12get_work_dimv()
        define internal i64 @leaf() {
          %all = load <3 x i64>, ptr addrspace(1) @__spirv_BuiltInWorkgroupId
          %y = extractelement <3 x i64> %all, i32 1
          ret i64 %y
        }";
    body += "%group = call i64 @leaf()
        %count = call i32 @_Z12get_work_dimv()
        %wide = zext i32 %count to i64
        %extra = call i64 @mix(i64 %sum7, i64 %group, i64 %wide)";
    regrouped("spirv", &declarations, &body)
        .fuse()
        .does_all()
        .runs_right();
}

#[test]
fn d07_sub_groups_are_refused_only_where_they_change() {
    let asking = |call: &str| format!("%n = call i32 @{call}\n%extra = zext i32 %n to i64");
    for (target, declaration, call) in [
        (
            "spirv",
            "declare i32 @_Z25__spirv_BuiltInSubgroupIdv()",
            "_Z25__spirv_BuiltInSubgroupIdv()",
        ),
        ("nvptx", "", "llvm.nvvm.read.ptx.sreg.warpid()"),
        ("nvptx", "", "llvm.nvvm.read.ptx.sreg.lanemask.lt()"),
        ("amdgcn", "", "llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)"),
    ] {
        shorter(target, declaration, &asking(call))
            .fuse()
            .does_all()
            .runs_right();
        regrouped(target, declaration, &asking(call))
            .fuse()
            .refuses("needs its sub-groups");
    }
    for (target, call) in [
        ("nvptx", "llvm.nvvm.read.ptx.sreg.clusterid.x()"),
        ("amdgcn", "llvm.amdgcn.cluster.id.x()"),
    ] {
        shorter(target, "", &asking(call))
            .fuse()
            .refuses("Cannot remap unknown builtin");
    }
}

#[test]
fn d08_free_groups_far_dimensions_and_narrow_ids_get_proper_answers() {
    // Whatever the groups are, they make up the global id. A dimension above 2 has size 1 and id 0.
    let body = "%group = call i64 @group_id_x()
        %size = call i64 @local_size_x()
        %local = call i64 @local_id_x()
        %first = mul i64 %group, %size
        %id = add i64 %first, %local
        %far = trunc i64 %id to i32
        %one = call spir_func i64 @_Z25__spirv_BuiltInGlobalSizei(i32 %far)
        %zero = call spir_func i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32 7)
        %extra = call i64 @mix(i64 %id, i64 %one, i64 %zero)";
    let chain = Chain::new("spirv", &kernel("k", "", body));
    let mut chain = chain.two(("map", range(&[256], &[])), ("k", range(&[8, 24], &[])));
    chain.fuse().does_all().runs_right();

    let narrow = r#"target datalayout = "e-p:32:32"
        target triple = "spirv32-unknown-unknown"
        declare spir_func i32 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32)
        define spir_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
          %id = call spir_func i32 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32 1)
          store i32 %id, ptr addrspace(1) %out
          ret void
        }"#;
    chain.source = kfuse::Source::from_memory("k", kfuse::SourceKind::LlvmText, narrow);
    chain.launches[0].0 = "k".to_owned();
    let text = chain.fuse().does_all().text;
    assert_has(&text, &["spir_func i32 @__global_id_remapper_2_8_24_1"]);
    assert_eq!(text.matches("\ndeclare spir_func i32 @_Z33").count(), 1);
    assert!(!text.contains("i64 @_Z33"), "{text}");
}

#[test]
fn d09_ids_beyond_32_bits_do_not_wrap() {
    let code = "define KERNEL void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
        %id = call i64 @global_id_x()
        store volatile i64 %id, ptr addrspace(1) %out
        ret void
    }";
    let [long, short] = [34, 33].map(|bits| ("k", range(&[1 << bits], &[1024])));
    let text = Chain::new("nvptx", code).two(long, short).fuse().text;
    // What the thread 5 of one block stores, found by folding.
    let stored_by = |block: u32| {
        let context = Context::new();
        let module = Module::parse(&context, "fused", text.as_bytes()).unwrap();
        for (register, value) in [("ctaid", block), ("tid", 5)] {
            let register = module.function(&format!("llvm.nvvm.read.ptx.sreg.{register}.x"));
            for call in register.unwrap().calls() {
                call.replace_and_erase(module.ir().i32(value));
            }
        }
        module.run_passes("default<O1>", None).unwrap();
        let instructions = module.function("fused").unwrap().instructions().into_iter();
        let stores = instructions.filter(|it| it.is_volatile());
        stores
            .map(|it| it.operand(0).as_unsigned().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(stored_by(1 << 22), [(1 << 32) + 5; 2]);
    assert_eq!(stored_by(1 << 23), [(1 << 33) + 5]);
}

#[test]
fn d10_a_free_range_of_65536_does_not_overflow_the_group_size() {
    let (more, exact) = (range(&[65600], &[]), range(&[65536], &[]));
    let mut chain = Chain::new("amdgcn", "").two(("map", more), ("ids", exact));
    chain.words = 65600;
    chain.fuse().does_all().runs_right();
}

#[test]
fn d11_answers_stay_within_the_hardwares_ranges() {
    let body = "%size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x(), !range !{i32 1, i32 1025}
        %count = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
        %wide = icmp ugt i32 %size, 1024
        %many = icmp ugt i32 %count, 65535
        %either = or i1 %wide, %many
        %extra = zext i1 %either to i64";
    for shape in [&[2048][..], &[65538, 1]] {
        let mut chain = Chain::new("nvptx", &kernel("k", "", body))
            .two(("map", range(&[65600], &[])), ("k", range(shape, &[])));
        chain.words = 65600;
        let fused = chain.fuse().does_all().runs_right();
        assert!(!fused.kernel.contains("!range"), "{}", fused.kernel);
    }
}

#[test]
fn d12_other_calls_keep_their_attributes() {
    let body = r#"%extra = call noundef i64 @mix(i64 signext 1, i64 2, i64 3) convergent "mine"
        call void @llvm.memset.p1.i64(ptr addrspace(1) align 4 %out, i8 0, i64 0, i1 false)"#;
    let fused = shorter("spirv", "", body).fuse().does_all();
    let kept = [
        "noundef i64 @mix(i64 signext 1",
        "i64(ptr addrspace(1) align 4 %",
    ];
    assert_has(&fused.kernel, &kept);
    assert_has(&fused.text, &[r#"{ convergent "mine" }"#]);
}

/// Fuses a kernel that loads each of these from one of AMDGCN's records.
fn assert_loads_are_remapped(record: &str, loads: &[(u32, &str, u32)]) {
    let mut body = format!("%record = call ptr addrspace(4) @llvm.amdgcn.{record}.ptr()\n");
    body += "%sum0 = add i64 0, 0\n";
    for (index, (offset, ty, bits)) in loads.iter().enumerate() {
        let next = index + 1;
        body += &format!(
            "%at{index} = getelementptr i8, ptr addrspace(4) %record, i64 {offset}
             %value{index} = load {ty}, ptr addrspace(4) %at{index}, align 1
             %bits{index} = bitcast {ty} %value{index} to i{bits}
             %wide{index} = zext i{bits} %bits{index} to i256
             %rest{index} = urem i256 %wide{index}, 65521
             %short{index} = trunc i256 %rest{index} to i64
             %sum{next} = call i64 @mix(i64 0, i64 %sum{index}, i64 %short{index})\n"
        );
    }
    body += &format!("%extra = add i64 %sum{}, 0", loads.len());
    regrouped("amdgcn", "", &body)
        .fuse()
        .does_all()
        .runs_right();
}

#[test]
fn d13_implicit_arguments_are_remapped() {
    let loads = [
        (0, "i32", 32),
        (4, "i64", 64),
        (12, "<2 x i16>", 32),
        (18, "i16", 16),
        (40, "i64", 64),
        (64, "i16", 16),
    ];
    assert_loads_are_remapped("implicitarg", &loads);
}

#[test]
fn d14_loads_of_any_width_from_the_dispatch_packet_are_remapped() {
    let loads = [
        // These two also cover fields that have nothing to do with the range.
        (0, "i32", 32),
        (12, "<4 x i32>", 128),
        (2, "i16", 16),
        (4, "<2 x i16>", 32),
        (4, "i32", 32),
        (6, "i8", 8),
        (12, "<2 x i32>", 64),
        (8, "i64", 64),
        (12, "<3 x i32>", 96),
    ];
    assert_loads_are_remapped("dispatch", &loads);

    let body = "%record = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
        %extra = ptrtoint ptr addrspace(4) %record to i64";
    regrouped("amdgcn", "", body)
        .fuse()
        .refuses("llvm.amdgcn.dispatch.ptr");
}

#[test]
fn d15_implicit_offsets_compile_even_if_no_load_folds() {
    for (target, pointer, family) in [
        ("amdgcn", "ptr addrspace(5)", "amdgcn"),
        ("nvptx", "ptr", "nvvm"),
    ] {
        let body = format!(
            "%table = call {pointer} @llvm.{family}.implicit.offset()
             %id = call i64 @local_id_x()
             %axis = urem i64 %id, 3
             %entry = getelementptr i32, {pointer} %table, i64 %axis
             %offset = load i32, {pointer} %entry
             %extra = zext i32 %offset to i64"
        );
        for items in [256, 128] {
            let chain = Chain::new(target, &kernel("k", "", &body))
                .two(("map", from(64, 256, 64)), ("k", from(64, items, 64)));
            let code = chain.fuse().does_all().runs_right().compiles();
            assert!(!String::from_utf8_lossy(&code).contains("implicit"));
        }
    }
}

#[test]
fn d16_the_barrier_of_amdgcn_has_a_fence_on_each_side() {
    let all = range(&[256], &[64]);
    let chain = Chain::new("amdgcn", "").two(("map", all), ("pair", all));
    let barrier = r#"fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"#;
    assert_has(&chain.fuse().does_all().runs_right().kernel, &[barrier]);
}
