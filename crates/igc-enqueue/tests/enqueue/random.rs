//! Random call graphs, recursion included, evaluated symbolically before and after the pass.

use std::collections::HashMap;

use fusion_llvm::{Context, Function, Value};
use igc_enqueue::Step;
use proptest::prelude::*;

use crate::{list, module, parse, run};

const FUNCTIONS: [&str; 5] = ["k0", "k1", "f", "g", "h"];
const PARAMS: usize = 3;
const CALL_DEPTH: usize = 4;

/// The builtins that return `i32`, from the third of the seven on.
const BUILTINS: [&str; 5] = [
    "max_workgroup_size",
    "parent_event",
    "prefered_workgroup_multiple",
    "object_id",
    "block_simd_size",
];

#[derive(Clone, Debug)]
enum Statement {
    Ask(usize, usize),
    Call(usize, [usize; PARAMS]),
}

fn body() -> impl Strategy<Value = Vec<Statement>> {
    let ask = (0..BUILTINS.len(), 0..PARAMS).prop_map(|(builtin, n)| Statement::Ask(builtin, n));
    let call = (0..FUNCTIONS.len(), prop::array::uniform3(0..PARAMS))
        .prop_map(|(callee, arguments)| Statement::Call(callee, arguments));
    prop::collection::vec(prop_oneof![ask, call], 0..4)
}

fn source(bodies: &[Vec<Statement>], newer: bool) -> String {
    let mut code = String::new();
    for (name, body) in FUNCTIONS.iter().zip(bodies) {
        code += &format!("define void @{name}(i32 %p0, i32 %p1, i32 %p2) {{\n");
        for (line, statement) in body.iter().enumerate() {
            code += &match *statement {
                Statement::Ask(builtin, number) => {
                    let operand = if builtin < 3 {
                        String::new()
                    } else {
                        format!("i32 {number}")
                    };
                    let name = BUILTINS[builtin];
                    format!(
                        "%v{line} = call i32 @get_{name}({operand})\ncall void (...) @use(i32 %v{line})\n"
                    )
                }
                Statement::Call(callee, [a, b, c]) => {
                    format!(
                        "call void @{}(i32 %p{a}, i32 %p{b}, i32 %p{c})\n",
                        FUNCTIONS[callee]
                    )
                }
            };
        }
        code += "ret void\n}\n";
    }
    let text = module(&code, &FUNCTIONS.map(|name| (name, "")));
    if newer {
        text.replace(", !{!\"implicit_arg_desc\"}", "")
            + "!IGCMetadata = !{!1}\n!1 = !{!\"ModuleMD\"}"
    } else {
        text
    }
}

/// What `@use` is given when a kernel runs. A source parameter is its position in the kernel, and
/// anything from the runtime is spelled as in a list.
fn evaluate(text: &str, kernel: &str, first_id: usize) -> Vec<String> {
    fn enter(
        function: Function,
        arguments: Vec<String>,
        depth: usize,
        first_id: usize,
        used: &mut Vec<String>,
    ) {
        assert_eq!(function.params().len(), arguments.len());
        let mut values: HashMap<Value, _> = function
            .params()
            .into_iter()
            .zip(arguments.clone())
            .collect();
        for call in function.instructions() {
            let Some(callee) = call.callee() else {
                continue;
            };
            let name = callee.name();
            if let Some(builtin) = BUILTINS.iter().position(|end| name.ends_with(end)) {
                let number = call
                    .arguments()
                    .first()
                    .map(|n| n.as_unsigned().unwrap() as usize);
                let number = match number {
                    Some(position) if name.ends_with("object_id") => {
                        format!(":{}", arguments[position])
                    }
                    Some(block) => format!(":{block}"),
                    None => String::new(),
                };
                values.insert(call, format!("{}{number}", first_id + builtin));
                continue;
            }
            let passed = call
                .arguments()
                .iter()
                .map(|value| values[value].clone())
                .collect();
            if name == "use" {
                used.extend(passed);
            } else if depth < CALL_DEPTH {
                enter(callee, passed, depth + 1, first_id, used);
            }
        }
    }
    let context = Context::new();
    let module = parse(&context, text);
    let mut arguments: Vec<_> = (0..PARAMS).map(|position| position.to_string()).collect();
    arguments.extend(list(text, kernel).split_whitespace().map(str::to_owned));
    let mut used = Vec::new();
    enter(
        module.function(kernel).unwrap(),
        arguments,
        0,
        first_id,
        &mut used,
    );
    used
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn every_builtin_gets_the_kernels_value(
        bodies in prop::collection::vec(body(), FUNCTIONS.len()),
        newer: bool,
    ) {
        let input = source(&bodies, newer);
        let output = run(&input, &Step::ALL).unwrap();
        prop_assert!(!output.contains("call i32 @__builtin") && !output.contains("kfuse"));
        let first_id = if newer { 39 } else { 42 };
        for kernel in &FUNCTIONS[..2] {
            prop_assert_eq!(evaluate(&output, kernel, first_id), evaluate(&input, kernel, first_id));
        }

        let stepwise = Step::ALL.iter().fold(input, |text, &step| run(&text, &[step]).unwrap());
        let code = |text: &str| text.split_once("\n!").unwrap().0.to_owned();
        prop_assert_eq!(code(&stepwise), code(&output));
        for name in FUNCTIONS {
            prop_assert_eq!(list(&stepwise, name), list(&output, name));
        }
        for step in Step::ALL {
            prop_assert_eq!(&run(&output, &[step]).unwrap(), &output);
        }
    }
}
