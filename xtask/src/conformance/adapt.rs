//! Check lines that cannot hold as upstream wrote them, and what is checked in their place.

use super::regex;

/// Which check lines a rule looks at.
enum Scope {
    All,
    /// Those about a call of `llvm.dbg.*`, with the `-SAME` lines after them.
    DebugCalls,
}

struct Rule {
    scope: Scope,
    /// Patterns and their replacements, applied in order.
    edits: &'static [(&'static str, &'static str)],
    reason: &'static str,
}

const RULES: &[Rule] = &[
    Rule {
        scope: Scope::All,
        edits: &[
            (r"(?:void|i\d+) \([^@]*\)\* @", "ptr @"),
            (
                r"(?:\b(?:i\d+|half|float|double)|%[a-zA-Z][\w.]*\w)( addrspace\(\d+\))?\*",
                "ptr$1",
            ),
            (r"\.p0i32\.p0i32\b", ".p0.p0"),
            (r"(predef\.[\w.]*\.p0)i32\b", "$1"),
        ],
        reason: "LLVM 22 has no typed pointers, so they are read as `ptr`",
    },
    Rule {
        scope: Scope::DebugCalls,
        edits: &[
            (r"(?:call )?(?:void )?@llvm\.dbg\.", "#dbg_"),
            (r"metadata ", ""),
            (r"\), !dbg ", ", "),
            (r"!dbg ", ""),
        ],
        reason: "LLVM 22 has no debug intrinsics, so they are read as debug records",
    },
    Rule {
        scope: Scope::All,
        edits: &[(r"> <i1 true(?:, i1 true)*>", "> splat (i1 true)")],
        reason: "LLVM 22 prints a vector of equal lanes as `splat`",
    },
    Rule {
        scope: Scope::All,
        edits: &[(r"nocapture (.*?align \d+)", "$1 captures(none)")],
        reason: "LLVM 22 prints `nocapture` as `captures(none)`, after the alignment",
    },
    Rule {
        scope: Scope::All,
        edits: &[(r"define void @fused_", "define ptx_kernel void @fused_")],
        reason: "LLVM 22 marks a kernel for NVPTX by its calling convention",
    },
];

/// A test with its check lines respelled, and for each rule that applied, the lines and the reason.
pub fn check_lines(text: &str) -> (String, Vec<String>) {
    let directive = regex(r"^\s*;+\s*([A-Z][A-Z0-9_-]*):");
    let debug_call = regex(r"@llvm\.dbg\.|#dbg_");
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let mut notes = Vec::new();
    for rule in RULES {
        let edits: Vec<_> = (rule.edits.iter())
            .map(|&(pattern, replacement)| (regex(pattern), replacement))
            .collect();
        let (mut changed, mut in_debug_call) = (Vec::new(), false);
        for (number, line) in (1_usize..).zip(&mut lines) {
            let Some(found) = directive.captures(line).filter(|found| &found[1] != "RUN") else {
                continue;
            };
            in_debug_call =
                debug_call.is_match(line) || in_debug_call && found[1].ends_with("-SAME");
            let applies = match rule.scope {
                Scope::All => true,
                Scope::DebugCalls => in_debug_call,
            };
            let new = (edits.iter().filter(|_| applies))
                .fold(line.clone(), |line, (pattern, to)| {
                    pattern.replace_all(&line, *to).into_owned()
                });
            if new != *line {
                *line = new;
                changed.push(number.to_string());
            }
        }
        if !changed.is_empty() {
            let noun = if changed.len() == 1 { "line" } else { "lines" };
            notes.push(format!("{noun} {}: {}", changed.join(", "), rule.reason));
        }
    }
    (lines.join("\n") + "\n", notes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_check_lines_are_respelled() {
        let text = "; CHECK: call void @llvm.dbg.value(metadata i8 addrspace(1)* %p\n\
                    ; CHECK-SAME: !dbg [[A]]\n\
                    ; CHECK: @use.p1i32(i32* [[V:%.*]]), !dbg [[B]]\n\
                    load i32* %p\n";
        let expected = "; CHECK: #dbg_value(ptr addrspace(1) %p\n\
                        ; CHECK-SAME: [[A]]\n\
                        ; CHECK: @use.p1i32(ptr [[V:%.*]]), !dbg [[B]]\n\
                        load i32* %p\n";
        let (text, notes) = check_lines(text);
        assert_eq!(text, expected);
        assert!(notes[0].starts_with("lines 1, 3: ") && notes[1].starts_with("lines 1, 2: "));
    }

    #[test]
    fn kernels_are_read_as_llvm_22_prints_them() {
        let text =
            "; CHECK: define void @fused_0(ptr nocapture byval(%a) align 8 %p, ptr align 4 %q\n";
        let expected = "; CHECK: define ptx_kernel void @fused_0(\
                        ptr byval(%a) align 8 captures(none) %p, ptr align 4 %q\n";
        assert_eq!(check_lines(text).0, expected);
    }
}
