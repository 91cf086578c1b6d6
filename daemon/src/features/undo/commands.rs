//! `/undo` and `/fork`.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CommandOutput, Fork, Rewind};
use serde_json::json;

use super::methods;
use crate::invocation::{Invocation, report};

pub async fn undo(invocation: Invocation) -> Result<CommandOutput> {
    let (files, conversation, headline) = match invocation.argument.as_str() {
        "" => (true, true, "The turn is undone."),
        "files" => (true, false, "The turn's edits are undone. The conversation stays."),
        "conversation" => (false, true, "The turn is out of the conversation. Its edits stay."),
        _ => return Err(Error::invalid("use /undo, /undo files or /undo conversation")),
    };
    let request = Rewind {
        session_id: invocation.session_id(),
        files: Some(files),
        conversation: Some(conversation),
        turn_id: None,
        dry_run: None,
    };
    let rewound = methods::rewind(invocation.daemon.clone(), request).await?;

    let cwd = invocation.session.cwd();
    let mut lines = vec![format!("{headline} Shell commands are not undone.")];
    for (label, paths) in [
        ("Restored", &rewound.restored),
        ("Left as it is, since someone else changed it", &rewound.conflicts),
    ] {
        for path in paths {
            let shown = path.strip_prefix(&cwd).unwrap_or(path);
            lines.push(format!("{label}: {}", shown.display()));
        }
    }
    report(lines.join("\n"), &rewound)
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
