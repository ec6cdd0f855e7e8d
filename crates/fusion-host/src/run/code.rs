//! Machine code in this process, and the variables that came with it.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ops::Range;

use fusion_llvm::Jit;

use crate::abi::Meeting;
use crate::dialect::Dialect;

/// The symbol of a list of program-scope variables. Each has an address, a size, and 1 if it may
/// be written. The list ends with zeros.
pub(crate) const VARIABLE_TABLE: &str = "host.variables";

/// What one call of an entry point runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// One work-item, which may wait for others.
    Fibers,
    /// One work-item, which never waits.
    Items,
    /// Whole groups that lie side by side in x.
    Groups,
    /// Any box of work-items, since none looks at its group.
    Boxes,
}

/// A function that takes the address of a launch's arguments.
#[derive(Clone)]
pub(crate) struct Entry {
    pub symbol: String,
    pub style: Style,
}

/// What holds for all the entry points of a module.
pub(crate) struct Facts {
    pub dialect: &'static Dialect,
    pub meetings: Vec<Meeting>,
    /// A bound on the private memory of one work-item, recursion aside.
    pub private_bytes: u64,
}

pub(crate) struct Code {
    _jit: Jit,
    facts: Facts,
    /// By the launch's number.
    entries: HashMap<usize, (usize, Style)>,
    variables: Vec<Variable>,
}

struct Variable {
    span: Range<usize>,
    /// Nothing for a constant.
    initial: Vec<u8>,
}

/// The code of one launch.
#[derive(Clone, Copy)]
pub(crate) struct LaunchCode<'a> {
    address: usize,
    pub style: Style,
    pub facts: &'a Facts,
}

impl Code {
    /// Links an object that `compile` made, with the symbols and addresses of its `imports`.
    pub fn load(
        object: &[u8],
        imports: &[(&'static str, usize)],
        entries: &HashMap<usize, Entry>,
        facts: Facts,
    ) -> Result<Self, fusion_llvm::Error> {
        let jit = Jit::load(object, imports)?;
        let mut row = jit.address(VARIABLE_TABLE)? as *const [usize; 3];
        let mut variables = Vec::new();
        // SAFETY: the table has the layout that its constant states, and each row is a live variable.
        unsafe {
            while let [start @ (1..), size, writable] = *row {
                let initial =
                    std::slice::from_raw_parts(start as *const u8, size * writable).to_vec();
                variables.push(Variable {
                    span: start..start + size,
                    initial,
                });
                row = row.add(1);
            }
        }
        let entries = entries
            .iter()
            .map(|(&number, entry)| Ok((number, (jit.address(&entry.symbol)?, entry.style))));
        Ok(Self {
            entries: entries.collect::<Result<_, _>>()?,
            _jit: jit,
            facts,
            variables,
        })
    }

    pub fn launch(&self, number: usize) -> LaunchCode<'_> {
        let (address, style) = self.entries[&number];
        LaunchCode {
            address,
            style,
            facts: &self.facts,
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = Range<usize>> {
        self.variables.iter().map(|variable| variable.span.clone())
    }

    pub fn reset_variables(&mut self) {
        for Variable { span, initial } in &self.variables {
            // SAFETY: the variable is writable for this many bytes, and no kernel runs during `&mut self`.
            unsafe { (span.start as *mut u8).copy_from(initial.as_ptr(), initial.len()) }
        }
    }
}

impl LaunchCode<'_> {
    /// Runs the entry point. The caller is on a fiber, so that a crash is caught.
    pub(super) fn call(self, arguments: usize) {
        // SAFETY: every entry point has this type and lives as long as the `Code` that is borrowed.
        // What a kernel then does is the business of whoever launches it, as on any device.
        unsafe { std::mem::transmute::<usize, extern "C" fn(usize)>(self.address)(arguments) }
    }
}
