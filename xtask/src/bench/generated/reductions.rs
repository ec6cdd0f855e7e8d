//! Motifs that sum up the matrix, and most often scale it by what they find.

use fusion_plan::BufferId;
use fusion_plan::ElementType::F32;

use super::cover::{Cover, Grid};
use super::draft::Draft;
use super::draft::Parameter::{In, Int, Out};

/// Adds up the `sum` of each item in a group of at most 256.
const TREE: &str = "local float sums[256];
int lane = get_local_id(0);
sums[lane] = sum;
for (int width = get_local_size(0) / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < width) sums[lane] += sums[lane + width];
}
if (lane == 0) y[get_group_id(0)] = sums[0];";

const PER_ITEM: &str = "y[get_global_id(0)] = sum;";

pub fn lines(draft: &mut Draft) {
    let group = draft.pick(&[32, 64, 256]);
    let (rows, columns) = (draft.rows, draft.columns);
    match draft.random.u8(..3) {
        0 => {
            let sums = partial_sums(draft, "row sums", Cover::Rows, rows, PER_ITEM);
            normalize(draft, sums, "w[r] / cols");
        }
        1 => {
            let name = format!("row sums by {group}");
            let sums = partial_sums(draft, &name, Cover::RowGroups(group), rows, TREE);
            normalize(draft, sums, "w[r] / cols");
        }
        _ => {
            let body = format!(
                "float sum = 0.0f;\n\
                 for (int r = 0; r < rows; r++) sum += x[r * cols + get_global_id(0)];\n{PER_ITEM}"
            );
            let sums = draft.output(F32, columns);
            let parameters = vec![Out("y", sums), In("x", draft.current)];
            draft.launch("column sums", parameters, Grid::free([columns]), &body);
            normalize(draft, sums, "w[c] / rows");
        }
    }
}

/// Sums of parts, and then one item's or one group's sum of those.
pub fn total(draft: &mut Draft) {
    let blocks = draft.elements().div_ceil(256);
    let (cover, count, ending) = draft.pick(&[
        (Cover::FlatGroups(256), blocks, TREE),
        (Cover::Strided(64), 64, TREE),
        (Cover::Strided(8), 8 * 256, PER_ITEM),
        (Cover::Chunks(2), 2, PER_ITEM),
        (Cover::Chunks(64), 64, PER_ITEM),
    ]);
    let name = match cover {
        Cover::Chunks(items) => format!("sums of {items} chunks"),
        Cover::Strided(groups) => format!("grid-stride sums by {groups} groups"),
        _ => "group sums".to_owned(),
    };
    let parts = partial_sums(draft, &name, cover, count, ending);
    let (name, items, ending) = draft.pick(&[("serial total", 1, PER_ITEM), ("total", 256, TREE)]);
    let body = format!(
        "float sum = 0.0f;\n\
         for (int i = get_local_id(0); i < count; i += get_local_size(0)) sum += x[i];\n{ending}"
    );
    let total = draft.output(F32, 1);
    let parameters = vec![Out("y", total), In("x", parts), Int("count", count)];
    draft.launch(name, parameters, Grid::grouped([items], [items]), &body);
    normalize(draft, total, "*w / (rows * cols)");
}

fn partial_sums(draft: &mut Draft, name: &str, cover: Cover, count: u64, ending: &str) -> BufferId {
    let statement = draft.pick(&["sum += x[i];", "sum += x[i] * x[i];"]);
    let (grid, body) = cover.code([draft.rows, draft.columns], statement);
    let body = format!("float sum = 0.0f;\n{body}\n{ending}");
    let sums = draft.output(F32, count);
    let parameters = vec![Out("y", sums), In("x", draft.current)];
    draft.launch(name, parameters, grid, &body);
    sums
}

/// Scales each element by its `mean`, or else keeps the sums as a result.
fn normalize(draft: &mut Draft, sums: BufferId, mean: &str) {
    if draft.one_in(3) {
        return draft.keep(sums);
    }
    let y = draft.matrix();
    let parameters = vec![Out("y", y), In("x", draft.current), In("w", sums)];
    let statement = format!("y[i] = x[i] / (1.0f + {mean});");
    draft.each("normalize", parameters, &statement);
    draft.advance(y);
}
