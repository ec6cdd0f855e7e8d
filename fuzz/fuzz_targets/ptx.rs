//! Any text is refused with a place inside it, or is raised to IR that LLVM reads and verifies.
//!
//! ```text
//! mkdir -p fuzz/corpus/ptx
//! cargo fuzz run -s none ptx fuzz/corpus/ptx crates/fusion-ptx/tests/ptx examples/triton -- -max_total_time=60
//! ```
#![cfg_attr(fuzzing, no_main)]

#[macro_use]
mod entry;

use fusion_llvm::{Context, Module};
use fusion_ptx::{Error, Request, parse, parse_fragment, parse_headers, raise};

entry!(parse_and_raise);

fn parse_and_raise(bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    let check = |error: Error| assert!(text.get(error.span.clone()).is_some(), "{error}");
    for statement in parse_fragment(text) {
        assert!(text.get(statement.span).is_some());
    }
    parse_headers(text).map_or_else(check, drop);
    let module = match parse(text) {
        Ok(module) => module,
        Err(error) => return check(error),
    };
    for function in &module.functions {
        assert_eq!(function.loaded_bytes().len(), function.parameters.len());
    }
    for is_literal in [false, true] {
        let request = Request {
            all_variables: true,
            is_literal,
            ..Request::default()
        };
        match raise(&module, &request) {
            Ok(ir) => {
                if let Err(error) = Module::parse(&Context::new(), "raised", ir.as_bytes()) {
                    panic!("{error}\n{ir}");
                }
            }
            Err(error) => check(error),
        }
    }
}
