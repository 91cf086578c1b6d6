//! `message`: the script's own text is the prompt, and all else goes along as framed data.

use cxagent_core::session::{PendingMessage, PrivateEntry};
use serde_json::Value;

use super::untrusted::{marked, shown};

const MAX_TEXT_BYTES: usize = 64_000;
/// A longer attachment is cut, since nobody is there to send it again.
const MAX_ATTACHMENT_BYTES: usize = 32_000;
const MAX_ATTACHMENTS: usize = 10;

pub fn draft(name: &str, text: &Value, options: &Value) -> Result<PendingMessage, String> {
    let text = match text.as_str() {
        _ if marked(text).is_some() => {
            return Err("untrusted text can't be a prompt; write your own, and pass that text as \
                `#{ attach: … }`"
                .into());
        }
        Some(text) if text.len() > MAX_TEXT_BYTES => return Err("the text is over 64 kB".into()),
        Some(text) if !text.trim().is_empty() => text.into(),
        _ => return Err("give it a text".into()),
    };
    let attached = attached(options)?;
    let mut note = include_str!("prompts/sent.md").replace("{name}", name);
    note.extend(attached.first().map(|_| include_str!("prompts/attached.md")));
    let mut appendix = format!("\n\n{}", PrivateEntry::framed(&note));
    for value in attached {
        let mut text = shown(value);
        if text.len() > MAX_ATTACHMENT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_ATTACHMENT_BYTES));
            text += "\n[The rest was cut.]";
        }
        appendix += &format!("\n\n{}", PrivateEntry::untrusted(&text));
    }
    let labels = vec!["text".into(); attached.len()];
    Ok(PendingMessage {
        text,
        origin: "automation".into(),
        appendix,
        labels,
        ..PendingMessage::default()
    })
}

fn attached(options: &Value) -> Result<&[Value], String> {
    let is_known = |options: &serde_json::Map<_, _>| options.keys().all(|key| key == "attach");
    if !options.is_null() && !options.as_object().is_some_and(is_known) {
        return Err("its second argument is `#{ attach: … }`".into());
    }
    Ok(match &options["attach"] {
        Value::Null => &[],
        Value::Array(items) if items.len() <= MAX_ATTACHMENTS => items,
        whole => std::slice::from_ref(whole),
    })
}
