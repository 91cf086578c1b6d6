//! `cxagent rpc`.

use anyhow::Result;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::input::{self, STDIN};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  cxagent rpc daemon/status
  cxagent rpc session/get '{\"sessionId\": \"review\"}'
  cxagent rpc rpc.discover | jq -r '.methods[].name'";

/// Call one method of the protocol, and print its result
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Rpc {
    /// Such as session/list
    method: String,
    /// The parameters as an object, or `-` to read them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    params: String,
}

impl Rpc {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let text = if self.params == STDIN { input::text(STDIN.as_ref())? } else { self.params };
        let params = input::json(&text, "the parameters")?;
        if !params.is_object() {
            return Err(Exit::Usage.because("the parameters must be an object: {\"name\": value}"));
        }
        let client = daemon.connect().await?;
        let result = client.call_json(&self.method, &params).await.map_err(|error| {
            let code = error.code().map(|code| format!(" with {code}")).unwrap_or_default();
            anyhow::Error::from(error).context(format!("{} failed{code}", self.method))
        })?;
        output::json(&result)?;
        Ok(Exit::Success)
    }
}
