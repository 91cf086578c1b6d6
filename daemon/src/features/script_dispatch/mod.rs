//! What dispatches on the kind of a script.

pub use crate::features::scripts::rhai::{RUN_RHAI, run_rhai};
pub use crate::features::scripts::{approve, get, list};
