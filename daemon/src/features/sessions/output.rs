//! Reads the output of a call that was too long for the model.

use std::io::ErrorKind;
use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{ReadOutput, SavedOutput, code};

use crate::daemon::Daemon;

pub async fn read_output(daemon: Arc<Daemon>, request: ReadOutput) -> Result<SavedOutput> {
    let ReadOutput { session_id, call_id } = request;
    if call_id.contains(['/', '\0']) {
        return Err(Error::invalid("callId must be the id of a call in this session"));
    }
    let session = daemon.sessions.open(&session_id)?;
    let folder = daemon.core.log_dir(&session.id, session.parent_id.as_deref());
    let path = folder.join(format!("{call_id}.txt"));
    match tokio::fs::read(&path).await {
        Ok(bytes) => {
            let mut text = String::from_utf8_lossy(&bytes).into_owned();
            let snapshot = daemon.core.config();
            let api_keys = daemon.core.providers.keys(&snapshot.config.providers, &session.env());
            api_keys.hide(&mut text);
            Ok(SavedOutput { text: Some(text) })
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(SavedOutput::default()),
        Err(error) => {
            Err(Error::new(code::STORAGE, format!("can't read {}: {error}", path.display())))
        }
    }
}
