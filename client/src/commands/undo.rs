//! `cxagent rewind` and `cxagent fork`.

use anyhow::Result;
use cxagent_protocol::{self as protocol, Rewound};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, GREEN, Line, Table, YELLOW};
use crate::{input, render};

const REWIND_EXAMPLES: &str = "\
What shell commands did is not undone. A file that someone else has changed since is left as it is
and listed as a conflict, and the exit code is then 1.

Examples:
  cxagent rewind review --dry-run
  cxagent rewind review --only files";

/// Undo a session's newest turn: its edits, and its place in the conversation
#[derive(clap::Args)]
#[command(after_help = REWIND_EXAMPLES)]
pub struct Rewind {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Undo this turn and all later ones
    #[arg(long, value_name = "TURN_ID", value_parser = input::id)]
    turn: Option<String>,
    /// Take only this back
    #[arg(long, value_name = "PART")]
    only: Option<Part>,
    /// List the files, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Part {
    Files,
    Conversation,
}

impl Rewind {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let request = protocol::Rewind {
            session_id: self.id.clone(),
            turn_id: self.turn.clone(),
            files: self.only.map(|only| only == Part::Files),
            conversation: self.only.map(|only| only == Part::Conversation),
            dry_run: Some(self.dry_run),
        };
        let rewound = daemon.connect().await?.call(request).await?;
        if self.json {
            output::json(&rewound)?;
        } else {
            self.report(&rewound)?;
        }
        Ok(if rewound.conflicts.is_empty() { Exit::Success } else { Exit::Failed })
    }

    fn report(&self, Rewound { turn_id, restored, conflicts, .. }: &Rewound) -> Result<()> {
        let groups = [(GREEN, "restored", restored), (YELLOW, "conflict", conflicts)];
        let mut rows = Vec::new();
        for (style, result, paths) in groups {
            for path in paths {
                rows.push([Line::new(style, result), path.display().to_string().into()]);
            }
        }
        Table { heading: ["RESULT", "FILE"], rows, when_empty: "No file changes." }.print()?;
        let went = if self.dry_run { "This would go" } else { "Went" };
        output::note(format!(
            "{went} back to before the turn {turn_id}. Shell commands are not undone."
        ));
        if !conflicts.is_empty() {
            let files = render::count(conflicts.len(), "file");
            output::notes(render::warning(&format!(
                "left out {files} that someone else has changed; take that change back, and \
                 rewind again with --turn {turn_id}"
            )));
        }
        Ok(())
    }
}

/// Copy a session's conversation into a new session, and print its id
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cxagent run --resume \"$(cxagent fork review)\" 'try another way'"
)]
pub struct Fork {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Copy up to the end of this turn
    #[arg(long, value_name = "TURN_ID", value_parser = input::id)]
    turn: Option<String>,
    /// Name the new session
    #[arg(long, value_parser = input::id)]
    name: Option<String>,
    /// Print the new session as JSON
    #[arg(long)]
    json: bool,
}

impl Fork {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let request = protocol::Fork { session_id: self.id, turn_id: self.turn, name: self.name };
        let fork = daemon.connect().await?.call(request).await?;
        if self.json { output::json(&fork) } else { output::print([fork.id.into()]) }?;
        Ok(Exit::Success)
    }
}
