//! Rewinding and forking sessions.

use std::io;

use cxagent_protocol::{Fork, Rewind, Rewound, Session, code};

use super::sessions::name_taken;
use super::{Error, Result, Service, hold_order};
use crate::tools;

impl Service {
    pub async fn rewind(&self, request: Rewind) -> Result<Rewound> {
        let session = self.open_top_level(&request.session_id)?;
        let is_dry_run = request.dry_run == Some(true);
        let rewound = hold_order(async {
            let rewinding = session.begin_rewind(&request).await?;
            let load_blob = |key: &str| session.blob(key).map_err(io::Error::other);
            let mut rewound =
                tools::undo(&rewinding.edits, is_dry_run, load_blob).map_err(|cause| {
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

    pub async fn fork(&self, request: Fork) -> Result<Session> {
        let Fork { session_id, turn_id, name, .. } = request;
        let source = self.open_top_level(&session_id)?;
        let fork = hold_order(async {
            let heritage = source.heritage(turn_id.as_deref()).await?;
            let make = || self.sessions.fork(heritage, name.clone());
            match &name {
                None => make(),
                Some(name) => self.sessions.with_name(name, |holder| match holder {
                    None => make(),
                    Some(holder) => Err(name_taken(name, &holder)),
                }),
            }
        })
        .await?;
        self.describe(&fork).await
    }
}
