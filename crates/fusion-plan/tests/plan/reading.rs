use std::path::Path;

use fusion_plan::{
    Arg, BufferId, Content, ElementType, Init, Number, Plan, SourceId, SourceKind, Step, Temporary,
    Value,
};

use crate::{EVERYTHING, normal, parse};

#[test]
fn the_model_holds_what_the_text_says() {
    let plan = parse(EVERYTHING, &[]).unwrap();
    let twin = &plan.sources[1];
    assert_eq!(twin.kind, SourceKind::Cuda);
    assert_eq!(twin.content, Content::File("/plans/lib/a.cu".into()));
    assert_eq!(twin.options, ["-DLANES=128", "-I/plans/include"]);
    assert_eq!(plan.scalars[1].value, Value::from(1001u32));
    assert!(matches!(&plan.buffers[2].temporary, Temporary::Parts(parts) if parts[0] == (8..24)));
    assert_eq!(plan.buffers[3].init, Init::File("/plans/data/w.npy".into()));
    assert_eq!(plan.entries().count(), 5);
    assert!(matches!(plan.steps[1], Step::Repeat { count: 4, .. }));

    let launches: Vec<_> = plan.launches().collect();
    assert_eq!(launches[0].source, Some(SourceId(1)));
    assert_eq!(launches[0].args[4], Arg::Value(u64::MAX.into()));
    assert_eq!(
        launches[1].args[0],
        Arg::Buffer {
            buffer: BufferId(2),
            offset: 8
        }
    );
    assert_eq!(launches[1].args[4], Arg::Bytes(vec![0x0a, 0xff]));
    let stated = &EVERYTHING[launches[0].span.clone().unwrap()];
    assert!(
        stated.starts_with("[[launch]]\nkernel") && stated.ends_with("1.5 }]"),
        "{stated}"
    );
}

#[test]
fn plans_as_people_save_them_mean_the_same() {
    let clean = normal(EVERYTHING);
    assert_eq!(normal(&format!("\u{feff}{EVERYTHING}")), clean);
    for (old, new) in [
        ("\n", "\r\n"),
        ("block = [256]", "block = 256"),
        ("shape = [\"n\"]", "shape = \"n\""),
        ("shape = [64]", "shape = [64.0]"),
        ("reads = [\"x\"]", "reads = \"x\""),
        ("\"f32\"", "\"F32\""),
        ("\"f32\"", "\"float\""),
        ("\"u8\"", "\"uint8_t\""),
        ("{ f16 =", "{ half ="),
        ("\"random\"", "\"Random\""),
        ("n = 1000", "n = 0x3_E8"),
        ("n = 1000", "n = '1000'"),
        ("lr = 0.001", "lr = '1e-3'"),
        ("source = \"twin\"", "source = \"lib/a.cu\""),
        ("{ fields = [\"step\", 2] }", "[\"step\", 2]"),
        ("0aFF", "0a ff"),
    ] {
        assert!(EVERYTHING.contains(old), "{old}");
        assert_eq!(normal(&EVERYTHING.replace(old, new)), clean, "{new}");
    }
}

#[test]
fn a_file_is_read_from_a_folder_with_spaces_and_accents() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("mes données");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("plan.toml"), EVERYTHING).unwrap();
    let plan = Plan::read(&folder.join("plan.toml"), &[]).unwrap();
    assert_eq!(plan.sources[0].content, Content::File(folder.join("a.cl")));
    assert_eq!(plan.to_toml(&folder).unwrap(), normal(EVERYTHING));
    assert!(
        plan.to_toml(Path::new("elsewhere"))
            .unwrap()
            .contains(folder.join("data/w.npy").to_str().unwrap())
    );
}

#[test]
fn expressions_follow_c() {
    for (expression, expected) in [
        ("1 + 2 * 3", 7),
        ("(1 + 2) * 3", 9),
        ("10 - 3 - 2", 5),
        ("100 / 10 / 5", 2),
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("2 * -n", -20),
        ("min(n, 3) + max(1, n, 4)", 13),
        ("ceil_div(n, 3)", 4),
        ("ceil_div(n, 5)", 2),
        ("ceil_div(-7, 2)", -3),
        ("round_up(n, 8)", 16),
        (" 0x10 + 1_000 ", 1016),
    ] {
        let plan = parse(
            &format!("constants.n = 10\nscalars.s = '{expression}'"),
            &[],
        )
        .unwrap();
        assert_eq!(
            plan.scalars[0].value.number,
            Number::Int(expected),
            "{expression}"
        );
    }
}

#[test]
fn overrides_reach_all_that_depends_on_them() {
    let plan = parse(
        EVERYTHING,
        &["n=8", "n = 1e4", "lr=1e-2", "step=2*n", "scale=3"],
    )
    .unwrap();
    assert_eq!(plan.buffers[1].shape, [2, 5000]);
    assert_eq!(plan.launches().next().unwrap().global, [10240, 2]);
    assert_eq!(plan.scalars[0].value, Number::Float(0.01).into());
    assert_eq!(plan.scalars[1].value, 20_000u32.into());
    assert_eq!(
        plan.buffers[0].init,
        Init::Random(Some((Number::Int(-1), Number::Int(3))))
    );
}

#[test]
fn numbers_are_rounded_once() {
    let bits = |number: Number, ty| number.to_bits(ty);
    assert_eq!(bits(Number::Int(1), ElementType::F32), Some(0x3f80_0000));
    assert_eq!(bits(Number::Int(-1), ElementType::I16), Some(0xffff));
    assert_eq!(bits(Number::Float(2.0), ElementType::U8), Some(2));
    // Each is just above a tie, which a first rounding to a wider type would land on.
    assert_eq!(
        bits(
            Number::Float(1.0 + 0.5f64.powi(11) + 0.5f64.powi(40)),
            ElementType::F16
        ),
        Some(0x3c01)
    );
    assert_eq!(
        bits(
            Number::Float(1.0 + 0.5f64.powi(8) + 0.5f64.powi(40)),
            ElementType::Bf16
        ),
        Some(0x3f81)
    );
    assert_eq!(
        bits(Number::Int((1 << 60) + (1 << 36) + 1), ElementType::F32),
        Some(0x5d80_0001)
    );
    assert_eq!(bits(Number::Float(1e5), ElementType::F16), None);
    assert_eq!(
        bits(Number::Float(f64::INFINITY), ElementType::F16),
        Some(0x7c00)
    );
    assert_eq!(bits(Number::Float(f64::NAN), ElementType::I32), None);
}
