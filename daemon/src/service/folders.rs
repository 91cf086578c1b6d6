//! The trust and the rules that are stored for folders.

use std::path::Path;

use cxagent_protocol::*;

use super::sessions::real_folder;
use super::{Error, Result, Service};
use crate::agent::Listed;
use crate::permission::Rule;

impl Service {
    pub async fn get_folder(&self, request: GetFolder) -> Result<Folder> {
        let path = real_folder(&request.path)?;
        let trusted = self.host.folders.lookup(&path).map_err(storage)?.trusted;
        Ok(build!(Folder { path, trusted }))
    }

    pub async fn trust_folder(&self, request: TrustFolder) -> Result<Folder> {
        let path = real_folder(&request.path)?;
        let folders = &self.host.folders;
        let before = folders.lookups().map_err(storage)?;
        folders.trust(&path, request.trusted).map_err(storage)?;
        let after = folders.lookups().map_err(storage)?;
        let new_trust = |cwd: &Path| {
            let was_trusted = before(cwd).ok()?.trusted == Some(true);
            let is_trusted = after(cwd).ok()?.trusted == Some(true);
            (is_trusted != was_trusted).then_some(is_trusted)
        };
        self.report_trust(new_trust).await?;
        Ok(build!(Folder { path, trusted: Some(request.trusted) }))
    }

    pub async fn list_rules(&self, request: ListRules) -> Result<Rules> {
        self.rules_of(request.path.as_deref().map(real_folder).transpose()?.as_deref())
    }

    pub async fn add_rule(&self, request: AddRule) -> Result<Rules> {
        let (path, rule) = (real_folder(&request.path)?, check_rule(&request.rule)?);
        if request.effect == Effect::Deny {
            check_denial(&rule)?;
        }
        self.host.folders.add(&path, request.effect, &rule).map_err(storage)?;
        self.rules_of(Some(&path))
    }

    pub async fn remove_rule(&self, request: RemoveRule) -> Result<Rules> {
        let (path, rule) = (real_folder(&request.path)?, check_rule(&request.rule)?);
        let effects = request.effect.map_or(vec![Effect::Allow, Effect::Deny], |one| vec![one]);
        let was_stored = self.host.folders.remove(&path, &effects, &rule).map_err(storage)?;
        let left = self.rules_of(Some(&path))?;
        let is_it =
            |info: &RuleInfo| info.rule == rule.to_string() && effects.contains(&info.effect);
        if was_stored {
            Ok(left)
        } else if left.rules.iter().any(is_it) {
            let file = self.host.paths.config_file();
            Err(Error::invalid(format!("{rule} is not stored; remove it from {}", file.display())))
        } else {
            Err(Error::not_found(format!(
                "{} has no such rule as {rule}; `cxagent rules` lists them",
                path.display()
            )))
        }
    }

    /// A store that can't be read trusts nothing here. The next turn reports it.
    pub(super) fn is_trusted(&self, cwd: &Path, settings: &Settings) -> bool {
        let stored = || self.host.folders.lookup(cwd).ok()?.trusted;
        settings.trust.or_else(stored) == Some(true)
    }

    /// Those of the config, and those stored for one folder or for all.
    fn rules_of(&self, folder: Option<&Path>) -> Result<Rules> {
        let folders = &self.host.folders;
        let stored = folder.map_or_else(|| folders.all(), |folder| folders.lookup(folder));
        let listed = Listed::lasting(&self.host.config().config, stored.map_err(storage)?)?;
        let describe = |Listed { effect, rule, .. }| {
            build!(RuleInfo {
                effect,
                rule: rule.to_string(),
                folder: rule.folder().map(Into::into)
            })
        };
        Ok(build!(Rules { rules: listed.into_iter().map(describe).collect() }))
    }
}

pub(super) fn check_rule(text: &str) -> Result<Rule> {
    text.parse().map_err(|error| Error::invalid(format!("{error:#}")))
}

/// For a new deny rule. One that is stored already only gets a warning.
pub(super) fn check_denial(rule: &Rule) -> Result<()> {
    match rule.flaw() {
        Some(flaw) => Err(Error::invalid(format!("the deny rule {flaw}"))),
        None => Ok(()),
    }
}

fn storage(error: anyhow::Error) -> Error {
    Error::new(code::STORAGE, format!("{error:#}"))
}
