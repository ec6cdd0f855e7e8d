//! Every lint and test.

use anyhow::Result;

use crate::shell::{self, cargo};

pub fn run() -> Result<()> {
    shell::run(cargo().args(["fmt", "--all", "--check"]))?;
    shell::run(cargo().args(["nextest", "run", "--workspace", "--all-features"]))
}
