//! Finds the attachments in a message of version 0.1, which stored their labels but not their places.

use std::ops::Range;

use super::private::{AttachmentPlace, PendingMessage};

const OPENER: &str = "\n\n<attachment";
const CLOSER: &str = "\n</attachment>";

/// The line breaks at the end of a text were not stored, so they stay missing.
pub fn place(message: &PendingMessage, wanted: usize) -> Option<AttachmentPlace> {
    let PendingMessage { appendix, labels, .. } = message;
    let mut rest = &appendix[appendix.find(OPENER)?..];
    let mut places = Vec::new();
    let mut images = 0;
    for (index, label) in labels.iter().enumerate() {
        let (attributes, after_tag) = rest.strip_prefix(OPENER)?.split_at(tag_length(rest, label)?);
        if attributes.starts_with(" image=") {
            let path = if label == "image" { None } else { Some(label.into()) };
            places.push(AttachmentPlace::Image { index: images, path });
            images += 1;
            rest = after_tag;
            continue;
        }
        // A text may hold a closer of its own, so its end is the one that the next attachment follows.
        let mut closers = after_tag.match_indices(CLOSER).map(|(at, _)| at);
        let length = match labels.get(index + 1) {
            Some(next) => {
                closers.find(|at| tag_length(&after_tag[at + CLOSER.len()..], next).is_some())?
            }
            None => closers.last()?,
        };
        let start = appendix.len() - after_tag.len();
        places.push(text_place(label, attributes, start..start + length));
        rest = &after_tag[length + CLOSER.len()..];
    }
    places.into_iter().nth(wanted)
}

/// The length of what follows the opener in the tag of this label, if `text` starts with that tag.
fn tag_length(text: &str, label: &str) -> Option<usize> {
    let tag = text.strip_prefix(OPENER)?;
    let image = format!(" image={label:?}/>");
    if tag.starts_with(&image) {
        return Some(image.len());
    }
    let has_label = label == "text" || tag.starts_with(&format!(" path={label:?}"));
    if has_label { Some(tag.find(">\n")? + 2) } else { None }
}

fn text_place(label: &str, attributes: &str, range: Range<usize>) -> AttachmentPlace {
    let after_path = attributes.strip_prefix(&format!(" path={label:?}"));
    let others = after_path.unwrap_or(attributes);
    let lines = others.strip_prefix(" lines=\"").and_then(|rest| rest.split_once('"'));
    let (first, last) = lines.and_then(|(lines, _)| lines.split_once('-')).unwrap_or_default();
    AttachmentPlace::Text {
        range,
        ending: String::new(),
        path: after_path.map(|_| label.into()),
        start_line: first.parse().ok(),
        end_line: last.parse().ok(),
        unsaved: others.contains(" unsaved=").then_some(true),
    }
}
