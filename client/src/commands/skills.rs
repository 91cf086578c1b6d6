//! `cxagent skills` and `cxagent docs`.

use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::{GetDocs, GetSkill, ListSkills, SkillDirectory};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::input;
use crate::output::{self, Line, Table};

/// Report on a folder's skills, or print one as the model gets it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent skills --dirs")]
pub struct Skills {
    /// The skill to print
    #[arg(conflicts_with_all = ["names", "dirs"])]
    name: Option<String>,
    /// Print one name a line
    #[arg(long, conflicts_with_all = ["dirs", "json"])]
    names: bool,
    /// Print the directories that were considered, with their states
    #[arg(long, conflicts_with = "json")]
    dirs: bool,
    /// The folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Skills {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let cwd = Some(input::folder(self.cwd.as_deref())?);
        let client = daemon.connect().await?;
        if let Some(name) = self.name {
            let skill = client.call(GetSkill { name, cwd, session_id: None }).await?;
            if self.json { output::json(&skill) } else { output::text(&skill.text) }?;
            return Ok(Exit::Success);
        }
        let report = client.call(ListSkills { cwd, session_id: None }).await?;
        if self.json {
            output::json(&report.found)?;
        } else if self.names {
            output::print(report.found.skills.iter().map(|skill| Line::from(&skill.name)))?;
        } else if self.dirs {
            let rows = report.found.dirs.iter().map(|SkillDirectory { path, state, .. }| {
                [path.display().to_string(), state.to_string()].map(Line::from)
            });
            Table { heading: ["DIRECTORY", "STATE"], rows: rows.collect(), when_empty: "" }
                .print()?;
        } else {
            output::text(&report.text)?;
        }
        Ok(Exit::Success)
    }
}

const EXAMPLES: &str = "\
Examples:
  cxagent docs                     The contents
  cxagent docs skills              A page
  cxagent docs skills#loading      A section
  cxagent docs '?shell timeout'    A search";

/// Read or search the manual
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Docs {
    /// PAGE, PAGE#HEADING or ?WORDS. Several words are a search too
    address: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Docs {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let address = Some(self.address.join(" "));
        let part = daemon.connect().await?.call(GetDocs { address }).await?;
        if self.json { output::json(&part) } else { output::text(&part.text) }?;
        Ok(Exit::Success)
    }
}
