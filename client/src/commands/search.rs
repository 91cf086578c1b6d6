//! `cxagent search`.

use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::{ListSessions, Session};
use jiff::Timestamp;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, DIM, Line, Table};
use crate::{flags, input, render};

const EXAMPLES: &str = "\
Piped, the rows are tab-separated: id, name, last activity, folder, seq of the message, its text
around the first word.

Examples:
  cxagent search flaky migration
  cxagent search --under . --label bot=review timeout";

/// Find the sessions in which one message has all these words, last active first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Search {
    /// Upper and lower case are the same, and a part of a word is enough
    #[arg(required = true)]
    words: Vec<String>,
    /// Search only this folder, with its subfolders and worktrees
    #[arg(long, value_name = "DIR")]
    under: Option<PathBuf>,
    /// Search only the sessions with this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = flags::label)]
    label: Vec<(String, String)>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Search {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let request = ListSessions {
            query: Some(self.words.join(" ")),
            under: self.under.as_deref().map(input::absolute).transpose()?,
            labels: flags::labels(&self.label),
            ..Default::default()
        };
        let sessions = daemon.connect().await?.all_sessions(request).await?;
        if self.json {
            output::json(&sessions)?;
        } else {
            let table = Table {
                heading: ["ID", "NAME", "ACTIVE", "FOLDER", "SEQ", "MESSAGE"],
                rows: sessions.into_iter().map(row).collect(),
                when_empty: "No message has all of those words.",
            };
            table.print()?;
        }
        Ok(Exit::Success)
    }
}

fn row(session: Session) -> [Line; 6] {
    let (id, active) = if output::is_terminal() {
        let age = render::duration(Timestamp::now().duration_since(session.updated_at));
        (render::short_id(&session.id).to_string(), format!("{age} ago"))
    } else {
        (session.id, format!("{:.0}", session.updated_at))
    };
    let matched = session.matched.unwrap_or_default();
    [
        id.into(),
        session.name.unwrap_or_default().into(),
        active.into(),
        Line::new(DIM, session.cwd.to_string_lossy()),
        Line::new(DIM, matched.seq.to_string()),
        matched.snippet.into(),
    ]
}
