//! The registers that a kernel takes. PTX does not say: `ptxas` allocates them, as the driver will.

use std::collections::BTreeMap;
use std::process::Command;

use fusion_core::{Child, Error, Tool};

use crate::toolkit;

/// What each thread of a kernel takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Registers of 32 bits.
    pub registers: u64,
    /// The bytes that it stores for want of registers.
    pub spill_bytes: u64,
    /// Its private memory, for those and for arrays.
    pub stack_bytes: u64,
}

/// NVIDIA's assembler. No code that kfuse makes depends on it.
pub fn ptxas() -> Tool {
    let files = toolkit::folders().map(|toolkit| toolkit.join("bin/ptxas"));
    Tool::among("ptxas", "the registers that `kfuse explain` shows", files)
}

/// The usage of each kernel of a module, by its symbol.
pub fn usage(ptx: &[u8], arch: &str) -> Result<BTreeMap<String, Usage>, Error> {
    let tool = ptxas();
    let mut command = Command::new(tool.require("install the CUDA toolkit")?);
    command.args(["-v", "-arch", arch, "-o", "/dev/null", "-"]);
    let output = Child::start(&mut command)?.output(ptx)?;
    let printed = [output.stdout, output.stderr].concat();
    let log = String::from_utf8_lossy(&printed);
    if !output.status.success() {
        return Err(Error::Tool {
            name: tool.name,
            problem: format!("failed ({}): {}", output.status, log.trim()),
        });
    }
    Ok(read(&log))
}

/// A kernel's own figures come before those of the functions that it calls.
fn read(log: &str) -> BTreeMap<String, Usage> {
    let kernels = log.split("Compiling entry function '").skip(1);
    let usages = kernels.filter_map(|text| {
        let before = |unit| text.split_once(unit)?.0.rsplit(' ').next()?.parse().ok();
        let usage = Usage {
            registers: before(" registers")?,
            spill_bytes: before(" bytes spill stores").unwrap_or(0),
            stack_bytes: before(" bytes stack frame").unwrap_or(0),
        };
        Some((text.split_once('\'')?.0.to_owned(), usage))
    });
    usages.collect()
}
