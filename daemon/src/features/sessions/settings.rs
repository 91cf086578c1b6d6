//! Checking and changing the settings that clients send.

use std::path::{Path, PathBuf};

use cxagent_core::config::Config;
use cxagent_core::session::{self, Error, PrivateEntry, Result, SessionHandle, Transaction};
use cxagent_protocol::{ContextUse, Delegation, SessionUpdated, Settings, Variables, code};

use super::strictness;
use crate::daemon::Daemon;
use crate::params;
use crate::params::{check_env, real_folder};
use crate::tool_names::AGENT;

pub fn change(
    daemon: &Daemon,
    session: &SessionHandle,
    name: Option<String>,
    cwd: Option<PathBuf>,
    env: Option<Variables>,
    settings: Settings,
) -> Result<()> {
    let cwd = match cwd {
        Some(cwd) => real_folder(&cwd)?,
        None => session.cwd(),
    };
    let is_move = cwd != session.cwd();
    let mut settings = params::check_settings(daemon, settings, &cwd)?;
    let env = env.map(check_env).transpose()?;
    let provider =
        settings.provider.as_deref().map(|name| daemon.core.config().provider(Some(name)));
    let provider = provider.transpose().map_err(Error::config)?;

    let mut transaction = session.transaction()?;
    let mut old = transaction.settings.clone();
    // The trust that the session was given is not for another folder.
    if is_move && old.trust == Some(true) && !trusts(daemon, &cwd, &Settings::default()) {
        settings.trust.get_or_insert(false);
    }
    let new = session::updated(old.clone(), settings);
    let switches_model = new.provider != old.provider;
    if (switches_model || new.delegation != old.delegation || new.tools != old.tools)
        && transaction.turns.running.is_some()
    {
        let message = "the provider, delegation and tools can't change during a turn; wait for it, or cancel it";
        return Err(Error::new(code::TURN_RUNNING, message));
    }

    old.delegation = transaction.shown_delegation;
    let shown = shown_settings(&daemon.core.config().config, new.clone());
    let mut change = SessionUpdated {
        name: name.filter(|name| name != transaction.name.as_deref().unwrap_or_default()),
        settings: session::difference(&old, shown),
        ..Default::default()
    };
    if let Some(provider) = provider.filter(|_| switches_model) {
        let used = transaction.conversation.tokens;
        let window = provider.context_window;
        change.context = Some(ContextUse { used, window });
    }
    if is_move || new.trust != old.trust {
        let is_trusted = trusts(daemon, &cwd, &new);
        if is_trusted != trusts(daemon, &session.cwd(), &old) {
            change.trusted = Some(is_trusted);
        }
    }
    if is_move {
        transaction.move_to(cwd, change)?;
    } else if change != SessionUpdated::default() {
        transaction.emit(change)?;
    }
    keep_chosen_delegation(&mut transaction, &new)?;
    env.map_or(Ok(()), |env| transaction.set_env(env))
}

/// The settings as clients see them. Without the tool `agent`, the delegation is `single`.
pub fn shown_settings(config: &Config, mut settings: Settings) -> Settings {
    if !strictness::offers(config, &settings, AGENT) {
        settings.delegation = Some(Delegation::Single);
    }
    settings
}

/// Stores a choice that the events don't show, so that it holds when the tool comes back.
pub fn keep_chosen_delegation(transaction: &mut Transaction, chosen: &Settings) -> Result<()> {
    match chosen.delegation {
        Some(delegation) if chosen.delegation != transaction.settings.delegation => {
            transaction.append_private(PrivateEntry::Delegation(delegation))
        }
        _ => Ok(()),
    }
}

/// Brings the log up to date after a change to the config's `tools` has changed the delegation.
pub fn report_delegation(transaction: &mut Transaction, config: &Config) -> Result<()> {
    let chosen = transaction.settings.clone();
    let delegation = shown_settings(config, chosen.clone()).delegation;
    if delegation == transaction.shown_delegation {
        return Ok(());
    }
    transaction.emit_in(
        None,
        SessionUpdated {
            settings: Settings { delegation, ..Default::default() },
            ..Default::default()
        },
    )?;
    keep_chosen_delegation(transaction, &chosen)
}

/// A store that can't be read trusts nothing here. The next turn reports it.
fn trusts(daemon: &Daemon, cwd: &Path, settings: &Settings) -> bool {
    let stored = || daemon.core.folders.lookup(cwd).ok()?.trusted;
    settings.trust.or_else(stored) == Some(true)
}
