//! `/changes`, `/undo`, `/rewind`, `/redo` and `/fork`.

use std::path::Path;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{ChangedFile, CommandOutput, Fork, GetChanges, Redo, Rewind, Rewound};
use serde::Serialize;
use serde_json::json;

use super::{methods, telling, turn_list};
use crate::features::sessions::USER_ORIGIN;
use crate::invocation::{Invocation, report};

/// `/changes` shows diffs up to this size in all, and then only names the files.
const MAX_SHOWN_DIFF_BYTES: usize = 256 * 1024;

pub async fn changes(invocation: Invocation) -> Result<CommandOutput> {
    let argument = &invocation.argument;
    let path = if argument.is_empty() { None } else { Some(argument.into()) };
    let request = GetChanges { session_id: invocation.session_id(), path, ..GetChanges::default() };
    let changes = super::changes::changes(invocation.daemon.clone(), request).await?;

    let mut text = String::new();
    let mut is_cut = changes.next_offset.is_some();
    for file in &changes.files {
        // The data of a binary patch tells a reader nothing.
        let diff = file.diff.split_inclusive("\nGIT binary patch\n").next().unwrap_or_default();
        if text.len() + diff.len() <= MAX_SHOWN_DIFF_BYTES {
            text += diff;
        } else {
            is_cut = true;
        }
    }
    let cwd = invocation.session.cwd();
    let mut lines: Vec<_> = changes.files.iter().map(|file| summary(file, &cwd)).collect();
    if lines.is_empty() {
        lines.push("No file is changed.".into());
    }
    if is_cut {
        lines.push("[Not all is shown. Name a path, or run `cxagent changes`.]".into());
    }
    lines.extend(changes.remarks.iter().cloned());
    report(format!("{text}\n{}", lines.join("\n")).trim_start(), &changes)
}

fn summary(file: &ChangedFile, cwd: &Path) -> String {
    let mut facts = Vec::new();
    if file.lines_added + file.lines_removed > 0 {
        facts.push(format!("+{} -{}", file.lines_added, file.lines_removed));
    }
    if file.conflict {
        facts.push("someone else changed it too".into());
    }
    if file.uncertain {
        facts.push("the change may be someone else's".into());
    }
    facts.extend(file.caveat.clone());
    let line = format!("{:<9}{}", file.status.to_string(), telling::shown(&file.path, cwd));
    if facts.is_empty() { line } else { format!("{line} ({})", facts.join("; ")) }
}

#[derive(Serialize)]
struct Undone {
    #[serde(flatten)]
    rewound: Rewound,
    /// A client offers this for editing.
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
}

pub async fn undo(invocation: Invocation) -> Result<CommandOutput> {
    match first_word(&invocation.argument) {
        ("list", "") => turn_list::list(&invocation).await,
        ("to", rest) if !rest.is_empty() => undo_to(&invocation, rest).await,
        _ => take_back(&invocation, None, &invocation.argument).await,
    }
}

pub async fn rewind(invocation: Invocation) -> Result<CommandOutput> {
    if invocation.argument.is_empty() {
        return turn_list::list(&invocation).await;
    }
    undo_to(&invocation, &invocation.argument).await
}

async fn undo_to(invocation: &Invocation, argument: &str) -> Result<CommandOutput> {
    let (turn_id, what) = first_word(argument);
    take_back(invocation, Some(turn_id.into()), what).await
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// Undoes a turn and all later ones, or without an id the newest.
async fn take_back(
    invocation: &Invocation,
    turn_id: Option<String>,
    what: &str,
) -> Result<CommandOutput> {
    let (part, path) = first_word(what);
    let (files, conversation, headline) = match (part, path) {
        ("", "") => (true, true, "The turn is undone."),
        ("files", "") => (true, false, "The turn's changes are undone. The conversation stays."),
        ("files", _) => (true, false, "The changes there are undone. The conversation stays."),
        ("conversation", "") => {
            (false, true, "The turn is out of the conversation. Its changes stay.")
        }
        _ => {
            return Err(Error::invalid(
                "use /undo [to TURN], /undo [to TURN] files [PATH], /undo [to TURN] conversation or /undo list",
            ));
        }
    };
    let request = Rewind {
        session_id: invocation.session_id(),
        turn_id,
        files: Some(files),
        conversation: Some(conversation),
        paths: if path.is_empty() { None } else { Some(vec![path.into()]) },
        ..Rewind::default()
    };
    let (rewound, message) = methods::rewind_with_prompt(&invocation.daemon, request).await?;

    let mut text = describe(&format!("{headline} /redo takes this back."), &rewound, invocation);
    if !rewound.uncertain.is_empty() {
        text += "\nIf such a change is the agent's, undo it with /undo files PATH.";
    }
    let typed = message.filter(|message| message.origin == USER_ORIGIN);
    report(text, &Undone { rewound, prompt: typed.map(|message| message.text) })
}

pub async fn redo(invocation: Invocation) -> Result<CommandOutput> {
    let request = Redo { session_id: invocation.session_id() };
    let redone = methods::redo(invocation.daemon.clone(), request).await?;
    let headline = if redone.conversation {
        "The undo is taken back."
    } else {
        "The undo is taken back for the files. The conversation stays as it is."
    };
    let files = Rewound {
        restored: redone.restored.clone(),
        removed: redone.removed.clone(),
        conflicts: redone.conflicts.clone(),
        ..Rewound::default()
    };
    report(describe(headline, &files, &invocation), &redone)
}

fn describe(headline: &str, files: &Rewound, invocation: &Invocation) -> String {
    let cwd = invocation.session.cwd();
    [vec![headline.into()], telling::done(files, &cwd), telling::left(files, &cwd)]
        .concat()
        .join("\n")
}

pub async fn fork(invocation: Invocation) -> Result<CommandOutput> {
    let name =
        if invocation.argument.is_empty() { None } else { Some(invocation.argument.clone()) };
    let request = Fork { session_id: invocation.session_id(), name, turn_id: None };
    let fork = methods::fork(invocation.daemon, request).await?;
    let called = fork.name.as_ref().unwrap_or(&fork.id);
    let text = format!("The session {called} is a fork of this one. Both work on the same files.");
    // The client goes to the session that the data names.
    report(text, &json!({ "sessionId": fork.id }))
}
