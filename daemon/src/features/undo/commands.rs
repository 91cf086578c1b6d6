//! The commands that go back.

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

    let mut lines = vec![format!("{headline} Shell commands are not undone.")];
    for (label, paths) in [
        ("Restored", &rewound.restored),
        ("Left as it is, since someone else changed it", &rewound.conflicts),
    ] {
        let shown = paths.iter().map(|it| it.strip_prefix(invocation.session.cwd()).unwrap_or(it));
        lines.extend(shown.map(|path| format!("{label}: {}", path.display())));
    }
    report(lines.join("\n"), &rewound)
}

/// The data has the `sessionId` that the client is to go to.
pub async fn fork(invocation: Invocation) -> Result<CommandOutput> {
    let name = Some(invocation.argument.clone()).filter(|name| !name.is_empty());
    let request = Fork { session_id: invocation.session_id(), name, turn_id: None };
    let fork = methods::fork(invocation.daemon.clone(), request).await?;
    let called = fork.name.as_ref().unwrap_or(&fork.id);
    let text = format!("The session {called} is a fork of this one. Both work on the same files.");
    report(text, &json!({ "sessionId": fork.id }))
}
