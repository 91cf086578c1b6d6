//! What workflows, automations and plugins share: finding, approving and running a script.
//!
//! This module uses none of the three. What chooses among them is in `script_dispatch`.

mod catalog;
pub mod commands;
mod format;
mod limits;
mod review;
pub mod rhai;
mod source;
mod tool_call;

pub use self::catalog::{Catalog, Script, invalid_script, require_switch, switched_off};
pub use self::format::{list_for_model, non_empty, parse_args, plain_text, row};
pub use self::limits::PROCESS_LIMITS;
pub use self::review::{ScriptChecker, approve, get, info, list};
pub use self::source::{PLUGIN_MAIN, Source};
pub use self::tool_call::{ToolOutcome, ToolRequest};
