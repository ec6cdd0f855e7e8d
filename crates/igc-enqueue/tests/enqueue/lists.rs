//! Analysis and propagation.

use igc_enqueue::Step::{self, Analysis, Propagation};

use crate::{assert_fails, assert_has, list, module, run};

#[test]
fn analysis_keeps_old_entries_first_and_puts_numbered_ones_last() {
    let code = "define void @k() {
        call i32 @get_block_simd_size(i32 9)
        call i32 @get_object_id(i32 5)
        call i32 @get_parent_event()
        call i32 @get_object_id(i32 1)
        call i32 @get_max_workgroup_size()
        call i32 @get_object_id(i32 5)
        call i32 @get_prefered_workgroup_multiple()
        call i32 @get_block_simd_size(i32 4)
        call i32 @get_parent_event()
        ret void }";
    let output = run(&module(code, &[("k", "46:4 44 0")]), &[Analysis]).unwrap();
    assert_eq!(list(&output, "k"), "46:4 44 0 43 42 45:1 45:5 46:9");
    assert_has(&output, "define void @k() {");
}

#[test]
fn propagation_sorts_with_struct_pieces_last() {
    let lists = [("k", "17:1:4 45:3 19:1:0 15:0:8 43 14:1 45:1 43 0 14:0")];
    let output = run(
        &module("define void @k() { ret void }", &lists),
        &[Propagation],
    )
    .unwrap();
    assert_eq!(
        list(&output, "k"),
        "0 14:0 14:1 43 45:1 45:3 15:0:8 19:1:0 17:1:4"
    );
}

#[test]
fn a_cycle_shares_its_entries_and_translates_numbers_at_each_call() {
    let code = "
        define void @k(i32 %x, i32 %y, i32 %z) { call void @f(i32 %z, i32 %y)\n ret void }
        define void @f(i32 %a, i32 %b) { call void @g(i32 %b, i32 %a)\n ret void }
        define void @g(i32 %a, i32 %b) { call void @f(i32 %a, i32 %b)\n ret void }";
    let source = module(code, &[("k", ""), ("f", "43 46:7"), ("g", "42 45:0")]);
    let output = run(&source, &[Propagation]).unwrap();
    assert_eq!(list(&output, "f"), "42 43 45:0 45:1 46:7");
    assert_eq!(list(&output, "g"), list(&output, "f"));
    assert_eq!(list(&output, "k"), "42 43 45:1 45:2 46:7");
}

#[test]
fn a_helper_that_calls_a_kernel_keeps_what_it_must_pass() {
    let code = "define void @k() { ret void }\n define void @f() { call void @k()\n ret void }";
    let output = run(&module(code, &[("k", "2"), ("f", "0")]), &Step::ALL).unwrap();
    assert_has(&output, "@f(i32 %workDim) {\n  call void @k(i32 %workDim)");
}

fn caller(trail: &str, needs: &str) -> String {
    let code = format!(
        "define void @k(i1 %c, i32 %x, i32 %y) {{\n{trail}\n call void @f(i32 %v)\n ret void }}
         define void @f(i32 %image) {{ ret void }}"
    );
    module(&code, &[("k", ""), ("f", needs)])
}

#[test]
fn a_number_is_traced_to_the_callers_parameter() {
    for trail in [
        "%w = zext i32 %y to i64\n %v = trunc i64 %w to i32",
        "%v = select i1 %c, i32 %y, i32 %y",
        "%p = alloca i32\n store i32 %y, ptr %p\n %v = load i32, ptr %p",
    ] {
        let output = run(&caller(trail, "21:0 45:0"), &[Propagation]).unwrap();
        assert_eq!(list(&output, "k"), "21:2 45:2");
    }
}

#[test]
fn a_number_that_cannot_be_traced_is_an_error() {
    for trail in [
        "%v = add i32 %y, 1",
        "%v = select i1 %c, i32 %x, i32 %y",
        "%v = freeze i32 undef",
        "%p = alloca i32\n store i32 %y, ptr %p\n store i32 %x, ptr %p\n %v = load i32, ptr %p",
        "%p = alloca i32\n store i32 %y, ptr %p\n call void (...) @use(ptr %p)\n %v = load i32, ptr %p",
    ] {
        let message = "@k cannot pass deviceEnqueueGetObjectId(0) to @f: operand 0";
        assert_fails(&caller(trail, "45:0"), &Step::ALL, message);
    }
    let trail = "%v = freeze i32 %x";
    assert_fails(
        &caller(trail, "45:1"),
        &Step::ALL,
        "the call has no operand 1",
    );
    assert_fails(&caller(trail, "17:0:0"), &Step::ALL, "split a struct");
}

#[test]
fn a_bad_builtin_call_is_an_error() {
    for (call, problem) in [
        (
            "i32 @get_object_id(i32 %n)",
            "needs a constant i32 operand, not `i32 %n`",
        ),
        (
            "i32 @get_block_simd_size(i32 undef)",
            "needs a constant i32 operand",
        ),
        ("i32 @get_object_id(i64 1)", "needs a constant i32 operand"),
        ("i32 @get_object_id(i32 -1)", "is not negative, but has -1"),
        ("i32 @get_object_id()", "takes one operand, but has 0"),
        (
            "i32 @get_parent_event(i32 1)",
            "takes no operand, but has 1",
        ),
        ("i64 @get_parent_event()", "must return i32, not i64"),
        ("void (...) @use(ptr @get_event_pool)", "uses it otherwise"),
    ] {
        let source = module(
            &format!("define void @k(i32 %n) {{ call {call}\n ret void }}"),
            &[("k", "")],
        );
        assert_fails(&source, &[Analysis], problem);
        assert_fails(&source, &[Step::Resolution], problem);
    }
}

#[test]
fn a_function_of_a_builtins_name_that_has_a_body_is_left_alone() {
    let code = "define i32 @k() { %v = call i32 @get_parent_event()\n ret i32 %v }";
    let source = module(code, &[("k", ""), ("__builtin_IB_get_parent_event", "")]).replace(
        "declare i32 @__builtin_IB_get_parent_event()",
        "define i32 @__builtin_IB_get_parent_event() { ret i32 1 }",
    );
    assert_has(&run(&source, &Step::ALL).unwrap(), "@k() {\n  %v = call");
}

#[test]
fn unlisted_and_variadic_functions_are_errors() {
    let source = module("define void @f() { ret void }", &[]);
    assert_fails(
        &source,
        &[Analysis],
        "@f has a body but no node in !igc.functions",
    );
    let source = module("define void @f(...) { ret void }", &[("f", "43")]);
    assert_fails(&source, &[Propagation], "@f is variadic");
    assert_fails(&source, &[Step::Appending], "@f is variadic");
}
