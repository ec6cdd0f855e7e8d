//! Resolves OpenCL device-enqueue builtins to implicit arguments for Intel GPUs.
//!
//! A builtin such as `__builtin_IB_get_event_pool` asks for a value that only the runtime has. Each
//! function has a list, in metadata, of such implicit arguments, and one trailing parameter for each
//! entry. The four [`Step`]s get from calls to parameters. The design is that of Intel's graphics
//! compiler.
//!
//! All steps work on a model of the module, which is written back only once they have all succeeded.
//!
//! Linking this crate registers the pass `igc-enqueue`, and each step as a pass of its own.
//!
//! ```
//! use fusion_llvm::{Context, Module};
//! use igc_enqueue::{Options, Step};
//!
//! let source = r#"
//!     declare i32 @__builtin_IB_get_parent_event()
//!     define spir_kernel void @k(ptr addrspace(1) %out) {
//!       %event = call i32 @__builtin_IB_get_parent_event()
//!       store i32 %event, ptr addrspace(1) %out
//!       ret void
//!     }
//!     !igc.functions = !{!0}
//!     !0 = !{ptr @k, !{!{!"function_type", i32 0}}}"#;
//! let context = Context::new();
//! let module = Module::parse(&context, "example", source.as_bytes())?;
//! igc_enqueue::run(&module, &Step::ALL, Options::default())?;
//! assert!(module.to_string().contains("store i32 %deviceEnqueueParentEvent"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analysis;
mod appending;
mod builtins;
mod commit;
mod entry;
mod forwarding;
mod metadata;
mod pass;
mod program;
mod propagation;
mod resolution;
mod signature;

use fusion_llvm::Module;

use crate::program::Program;

/// One step on the way from builtin calls to parameters. Running one again changes nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// Lists what each function's own builtin calls ask for.
    Analysis,
    /// Adds each function's list to those of its callers, and sorts the lists.
    Propagation,
    /// Adds a parameter for each entry, and passes it on at calls.
    Appending,
    /// Replaces each builtin call by its parameter.
    Resolution,
}

impl Step {
    /// The whole pass.
    pub const ALL: [Self; 4] = [
        Self::Analysis,
        Self::Propagation,
        Self::Appending,
        Self::Resolution,
    ];
}

/// A release of Intel's compiler. Both the IDs of implicit arguments and the place of the lists
/// have changed, and a module does not say which release it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Release {
    /// November 2022: lists are in `!igc.functions`, and the seven builtins have the IDs 40 to 46.
    Igc2022,
    /// August 2026: lists are in `!IGCMetadata`, and the seven builtins have the IDs 37 to 43.
    Igc2026,
}

/// How to read and extend a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Where the lists are. By default, where the module has some; if it has none, in
    /// `!IGCMetadata` if that exists.
    pub form: Option<Release>,
    /// What the IDs mean. By default, what goes with the form.
    pub numbering: Option<Release>,
    /// Whether appending first gives kernels a `bufferOffset` for each global or constant pointer.
    pub buffer_offsets: bool,
}

/// Why a step cannot be done.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Metadata does not have the expected shape.
    #[error("malformed !{name}: {problem}")]
    Metadata {
        /// The module-level metadata that holds it.
        name: &'static str,
        /// What is wrong, and where.
        problem: String,
    },
    /// A function with a body has no node in `!igc.functions`.
    #[error("@{function} has a body but no node in !igc.functions")]
    Unlisted {
        /// Its symbol.
        function: String,
    },
    /// A function with a body is variadic.
    #[error("@{function} is variadic, so it cannot take implicit arguments")]
    Variadic {
        /// Its symbol.
        function: String,
    },
    /// A builtin is called with the wrong operands or result.
    #[error("in @{function}, the call of {builtin} {problem}")]
    Builtin {
        /// Where the call is.
        function: String,
        /// What it calls.
        builtin: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A builtin, or a function that needs new parameters, is used other than in a plain call.
    #[error(
        "@{function} needs implicit arguments, which only a direct call of the right type can \
         pass, but {user} uses it otherwise"
    )]
    IndirectUse {
        /// The builtin or function.
        function: String,
        /// What uses it.
        user: String,
    },
    /// A caller cannot supply what its callee needs.
    #[error("@{caller} cannot pass {argument} to @{callee}: {problem}")]
    Forwarding {
        /// Where the call is.
        caller: String,
        /// What it calls.
        callee: String,
        /// The callee's implicit argument.
        argument: String,
        /// Why not.
        problem: String,
    },
    /// A builtin is called from a function that runs on the stack-call convention.
    #[error(
        "@{function} calls {builtin} but can take no implicit arguments: it is, or is called from, \
         a function marked \"visaStackCall\" or \"referenced-indirectly\""
    )]
    StackCall {
        /// Where the call is.
        function: String,
        /// What it calls.
        builtin: String,
    },
    /// A step that has to come first has not been run.
    #[error("@{function} {problem}: run {} first", pass::name(*step))]
    MissingStep {
        /// The function that shows it.
        function: String,
        /// What it lacks.
        problem: String,
        /// The step that supplies it.
        step: Step,
    },
}

/// Runs those of the four steps that are in `steps`, always in the order of [`Step::ALL`]. After
/// an error the module is as it was.
pub fn run(module: &Module, steps: &[Step], options: Options) -> Result<(), Error> {
    let mut program = Program::read(module, options)?;
    let mut edits = commit::Edits::default();
    for step in Step::ALL.into_iter().filter(|step| steps.contains(step)) {
        match step {
            Step::Analysis => analysis::run(&mut program)?,
            Step::Propagation => propagation::run(&mut program)?,
            Step::Appending => edits.calls = appending::run(&mut program, options)?,
            Step::Resolution => edits.builtins = resolution::run(&program)?,
        }
    }
    commit::apply(program, edits);
    Ok(())
}
