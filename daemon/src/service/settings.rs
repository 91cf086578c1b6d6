//! Checking and changing the settings that clients send.

use std::path::{Path, PathBuf};

use cxagent_protocol::{
    ContextUse, Delegation, EditMode, SessionUpdated, Settings, Variables, build, code,
};

use super::folders::{check_denial, check_rule};
use super::sessions::real_folder;
use super::{Error, Result, Service, strictness};
use crate::agent::AGENT;
use crate::config::{Config, selection};
use crate::process::Env;
use crate::session::{self, Aside, Edit, Handle};

impl Service {
    /// Gives the settings with the provider's whole name, and with absolute paths.
    pub fn check_settings(&self, mut settings: Settings, cwd: &Path) -> Result<Settings> {
        let snapshot = self.host.config();
        if let Some(name) = &mut settings.provider {
            *name = snapshot.provider_starting(name).map_err(Error::config)?.name.clone();
        }
        if settings.edits == Some(EditMode::Auto) && snapshot.config.classifier.is_none() {
            let path = snapshot.path.display();
            return Err(Error::config(format!(
                "the edit mode auto needs a reviewer; set classifier in {path}"
            )));
        }
        for term in settings.tools.iter().flatten() {
            selection::check_term(term)
                .map_err(|fault| Error::invalid(format!("tools {fault}")))?;
        }
        for rule in settings.allow.iter().flatten() {
            check_rule(rule)?;
        }
        for rule in settings.deny.iter().flatten() {
            check_denial(&check_rule(rule)?)?;
        }
        for folder in
            settings.sandbox.iter_mut().flat_map(|sandbox| &mut sandbox.writable).flatten()
        {
            *folder = cwd.join(&folder);
            // The kernel can grant only what exists.
            folder.metadata().map_err(|error| {
                let folder = folder.display();
                Error::invalid(format!("can't let commands write in {folder}: {error}"))
            })?;
        }
        Ok(settings)
    }

    pub(super) fn change(
        &self,
        session: &Handle,
        name: Option<String>,
        cwd: Option<PathBuf>,
        env: Option<Variables>,
        settings: Settings,
    ) -> Result<()> {
        let cwd = match cwd {
            Some(cwd) => real_folder(&cwd)?,
            None => session.cwd.clone(),
        };
        let is_move = cwd != session.cwd;
        let mut settings = self.check_settings(settings, &cwd)?;
        let env = env.map(check_env).transpose()?;
        let provider =
            settings.provider.as_deref().map(|name| self.host.config().provider(Some(name)));
        let provider = provider.transpose().map_err(Error::config)?;

        let mut edit = session.edit()?;
        let mut old = edit.settings.clone();
        // The trust that the session was given is not for another folder.
        if is_move && old.trust == Some(true) && !self.is_trusted(&cwd, &Settings::default()) {
            settings.trust.get_or_insert(false);
        }
        let new = session::updated(old.clone(), settings);
        let switches_model = new.provider != old.provider;
        if (switches_model || new.delegation != old.delegation || new.tools != old.tools)
            && edit.turns.running.is_some()
        {
            let message = "the provider, delegation and tools can't change during a turn; wait for it, or cancel it";
            return Err(Error::new(code::TURN_RUNNING, message));
        }

        old.delegation = edit.shown_delegation;
        let shown = shown_settings(&self.host.config().config, new.clone());
        let mut change = build!(SessionUpdated {
            name: name.filter(|name| name != edit.name.as_deref().unwrap_or_default()),
            settings: session::difference(&old, shown),
        });
        if let Some(provider) = provider.filter(|_| switches_model) {
            let (used, window) = (edit.conversation.tokens, provider.context_window);
            change.context = Some(build!(ContextUse { used, window }));
        }
        if is_move || new.trust != old.trust {
            let is_trusted = self.is_trusted(&cwd, &new);
            if is_trusted != self.is_trusted(&session.cwd, &old) {
                change.trusted = Some(is_trusted);
            }
        }
        if is_move {
            edit.move_to(cwd, change)?;
        } else if change != SessionUpdated::default() {
            edit.emit(change)?;
        }
        keep_chosen_delegation(&mut edit, &new)?;
        env.map_or(Ok(()), |env| edit.set_env(env))
    }
}

/// The settings as clients see them. Without the tool `agent`, the delegation is `single`.
pub(super) fn shown_settings(config: &Config, mut settings: Settings) -> Settings {
    if !strictness::offers(config, &settings, AGENT) {
        settings.delegation = Some(Delegation::Single);
    }
    settings
}

/// Stores a choice that the events don't show, so that it holds when the tool comes back.
pub(super) fn keep_chosen_delegation(edit: &mut Edit, chosen: &Settings) -> Result<()> {
    match chosen.delegation {
        Some(delegation) if chosen.delegation != edit.settings.delegation => {
            edit.aside(Aside::Delegation(delegation))
        }
        _ => Ok(()),
    }
}

/// Brings the log up to date after a change to the config's `tools` has changed the delegation.
pub(super) fn report_delegation(edit: &mut Edit, config: &Config) -> Result<()> {
    let chosen = edit.settings.clone();
    let delegation = shown_settings(config, chosen.clone()).delegation;
    if delegation == edit.shown_delegation {
        return Ok(());
    }
    edit.emit_in(None, build!(SessionUpdated { settings: build!(Settings { delegation }) }))?;
    keep_chosen_delegation(edit, &chosen)
}

/// The variables that a client sent, or else its own.
pub fn env_or_own(variables: Option<Variables>) -> Result<Env> {
    variables.map_or_else(|| Ok(Env::of_requester()), check_env)
}

/// Refuses what no process could be started with.
pub fn check_env(variables: Variables) -> Result<Env> {
    let is_bad = |(name, value): &(&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    match variables.iter().find(is_bad) {
        Some((name, _)) => Err(Error::invalid(format!(
            "env can't hold {name:?}: a name has no \"=\", and nothing has a NUL"
        ))),
        None => Ok(Env::of_requester().with_sent(variables)),
    }
}
