//! Each target's own builtins.

use fusion_host::{Call, Dialect, Query, Term};

use crate::common::*;

#[test]
fn spirv_in_all_spellings() {
    let code = include_str!("spirv.cl");
    let source = opencl("--target=spir64", &with_checks("atomic_or", code));
    assert_checks_hold(
        &source,
        code,
        "global = [8, 4], local = [4, 2], offset = [1, 2]",
    );
}

#[test]
fn nvptx_with_libdevice_and_inline_assembly() {
    let code = include_str!("nvptx.cu");

    let source = clang(CUDA, &with_checks("__nvvm_atom_or_gen_i", code));
    assert_checks_hold(
        &source,
        code,
        "grid = [2, 1], block = [32, 2], shared = 256",
    );
}

#[test]
fn amdgcn_with_packets_and_narrow_pointers() {
    let code = include_str!("amdgcn.cl");
    for level in ["-O0", "-O2"] {
        let source = opencl(
            &format!("{AMDGCN} {level}"),
            &with_checks("atomic_or", code),
        );
        assert_checks_hold(
            &source,
            code,
            "global = [128, 6], local = [64, 2], offset = [3, 4]",
        );
    }
}

fn toy<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    (call.name() == "toy.twice_id").then(|| call.index(Query::GlobalId, 0) * 2)
}

inventory::submit! { Dialect::new("toy", &["riscv64"], toy) }

#[test]
fn a_dialect_registers_itself_from_outside() {
    let text = "declare i32 @toy.twice_id()
        define void @k(ptr %out) {
          %id = call i32 @toy.twice_id()
          %cell = getelementptr i16, ptr %out, i32 %id
          store i32 %id, ptr %cell
          ret void
        }";
    assert_eq!(
        run(CHECK, &single(&ir("riscv64", text), "i32", 3, "global = 3")).ints("out"),
        [0, 2, 4]
    );
}
