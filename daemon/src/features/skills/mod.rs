//! Markdown that is loaded when it is wanted: skills, custom commands and the manual.

mod catalog;
pub mod commands;
pub mod custom;
mod custom_command;
mod filling;
mod listing;
mod load;
pub mod manual;
mod methods;
pub mod report;
mod skipped;
mod summary_cache;
pub mod template;
pub mod tool;
mod toolset;
mod walk;

pub use self::listing::SKILL_LIST;
pub use self::methods::{get_docs, get_skill, list_docs, search_docs};
pub use self::report::list_skills;
pub use self::summary_cache::SummaryCache;
pub use self::toolset::add_skills;
