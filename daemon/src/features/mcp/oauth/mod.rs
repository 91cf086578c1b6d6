//! OAuth for MCP servers. The tokens of a login serve every session that has the server's URL.

mod callback;
mod flow;
mod tokens;

use std::collections::HashMap;

use cxagent_core::session::Result;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use reqwest::Url;
use tokio_util::sync::CancellationToken;

pub use self::flow::Flow;
pub use self::tokens::Tokens;

/// The newest login for each server's URL.
pub type Logins = Mutex<HashMap<Url, Login>>;

#[derive(Clone)]
pub struct Login {
    pub id: String,
    /// The login page, which the user opens in a browser.
    pub url: String,
    pub outcome: Shared<BoxFuture<'static, Result<()>>>,
    /// A newer login to the same server cancels this.
    pub replaced: CancellationToken,
}
