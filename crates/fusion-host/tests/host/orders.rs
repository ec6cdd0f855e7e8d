//! The orders and traces with which faults are found.

use fusion_host::{Host, Mode, Order};

use crate::common::*;

#[test]
fn orders_change_without_a_new_compile() {
    let source = opencl(
        SPIRV,
        "kernel void k(global int *out) { out[atomic_inc(out + 64)] = get_global_id(0); }",
    );
    let plan = single(&source, "i32", 65, "global = 64, local = 8");
    let mut loaded = Loaded::new(&Host::new(CHECK), &plan).unwrap();
    let mut turns = |order| {
        loaded.session.set_order(order);
        loaded.run().unwrap();
        loaded.ints("out")[..64].to_vec()
    };
    assert!((0..64).eq(turns(Order::Forward)));
    assert!((0..64).rev().eq(turns(Order::Reversed)));
    let mut shuffled = turns(Order::Shuffled(1));
    assert_eq!(shuffled, turns(Order::Shuffled(1)));
    assert_ne!(shuffled, turns(Order::Shuffled(2)));
    assert!(!shuffled[..8].is_sorted() && !shuffled.iter().map(|id| id / 8).is_sorted());
    shuffled.sort();
    assert!((0..64).eq(shuffled));
}

#[test]
fn a_missing_barrier_shows_as_junk_in_one_order() {
    let code = "kernel void k(global int *out) {
      local int tile[4];
      int id = get_local_id(0);
      barrier(CLK_LOCAL_MEM_FENCE);
      tile[id] = id;
      out[get_global_id(0)] = tile[0];
    }";
    let plan = single(&opencl(SPIRV, code), "i32", 8, "global = 8, local = 4");
    assert_eq!(run(Mode::Check(Order::Forward), &plan).ints("out"), [0; 8]);
    let junk = 0x6b6b_6b6b;
    assert_eq!(
        run(Mode::Check(Order::Reversed), &plan).ints("out"),
        [0, junk, junk, junk, 0, junk, junk, junk]
    );
}

#[test]
fn a_trace_lists_the_accesses_of_chosen_groups_of_a_huge_range() {
    let code = "kernel void k(global int *out, global const short *in) { atomic_add(out + 1, in[get_global_id(0) % 4]); }";
    let text = "buffers = { in = { type = 'i16', shape = [4] }, out = { type = 'i32', shape = [2] } }
        launch = [{ fill = 'in', value = 1 }, { kernel = 'k', global = 8589934592, local = 2, args = ['out', 'in'] }]";
    let plan = plan(&opencl(SPIRV, code), text);
    let mut loaded = Loaded::new(&Host::new(Mode::Trace(Order::Forward)), &plan).unwrap();
    loaded
        .session
        .choose_groups(2, Some(vec![[u32::MAX.into(), 0, 0]]));
    loaded.run().unwrap();
    let trace: Vec<_> = loaded
        .session
        .take_trace()
        .iter()
        .map(|a| (a.launch, a.item[0], a.buffer.0, a.offset, a.length, a.write))
        .collect();
    let item = |id: u64| {
        [
            (2, id, 0, id % 4 * 2, 2, false),
            (2, id, 1, 4, 4, false),
            (2, id, 1, 4, 4, true),
        ]
    };
    assert_eq!(trace, [item((1 << 33) - 2), item((1 << 33) - 1)].concat());

    loaded.session.choose_groups(2, Some(vec![[0, 1, 0]]));
    assert!(
        loaded
            .run()
            .unwrap_err()
            .to_string()
            .contains("there is no group [0, 1, 0]")
    );
}
