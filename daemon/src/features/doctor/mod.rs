//! Checks the installation, and says how to mend it.

mod check;
mod mcp_server;
mod methods;

pub use self::methods::{doctor, window_advice};
