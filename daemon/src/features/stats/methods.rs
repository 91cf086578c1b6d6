//! The methods that read and clear the statistics.

use std::sync::Arc;

use cxagent_core::session::Result;
use cxagent_protocol::{ClearStats, Done, GetStats, Stats};

use super::format;
use crate::daemon::Daemon;

const DEFAULT_DAYS: u32 = 7;

pub async fn get(daemon: Arc<Daemon>, request: GetStats) -> Result<Stats> {
    let mut stats = daemon.core.history.sum(request.days.unwrap_or(DEFAULT_DAYS)).await?;
    stats.text = format::report(&stats);
    Ok(stats)
}

pub async fn clear(daemon: Arc<Daemon>, _: ClearStats) -> Result<Done> {
    daemon.core.history.clear().await?;
    Ok(Done::default())
}
