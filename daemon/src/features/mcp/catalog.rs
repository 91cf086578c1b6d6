//! What a server offers: its tools and its instructions.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::connection::Connection;
use super::failure::Failure;
use super::schema;
use super::schema::Portable;

const MAX_TOOLS: usize = 1000;
const MAX_PAGES: usize = 1000;
const MAX_DESCRIPTION: usize = 4000;
const MAX_INSTRUCTIONS: usize = 8000;
const MAX_WARNINGS: usize = 20;

#[derive(Default)]
pub struct Catalog {
    /// By name, since a change of order would cost every session its prompt cache.
    pub tools: BTreeMap<String, Arc<Listed>>,
    pub instructions: Option<String>,
    pub warnings: Vec<String>,
    /// When the server wants to be asked again.
    pub expires_at: Option<Instant>,
}

pub struct Listed {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    pub portable: Portable,
}

impl Catalog {
    /// Has no time limit of its own.
    pub async fn fetch(connection: &Connection) -> Result<Self, Failure> {
        let info = connection.info();
        let instructions = info.as_ref().and_then(|info| info.instructions.as_deref());
        let instructions = instructions.map(str::trim).filter(|text| !text.is_empty());
        let instructions = instructions.map(|text| shortened(text, MAX_INSTRUCTIONS));
        let declares_tools = info.as_ref().is_some_and(|info| info.capabilities.tools.is_some());

        let mut catalog = Self { instructions, ..Self::default() };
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
        let lifetime = page["ttlMs"].as_u64().map(Duration::from_millis);
        let expires_at = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime));
        self.expires_at = self.expires_at.into_iter().chain(expires_at).min();
        for tool in tools {
            if self.tools.len() == MAX_TOOLS {
                self.warn_of_limit();
                break;
            }
            match Listed::read(tool) {
                Ok(tool) => _ = self.tools.entry(tool.name.clone()).or_insert(tool.into()),
                Err(warning) => self.warn(warning),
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

impl Listed {
    fn read(tool: &Value) -> Result<Self, String> {
        let name = tool["name"].as_str().filter(|name| !name.is_empty());
        let name = name.ok_or("a tool without a name is left out")?;
        let input_schema = tool["inputSchema"].clone();
        let portable = schema::adapt(&input_schema)
            .map_err(|cause| format!("the tool {name:.128} is left out, as {cause}"))?;
        let description = tool["description"].as_str().or(tool["title"].as_str());
        let description = shortened(description.unwrap_or_default().trim(), MAX_DESCRIPTION);
        Ok(Self { name: name.into(), description, input_schema, portable })
    }
}

pub fn shortened(text: &str, bytes: usize) -> String {
    let cut = if text.len() > bytes { " [cut]" } else { "" };
    format!("{}{cut}", &text[..text.floor_char_boundary(bytes)])
}
