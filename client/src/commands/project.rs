//! `cxagent project`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::{ApproveProject, GetProject, ProjectReport};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::input;
use crate::output::{self, DIM, Line, RED};

/// List, read or approve the settings in a project's files
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cxagent project\n  cxagent project approve")]
pub struct Project {
    #[command(subcommand)]
    action: Option<Action>,
    /// A folder of the project [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List each file, and what of it is in force, waiting or not supported; this is the default
    List,
    /// Print what waits for approval as a diff, or else all settings, and their digest
    Show,
    /// Read what waits, and put exactly that in force
    Approve {
        /// Don't ask, if the settings have this digest; `show` prints it
        #[arg(long)]
        digest: Option<String>,
    },
}

impl Project {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let cwd = input::folder(self.cwd.as_deref())?;
        let client = daemon.connect().await?;
        let mut project = client.call(GetProject { cwd: cwd.clone() }).await?;
        match self.action.unwrap_or(Action::List) {
            Action::Approve { digest: None }
                if !project.needs_approval && project.problem.is_none() =>
            {
                output::note("Nothing waits for approval.");
            }
            Action::Approve { digest } => {
                let digest = match digest {
                    Some(digest) => digest,
                    None => review_interactively(project)?,
                };
                project = client.call(ApproveProject { cwd, digest }).await?;
                output::note("The project's settings are in force from the next turn.");
            }
            _ if self.json => {}
            Action::List => {
                output::text(&project.text)?;
                if project.needs_approval {
                    output::note(Line::new(
                        DIM,
                        "`cxagent project approve` shows what waits, and asks.",
                    ));
                }
            }
            Action::Show => show(&project)?,
        }
        if self.json {
            output::json(&project)?;
        }
        let Some(problem) = &project.problem else { return Ok(Exit::Success) };
        output::notes(Line::each(RED, problem));
        Ok(Exit::Failed)
    }
}

/// Gives the digest of what the person has seen and agreed to.
fn review_interactively(project: ProjectReport) -> Result<String> {
    if let Some(problem) = project.problem {
        return Err(Exit::Failed.because(problem));
    }
    if !io::stdin().is_terminal() {
        return Err(Exit::Usage.because("nobody is here to read it; `show` it, then add --digest"));
    }
    // On stderr, the person sees it even if the output is redirected.
    output::notes(Line::each(output::PLAIN, &project.diff));
    if !input::confirm("Put exactly this in force?")? {
        return Err(Exit::Failed.because("it was not approved"));
    }
    Ok(project.digest)
}

fn show(project: &ProjectReport) -> Result<()> {
    output::text(&project.diff)?;
    output::note(Line::new(DIM, format!("Digest: {}", project.digest)));
    Ok(())
}
