//! Sends the user's answer to an ask.

use cxagent_protocol::client::Error;
use cxagent_protocol::{Answer, Session, code};

use super::dialog::Dialog;
use crate::daemon::DaemonClient;
use crate::{output, render};

pub async fn send(
    client: &DaemonClient,
    session: &Session,
    dialog: &mut Dialog,
    mut answer: Answer,
) -> Result<(), Error> {
    answer.session_id = session.id.clone();
    match client.call(answer).await {
        // Another client was faster, and the log is about to say which.
        Err(error) if error.code() == Some(code::ALREADY_ANSWERED) => Ok(()),
        Err(error) if error.code() == Some(code::INVALID_PARAMS) => {
            output::notes(render::warning(&error.to_string()));
            dialog.repeat();
            Ok(())
        }
        reply => reply.map(drop),
    }
}
