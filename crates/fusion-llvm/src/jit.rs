//! Loading machine code into this process.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::rc::Rc;

use inkwell::llvm_sys::error::LLVMErrorRef;
use inkwell::llvm_sys::orc2::lljit::LLVMOrcLLJITRef;
use inkwell::llvm_sys::orc2::{LLVMJITEvaluatedSymbol, LLVMJITSymbolFlags, LLVMOrcCSymbolMapPair};

use crate::machine::take_error;
use crate::{Error, context, text};

/// An object file linked into this process. Its code and data stay until this is dropped.
pub struct Jit {
    raw: LLVMOrcLLJITRef,
    /// The causes of a failed look-up, which LLVM would otherwise print.
    errors: Rc<RefCell<Vec<String>>>,
}

impl Jit {
    /// Takes an object file from [`Machine::host`](crate::Machine::host). Its undefined symbols
    /// are sought among `imports`, which pairs names with addresses, and then in the process.
    pub fn load(object: &[u8], imports: &[(&str, usize)]) -> Result<Self, Error> {
        context::initialize();
        let mut raw = null_mut();
        check(llvm!(orc2::lljit::LLVMOrcCreateLLJIT(&mut raw, null_mut())))?;
        let jit = Self {
            raw,
            errors: Rc::default(),
        };
        let session = llvm!(orc2::lljit::LLVMOrcLLJITGetExecutionSession(raw));
        let errors = Rc::as_ptr(&jit.errors).cast_mut().cast();
        llvm!(orc2::LLVMOrcExecutionSessionSetErrorReporter(
            session, record, errors
        ));

        let library = llvm!(orc2::lljit::LLVMOrcLLJITGetMainJITDylib(raw));
        let mut symbols: Vec<_> = imports
            .iter()
            .map(|&(name, address)| jit.symbol(name, address))
            .collect();
        let unit = llvm!(orc2::LLVMOrcAbsoluteSymbols(
            symbols.as_mut_ptr(),
            symbols.len()
        ));
        check(llvm!(orc2::LLVMOrcJITDylibDefine(library, unit)))
            .inspect_err(|_| llvm!(orc2::LLVMOrcDisposeMaterializationUnit(unit)))?;

        let buffer = llvm!(core::LLVMCreateMemoryBufferWithMemoryRangeCopy(
            object.as_ptr().cast(),
            object.len(),
            c"kernels".as_ptr()
        ));
        check(llvm!(orc2::lljit::LLVMOrcLLJITAddObjectFile(
            raw, library, buffer
        )))?;
        Ok(jit)
    }

    fn symbol(&self, name: &str, address: usize) -> LLVMOrcCSymbolMapPair {
        const EXPORTED: u8 = 1;
        LLVMOrcCSymbolMapPair {
            Name: llvm!(orc2::lljit::LLVMOrcLLJITMangleAndIntern(
                self.raw,
                text::c_string(name).as_ptr()
            )),
            Sym: LLVMJITEvaluatedSymbol {
                Address: address as u64,
                Flags: LLVMJITSymbolFlags {
                    GenericFlags: EXPORTED,
                    TargetFlags: 0,
                },
            },
        }
    }

    /// The address of an external function or variable. The first look-up links the object.
    pub fn address(&self, name: &str) -> Result<usize, Error> {
        let mut address = 0;
        let error = llvm!(orc2::lljit::LLVMOrcLLJITLookup(
            self.raw,
            &mut address,
            text::c_string(name).as_ptr()
        ));
        match take_error(error) {
            None => Ok(address as usize),
            Some(message) => Err(Error::Link(
                self.errors.take().into_iter().next().unwrap_or(message),
            )),
        }
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        take_error(llvm!(orc2::lljit::LLVMOrcDisposeLLJIT(self.raw)));
    }
}

fn check(error: LLVMErrorRef) -> Result<(), Error> {
    take_error(error).map_or(Ok(()), |message| Err(Error::Link(message)))
}

extern "C" fn record(errors: *mut c_void, error: LLVMErrorRef) {
    // SAFETY: the pointer is `Jit::errors`, which is dropped after the session. A JIT without
    // compile threads reports on the thread that asked.
    let errors = unsafe { &*errors.cast::<RefCell<Vec<String>>>() };
    errors.borrow_mut().extend(take_error(error));
}
