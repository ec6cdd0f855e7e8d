//! Finding 64-bit state pointers, and the flags that ask for them.

use fusion_core::PassOptions;
use fusion_llvm::{Context, Module};
use genx_bindless::Error;

use crate::{assert_has, promote, wide};

const SOURCE: &str = "
declare i32 @llvm.genx.rdregioni.i32.v8i32.i16(<8 x i32>, i32, i32, i32, i16, i32)
declare void @llvm.vc.internal.lsc.store.2d.tgm.bti.i8(i8, i32)
define void @f(<4 x i64> %states, <8 x float> %floats, i16 %at, i32 %n) {
  %halves = bitcast <4 x i64> %states to <8 x i32>
  %low = call i32 @llvm.genx.rdregioni.i32.v8i32.i16(<8 x i32> %halves, i32 2, i32 1, i32 2, i16 %at, i32 0)
  call void @llvm.vc.internal.lsc.store.2d.tgm.bti.i8(i8 1, i32 %low)
  ret void
}";

#[test]
fn a_pointer_in_a_vector_is_read_at_the_same_offset() {
    assert_has(
        &promote(SOURCE, wide()).unwrap(),
        "i16 %at, i32 0)
  %1 = call i64 @llvm.genx.rdregioni.i64.v4i64.i16(<4 x i64> %states, i32 0, i32 1, i32 0, i16 %at, i32 undef)
  call void @llvm.vc.internal.lsc.store.2d.tgm.surf.i8(i8 1, i64 %1, i8 0)",
    );
}

#[test]
fn anything_but_the_low_half_of_a_pointer_is_an_error() {
    for (old, new) in [
        ("i32 %low)", "i32 %n)"),
        ("i32 1, i32 2, i16 %at", "i32 2, i32 2, i16 %at"),
        ("i16 %at, i32 0", "i16 4, i32 0"),
        ("bitcast <4 x i64> %states", "bitcast <8 x float> %floats"),
        ("(<8 x i32> %halves", "(<8 x i32> undef"),
    ] {
        let error = promote(&SOURCE.replace(old, new), wide()).unwrap_err();
        assert!(matches!(error, Error::Call { .. }), "{error}");
        assert_has(
            &error.to_string(),
            "low half of a 64-bit state pointer as operand 1",
        );
    }
}

#[test]
fn the_mode_needs_both_the_processor_and_the_feature() {
    let passes = fusion_core::passes();
    let pass = passes
        .iter()
        .find(|pass| pass.name() == "genx-bindless")
        .unwrap();
    for (cpu, features, expected) in [
        ("Xe3P", "+efficient_64b_enabled", true),
        ("Xe3PLPG", "+other,+efficient_64b_enabled,-more", true),
        ("Xe2", "+efficient_64b_enabled", false),
        ("Xe3P", "", false),
        (
            "Xe3P",
            "+efficient_64b_enabled,-efficient_64b_enabled",
            false,
        ),
    ] {
        let context = Context::new();
        let module = Module::parse(&context, "test", SOURCE.as_bytes()).unwrap();
        let mut options = PassOptions::default();
        options.set("mcpu", cpu);
        options.set("mattr", features);
        let output = pass.run(&module, &options).unwrap();
        assert_eq!(module.to_string().contains(".surf"), expected);
        assert_eq!(output.warnings.is_empty(), expected);
    }
}
