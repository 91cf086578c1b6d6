//! The content blocks of an ACP prompt as a text with attachments. It does no I/O.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{self as acp, ContentBlock, EmbeddedResourceResource};
use cxagent_protocol::{Attachment, FileAttachment, ImageAttachment, Prompt, TextAttachment};
use url::Url;

use super::editor::invalid;

/// Editors cut the text at each mention, so a resource leaves its name in its location.
pub fn convert(blocks: Vec<ContentBlock>) -> Result<Prompt, acp::Error> {
    let mut text = String::new();
    let mut attachments = Vec::new();
    for block in blocks {
        let (words, attachment) = split(block)?;
        let is_word = |character: char| !character.is_whitespace();
        if text.ends_with(is_word) && words.starts_with(is_word) {
            text.push(' ');
        }
        text.push_str(&words);
        if let Some(attachment) = attachment {
            attachments.push(attachment);
        }
    }
    Ok(Prompt {
        text,
        attachments: if attachments.is_empty() { None } else { Some(attachments) },
        ..Default::default()
    })
}

/// The `name` of a text that starts with `/name`.
pub fn command_name(text: &str) -> Option<&str> {
    text.split_whitespace().next()?.strip_prefix('/')
}

fn split(block: ContentBlock) -> Result<(String, Option<Attachment>), acp::Error> {
    Ok(match block {
        ContentBlock::Text(block) => (block.text, None),
        // It may be a folder or a huge file, so the model reads what it needs.
        ContentBlock::ResourceLink(link) => (Location::of(&link.uri).mention(), None),
        ContentBlock::Image(acp::ImageContent { mime_type: media_type, data, .. }) => {
            (String::new(), Some(Attachment::Image(ImageAttachment { media_type, data })))
        }
        ContentBlock::Resource(embedded) => match embedded.resource {
            EmbeddedResourceResource::TextResourceContents(resource) => {
                let location = Location::of(&resource.uri);
                let text = resource.text;
                let path = Some(location.path.clone());
                let start_line = location.lines.map(|(first, _)| first);
                let end_line = location.lines.map(|(_, last)| last);
                let attachment = TextAttachment { text, path, start_line, end_line, unsaved: None };
                (location.mention(), Some(Attachment::Text(attachment)))
            }
            EmbeddedResourceResource::BlobResourceContents(resource) => {
                let location = Location::of(&resource.uri);
                let path = location.path.clone();
                let data = Some(resource.blob);
                (
                    location.mention(),
                    Some(Attachment::File(FileAttachment { path, data, ..Default::default() })),
                )
            }
            _ => return Err(invalid("a resource must have a text or a blob")),
        },
        _ => return Err(invalid("a prompt takes text, images and resources, but no audio")),
    })
}

/// What a URI points to. One that isn't a file's stands for itself.
struct Location {
    path: PathBuf,
    lines: Option<(u64, u64)>,
}

impl Location {
    fn of(uri: &str) -> Self {
        let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
        let path = url.as_ref().and_then(|url| url.to_file_path().ok());
        Self {
            path: path.filter(|path| path.to_str().is_some()).unwrap_or_else(|| uri.into()),
            lines: url.and_then(|url| lines(url.fragment()?)),
        }
    }

    fn mention(&self) -> String {
        let lines = self.lines.map(|(first, last)| format!(":{first}-{last}"));
        format!("@{}{}", self.path.display(), lines.unwrap_or_default())
    }
}

/// Reads `L3`, `L3:9` or `L3-L9`.
fn lines(fragment: &str) -> Option<(u64, u64)> {
    let range = fragment.strip_prefix('L')?;
    let (first, last) = range.split_once([':', '-']).unwrap_or((range, range));
    let first = first.parse().ok()?;
    let last = last.trim_start_matches('L').parse().ok()?;
    Some((first, last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_is_mentioned_as_a_path_with_its_lines() {
        let cases = [
            ("file:///src/a%20b.rs", "@/src/a b.rs"),
            ("file:///src/é.rs#L3", "@/src/é.rs:3-3"),
            ("file://localhost/a.rs?symbol=main#L3:9", "@/a.rs:3-9"),
            ("file:///a.rs#L3-L9", "@/a.rs:3-9"),
            ("file:///a.rs#Licence", "@/a.rs"),
            ("file:///%FF", "@file:///%FF"),
            ("https://example.com/a#L3", "@https://example.com/a#L3"),
            ("/no/scheme", "@/no/scheme"),
        ];
        for (uri, mention) in cases {
            assert_eq!(Location::of(uri).mention(), mention);
        }
    }
}
