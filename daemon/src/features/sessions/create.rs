//! Creates a session, or finds the one that already has the requested name.

use std::sync::Arc;

use cxagent_core::config::Snapshot;
use cxagent_core::session::{self, Error, Origin, Result, SessionHandle, new_id};
use cxagent_os::Env;
use cxagent_protocol::{
    ContextUse, CreateSession, Delegation, Level, OnAsk, Session, SessionKind, SessionUpdated,
    Settings, code,
};
use cxagent_provider::ProviderConfig;

use super::delegation::{keep_chosen_delegation, shown_settings};
use super::describe::describe;
use super::labels::{check_labels, check_title};
use super::strictness::stricter_settings;
use crate::daemon::Daemon;
use crate::features::git;
use crate::features::mcp::OwnServers;
use crate::order::hold_order;
use crate::params;

/// The worktree of an unnamed session is named by as much of its id as listings show.
const SHORT_ID_CHARS: usize = 6;

pub async fn create(daemon: Arc<Daemon>, mut request: CreateSession) -> Result<Session> {
    request.cwd = params::real_folder(&request.cwd)?;
    if request.kind == Some(SessionKind::Unknown) {
        return Err(Error::invalid("kind must be interactive, script or one-shot"));
    }
    request.title.as_deref().map(check_title).transpose()?;
    request.labels.as_ref().map(check_labels).transpose()?;
    if request.base.is_some() && request.worktree != Some(true) {
        return Err(Error::invalid("base says where a worktree starts, so it needs worktree"));
    }
    let id = new_id();
    let origin = Origin { id: id.clone(), cwd: request.cwd.clone(), ..Origin::default() };
    let session = if request.worktree == Some(true) {
        hold_order(create_in_worktree(&daemon, origin, &request)).await?
    } else {
        find_or_create(&daemon, origin, &request)?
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
    let name = request.name.as_deref().unwrap_or(&origin.id[..SHORT_ID_CHARS]);
    let _guard = git::lock_name(daemon, name).await;
    if let Some(name) = &request.name
        && let Some(existing) = daemon.sessions.named(name)?
    {
        return reuse(existing, name, request);
    }
    let git::NewWorktree { worktree, cwd, warnings } =
        git::add_worktree(daemon, request, name, &env).await?;
    let origin = Origin { cwd, worktree: Some(worktree.clone()), ..origin };
    let created = find_or_create(daemon, origin, request);
    if created.is_err() {
        git::release_worktree(daemon, &worktree, &env, false, None).await;
    }
    let session = created?;
    for warning in warnings {
        session.transaction()?.notice(Level::Warning, warning)?;
    }
    Ok(session)
}

fn find_or_create(
    daemon: &Daemon,
    origin: Origin,
    request: &CreateSession,
) -> Result<Arc<SessionHandle>> {
    let Some(name) = &request.name else {
        return create_new(daemon, origin, request.clone());
    };
    daemon.sessions.with_name(name, |existing| match existing {
        Some(existing) => reuse(existing, name, request),
        None => create_new(daemon, origin, request.clone()),
    })
}

fn create_new(
    daemon: &Daemon,
    origin: Origin,
    request: CreateSession,
) -> Result<Arc<SessionHandle>> {
    let CreateSession { name, title, labels, kind, env, mcp, settings, .. } = request;
    let mcp_servers = OwnServers::check(mcp)?;
    let settings = params::check_settings(daemon, settings, &origin.cwd)?;
    let env = env.map(params::check_env).transpose()?;
    let snapshot = daemon.core.config_in(&origin.cwd);
    // A session may start without a provider. Its first prompt then gets the error.
    let provider = match &settings.provider {
        Some(name) => snapshot.provider(Some(name)).ok(),
        None => snapshot.default_provider(&env.clone().unwrap_or_else(Env::of_requester)),
    };
    let chosen = session::updated(default_settings(&snapshot, provider.as_deref()), settings);
    let window = provider.and_then(|provider| provider.context_window);
    let first_event = SessionUpdated {
        name,
        title,
        labels,
        kind,
        settings: shown_settings(&snapshot.config, chosen.clone()),
        context: Some(ContextUse { window, used: 0 }),
        ..Default::default()
    };
    let session = daemon.sessions.create(origin, first_event)?;
    keep_chosen_delegation(&mut session.transaction()?, &chosen)?;
    if let Some(env) = env {
        session.transaction()?.set_env(env)?;
    }
    mcp_servers.give_to(session)
}

/// The settings of a session that was given none.
pub fn default_settings(snapshot: &Snapshot, provider: Option<&ProviderConfig>) -> Settings {
    Settings {
        provider: provider.map(|provider| provider.name.clone()),
        edits: Some(snapshot.config.permissions.edits),
        delegation: Some(Delegation::default()),
        on_ask: Some(OnAsk::default()),
        ..Default::default()
    }
}

/// The session that already has the name serves a request for the same folder.
fn reuse(
    existing: Arc<SessionHandle>,
    name: &str,
    request: &CreateSession,
) -> Result<Arc<SessionHandle>> {
    let worktree = existing.state().origin.worktree.clone();
    let is_same_folder = existing.cwd() == request.cwd;
    let fits = match worktree {
        Some(worktree) => is_same_folder || worktree.source == request.cwd,
        None => is_same_folder && request.worktree != Some(true),
    };
    if fits { Ok(existing) } else { Err(name_taken(name, &existing)) }
}

/// A client that gets an existing session must not rely on a limit that doesn't hold.
fn require_as_strict(daemon: &Daemon, session: &SessionHandle, requested: Settings) -> Result<()> {
    let requested = params::check_settings(daemon, requested, &session.cwd())?;
    let snapshot = daemon.core.config();
    let current = shown_settings(&snapshot.config, session.state().settings.clone());
    let stricter = stricter_settings(&requested, &current, &snapshot.config);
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

pub fn name_taken(name: &str, owner: &SessionHandle) -> Error {
    let id = &owner.id;
    let cwd = owner.cwd();
    let fix = if cwd.is_dir() {
        "choose another, or rename that one".to_owned()
    } else {
        format!("that folder is gone, and `--resume {id} --cwd DIR` moves the session")
    };
    let message =
        format!("the name {name:?} belongs to the session {id} in {}; {fix}", cwd.display());
    Error::new(code::NAME_TAKEN, message)
}
