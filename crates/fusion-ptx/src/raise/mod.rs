//! From PTX to the text of LLVM IR for `nvptx64`.
//!
//! Each instruction becomes plain IR where that means exactly the same, and otherwise inline assembly
//! of that one instruction. Registers become values, or private variables where they cross a label.
//!
//! ```text
//! mad.wide.s32 %rd3, %r1, 4, %rd2;      %a = sext i32 %r1 to i64; %b = mul i64 %a, 4; %rd3 = add i64 %b, %rd2
//! ld.global.f32 %f1, [%rd3];            %p = inttoptr i64 %rd3 to ptr addrspace(1); %f1 = load float, %p
//! ex2.approx.f32 %f2, %f1;              %f2 = call float asm "ex2.approx.f32 $0, $1;", "=f,f"(float %f1)
//! ```
//!
//! Addresses stay the integers that they are in PTX. Which parameters hold one is known only from a
//! launch, so it is for the target to make pointers of them later.

mod assembly;
mod body;
mod call;
mod compare;
mod convert;
mod float;
mod flow;
mod form;
mod integer;
mod ir;
mod memory;
mod names;
mod operands;
mod signature;
mod thread;
mod variables;

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use crate::{Error, Function, Linkage, Module, Operand, Variable};

const HEADING: &str = "\
target datalayout = \"e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64\"
target triple = \"nvptx64-nvidia-cuda\"
!0 = !{!\"llvm.loop.unroll.disable\"}
";

/// What to raise of a module, and how.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// Says by its symbol whether a kernel is wanted. One that is not keeps its name, takes nothing
    /// and traps. Without this, all are wanted.
    pub kernels: Option<&'a dyn Fn(&str) -> bool>,
    /// Says the same of a device function or a variable that other modules can see. One that is not
    /// wanted is raised only if a kernel reaches it.
    pub exports: Option<&'a dyn Fn(&str) -> bool>,
    /// Keeps the variables that no wanted kernel reaches.
    pub all_variables: bool,
    /// Leaves as assembly all that computes registers from registers, for an interpreter that has its
    /// own meaning for each instruction.
    pub is_literal: bool,
}

/// The text of a module of LLVM IR that does what the PTX does.
pub fn raise(module: &Module, request: &Request) -> Result<String, Error> {
    let mut unit = Unit::new(module, request.is_literal)?;
    let is_exported = |name, linkage| {
        matches!(linkage, Linkage::Visible | Linkage::Weak)
            && request.exports.is_none_or(|wanted| wanted(name))
    };
    for variable in &module.variables {
        if (request.all_variables || is_exported(variable.name, variable.linkage))
            && variable.element_bytes().is_some()
        {
            unit.reach(variable.name);
        }
    }
    for function in module.functions.iter().filter(|it| it.body.is_some()) {
        let is_wanted = || request.kernels.is_none_or(|wanted| wanted(function.name));
        match function.is_kernel {
            true if !is_wanted() => signature::stub(&mut unit, function),
            false if !is_exported(function.name, function.linkage) => {}
            _ => drop(unit.reach(function.name)),
        }
    }
    while let Some(symbol) = unit.pending.pop_front() {
        match symbol {
            Symbol::Function(function) => signature::define(&mut unit, function)?,
            Symbol::Variable(variable) => variables::define(&mut unit, variable, 0)
                .map_err(|problem| unit.error(&variable.span, problem))?,
        }
    }
    Ok(unit.finish())
}

/// Why a statement or a declaration cannot be raised. The caller knows where it is.
type Outcome<T = ()> = Result<T, String>;

/// What a name outside functions stands for.
#[derive(Clone, Copy)]
enum Symbol<'a> {
    Function(&'a Function<'a>),
    Variable(&'a Variable<'a>),
}

impl<'a> Symbol<'a> {
    fn name_and_span(self) -> (&'a str, &'a Range<usize>) {
        match self {
            Self::Function(it) => (it.name, &it.span),
            Self::Variable(it) => (it.name, &it.span),
        }
    }

    fn is_definition(self) -> bool {
        match self {
            Self::Function(it) => it.body.is_some(),
            Self::Variable(it) => it.linkage != Linkage::Extern,
        }
    }
}

/// A module on its way to IR.
struct Unit<'a> {
    module: &'a Module<'a>,
    is_literal: bool,
    symbols: HashMap<&'a str, Symbol<'a>>,
    reached: HashSet<&'a str>,
    /// Those that are reached and not yet written.
    pending: VecDeque<Symbol<'a>>,
    text: String,
    /// The last number that a loop's metadata or a function's own variable has got.
    serial: u32,
    /// Whether some assembly may need the module's version of PTX.
    needs_version: bool,
}

impl<'a> Unit<'a> {
    fn new(module: &'a Module<'a>, is_literal: bool) -> Result<Self, Error> {
        let mut unit = Self {
            module,
            is_literal,
            symbols: HashMap::new(),
            reached: HashSet::new(),
            pending: VecDeque::new(),
            text: HEADING.to_owned(),
            serial: 0,
            needs_version: false,
        };
        let problem = match () {
            () if module.version.is_none() => Some("it is not PTX, which starts with `.version`"),
            () if module.target.is_empty() => Some("it has no `.target`"),
            () if module.address_size != Some(64) => {
                Some("it lacks `.address_size 64`, and kfuse needs 64-bit code")
            }
            () if module.target.contains(&"map_f64_to_f32") => {
                Some("kfuse cannot follow `map_f64_to_f32`")
            }
            () => None,
        };
        if let Some(problem) = problem {
            return Err(unit.error(&(0..0), problem.to_owned()));
        }
        let functions = module.functions.iter().map(Symbol::Function);
        for symbol in functions.chain(module.variables.iter().map(Symbol::Variable)) {
            let (name, span) = symbol.name_and_span();
            match unit.symbols.get(name) {
                Some(other) if other.is_definition() && symbol.is_definition() => {
                    return Err(unit.error(span, format!("`{name}` is defined twice")));
                }
                Some(other) if other.is_definition() => {}
                _ => drop(unit.symbols.insert(name, symbol)),
            }
        }
        for directive in &module.directives {
            let names: Vec<_> = directive.operands.iter().map(Operand::name).collect();
            match (directive.name, &names[..]) {
                ("pragma", _) => {}
                ("alias", &[Some(alias), Some(name)])
                    if let Some(&symbol) = unit.symbols.get(name) =>
                {
                    unit.symbols.insert(alias, symbol);
                }
                (name, _) => {
                    let problem = format!("kfuse cannot follow the directive `.{name}` here");
                    return Err(unit.error(&directive.span, problem));
                }
            }
        }
        Ok(unit)
    }

    /// Looks a name up, and sees to it that the IR has what it stands for.
    fn reach(&mut self, name: &str) -> Option<Symbol<'a>> {
        let symbol = *self.symbols.get(name)?;
        if self.reached.insert(symbol.name_and_span().0) {
            self.pending.push_back(symbol);
        }
        Some(symbol)
    }

    fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn error(&self, span: &Range<usize>, problem: String) -> Error {
        Error::new(self.module.text, span.clone(), problem)
    }

    /// Adds the attributes that all functions have. A version is stated only if it may be needed,
    /// so that the output serves older drivers too.
    fn finish(self) -> String {
        let arch = (self.module.target.iter()).find_map(|it| {
            let number = it.strip_prefix("sm_").or(it.strip_prefix("compute_"))?;
            Some(format!(" \"target-cpu\"=\"sm_{number}\""))
        });
        let version = (self.module.version.filter(|_| self.needs_version))
            .map(|(major, minor)| format!(" \"target-features\"=\"+ptx{major}{}\"", minor.min(9)));
        let (arch, version) = (arch.unwrap_or_default(), version.unwrap_or_default());
        self.text + &format!("attributes #0 = {{ convergent nounwind{arch}{version} }}\n")
    }
}
