//! IR text, bitcode and SPIR-V, whole and damaged.

use fusion_llvm::{Context, Module};
use fusion_plan::{Source, SourceKind};

use crate::{assert_has, example, load, nvptx, refusal};

fn symbols(source: Source) -> Vec<String> {
    let context = Context::new();
    let program = load(&context, &[source]).unwrap();
    program
        .kernels()
        .iter()
        .map(|kernel| kernel.symbol.clone())
        .collect()
}

fn bitcode() -> Vec<u8> {
    let text = example("rust/kernels.ll").bytes().unwrap().to_vec();
    Module::parse(&Context::new(), "kernels", &text)
        .unwrap()
        .to_bitcode()
}

#[test]
fn bitcode_and_marked_text_give_the_same_kernels() {
    let text = example("rust/kernels.ll").bytes().unwrap().to_vec();
    let saved = format!(
        "\u{feff}{}",
        String::from_utf8(text).unwrap().replace('\n', "\r\n")
    );
    for source in [
        Source::from_memory("a", SourceKind::Bitcode, bitcode()),
        Source::from_memory("a", SourceKind::LlvmText, saved),
    ] {
        assert_eq!(symbols(source), ["bucket", "hash"]);
    }
}

#[test]
fn spirv_gives_the_kernels_of_the_ir_it_came_from() {
    let expected = symbols(example("sycl/kernels.ll"));
    assert_eq!(expected.len(), 5);
    assert_eq!(symbols(example("sycl/kernels.spv")), expected);
}

#[test]
fn damaged_bitcode_is_an_error_whatever_the_file_is_called() {
    let whole = bitcode();
    for kind in [SourceKind::Bitcode, SourceKind::LlvmText] {
        let cut = Source::from_memory("cut", kind, &whole[..whole.len() / 8 * 4]);
        assert_has(
            &refusal(&[cut]),
            "cut: the bitcode is cut short, corrupt, or from an LLVM newer",
        );
    }
    let empty = Source::from_memory("empty", SourceKind::Bitcode, "");
    assert_eq!(refusal(&[empty]), "empty: it is not LLVM bitcode");
}

#[test]
fn damaged_spirv_is_an_error() {
    let whole = example("sycl/kernels.spv").bytes().unwrap().to_vec();
    let refused = |bytes: &[u8]| refusal(&[Source::from_memory("a", SourceKind::SpirV, bytes)]);
    for length in [4, 20, 28, whole.len() / 2, whole.len() - 4, whole.len() - 1] {
        assert_has(&refused(&whole[..length]), "cut short");
    }
    let changed = |at: usize, byte| {
        let mut bytes = whole.clone();
        bytes[at] = byte;
        refused(&bytes)
    };
    assert_has(&changed(0, 0), "not little-endian binary SPIR-V");
    assert_has(&changed(5, 9), "it is SPIR-V 1.9");
    // The high byte of the first instruction's opcode.
    assert_has(&changed(21, 0x7F), "the SPIR-V is corrupt");
}

#[test]
fn bad_text_is_reported_with_its_line() {
    assert_has(
        &refusal(&[nvptx("a", "\ndefine oops")]),
        "a: line 3:8: error: expected type",
    );
    let invalid = "define i32 @f() { %x = add i32 %x, 1\n ret i32 %x }";
    assert_has(&refusal(&[nvptx("a", invalid)]), "a: invalid LLVM IR");
    assert_has(
        &refusal(&[example("absent.ll")]),
        "absent.ll`: No such file",
    );
}

#[test]
fn a_code_object_is_not_fused() {
    let code = Source::from_memory("a", SourceKind::Hsaco, "");
    assert_has(&refusal(&[code]), "but not fused");
}
