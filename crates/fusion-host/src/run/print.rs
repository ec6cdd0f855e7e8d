//! `printf` in each target's convention, with OpenCL's vectors. The C library formats each number.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ops::Range;

use crate::abi::SEPARATOR;

/// A key in hexadecimal, a comma and the format follow.
const HIP_ENTRY: &str = "0:0:";

/// A `printf` that is still being given its arguments.
#[derive(Default)]
pub(super) enum Message {
    #[default]
    None,
    /// HIP hands over the format and then each argument.
    Pieces(Vec<Vec<u8>>),
    /// OpenCL on AMDGCN stores a format's number and the arguments in `bytes`. Each entry of
    /// `formats` holds a number, a count of arguments, their sizes and a format, between colons.
    /// If the entries start with [`HIP_ENTRY`], the record is one of HIP's instead.
    Record { bytes: Vec<u8>, formats: String },
}

impl Message {
    /// The addresses that the kernel may write.
    pub fn span(&self) -> Range<usize> {
        match self {
            Self::Record { bytes, .. } => {
                bytes.as_ptr() as usize..bytes.as_ptr() as usize + bytes.len()
            }
            _ => 0..0,
        }
    }

    pub fn text(self) -> Option<Vec<u8>> {
        match self {
            Self::None => None,
            Self::Pieces(pieces) => {
                let mut pieces = pieces.into_iter();
                Some(format(&pieces.next()?, |_| {
                    pieces.next().unwrap_or_default()
                }))
            }
            Self::Record { bytes, formats } if formats.starts_with(HIP_ENTRY) => {
                hip_record(&bytes, &formats)
            }
            Self::Record { bytes, formats } => {
                let (number, mut rest) = bytes.split_at_checked(4)?;
                let start = format!("{}:", integer(number));
                let (count, line) = formats
                    .split(SEPARATOR)
                    .find_map(|line| line.strip_prefix(&start))?
                    .split_once(':')?;
                let mut fields: Vec<_> = line
                    .splitn(count.parse::<usize>().ok()?.saturating_add(1), ':')
                    .collect();
                let (escaped, mut sizes) = (fields.pop()?, fields.into_iter());
                let escapes = [
                    ("\\n", "\n"),
                    ("\\r", "\r"),
                    ("\\a", "\x07"),
                    ("\\b", "\x08"),
                    ("\\f", "\x0c"),
                    ("\\v", "\x0b"),
                    ("\\72", ":"),
                ];
                let text = escapes
                    .into_iter()
                    .fold(escaped.to_owned(), |text, (from, to)| {
                        text.replace(from, to)
                    });
                Some(format(text.as_bytes(), |_| {
                    let size = sizes.next().and_then(|size| size.parse().ok()).unwrap_or(0);
                    rest.split_off(..size).unwrap_or_default().to_vec()
                }))
            }
        }
    }
}

/// Reads a record of HIP's buffered kind. Its first word has its length from bit 2 on, and bit 1 is
/// set if a key follows and not the format itself. Every field takes a multiple of 8 bytes.
fn hip_record(bytes: &[u8], formats: &str) -> Option<Vec<u8>> {
    let control = integer(bytes.get(..4)?) as usize;
    let mut rest = bytes.get(4..control >> 2)?;
    let mut next = |wanted| {
        let (length, room) = match wanted {
            Wanted::Text => {
                let length = rest.iter().take_while(|&&byte| byte != 0).count();
                (length, (length + 1).next_multiple_of(8))
            }
            Wanted::Numbers { .. } => (8, 8),
        };
        rest.split_off(..room)
            .map_or(Vec::new(), |field| field[..length].to_vec())
    };
    let text = if control & 2 == 0 {
        next(Wanted::Text)
    } else {
        let key = integer(&next(Wanted::Numbers { size: 8, lanes: 1 }));
        let start = format!("{HIP_ENTRY}{key:x},");
        formats
            .split(SEPARATOR)
            .find_map(|entry| entry.strip_prefix(&start))?
            .into()
    };
    Some(format(&text, next))
}

/// What a conversion takes.
enum Wanted {
    Text,
    Numbers { size: usize, lanes: usize },
}

/// Formats arguments that lie one after another, each aligned to its size of 4 or 8 bytes.
///
/// # Safety
/// The addresses come from a kernel, and are read as far as the format says.
pub(super) unsafe fn packed(text: usize, mut arguments: usize) -> Vec<u8> {
    let mut take = |size: usize, lanes: usize| {
        let (start, mut bytes) = (arguments.next_multiple_of(size), vec![0u8; size * lanes]);
        arguments = start + bytes.len();
        // SAFETY: by the caller's contract.
        unsafe { libc::memcpy(bytes.as_mut_ptr().cast(), start as _, bytes.len()) };
        bytes
    };
    // SAFETY: by the caller's contract.
    let string = |address| unsafe { string(address) };
    format(&string(text), |wanted| match wanted {
        Wanted::Text => string(integer(&take(8, 1)) as usize),
        Wanted::Numbers { size, lanes } => take(size, lanes),
    })
}

/// # Safety
/// The address comes from a kernel, and is read up to a NUL.
pub(super) unsafe fn string(address: usize) -> Vec<u8> {
    if address == 0 {
        return b"(null)".to_vec();
    }
    // SAFETY: by the caller's contract.
    unsafe { CStr::from_ptr(address as _) }.to_bytes().to_vec()
}

fn integer(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// `next` gives the bytes of each argument, which may be wider or narrower than was asked.
fn format(mut rest: &[u8], mut next: impl FnMut(Wanted) -> Vec<u8>) -> Vec<u8> {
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
        let mut star =
            || (integer(&next(Wanted::Numbers { size: 4, lanes: 1 })) as i32).to_string();
        let shape: String = span(b"-+ #0123456789.*")
            .iter()
            .map(|&byte| {
                if byte == b'*' {
                    star()
                } else {
                    char::from(byte).to_string()
                }
            })
            .collect();
        let lanes: usize = String::from_utf8_lossy(span(b"v0123456789"))
            .trim_start_matches('v')
            .parse()
            .unwrap_or(1)
            .clamp(1, 16);
        let length = span(b"hlzjt");
        let Some(&conversion) = rest.split_off_first() else {
            break;
        };
        let bits = match (conversion, length) {
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'p', _) => 64,
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b"hh") => 8,
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b"h") => 16,
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b"" | b"hl") | (b'c', _) => 32,
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', _) => 64,
            (b's', _) => {
                text.extend(convert(
                    &shape,
                    's',
                    64,
                    &[next(Wanted::Text), vec![0]].concat(),
                ));
                continue;
            }
            _ => {
                text.push(conversion);
                continue;
            }
        };
        let bytes = next(Wanted::Numbers {
            size: bits.max(32) / 8,
            lanes,
        });
        // A vector of three may come with a fourth lane.
        let size = bytes.len()
            / if bytes.len().is_multiple_of(lanes) {
                lanes
            } else {
                lanes + 1
            };
        let converted: Vec<_> = bytes
            .chunks(size.max(1))
            .take(lanes)
            .map(|lane| convert(&shape, conversion.into(), bits, lane))
            .collect();
        text.extend(converted.join(&b','));
    }
    text.extend(rest);
    text
}

/// One conversion. `bytes` holds a number, of which an integer uses `bits`, or a string and its NUL.
fn convert(shape: &str, conversion: char, bits: usize, bytes: &[u8]) -> Vec<u8> {
    const MOST_BYTES: usize = 4096;
    let mut text = vec![0u8; MOST_BYTES];
    let is_integer = "diouxX".contains(conversion);
    let format = format!(
        "%{shape}{}{conversion}\0",
        if is_integer { "ll" } else { "" }
    );
    let (to, format) = (text.as_mut_ptr().cast(), format.as_ptr().cast());
    let (number, spare) = (integer(bytes), 64 - bits);
    let float = match bytes.len() {
        2 => half::f16::from_bits(number as u16).to_f64(),
        4 => f32::from_bits(number as u32).into(),
        _ => f64::from_bits(number),
    };
    // SAFETY: the format holds one conversion, and gets one argument of that type.
    let length = unsafe {
        match conversion {
            'd' | 'i' => libc::snprintf(to, MOST_BYTES, format, (number << spare) as i64 >> spare),
            'c' => libc::snprintf(to, MOST_BYTES, format, number as i32),
            's' => libc::snprintf(to, MOST_BYTES, format, bytes.as_ptr()),
            _ if is_integer || conversion == 'p' => {
                libc::snprintf(to, MOST_BYTES, format, number << spare >> spare)
            }
            _ => libc::snprintf(to, MOST_BYTES, format, float),
        }
    };
    text.truncate(usize::try_from(length).unwrap_or(0).min(MOST_BYTES - 1));
    text
}
