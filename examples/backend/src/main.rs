//! Adds a backend to kfuse from outside, then fuses and runs a plan with it.
//!
//! The backend is for an imagined array of RISC-V cores, whose firmware starts each work-item and
//! offers five functions: `grid_item`, `grid_items`, `grid_group`, `grid_groups` and `grid_wait`.

mod dialect;
mod target;

use kfuse::host::{Host, Mode, Order};
use kfuse::runtime::Device;
use kfuse::{Compiler, ElementType::U8, Launch, Options, Plan, Source, SourceKind};

/// The second reads what a group mate wrote in the first, so the fused kernel needs a barrier.
const KERNELS: &str = "
    kernel void count(global uchar *out) {
        out[get_global_id(0)] = get_global_id(0);
    }
    kernel void mirror(global uchar *out, global const uchar *in) {
        out[get_global_id(0)] = in[get_group_id(0) * 4 + 3 - get_local_id(0)];
    }";

fn main() -> Result<(), kfuse::Error> {
    let mut plan = Plan::default();
    plan.add_source(Source::from_memory("kernels", SourceKind::OpenCl, KERNELS));
    let [t, y] = ["t", "y"].map(|name| plan.add_buffer(name, U8, [8]));
    plan.add_step(Launch::new("count", [8]).with_local([4]).arg(t));
    plan.add_step(Launch::new("mirror", [8]).with_local([4]).arg(y).arg(t));
    let (compiler, options) = (Compiler::new(), Options::for_target("riscv"));

    let fused = compiler.fuse(&plan, &options)?;
    let assembly = String::from_utf8_lossy(&fused.code);
    println!("{assembly}");
    assert_eq!(fused.plan.launches().count(), 1);
    assert!(assembly.contains("call\tgrid_wait"));

    let host = Host::new(Mode::Check(Order::Shuffled(1)));
    let fused = compiler.fuse(&plan, &options.suited_to(&host)?)?;
    let mut session = host.load(&fused.plan)?;
    session.run()?;
    let y = fused.plan.buffer_named("y").expect("results stay");
    assert_eq!(session.read(y)?, [3, 2, 1, 0, 7, 6, 5, 4]);
    Ok(())
}

#[test]
fn the_backend_fuses_and_its_code_runs() {
    main().unwrap();
}
