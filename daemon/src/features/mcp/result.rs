//! A tool's result, as text and images.

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_core::tool::ToolResult;
use cxagent_protocol::McpResult;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::features::files::image;

const MAX_IMAGES: usize = 8;

/// Converts a result for the model. The caller caps its length.
pub fn for_models(result: &CallToolResult) -> ToolResult {
    let mut builder = ResultBuilder::default();
    for block in &result.content {
        builder.add(block);
    }
    if let Some(structured) = &result.structured_content
        && !is_repeated(structured, &result.content)
    {
        builder.lines.push(structured.to_string());
    }
    let ResultBuilder { lines, output } = builder;
    ToolResult { text: lines.join("\n"), is_error: result.is_error == Some(true), ..output }
}

/// Whether the blocks hold all of a structured result. They should, but many only sum it up.
fn is_repeated(structured: &Value, blocks: &[ContentBlock]) -> bool {
    if blocks.iter().any(|block| holds(block, structured)) {
        return true;
    }
    match structured {
        // SDKs wrap a result that is not an object in one, under a name that says nothing.
        Value::Object(fields) if fields.len() == 1 => {
            let wrapped = fields.get("result").or(fields.get("content"));
            wrapped.is_some_and(|wrapped| is_repeated(wrapped, blocks))
        }
        Value::Array(items) if !items.is_empty() && items.len() == blocks.len() => {
            blocks.iter().zip(items).all(|(block, item)| holds(block, item))
        }
        _ => false,
    }
}

fn holds(block: &ContentBlock, value: &Value) -> bool {
    if let ContentBlock::Text(block) = block {
        let parsed = serde_json::from_str::<Value>(&block.text);
        if *value == block.text || parsed.is_ok_and(|parsed| parsed == *value) {
            return true;
        }
    }
    serde_json::to_value(block).is_ok_and(|block| block == *value)
}

pub fn for_clients(result: CallToolResult) -> serde_json::Result<McpResult> {
    let ToolResult { text, is_error, .. } = for_models(&result);
    let content = result.content.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
    Ok(McpResult { text, is_error, content, structured_content: result.structured_content })
}

#[derive(Default)]
struct ResultBuilder {
    lines: Vec<String>,
    output: ToolResult,
}

impl ResultBuilder {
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
        self.lines.push(text);
    }

    fn add_data(&mut self, label: &str, base64: &str) {
        let line = match self.add_image(base64) {
            Ok(remark) => format!("[Image: {label}{remark}]"),
            Err(cause) => format!("[Not shown: {label}, which {cause}]"),
        };
        self.lines.push(line);
    }

    /// Returns the remark on the image's scale.
    fn add_image(&mut self, base64: &str) -> anyhow::Result<String> {
        if self.output.images.len() == MAX_IMAGES {
            bail!("is past the limit of {MAX_IMAGES} images");
        }
        let unwrapped: String = base64.split_whitespace().collect();
        let bytes = BASE64_STANDARD.decode(unwrapped).context("is not valid base64")?;
        let image = image::prepare(&bytes)?;
        self.output.images.push(image.data);
        Ok(image.remark)
    }
}
