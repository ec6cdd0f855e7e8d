//! Pointers in initializers and between address spaces.

use crate::pipeline::{ALL, AMDGCN, Job, NVPTX, SPIRV, assert_in_order};

const ONE_ITEM: crate::run::Sizes = (&[1], &[1]);

#[test]
fn addresses_in_initializers_point_where_they_should() {
    const SOURCE: &str = "typedef struct { char tag; int three[3]; global int *next; } Record;
    global int one = 9, table[4] = {1, 2, 3, 4}, grid[2][2] = {{5, 6}, {7, 8}};
    global Record record = {1, {10, 11, 12}, &table[1]};
    global int *global alone = &table[3], *global none = 0, *global unused = &table[2];
    global int *global mixed[6] = {table, &table[2], &one, 0, &record.three[2], &grid[1][1]};
    global char *global byte = (global char *)&one + 1;
    int *global anywhere[3] = {&table[1], &one, 0};
    constant int fixed[4] = {21, 22, 23, 24};
    constant int *constant rows[2] = {&fixed[1], &fixed[3]};
    kernel void k(global uint *w) {
        uint zero = w[0];
        for (uint i = zero; i < 6; i++) *w++ = mixed[i] ? *mixed[i] : 99;
        for (uint i = zero; i < 3; i++) *w++ = anywhere[i] ? *anywhere[i] : 99;
        *w++ = *alone;
        *w++ = *record.next;
        *w++ = byte[-1];
        *w++ = none == 0;
        *w++ = *rows[zero];
        *w++ = *rows[zero + 1];
    }";
    let job = Job::opencl(SPIRV, SOURCE);
    job.checked_assembly();
    assert_eq!(
        job.run_on_opencl(ONE_ITEM, &[0; 15]),
        [1, 3, 9, 99, 12, 8, 2, 9, 99, 4, 2, 9, 1, 22, 24]
    );
}

#[test]
fn an_initializer_that_spirv_cannot_hold_is_refused() {
    const SOURCE: &str =
        "global void *global v = &v; kernel void k(global long *w) { *w = (long)v; }";
    let error = Job::opencl(SPIRV, SOURCE).emit().unwrap_err().to_string();
    assert_in_order(&error, &["cannot initialize `v`", "leads back to it"]);
}

#[test]
fn a_generic_pointer_tells_where_it_points() {
    const SOURCE: &str = "kernel void k(global uint *w) {
        local uint shared;
        uint own;
        for (uint i = w[0]; i < 3; i++) {
            uint *p = i == 0 ? (uint *)w : i == 1 ? (uint *)&shared : (uint *)&own;
            w[i] = (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0);
        }
    }";
    // Intel's CPU driver has one kind of memory, and says yes to all three.
    for target in ALL {
        let job = Job::opencl(target, SOURCE);
        job.checked_assembly();
        assert_eq!(
            job.run_on_host(ONE_ITEM, &[0; 3]),
            [1, 2, 4],
            "{}",
            target.name()
        );
    }
}

#[test]
fn a_buffer_that_stays_in_the_constant_space_is_refused() {
    for (target, convention) in [(SPIRV, "spir"), (NVPTX, "ptx"), (AMDGCN, "amdgpu")] {
        let constant = format!("ptr addrspace({})", target.spaces().constant);
        let source = format!(
            "define {convention}_kernel void @k(ptr addrspace(1) %w) {{
                %c = addrspacecast ptr addrspace(1) %w to {constant}
                store {constant} %c, ptr addrspace(1) %w
                ret void
            }}"
        );
        match Job::ir(target, &source).emit() {
            // There, the two are one memory.
            Ok(_) => assert_eq!(convention, "amdgpu"),
            Err(error) => assert_in_order(&error.to_string(), &["`global const`"]),
        }
    }
}

#[test]
fn two_cases_of_a_switch_may_bring_the_same_pointer() {
    // The backend casts the pointers whose type is in the minority.
    const SOURCE: &str = "define spir_kernel void @k(ptr addrspace(1) %w) {
    entry:
        %array = alloca [8 x i32]
        %n = load i32, ptr addrspace(1) %w
        store volatile i32 9, ptr %array
        switch i32 %n, label %other [i32 1, label %join  i32 7, label %join  i32 20, label %last]
    other:
        %word = getelementptr i32, ptr %array, i32 %n
        %m = load volatile i32, ptr %word
        switch i32 %m, label %join [i32 3, label %more  i32 30, label %last]
    more:
        store volatile i32 5, ptr %word
        br label %join
    last:
        %half = lshr i32 %n, 2
        %far = getelementptr i32, ptr %array, i32 %half
        store volatile i32 6, ptr %far
        br label %join
    join:
        %p = phi ptr [%array, %entry], [%array, %entry], [%word, %other], [%word, %more], [%far, %last]
        %x = load volatile i32, ptr %p
        store i32 %x, ptr addrspace(1) %w
        ret void
    }";
    let job = Job::ir(SPIRV, SOURCE);
    job.checked_assembly();
    assert_eq!(job.run_on_opencl(ONE_ITEM, &[7]), [9]);
}
