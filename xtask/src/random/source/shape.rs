//! How a kernel gets from the values of its formula to what it stores.
//!
//! A shape is the body of a kernel, and the same again in Rust. A new one is a new row here.

use super::known::Value;

/// The group size of the shapes that have groups.
pub const GROUP: usize = 8;

#[derive(Debug)]
pub struct Shape {
    pub name: &'static str,
    /// Sets `result`. It may use the id `i`, the number of items `n`, the type `$T`, the formula at
    /// any index `$value(j)`, and an operation on two results `$join(a, b)`.
    pub body: &'static str,
    pub has_groups: bool,
    /// Whether an item reads the inputs at its own index only.
    pub is_elementwise: bool,
    pub result: fn(&Item) -> Value,
}

/// What a body can use, for one lane of one work-item.
pub struct Item<'a> {
    pub i: usize,
    pub n: usize,
    pub value: &'a dyn Fn(usize) -> Value,
    pub join: &'a dyn Fn(Value, Value) -> Value,
}

pub static SHAPES: [Shape; 6] = [
    Shape {
        name: "map",
        body: "result = $value(i);",
        has_groups: false,
        is_elementwise: true,
        result: |item| (item.value)(item.i),
    },
    Shape {
        name: "stencil",
        body: "result = $join($value(max(i - 1, 0)), $value(min(i + 1, n - 1)));",
        has_groups: false,
        is_elementwise: false,
        result: |Item { i, n, value, join }| {
            join(value(i.saturating_sub(1)), value((i + 1).min(n - 1)))
        },
    },
    Shape {
        name: "loop",
        body: "result = $value(i);
  for (int j = i & ~3; j < i; j++)
    result = $join(result, $value(j));",
        has_groups: false,
        is_elementwise: false,
        result: |&Item { i, value, join, .. }| (i & !3..i).map(value).fold(value(i), join),
    },
    Shape {
        name: "mirror",
        body: "int l = get_local_id(0), size = get_local_size(0);
  result = $value(get_group_id(0) * size + size - 1 - l);",
        has_groups: true,
        is_elementwise: false,
        result: |item| (item.value)(item.i ^ (GROUP - 1)),
    },
    Shape {
        name: "tile",
        body: "local $T tile[$GROUP];
  int l = get_local_id(0);
  tile[l] = $value(i);
  barrier(CLK_LOCAL_MEM_FENCE);
  result = $join(tile[l], tile[l ^ 1]);",
        has_groups: true,
        is_elementwise: true,
        result: |&Item { i, value, join, .. }| join(value(i), value(i ^ 1)),
    },
    Shape {
        name: "reduction",
        body: "local $T tile[$GROUP];
  int l = get_local_id(0);
  tile[l] = $value(i);
  for (int step = $GROUP / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < step)
      tile[l] = $join(tile[l], tile[l + step]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  result = tile[0];",
        has_groups: true,
        is_elementwise: true,
        result: |item| tree(item, item.i / GROUP * GROUP, 1),
    },
];

/// What a tree reduction has at `first` after its round with this step.
fn tree(item: &Item, first: usize, step: usize) -> Value {
    match step {
        GROUP => (item.value)(first),
        _ => (item.join)(
            tree(item, first, 2 * step),
            tree(item, first + step, 2 * step),
        ),
    }
}
