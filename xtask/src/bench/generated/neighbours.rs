//! Motifs in which an element needs others: stencils, sweeps, transposes, gathers and products.

use fusion_plan::ElementType::{F32, I32};
use fusion_plan::{Init, Number, Step};

use super::cover::Grid;
use super::draft::Draft;
use super::draft::Parameter::{In, Int, Out};

const GUARDED: &str = "if (r > 0 && r < rows - 1 && c > 0 && c < cols - 1)
    y[i] = 0.2f * (x[i] + x[i - 1] + x[i + 1] + x[i - cols] + x[i + cols]);
else
    y[i] = x[i];";

const STENCILS: [(&str, &str); 5] = [
    ("guarded stencil", GUARDED),
    (
        "interior stencil",
        "if (c > 0 && c < cols - 1) y[i] = 0.5f * (x[i - 1] + x[i + 1]);",
    ),
    (
        "clamped row stencil",
        "y[i] = 0.5f * x[i] + 0.25f * (x[r * cols + max(c - 1, 0)] + x[r * cols + min(c + 1, cols - 1)]);",
    ),
    (
        "clamped column stencil",
        "y[i] = 0.5f * x[i] + 0.25f * (x[max(r - 1, 0) * cols + c] + x[min(r + 1, rows - 1) * cols + c]);",
    ),
    (
        "clamped box stencil",
        "float sum = 0.0f;
for (int dr = -1; dr <= 1; dr++)
    for (int dc = -1; dc <= 1; dc++)
        sum += x[clamp(r + dr, 0, rows - 1) * cols + clamp(c + dc, 0, cols - 1)];
y[i] = sum / 9.0f;",
    ),
];

/// One launch from the matrix to a new one.
fn apply(draft: &mut Draft, (name, statement): (&str, &str)) {
    let y = draft.matrix();
    draft.each(name, vec![Out("y", y), In("x", draft.current)], statement);
    draft.advance(y);
}

pub fn stencil(draft: &mut Draft) {
    for _ in 0..draft.random.u8(1..3) {
        let stencil = draft.pick(&STENCILS);
        apply(draft, stencil);
    }
}

/// A stencil over rows with a halo of 2, which needs no guard.
pub fn padded_stencil(draft: &mut Draft) {
    const PLACE: &str = "int pitch = cols + 4, p = (r + 2) * pitch + c + 2;";
    let padded = draft.output(F32, (draft.rows + 4) * (draft.columns + 4));
    let formula = draft.pick(&["0.9f * x[i]", "x[i] / (1.0f + x[i])", "exp(-x[i])"]);
    let parameters = vec![Out("y", padded), In("x", draft.current)];
    draft.each("pad", parameters, &format!("{PLACE}\ny[p] = {formula};"));
    let formula = draft.pick(&[
        "0.5f * (x[p] + x[p + 1])",
        "0.5f * (x[p] + x[p + pitch])",
        "0.25f * (x[p - 1] + x[p + 1] + x[p - pitch] + x[p + pitch])",
    ]);
    let y = draft.matrix();
    let (parameters, statement) = (
        vec![Out("y", y), In("x", padded)],
        format!("{PLACE}\ny[i] = {formula};"),
    );
    draft.each("padded stencil", parameters, &statement);
    draft.advance(y);
}

/// A loop of a stencil and a copy back.
pub fn relaxation(draft: &mut Draft) {
    let (start, x, y) = (draft.plan.steps.len(), draft.current, draft.matrix());
    draft.each("relaxation", vec![Out("y", y), In("x", x)], GUARDED);
    draft.plan.add_step(Step::Copy { from: y, to: x });
    let body = draft.plan.steps.split_off(start);
    draft.plan.add_step(Step::Repeat { count: 2, body });
}

/// A recurrence: along each row in a loop, or down the columns with a launch for each band of rows.
pub fn sweep(draft: &mut Draft) {
    const BANDS: u64 = 12;
    let y = draft.current;
    if draft.random.bool() {
        let body = "int r = get_global_id(0);
if (r < rows)
    for (int i = r * cols + 1; i < (r + 1) * cols; i++) y[i] = 0.5f * y[i] + 0.4f * y[i - 1] + 0.1f;";
        let grid = Grid::grouped([draft.rows], [64]);
        return draft.launch("row sweep", vec![Out("y", y)], grid, body);
    }
    let size = draft.elements() / BANDS;
    let body = "int i = band * size + get_global_id(0);
y[i] = 0.5f * y[i] + 0.4f * y[i - size] + 0.1f;";
    for band in 1..BANDS {
        let parameters = vec![Out("y", y), Int("band", band), Int("size", size)];
        draft.launch("sweep by bands", parameters, Grid::free([size]), body);
    }
}

pub fn transpose(draft: &mut Draft) {
    const TILED: &str = "local float tile[16][17];
int lx = get_local_id(0), ly = get_local_id(1), c = get_group_id(0) * 16, r = get_group_id(1) * 16;
if (r + ly < rows && c + lx < cols) tile[ly][lx] = x[(r + ly) * cols + c + lx];
barrier(CLK_LOCAL_MEM_FENCE);
if (c + ly < cols && r + lx < rows) y[(c + ly) * rows + r + lx] = tile[lx][ly];";
    let (rows, columns) = (draft.rows, draft.columns);
    match draft.random.u8(..3) {
        0 => apply(draft, ("transposing store", "y[c * rows + r] = x[i];")),
        1 => {
            (draft.rows, draft.columns) = (columns, rows);
            apply(draft, ("transposing load", "y[i] = x[c * rows + r];"));
        }
        _ => {
            let y = draft.matrix();
            let parameters = vec![Out("y", y), In("x", draft.current)];
            let grid = Grid::grouped([columns, rows], [16, 16]);
            draft.launch("tiled transpose", parameters, grid, TILED);
            draft.advance(y);
        }
    }
    (draft.rows, draft.columns) = (columns, rows);
}

pub fn gather(draft: &mut Draft) {
    let (elements, rows) = (draft.elements(), draft.rows);
    let (name, count, place) = match draft.random.u8(..4) {
        0 => return apply(draft, ("mirror", "y[i] = x[r * cols + cols - 1 - c];")),
        1 => return apply(draft, ("upsample", "y[i] = x[r / 2 * cols + c / 2];")),
        2 => ("gather", elements, "at[i]"),
        _ => ("gather of rows", rows, "at[r] * cols + c"),
    };
    let (indices, y) = (draft.input(I32, count), draft.matrix());
    let range = (Number::Int(0), Number::Int(count.into()));
    draft.plan.buffers[indices.0].init = Init::Random(Some(range));
    let parameters = vec![Out("y", y), In("x", draft.current), In("at", indices)];
    draft.each(name, parameters, &format!("y[i] = x[{place}];"));
    draft.advance(y);
}

/// Takes the elements as rows of 16, and multiplies those by a square matrix.
pub fn product(draft: &mut Draft) {
    const IN_REGISTERS: &str = "int c = get_global_id(0) * 4, r = get_global_id(1) * 4;
float sums[4][4] = {{0.0f}};
for (int k = 0; k < 16; k++)
    for (int m = 0; m < 4; m++)
        for (int n = 0; n < 4; n++) sums[m][n] += x[(r + m) * 16 + k] * w[k * 16 + c + n];
for (int m = 0; m < 4; m++)
    for (int n = 0; n < 4; n++) y[(r + m) * 16 + c + n] = sums[m][n] / 16.0f;";
    const IN_LOCAL_MEMORY: &str = "local float xs[16][16], ws[16][16];
int c = get_local_id(0), r = get_local_id(1), i = get_global_id(1) * 16 + c;
xs[r][c] = x[i];
ws[r][c] = w[r * 16 + c];
barrier(CLK_LOCAL_MEM_FENCE);
float sum = 0.0f;
for (int k = 0; k < 16; k++) sum += xs[r][k] * ws[k][c];
y[i] = sum / 16.0f;";
    let elements = draft.elements();
    let (name, grid, body) = if elements.is_multiple_of(256) && draft.one_in(3) {
        let grid = Grid::grouped([16, elements / 16], [16, 16]);
        ("local tiles", grid, IN_LOCAL_MEMORY)
    } else {
        // The last elements of a ragged matrix stay zero.
        (
            "register tiles",
            Grid::free([4, elements / 64]),
            IN_REGISTERS,
        )
    };
    let (weights, y) = (draft.input(F32, 256), draft.matrix());
    let parameters = vec![Out("y", y), In("x", draft.current), In("w", weights)];
    draft.launch(name, parameters, grid, body);
    draft.advance(y);
}
