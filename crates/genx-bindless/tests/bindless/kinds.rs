//! Relabelling parameters in `!genx.kernels`.

use genx_bindless::{Error, Options};

use crate::{assert_has, buffers, images, kernel, promote, wide};

fn new_kind(kind: u32, descriptor: &str, options: Options) -> u32 {
    let source = format!(
        r#"define void @k(i32 %p) "CMGenxMain" {{ ret void }}
           !genx.kernels = !{{!0}}
           !0 = !{{ptr @k, !"k", !{{i32 {kind}}}, i32 0, null, null, !{{!"{descriptor}"}}}}"#
    );
    let output = promote(&source, options).unwrap();
    let (_, rest) = output.split_once("!1 = !{i32 ").unwrap();
    rest.split_once('}').unwrap().0.parse().unwrap()
}

#[test]
fn each_descriptor_follows_its_switch() {
    let all =
        |kind, descriptor| [buffers(), images(), wide()].map(|on| new_kind(kind, descriptor, on));
    for descriptor in ["buffer_t", "BUFFER_T read_write"] {
        assert_eq!(all(2, descriptor), [0, 2, 0]);
    }
    for descriptor in [
        "image1d_t",
        "image1d_array_t",
        "Image1D_Buffer_t read_write",
        "image2d_t read_only",
        "image2d_array_t",
        "image2d_media_block_t",
        "image3d_t",
    ] {
        assert_eq!(all(2, descriptor), [2, 0, 0], "{descriptor}");
    }
    assert_eq!(all(1, "sampler_t"), [1, 0, 0]);
    assert_eq!(all(2, "svmptr_t"), [2, 2, 2]);
    assert_eq!(all(2, ""), [2, 2, 2]);
    assert_eq!(all(90, "buffer_t"), [90, 90, 0]);
    assert_eq!(new_kind(2, "buffer_t", Options::default()), 2);
}

#[test]
fn a_shared_node_is_left_to_its_other_users() {
    let source = r#"
define dllexport void @kernel(i32 %a, i32 %implicit) { ret void }
define void @helper(i32 %a, i32 %implicit) { ret void }
!genx.kernels = !{!0, !1, !4}
!0 = !{ptr @kernel, !"kernel", !2, i32 0, !2, !2, !3, i32 9}
!1 = !{ptr @helper, !"helper", !2, i32 0, !2, !2, !3}
!2 = !{i32 2, i32 2}
!3 = !{!"buffer_t"}
!4 = !{null, !"deleted", !2, i32 0, !2, !2, !3}
"#;
    assert_has(
        &promote(source, buffers()).unwrap(),
        r#"!0 = !{ptr @kernel, !"kernel", !1, i32 0, !2, !2, !3, i32 9}
!1 = !{i32 0, i32 2}
!2 = !{i32 2, i32 2}
!3 = !{!"buffer_t"}
!4 = !{ptr @helper, !"helper", !2, i32 0, !2, !2, !3}"#,
    );
}

#[test]
fn malformed_metadata_is_an_error() {
    let source = kernel("call <8 x i32> @llvm.genx.oword.ld.v8i32(i32 0, i32 %a, i32 0)");
    for (old, new, problem) in [
        ("!{}, !2}", "!{}}", "has 6 operands"),
        ("ptr @k,", "i32 0,", "does not start with a function"),
        ("!\"k\", !1", "!\"k\", i32 2", "node of i32 kinds"),
        ("!\"k\", !1", "!\"k\", null", "node of i32 kinds"),
        ("i32 1, i32 0}", "i64 1, i32 0}", "node of i32 kinds"),
        (
            "i32 1, i32 0}",
            "i32 1}",
            "has 4 kinds and 5 descriptors for 5 parameters",
        ),
        ("!\"\"}", "!\"\", !\"\"}", "has 5 kinds and 6 descriptors"),
        ("!\"\"}", "null}", "node of strings"),
        ("!{!0}", "!{!0, !0}", "lists @k a second time"),
        ("!{!0}", "!{!0, !DIExpression()}", "has 0 operands"),
    ] {
        assert!(source.contains(old), "{old}");
        let error = promote(&source.replace(old, new), buffers()).unwrap_err();
        assert!(matches!(error, Error::Metadata { .. }));
        assert_has(&error.to_string(), problem);
    }
}
