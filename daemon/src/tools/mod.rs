//! The built-in tools.

mod arguments;
mod built_in;
mod edit;
pub mod file;
pub mod image;
mod look_alike;
mod question;
mod read;
mod search;
mod shell;
pub mod skill;
mod spool;
mod target;
#[cfg(test)]
mod testing;
mod todo;
mod tool;
pub mod web;

use std::sync::Arc;

pub use arguments::{Arguments, Kind, Parameter, optional, required};
pub use built_in::spec;
pub use edit::undo;
pub use spool::cap;
pub use tool::*;
pub use web::{CONVERT_HTML, convert_html};

/// In the order in which a model sees them.
pub fn built_in() -> Vec<Arc<dyn Tool>> {
    [
        read::TOOL,
        edit::WRITE,
        edit::REPLACE,
        search::GLOB,
        search::GREP,
        shell::TOOL,
        web::FETCH,
        web::REQUEST,
        todo::TOOL,
        question::TOOL,
    ]
    .into_iter()
    .map(|tool| Arc::new(tool) as Arc<dyn Tool>)
    .collect()
}
