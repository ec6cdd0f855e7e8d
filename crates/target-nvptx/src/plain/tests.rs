use fusion_llvm::Context;

use super::*;
use crate::emit::{generate_here, generate_in_child};
use crate::version::Version;

const INTEGERS: &str = "i1|i8|i16|i32|i64|<2 x i32>|<4 x i32>|<2 x i64>|<4 x i64>";
const FLOATS: &str = "half|float|double|<2 x float>|<4 x float>|<2 x double>|<4 x double>";

fn text(before: &str, heading: &str, body: &str) -> String {
    format!(
        "target triple = \"{}\"\n{before}\ndefine ptx_kernel void @k(ptr %p) {heading} {{\n\
         {body}\nret void\n}}",
        crate::arch::TRIPLE
    )
}

/// An operation on `%a` and `%b` of one type, with the type of its result.
type Operation = (String, &'static str, &'static str);

/// Each listed operation on each type that it takes.
fn operations() -> Vec<Operation> {
    let mut all = Vec::new();
    let types = || INTEGERS.split('|').chain(FLOATS.split('|'));
    let lanes = |ty: &'static str| ty.split_once(" x ").map(|it| it.0);
    let is_float = |ty: &str| listed_in(FLOATS, ty);
    let rank = |ty: &str| types().position(|it| it == ty);
    for ty in types() {
        let mut add = |text: String, result| all.push((text, ty, result));
        let (binary, comparisons, calls, suffix) = match ty {
            "half" => ("fadd fsub fmul fdiv", "fcmp uno", ON_FLOATS, "f16"),
            "float" => ("fadd fsub fmul fdiv", "fcmp one", ON_FLOATS, "f32"),
            "double" => ("fadd fsub fmul fdiv", "fcmp ult", ON_FLOATS, "f64"),
            _ if is_float(ty) => ("fadd fsub fmul fdiv", "", "", ""),
            _ => (
                "add sub mul udiv sdiv urem srem shl lshr ashr and or xor",
                "icmp slt",
                if listed("i32 i64", ty) {
                    ON_INTEGERS
                } else {
                    ""
                },
                ty,
            ),
        };
        for name in binary.split(' ') {
            add(format!("{name} {ty} %a, %b"), ty);
        }
        for name in calls.split_whitespace() {
            let rest = match name {
                "fma" => format!(", {ty} %b, {ty} %a"),
                "abs" => ", i1 false".to_owned(),
                _ if name.contains("min") || name.contains("max") || name == "copysign" => {
                    format!(", {ty} %b")
                }
                _ => String::new(),
            };
            add(
                format!("call {ty} @llvm.{name}.{suffix}({ty} %a{rest})"),
                ty,
            );
        }
        if lanes(ty).is_none() {
            add(format!("{comparisons} {ty} %a, %b"), "i1");
        }
        if is_float(ty) {
            add(format!("fneg {ty} %a"), ty);
        }
        for to in types().filter(|&to| to != ty && lanes(to) == lanes(ty)) {
            let casts = match (is_float(ty), is_float(to), rank(ty) < rank(to)) {
                (false, false, true) => "zext sext",
                (false, false, false) => "trunc",
                (true, true, true) => "fpext",
                (true, true, false) => "fptrunc",
                (false, true, _) => "uitofp sitofp",
                (true, false, _) => "fptoui fptosi",
            };
            for cast in casts.split(' ') {
                add(format!("{cast} {ty} %a to {to}"), to);
            }
        }
    }
    for name in OWN.split_whitespace() {
        let call = if name.starts_with("shfl") {
            "i32(i32 -1, i32 %a, i32 %b, i32 31)"
        } else {
            "z()"
        };
        all.push((format!("call i32 @llvm.nvvm.{name}.{call}"), "i32", "i32"));
    }
    all
}

fn listed_in(types: &str, ty: &str) -> bool {
    types.split('|').any(|it| it == ty)
}

#[test]
fn all_that_is_listed_compiles_here_as_it_does_in_llc() {
    let operations = operations();
    let context = Context::new();
    for part in operations.chunks(MOST_INSTRUCTIONS / 5) {
        let code = part.iter().enumerate().map(|(n, (operation, ty, result))| {
            let operation = operation.replace("%a", &format!("%a{n}"));
            format!(
                "%a{n} = load volatile {ty}, ptr %p\n%b{n} = load volatile {ty}, ptr %p, align 1\n\
                 %c{n} = {}\nstore volatile {result} %c{n}, ptr addrspace(3) @tile\n",
                operation.replace("%b", &format!("%b{n}"))
            )
        });
        let body = code.collect::<String>() + &format!("call void @{BARRIER}(i32 0)");
        let tile = "@tile = internal addrspace(3) global [8 x i32] undef, align 32";
        let text = text(tile, "\"nvvm.reqntid\"=\"32,1,1\"", &body);
        for arch in ["sm_50", "sm_90", "sm_120"] {
            let module = Module::parse(&context, "plain", text.as_bytes()).unwrap();
            assert!(is_plain(&module));
            let version = Version::of_arch(arch).unwrap();
            let wanted = generate_in_child(&module.to_bitcode(), arch, version).unwrap();
            let made = generate_here(&module, arch, version).unwrap();
            assert_eq!(String::from_utf8(made), String::from_utf8(wanted), "{arch}");
        }
    }
}

#[test]
fn what_might_end_the_process_is_not_plain() {
    let long = "store volatile i32 0, ptr %p\n".repeat(MOST_INSTRUCTIONS);
    let context = Context::new();
    let is_plain = |before, heading, body| {
        let text = text(before, heading, body);
        is_plain(&Module::parse(&context, "k", text.as_bytes()).unwrap())
    };
    assert!(is_plain("", "", "br label %next\nnext:"));
    for (before, heading, body) in [
        ("", "", &long[..]),
        ("", "", "%x = call float @llvm.sin.f32(float 1.0)"),
        ("", "", "%x = frem float 1.0, 2.0"),
        ("", "", "%x = load i128, ptr %p"),
        ("", "", "%x = load i32, ptr addrspace(9) null"),
        ("", "", "%x = load atomic i32, ptr %p seq_cst, align 4"),
        ("", "", "%x = alloca i32"),
        ("", "", "store ptr @k, ptr %p"),
        ("", "", "store i64 ptrtoint (ptr @k to i64), ptr %p"),
        ("", "", "call void asm \"\", \"z\"(i32 0)"),
        ("", "gc \"other\"", ""),
        ("", "addrspace(1)", ""),
        ("", "prefix i32 1", ""),
        ("", "\"nvvm.cluster_dim\"=\"2,1,1\"", ""),
        ("", "\"nvvm.reqntid\"=\"many\"", ""),
        ("@g = addrspace(3) global i32 1", "", ""),
        ("@other = alias void (ptr), ptr @k", "", ""),
        ("module asm \"x\"", "", ""),
        ("!nvvm.annotations = !{}", "", ""),
    ] {
        assert!(!is_plain(before, heading, body), "{before}{heading}{body}");
    }
}
