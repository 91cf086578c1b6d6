//! Instruction files such as `CXAGENT.md`, what they import, and rules.

pub mod commands;
mod files;
mod folder;
mod given;
mod loader;
pub mod markup;
mod nested;
mod project;
mod toolset;

pub use self::folder::MarkdownFiles;
pub use self::given::{add_given, note_for_turn};
pub use self::project::{LinkBoundary, Project};
pub use self::toolset::add;
