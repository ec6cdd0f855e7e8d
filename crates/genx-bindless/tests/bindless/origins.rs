//! An access is promoted exactly when its surface is.

use genx_bindless::Error;

use crate::{assert_has, buffers, images, kernel, options, promote};

const LOAD: &str = "call <8 x i32> @llvm.genx.oword.ld.v8i32(i32 0, i32 %s, i32 0)";

/// Ways to get from `X` to `%s`.
const TRAILS: [&str; 16] = [
    "%s = freeze i32 X",
    "%s = select i1 %c, i32 X, i32 undef",
    "%w = zext i32 X to i64\n %s = trunc i64 %w to i32",
    "%s = add i32 X, 0",
    "br label %loop\n loop: %s = phi i32 [X, %entry], [%s, %loop]\n br i1 %c, label %loop, label %end\n end:",
    "%p = alloca i32\n store i32 X, ptr %p\n %s = load i32, ptr %p",
    "%p = alloca [2 x i32]\n %q = getelementptr i32, ptr %p, i32 1\n store i32 X, ptr %q\n %s = load i32, ptr %q",
    "store i32 X, ptr @variable\n %s = load i32, ptr @variable",
    "%u = insertelement <2 x i32> poison, i32 %sampler, i32 0\n %v = insertelement <2 x i32> %u, i32 X, i32 1\n %s = extractelement <2 x i32> %v, i32 1",
    "%v = bitcast i32 X to <1 x i32>\n %s = call i32 @llvm.genx.rdregioni.i32(<1 x i32> %v, i32 0, i32 1, i32 0, i16 0, i32 0)",
    "%s = call i32 @same(i32 X)",
    "%f = select i1 %c, ptr @same, ptr null\n %s = call i32 %f(i32 X)",
    "%p = alloca {i32, i32, i32}\n %q = getelementptr {i32, i32, i32}, ptr %p, i32 0, i32 1\n %r = getelementptr i8, ptr %q, i32 4
     store i32 %a, ptr %p\n store i32 X, ptr %q\n store i32 %image, ptr %r\n %s = load i32, ptr %q",
    "%p = alloca [4 x i32]\n %q = getelementptr i32, ptr %p, i32 %n\n store i32 X, ptr %q\n %s = load i32, ptr %p",
    "%p = alloca i32\n call void @put(ptr %p, i32 X)\n %s = call i32 @get(ptr %p)",
    "%p = alloca i32\n call void @llvm.genx.vstore.i32(i32 X, ptr %p)\n %s = call i32 @llvm.genx.vload.i32(ptr %p)",
];

fn module(body: &str) -> String {
    kernel(body)
        + "@variable = global i32 0
           declare i32 @llvm.genx.rdregioni.i32(<1 x i32>, i32, i32, i32, i16, i32)
           declare void @llvm.genx.gather.scaled.v8i32(i32, i32)
           declare void @llvm.genx.vstore.i32(i32, ptr)
           declare i32 @llvm.genx.vload.i32(ptr)
           define void @put(ptr %p, i32 %x) { store i32 %x, ptr %p\n ret void }
           define i32 @get(ptr %p) { %x = load i32, ptr %p\n ret i32 %x }
           define i32 @same(i32 %x) { ret i32 %x }"
}

fn is_promoted(trail: &str) -> Result<bool, Error> {
    promote(&module(&format!("{trail}\n{LOAD}")), buffers()).map(|output| output.contains("predef"))
}

#[test]
fn buffers_and_unknown_values_are_promoted_and_indices_are_not() {
    for trail in TRAILS {
        for (source, expected) in [
            ("%a", true),
            ("%n", true),
            ("%image", false),
            ("254", false),
        ] {
            let trail = trail.replace('X', source);
            assert_eq!(is_promoted(&trail), Ok(expected), "{trail}");
        }
    }
    assert_eq!(is_promoted("%s = select i1 %c, i32 %a, i32 %b"), Ok(true));
    assert_eq!(
        is_promoted("%s = select i1 %c, i32 254, i32 255"),
        Ok(false)
    );
    assert_eq!(is_promoted("%s = call i32 @outside()"), Ok(true));
    assert_eq!(
        is_promoted("%s = extractelement <2 x i32> <i32 3, i32 4>, i32 %n"),
        Ok(false)
    );
}

#[test]
fn undef_and_constant_expressions_are_not_constant_surfaces() {
    for surface in ["undef", "ptrtoint (ptr @variable to i32)"] {
        let output = promote(&module(&LOAD.replace("%s", surface)), buffers()).unwrap();
        assert_has(&output, &format!("var.bss, i32 {surface})"));
    }
}

#[test]
fn a_helper_follows_its_callers() {
    let promoted = |calls: &str| {
        let source =
            kernel(calls) + &format!("define void @helper(i32 %s) {{ {LOAD}\n ret void }}");
        promote(&source, buffers()).map(|output| output.contains("predef"))
    };
    assert_eq!(promoted("call void @helper(i32 %a)"), Ok(true));
    assert_eq!(promoted("call void @helper(i32 %image)"), Ok(false));
    let both = promoted("call void @helper(i32 %a)\n call void @helper(i32 %image)");
    assert_eq!(
        both.unwrap_err().to_string(),
        "in @helper, llvm.genx.oword.ld.v8i32 can be neither stateful nor bindless: it is given \
         parameter %image of @k, which is a binding table index, and also parameter %a of @k, which is bindless"
    );
}

#[test]
fn a_choice_between_an_index_and_anything_else_is_an_error() {
    for (first, second) in [("%a", "%image"), ("%a", "255"), ("%n", "255")] {
        let outcome = is_promoted(&format!("%s = select i1 %c, i32 {first}, i32 {second}"));
        assert!(matches!(outcome, Err(Error::Mixed { .. })), "{outcome:?}");
    }
}

#[test]
fn an_intrinsic_with_no_twin_may_not_get_a_bindless_parameter() {
    let gather = "call void @llvm.genx.gather.scaled.v8i32(i32 0, i32 %s)";
    for trail in TRAILS {
        let source = |from| module(&format!("{}\n{gather}", trail.replace('X', from)));
        assert_eq!(
            promote(&source("%b"), buffers()).unwrap_err().to_string(),
            "in @k, llvm.genx.gather.scaled.v8i32 would stay stateful while parameter %b of @k \
             becomes bindless: it has no bindless form"
        );
        assert_has(&promote(&source("%image"), buffers()).unwrap(), gather);
    }
    for name in [
        "genx.dword.atomic.add.v8i32",
        "genx.lsc.load.merge.bti.v8i32",
        "genx.lsc.atomic.bti.v8i32",
        "genx.gather4.typed2.v8i32",
    ] {
        let source = kernel(&format!("call void @llvm.{name}(i32 %a)"))
            + &format!("declare void @llvm.{name}(i32)");
        assert_has(&promote(&source, buffers()).unwrap_err().to_string(), name);
    }
}

#[test]
fn an_access_whose_switch_is_off_may_not_get_a_bindless_parameter() {
    let media =
        "call <8 x i32> @llvm.genx.media.ld.v8i32(i32 0, i32 %a, i32 0, i32 8, i32 0, i32 0)";
    let error = promote(&kernel(media), buffers()).unwrap_err();
    assert_has(&error.to_string(), "bindless images are off");

    let source = kernel(&LOAD.replace("%s", "%image"));
    let error = promote(&source, images()).unwrap_err();
    assert_has(&error.to_string(), "bindless buffers are off");
    let output = promote(&source, options(true, true, false)).unwrap();
    assert_has(&output, "var.bss, i32 %image)");
}
