//! The pass, on modules written as text.

mod calls;
mod kinds;
mod origins;
mod random;
mod rows;
mod wide;

use fusion_llvm::{Context, Module};
use genx_bindless::{Error, Options};

fn options(buffers: bool, images: bool, efficient_64bit: bool) -> Options {
    let mut options = Options::default();
    (options.buffers, options.images) = (buffers, images);
    options.efficient_64bit = efficient_64bit;
    options
}

fn buffers() -> Options {
    options(true, false, false)
}

fn images() -> Options {
    options(false, true, false)
}

fn wide() -> Options {
    options(false, false, true)
}

/// The promoted module. Checks what must always hold: output verifies and is final, and an error
/// changes nothing.
#[track_caller]
fn promote(source: &str, options: Options) -> Result<String, Error> {
    let context = Context::new();
    let module = Module::parse(&context, "test", source.as_bytes()).unwrap();
    let before = module.to_string();
    if let Err(error) = genx_bindless::promote(&module, options) {
        assert_eq!(module.to_string(), before);
        return Err(error);
    }
    module.verify().unwrap();
    let after = module.to_string();
    let again = genx_bindless::promote(&module, options).unwrap();
    assert_eq!((again.parameters, again.accesses), (0, 0));
    assert_eq!(module.to_string(), after);
    Ok(after)
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

/// A kernel with a buffer, a second buffer, an image, a sampler and a number, and a few intrinsics.
fn kernel(body: &str) -> String {
    format!(
        r#"
declare <8 x i32> @llvm.genx.oword.ld.v8i32(i32, i32, i32)
declare <8 x i32> @llvm.genx.media.ld.v8i32(i32, i32, i32, i32, i32, i32)
declare i32 @outside()
define dllexport void @k(i32 %a, i32 %b, i32 %image, i32 %sampler, i32 %n) {{
entry:
  %c = icmp eq i32 %n, 0
  {body}
  ret void
}}
!genx.kernels = !{{!0}}
!0 = !{{ptr @k, !"k", !1, i32 0, i32 0, !{{}}, !2}}
!1 = !{{i32 2, i32 2, i32 2, i32 1, i32 0}}
!2 = !{{!"buffer_t", !"buffer_t", !"image2d_t", !"sampler_t", !""}}
"#
    )
}
