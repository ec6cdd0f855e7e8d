//! The registers of each fused kernel, where a vendor's tool can tell them.

use std::collections::BTreeMap;
use std::fmt;

use kfuse::Fused;

use crate::failure::Failure;

/// By the kernel's symbol. Empty if they are not known.
pub type Usages = BTreeMap<String, Usage>;

/// What one work-item takes.
#[derive(Clone, Copy, serde::Serialize)]
#[cfg_attr(not(feature = "nvptx"), allow(dead_code))]
pub struct Usage {
    pub registers: u64,
    pub spill_bytes: u64,
    pub stack_bytes: u64,
}

/// Whether the target of this name has such a tool at hand.
#[cfg(feature = "nvptx")]
pub fn can_count(target: &str) -> bool {
    target == "nvptx" && target_nvptx::ptxas().path.is_some()
}

/// For native code of a target that [can count](can_count).
#[cfg(feature = "nvptx")]
pub fn count(fused: &Fused) -> Result<Usages, Failure> {
    let arch = fused.plan.arch.as_deref().unwrap_or_default();
    let found = crate::terminal::with_progress("Counting registers", || {
        target_nvptx::usage(&fused.code, arch)
    })?;
    let own = |it: target_nvptx::Usage| Usage {
        registers: it.registers,
        spill_bytes: it.spill_bytes,
        stack_bytes: it.stack_bytes,
    };
    Ok((found.into_iter().map(|(kernel, it)| (kernel, own(it)))).collect())
}

#[cfg(not(feature = "nvptx"))]
pub fn can_count(_: &str) -> bool {
    false
}

#[cfg(not(feature = "nvptx"))]
pub fn count(_: &Fused) -> Result<Usages, Failure> {
    Ok(Usages::new())
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} registers", self.registers)?;
        match (self.spill_bytes, self.stack_bytes) {
            (0, 0) => Ok(()),
            (0, stack) => write!(f, ", {stack} B of stack"),
            (spills, _) => write!(f, ", {spills} B spilled"),
        }
    }
}
