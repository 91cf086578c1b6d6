//! Lists and approves the settings in a project's files. The core decides which are in force.

mod command;
mod methods;
mod text;

pub use self::command::command;
pub use self::methods::{approve, decline, get};
