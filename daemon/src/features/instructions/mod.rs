//! Instruction files such as `CXAGENT.md`, what they import, and rules.

pub mod commands;
mod files;
mod folder;
mod loader;
pub mod markup;
mod nested;
mod project;
mod toolset;

pub use self::folder::MarkdownFiles;
pub use self::project::{LinkBoundary, Project};
pub use self::toolset::add;
