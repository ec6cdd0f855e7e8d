//! Both forms: which one is used, what is kept, and what is refused.

use igc_enqueue::{Error, Options, Release, Step};

use crate::{assert_has, list, module, run, run_with};

const CODE: &str = "define void @k() { call i32 @get_parent_event()\n ret void }";

fn older() -> String {
    module(CODE, &[("k", "45:2")])
}

fn newer() -> String {
    older()
        + r#"!IGCMetadata = !{!1}
!1 = !{!"ModuleMD", !{!"first", i1 true}, !{!"FuncMD", !{!"FuncMDMap[0]", ptr @k}, !2}, !{!"last"}}
!2 = !{!"FuncMDValue[0]", !{!"other", null}, !{!"implicitArgInfoList", !3}}
!3 = !{!"implicitArgInfoListVec[0]", !{!"argId", i32 42}, !{!"explicitArgNum", i32 7}, !{!"extra"}}"#
}

#[test]
fn the_newer_form_wins_and_keeps_what_it_does_not_know() {
    let output = run(
        &newer()
            .replace(r#"!{!"extra"}"#, r#"!{!"extra", !"x"}"#)
            .replace("null", "i1 0"),
        &Step::ALL,
    )
    .unwrap();
    assert_eq!(list(&output, "k"), "40 42:7");
    for kept in [
        "first",
        "last",
        "other",
        "extra",
        "ListVec[0]",
        "ListVec[1]",
        "explicit_arg_num\", i32 2",
    ] {
        assert_has(&output, kept);
    }
    assert_has(&output, "\"structArgOffset\", i32 -1");
}

#[test]
fn the_older_form_keeps_what_it_does_not_know() {
    let source = older()
        .replace("i32 2}}", r#"i32 2}, !{!"extra"}}"#)
        .replace("i32 0},", r#"i32 0}, !{!"arg_desc", null},"#);
    let output = run(&source, &Step::ALL).unwrap();
    assert_has(&output, "!{!\"extra\"}");
    assert_has(&output, "!{!\"arg_desc\", null}");
    assert_has(&output, "!{i32 43}");
}

#[test]
fn a_tree_without_lists_does_not_make_the_form_newer() {
    let output = run(
        &newer().replace("implicitArgInfoList\"", "funcArgs\""),
        &Step::ALL,
    )
    .unwrap();
    assert_has(&output, "!{i32 43}");
    assert_has(
        &output,
        "@k(i32 %deviceEnqueueParentEvent, i32 %deviceEnqueueGetObjectId)",
    );
}

#[test]
fn form_and_numbering_can_be_chosen() {
    let mut options = Options::default();
    options.form = Some(Release::Igc2026);
    assert_eq!(
        list(&run_with(&older(), &Step::ALL, options).unwrap(), "k"),
        "40"
    );
    options.numbering = Some(Release::Igc2022);
    assert_eq!(
        list(&run_with(&older(), &Step::ALL, options).unwrap(), "k"),
        "43"
    );
}

#[test]
fn the_node_of_a_deleted_function_is_passed_over() {
    let source = module(CODE, &[("k", ""), ("gone", "42")]).replace("ptr @gone", "null");
    assert_has(
        &run(&source, &Step::ALL).unwrap(),
        "@k(i32 %deviceEnqueueParentEvent)",
    );
}

#[test]
fn malformed_metadata_is_an_error_in_every_step() {
    let record = older() + "!kfuse.implicit.params = !{!1}\n!1 = !{ptr @k, i32 0}";
    #[rustfmt::skip]
    let cases = [
        (older(), "ptr @k,", "", "node 0 is not a function and a node"),
        (older(), "ptr @k,", "i32 0,", "does not name a function"),
        (older(), "!{!100}", "!{!100, !100}", "lists @k a second time"),
        (older(), "!\"function_type\", i32 0", "!\"other\"", "@k has no function_type"),
        (older(), "!\"function_type\", i32 0", "!\"function_type\"", "function_type that is not one i32"),
        (older(), "!\"function_type\", i32 0", "", "not a node starting with a string"),
        (older(), "i32 0},", "i32 0}, !{!\"implicit_arg_desc\"},", "more than one implicit_arg_desc"),
        (older(), "i32 45,", "", "does not start with an i32"),
        (older(), "i32 45,", "i32 -1,", "lists the ID -1"),
        (older(), "i32 45,", "i32 17,", "without its struct_arg_offset"),
        (older(), "i32 2}", "i32 -2}", "with -2 as its explicit_arg_num"),
        (older(), "i32 2}", "i64 2}", "explicit_arg_num that is not one i32"),
        (older(), "explicit_arg_num", "other", "without its explicit_arg_num"),
        (newer(), "ModuleMD", "Other", "does not start with \"ModuleMD\""),
        (newer(), ", !2}", "}", "pair 0 of FuncMD is not"),
        (newer(), "[0]\", ptr @k", "[0]\", !2", "does not name a function"),
        (newer(), ", !2}", ", !2, !{!\"FuncMDMap[1]\", ptr @k}, !2}", "lists @k a second time"),
        (newer(), "List\", !3", "List\", !2", "is no implicitArgInfoListVec"),
        (newer(), "argId", "other", "has an entry with no argId"),
        (newer(), "i32 7", "i32 -1", "without its explicitArgNum"),
        (record.clone(), "@k, i32 0", "@k", "not a function and an i32"),
        (record, "@k, i32 0", "@k, i32 1", "does not have 1 implicit parameters"),
    ];
    for (source, old, new, problem) in cases {
        assert!(source.contains(old), "{old}");
        for step in Step::ALL {
            let error = run(&source.replace(old, new), &[step]).unwrap_err();
            assert!(matches!(error, Error::Metadata { .. }), "{error}");
            assert_has(&error.to_string(), problem);
        }
    }
}
