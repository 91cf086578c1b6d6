//! Checking and changing the settings that clients send.

use std::path::Path;

use cxagent_protocol::{ContextUse, EditMode, SessionUpdated, Settings, Variables, build, code};

use super::folders::{check_denial, check_rule};
use super::{Error, Result, Service};
use crate::config::selection;
use crate::process::Env;
use crate::session::{self, Handle};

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
        env: Option<Variables>,
        settings: Settings,
    ) -> Result<()> {
        let mut settings = self.check_settings(settings, &session.cwd)?;
        let env = env.map(check_env).transpose()?;
        let provider =
            settings.provider.as_deref().map(|name| self.host.config().provider(Some(name)));
        let provider = provider.transpose().map_err(Error::config)?;

        let mut edit = session.edit()?;
        let (old, new) =
            (&edit.settings, session::updated(edit.settings.clone(), settings.clone()));
        let switches_model = new.provider != old.provider;
        if (switches_model || new.delegation != old.delegation || new.tools != old.tools)
            && edit.turns.running.is_some()
        {
            let message = "the provider, delegation and tools can't change during a turn; wait for it, or cancel it";
            return Err(Error::new(code::TURN_RUNNING, message));
        }
        // The event has the whole value of each field that it names.
        settings.sandbox = settings.sandbox.and(new.sandbox);
        let context = (provider.filter(|_| switches_model)).map(|provider| {
            build!(ContextUse { used: edit.conversation.tokens, window: provider.context_window })
        });
        let change = build!(SessionUpdated { name, settings, context });
        if change != SessionUpdated::default() {
            edit.emit(change)?;
        }
        env.map_or(Ok(()), |env| edit.set_env(env))
    }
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
