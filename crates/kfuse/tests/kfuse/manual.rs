//! The manual's commands print what it shows. Its Rust examples are doc tests.

use crate::support::{Folder, root};

/// A page's blocks of code: what follows the opening fence, and the text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(root().join(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    let blocks = blocks.map(|block| block.split_once('\n').unwrap());
    blocks
        .map(|(heading, text)| (heading.into(), text.into()))
        .collect()
}

/// Runs each `$ kfuse` line of the page's `console` blocks, in order and in one folder. The lines
/// below it must be printed, in their order. A line that ends in `...` may go on. A block with a
/// name after its language is a file in that folder.
fn run_examples(page: &str) {
    let folder = Folder::new();
    for name in ["examples", "workloads"] {
        std::os::unix::fs::symlink(root().join(name), folder.path(name)).unwrap();
    }
    let blocks = blocks(page);
    for (heading, text) in &blocks {
        if let Some((_, name)) = heading.split_once(' ') {
            folder.write(name, text);
        }
    }
    let blocks = blocks
        .iter()
        .filter(|(heading, _)| heading == "console")
        .map(|(_, text)| text);
    let examples: Vec<_> = blocks.flat_map(|it| it.split("$ kfuse ").skip(1)).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let (arguments, shown) = example.split_once('\n').unwrap();
        let printed = folder.kfuse(arguments).succeeds();
        let mut lines = printed.lines();
        for shown in shown.lines() {
            let is_printed = lines.any(|line| match shown.strip_suffix("...") {
                Some(start) => line.starts_with(start),
                None => line == shown,
            });
            assert!(is_printed, "`{arguments}` gave no `{shown}`:\n{printed}");
        }
    }
}

#[test]
fn the_plan_that_the_architecture_follows_is_explained_so() {
    run_examples("docs/architecture.md");
}

#[test]
fn the_command_line_page_is_true() {
    run_examples("docs/command-line.md");
}

#[test]
fn the_first_fusion_page_is_true() {
    run_examples("docs/first-fusion.md");
}

#[test]
fn the_page_on_ptx_is_true() {
    run_examples("docs/ptx.md");
}

#[test]
fn the_plans_of_the_format_page_can_be_read() {
    let plans = blocks("docs/plan-format.md");
    assert!(!plans.is_empty());
    for (_, text) in plans {
        kfuse::Plan::parse(&text, &root(), &[]).unwrap();
    }
}

#[cfg(feature = "sycl-jit")]
#[test]
fn the_page_on_intels_fusion_jit_is_true() {
    run_examples("docs/sycl-jit.md");
}
