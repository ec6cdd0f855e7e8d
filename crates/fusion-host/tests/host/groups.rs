//! Ids, barriers and collective operations.

use crate::common::*;

#[test]
fn every_work_item_runs_once_and_knows_its_place() {
    let code = "
      #define CELL out[get_global_linear_id()]
      #define PLACE(d) ((get_global_id(d) * 100 + get_global_size(d)) * 10 + get_global_offset(d))
      #define GROUP(d) (((get_local_id(d) * 10 + get_local_size(d)) * 100 + get_group_id(d)) * 100 + get_num_groups(d))
      kernel void blind(global long *out, int d) { CELL += PLACE(d) * 10 + get_work_dim(); }
      kernel void grouped(global long *out, int d) { CELL += GROUP(d); }
      kernel void waiting(global long *out, int d) { long before = PLACE(d); barrier(0); CELL += before + GROUP(d); }";
    let (global, local, offset) = ([70i64, 6, 4, 1], [7, 3, 2, 1], [5, 0, 9, 0]);
    let (mut buffers, mut launches) = (String::new(), String::new());
    for (kernel, d) in ["blind", "grouped", "waiting"]
        .into_iter()
        .flat_map(|kernel| (0..4).map(move |d| (kernel, d)))
    {
        buffers += &format!("buffers.{kernel}{d} = {{ type = 'i64', shape = [1680] }}\n");
        launches += &format!(
            "{{ kernel = '{kernel}', global = [70, 6, 4], local = [7, 3, 2], offset = [5, 0, 9], args = ['{kernel}{d}', {d}] }},"
        );
    }
    for (target, mode) in TARGETS.into_iter().zip([MODES[0], CHECK, MODES[0]]) {
        let plan = plan(
            &opencl(target, code),
            &format!("{buffers}launch = [{launches}]"),
        );
        let mut loaded = run(mode, &plan);
        for d in 0..4 {
            let ids = || (0..1680i64).map(|cell| [cell % 70, cell / 70 % 6, cell / 420, 0][d]);
            let place = |id: i64| ((id + offset[d]) * 100 + global[d]) * 10 + offset[d];
            let group = |id: i64| {
                ((id % local[d] * 10 + local[d]) * 100 + id / local[d]) * 100 + global[d] / local[d]
            };
            assert!(
                ids()
                    .map(|id| place(id) * 10 + 3)
                    .eq(loaded.ints(&format!("blind{d}")))
            );
            assert!(ids().map(group).eq(loaded.ints(&format!("grouped{d}"))));
            assert!(
                ids()
                    .map(|id| place(id) + group(id))
                    .eq(loaded.ints(&format!("waiting{d}")))
            );
        }
    }
}

#[test]
fn a_free_group_size_divides_the_range() {
    let source = opencl(
        SPIRV,
        "kernel void k(global int *out) { out[get_global_id(0)] += get_local_size(0) * get_num_groups(0); }",
    );
    for size in [10007, 1000] {
        let plan = single(&source, "i32", size, &format!("global = {size}"));
        assert_eq!(run(MODES[0], &plan).ints("out"), vec![size as i64; size]);
    }
}

#[test]
fn collective_functions_see_the_right_members() {
    let code = include_str!("groups.cl");
    for target in [&format!("{SPIRV} -O0"), &format!("{SPIRV} -O2")] {
        assert_checks_hold(
            &opencl(target, &with_checks("atomic_or", code)),
            code,
            "global = [10, 4], local = [5, 4], subgroup = 8",
        );
    }
}

#[test]
fn threads_keep_their_local_memory_apart() {
    let code = "kernel void k(global int *sums, global int *total, local int *restrict given) {
      local int own[32];
      int id = get_local_id(0);
      own[id] = given[id] = get_global_id(0);
      for (int step = 16; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < step) own[id] += own[id + step], given[id] += given[id + step];
      }
      if (!id) sums[get_group_id(0)] = own[0] + given[0];
      atomic_inc(total);
    }";
    let text = "buffers = { sums = { type = 'i32', shape = [200] }, total = { type = 'i32', shape = [1] } }
        launch = [{ kernel = 'k', global = 6400, local = 32, args = ['sums', 'total', { local = 128 }] }]";
    for target in TARGETS {
        let plan = plan(&opencl(target, code), text);
        let mut loaded = run(MODES[0], &plan);
        assert!(
            (0..200)
                .map(|group| 2048 * group + 992)
                .eq(loaded.ints("sums"))
        );
        assert_eq!(loaded.ints("total"), [6400]);
    }
}

#[test]
fn only_some_targets_let_a_work_item_return_before_a_barrier() {
    let code = "kernel void k(global int *out) { if (get_local_id(0) > 2) return; barrier(0); out[get_local_id(0)] = 1; }";
    let plan = |target| single(&opencl(target, code), "i32", 4, "global = 4, local = 4");
    for target in [NVPTX, AMDGCN] {
        assert_eq!(run(CHECK, &plan(target)).ints("out"), [1, 1, 1, 0]);
    }
    assert_eq!(
        failure(CHECK, &plan(SPIRV)),
        "launch 1 (`k`) diverged in group [0]: only 3 of its 4 work-items reached a barrier"
    );
}

#[test]
fn waiting_at_different_barriers_is_an_error() {
    let code = "void wait(void) { barrier(0); }
      kernel void k(global int *out) { if (get_local_id(0) < 2) wait(); else wait(); }";
    let plan = single(
        &opencl(&format!("{NVPTX} -O0"), code),
        "i32",
        1,
        "global = 4, local = 4",
    );
    assert_eq!(
        failure(CHECK, &plan),
        "launch 1 (`k`) diverged in group [0]: work-items 1 and 2 wait at different barriers"
    );
}
