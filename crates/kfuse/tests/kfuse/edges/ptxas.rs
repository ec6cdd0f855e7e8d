//! PTX that is right, but that NVIDIA's assembler gets wrong.

use super::Program;
use crate::support::assert_has;

#[test]
fn the_low_bytes_of_a_float_are_cut_off_before_they_are_stored() {
    for (to, from, conversion) in [
        ("short", "int(1.5f * i)", "cvt.u16.u32"),
        ("char", "int(1.5f * i)", "cvt.u8.u32"),
        ("int", "long(1.5 * i)", "cvt.u32.u64"),
    ] {
        let source = format!(
            "kernel void k(global {to} *y) {{ int i = get_local_id(0); if (get_global_id(0) == i) y[3 * i] = as_{from}; }}"
        );
        let ptx = Program::single("k.cl", &source).code("nvptx");
        assert_has(&ptx, &[conversion]);
        let mut stores = ptx.lines().filter(|it| it.starts_with("\tst."));
        assert!(stores.all(|it| it.ends_with("%low0;")), "{ptx}");
    }
}
