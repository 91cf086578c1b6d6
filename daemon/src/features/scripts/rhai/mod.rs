//! Runs Rhai for workflows and automations.
//!
//! Each script has a helper process, since Rhai's own limits don't bound its memory or its stack.
//! When the script calls one of the daemon's functions, the process sends the call and waits.

mod dialect;
mod interpreter;
mod messages;
mod program;

pub use self::dialect::{Dialect, number_to_rhai};
pub use self::interpreter::run_interpreter;
pub use self::messages::{Call, RUN_RHAI, Request, Step};
pub use self::program::Program;
