//! What workflows, automations and plugins share: finding, approving and running a script.

mod catalog;
pub mod commands;
mod format;
mod methods;
pub mod rhai;
mod source;

pub use self::catalog::{Catalog, Script, require_switch};
pub use self::format::{listing, parse_args};
pub use self::methods::{approve, get, info, list};
pub use self::source::{PLUGIN_MAIN, Source};
