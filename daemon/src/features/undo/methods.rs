//! The methods that rewind and fork sessions.

use std::io;
use std::sync::Arc;

use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_protocol::{Fork, Rewind, Rewound, Session, code};

use super::restore;
use crate::daemon::Daemon;
use crate::features::sessions;
use crate::order::hold_order;

pub async fn rewind(daemon: Arc<Daemon>, request: Rewind) -> Result<Rewound> {
    let session = daemon.open_top_level(&request.session_id)?;
    let rewound = hold_order(rewind_session(&session, &request)).await?;
    session.committed().await?;
    Ok(rewound)
}

async fn rewind_session(session: &Arc<SessionHandle>, request: &Rewind) -> Result<Rewound> {
    let is_dry_run = request.dry_run == Some(true);
    let rewinding = session.begin_rewind(request).await?;
    let load_blob = |key: &str| session.blob(key).map_err(io::Error::other);
    let mut rewound = restore::undo(&rewinding.edits, is_dry_run, load_blob).map_err(|error| {
        Error::new(code::STORAGE, format!("{error}. Put that right, and rewind again"))
    })?;
    rewound.turn_id = rewinding.turn_id.clone();
    if !is_dry_run {
        rewinding.finish(&rewound)?;
    }
    Ok(rewound)
}

pub async fn fork(daemon: Arc<Daemon>, request: Fork) -> Result<Session> {
    let original = daemon.open_top_level(&request.session_id)?;
    let fork = hold_order(fork_session(&daemon, &original, &request)).await?;
    sessions::describe(&daemon, &fork).await
}

async fn fork_session(
    daemon: &Daemon,
    original: &Arc<SessionHandle>,
    request: &Fork,
) -> Result<Arc<SessionHandle>> {
    let source = original.fork_source(request.turn_id.as_deref()).await?;
    let Some(name) = &request.name else {
        return daemon.sessions.fork(source, None);
    };
    daemon.sessions.with_name(name, |owner| match owner {
        Some(owner) => Err(sessions::name_taken(name, &owner)),
        None => daemon.sessions.fork(source, Some(name.clone())),
    })
}
