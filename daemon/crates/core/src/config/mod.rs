//! `config.json`, read once into valid types.
//!
//! To add a key, give it a field in `model.rs` and read it in `keys.rs`. Reading a key is what
//! makes it known, and a test then asks for it in the sample and the manual.

mod addition;
mod agents;
mod contents;
mod directories;
mod document;
mod editing;
#[cfg(test)]
mod examples;
mod file;
pub mod foreign;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hooks;
mod import;
mod keys;
mod mcp;
mod mcp_dialects;
mod model;
mod model_name;
pub mod project;
mod project_layer;
mod section;
pub mod selection;
mod skills;
mod snapshot;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod value;

pub use self::addition::Addition;
pub use self::agents::AgentType;
pub use self::directories::secure_directories;
pub use self::document::{Document, Header};
pub use self::file::ConfigFile;
pub use self::hooks::{CommandHook, HookName, HookSource, Hooks, Matcher};
pub use self::import::import;
pub use self::mcp::{McpConfig, McpTransport, OAuthConfig};
pub use self::model::{Config, experimental_key};
pub use self::project_layer::{ProjectLayer, ProjectRule};
pub use self::skills::Discovery;
pub use self::snapshot::Snapshot;
pub use self::text::{DecodedText, LOSES_CHARACTERS, is_missing, read_text, with_plain_line_ends};
