//! Indices, symbols, undefined contents and empty ranges, through the command and on a driver.

use crate::support::{Folder, assert_has};

fn folder(source: (&str, &str), plan: &str) -> Folder {
    let folder = Folder::new();
    folder.write(source.0, source.1);
    folder.write("plan.toml", format!("sources = '{}'\n{plan}", source.0));
    folder
}

/// The plan prints these phrases as written and fused, on the host and on OpenCL.
fn runs_everywhere(folder: &Folder, phrases: &[&str]) {
    folder.kfuse("fuse plan.toml -o ir --emit llvm").succeeds();
    folder.kfuse("fuse plan.toml -o spv").succeeds();
    for run in [
        "plan.toml",
        "ir/plan.toml",
        "plan.toml --device opencl",
        "spv/plan.toml --device opencl",
    ] {
        assert_has(&folder.kfuse(&format!("run {run}")).succeeds(), phrases);
    }
}

#[test]
fn every_device_counts_rounds_and_passes_over_empty_launches() {
    let kernel = "kernel void put(global int *x, int v) { x[get_global_id(0)] += v; }";
    let folder = folder(
        ("k.cl", kernel),
        "buffers.a = { type = 'i32', shape = 1 }
         buffers.b = { type = 'i32', shape = 6 }
         launch = [{ repeat = 2, index = 'row', launch = [{ repeat = 3, index = 'k', launch = [
            { kernel = 'put', global = 1, args = ['a', '10 * row + k'] },
            { kernel = 'put', grid = [4, 0], block = 8, args = [{ buffer = 'a', offset = 'k' }, 1] },
            { kernel = 'put', global = 1, args = [{ buffer = 'b', offset = '3 * row + k' }, '1 << k + row'] },
         ] }] }]",
    );
    runs_everywhere(&folder, &["[1] = 36", "= 1, 2, 4, 2, 4, 8"]);
    assert_has(
        &folder.text("spv/plan.toml"),
        &["index = \"row\"", "{ i64 = \"1 << k + row\" }"],
    );
    // With no view that moves, the driver takes the source itself.
    let direct = folder.text("plan.toml").replace("'3 * row + k'", "0");
    folder.write("plan.toml", direct);
    let printed = folder.kfuse("run plan.toml --device opencl").succeeds();
    assert_has(&printed, &["[1] = 36", "= 21, 0, 0"]);
}

#[test]
fn constants_of_opencl_take_the_buffers_contents() {
    let kernel = "constant int gain = 2; constant int on[2] = {0, 0};
        kernel void k(global int *y) { int i = get_global_id(0); if (on[1]) y[i] = gain * i; }";
    let folder = folder(
        ("k.cl", kernel),
        "buffers.g = { type = 'i32', shape = 1, init = 5, symbol = 'gain' }
         buffers.on = { type = 'i32', shape = 2, init = 'iota', symbol = 'on' }
         buffers.y = { type = 'i32', shape = 4 }
         launch = [{ kernel = 'k', global = 4, args = ['y'] }]",
    );
    runs_everywhere(&folder, &["= 0, 5, 10, 15"]);
    assert!(!folder.text("spv/plan.toml").contains("symbol"));
    folder.write(
        "k.cl",
        format!("static {kernel}").replace("gain * i", "(&gain)[i / 9]"),
    );
    (folder.kfuse("run plan.toml")).fails(2, &["the variable `gain` is a constant"]);
}

#[test]
fn cudas_variables_go_by_the_names_that_people_write() {
    let kernel = "namespace a { __constant__ int gain = 1; }
        namespace b { __device__ int gain; }
        static __constant__ struct { int low, high; } ends;
        __global__ void k(int *y) {
            y[threadIdx.x] = a::gain * threadIdx.x + ends.high;
            atomicAdd(&b::gain, 1);
        }";
    let plan = "buffers.g = { type = 'i32', shape = 1, init = 5, symbol = 'a::gain' }
         buffers.n = { type = 'i32', shape = 1, init = 20, symbol = '_ZN1b4gainE' }
         buffers.e = { type = 'i32', shape = 2, init = 'iota', symbol = 'ends' }
         buffers.y = { type = 'i32', shape = 4 }
         launch = [{ kernel = 'k', grid = 1, block = 4, args = ['y'] }]";
    for name in ["k.cu", "k.hip"] {
        let folder = folder((name, kernel), plan);
        folder.kfuse("fuse plan.toml -o ir --emit llvm").succeeds();
        for run in ["run plan.toml", "run ir/plan.toml"] {
            assert_has(
                &folder.kfuse(run).succeeds(),
                &["[1] = 24", "= 1, 6, 11, 16"],
            );
        }
    }
    let ambiguous = folder(("k.cu", kernel), &plan.replace("a::gain", "gain"));
    (ambiguous.kfuse("run plan.toml")).fails(2, &["`a::gain` in `k` and `b::gain` in `k`"]);
}

/// `gain` is a buffer of one or two integers, and the kernel stores `value`.
fn with_variable(name: &str, declaration: &str, length: u32, value: &str) -> Folder {
    let kernel =
        format!("{declaration}\n__global__ void k(int *y, int i) {{ y[threadIdx.x] = {value}; }}");
    let plan = format!(
        "buffers.g = {{ type = 'i32', shape = {length}, init = 5, symbol = 'gain' }}
         buffers.y = {{ type = 'i32', shape = 2 }}
         launch = [{{ kernel = 'k', grid = 1, block = 2, args = ['y', 0] }}]"
    );
    folder((name, &kernel), &plan)
}

#[test]
fn a_variable_whose_value_cxx_may_fold_is_refused() {
    let typed = "typedef const int Fixed; __device__ Fixed gain[2] = {1, 1};";
    let mixed = "struct S { int a; mutable int b; }; const __device__ S gain = {1, 1};";
    let both = "gain + (&gain)[i]";
    for (name, declaration, length, value) in [
        ("k.cu", "const __constant__ int gain = 1;", 1, both),
        ("k.hip", "extern const __device__ int gain = 1;", 1, both),
        ("k.cu", typed, 2, "gain[0] + gain[i]"),
        ("k.cu", mixed, 2, "gain.a + (&gain)[i].b"),
    ] {
        let folder = with_variable(name, declaration, length, value);
        for command in ["run plan.toml", "fuse plan.toml -o out"] {
            (folder.kfuse(command)).fails(2, &["the variable `gain` is a constant"]);
        }
    }
    let member = "struct S { const int a; int b; }; static __constant__ S gain = {1, 1};";
    let folder = with_variable("k.cu", member, 2, "gain.a + gain.b");
    assert_has(&folder.kfuse("run plan.toml").succeeds(), &["= 10, 10"]);
}

#[test]
fn assembly_may_take_a_variables_address_but_not_its_name() {
    let load = |address: &str, operand: &str| {
        let declaration = format!(
            "__device__ int gain = 1;
             __device__ int load() {{
                 int v;
                 asm(\"ld.u32 %0, [{address}];\" : \"=r\"(v) : {operand});
                 return v;
             }}"
        );
        with_variable("k.cu", &declaration, 1, "load() + gain")
    };
    let named = load("gain+0", "");
    for command in ["run plan.toml", "fuse plan.toml -o out"] {
        (named.kfuse(command)).fails(2, &["inline assembly names the variable `gain`"]);
    }
    let passed = load("%1", "\"l\"(&gain)");
    passed.kfuse("fuse plan.toml -o ir --emit llvm").succeeds();
    for run in ["run plan.toml", "run ir/plan.toml"] {
        assert_has(&passed.kfuse(run).succeeds(), &["= 10, 10"]);
    }
}

#[test]
fn check_tries_other_contents_in_undefined_buffers() {
    // Half of `y` is never written, and no result.
    let partial = Folder::with(
        "\"f32\", shape = [\"n\"] }",
        "\"f32\", shape = 128, init = \"undefined\" }",
    );
    assert_has(
        &partial.kfuse("check plan.toml").succeeds(),
        &["Equal with other contents in `y` too"],
    );
    let read = Folder::with("\"iota\"", "\"undefined\"");
    assert_has(
        &read.kfuse("run plan.toml").succeeds(),
        &["y: f32[64] = 0.0, 0.0"],
    );
    (read.kfuse("check plan.toml")).fails(
        1,
        &["depend on the undefined contents of `x`", "y[0] is NaN"],
    );
}

#[test]
fn check_and_bench_take_a_step_that_sets_a_scalar() {
    let step = "\"gain\"]\n\n[[launch]]\nexternal = \"norm\"\nreads = \"t\"\nwrites = \"gain\"\n";
    let folder = Folder::with("\"gain\"]\n", step);
    folder.write(
        "plan.toml",
        folder.text("plan.toml").replace("0.5]", "\"gain\"]"),
    );
    let checked = folder.kfuse("check plan.toml");
    assert_has(&checked.stderr, &["the scalars to other values"]);
    assert_has(
        &checked.succeeds(),
        &["2 launches -> 2", "Equal to the plan as written"],
    );
    folder.kfuse("bench plan.toml --rounds 1").succeeds();
    folder.kfuse("fuse plan.toml -o out").succeeds();
    assert_has(&folder.text("out/plan.toml"), &["writes = [\"gain\"]"]);
}

#[test]
fn check_matches_external_reads_when_one_side_is_unrolled() {
    let kernel = "kernel void add(global int *o, global const int *a, int s) {
        size_t i = get_global_id(0) * s;
        o[i] = a[i] + s;
    }";
    let folder = folder(
        ("k.cl", kernel),
        "buffers.t = { type = 'i32', shape = 64, temporary = true }
         buffers.y = { type = 'i32', shape = 64 }
         launch = [{ repeat = 3, index = 'i', launch = [
            { kernel = 'add', global = 8, args = ['t', 'y', '1 << i'] },
            { kernel = 'add', global = 8, args = ['y', 't', '1 << i'] },
            { repeat = 0, launch = [{ external = 'never', reads = 'y' }] },
            { repeat = 2, launch = [{ external = 'show', reads = 'y' }] },
         ] }, { external = 'show', reads = 'y' }]",
    );
    let explained = folder.kfuse("explain plan.toml --all").succeeds();
    assert_has(&explained, &["is unrolled"]);
    let checked = folder.kfuse("check plan.toml").succeeds();
    assert_has(&checked, &["Equal to the plan as written"]);
}

/// The loop leaves at the first round whose access would be out of bounds, and long before `n`.
#[test]
fn a_loop_that_leaves_at_the_end_of_its_buffer_keeps_its_count() {
    let kernel = "kernel void f(global int *a, global char *o, long n) {
        long k = 0;
        float h = o[0];
        #pragma unroll 1
        for (;; k++) {
            // Too much for LLVM to rotate the loop.
            #pragma unroll
            for (int j = 0; j < 40; j++) h = h * 0.5f + j;
            if (k & 512) break;
            a[2 * k] += 1;
            if (k >= n) break;
        }
        o[k + 1] = h;
    }";
    let folder = folder(
        ("k.cl", kernel),
        "buffers.p = { type = 'i32', shape = 1023 }
         buffers.q = { type = 'i8', shape = 1000 }
         launch = [{ repeat = 2, index = 'i', launch = [
            { kernel = 'f', grid = 1, block = 1, args = ['p', 'q', '10 + 700 * i'] },
         ] }]",
    );
    let checked = folder.kfuse("check plan.toml").succeeds();
    assert_has(&checked, &["Equal to the plan as written"]);
}
