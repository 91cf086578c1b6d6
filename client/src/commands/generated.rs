//! The commands that print what a package ships beside the programs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::roff::{Roff, roman};

use crate::exit::Exit;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  cxagent completions bash > ~/.local/share/bash-completion/completions/cxagent
  cxagent completions fish > ~/.config/fish/completions/cxagent.fish";

#[derive(clap::Subcommand)]
pub enum Generated {
    Completions(Completions),
    Man(Man),
    /// Print the licences of the grammars that highlight code
    Licenses,
}

impl Generated {
    /// `command` describes the whole command line.
    pub fn execute(self, command: Command) -> Result<Exit> {
        match self {
            Self::Completions(completions) => completions.execute(command),
            Self::Man(man) => man.execute(command),
            Self::Licenses => {
                output::text(&two_face::acknowledgement::listing().to_md())?;
                Ok(Exit::Success)
            }
        }
    }
}

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    fn execute(self, mut command: Command) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "cxagent", &mut script);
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
    fn execute(self, command: Command) -> Result<Exit> {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        if let Some(dir) = self.dir {
            fs::create_dir_all(&dir)
                .and_then(|()| write_pages(&command, &dir))
                .with_context(|| format!("can't write the pages to {}", dir.display()))?;
        } else {
            output::text(&String::from_utf8(page(&command)?)?)?;
        }
        Ok(Exit::Success)
    }
}

fn write_pages(command: &Command, dir: &Path) -> io::Result<()> {
    let name = clap_mangen::Man::new(command.clone()).get_filename();
    fs::write(dir.join(name), page(command)?)?;
    for below in command.get_subcommands() {
        write_pages(below, dir)?;
    }
    Ok(())
}

/// The library would have `man` reflow the examples, and a command must stay on its line.
fn page(command: &Command) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone().after_help(None)).render(&mut page)?;
    if let Some(examples) = command.get_after_help() {
        let mut roff = Roff::new();
        roff.control("SH", ["USAGE"]).control("nf", []).text([roman(examples.to_string())]);
        roff.control("fi", []).to_writer(&mut page)?;
    }
    Ok(page)
}
