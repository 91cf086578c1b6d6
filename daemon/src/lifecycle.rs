//! Tells the features when the daemon starts or stops, and when a session is closed or unloaded.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::agent::{
    AgentContext, HookEvent, ToolRunner, finish_records, take_back_left_over,
};
use cxagent_core::session::{
    Result, SessionHandle, SessionMemory, StartedTurn, TurnRequest, UnsavedFiles,
};
use cxagent_os::Parcel;
use cxagent_protocol::{
    CloseSession, CommandOutput, DeleteSession, Deleted, Done, OnAsk, SessionUpdated, Status, code,
};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::task::{block_in_place, spawn_blocking};
use tokio::time::sleep;

use crate::daemon::Daemon;
use crate::features::automations::ArmedEnvs;
use crate::features::{automations, sessions, workflows};
use crate::invocation::{Invocation, say};
use crate::{parcels, toolset};

/// Hooks are given this reason for a session's end, unless the user typed `/exit`.
const OTHER_REASON: &str = "other";
const MIN_TIDY_INTERVAL: Duration = Duration::from_millis(10);
/// This also bounds how long a turn stays open after a full disk has room again.
const MAX_TIDY_INTERVAL: Duration = Duration::from_secs(30);
const EXPIRY_INTERVAL: Duration = Duration::from_hours(6);

/// What a daemon has in memory, and passes to the next. It holds secrets, so it is never stored.
/// A later version reads it, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    sessions: HashMap<String, SessionMemory>,
    automations: ArmedEnvs,
    unsaved: UnsavedFiles,
    pub parcels: Vec<Parcel>,
}

/// Closes what the last daemon left open and did not hand over. A damaged session doesn't keep the
/// others from working.
pub fn recover(daemon: &Daemon, memory: Option<&mut Memory>) -> Result<()> {
    let is_handover = memory.is_some();
    match memory {
        Some(memory) => daemon.sessions.take_over(std::mem::take(&mut memory.sessions)),
        None => daemon.core.scratch.remove_temp_dirs(),
    }
    finish_records(&daemon.core, &daemon.sessions);
    if !is_handover {
        take_back_left_over(&daemon.core, &daemon.sessions);
    }
    for row in daemon.sessions.store().busy()? {
        match daemon.sessions.load(&row.id) {
            Ok(_) => tracing::info!("recovered the session {}", row.id),
            Err(error) => tracing::error!("{error}"),
        }
    }
    Ok(())
}

/// Resumes the jobs, turns, workflows and automations that the last daemon left running.
pub async fn resume_work(daemon: &Arc<Daemon>, mut memory: Option<Memory>) {
    if let Some(memory) = &mut memory {
        parcels::unpack(daemon, std::mem::take(&mut memory.parcels)).await;
        take_back_left_over(&daemon.core, &daemon.sessions);
        daemon.sessions.provisions().inherit(std::mem::take(&mut memory.unsaved));
    }
    sessions::go_on(daemon).await;
    workflows::recover(daemon, memory.is_none());
    if let Err(error) = automations::recover(daemon, memory.unwrap_or_default().automations) {
        tracing::error!("can't take up the armed automations: {error}");
    }
}

/// Lets go of what is to run on in the next daemon. This comes before [`shut_down`].
pub async fn release(daemon: &Daemon) -> Vec<Parcel> {
    daemon.sessions.pause().until_dropped().await;
    parcels::pack(daemon).await
}

/// Gives what the next daemon needs beside the logs. This comes after [`shut_down`].
pub fn memory(daemon: &Daemon, unsaved: UnsavedFiles, parcels: Vec<Parcel>) -> Memory {
    let automations = daemon.automations.envs();
    Memory { sessions: daemon.sessions.hand_over(), automations, unsaved, parcels }
}

/// Unloads idle sessions and deletes expired ones, for ever. With no session in memory it wakes
/// only a few times a day.
pub async fn maintain(daemon: Arc<Daemon>) {
    tokio::join!(unload_idle_sessions(&daemon), delete_expired_sessions(&daemon));
}

/// Takes idle sessions out of memory, with what the features keep for them.
async fn unload_idle_sessions(daemon: &Daemon) {
    loop {
        daemon.sessions.until_any_is_loaded().await;
        let idle_time = daemon.core.config().config.idle_unload;
        sleep((idle_time / 2).clamp(MIN_TIDY_INTERVAL, MAX_TIDY_INTERVAL)).await;
        daemon.sessions.tidy(idle_time);
        daemon.core.recorder.unload_unused(&daemon.sessions);
        daemon.mcp.leases.release_unloaded(|id| daemon.sessions.in_memory(id).is_some());
        cxagent_os::trim_heap();
    }
}

async fn delete_expired_sessions(daemon: &Daemon) {
    loop {
        if let Err(error) = sessions::delete_expired(daemon).await {
            tracing::warn!("can't delete expired sessions: {error}");
        }
        let scratch = daemon.core.scratch.clone();
        spawn_blocking(move || scratch.remove_stale_caches());
        // A crash can fall between a session's deletion and that of its copies.
        daemon.core.recorder.remove_unused(&daemon.sessions);
        sleep(EXPIRY_INTERVAL).await;
    }
}

pub async fn close_session(daemon: Arc<Daemon>, request: CloseSession) -> Result<Done> {
    let session = daemon.open_top_level(&request.session_id)?;
    close(&daemon, &session, OTHER_REASON).await
}

/// Runs `/exit`.
pub async fn exit(invocation: Invocation) -> Result<CommandOutput> {
    close(&invocation.daemon, &invocation.session, "prompt_input_exit").await?;
    say("The session is closed. A prompt opens it again.")
}

pub async fn delete_session(daemon: Arc<Daemon>, request: DeleteSession) -> Result<Deleted> {
    let id = daemon.sessions.resolve(&request.session_id)?;
    let loaded = daemon.open_top_level(&id);
    let guard = daemon.sessions.guard_deletion(&id);
    let closed = match loaded {
        Ok(session) => close(&daemon, &session, OTHER_REASON).await,
        Err(error) => Err(error),
    };
    // A damaged session can't be loaded, and on a full disk its closing can't be stored.
    if let Err(error) = closed
        && error.code != code::STORAGE
    {
        return Err(error);
    }
    let mut kept = sessions::erase(&daemon, &[guard], request.force == Some(true)).await?;
    Ok(kept.pop().map(Deleted::from).unwrap_or_default())
}

/// Cancels the turns of a session, and tells each feature that holds something for it.
async fn close(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    reason: &'static str,
) -> Result<Done> {
    let cancelled_turn = {
        let mut transaction = session.transaction()?;
        let (_, turn_id) = transaction.cancel(None)?;
        transaction.set_automations(Vec::new())?;
        if !transaction.is_closed {
            transaction
                .emit(SessionUpdated { status: Some(Status::Closed), ..Default::default() })?;
        }
        turn_id
    };
    daemon.plugins.cancel_commands(&session.id);
    tokio::join!(session.jobs().end_all(), workflows::stop_all(daemon, &session.id));
    if let Some(turn_id) = cancelled_turn {
        session.ended(&turn_id).await?;
    }
    let hooks_ran = run_end_hooks(daemon, session, reason).await;
    daemon.plugins.release(&session.id);
    hooks_ran?;
    // The turn may have left a job behind as it ended.
    if session.state().is_closed {
        daemon.mcp.leases.release(&session.id);
        session.jobs().end_all().await;
        session.enclosure().release();
        block_in_place(|| daemon.core.scratch.remove_temp_dir(&session.id));
    }
    session.committed().await?;
    Ok(Done::default())
}

/// Hooks that were told of a session's start are told of its end, on the terms of its last turn.
async fn run_end_hooks(
    daemon: &Daemon,
    session: &Arc<SessionHandle>,
    reason: &'static str,
) -> Result<()> {
    let last_turn = session.hook_memory().lock().last_turn.take();
    let Some((mut overrides, env)) = last_turn else { return Ok(()) };
    // Nobody stays to answer an ask.
    overrides.on_ask = Some(OnAsk::Deny);
    let request = TurnRequest { overrides, ..TurnRequest::default() }.into();
    let cancel = daemon.stopping.child_token();
    let turn = StartedTurn { request, cancel: cancel.clone(), env: Some(env) };
    let agent = Arc::new(AgentContext::new(daemon.core.clone(), session.clone(), turn));
    let toolset = Arc::new(toolset::build_for_hooks(daemon, &agent).await);
    ToolRunner::new(agent, toolset, cancel).fire(&HookEvent::SessionEnd { reason }).await?;
    Ok(())
}

/// Waits for the interrupted or frozen turns to be stored, and ends every child process.
pub async fn shut_down(daemon: &Daemon) {
    daemon.stopping.cancel();
    daemon.background.close();
    tokio::join!(daemon.until_idle(), daemon.background.wait(), end_all_jobs(daemon));
    // A turn may have left a job behind as it ended.
    tokio::join!(end_all_jobs(daemon), daemon.core.providers.shutdown(), daemon.mcp.shutdown());
    daemon.core.watches.until_checked().await;
    // Turns that go on in the next daemon still need their temporary files.
    if !daemon.sessions.pause().is_frozen() {
        block_in_place(|| daemon.core.scratch.remove_temp_dirs());
    }
    for session in daemon.sessions.loaded() {
        if let Err(error) = session.committed().await {
            tracing::error!("the session {} was not stored whole: {error}", session.id);
        }
    }
    daemon.sessions.store().flush().await;
}

async fn end_all_jobs(daemon: &Daemon) {
    let jobs_by_session = daemon.sessions.all_jobs();
    join_all(jobs_by_session.iter().map(|(_, jobs)| jobs.end_all())).await;
}
