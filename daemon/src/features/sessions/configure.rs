//! Changes a session's name, folder, environment and settings.

use std::path::Path;
use std::sync::Arc;

use cxagent_core::session::{self, Error, Result, SessionHandle};
use cxagent_protocol::{ConfigureSession, ContextUse, Session, SessionUpdated, Settings, code};

use super::create::name_taken;
use super::delegation::{keep_chosen_delegation, shown_settings};
use super::describe::describe;
use crate::daemon::Daemon;
use crate::features::mcp::OwnServers;
use crate::params;

pub async fn configure(daemon: Arc<Daemon>, mut request: ConfigureSession) -> Result<Session> {
    let session = daemon.open_top_level(&request.session_id)?;
    let mcp_servers = OwnServers::check(request.mcp.take())?;
    let new_name = request.name.clone();
    let changes_rules = request.settings.allow.is_some();
    let change = || {
        apply(&daemon, &session, request)?;
        mcp_servers.give_to(session.clone())
    };
    match new_name.as_deref() {
        // An empty name removes the session's name, so it can't be taken.
        None | Some("") => change()?,
        Some(name) => daemon.sessions.with_name(name, |owner| match owner {
            Some(owner) if owner.id != session.id => Err(name_taken(name, &owner)),
            _ => change(),
        })?,
    };
    if changes_rules {
        daemon.core.rules_changed();
    }
    describe(&daemon, &session).await
}

/// Checks the whole request, and then logs what it changes.
fn apply(daemon: &Daemon, session: &SessionHandle, request: ConfigureSession) -> Result<()> {
    let old_cwd = session.cwd();
    let cwd = match request.cwd {
        Some(cwd) => params::real_folder(&cwd)?,
        None => old_cwd.clone(),
    };
    let is_move = cwd != old_cwd;
    let mut requested = params::check_settings(daemon, request.settings, &cwd)?;
    let env = request.env.map(params::check_env).transpose()?;
    let snapshot = daemon.core.config();
    let window = match &requested.provider {
        Some(name) => snapshot.provider(Some(name)).map_err(Error::config)?.context_window,
        None => None,
    };

    // The rules are in place first, so that no crash leaves the moved session without them.
    if is_move && let Some((from, to)) = session::find_rename(&old_cwd, &cwd) {
        let carried = daemon.core.folders.follow_rename(&from, &to);
        carried.map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))?;
    }

    let mut transaction = session.transaction()?;
    let old = transaction.settings.clone();
    // The trust that the session was given is not for another folder.
    if is_move && old.trust == Some(true) && !is_trusted(daemon, &cwd, None) {
        requested.trust.get_or_insert(false);
    }
    let new = session::updated(old.clone(), requested);
    let switches_provider = new.provider != old.provider;
    let changes_tools = new.delegation != old.delegation || new.tools != old.tools;
    if (switches_provider || changes_tools) && transaction.turns.running.is_some() {
        let message = "the provider, delegation and tools can't change during a turn; \
            wait for it, or cancel it";
        return Err(Error::new(code::TURN_RUNNING, message));
    }

    let old_shown = Settings { delegation: transaction.shown_delegation, ..old.clone() };
    let new_shown = shown_settings(&snapshot.config, new.clone());
    let mut change = SessionUpdated {
        settings: session::difference(&old_shown, new_shown),
        ..Default::default()
    };
    if let Some(name) = request.name
        && name != transaction.name.as_deref().unwrap_or_default()
    {
        change.name = Some(name);
    }
    if switches_provider {
        change.context = Some(ContextUse { used: transaction.conversation.tokens, window });
    }
    if is_move || new.trust != old.trust {
        let trusted = is_trusted(daemon, &cwd, new.trust);
        if trusted != is_trusted(daemon, &old_cwd, old.trust) {
            change.trusted = Some(trusted);
        }
    }
    if is_move {
        transaction.move_to(cwd, change)?;
    } else if change != SessionUpdated::default() {
        transaction.emit(change)?;
    }
    keep_chosen_delegation(&mut transaction, &new)?;
    if let Some(env) = env {
        transaction.set_env(env)?;
    }
    Ok(())
}

/// A session's own setting wins over the trust that is stored for its folder.
fn is_trusted(daemon: &Daemon, cwd: &Path, session_trust: Option<bool>) -> bool {
    match session_trust {
        Some(trusted) => trusted,
        // A store that can't be read trusts nothing here. The next turn reports it.
        None => daemon.core.folders.lookup(cwd).is_ok_and(|folder| folder.trusted == Some(true)),
    }
}
