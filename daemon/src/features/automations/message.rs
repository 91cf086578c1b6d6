//! The function `message`. The script's own text is the prompt, and all else goes along as framed
//! data.

use anyhow::{Result, bail};
use cxagent_core::session::{AttachmentPlace, PendingMessage, PrivateEntry};
use serde_json::Value;

use super::untrusted;

const MAX_TEXT_BYTES: usize = 64_000;
/// A longer attachment is cut, since nobody is there to send it again.
const MAX_ATTACHMENT_BYTES: usize = 32_000;
/// A longer list is attached as one value.
const MAX_ATTACHMENTS: usize = 10;

/// Builds the message of the automation `name` from the function's two arguments.
pub fn build(name: &str, text: &Value, options: &Value) -> Result<PendingMessage> {
    let text = check_text(text)?;
    let attachments = attachments(options)?;
    let mut note = include_str!("prompts/sent.md").replace("{name}", name);
    if !attachments.is_empty() {
        note += include_str!("prompts/attached.md");
    }
    let mut appendix = format!("\n\n{}", PrivateEntry::framed(&note));
    let mut places = Vec::new();
    for attachment in attachments {
        let mut text = untrusted::display(attachment);
        if text.len() > MAX_ATTACHMENT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_ATTACHMENT_BYTES));
            text += "\n[The rest was cut.]";
        }
        appendix += "\n\n";
        let start = appendix.len();
        appendix += &PrivateEntry::untrusted(&text);
        places.push(AttachmentPlace::Text {
            range: start..appendix.len(),
            ending: String::new(),
            path: None,
            start_line: None,
            end_line: None,
            unsaved: None,
        });
    }
    Ok(PendingMessage {
        text: text.to_owned(),
        origin: "automation".into(),
        appendix,
        labels: vec!["text".into(); attachments.len()],
        places,
        ..PendingMessage::default()
    })
}

fn check_text(value: &Value) -> Result<&str> {
    if untrusted::inner(value).is_some() {
        bail!(
            "untrusted text can't be a prompt; write your own, and pass that text as \
             `#{{ attach: … }}`"
        );
    }
    let text = value.as_str().unwrap_or_default();
    if text.len() > MAX_TEXT_BYTES {
        bail!("the text is over 64 kB");
    }
    if text.trim().is_empty() {
        bail!("give it a text");
    }
    Ok(text)
}

fn attachments(options: &Value) -> Result<&[Value]> {
    match options {
        Value::Null => {}
        Value::Object(fields) if fields.keys().all(|key| key == "attach") => {}
        _ => bail!("its second argument is `#{{ attach: … }}`"),
    }
    Ok(match &options["attach"] {
        Value::Null => &[],
        Value::Array(items) if items.len() <= MAX_ATTACHMENTS => items,
        whole => std::slice::from_ref(whole),
    })
}
