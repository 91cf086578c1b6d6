//! Sends the user's answer to an ask.

use cxagent_protocol::client::Error;
use cxagent_protocol::{Answer, Session, code};

use crate::daemon::DaemonClient;

pub async fn send(
    client: &DaemonClient,
    session: &Session,
    mut answer: Answer,
) -> Result<(), Error> {
    answer.session_id = session.id.clone();
    match client.call(answer).await {
        // Another client was faster, and the log is about to say which.
        Err(error) if error.code() == Some(code::ALREADY_ANSWERED) => Ok(()),
        reply => reply.map(drop),
    }
}
