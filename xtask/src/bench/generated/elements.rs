//! Motifs in which each element is worked out on its own.

use fusion_plan::ElementType::{F16, F32, F64, I16, U8};
use fusion_plan::{Number, Step};

use super::cover::Grid;
use super::draft::Draft;
use super::draft::Parameter::{Float, In, Out};

/// Formulas of `u`, `v` and the weight `a`, for floats and their vectors.
const LIGHT: [&str; 4] = [
    "a * u + 0.125f",
    "a * u + (1.0f - a) * v",
    "fmax(u - 0.125f, a * 0.25f)",
    "u * v * a + 0.125f",
];
const HEAVY: [&str; 5] = [
    "1.0f / (1.0f + exp(-a * u))",
    "(u + a) / (v + 1.0f + a)",
    "sqrt(u * u + v * v + a) * 0.5f",
    "tanh(u + a) * log(1.5f + v)",
    "0.5f + 0.4f * sin(u + a) * cos(u)",
];

pub fn light(draft: &mut Draft) {
    for _ in 0..draft.random.u8(1..4) {
        map(draft, "light", &LIGHT);
    }
}

pub fn heavy(draft: &mut Draft) {
    map(draft, "heavy", &HEAVY);
}

fn map(draft: &mut Draft, name: &str, formulas: &[&str]) {
    let formula = draft.pick(formulas);
    let (is_in_place, x) = (draft.one_in(5), draft.current);
    let y = if is_in_place { x } else { draft.matrix() };
    let mut parameters = vec![Out("y", y), In("x", x), Float("a", draft.weight())];
    let mut loads = vec![("u", "x")];
    if formula.contains('v') {
        parameters.push(In("w", draft.other_matrix()));
        loads.push(("v", "w"));
    }
    let name = format!("{name}{}", if is_in_place { " in place" } else { "" });
    let lanes = draft.pick(&[2, 4, 4, 8]);
    if draft.one_in(6) && draft.elements().is_multiple_of(lanes) {
        let ty = format!("float{lanes}");
        let load = |(to, from)| format!("{ty} {to} = ((global const {ty} *){from})[i];\n");
        let loads: String = loads.into_iter().map(load).collect();
        let body =
            format!("size_t i = get_global_id(0);\n{loads}((global {ty} *)y)[i] = {formula};");
        let grid = Grid::free([draft.elements() / lanes]);
        draft.launch(&format!("{name} on {ty}"), parameters, grid, &body);
    } else {
        let load = |(to, from)| format!("float {to} = {from}[i];\n");
        let loads: String = loads.into_iter().map(load).collect();
        draft.each(&name, parameters, &format!("{loads}y[i] = {formula};"));
    }
    draft.advance(y);
}

/// Converts to elements of another width, and back.
pub fn widths(draft: &mut Draft) {
    let (ty, there, back) = draft.pick(&[
        (
            U8,
            "y[i] = convert_uchar_sat(x[i] * 255.0f);",
            "x[i] / 255.0f",
        ),
        (I16, "y[i] = (short)(x[i] * 4096.0f);", "x[i] * 0x1p-12f"),
        (
            F16,
            "vstore_half(x[i] + 0.01f, i, y);",
            "0.9f * vload_half(i, x)",
        ),
        (F64, "y[i] = x[i] * 0.9 + 0.05;", "x[i] * x[i]"),
    ]);
    let (between, y) = (draft.output(ty, draft.elements()), draft.matrix());
    let parameters = vec![Out("y", between), In("x", draft.current)];
    draft.each(&format!("to {ty}"), parameters, there);
    let parameters = vec![Out("y", y), In("x", between)];
    draft.each("to f32", parameters, &format!("y[i] = {back};"));
    draft.advance(y);
}

/// Combines with a row or a column, which a small launch may have to compute first.
pub fn broadcast(draft: &mut Draft) {
    let (name, length, index) = draft.pick(&[
        ("row broadcast", draft.columns, "c"),
        ("column broadcast", draft.rows, "r"),
    ]);
    let mut vector = draft.input(F32, length);
    if draft.random.bool() {
        let computed = draft.output(F32, length);
        let parameters = vec![Out("y", computed), In("x", vector)];
        let body = "size_t i = get_global_id(0);\ny[i] = exp(-x[i]) * rsqrt(1.0f + x[i]);";
        draft.launch("heavy vector", parameters, Grid::free([length]), body);
        vector = computed;
    }
    let y = draft.matrix();
    let parameters = vec![Out("y", y), In("x", draft.current), In("w", vector)];
    let statement = format!("y[i] = 0.5f * (x[i] + w[{index}]);");
    draft.each(name, parameters, &statement);
    draft.advance(y);
}

/// One item computes a factor for all.
pub fn scalar(draft: &mut Draft) {
    let (terms, factor) = (draft.input(F32, 2), draft.output(F32, 1));
    let parameters = vec![Out("y", factor), In("x", terms)];
    let body = "*y = pow(x[0] + 1.0f, -x[1]);";
    draft.launch("scalar", parameters, Grid::free([1]), body);
    let y = draft.matrix();
    let parameters = vec![Out("y", y), In("x", draft.current), In("w", factor)];
    draft.each("scale", parameters, "y[i] = x[i] * *w;");
    draft.advance(y);
}

/// Updates only the first rows.
pub fn part(draft: &mut Draft) {
    let rows = draft.rows / draft.pick(&[2, 3, 50]) + 1;
    let parameters = vec![Out("y", draft.current)];
    let statement = "y[i] = 0.5f * y[i] + 0.25f;";
    draft.each_of([rows, draft.columns], "first rows", parameters, statement);
}

/// Launches that have nothing to do with the matrix, and are mostly much smaller.
pub fn bystanders(draft: &mut Draft) {
    for _ in 0..draft.random.u8(1..4) {
        let items = draft.pick(&[1, 100, 4096, 65536, 500_000]);
        let (x, y) = (draft.input(F32, items), draft.output(F32, items));
        draft.keep(y);
        let (name, statement) = draft.pick(&[
            ("light", "y[i] = 2.0f * x[i];"),
            ("heavy", "y[i] = exp(x[i]) / (1.0f + x[i]);"),
            (
                "looping",
                "float u = x[i];\nfor (int k = 0; k < 40; k++) u = 0.5f * u * u + 0.25f;\ny[i] = u;",
            ),
        ]);
        let name = format!("{name} bystander of {items}");
        let body = format!("size_t i = get_global_id(0);\n{statement}");
        let parameters = vec![Out("y", y), In("x", x)];
        draft.launch(&name, parameters, Grid::free([items]), &body);
    }
}

/// Adds the matrix to one that was filled or copied.
pub fn accumulate(draft: &mut Draft) {
    let y = draft.matrix();
    let (name, step) = if draft.random.bool() {
        let value = Number::Float(0.125);
        ("fill", Step::Fill { buffer: y, value })
    } else {
        let from = draft.other_matrix();
        ("copy", Step::Copy { from, to: y })
    };
    draft.plan.add_step(step);
    draft.shape.push(name.into());
    let parameters = vec![Out("y", y), In("x", draft.current)];
    draft.each("accumulate", parameters, "y[i] = 0.5f * (y[i] + x[i]);");
    draft.advance(y);
}
