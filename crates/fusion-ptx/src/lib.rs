//! Parses PTX, and raises it to LLVM IR. The IR is written as text, so nothing here links LLVM.
//!
//! This crate is a part of `kfuse`, and its interface may change in any release. Depend on `kfuse`.
//!
//! The parser knows PTX's shape and not its instructions, so it reads those of later versions too.
//!
//! ```
//! let text = ".version 9.4 .target sm_90 .address_size 64
//!     .entry clear(.param .align 8 .b8 view[24]) {
//!         .reg .b64 %at;
//!         ld.param.u64 %at, [view+8];
//!         st.u32 [%at], 0;
//!     }";
//! let module = fusion_ptx::parse(text)?;
//! let kernel = &module.functions[0];
//! assert_eq!(kernel.loaded_bytes(), [[8..16]]);
//!
//! let ir = fusion_ptx::raise(&module, &fusion_ptx::Request::default())?;
//! assert!(ir.contains("store i32 0"));
//! # Ok::<(), fusion_ptx::Error>(())
//! ```

mod error;
mod lexer;
pub mod limits;
mod loads;
mod parse;
mod raise;
mod syntax;
mod words;

pub use error::Error;
pub use parse::{parse, parse_fragment, parse_headers};
pub use raise::{Request, raise};
pub use syntax::{
    Directive, Function, Guard, Instruction, Linkage, Module, Operand, Statement, StatementKind,
    Term, Variable,
};
pub use words::Effect;
