//! `cxagent rewind`, `cxagent redo` and `cxagent fork`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::{self as protocol, Rewound};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, GREEN, Line, Table, YELLOW};
use crate::{input, render};

const REWIND_EXAMPLES: &str = "\
A file that someone else has changed since is left as it is and listed as a conflict, and the exit
code is then 1. The same goes for a change of uncertain origin, until --path names it.

Examples:
  cxagent rewind review --dry-run
  cxagent rewind review --only files
  cxagent rewind review --path src/main.rs";

/// Undo a session's newest turn: its changes, and its place in the conversation
#[derive(clap::Args)]
#[command(after_help = REWIND_EXAMPLES)]
pub struct Rewind {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Undo this turn and all later ones
    #[arg(long, value_name = "TURN_ID", value_parser = input::id)]
    turn: Option<String>,
    /// Undo only what this run of a workflow changed
    #[arg(long, value_name = "RUN_ID", value_parser = input::id, conflicts_with_all = ["turn", "only"])]
    run: Option<String>,
    /// Undo only this file or folder, relative to the session's folder; can be repeated
    #[arg(long)]
    path: Vec<PathBuf>,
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
            run_id: self.run.clone(),
            paths: if self.path.is_empty() { None } else { Some(self.path.clone()) },
            dry_run: Some(self.dry_run),
        };
        let rewound = daemon.connect().await?.call(request).await?;
        if self.json {
            output::json(&rewound)?;
        } else {
            self.report(&rewound)?;
        }
        let is_whole = rewound.conflicts.is_empty() && rewound.uncertain.is_empty();
        Ok(if is_whole { Exit::Success } else { Exit::Failed })
    }

    fn report(&self, rewound: &Rewound) -> Result<()> {
        let Rewound { turn_id, restored, removed, conflicts, uncertain, remarks } = rewound;
        print_files(restored, removed, conflicts, uncertain)?;
        let (point, flag) = match &self.run {
            Some(run_id) => (format!("the run {run_id}"), format!("--run {run_id}")),
            None => (format!("the turn {turn_id}"), format!("--turn {turn_id}")),
        };
        let went = if self.dry_run { "This would go" } else { "Went" };
        output::note(format!("{went} back to before {point}."));
        let mut warnings = remarks.clone();
        if !conflicts.is_empty() {
            let files = render::count(conflicts.len(), "file");
            warnings.push(format!(
                "left out {files} that someone else has changed; take that change back, and \
                 rewind again with {flag}"
            ));
        }
        if !uncertain.is_empty() {
            let files = render::count(uncertain.len(), "file");
            warnings.push(format!(
                "left out {files} whose change may be someone else's; to undo one, rewind again \
                 with {flag} --path PATH"
            ));
        }
        output::notes(warnings.iter().flat_map(|warning| render::warning(warning)));
        Ok(())
    }
}

fn print_files(
    restored: &[PathBuf],
    removed: &[PathBuf],
    conflicts: &[PathBuf],
    uncertain: &[PathBuf],
) -> Result<()> {
    let row = |style, result, path: &PathBuf| {
        [Line::new(style, result), path.display().to_string().into()]
    };
    let removed: HashSet<_> = removed.iter().collect();
    let mut rows = Vec::new();
    for path in restored {
        rows.push(row(GREEN, if removed.contains(path) { "removed" } else { "restored" }, path));
    }
    rows.extend(conflicts.iter().map(|path| row(YELLOW, "conflict", path)));
    rows.extend(uncertain.iter().map(|path| row(YELLOW, "uncertain", path)));
    Table { heading: ["RESULT", "FILE"], rows, when_empty: "No file changes." }.print()
}

const REDO_EXAMPLES: &str = "\
After a newer turn, only the files come back. A file that has changed since the rewind is left as it
is and listed as a conflict, and the exit code is then 1.

Example:
  cxagent redo review";

/// Take a session's last rewind back
#[derive(clap::Args)]
#[command(after_help = REDO_EXAMPLES)]
pub struct Redo {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Redo {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let redone = daemon.connect().await?.call(protocol::Redo { session_id: self.id }).await?;
        if self.json {
            output::json(&redone)?;
        } else {
            print_files(&redone.restored, &redone.removed, &redone.conflicts, &[])?;
            output::note(format!("{}.", render::redo(&redone)));
        }
        Ok(if redone.conflicts.is_empty() { Exit::Success } else { Exit::Failed })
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
