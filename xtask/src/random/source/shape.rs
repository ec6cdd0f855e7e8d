//! How a kernel gets from the values of its formula to what it stores.
//!
//! A shape is the body of a kernel, and the same again in Rust. A new one is a new row here.

use super::known::Value;

/// The group size of the shapes that have groups.
pub const GROUP: usize = 8;

#[derive(Debug)]
pub struct Shape {
    pub name: &'static str,
    /// It may use `i`, which starts as the id, the number of elements `n`, the type `$T`, the formula
    /// at any index `$value(j)`, and an operation on two results `$join(a, b)`. `$store` stores
    /// `result` at `i`.
    pub body: &'static str,
    /// The size of its launch, given `n`, which is a multiple of 16.
    pub items: fn(usize) -> usize,
    /// Whether it stores element `i` of `n`.
    pub stores: fn(usize, usize) -> bool,
    pub has_groups: bool,
    /// Whether an item reads the inputs only where it stores.
    pub is_elementwise: bool,
    pub result: fn(&Item) -> Value,
}

/// What a body can use, for one lane of the element `i`.
pub struct Item<'a> {
    pub i: usize,
    pub n: usize,
    pub value: &'a dyn Fn(usize) -> Value,
    pub join: &'a dyn Fn(Value, Value) -> Value,
}

const MAP: Shape = Shape {
    name: "map",
    body: "result = $value(i);
  $store",
    items: |n| n,
    stores: |_, _| true,
    has_groups: false,
    is_elementwise: true,
    result: |item| (item.value)(item.i),
};

pub static SHAPES: [Shape; 20] = [
    MAP,
    Shape {
        name: "stencil",
        body: "result = $join($value(max(i - 1, 0)), $value(min(i + 1, n - 1)));
  $store",
        is_elementwise: false,
        result: |Item { i, n, value, join }| {
            join(value(i.saturating_sub(1)), value((i + 1).min(n - 1)))
        },
        ..MAP
    },
    Shape {
        name: "loop",
        body: "result = $value(i);
  for (int j = i & ~3; j < i; j++)
    result = $join(result, $value(j));
  $store",
        is_elementwise: false,
        result: |&Item { i, value, join, .. }| (i & !3..i).map(value).fold(value(i), join),
        ..MAP
    },
    Shape {
        name: "mirror",
        body: "int l = get_local_id(0), size = get_local_size(0);
  result = $value(get_group_id(0) * size + size - 1 - l);
  $store",
        has_groups: true,
        is_elementwise: false,
        result: |item| (item.value)(item.i ^ (GROUP - 1)),
        ..MAP
    },
    Shape {
        name: "tile",
        body: "local $T tile[$GROUP];
  int l = get_local_id(0);
  tile[l] = $value(i);
  barrier(CLK_LOCAL_MEM_FENCE);
  result = $join(tile[l], tile[l ^ 1]);
  $store",
        has_groups: true,
        result: |&Item { i, value, join, .. }| join(value(i), value(i ^ 1)),
        ..MAP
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
  result = tile[0];
  $store",
        has_groups: true,
        result: |item| tree(item, item.i / GROUP * GROUP, 1),
        ..MAP
    },
    Shape {
        name: "strided",
        body: "result = $value(i);
  for (int first = i; i < n; i += get_global_size(0)) {
    if (i != first)
      result = $join(result, $value(i));
    $store
  }",
        items: third,
        result: |item| scan(item, item.i % third(item.n), third(item.n)),
        ..MAP
    },
    Shape {
        name: "sum",
        body: "result = $value(i);
  for (int j = i + get_global_size(0); j < n; j += get_global_size(0))
    result = $join(result, $value(j));
  $store",
        items: third,
        stores: |i, n| i < third(n),
        is_elementwise: false,
        result: |item| fold(item, (item.i..item.n).step_by(third(item.n))),
        ..MAP
    },
    Shape {
        name: "short",
        body: "for (; i < n - 3; i += get_global_size(0)) {
    result = $value(n - 1 - i);
    $store
  }",
        items: third,
        stores: |i, n| i < n - 3,
        is_elementwise: false,
        result: |item| (item.value)(item.n - 1 - item.i),
        ..MAP
    },
    Shape {
        name: "chunk",
        body: "int first = i * 5, end = min(first + 5, n);
  for (i = first; i < end; i++) {
    result = i == first ? $value(i) : $join(result, $value(i));
    $store
  }",
        items: |n| n.div_ceil(5),
        result: |item| scan(item, item.i / 5 * 5, 1),
        ..MAP
    },
    Shape {
        name: "rounds",
        body: "for (; i < n; i += get_global_size(0)) {
    result = $value(i);
    $store
  }",
        items: |n| n / 4,
        ..MAP
    },
    Shape {
        name: "transpose",
        body: "local $T tile[$GROUP];
  int l = get_local_id(0), j = i ^ 1;
  tile[l] = $value(i);
  barrier(CLK_LOCAL_MEM_FENCE);
  result = tile[l ^ 1];
  i = j % 4 * (n / 4) + j / 4;
  $store",
        has_groups: true,
        is_elementwise: false,
        result: |&Item { i, n, value, .. }| value(i % (n / 4) * 4 + i / (n / 4)),
        ..MAP
    },
    Shape {
        name: "tiles",
        body: "local $T tile[2][$GROUP];
  int l = get_local_id(0), first = get_group_id(0) * 2 * $GROUP + l;
  for (int k = 0; k < 2; k++)
    tile[k][l] = $value(n - 1 - first - k * $GROUP);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int k = 0; k < 2; k++) {
    i = first + k * $GROUP;
    result = $join(tile[k][l], tile[1 - k][l ^ 1]);
    $store
  }",
        items: |n| n / 2,
        has_groups: true,
        is_elementwise: false,
        result: |&Item { i, n, value, join }| {
            join(value(n - 1 - i), value(n - 1 - (i ^ GROUP ^ 1)))
        },
        ..MAP
    },
    Shape {
        name: "rows",
        body: "result = $value(4 * i);
  for (int k = 1; k < 4; k++)
    result = $join(result, $value(4 * i + k));
  $store",
        items: |n| n / 4,
        stores: |i, n| i < n / 4,
        is_elementwise: false,
        result: |item| fold(item, 4 * item.i..4 * item.i + 4),
        ..MAP
    },
    Shape {
        name: "by_row",
        body: "result = $value(i / 4);
  $store",
        is_elementwise: false,
        result: |item| (item.value)(item.i / 4),
        ..MAP
    },
    Shape {
        name: "by_column",
        body: "result = $value(i % (n / 3 + 1));
  $store",
        is_elementwise: false,
        result: |item| (item.value)(item.i % third(item.n)),
        ..MAP
    },
    Shape {
        name: "padded",
        body: "i = i / 14 * 16 + i % 14;
  result = $value(i);
  $store",
        items: |n| n / 16 * 14,
        stores: |i, _| i % 16 < 14,
        ..MAP
    },
    Shape {
        name: "sides",
        body: "i = i / 12 * 16 + i % 12 + 1;
  result = $join($value(i - 1), $value(i + 1));
  $store",
        items: |n| n / 16 * 12,
        stores: |i, _| (1..13).contains(&(i % 16)),
        is_elementwise: false,
        result: |&Item { i, value, join, .. }| join(value(i - 1), value(i + 1)),
        ..MAP
    },
    Shape {
        name: "single",
        items: |_| 1,
        stores: |i, _| i == 0,
        ..MAP
    },
    Shape {
        name: "uniform",
        body: "result = $value(0);
  $store",
        is_elementwise: false,
        result: |item| (item.value)(0),
        ..MAP
    },
];

/// Shapes that, one after the other, invite a move of the scheduler, or just miss it.
pub const CHAINS: [&[&str]; 12] = [
    &["map", "sum"],
    &["transpose", "map"],
    &["padded", "sides"],
    &["rows", "by_row", "rows"],
    &["rounds", "map"],
    &["map", "tiles", "map"],
    &["single", "uniform"],
    &["map", "chunk", "map"],
    &["map", "short", "map"],
    &["sum", "by_column", "sum"],
    &["map", "strided", "map"],
    &["map", "map", "transpose"],
];

/// Items that take three rounds over `n` elements, the last of them ragged.
fn third(n: usize) -> usize {
    n / 3 + 1
}

/// The values from `first` up to the item's own, joined in turn.
fn scan(item: &Item, first: usize, step: usize) -> Value {
    fold(item, (first..=item.i).step_by(step))
}

fn fold(item: &Item, indices: impl Iterator<Item = usize>) -> Value {
    let joined = indices.map(item.value).reduce(item.join);
    joined.expect("a stored element has a value")
}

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
