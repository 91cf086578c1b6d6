//! Rewinding and forking sessions.

use std::io;
use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{Fork, Rewind, Rewound, Session, code};

use super::restore;
use crate::daemon::Daemon;
use crate::features::sessions;
use crate::features::sessions::name_taken;
use crate::order::hold_order;

pub async fn rewind(daemon: Arc<Daemon>, request: Rewind) -> Result<Rewound> {
    let session = daemon.open_top_level(&request.session_id)?;
    let is_dry_run = request.dry_run == Some(true);
    let rewound = hold_order(async {
        let rewinding = session.begin_rewind(&request).await?;
        let load_blob = |key: &str| session.blob(key).map_err(io::Error::other);
        let mut rewound =
            restore::undo(&rewinding.edits, is_dry_run, load_blob).map_err(|cause| {
                Error::new(code::STORAGE, format!("{cause}. Put that right, and rewind again"))
            })?;
        rewound.turn_id.clone_from(&rewinding.turn_id);
        if !is_dry_run {
            rewinding.finish(&rewound)?;
        }
        Ok::<_, Error>(rewound)
    })
    .await?;
    session.committed().await.map(|()| rewound)
}

pub async fn fork(daemon: Arc<Daemon>, request: Fork) -> Result<Session> {
    let Fork { session_id, turn_id, name, .. } = request;
    let source = daemon.open_top_level(&session_id)?;
    let fork = hold_order(async {
        let fork_source = source.fork_source(turn_id.as_deref()).await?;
        let make = || daemon.sessions.fork(fork_source, name.clone());
        match &name {
            None => make(),
            Some(name) => daemon.sessions.with_name(name, |holder| match holder {
                None => make(),
                Some(holder) => Err(name_taken(name, &holder)),
            }),
        }
    })
    .await?;
    sessions::describe(&daemon, &fork).await
}
