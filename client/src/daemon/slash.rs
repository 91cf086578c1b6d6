//! Sends a slash command so that a cancel holds across a restart.

use cxagent_protocol::client::{Connection, Error};
use cxagent_protocol::{CommandOutput, RunCommand};

use super::client::explain_older_daemon;

/// Makes one attempt. A cancel ends only the commands that the daemon has already, so one that was
/// cancelled while it waited for the next daemon must not be sent.
pub async fn send_command(
    connection: &Connection,
    request: &RunCommand,
    is_cancelled: bool,
) -> Result<CommandOutput, Error> {
    if is_cancelled {
        return Ok(CommandOutput { text: "Cancelled.".into(), data: None, turn_id: None });
    }
    connection.call(request.clone()).await.map_err(explain_older_daemon)
}
