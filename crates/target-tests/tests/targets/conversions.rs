//! OpenCL C's conversions, against values that are worked out here.

use crate::pipeline::{ALL, Job, SPIRV};

/// Runs each expression of `long a` on each input, on every target and on the driver.
fn check(inputs: &[i64], cases: &[(String, Vec<i64>)]) {
    let count = inputs.len();
    let mut source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global long *w) { w += get_global_id(0); long a = *w; ushort h[2];"
        .to_owned();
    for (expression, _) in cases {
        source += &format!("*(w += {count}) = {expression};\n");
    }
    source.push('}');
    let mut words: Vec<_> = (inputs.iter())
        .flat_map(|&it| [it as u32, (it >> 32) as u32])
        .collect();
    words.resize(2 * count * (cases.len() + 1), 0);
    let sizes = (&[count as u64][..], &[1][..]);
    let on_host = ALL.map(|target| {
        (
            target.name(),
            Job::opencl(target, &source).run_on_host(sizes, &words),
        )
    });
    let on_driver = (
        "the driver",
        Job::opencl(SPIRV, &source).run_on_opencl(sizes, &words),
    );
    for (place, words) in on_host.into_iter().chain([on_driver]) {
        let got: Vec<_> = (words.as_chunks().0.iter())
            .map(|&[low, high]| i64::from(low) | i64::from(high) << 32)
            .collect();
        for ((expression, expected), got) in cases.iter().zip(got.chunks(count).skip(1)) {
            assert_eq!(got, expected, "{expression} on {place}");
        }
    }
}

#[test]
fn integers_saturate_between_any_two_types() {
    let inputs = [
        0,
        100,
        -168,
        200,
        40_000,
        -40_000,
        3 << 30,
        -3 << 30,
        i64::MAX,
        i64::MIN,
    ];
    let types = [("char", 8), ("short", 16), ("int", 32), ("long", 64)].map(|(name, bits)| {
        let half = 1i128 << (bits - 1);
        [
            (name.to_owned(), -half, half - 1),
            (format!("u{name}"), 0, 2 * half - 1),
        ]
    });
    let mut cases = Vec::new();
    for (from, least, most) in types.as_flattened() {
        for (to, low, high) in types.as_flattened() {
            let wrapped =
                inputs.map(|it| (i128::from(it) - least).rem_euclid(most - least + 1) + least);
            let expected = wrapped.map(|it| it.clamp(*low, *high) as i64).to_vec();
            cases.push((format!("convert_{to}_sat(({from})a)"), expected.clone()));
            cases.push((format!("convert_{to}2_sat_rtz(({from}2)(a)).y"), expected));
        }
    }
    check(&inputs, &cases);
}

#[test]
fn halves_round_in_each_direction() {
    // Each float, and the halves below and above it.
    const ROWS: [(f32, i64, i64); 9] = [
        (1.0, 0x3c00, 0x3c00),
        (1.0001, 0x3c00, 0x3c01),
        (1.9999, 0x3fff, 0x4000),
        (-1.0009, 0xbc01, 0xbc00),
        (1e-10, 0, 1),
        (-1e-10, 0x8001, 0x8000),
        (1e10, 0x7bff, 0x7c00),
        (-65505.0, 0xfc00, 0xfbff),
        (f32::INFINITY, 0x7c00, 0x7c00),
    ];
    let modes = [
        ("rtn", ROWS.map(|row| row.1)),
        ("rtp", ROWS.map(|row| row.2)),
        ("rtz", ROWS.map(|row| row.1.min(row.2))),
    ];
    let mut cases = Vec::new();
    for (mode, expected) in modes {
        let spellings = [
            format!("as_ushort(convert_half_{mode}(as_float((int)a)))"),
            format!("(vstore_half_{mode}(as_float((int)a), 1, (half *)h), h[1])"),
            format!("(vstore_half2_{mode}((double2)(as_float((int)a)), 0, (half *)h), h[1])"),
        ];
        cases.extend(spellings.map(|it| (it, expected.to_vec())));
    }
    check(&ROWS.map(|row| row.0.to_bits().into()), &cases);

    let cases = [
        (
            "as_ushort(convert_half_rtp(a))",
            [0x6801, 0xe800, 0x7c00, 0x67fe],
        ),
        (
            "as_ushort(convert_half_rtz(a))",
            [0x6800, 0xe800, 0x7bff, 0x67fe],
        ),
        ("isnormal(as_half((short)a))", [1, 1, 0, 1]),
        ("isnormal(as_half2((int)a)).y", [0, 0, 0, 0]),
        ("isnormal(as_half2((int)a)).x", [-1, -1, 0, -1]),
    ];
    check(
        &[2049, -2049, 1 << 40, 2046],
        &cases.map(|(text, expected)| (text.to_owned(), expected.to_vec())),
    );
}

#[test]
fn an_unused_lane_does_not_spoil_its_neighbours() {
    let choice =
        "(ushort3)(a, a >> 16, a) < (ushort3)(a, a >> 32, 0) ? (ushort3)(a) : (ushort3)(5)";
    let case = (format!("convert_uchar3({choice}).s1"), vec![5, 7]);
    check(&[9, 7 | 1 << 32], &[case]);
}
