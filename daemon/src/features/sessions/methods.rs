//! Making, describing, changing and removing sessions.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_core::session::{self, DeletionGuard, Error, Origin, Result, SessionHandle, new_id};
use cxagent_permission::real_path;
use cxagent_protocol::{
    ConfigureSession, ContextUse, CreateSession, Delegation, EditMode, EventPage, GetSession,
    ListSessions, OnAsk, ReadEvents, Session, SessionKind, SessionPage, SessionUpdated, Settings,
    code,
};
use serde_json::value::RawValue;

use super::settings::{keep_chosen_delegation, shown_settings};
use super::strictness::stricter_settings;
use super::{prompt_history, retention, settings};
use crate::daemon::Daemon;
use crate::features::git;
use crate::features::git::Kept;
use crate::features::mcp::OwnServers;
use crate::order::hold_order;
use crate::params;
use crate::params::{absolute, bad_folder, real_folder};

const SHORT_ID_CHARS: usize = 6;

pub async fn create(daemon: Arc<Daemon>, mut request: CreateSession) -> Result<Session> {
    request.cwd = real_folder(&request.cwd)?;
    if request.kind == Some(SessionKind::Unknown) {
        return Err(Error::invalid("kind must be interactive, script or one-shot"));
    }
    let id = new_id();
    let origin = Origin { id: id.clone(), cwd: request.cwd.clone(), ..Origin::default() };
    let session = match request.worktree {
        Some(true) => hold_order(create_in_worktree(&daemon, origin, &request)).await?,
        _ => find_or_make(&daemon, origin, &request)?,
    };
    let is_new = *session.id == *id;
    if !is_new {
        require_as_strict(&daemon, &session, request.settings)?;
    }
    let mut described = describe(&daemon, &session).await?;
    described.created = Some(is_new);
    Ok(described)
}

async fn create_in_worktree(
    daemon: &Daemon,
    origin: Origin,
    request: &CreateSession,
) -> Result<Arc<SessionHandle>> {
    // A request that is refused should leave no branch behind.
    params::check_settings(daemon, request.settings.clone(), &request.cwd)?;
    let env = params::env_or_own(request.env.clone())?;
    let _working = daemon.worktree_work.lock().await;
    if let Some(name) = &request.name
        && let Some(holder) = daemon.sessions.named(name)?
    {
        return as_asked_for(holder, name, request);
    }
    let name = request.name.as_deref().unwrap_or(&origin.id[..SHORT_ID_CHARS]);
    let (worktree, cwd) = git::add_worktree(daemon, request, name, &env).await?;
    let origin = Origin { cwd, worktree: Some(worktree.clone()), ..origin };
    let made = find_or_make(daemon, origin, request);
    if made.is_err() {
        git::release_worktree(daemon, &worktree, &env, false).await;
    }
    made
}

/// A client that gets an existing session must not rely on a limit that doesn't hold.
fn require_as_strict(daemon: &Daemon, session: &SessionHandle, asked: Settings) -> Result<()> {
    let asked = params::check_settings(daemon, asked, &session.cwd())?;
    let snapshot = daemon.core.config();
    let held = shown_settings(&snapshot.config, session.state().settings.clone());
    let stricter = stricter_settings(&asked, &held, &snapshot.config);
    if stricter.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the name belongs to the session {}, which is less strict in {}; change that with \
             session/configure, send it in a prompt's overrides, or choose another name",
        session.id,
        stricter.join(", ")
    );
    let data = serde_json::json!({ "sessionId": *session.id, "settings": stricter });
    Err(Error::new(code::NAME_TAKEN, message).with_data(data))
}

pub fn find_or_make(
    daemon: &Daemon,
    origin: Origin,
    request: &CreateSession,
) -> Result<Arc<SessionHandle>> {
    let make = || make_session(daemon, origin, request.clone());
    match &request.name {
        None => make(),
        Some(name) => daemon.sessions.with_name(name, |holder| match holder {
            None => make(),
            Some(holder) => as_asked_for(holder, name, request),
        }),
    }
}

fn make_session(
    daemon: &Daemon,
    origin: Origin,
    request: CreateSession,
) -> Result<Arc<SessionHandle>> {
    let CreateSession { name, kind, env, mcp, settings, .. } = request;
    let mcp = OwnServers::check(mcp)?;
    let settings = params::check_settings(daemon, settings, &origin.cwd)?;
    let provider = daemon.core.config().provider(settings.provider.as_deref()).ok();
    let usual = Settings {
        provider: provider.as_ref().map(|provider| provider.name.clone()),
        edits: Some(EditMode::default()),
        delegation: Some(Delegation::default()),
        on_ask: Some(OnAsk::default()),
        ..Default::default()
    };
    let chosen = session::updated(usual, settings);
    let settings = shown_settings(&daemon.core.config().config, chosen.clone());
    let env = env.map(params::check_env).transpose()?;
    let context =
        Some(ContextUse { window: provider.and_then(|provider| provider.context_window), used: 0 });
    let session = daemon
        .sessions
        .create(origin, SessionUpdated { name, kind, settings, context, ..Default::default() })?;
    keep_chosen_delegation(&mut session.transaction()?, &chosen)?;
    if let Some(env) = env {
        session.transaction()?.set_env(env)?;
    }
    mcp.give_to(session)
}

pub async fn get(daemon: Arc<Daemon>, request: GetSession) -> Result<Session> {
    let session = daemon.sessions.describe(&daemon.sessions.resolve(&request.session_id)?).await?;
    Ok(complete(&daemon, vec![session]).remove(0))
}

pub async fn describe(daemon: &Daemon, session: &SessionHandle) -> Result<Session> {
    Ok(complete(daemon, vec![session.describe().await?]).remove(0))
}

pub async fn list(daemon: Arc<Daemon>, request: ListSessions) -> Result<SessionPage> {
    let after = request.cursor.map(|cursor| cursor.parse()).transpose();
    let after = after.map_err(|_| Error::invalid("cursor must be the nextCursor of a page"))?;
    // The folder may be gone, and its sessions are still listed.
    let cwd = request
        .cwd
        .map(|cwd| real_path(absolute(&cwd)?).map_err(|error| bad_folder(&cwd, error)))
        .transpose()?;
    let limit = request.limit.unwrap_or(100).clamp(1, 1000);
    let cwd = cwd.as_deref().map(Path::to_string_lossy);
    let mut rows = daemon.sessions.store().list(cwd.as_deref(), after, limit + 1)?;
    let has_more = rows.len() > limit as usize;
    rows.truncate(limit as usize);
    let next_cursor = rows.last().filter(|_| has_more).map(|row| row.cursor.to_string());
    let mut sessions = Vec::new();
    for row in &rows {
        sessions.push(daemon.sessions.describe_row(row).await);
    }
    // The row of a session at work is as old as its turn.
    sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
    Ok(SessionPage { sessions: complete(&daemon, sessions), next_cursor })
}

/// Fills in the fields that don't follow from a session's log.
pub fn complete(daemon: &Daemon, mut sessions: Vec<Session>) -> Vec<Session> {
    let config = daemon.core.config().config.clone();
    // An unreadable store trusts nothing here. The next turn reports it.
    let look_up = daemon.core.folders.lookups().ok();
    let mut trust = HashMap::new();
    for session in &mut sessions {
        let stored = |cwd: &PathBuf| look_up.as_ref()?(cwd).ok()?.trusted;
        session.trusted = (session.settings.trust)
            .or_else(|| *trust.entry(session.cwd.clone()).or_insert_with_key(stored))
            .unwrap_or(false);
        session.expires_at = retention::expires_at(session, &config);
        session.settings = shown_settings(&config, std::mem::take(&mut session.settings));
        let has_had_turn = !session.title.is_empty() && session.turn_id.is_none();
        if has_had_turn && session.last_outcome.is_none() {
            // A damaged log is reported when it is loaded, and must not spoil a listing.
            session.last_outcome = daemon.sessions.read_last_outcome(session).unwrap_or(None);
        }
    }
    sessions
}

pub async fn configure(daemon: Arc<Daemon>, request: ConfigureSession) -> Result<Session> {
    let ConfigureSession { session_id, name, cwd, env, mcp, settings, .. } = request;
    let session = daemon.open_top_level(&session_id)?;
    let mcp = OwnServers::check(mcp)?;
    let change = || {
        settings::change(&daemon, &session, name.clone(), cwd, env, settings)?;
        mcp.give_to(session.clone())
    };
    match name.as_deref() {
        None | Some("") => change()?,
        Some(name) => daemon.sessions.with_name(name, |holder| match holder {
            Some(holder) if holder.id != session.id => Err(name_taken(name, &holder)),
            _ => change(),
        })?,
    };
    describe(&daemon, &session).await
}

pub async fn events(daemon: Arc<Daemon>, request: ReadEvents) -> Result<EventPage<Box<RawValue>>> {
    daemon.sessions.events(&request).await
}

/// Gives the worktrees that stay.
pub async fn erase(
    daemon: &Daemon,
    deleting: &[DeletionGuard<'_>],
    force: bool,
) -> Result<Vec<Kept>> {
    let mut worktrees = Vec::new();
    for DeletionGuard { id, .. } in deleting {
        // A damaged session is deleted all the same.
        worktrees.extend(daemon.sessions.describe(id).await.ok().and_then(|it| it.worktree));
    }
    let ids: Vec<&str> = deleting.iter().map(|deleting| &*deleting.id).collect();
    prompt_history::forget_prompts(daemon, &ids).await?;
    daemon.sessions.delete(deleting).await?;
    let kept = git::release_worktrees(daemon, worktrees, force).await;
    for dir in deleting.iter().map(|deleting| daemon.core.log_dir(&deleting.id, None)) {
        if let Err(error) = tokio::fs::remove_dir_all(&dir).await
            && error.kind() != ErrorKind::NotFound
        {
            let message = format!("the session is deleted, but {} remains: {error}", dir.display());
            return Err(Error::new(code::STORAGE, message));
        }
    }
    Ok(kept)
}

/// The session that has the name already serves a request for the same folder.
pub fn as_asked_for(
    holder: Arc<SessionHandle>,
    name: &str,
    request: &CreateSession,
) -> Result<Arc<SessionHandle>> {
    let worktree = holder.state().origin.worktree.clone();
    let fits = match worktree {
        Some(worktree) => [&worktree.source, &holder.cwd()].contains(&&request.cwd),
        None => holder.cwd() == request.cwd && request.worktree != Some(true),
    };
    if fits { Ok(holder) } else { Err(name_taken(name, &holder)) }
}

pub fn name_taken(name: &str, holder: &SessionHandle) -> Error {
    let id = &holder.id;
    let folder = holder.cwd();
    let cwd = folder.display();
    let fix = if folder.is_dir() {
        "choose another, or rename that one".to_owned()
    } else {
        format!("that folder is gone, and `--resume {id} --cwd DIR` moves the session")
    };
    let message = format!("the name {name:?} belongs to the session {id} in {cwd}; {fix}");
    Error::new(code::NAME_TAKEN, message)
}
