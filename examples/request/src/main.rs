//! Fuses two kernels with `fusion-core` and one target. There is no plan and no proof: the caller
//! answers for the request.

use std::error::Error;

use fusion_core::llvm::{Context, Linkage, Module};
use fusion_core::{Argument, NdRange, ParamId, Request, Stage, Target, optimize};
use target_nvptx::Nvptx;

/// `out[i] = in[i] * 2` and `out[i] = in[i] + 1`.
const KERNELS: &str = r#"
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @twice(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %i
  %x = load i32, ptr addrspace(1) %from
  %y = mul i32 %x, 2
  store i32 %y, ptr addrspace(1) %to
  ret void
}

define ptx_kernel void @next(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %i
  %x = load i32, ptr addrspace(1) %from
  %y = add i32 %x, 1
  store i32 %y, ptr addrspace(1) %to
  ret void
}"#;

fn main() -> Result<(), Box<dyn Error>> {
    print!("{}", fused_ptx()?);
    Ok(())
}

/// One kernel for `twice(y, x)` and then `next(y, y)`, over one group of 256.
fn fused_ptx() -> Result<String, Box<dyn Error>> {
    let (target, arch) = (&Nvptx, "sm_90");
    let machine = target.machine(arch)?;
    let context = Context::new();
    let module = Module::parse(&context, "kernels", KERNELS.as_bytes())?;
    target.prepare(&module, arch)?;

    let range = NdRange::new(&[256], Some(&[256]), &[])?;
    let mut request = Request::new("twice_then_next", range);
    let buffer = module.ir().pointer(target.spaces().global);
    request.params = vec![("x".into(), buffer), ("y".into(), buffer)];
    let [x, y] = [0, 1].map(|index| Argument::Param(ParamId(index)));
    for (name, arguments) in [("twice", vec![y, x]), ("next", vec![y, y])] {
        let kernel = module.function(name).ok_or("no such kernel")?;
        target.raise(&module, kernel)?;
        // It is deleted once it has been copied into the fused kernel.
        kernel.set_linkage(Linkage::Internal);
        request.stages.push(Stage::new(kernel, None, arguments));
    }

    let fused = fusion_core::fuse(&module, target, &request)?;
    target.mark_kernel(&module, fused, &range, None)?;
    optimize::inline(&module, &machine)?;
    optimize::kernel(&module, fused, &machine)?;
    target.lower(&module, fused, Some(&range))?;
    optimize::tidy(&module, &machine)?;
    target.finish(&module, arch)?;
    Ok(String::from_utf8(target.emit(module, arch)?)?)
}

#[test]
fn one_kernel_loads_and_stores_once() {
    let ptx = fused_ptx().unwrap();
    for part in [".entry", "ld.global", "shl.b32", "or.b32", "st.global"] {
        assert_eq!(ptx.matches(part).count(), 1, "{part} in:\n{ptx}");
    }
}
