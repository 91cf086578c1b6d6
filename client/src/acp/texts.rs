//! Fetches the whole texts of edited files, since an editor's review needs more than the hunks.
//!
//! A text that can't be had is left out, and its card then shows the hunks.

use std::collections::HashMap;
use std::path::PathBuf;

use cxagent_protocol::{Ask, Event, EventBody, GetAsk, GetChanges};

use crate::daemon::ReconnectingClient;

/// A card holds a file twice, and an editor keeps every card of its thread.
const MAX_TEXT_BYTES: usize = 1024 * 1024;

pub type Texts = HashMap<PathBuf, String>;

/// What the edit of an open ask would write.
pub async fn proposed(client: &ReconnectingClient, session_id: &str, ask: &Ask) -> Texts {
    let mut texts = Texts::new();
    if let (Some(_), Some([path])) = (&ask.diff, ask.paths.as_deref()) {
        let request = GetAsk { session_id: session_id.into(), ask_id: ask.ask_id.clone() };
        if let Ok(detail) = client.call(request).await {
            add(&mut texts, path.clone(), detail.after);
        }
    }
    texts
}

/// What the files hold that the call of a `tool.finished` has edited.
pub async fn written(client: &ReconnectingClient, session_id: &str, event: &Event) -> Texts {
    let mut texts = Texts::new();
    let EventBody::ToolFinished(finished) = &event.body else { return texts };
    for path in finished.paths.iter().flatten() {
        let request = GetChanges {
            session_id: session_id.into(),
            turn_id: event.turn_id.clone(),
            path: Some(path.clone()),
            ..Default::default()
        };
        let Ok(changes) = client.call(request).await else { continue };
        for file in changes.files {
            add(&mut texts, file.path, file.after);
        }
    }
    texts
}

fn add(texts: &mut Texts, path: PathBuf, text: Option<String>) {
    if let Some(text) = text.filter(|text| text.len() <= MAX_TEXT_BYTES) {
        texts.insert(path, text);
    }
}
