//! Markdown that is loaded when it is wanted: skills, custom commands and the manual.

mod catalog;
mod command;
mod document;
mod library;
mod load;
pub mod manual;
mod site;
mod walk;

pub use catalog::{Catalog, Finder};
pub use command::CustomCommands;
#[cfg(any(test, fuzzing))]
pub use document::Document;
pub use library::Library;
pub use load::Loaded;
pub use site::{Fence, Site};

use cxagent_protocol::{SkippedFile, build};

fn skipped(path: &std::path::Path, reason: impl ToString) -> SkippedFile {
    // JSON can't hold a path that is not UTF-8.
    build!(SkippedFile { path: path.to_string_lossy().as_ref().into(), reason: reason.to_string() })
}
