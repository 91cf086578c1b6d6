//! What `workflows`, `automations` and `plugins` share: listing, reading and approving.

mod automations;
mod plugins;
mod target_session;
mod workflows;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::{
    ApproveScript, GetScript, ListScripts, ScriptInfo, ScriptKind, ScriptSource,
};

pub use self::automations::Automations;
pub use self::plugins::Plugins;
pub use self::workflows::Workflows;
use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::input;
use crate::output::{self, BOLD, DIM, GREEN, Line, PLAIN, RED, Table, YELLOW};

#[derive(clap::Args)]
struct Flags {
    /// The project's folder [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Shared {
    /// List those that the folder sees; this is the default
    List,
    /// Print a script
    Show { name: String },
    /// Read a project's script, and let it run until it is edited
    Approve {
        name: String,
        /// Don't ask, if the script has this digest; `show` prints it
        #[arg(long)]
        digest: Option<String>,
    },
}

impl Shared {
    async fn execute(self, daemon: &Daemon, kind: ScriptKind, flags: Flags) -> Result<Exit> {
        let cwd = input::folder(flags.cwd.as_deref())?;
        let client = daemon.connect().await?;
        match self {
            Self::List => {
                let scripts = client.call(ListScripts { kind, cwd }).await?.scripts;
                if flags.json {
                    output::json(&scripts)?;
                } else {
                    let heading = ["NAME", "FROM", "STATE", "DESCRIPTION"];
                    let rows = scripts.iter().map(row).collect();
                    Table { heading, rows, when_empty: "There are none." }.print()?;
                }
            }
            Self::Show { name } => {
                let source = client.call(GetScript { kind, cwd, name }).await?;
                if flags.json { output::json(&source)? } else { show(&source)? }
            }
            Self::Approve { name, digest } => {
                let script = GetScript { kind, cwd: cwd.clone(), name: name.clone() };
                let digest = match digest {
                    Some(digest) => digest,
                    None => review_interactively(&client, script).await?,
                };
                let info = client.call(ApproveScript { kind, cwd, name, digest }).await?;
                output::note(format!("{} may run until it is edited.", info.name));
                if flags.json {
                    output::json(&info)?;
                }
            }
        }
        Ok(Exit::Success)
    }
}

/// Gives the digest of what the person has seen and agreed to.
async fn review_interactively(client: &DaemonClient, script: GetScript) -> Result<String> {
    let source = client.call(script).await?;
    if !io::stdin().is_terminal() {
        return Err(Exit::Usage.because("nobody is here to read it; `show` it, then add --digest"));
    }
    show(&source)?;
    if !input::confirm("Let exactly this run?")? {
        return Err(Exit::Failed.because("it was not approved"));
    }
    Ok(source.info.digest)
}

fn show(ScriptSource { info, files, .. }: &ScriptSource) -> Result<()> {
    for file in files {
        output::note(Line::new(BOLD, format!("--- {}", file.name)));
        output::text(&file.text)?;
    }
    output::notes(info.problem.iter().flat_map(|problem| Line::each(RED, problem)));
    output::note(Line::new(DIM, format!("Digest: {}", info.digest)));
    Ok(())
}

fn row(info: &ScriptInfo) -> [Line; 4] {
    let state = match info {
        ScriptInfo { problem: Some(_), .. } => Line::new(RED, "invalid"),
        ScriptInfo { approved: false, .. } => Line::new(YELLOW, "not approved"),
        _ => Line::new(GREEN, "ready"),
    };
    let about = Line::new(PLAIN, info.problem.as_ref().unwrap_or(&info.description));
    [Line::from(&info.name), Line::new(DIM, info.place.to_string()), state, about]
}
