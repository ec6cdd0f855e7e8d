//! `printf`, with OpenCL's vectors. The C library formats each number.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

/// Formats arguments that lie one after another, each aligned to its size of 4 or 8 bytes.
///
/// # Safety
/// The addresses come from a kernel, and are read as far as the format says.
pub(super) unsafe fn format(format: usize, mut arguments: usize) -> Vec<u8> {
    let mut take = |size: usize| {
        let (start, mut bytes) = (arguments.next_multiple_of(size), [0; 8]);
        arguments = start + size;
        // SAFETY: by the caller's contract.
        unsafe { libc::memcpy(bytes.as_mut_ptr().cast(), start as _, size) };
        u64::from_le_bytes(bytes)
    };
    // SAFETY: by the caller's contract.
    let mut rest = unsafe { CStr::from_ptr(format as *const c_char) }.to_bytes();
    let mut text = Vec::new();
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        text.extend(&rest[..percent]);
        rest = &rest[percent + 1..];
        let mut span = |letters: &[u8]| {
            rest.split_off(
                ..rest
                    .iter()
                    .take_while(|byte| letters.contains(byte))
                    .count(),
            )
            .unwrap_or_default()
        };
        let shape: String = span(b"-+ #0123456789.*")
            .iter()
            .map(|&byte| {
                if byte == b'*' {
                    (take(4) as i32).to_string()
                } else {
                    char::from(byte).to_string()
                }
            })
            .collect();
        let lanes = String::from_utf8_lossy(span(b"v0123456789"))
            .trim_start_matches('v')
            .parse::<u8>()
            .unwrap_or(1);
        let length = span(b"hlzjt");
        let Some(&conversion) = rest.split_off_first() else {
            break;
        };
        let bits = match length {
            b"hh" => 8,
            b"h" => 16,
            b"" | b"hl" => 32,
            _ => 64,
        };
        for lane in 0..lanes {
            text.extend(&b","[..usize::from(lane > 0)]);
            // SAFETY: by the caller's contract.
            text.extend(unsafe { convert(&shape, conversion.into(), bits, &mut take) });
        }
    }
    text.extend(rest);
    text
}

/// One conversion, of an integer of `bits` if it takes an integer.
unsafe fn convert(
    shape: &str,
    conversion: char,
    bits: usize,
    take: &mut impl FnMut(usize) -> u64,
) -> Vec<u8> {
    const MOST_BYTES: usize = 4096;
    let mut text = vec![0u8; MOST_BYTES];
    let is_integer = "diouxX".contains(conversion);
    let format = format!(
        "%{shape}{}{conversion}\0",
        if is_integer { "ll" } else { "" }
    );
    let (to, format) = (text.as_mut_ptr().cast(), format.as_ptr().cast());
    let mut integer = || take(bits.max(32) / 8) << (64 - bits);
    // SAFETY: the format holds one conversion, and gets one argument of that type.
    let length = unsafe {
        match conversion {
            'd' | 'i' => libc::snprintf(to, MOST_BYTES, format, integer() as i64 >> (64 - bits)),
            _ if is_integer => libc::snprintf(to, MOST_BYTES, format, integer() >> (64 - bits)),
            'a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' => {
                libc::snprintf(to, MOST_BYTES, format, f64::from_bits(take(8)))
            }
            'c' => libc::snprintf(to, MOST_BYTES, format, take(4) as i32),
            's' | 'p' => libc::snprintf(to, MOST_BYTES, format, take(8) as *const c_char),
            _ => return conversion.to_string().into_bytes(),
        }
    };
    text.truncate(usize::try_from(length).unwrap_or(0).min(MOST_BYTES - 1));
    text
}
