//! Pass pipelines and code generation.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr::null_mut;
use std::rc::Rc;

use inkwell::OptimizationLevel;
use inkwell::llvm_sys::error::LLVMErrorRef;
use inkwell::llvm_sys::target_machine::{LLVMCodeGenFileType, LLVMTargetMachineRef};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, RelocMode, Target, TargetMachine, TargetTriple};

use crate::module::take_buffer;
use crate::{Error, Function, Module, context, text};

/// A backend set up for one processor.
#[derive(Clone)]
pub struct Machine(Rc<TargetMachine>);

/// What a [`Machine`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Text, such as PTX.
    Assembly,
    /// An object file.
    Object,
}

impl Machine {
    /// The backend for a triple. LLVM only warns about a processor it does not know, and may abort
    /// later, so the caller checks `cpu`.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Result<Self, Error> {
        thread_local! {
            /// Making one fills about a megabyte of tables, and a compilation asks several times.
            static MADE: RefCell<HashMap<[String; 3], Machine>> = RefCell::default();
        }
        let key = [triple, cpu, features].map(str::to_owned);
        if let Some(machine) = MADE.with_borrow(|made| made.get(&key).cloned()) {
            return Ok(machine);
        }
        let machine = Self::at_level(triple, cpu, features, OptimizationLevel::Default)?;
        MADE.with_borrow_mut(|made| made.insert(key, machine.clone()));
        Ok(machine)
    }

    /// The same with `llc`'s defaults. It is a new one, since generating code changes its options.
    #[doc(hidden)]
    pub fn like_llc(triple: &str, cpu: &str, features: &str) -> Result<Self, Error> {
        let machine = Self::at_level(triple, cpu, features, OptimizationLevel::Default)?;
        machine.0.set_asm_verbosity(true);
        Ok(machine)
    }

    fn at_level(
        triple: &str,
        cpu: &str,
        features: &str,
        level: OptimizationLevel,
    ) -> Result<Self, Error> {
        context::initialize();
        let no_backend = || Error::Backend(format!("LLVM has no backend for `{triple}`"));
        if [triple, cpu, features]
            .iter()
            .any(|text| text.contains('\0'))
        {
            return Err(no_backend());
        }
        let triple = TargetTriple::create(triple);
        let target = Target::from_triple(&triple).map_err(|_| no_backend())?;
        let machine = target.create_target_machine(
            &triple,
            cpu,
            features,
            level,
            RelocMode::PIC,
            CodeModel::Default,
        );
        machine.map(Rc::new).map(Self).ok_or_else(no_backend)
    }

    /// The backend for the processor that this process runs on.
    pub fn host(level: OptimizationLevel) -> Result<Self, Error> {
        let triple = TargetMachine::get_default_triple();
        let (cpu, features) = (
            TargetMachine::get_host_cpu_name(),
            TargetMachine::get_host_cpu_features(),
        );
        Self::at_level(
            &triple.as_str().to_string_lossy(),
            &cpu.to_string_lossy(),
            &features.to_string_lossy(),
            level,
        )
    }

    pub(crate) fn raw(&self) -> LLVMTargetMachineRef {
        self.0.as_mut_ptr()
    }

    /// Gives a module this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        module.set_triple(&self.0.get_triple().as_str().to_string_lossy());
        llvm!(target::LLVMSetModuleDataLayout(
            module.raw(),
            self.0.get_target_data().as_mut_ptr()
        ));
    }

    /// Generates code, and changes the module as it does. A fatal error in the backend ends the process.
    pub fn emit(&self, module: &Module, output: Output) -> Result<Vec<u8>, Error> {
        let kind = match output {
            Output::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            Output::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        let (mut message, mut buffer) = (null_mut(), null_mut());
        if llvm!(target_machine::LLVMTargetMachineEmitToMemoryBuffer(
            self.raw(),
            module.raw(),
            kind,
            &mut message,
            &mut buffer
        )) != 0
        {
            return Err(Error::Backend(text::message(message)));
        }
        let code = take_buffer(buffer);
        module
            .context()
            .take_errors()
            .map_or(Ok(code), |errors| Err(Error::Backend(errors)))
    }
}

impl<'ctx> Module<'ctx> {
    /// Runs a pipeline, spelled as for `opt -passes=`. Handles into the module may end here.
    pub fn run_passes(&self, pipeline: &str, machine: Option<&Machine>) -> Result<(), Error> {
        let (options, machine) = (
            PassBuilderOptions::create(),
            machine.map_or(null_mut(), Machine::raw),
        );
        self.outcome(llvm!(transforms::pass_builder::LLVMRunPasses(
            self.raw(),
            text::c_string(pipeline).as_ptr(),
            machine,
            options.as_mut_ptr()
        )))
    }

    /// Runs a pipeline of function passes on one function that has a body.
    pub fn run_function_passes(
        &self,
        function: Function<'ctx>,
        pipeline: &str,
        machine: Option<&Machine>,
    ) -> Result<(), Error> {
        assert!(!function.is_declaration());
        let (options, machine) = (
            PassBuilderOptions::create(),
            machine.map_or(null_mut(), Machine::raw),
        );
        let pipeline = text::c_string(pipeline);
        self.outcome(llvm!(transforms::pass_builder::LLVMRunPassesOnFunction(
            function.value().raw,
            pipeline.as_ptr(),
            machine,
            options.as_mut_ptr()
        )))
    }

    fn outcome(&self, error: LLVMErrorRef) -> Result<(), Error> {
        let diagnostics = self.context().take_errors();
        take_error(error)
            .or(diagnostics)
            .map_or(Ok(()), |message| Err(Error::Passes(message)))
    }
}

/// Consumes an `llvm::Error`, and gives its message if it is one.
pub(crate) fn take_error(error: LLVMErrorRef) -> Option<String> {
    (!error.is_null()).then(|| {
        let raw = llvm!(error::LLVMGetErrorMessage(error));
        let message = text::terminated(raw);
        llvm!(error::LLVMDisposeErrorMessage(raw));
        message
    })
}
