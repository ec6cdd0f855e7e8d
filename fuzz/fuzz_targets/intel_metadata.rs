//! Whatever the metadata of the two Intel passes holds, they give an error and change nothing, or
//! give a valid module that a second run leaves alone.
//!
//! The input is a list of edits to well-formed metadata, so that every module parses.
//!
//! ```text
//! cargo fuzz run -s none intel_metadata -- -max_total_time=60 -max_len=18 -len_control=0
//! ```
#![cfg_attr(fuzzing, no_main)]

#[macro_use]
mod entry;

use fusion_llvm::{Context, Module};
use igc_enqueue::{Release, Step};

const CODE: &str = r#"
@variable = global i32 0
declare i32 @__builtin_IB_get_parent_event()
declare i32 @__builtin_IB_get_object_id(i32)
declare i32 @llvm.genx.oword.ld.i32(i32, i32, i32)
define dllexport void @k(i32 %buffer, ptr addrspace(1) %out, i32 %workDim) {
  %event = call i32 @__builtin_IB_get_parent_event()
  %word = call i32 @f(i32 %buffer, i32 %workDim)
  ret void
}
define i32 @f(i32 %surface, i32 %unused) {
  %id = call i32 @__builtin_IB_get_object_id(i32 0)
  %word = call i32 @llvm.genx.oword.ld.i32(i32 0, i32 %surface, i32 %id)
  %again = call i32 @f(i32 %surface, i32 %surface)
  ret i32 %word
}
"#;

/// Each node's name and operands.
#[rustfmt::skip]
const NODES: &[(&str, &[&str])] = &[
    ("genx.kernels", &["!0"]),
    ("igc.functions", &["!3", "!4"]),
    ("IGCMetadata", &["!12"]),
    ("kfuse.implicit.params", &["!24"]),
    ("0", &["ptr @k", r#"!"k""#, "!1", "i32 0", "null", "null", "!2"]),
    ("1", &["i32 2", "i32 0", "i32 0"]),
    ("2", &[r#"!"buffer_t""#, r#"!"image2d_t""#]),
    ("3", &["ptr @k", "!5"]),
    ("4", &["ptr @f", "!6"]),
    ("5", &["!7", "!9"]),
    ("6", &["!8"]),
    ("7", &[r#"!"function_type""#, "i32 0"]),
    ("8", &[r#"!"function_type""#, "i32 2"]),
    ("9", &[r#"!"implicit_arg_desc""#, "!10"]),
    ("10", &["i32 45", "!11", r#"!{!"struct_arg_offset", i32 4}"#]),
    ("11", &[r#"!"explicit_arg_num""#, "i32 1"]),
    ("12", &[r#"!"ModuleMD""#, "!13", "!20"]),
    ("13", &[r#"!"FuncMD""#, "!14", "!15"]),
    ("14", &[r#"!"FuncMDMap[0]""#, "ptr @k"]),
    ("15", &[r#"!"FuncMDValue[0]""#, "!16", "!23"]),
    ("16", &[r#"!"implicitArgInfoList""#, "!17"]),
    ("17", &[r#"!"implicitArgInfoListVec[0]""#, "!18", "!19", r#"!{!"structArgOffset", i32 4}"#]),
    ("18", &[r#"!"argId""#, "i32 42"]),
    ("19", &[r#"!"explicitArgNum""#, "i32 1"]),
    ("20", &[r#"!"compOpt""#, "!21", "!22"]),
    ("21", &[r#"!"UseBindlessMode""#, "i1 true"]),
    ("22", &[r#"!"UseLegacyBindlessMode""#, "i1 true"]),
    ("23", &[r#"!"pulledArgs""#, "!19"]),
    ("24", &["null", "i32 0"]),
];

/// How many of [`NODES`] are module-level, and can hold only nodes.
const NAMED: usize = 4;

const ODD_OPERANDS: [&str; 8] = [
    "null",
    "!{}",
    "!{null}",
    "!DIExpression()",
    "i1 false",
    "i128 -1",
    "ptr @variable",
    "i32 undef",
];

fn source(edits: &[u8]) -> String {
    let mut nodes: Vec<Vec<String>> = (NODES.iter())
        .map(|(_, operands)| operands.iter().map(|&operand| operand.into()).collect())
        .collect();
    let words: Vec<_> = (NODES.iter().flat_map(|(_, operands)| *operands))
        .chain(&ODD_OPERANDS)
        .collect();
    for &[node, position, action, choice] in edits.as_chunks().0 {
        let (node, choice) = (usize::from(node) % NODES.len(), usize::from(choice));
        let operand = match action / 3 % 2 {
            _ if node < NAMED => format!("!{}", choice % (NODES.len() - NAMED)),
            0 => words[choice % words.len()].to_string(),
            _ => format!("i32 {}", choice as i8),
        };
        let operands = &mut nodes[node];
        let position = usize::from(position) % (operands.len() + 1);
        match action % 3 {
            0 if position < operands.len() => operands[position] = operand,
            1 if position < operands.len() => drop(operands.remove(position)),
            _ => operands.insert(position, operand),
        }
    }
    let lines = (NODES.iter().zip(nodes))
        .map(|((name, _), operands)| format!("!{name} = !{{{}}}\n", operands.join(", ")));
    lines.fold(CODE.to_owned(), |text, line| text + &line)
}

fn check(source: &str, pass: impl Fn(&Module) -> bool) {
    let context = Context::new();
    let module = Module::parse(&context, "fuzz", source.as_bytes()).expect("only metadata varies");
    let before = module.to_string();
    if !pass(&module) {
        return assert_eq!(module.to_string(), before);
    }
    module.verify().expect("valid output");
    let after = module.to_string();
    assert!(pass(&module), "a second run fails on:\n{after}");
    assert_eq!(module.to_string(), after);
}

entry!(run_passes);

fn run_passes(bytes: &[u8]) {
    let [switches, releases, edits @ ..] = bytes else {
        return;
    };
    let on = |bit: usize| switches >> bit & 1 == 1;
    let source = source(edits);

    let mut options = genx_bindless::Options::default();
    (options.buffers, options.images, options.efficient_64bit) = (on(4), on(5), on(6));
    check(&source, |module| {
        genx_bindless::promote(module, options).is_ok()
    });

    let release = |choice: u8| {
        [None, Some(Release::Igc2022), Some(Release::Igc2026)][usize::from(choice % 3)]
    };
    let mut options = igc_enqueue::Options::default();
    (options.form, options.numbering) = (release(*releases), release(releases / 3));
    options.buffer_offsets = on(7);
    let steps: Vec<_> = (0..4)
        .filter(|&bit| on(bit))
        .map(|bit| Step::ALL[bit])
        .collect();
    check(&source, |module| {
        igc_enqueue::run(module, &steps, options).is_ok()
    });
}
