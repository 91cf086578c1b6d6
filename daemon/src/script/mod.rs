//! Workflows, automations and plugins: the three ways to extend the daemon with a script.

mod catalog;
mod methods;
mod source;

pub use catalog::{Catalog, Script};
pub use methods::{approve, get, list};
