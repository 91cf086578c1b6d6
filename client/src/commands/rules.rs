//! `cxagent rules`.

use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::{AddRule, Effect, GetFolder, ListRules, RemoveRule, RuleInfo};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::flags::one_of;
use crate::input;
use crate::output::{self, DIM, GREEN, Line, RED, Table};

const EXAMPLES: &str = "\
Examples:
  cxagent rules add allow 'run_shell(cargo test *)'
  cxagent rules add deny 'read_file(.env)'
  cxagent rules remove 'read_file(.env)'";

/// List, add or remove the permission rules of a folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Rules {
    #[command(subcommand)]
    action: Option<Action>,
    /// The folder [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the rules that hold in the folder; this is the default
    List,
    /// List the stored rules of every folder
    All,
    /// Store a rule for the folder and its subfolders
    Add {
        #[arg(value_parser = one_of::<Effect>(&["allow", "deny"]))]
        effect: Effect,
        /// TOOL or TOOL(PATTERN)
        rule: String,
    },
    /// Remove a stored rule
    #[command(alias = "rm")]
    Remove {
        /// As it is listed
        rule: String,
    },
}

impl Rules {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let path = input::folder(self.cwd.as_deref())?;
        let client = daemon.connect().await?;
        let listed = match self.action.unwrap_or(Action::List) {
            Action::List => {
                let folder = client.call(GetFolder { path: path.clone() }).await?;
                let state = if folder.trusted == Some(true) { "trusted" } else { "not trusted" };
                output::note(Line::new(DIM, format!("{} is {state}.", folder.path.display())));
                client.call(ListRules { path: Some(path) }).await?
            }
            Action::All => client.call(ListRules::default()).await?,
            Action::Add { effect, rule } => client.call(AddRule { path, effect, rule }).await?,
            Action::Remove { rule } => client.call(RemoveRule { path, rule, effect: None }).await?,
        };
        if self.json {
            output::json(&listed.rules)?;
        } else {
            let heading = ["EFFECT", "RULE", "FROM"];
            let rows = listed.rules.iter().map(row).collect();
            Table { heading, rows, when_empty: "There are no rules." }.print()?;
        }
        Ok(Exit::Success)
    }
}

fn row(info: &RuleInfo) -> [Line; 3] {
    let style = if info.effect == Effect::Allow { GREEN } else { RED };
    let source = match (&info.file, &info.folder) {
        (Some(file), _) => file.clone(),
        (None, Some(folder)) => folder.display().to_string(),
        (None, None) => "config".into(),
    };
    [Line::new(style, info.effect.to_string()), Line::from(&info.rule), Line::new(DIM, source)]
}
