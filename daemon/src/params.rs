//! Checks of the parameters that many methods take: folders, environments, rules and settings.

use std::path::{Path, PathBuf};

use cxagent_core::config::selection;
use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_os::Env;
use cxagent_permission::Rule;
use cxagent_protocol::{EditMode, Settings, Variables};

use crate::daemon::Daemon;

pub fn check_rule(text: &str) -> Result<Rule> {
    text.parse().map_err(|error| Error::invalid(format!("{error:#}")))
}

pub fn check_provider(
    daemon: &Daemon,
    session: &SessionHandle,
    overrides: &Settings,
) -> Result<()> {
    let name = overrides.provider.clone().or_else(|| session.state().settings.provider.clone());
    daemon.core.config().provider(name.as_deref()).map(drop).map_err(Error::config)
}

/// The real path of a folder that a client names.
pub fn real_folder(path: &Path) -> Result<PathBuf> {
    let real = absolute(path)?.canonicalize().map_err(|error| bad_folder(path, error))?;
    match real.to_str() {
        _ if !real.is_dir() => Err(bad_folder(path, "it is a file")),
        None => Err(bad_folder(path, "its real path is not UTF-8")),
        Some(_) => Ok(real),
    }
}

pub fn absolute(path: &Path) -> Result<&Path> {
    if path.is_absolute() { Ok(path) } else { Err(bad_folder(path, "give an absolute path")) }
}

pub fn bad_folder(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("can't use the folder {}: {cause}", path.display()))
}

/// Gives the settings with the provider's whole name, and with absolute paths.
pub fn check_settings(daemon: &Daemon, mut settings: Settings, cwd: &Path) -> Result<Settings> {
    let snapshot = daemon.core.config();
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
        selection::check_term(term).map_err(|fault| Error::invalid(format!("tools {fault}")))?;
    }
    for rule in settings.allow.iter().flatten() {
        check_rule(rule)?;
    }
    for rule in settings.deny.iter().flatten() {
        check_denial(&check_rule(rule)?)?;
    }
    for folder in settings.sandbox.iter_mut().flat_map(|sandbox| &mut sandbox.writable).flatten() {
        *folder = cwd.join(&folder);
        // The kernel can grant only what exists.
        folder.metadata().map_err(|error| {
            let folder = folder.display();
            Error::invalid(format!("can't let commands write in {folder}: {error}"))
        })?;
    }
    Ok(settings)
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

/// For a new deny rule. One that is stored already only gets a warning.
pub fn check_denial(rule: &Rule) -> Result<()> {
    match rule.flaw() {
        Some(flaw) => Err(Error::invalid(format!("the deny rule {flaw}"))),
        None => Ok(()),
    }
}
