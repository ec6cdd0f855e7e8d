//! The manual's commands print what it shows. Its Rust examples are doc tests.

use crate::support::{Folder, root};

/// Runs each `$ kfuse` line of the page's `console` blocks, in order and in one folder. The lines
/// below it must be printed, in their order. A line that ends in `...` may go on.
fn run_examples(page: &str) {
    let folder = Folder::new();
    for name in ["examples", "workloads"] {
        std::os::unix::fs::symlink(root().join(name), folder.path(name)).unwrap();
    }
    let text = std::fs::read_to_string(root().join(page)).unwrap();
    let blocks = text.split("```console\n").skip(1);
    let blocks = blocks.map(|rest| rest.split_once("```").unwrap().0);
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
fn the_command_line_page_is_true() {
    run_examples("docs/command-line.md");
}
