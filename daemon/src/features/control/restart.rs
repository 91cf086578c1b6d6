//! The method `daemon/restart`, which brings the work to rest. `app/succession.rs` does the rest.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{Done, Restart};
use nix::unistd::{AccessFlags, access};
use tokio::time::timeout;

use super::idle::until_all_is_done;
use crate::daemon::{Daemon, Successor};
use crate::peer::Peer;

const USUAL_GRACE_SECONDS: u32 = 60;
/// After the grace, a command gets this long to become a job.
const LAST_CALL: Duration = Duration::from_secs(2);

pub async fn restart(daemon: Arc<Daemon>, request: Restart, peer: Arc<Peer>) -> Result<Done> {
    if daemon.core.paths.lasting.is_some() {
        return Err(Error::invalid("a private daemon ends with its client, and can't restart"));
    }
    let successor = successor(request.program, &peer)?;
    require_readable_config(&daemon)?;
    let grace = Duration::from_secs(request.grace_seconds.unwrap_or(USUAL_GRACE_SECONDS).into());
    let coming_to_rest = async {
        if request.when_idle == Some(true) {
            until_all_is_done(&daemon).await;
        }
        let drain = daemon.sessions.pause().drain();
        tracing::info!("a restart waits for what is running");
        if timeout(grace, drain.until_quiet()).await.is_err() {
            drain.hurry();
            if timeout(LAST_CALL, drain.until_quiet()).await.is_err() {
                tracing::warn!("the restart cuts short what did not end in time");
            }
        }
        drain
    };
    let drain = tokio::select! {
        biased;
        () = daemon.stopping.cancelled() => return Err(Error::config("the daemon is stopping")),
        () = peer.gone.cancelled() => {
            tracing::info!("a restart is withdrawn, since its client has left");
            return Ok(Done::default());
        }
        drain = coming_to_rest => drain,
    };
    require_readable_config(&daemon)?;
    drain.freeze();
    daemon.successor.send_replace(Some(successor));
    Ok(Done::default())
}

/// A service keeps the program and the environment of its unit.
fn successor(program: Option<PathBuf>, peer: &Peer) -> Result<Successor> {
    let is_service = std::env::var_os("NOTIFY_SOCKET").is_some();
    let program = match program {
        Some(program) if !is_service => program,
        _ => own_path()?,
    };
    if !program.is_absolute() || !program.is_file() || access(&program, AccessFlags::X_OK).is_err()
    {
        let program = program.display();
        return Err(Error::invalid(format!("{program} is not the absolute path of a program")));
    }
    Ok(Successor { program, env: if is_service { None } else { Some(peer.env.clone()) } })
}

/// The path by which this daemon was started. An upgrade has put the new program there.
fn own_path() -> Result<PathBuf> {
    let first_argument = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if first_argument.is_absolute() {
        return Ok(first_argument);
    }
    let program = std::env::current_exe().map_err(Error::internal)?;
    // The kernel adds this to the path of a program that was replaced.
    let former = program.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
    Ok(former.map_or_else(|| program.clone(), PathBuf::from))
}

/// The last good config is only in this daemon's memory, so the next one would fail every turn.
fn require_readable_config(daemon: &Daemon) -> Result<()> {
    let snapshot = daemon.core.config();
    let is_busy = daemon.sessions.loaded().iter().any(|session| session.state().is_busy())
        || daemon.sessions.all_jobs().iter().any(|(_, jobs)| !jobs.list().is_empty());
    if snapshot.errors.is_empty() || !is_busy {
        return Ok(());
    }
    let problems = snapshot.problems().join("\n");
    Err(Error::config(format!(
        "mend the config first, or the running work can't go on:\n{problems}"
    )))
}
