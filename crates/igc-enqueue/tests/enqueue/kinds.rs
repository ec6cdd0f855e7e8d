//! Every implicit argument, under both numberings.

use igc_enqueue::{Options, Release, Step};

use crate::{assert_has, list, module, run, run_with};

/// The parameters in order of ID. `<` marks those of 2022 alone, and `>` those of 2026 alone.
const PARAMETERS: &str = "\
    8 r0|8 payloadHeader|>3 globalOffset|i32 workDim|3 numWorkGroups|3 globalSize|3 localSize|\
    3 enqueuedLocalSize|i16 localIdX|i16 localIdY|i16 localIdZ|C constBase|G globalBase|\
    ptr privateBase|G printfBuffer|i32 bufferOffset|float const_reg_fp32|i64 const_reg_qword|\
    i32 const_reg_dword|i16 const_reg_word|i8 const_reg_byte|i32 imageHeigt|i32 imageWidth|\
    i32 imageDepth|i32 imageNumMipLevels|i32 imageDataType|i32 imageOrder|<i32 imageSrgbOrder|\
    i32 imageArrSize|i32 imageNumSamples|i32 smpAddress|i32 smpNormalized|i32 smpSnapWA|\
    >i64 inlineSampler|<i64 flatImageBaseoffset|<i32 flatImageHeight|<i32 flatImageWidth|\
    <i32 flatImagePitch|i32 vmeMbBlockType|i32 vmeSubpixelMode|i32 vmeSadAdjustMode|\
    i32 vmeSearchPathType|G deviceEnqueueDefaultDeviceQueue|G deviceEnqueueEventPool|\
    i32 deviceEnqueueMaxWorkgroupSize|i32 deviceEnqueueParentEvent|\
    i32 deviceEnqueuePreferedWorkgroupMultiple|i32 deviceEnqueueGetObjectId|\
    i32 deviceEnqueueGetBlockSimdSize|G localMemStatelessWindowStartAddr|\
    i32 localMemStatelessWindowSize|i32 PrivateMemStatelessSize|3 stageInGridOrigin|\
    3 stageInGridSize|G syncBuffer|G globalPointer|G localPointer|2 inlinedData|i16 stackID|\
    i32 bindlessOffset|G implicitArgBuffer|>G assertBufferPointer|>G indirectDataPointer|\
    >G scratchPointer|>3 regionGroupSize|>i32 regionGroupWGCount|>G regionGroupBarrierBuffer|\
    >i64 bufferSize";

#[test]
fn each_id_gives_its_parameter() {
    for (numbering, own, other, count) in [
        (Release::Igc2022, '<', '>', 59),
        (Release::Igc2026, '>', '<', 63),
    ] {
        let parameters: Vec<_> = (PARAMETERS.split('|').filter(|row| !row.starts_with(other)))
            .map(|row| {
                let (ty, name) = row.trim_start_matches(own).split_once(' ').unwrap();
                let ty = match ty {
                    "8" => "<8 x i32>",
                    "3" => "<3 x i32>",
                    "2" => "<2 x ptr addrspace(1)>",
                    "G" => "ptr addrspace(1)",
                    "C" => "ptr addrspace(2)",
                    other => other,
                };
                format!("{ty} %{name}")
            })
            .collect();
        assert_eq!(parameters.len(), count);
        let mut options = Options::default();
        options.numbering = Some(numbering);
        let append = |ids| {
            let list: Vec<_> = (0..ids).map(|id| format!("{id}:0:0")).collect();
            let source = module("define void @k() { ret void }", &[("k", &list.join(" "))]);
            run_with(&source, &[Step::Appending], options)
        };
        assert_has(
            &append(count).unwrap(),
            &format!("@k({}) {{", parameters.join(", ")),
        );
        assert_has(
            &append(count + 1).unwrap_err().to_string(),
            "which is no implicit argument",
        );
    }
}

#[test]
fn each_builtin_becomes_its_parameter_in_both_forms() {
    let builtins = [
        (
            "default_device_queue()",
            "ptr addrspace(1)",
            "DefaultDeviceQueue",
            "",
        ),
        ("event_pool()", "ptr addrspace(1)", "EventPool", ""),
        ("max_workgroup_size()", "i32", "MaxWorkgroupSize", ""),
        ("parent_event()", "i32", "ParentEvent", ""),
        (
            "prefered_workgroup_multiple()",
            "i32",
            "PreferedWorkgroupMultiple",
            "",
        ),
        ("object_id(i32 2000)", "i32", "GetObjectId", ":2000"),
        ("block_simd_size(i32 0)", "i32", "GetBlockSimdSize", ":0"),
    ];
    for (index, (call, ty, name, number)) in builtins.into_iter().enumerate() {
        let code = format!("define {ty} @k() {{\n %v = call {ty} @get_{call}\n ret {ty} %v }}");
        let old = module(&code, &[("k", "")]);
        let new = old.replace(", !{!\"implicit_arg_desc\"}", "")
            + "!IGCMetadata = !{!1}\n!1 = !{!\"ModuleMD\"}";
        for (source, first) in [(old, 40), (new, 37)] {
            let output = run(&source, &Step::ALL).unwrap();
            let parameter = format!("{ty} %deviceEnqueue{name}");
            assert_has(&output, &format!("@k({parameter}) {{\n  ret {parameter}\n"));
            assert_eq!(list(&output, "k"), format!("{}{number}", first + index));
        }
    }
}

#[test]
fn what_helpers_read_through_intrinsics_reaches_only_the_kernel() {
    let code = "define void @k() {\n call void @f()\n ret void }\n define void @f() { ret void }";
    let ids: Vec<_> = (0..15)
        .chain(36..45)
        .chain(47..59)
        .map(|id| id.to_string())
        .collect();
    let output = run(
        &module(code, &[("k", ""), ("f", &ids.join(" "))]),
        &[Step::Propagation],
    )
    .unwrap();
    assert_eq!(list(&output, "k"), ids.join(" "));
    assert_eq!(
        list(&output, "f"),
        "10 11 14 36 37 38 39 40 41 42 43 44 47 48 49 53 54 55 56 57 58"
    );
}
