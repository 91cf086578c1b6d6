//! Logins in a browser: the one to ChatGPT, and what those to MCP servers share with it.

mod callback;
mod methods;
mod pending;

pub use self::callback::{Callback, parameter};
pub use self::methods::{log_out, start_login, wait_for_login};
pub use self::pending::{Login, NewestLogin};
