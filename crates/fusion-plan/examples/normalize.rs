//! Prints a plan with its constants and expressions evaluated.

use std::path::PathBuf;

use fusion_plan::Plan;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: normalize PLAN")?);
    let plan = Plan::read(&path, &[])?;
    print!("{}", plan.to_toml(path.parent().unwrap_or(&path))?);
    Ok(())
}
