//! Checks the installation, and says how to mend it.

mod check;
mod mcp_server;
mod methods;
mod project;

pub use self::methods::{doctor, window_advice};
