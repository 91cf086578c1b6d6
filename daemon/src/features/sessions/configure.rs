//! Changes a session's name, title, labels, folder, environment and settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cxagent_core::config::Snapshot;
use cxagent_core::session::{self, Error, Result, SessionHandle};
use cxagent_os::Env;
use cxagent_protocol::{
    ConfigureSession, ContextUse, Labels, Session, SessionUpdated, Settings, code,
};
use serde_json::json;

use super::create::{default_settings, name_taken};
use super::delegation::{keep_chosen_delegation, shown_settings};
use super::describe::describe;
use super::labels::{check_labels, check_title};
use crate::daemon::Daemon;
use crate::features::mcp::OwnServers;
use crate::params;

pub async fn configure(daemon: Arc<Daemon>, mut request: ConfigureSession) -> Result<Session> {
    let session = daemon.open_top_level(&request.session_id)?;
    let mcp_servers = OwnServers::check(request.mcp.take())?;
    let new_name = request.name.clone();
    let changes_rules = request.settings.allow.is_some() || request.reset.is_some();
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
    let reset = check_reset(request.reset.unwrap_or_default())?;
    request.title.as_deref().map(check_title).transpose()?;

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
    let labels = changed_labels(&transaction.labels, request.labels.unwrap_or_default())?;
    let new = session::updated(after_reset(&old, &reset, &snapshot), requested);
    let switches_provider = new.provider != old.provider;
    let changes_tools = new.delegation != old.delegation || new.tools != old.tools;
    if (switches_provider || changes_tools) && transaction.turns.running.is_some() {
        let message = "the provider, delegation and tools can't change during a turn; \
            wait for it, or cancel it";
        return Err(Error::new(code::TURN_RUNNING, message));
    }

    let old_shown = Settings { delegation: transaction.shown_delegation, ..old.clone() };
    let new_shown = shown_settings(&snapshot.config, new.clone());
    let mut change = SessionUpdated { labels, ..Default::default() };
    if !reset.is_empty() && new_shown != old_shown {
        change.settings = session::difference(&old_shown.without(&reset), new_shown);
        change.reset = Some(reset);
    } else {
        change.settings = session::difference(&old_shown, new_shown);
    }
    change.title = request.title.filter(|title| *title != transaction.title);
    if let Some(name) = request.name
        && name != transaction.name.as_deref().unwrap_or_default()
    {
        change.name = Some(name);
    }
    if switches_provider {
        let provider = snapshot.provider(new.provider.as_deref()).ok();
        let window = provider.and_then(|provider| provider.context_window);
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

/// Reads each name as a field of the settings, so that an error lists the right ones.
fn check_reset(mut names: Vec<String>) -> Result<Vec<String>> {
    names.sort();
    names.dedup();
    for name in &names {
        let field = match name.strip_prefix("sandbox.") {
            Some(part) => json!({ "sandbox": { part: null } }),
            None => json!({ name: null }),
        };
        serde_json::from_value::<Settings>(field)
            .map_err(|error| Error::invalid(format!("reset: {:.1000}", error.to_string())))?;
    }
    Ok(names)
}

fn after_reset(old: &Settings, names: &[String], snapshot: &Snapshot) -> Settings {
    if names.is_empty() {
        return old.clone();
    }
    let provider = snapshot.default_provider(&Env::of_requester());
    session::updated(default_settings(snapshot, provider.as_deref()), old.without(names))
}

/// All the labels after a change, or nothing if they stay as they are.
fn changed_labels(
    old: &Labels,
    change: BTreeMap<String, Option<String>>,
) -> Result<Option<Labels>> {
    let mut labels = old.clone();
    for (key, value) in change {
        match value {
            Some(value) => labels.insert(key, value),
            None => labels.remove(&key),
        };
    }
    check_labels(&labels)?;
    Ok(if labels == *old { None } else { Some(labels) })
}

/// A session's own setting wins over the trust that is stored for its folder.
fn is_trusted(daemon: &Daemon, cwd: &Path, session_trust: Option<bool>) -> bool {
    match session_trust {
        Some(trusted) => trusted,
        // A store that can't be read trusts nothing here. The next turn reports it.
        None => daemon.core.folders.lookup(cwd).is_ok_and(|folder| folder.trusted == Some(true)),
    }
}
