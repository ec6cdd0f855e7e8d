use std::path::Path;

use fusion_plan::{ElementType, Init, Number, Plan, Source, SourceKind, Step, Value};
use proptest::prelude::*;

use crate::{EVERYTHING, normal, parse};

#[test]
fn the_written_form_is_plain_and_reads_back() {
    let written = normal(EVERYTHING);
    assert_eq!(written, include_str!("everything.normal.toml"));
    assert_eq!(normal(&written), written);
}

#[test]
fn lists_and_sections_are_there_even_when_empty() {
    let mut plan = Plan::default();
    plan.target = Some("nvptx".into());
    plan.sources
        .push(Source::from_memory("fused", SourceKind::Ptx, &b""[..]));
    let written = plan.to_toml(Path::new("out")).unwrap();
    assert_eq!(
        written,
        "version = 1\ntarget = \"nvptx\"\nsources = [\"fused.ptx\"]\nlaunch = []\n\n[buffers]\n"
    );
    assert_eq!(normal(&written), written);
}

#[test]
fn sources_with_one_stem_stay_apart() {
    let written = normal(
        "sources = ['a/k.cl', 'b/k.cl']\nlaunch = [{ kernel = 'k', global = 1, source = 'b/k.cl' }]",
    );
    let plan = parse(&written, &[]).unwrap();
    assert_eq!(
        plan.launches().next().unwrap().source,
        Some(fusion_plan::SourceId(1))
    );
}

#[test]
fn symbols_undefined_contents_and_set_scalars_read_back() {
    let text = "sources = 'k.cu'
        scalars = { alpha = 0.5, beta = 1 }
        buffers.g = { type = 'f32', shape = 4, init = 'Undefined', symbol = 'ops::gain', source = 'k' }
        launch = [{ external = 'dot', writes = ['beta', 'g'] }, { external = 'other' }]";
    let plan = parse(text, &[]).unwrap();
    assert_eq!(parse(&normal(text), &[]).unwrap(), plan);
    assert_eq!(plan.buffers[0].init, Init::Undefined);
    assert_eq!(plan.buffers[0].initial_bytes().unwrap(), [0; 16]);
    assert!(plan.scalars_set_by("dot").eq(plan.scalar_named("beta")));
    assert_eq!(plan.scalars_set_by("other").count(), 0);

    let with_constant = parse(&format!("constants.Undefined = 7\n{text}"), &[]).unwrap();
    assert_eq!(
        with_constant.buffers[0].init,
        Init::Constant(Number::Int(7))
    );
    let fixed = parse(&text.replace("scalars", "constants"), &[]).unwrap_err();
    assert_eq!(fixed.message(), "the constant `beta` is fixed when fusing");
}

proptest! {
    #[test]
    fn numbers_keep_their_bits(
        ty in prop::sample::select(&ElementType::ALL[..]),
        bits in prop_oneof![any::<u64>(), prop::num::f64::ANY.prop_map(f64::to_bits)],
    ) {
        let number = Number::from_bits(bits, ty);
        let mut plan = Plan::default();
        plan.add_scalar("s", Value { number, ty: Some(ty) });
        let written = plan.to_toml(Path::new("")).unwrap();
        let read = parse(&written, &[]).unwrap().scalars[0].value.number;
        if number.to_f64().is_nan() {
            prop_assert!(read.to_f64().is_nan());
            prop_assert_eq!(read.to_f64().is_sign_negative(), number.to_f64().is_sign_negative());
        } else {
            prop_assert_eq!(read.to_bits(ty), Some(bits & u64::MAX >> (64 - 8 * ty.size())));
        }
    }

    #[test]
    fn names_stay_text(name in "[ \"'#=.,\\[\\]{}é1a-]{1,8}", external in "(?s).{0,8}") {
        let mut plan = parse("buffers.x = { type = 'u8', shape = 1 }", &[]).unwrap();
        plan.buffers[0].name = name;
        let buffers = vec![fusion_plan::BufferId(0)];
        plan.steps.push(Step::External { name: external, reads: buffers.clone(), writes: buffers });
        prop_assert_eq!(parse(&plan.to_toml(Path::new("")).unwrap(), &[]).unwrap(), plan);
    }
}
