//! `cxagent changes`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cxagent_protocol::{ChangedFile, GetChanges};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output::{self, BOLD, DIM, GREEN, Line, PLAIN, RED, Table, YELLOW};
use crate::{input, render};

const EXAMPLES: &str = "\
Piped, the output is a patch whose names start at the root of the repository. A file that can't be in
it, such as a secret one, is named on stderr.

Examples:
  cxagent changes review --stat
  cxagent changes review | git -C ../other apply";

/// Show what a session has changed in its project
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Changes {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Show only what this turn changed
    #[arg(long, value_name = "TURN_ID", value_parser = input::id)]
    turn: Option<String>,
    /// Show only what this run of a workflow changed
    #[arg(long, value_name = "RUN_ID", value_parser = input::id, conflicts_with = "turn")]
    run: Option<String>,
    /// Show only this file or folder, relative to the session's folder
    #[arg(long)]
    path: Option<PathBuf>,
    /// List the files, without the diffs
    #[arg(long)]
    stat: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "stat")]
    json: bool,
}

impl Changes {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        let mut request = GetChanges {
            session_id: self.id,
            turn_id: self.turn,
            run_id: self.run,
            path: self.path,
            offset: None,
        };
        let mut files = Vec::new();
        let mut changes = loop {
            let mut page = client.call(request.clone()).await?;
            for mut file in page.files.drain(..) {
                if !self.json {
                    let diff = std::mem::take(&mut file.diff);
                    if !self.stat {
                        print_diff(&diff, &file)?;
                    }
                }
                files.push(file);
            }
            match page.next_offset {
                Some(offset) => request.offset = Some(offset),
                None => break page,
            }
        };
        changes.files = files;
        if self.json {
            output::json(&changes)?;
            return Ok(Exit::Success);
        }
        if self.stat {
            print_table(&changes.files, &changes.root)?;
        } else {
            warn_of_files(&changes.files, &changes.root);
        }
        for remark in &changes.remarks {
            output::notes(render::warning(remark));
        }
        Ok(Exit::Success)
    }
}

fn print_diff(diff: &str, file: &ChangedFile) -> Result<()> {
    if !output::is_terminal() {
        return if file.caveat.is_none() { output::text(diff) } else { Ok(()) };
    }
    // The data of a binary patch tells a reader nothing.
    let readable = diff.split_inclusive("\nGIT binary patch\n").next().unwrap_or_default();
    output::print(readable.lines().map(|line| {
        let style = match line.chars().next() {
            _ if line.starts_with("diff ") => BOLD,
            Some('+') => GREEN,
            Some('-') => RED,
            Some(' ') => PLAIN,
            _ => DIM,
        };
        Line::new(style, line)
    }))
}

fn print_table(files: &[ChangedFile], root: &Path) -> Result<()> {
    let row = |file: &ChangedFile| {
        [
            file.status.to_string().into(),
            Line::new(GREEN, format!("+{}", file.lines_added)),
            Line::new(RED, format!("-{}", file.lines_removed)),
            name(file, root).into(),
            Line::new(YELLOW, facts(file).join("; ")),
        ]
    };
    let heading = ["STATUS", "ADDED", "REMOVED", "FILE", "NOTE"];
    Table { heading, rows: files.iter().map(row).collect(), when_empty: "No file is changed." }
        .print()
}

fn warn_of_files(files: &[ChangedFile], root: &Path) {
    if files.is_empty() {
        output::note("No file is changed.");
    }
    for file in files {
        let facts = facts(file);
        if !facts.is_empty() {
            let is_left_out = file.caveat.is_some() && !output::is_terminal();
            let fate = if is_left_out { " is not in the patch" } else { "" };
            output::notes(render::warning(&format!(
                "{}{fate}: {}",
                name(file, root),
                facts.join("; ")
            )));
        }
    }
}

fn name(file: &ChangedFile, root: &Path) -> String {
    file.path.strip_prefix(root).unwrap_or(&file.path).display().to_string()
}

fn facts(file: &ChangedFile) -> Vec<&str> {
    let mut facts = Vec::from_iter(file.caveat.as_deref());
    if file.conflict {
        facts.push("someone else changed it too");
    }
    if file.uncertain {
        facts.push("the change may be someone else's");
    }
    facts
}
