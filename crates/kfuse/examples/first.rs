//! Fuses two launches into one.
use kfuse::{Compiler, ElementType::F32, Launch, Options, Plan, Source, SourceKind};

const KERNEL: &str = "kernel void scale(global float *out, global float *in, float by) {
    out[get_global_id(0)] = in[get_global_id(0)] * by;
}";

fn main() -> Result<(), kfuse::Error> {
    let mut plan = Plan::default();
    plan.add_source(Source::from_memory("scale", SourceKind::OpenCl, KERNEL));
    let [x, y] = ["x", "y"].map(|name| plan.add_buffer(name, F32, [4096]));
    let t = plan.add_temporary("t", F32, [4096]);
    let gain = plan.add_scalar("gain", 1.5f32);
    plan.add_step(Launch::new("scale", [4096]).arg(t).arg(x).arg(gain));
    plan.add_step(Launch::new("scale", [4096]).arg(y).arg(t).arg(0.5f32));

    let fused = Compiler::new().fuse(&plan, &Options::default())?;
    assert_eq!(fused.plan.launches().count(), 1); // `fused.code` is SPIR-V, and `t` is gone
    Ok(())
}
