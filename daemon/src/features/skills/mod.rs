//! Markdown that is loaded when it is wanted: skills, custom commands and the manual.

mod catalog;
pub mod commands;
pub mod custom;
mod custom_command;
mod document;
mod library;
mod load;
pub mod manual;
mod methods;
pub mod report;
mod skipped;
pub mod tool;
mod walk;

pub use self::document::Document;
pub use self::library::Library;
pub use self::methods::{SKILL_LIST, add_skills, get_docs, get_skill, list_docs, search_docs};
pub use self::report::list_skills;
