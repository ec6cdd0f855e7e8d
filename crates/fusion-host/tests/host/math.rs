//! The accuracy of the functions that are compiled inline.

use fusion_plan::BufferId;
use fusion_runtime::Session;

use crate::common::*;

type Reference = fn(f64, f64) -> f64;

const FUNCTIONS: [(&str, Reference); 15] = [
    ("exp(x)", |x, _| x.exp()),
    ("exp2(x)", |x, _| x.exp2()),
    ("exp10(x)", |x, _| 10f64.powf(x)),
    ("expm1(x)", |x, _| x.exp_m1()),
    ("log(x)", |x, _| x.ln()),
    ("log2(x)", |x, _| x.log2()),
    ("log10(x)", |x, _| x.log10()),
    ("log1p(x)", |x, _| x.ln_1p()),
    ("pow(x, y)", f64::powf),
    ("sin(x)", |x, _| x.sin()),
    ("cos(x)", |x, _| x.cos()),
    ("tan(x)", |x, _| x.tan()),
    ("sinh(x)", |x, _| x.sinh()),
    ("cosh(x)", |x, _| x.cosh()),
    ("tanh(x)", |x, _| x.tanh()),
];

/// Every pair of special values, then all magnitudes, then everyday ones.
fn inputs() -> Vec<[f32; 2]> {
    let positive = [
        0.0,
        1e-45,
        0.5,
        1.0,
        2.0,
        3.0,
        std::f32::consts::PI,
        88.7,
        104.0,
        f32::MAX,
        f32::INFINITY,
        f32::NAN,
    ];
    let special = || positive.into_iter().flat_map(|x| [x, -x]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut inputs: Vec<_> = special()
        .flat_map(|x| special().map(move |y| [x, y]))
        .collect();
    inputs.extend((0..1500).map(|_| [f32::from_bits(random.u32(..)), random.f32() * 2.0 - 1.0]));
    inputs.extend((0..1501).map(|_| [random.f32() * 20.0 - 10.0, random.f32() * 60.0 - 30.0]));
    inputs
}

#[test]
fn results_are_within_one_unit_and_the_same_when_vectorized() {
    let (inputs, count) = (inputs(), inputs().len());
    let stores: String = (0..)
        .zip(FUNCTIONS)
        .map(|(row, (call, _))| format!("out[{row} * {count} + i] = {call};"))
        .collect();
    let code = format!(
        "kernel void k(global float *out, global float *in) {{ size_t i = get_global_id(0); float x = in[2 * i], y = in[2 * i + 1]; {stores} }}"
    );
    let plan = plan(
        &opencl(SPIRV, &code),
        &format!(
            "buffers = {{ in = {{ type = 'f32', shape = [{count}, 2] }}, out = {{ type = 'f32', shape = [{count}, 15] }} }}
             launch = [{{ kernel = 'k', global = {count}, args = ['out', 'in'] }}]"
        ),
    );
    let [fast, checked] = MODES.map(|mode| {
        let mut loaded = Loaded::new(&fusion_host::Host::new(mode), &plan).unwrap();
        let bytes: Vec<_> = inputs
            .as_flattened()
            .iter()
            .flat_map(|x| x.to_le_bytes())
            .collect();
        loaded.session.write(BufferId(0), &bytes).unwrap();
        loaded.session.run().unwrap();
        loaded.floats("out")
    });
    for (index, (fast, checked)) in fast.into_iter().zip(checked).enumerate() {
        let ((call, reference), [x, y]) = (FUNCTIONS[index / count], inputs[index % count]);
        let (got, wanted) = (fast as f32, reference(x.into(), y.into()) as f32);
        if wanted.is_nan() {
            assert!(fast.is_nan() && checked.is_nan(), "{call} at {x:e}, {y:e}");
        } else {
            assert_eq!(fast.to_bits(), checked.to_bits(), "{call} at {x:e}, {y:e}");
            assert!(
                got.to_bits().abs_diff(wanted.to_bits()) <= 1,
                "{call} at {x:e}, {y:e} is {got:e}, not {wanted:e}"
            );
        }
    }
}
