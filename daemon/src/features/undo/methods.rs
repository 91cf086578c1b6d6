//! The methods that rewind, redo and fork sessions.

use std::sync::Arc;

use cxagent_core::session::{Error, PendingMessage, Result, Rewinding, SessionHandle, for_clients};
use cxagent_protocol::{Fork, Redo, Rewind, Rewound, Session, SessionRedone, SessionRewound, code};

use super::plan::{self, Plan, Verdict};
use super::{disk, restore, telling};
use crate::daemon::Daemon;
use crate::features::sessions;
use crate::order::hold_order;

pub async fn rewind(daemon: Arc<Daemon>, request: Rewind) -> Result<Rewound> {
    let (rewound, _) = rewind_with_prompt(&daemon, request).await?;
    Ok(rewound)
}

/// Also gives the prompt of the first turn, if that has left the conversation.
pub async fn rewind_with_prompt(
    daemon: &Daemon,
    request: Rewind,
) -> Result<(Rewound, Option<PendingMessage>)> {
    let session = daemon.open_top_level(&request.session_id)?;
    let outcome = hold_order(rewind_session(daemon, &session, request)).await?;
    session.committed().await?;
    Ok(outcome)
}

async fn rewind_session(
    daemon: &Daemon,
    session: &Arc<SessionHandle>,
    mut request: Rewind,
) -> Result<(Rewound, Option<PendingMessage>)> {
    let cwd = session.cwd();
    for path in request.paths.iter_mut().flatten() {
        *path = disk::resolve(&cwd, path)?;
    }
    daemon.core.recorder.collect(session).await?;
    let mut rewinding = session.begin_rewind(&request).await?;
    let selection = std::mem::take(&mut rewinding.selection);
    let is_dry_run = request.dry_run == Some(true);
    let undoes_files = request.files != Some(false);

    // The selection has only what the paths name, so each of its changes is asked for.
    let is_requested = request.paths.is_some();
    let mut plan = Plan::new(plan::backward(&selection.changes), is_requested).map_err(stopped)?;
    if !is_dry_run {
        secure_contents(&plan, session).await?;
        announce(&rewinding, &plan, session).await?;
        apply(daemon, &mut plan, session).await?;
    }

    let mut rewound = telling::outcome(&plan, &cwd);
    rewound.turn_id = rewinding.turn_id.clone();
    if undoes_files {
        rewound.remarks.extend(telling::remarks(session, &selection));
    }
    let prompt = rewinding.prompt().cloned();
    if !is_dry_run {
        let conversation = rewinding.changes_conversation();
        let note = telling::note_of_rewind(&rewound, &cwd, conversation);
        let event = rewound_event(rewound.clone(), request, conversation);
        rewinding.finish_rewind(event, plan.indexes(Verdict::is_done), note)?;
        if !selection.changes.is_empty() {
            session.report_change_count().await;
        }
    }
    Ok((rewound, prompt))
}

fn rewound_event(rewound: Rewound, request: Rewind, conversation: bool) -> SessionRewound {
    let Rewound { turn_id, restored, removed, conflicts, uncertain, remarks } = rewound;
    SessionRewound {
        to_turn_id: turn_id,
        files: request.files != Some(false),
        conversation,
        paths: request.paths.as_ref().map(for_clients),
        partial: None,
        run_id: request.run_id,
        restored,
        removed,
        conflicts,
        uncertain,
        remarks,
    }
}

async fn announce(
    rewinding: &Rewinding<'_>,
    plan: &Plan<'_>,
    session: &SessionHandle,
) -> Result<()> {
    rewinding.announce(plan.indexes(Verdict::is_write))?;
    // On a full disk the rewind goes on, since it may be what makes room. Its end reports the error.
    _ = session.committed().await;
    Ok(())
}

pub async fn redo(daemon: Arc<Daemon>, request: Redo) -> Result<SessionRedone> {
    let session = daemon.open_top_level(&request.session_id)?;
    let redone = hold_order(redo_session(&daemon, &session)).await?;
    session.committed().await?;
    Ok(redone)
}

async fn redo_session(daemon: &Daemon, session: &Arc<SessionHandle>) -> Result<SessionRedone> {
    let cwd = session.cwd();
    daemon.core.recorder.collect(session).await?;
    let mut rewinding = session.begin_redo().await?;
    // What the user had taken back before the rewind stays as the user left it.
    let (reverted, untouched): (Vec<_>, Vec<_>) =
        rewinding.selection.changes.drain(..).partition(|recorded| recorded.is_reverted);

    let mut plan = Plan::new(plan::forward(&reverted), true).map_err(stopped)?;
    secure_contents(&plan, session).await?;
    apply(daemon, &mut plan, session).await?;

    let outcome = telling::outcome(&plan, &cwd);
    let conversation = rewinding.changes_conversation();
    let note = telling::note_of_redo(&outcome, &cwd, conversation);
    let Rewound { restored, removed, conflicts, .. } = outcome;
    let redone = SessionRedone { conversation, restored, removed, conflicts };
    let mut changes = plan.indexes(|verdict| !matches!(verdict, Verdict::Conflict));
    changes.extend(untouched.iter().map(|recorded| recorded.index));
    rewinding.finish_redo(redone.clone(), changes, note)?;
    if !reverted.is_empty() {
        session.report_change_count().await;
    }
    Ok(redone)
}

pub(super) async fn secure_contents(plan: &Plan<'_>, session: &SessionHandle) -> Result<()> {
    restore::secure_contents(plan, session).map_err(stopped)?;
    session.committed().await
}

pub(super) async fn apply(
    daemon: &Daemon,
    plan: &mut Plan<'_>,
    session: &Arc<SessionHandle>,
) -> Result<()> {
    // No command or job that is running must be blamed for these writes.
    let _claim = daemon.core.recorder.claim(session, plan.written_paths()).await?;
    restore::apply(plan, session).map_err(stopped)
}

pub(super) fn stopped(error: anyhow::Error) -> Error {
    Error::new(code::STORAGE, format!("{error:#}. Put that right, and try again"))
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
