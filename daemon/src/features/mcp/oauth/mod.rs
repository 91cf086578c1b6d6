//! OAuth for MCP servers. The tokens of a login serve every session that has the server's URL.

mod flow;
mod tokens;

use std::collections::HashMap;

use parking_lot::Mutex;
use reqwest::Url;

pub use self::flow::Flow;
pub use self::tokens::Tokens;
use crate::features::login::Login;

/// The newest login for each server's URL.
pub type Logins = Mutex<HashMap<Url, Login>>;
