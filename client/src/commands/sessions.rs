//! `cxagent sessions`.

use anyhow::Result;
use cxagent_protocol::{ListSessions, Outcome, Session, Status};
use jiff::Timestamp;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, DIM, GREEN, Line, PLAIN, Table, YELLOW};
use crate::{flags, input, render};

const EXAMPLES: &str = "\
Piped, the rows are tab-separated: id, name, status, last activity, title, folder, time of deletion,
outcome of the last turn.

Examples:
  cxagent sessions all
  cxagent sessions | awk -F'\\t' '$3 == \"closed\" { print $1 }' | xargs -r cxagent rm";

const MAX_NEEDS_CHARACTERS: usize = 400;

/// List this folder's sessions, last active first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sessions {
    /// List those of every folder
    #[arg(value_name = "all", value_parser = ["all"], hide_possible_values = true)]
    all: Option<String>,
    /// List only those with this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = flags::label)]
    label: Vec<(String, String)>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Sessions {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let cwd = if self.all.is_some() { None } else { Some(input::folder(None)?) };
        let client = daemon.connect().await?;
        let labels = flags::labels(&self.label);
        let request = ListSessions { cwd, worktrees: Some(true), labels, ..Default::default() };
        let sessions = client.all_sessions(request).await?;
        if self.json {
            output::json(&sessions)?;
        } else {
            self.table(&sessions).print()?;
            for session in &sessions {
                if let Some(parked) = &session.parked {
                    let why = render::parked(parked, Timestamp::now());
                    output::note(format!("{} is parked, {why}", render::name_or_id(session)));
                }
                if let Some(needs) = &session.needs {
                    let name = render::name_or_id(session);
                    let needs = render::excerpt(needs, MAX_NEEDS_CHARACTERS);
                    output::note(format!("{name} waits for `cxagent continue`. It needs {needs}"));
                }
            }
        }
        Ok(Exit::Success)
    }

    fn table(&self, sessions: &[Session]) -> Table<8> {
        let is_for_people = output::is_terminal();
        let row = |session| if is_for_people { self.row(session) } else { exact_row(session) };
        Table {
            heading: ["ID", "NAME", "STATUS", "LAST TURN", "ACTIVE", "TITLE", "FOLDER", "DELETED"],
            rows: sessions.iter().map(row).collect(),
            when_empty: match self.all {
                _ if !self.label.is_empty() => {
                    "No session here has those labels; `all` looks in every folder."
                }
                Some(_) => "There are no sessions.",
                None => "This folder has no sessions; `cxagent sessions all` lists the others.",
            },
        }
    }

    fn row(&self, session: &Session) -> [Line; 8] {
        let now = Timestamp::now();
        let style = match session.status {
            Status::Running | Status::Waiting => GREEN,
            Status::Asking | Status::Parked => YELLOW,
            Status::Closed => DIM,
            _ => PLAIN,
        };
        let outcome = match session.listed_outcome() {
            None => Line::default(),
            Some(outcome) if outcome == Outcome::Completed.to_string() => Line::new(DIM, outcome),
            Some(outcome) => Line::new(YELLOW, outcome),
        };
        let folder = self.all.as_ref().map(|_| session.cwd.to_string_lossy());
        let time_left = session.expires_at.map(|time| render::duration(time.duration_since(now)));
        [
            render::short_id(&session.id).into(),
            session.name.clone().unwrap_or_default().into(),
            Line::new(style, session.status.to_string()),
            outcome,
            format!("{} ago", render::duration(now.duration_since(session.updated_at))).into(),
            render::excerpt(&session.title, 40).into(),
            Line::new(DIM, folder.unwrap_or_default()),
            Line::new(DIM, time_left.map(|left| format!("in {left}")).unwrap_or_default()),
        ]
    }
}

fn exact_row(session: &Session) -> [Line; 8] {
    let cells = [
        session.id.clone(),
        session.name.clone().unwrap_or_default(),
        session.status.to_string(),
        format!("{:.0}", session.updated_at),
        session.title.clone(),
        session.cwd.display().to_string(),
        session.expires_at.map(|time| format!("{time:.0}")).unwrap_or_default(),
        session.listed_outcome().unwrap_or_default(),
    ];
    cells.map(Line::from)
}
