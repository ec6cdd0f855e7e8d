//! Keeps `ptxas` from converting a float whose low bytes are stored.
//!
//! PTX lets a store take a register that is wider than its type, and stores the low bits. LLVM does
//! so for `(short)as_int(x)`, and for a float in a packed struct. But if a float instruction has
//! written that register, `ptxas` 12.9 and 13.0 store the float's value as an integer. A `cvt`
//! between integer types before the store prevents that, and costs no instruction.

use std::fmt::Write;

/// Gives each store in LLVM's PTX registers of its own width.
pub(crate) fn truncate_first(ptx: &str) -> String {
    let mut text = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        text.push_str(truncated(line).as_deref().unwrap_or(line));
    }
    text
}

fn truncated(line: &str) -> Option<String> {
    let rest = line.strip_prefix("\tst.")?;
    let ((qualifiers, _), (before, values)) = (rest.split_once(" \t")?, line.split_once("], ")?);
    let bits: u32 = qualifiers.rsplit_once(".b")?.1.parse().ok()?;
    // A cache policy may follow the values.
    let end = match values.starts_with('{') {
        true => values.find('}')?,
        false => values.find([',', ';'])?,
    };
    let (mut conversions, mut narrow) = (String::new(), Vec::new());
    for (index, value) in values[..end].split(", ").enumerate() {
        let register = value.trim_start_matches('{');
        narrow.push(match width(register).filter(|&it| it > bits) {
            Some(wide) => {
                let low = format!("%low{index}");
                let _ = write!(
                    conversions,
                    "\t.reg .b{bits} {low};\n\tcvt.u{bits}.u{wide} \t{low}, {register};\n"
                );
                value.replace(register, &low)
            }
            None => value.to_owned(),
        });
    }
    let (narrow, after) = (narrow.join(", "), &values[end..]);
    (!conversions.is_empty())
        .then(|| format!("\t{{\n{conversions}{before}], {narrow}{after}\t}}\n"))
}

/// The bits of a register, by LLVM's name for it.
fn width(register: &str) -> Option<u32> {
    match register.trim_end_matches(|it: char| it.is_ascii_digit()) {
        "%rs" => Some(16),
        "%r" => Some(32),
        "%rd" => Some(64),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_registers_that_are_wider_than_the_store_are_converted() {
        let kept =
            "\tst.global.b32 \t[%rd1], %r2;\n\tst.b8 \t[%rd1], 7;\n\tld.b8 \t%rs1, [%rd1];\n";
        assert_eq!(truncate_first(kept), kept);
        assert_eq!(
            truncate_first("\tst.shared.v2.b8 \t[%r1+2], {%rs1, 0};\n"),
            "\t{\n\t.reg .b8 %low0;\n\tcvt.u8.u16 \t%low0, %rs1;\n\tst.shared.v2.b8 \t[%r1+2], {%low0, 0};\n\t}\n"
        );
    }
}
