//! Checks of the parameters that many methods take: folders, environments, rules and settings.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use cxagent_core::config::selection;
use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_os::Env;
use cxagent_permission::{Domain, Rule};
use cxagent_protocol::{Budget, EditMode, Settings, Variables, code};

use crate::daemon::Daemon;

const MAX_INSTRUCTIONS_BYTES: usize = 64 * 1024;

pub fn check_rule(text: &str) -> Result<Rule> {
    text.parse().map_err(|error| Error::invalid(format!("{error:#}")))
}

/// Checks that a turn with these overrides would have a provider.
pub fn check_provider(
    daemon: &Daemon,
    session: &SessionHandle,
    overrides: &Settings,
) -> Result<()> {
    let name = overrides.provider.clone().or_else(|| session.state().settings.provider.clone());
    daemon.core.config().provider(name.as_deref()).map_err(Error::config)?;
    Ok(())
}

/// Returns the real path of a folder that a client names.
pub fn real_folder(path: &Path) -> Result<PathBuf> {
    check_absolute(path)?;
    let real = path.canonicalize().map_err(|error| bad_folder(path, error))?;
    if !real.is_dir() {
        return Err(bad_folder(path, "it is a file"));
    }
    if real.to_str().is_none() {
        return Err(bad_folder(path, "its real path is not UTF-8"));
    }
    Ok(real)
}

pub fn check_absolute(path: &Path) -> Result<()> {
    if path.is_absolute() { Ok(()) } else { Err(bad_folder(path, "give an absolute path")) }
}

pub fn bad_folder(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("can't use the folder {}: {cause}", path.display()))
}

/// Checks settings, and returns them with the provider's whole name, and with absolute paths.
pub fn check_settings(daemon: &Daemon, mut settings: Settings, cwd: &Path) -> Result<Settings> {
    // Most prompts have no settings, so the config is read only where it is needed.
    let snapshot = LazyCell::new(|| daemon.core.config());
    if let Some(name) = &mut settings.provider {
        *name = snapshot.provider_by_prefix(name).map_err(Error::config)?.name.clone();
    }
    if settings.edits == Some(EditMode::Auto) && snapshot.config.classifier.is_none() {
        let path = snapshot.path.display();
        return Err(Error::config(format!(
            "the edit mode auto needs a reviewer; set classifier in {path}"
        )));
    }
    if settings.instructions.as_ref().is_some_and(|text| text.len() > MAX_INSTRUCTIONS_BYTES) {
        let message = "instructions are over the limit of 64 KiB; attach the rest to a prompt";
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    for term in settings.tools.iter().flatten() {
        selection::check_term(term).map_err(|fault| Error::invalid(format!("tools {fault}")))?;
    }
    for rule in settings.allow.iter().flatten() {
        check_rule(rule)?;
    }
    for rule in settings.deny.iter().flatten() {
        check_denial(&check_rule(rule)?)?;
    }
    if let Some(sandbox) = &mut settings.sandbox {
        for text in sandbox.domains.iter_mut().flatten() {
            *text = check_domain(text)?.to_string();
        }
        for folder in sandbox.writable.iter_mut().flatten() {
            *folder = cwd.join(&folder);
            // The kernel can grant only what exists.
            folder.metadata().map_err(|error| {
                let folder = folder.display();
                Error::invalid(format!("can't let commands write in {folder}: {error}"))
            })?;
        }
    }
    Ok(settings)
}

fn check_domain(text: &str) -> Result<Domain> {
    text.parse().map_err(|error| {
        // What comes before an `@` may be a password.
        let shown = text.rsplit('@').next().unwrap_or_default();
        Error::invalid(format!(
            "{shown:?} is not a domain: {error}. The forms are example.com, *.example.com and \
             example.com:8080"
        ))
    })
}

/// Returns the variables that a client sent, or else those of the client's process.
pub fn env_or_own(variables: Option<Variables>) -> Result<Env> {
    match variables {
        Some(variables) => check_env(variables),
        None => Ok(Env::of_requester()),
    }
}

/// Refuses variables that no process could be started with.
pub fn check_env(variables: Variables) -> Result<Env> {
    for (name, value) in &variables {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(Error::invalid(format!(
                "env can't hold {name:?}: a name has no \"=\", and nothing has a NUL"
            )));
        }
    }
    Ok(Env::of_requester().with_sent(variables))
}

/// Refuses a new deny rule that has a flaw. A rule that is stored already only gets a warning.
pub fn check_denial(rule: &Rule) -> Result<()> {
    match rule.flaw() {
        Some(flaw) => Err(Error::invalid(format!("the deny rule {flaw}"))),
        None => Ok(()),
    }
}

pub fn check_budget(budget: &Budget) -> Result<()> {
    for (name, amount) in [("seconds", budget.seconds), ("cost", budget.cost)] {
        if amount.is_some_and(|amount| amount < 0.0) {
            return Err(Error::invalid(format!("budget.{name} must not be negative")));
        }
    }
    Ok(())
}
