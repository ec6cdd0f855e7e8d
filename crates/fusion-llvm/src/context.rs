//! The owner of all types and constants, and the collector of LLVM's diagnostics.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Once;

use inkwell::llvm_sys::LLVMDiagnosticSeverity;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef};
use inkwell::targets::{InitializationConfig, Target};

use crate::text;

/// What LLVM refused, in its own words.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are neither IR text nor bitcode that this LLVM reads.
    #[error("{0}")]
    Parse(String),
    /// The IR breaks LLVM's rules.
    #[error("invalid LLVM IR: {0}")]
    Invalid(String),
    /// Two modules cannot be joined.
    #[error("cannot link: {0}")]
    Link(String),
    /// A pass pipeline is misspelled or failed.
    #[error("{0}")]
    Passes(String),
    /// The triple has no backend, or the backend refused the code.
    #[error("{0}")]
    Backend(String),
}

/// An LLVM context. One thread uses it, and everything made in it borrows from it.
pub struct Context {
    inner: inkwell::context::Context,
    /// Without a handler, LLVM ends the process on an error diagnostic. With one it reports
    /// success, so the errors are kept here for the call that caused them.
    errors: Rc<RefCell<Vec<String>>>,
}

impl Context {
    /// A fresh context, with every backend registered.
    pub fn new() -> Self {
        initialize();
        let context = Self {
            inner: inkwell::context::Context::create(),
            errors: Rc::default(),
        };
        let errors = Rc::as_ptr(&context.errors).cast_mut().cast();
        llvm!(core::LLVMContextSetDiagnosticHandler(
            context.inner.raw(),
            Some(record),
            errors
        ));
        context
    }

    pub(crate) fn raw(&self) -> LLVMContextRef {
        self.inner.raw()
    }

    /// Where types and constants come from.
    pub fn ir(&self) -> Ir<'_> {
        Ir::wrap(self.raw())
    }

    /// The error diagnostics since the last call, if there were any.
    pub(crate) fn take_errors(&self) -> Option<String> {
        let errors = self.errors.take();
        (!errors.is_empty()).then(|| errors.join("\n"))
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

/// A handle to a [`Context`] that makes types, constants, attributes and metadata.
#[derive(Clone, Copy)]
pub struct Ir<'ctx> {
    pub(crate) raw: LLVMContextRef,
    context: PhantomData<&'ctx Context>,
}

impl Ir<'_> {
    pub(crate) fn wrap(raw: LLVMContextRef) -> Self {
        Self {
            raw,
            context: PhantomData,
        }
    }
}

/// The major, minor and patch version of the LLVM library that is loaded.
pub fn version() -> [u32; 3] {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    llvm!(core::LLVMGetVersion(&mut major, &mut minor, &mut patch));
    [major, minor, patch]
}

pub(crate) fn initialize() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        Target::initialize_all(&InitializationConfig::default());
        // Otherwise invalid IR with a debug-info flag aborts the process while it is parsed.
        let options = [
            c"kfuse".as_ptr(),
            c"-disable-auto-upgrade-debug-info".as_ptr(),
        ];
        llvm!(support::LLVMParseCommandLineOptions(
            2,
            options.as_ptr(),
            c"".as_ptr()
        ));
    });
}

extern "C" fn record(info: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    if llvm!(core::LLVMGetDiagInfoSeverity(info)) == LLVMDiagnosticSeverity::LLVMDSError {
        // SAFETY: the pointer is `Context::errors`, which is dropped after the LLVM context.
        let errors = unsafe { &*errors.cast::<RefCell<Vec<String>>>() };
        errors
            .borrow_mut()
            .push(text::message(llvm!(core::LLVMGetDiagInfoDescription(info))));
    }
}
