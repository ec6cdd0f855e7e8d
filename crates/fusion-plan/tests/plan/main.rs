//! Tests of the plan format, through the public interface.

mod args;
mod data;
mod reading;
mod refusals;
mod rounds;
mod writing;

use std::path::Path;

use fusion_plan::{Error, Plan};

const EVERYTHING: &str = include_str!("everything.toml");

fn parse(text: &str, overrides: &[&str]) -> Result<Plan, Error> {
    let overrides: Result<Vec<_>, _> = overrides.iter().map(|text| text.parse()).collect();
    Plan::parse(text, Path::new("/plans"), &overrides?)
}

/// The plan as kfuse writes it, which does not depend on how it was spelled.
fn normal(text: &str) -> String {
    let plan = parse(text, &[]).unwrap();
    plan.to_toml(Path::new("/plans")).unwrap()
}
