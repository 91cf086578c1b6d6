//! A tool's result, as text and images.

use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_protocol::{McpResult, build};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::tools::{Output, image};

const MAX_IMAGES: usize = 8;

/// Not yet capped.
pub fn for_models(result: &CallToolResult) -> Output {
    let mut gathered = Gathered::default();
    result.content.iter().for_each(|block| gathered.add(block));
    // The blocks should repeat the structured result. Much shorter ones only sum it up.
    let structured = result.structured_content.as_ref().map(ToString::to_string);
    gathered.lines.extend(structured.filter(|json| json.len() > 2 * gathered.bytes));
    let Gathered { lines, output, .. } = gathered;
    Output { text: lines.join("\n"), is_error: result.is_error == Some(true), ..output }
}

pub fn for_clients(result: CallToolResult) -> serde_json::Result<McpResult> {
    let Output { text, is_error, .. } = for_models(&result);
    let content = result.content.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
    Ok(build!(McpResult { text, is_error, content, structured_content: result.structured_content }))
}

#[derive(Default)]
struct Gathered {
    lines: Vec<String>,
    output: Output,
    /// The size of what the blocks held.
    bytes: usize,
}

impl Gathered {
    fn add(&mut self, block: &ContentBlock) {
        match block {
            ContentBlock::Text(block) => self.add_text(block.text.clone()),
            ContentBlock::Image(block) => self.add_data(&block.mime_type, &block.data),
            ContentBlock::Audio(block) => self.add_data(&block.mime_type, &block.data),
            ContentBlock::Resource(block) => match &block.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    self.add_text(format!("[{uri}]\n{text}"));
                }
                ResourceContents::BlobResourceContents { uri, blob, .. } => {
                    self.add_data(uri, blob)
                }
                _ => self.add_text("[A resource of an unknown kind]".into()),
            },
            ContentBlock::ResourceLink(link) => {
                let description = link.description.as_deref().unwrap_or_default();
                let line = format!("[Link to {}: {}] {description}", link.name, link.uri);
                self.add_text(line.trim_end().into());
            }
            _ => self.add_text("[Content of an unknown kind]".into()),
        }
    }

    fn add_text(&mut self, text: String) {
        self.bytes += text.len();
        self.lines.push(text);
    }

    fn add_data(&mut self, label: &str, base64: &str) {
        self.bytes += base64.len();
        let line = match self.add_image(base64) {
            Ok(()) => format!("[Image: {label}]"),
            Err(cause) => format!("[Not shown: {label}, which {cause}]"),
        };
        self.lines.push(line);
    }

    /// The bytes decide, since a provider refuses an image whose stated type is wrong.
    fn add_image(&mut self, base64: &str) -> Result<(), String> {
        let unwrapped: String = base64.split_whitespace().collect();
        let bytes = BASE64_STANDARD.decode(unwrapped).map_err(|_| "is not valid base64")?;
        let image = image::image_of(&bytes).ok_or("is no PNG, JPEG, GIF or WebP image")?;
        image::check_size(&bytes)?;
        if self.output.images.len() == MAX_IMAGES {
            return Err(format!("is past the limit of {MAX_IMAGES} images"));
        }
        self.output.images.push(image);
        Ok(())
    }
}
