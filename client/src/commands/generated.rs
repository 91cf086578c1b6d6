//! `cxagent completions` and `cxagent man`, which clap makes from the flags.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::{Arguments, output};

const EXAMPLES: &str = "\
Examples:
  cxagent completions bash > ~/.local/share/bash-completion/completions/cxagent
  cxagent completions fish > ~/.config/fish/completions/cxagent.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub async fn execute(self, _: &Daemon) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "cxagent", &mut script);
        output::text(&String::from_utf8(script)?)?;
        Ok(Exit::Success)
    }
}

/// Print the manual page
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cxagent man | man -l -\n  cxagent man --dir ~/.local/share/man/man1"
)]
pub struct Man {
    /// Write a page for every command into this folder instead
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl Man {
    pub async fn execute(self, _: &Daemon) -> Result<Exit> {
        if let Some(dir) = self.dir {
            std::fs::create_dir_all(&dir)
                .and_then(|()| clap_mangen::generate_to(Arguments::command(), &dir))
                .with_context(|| format!("can't write the pages to {}", dir.display()))?;
        } else {
            let mut page = Vec::new();
            clap_mangen::Man::new(Arguments::command()).render(&mut page)?;
            output::text(&String::from_utf8(page)?)?;
        }
        Ok(Exit::Success)
    }
}
