//! What a server offers: its tools and its instructions.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use serde_json::Value;
use tokio::time::Instant;

use super::connection::Connection;
use super::failure::Failure;
use super::schema::{self, Portable};

const MAX_TOOLS: usize = 1000;
const MAX_PAGES: usize = 1000;
const MAX_DESCRIPTION_BYTES: usize = 4000;
const MAX_INSTRUCTIONS_BYTES: usize = 8000;
const MAX_WARNINGS: usize = 20;

#[derive(Default)]
pub struct Catalog {
    /// The tools are sorted by name, since a change of order would cost every session its prompt
    /// cache.
    pub tools: BTreeMap<String, Arc<ListedTool>>,
    pub instructions: Option<String>,
    pub warnings: Vec<String>,
    /// When the server wants to be asked again.
    pub expires_at: Option<Instant>,
}

pub struct ListedTool {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    pub portable: Portable,
}

impl Catalog {
    /// Lists all of the server's tools. The caller sets the time limit.
    pub async fn fetch(connection: &Connection) -> Result<Self, Failure> {
        let mut catalog = Self::default();
        let mut declares_tools = false;
        if let Some(info) = connection.info() {
            declares_tools = info.capabilities.tools.is_some();
            let instructions = info.instructions.as_deref().unwrap_or_default().trim();
            if !instructions.is_empty() {
                catalog.instructions = Some(shortened(instructions, MAX_INSTRUCTIONS_BYTES));
            }
        }

        let mut cursor = None;
        let mut seen = HashSet::new();
        loop {
            let page = match connection.list_tools(cursor).await {
                Err(Failure::Refused(_)) if !declares_tools => return Ok(catalog),
                page => page?,
            };
            catalog.add_page(&page)?;
            cursor = match page["nextCursor"].as_str() {
                // A cursor that was seen before leads in a circle.
                Some(next) if seen.insert(next.to_owned()) => Some(next.into()),
                _ => return Ok(catalog),
            };
            if catalog.tools.len() == MAX_TOOLS || seen.len() == MAX_PAGES {
                catalog.warn_of_limit();
                return Ok(catalog);
            }
        }
    }

    fn add_page(&mut self, page: &Value) -> Result<(), Failure> {
        let Some(tools) = page["tools"].as_array() else {
            return Err(Failure::Refused("its answer to tools/list has no list of tools".into()));
        };
        if let Some(ttl_ms) = page["ttlMs"].as_u64()
            && let Some(expires_at) = Instant::now().checked_add(Duration::from_millis(ttl_ms))
            && self.expires_at.is_none_or(|earliest| expires_at < earliest)
        {
            self.expires_at = Some(expires_at);
        }
        for tool in tools {
            if self.tools.len() == MAX_TOOLS {
                self.warn_of_limit();
                break;
            }
            match ListedTool::read(tool) {
                Ok(tool) => {
                    self.tools.entry(tool.name.clone()).or_insert(Arc::new(tool));
                }
                Err(error) => self.warn(error.to_string()),
            }
        }
        Ok(())
    }

    fn warn_of_limit(&mut self) {
        self.warn(format!("tools past the first {MAX_TOOLS}, or {MAX_PAGES} pages, are left out"));
    }

    fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

impl ListedTool {
    fn read(tool: &Value) -> anyhow::Result<Self> {
        let name = tool["name"].as_str().unwrap_or_default();
        if name.is_empty() {
            bail!("a tool without a name is left out");
        }
        let input_schema = tool["inputSchema"].clone();
        let portable = schema::adapt(&input_schema)
            .map_err(|cause| anyhow!("the tool {name:.128} is left out, as {cause}"))?;
        let description = tool["description"].as_str().or(tool["title"].as_str());
        let description = shortened(description.unwrap_or_default().trim(), MAX_DESCRIPTION_BYTES);
        Ok(Self { name: name.into(), description, input_schema, portable })
    }
}

pub fn shortened(text: &str, bytes: usize) -> String {
    let cut = if text.len() > bytes { " [cut]" } else { "" };
    format!("{}{cut}", &text[..text.floor_char_boundary(bytes)])
}
