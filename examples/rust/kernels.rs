//! Two kernels in Rust. These commands made `kernels.ll`, with rustc 1.95 and with `LIBRARY` set to
//! the `library` folder of the `rust-src` component:
//!
//! ```sh
//! export RUSTC_BOOTSTRAP=1
//! gpu() { rustc --edition 2024 --target nvptx64-nvidia-cuda -Ctarget-cpu=sm_90 -O \
//!     --crate-type rlib --cap-lints allow -L . "$@"; }
//! gpu --crate-name core --emit metadata -Zalways-encode-mir "$LIBRARY/core/src/lib.rs"
//! echo '#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]' |
//!     gpu --crate-name compiler_builtins --emit metadata -
//! gpu --emit llvm-ir kernels.rs
//! ```

#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx;

fn index() -> usize {
    // SAFETY: these only read the thread's own registers.
    unsafe {
        nvptx::_block_idx_x() as usize * nvptx::_block_dim_x() as usize
            + nvptx::_thread_idx_x() as usize
    }
}

/// Scrambles each key.
///
/// # Safety
///
/// Both pointers must lead to `count` elements.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn hash(out: *mut u32, keys: *const u32, count: usize) {
    let i = index();
    if i < count {
        // SAFETY: `i` is in bounds.
        unsafe { *out.add(i) = (*keys.add(i)).wrapping_mul(0x9E37_79B9).rotate_left(13) }
    }
}

/// Maps each hash to one of `buckets` buckets.
///
/// # Safety
///
/// Both pointers must lead to `count` elements.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn bucket(
    out: *mut u32,
    hashes: *const u32,
    buckets: u32,
    count: usize,
) {
    let i = index();
    if i < count {
        // SAFETY: `i` is in bounds.
        unsafe { *out.add(i) = ((u64::from(*hashes.add(i)) * u64::from(buckets)) >> 32) as u32 }
    }
}
