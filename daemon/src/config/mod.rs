//! `config.json`, read once into valid types.
//!
//! To add a key, give it a field in `model.rs` and read it in `keys.rs`. Reading a key is what
//! makes it known, and a test then asks for it in the sample and the manual.

mod addition;
mod agents;
mod directories;
mod keys;
mod live;
mod mcp;
mod model;
mod section;
pub mod selection;
mod skills;
mod snapshot;
mod syntax;
mod template;
mod text;
mod value;

pub use addition::Addition;
pub use agents::AgentType;
pub use directories::secure_directories;
pub use keys::parse;
pub use live::Live;
pub use mcp::{McpConfig, McpTransport, OAuthConfig};
pub use model::*;
pub use skills::{Discovery, SkillsConfig};
pub use snapshot::Snapshot;
pub use template::Template;
pub use text::read_text;

#[cfg(test)]
mod examples;
#[cfg(test)]
mod tests;
