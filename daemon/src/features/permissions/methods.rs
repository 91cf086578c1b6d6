//! The trust and the rules that are stored for folders.

use std::path::Path;
use std::sync::Arc;

use cxagent_core::agent::{ListedRule, RuleSource};
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    AddRule, Effect, Folder, GetFolder, ListRules, RemoveRule, RuleInfo, Rules, TrustFolder, code,
};

use crate::daemon::Daemon;
use crate::features::sessions;
use crate::params::{check_denial, check_rule, real_folder};

pub async fn get_folder(daemon: Arc<Daemon>, request: GetFolder) -> Result<Folder> {
    folder(&daemon, &request.path)
}

/// Looks up the real path and the stored trust of a folder that a client names.
pub fn folder(daemon: &Daemon, path: &Path) -> Result<Folder> {
    let path = real_folder(path)?;
    let stored = daemon.core.folders.lookup(&path).map_err(storage_error)?;
    Ok(Folder { path, trusted: stored.trusted, contained: stored.contained })
}

pub async fn trust_folder(daemon: Arc<Daemon>, request: TrustFolder) -> Result<Folder> {
    let path = real_folder(&request.path)?;
    if request.contained == Some(true) && !request.trusted {
        return Err(Error::invalid("the edit mode contained needs a trusted folder"));
    }
    let folders = &daemon.core.folders;
    let before = folders.lookups().map_err(storage_error)?;
    folders.trust(&path, request.trusted).map_err(storage_error)?;
    if let Some(contained) = request.contained {
        folders.set_contained(&path, contained).map_err(storage_error)?;
    }
    let after = folders.lookups().map_err(storage_error)?;
    let new_trust = |cwd: &Path| {
        let was_trusted = before(cwd).ok()?.trusted == Some(true);
        let is_trusted = after(cwd).ok()?.trusted == Some(true);
        if is_trusted == was_trusted { None } else { Some(is_trusted) }
    };
    sessions::report_trust(&daemon, new_trust).await?;
    folder(&daemon, &path)
}

pub async fn list_rules(daemon: Arc<Daemon>, request: ListRules) -> Result<Rules> {
    let path = request.path.as_deref().map(real_folder).transpose()?;
    rules_of(&daemon, path.as_deref())
}

pub async fn add_rule(daemon: Arc<Daemon>, request: AddRule) -> Result<Rules> {
    let path = real_folder(&request.path)?;
    let rule = check_rule(&request.rule)?;
    refuse_ask(Some(request.effect))?;
    if request.effect == Effect::Deny {
        check_denial(&rule)?;
    }
    daemon.core.folders.add(&path, request.effect, &rule).map_err(storage_error)?;
    daemon.core.rules_changed();
    rules_of(&daemon, Some(&path))
}

pub async fn remove_rule(daemon: Arc<Daemon>, request: RemoveRule) -> Result<Rules> {
    let path = real_folder(&request.path)?;
    let rule = check_rule(&request.rule)?;
    refuse_ask(request.effect)?;
    let effects = match request.effect {
        Some(effect) => vec![effect],
        None => vec![Effect::Allow, Effect::Deny],
    };
    let was_stored = daemon.core.folders.remove(&path, &effects, &rule).map_err(storage_error)?;
    let remaining = rules_of(&daemon, Some(&path))?;
    let is_same_rule = |info: &&RuleInfo| {
        info.rule == rule.to_string() && request.effect.is_none_or(|effect| effect == info.effect)
    };
    if was_stored {
        Ok(remaining)
    } else if let Some(found) = remaining.rules.iter().find(is_same_rule) {
        let config = daemon.core.paths.config_file().display().to_string();
        let file = found.file.as_ref().unwrap_or(&config);
        Err(Error::invalid(format!("{rule} is not stored; remove it from {file}")))
    } else {
        Err(Error::not_found(format!(
            "{} has no such rule as {rule}; `cxagent rules` lists them",
            path.display()
        )))
    }
}

fn refuse_ask(effect: Option<Effect>) -> Result<()> {
    if effect == Some(Effect::Ask) {
        return Err(Error::invalid(
            "an ask rule is not stored; edit permissions.ask in the config",
        ));
    }
    Ok(())
}

/// Returns the rules of the config and the project, and those stored for one folder or for all.
fn rules_of(daemon: &Daemon, folder: Option<&Path>) -> Result<Rules> {
    let folders = &daemon.core.folders;
    let (snapshot, stored) = match folder {
        Some(folder) => (daemon.core.config_in(folder), folders.lookup(folder)),
        None => (daemon.core.config(), folders.all()),
    };
    let listed = ListedRule::lasting(&snapshot, stored.map_err(storage_error)?)?;
    let describe = |ListedRule { effect, rule, source }| RuleInfo {
        effect,
        rule: rule.to_string(),
        folder: rule.folder().map(Into::into),
        file: if let RuleSource::File(file) = source { Some(file) } else { None },
    };
    Ok(Rules { rules: listed.into_iter().map(describe).collect() })
}

pub(super) fn storage_error(error: anyhow::Error) -> Error {
    Error::new(code::STORAGE, format!("{error:#}"))
}
