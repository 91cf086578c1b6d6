//! The methods that read and clear the statistics.

use std::sync::Arc;

use cxagent_core::session::Result;
use cxagent_protocol::{ClearStats, Done, GetStats, Stats};

use super::commands::{USUAL_DAYS, text};
use crate::daemon::Daemon;

pub async fn get(daemon: Arc<Daemon>, request: GetStats) -> Result<Stats> {
    let mut stats = daemon.core.history.sum(request.days.unwrap_or(USUAL_DAYS)).await?;
    stats.text = text(&stats);
    Ok(stats)
}

pub async fn clear(daemon: Arc<Daemon>, _: ClearStats) -> Result<Done> {
    Ok(daemon.core.history.clear().await.map(|()| Done::default())?)
}
