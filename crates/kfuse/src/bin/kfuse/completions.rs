//! `kfuse completions`

use clap::CommandFactory;

use crate::failure::Failure;
use crate::{Cli, terminal};

/// Print a script that completes kfuse's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(kfuse completions bash)")]
pub struct Args {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "kfuse", &mut script);
    terminal::print(script)
}
