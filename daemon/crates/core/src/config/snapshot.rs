//! The config in force at one moment, and what is wrong with the file.

use std::path::PathBuf;
use std::sync::Arc;

use cxagent_protocol::{ConfigReport, ProviderInfo};
use cxagent_provider::{ProviderConfig, ProviderKind};

use super::file::Contents;
use super::keys::parse;
use super::model::Config;

const MOCK: &str = "mock";

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The last good config, else the defaults.
    pub config: Arc<Config>,
    pub exists: bool,
    /// Some good file was read.
    pub usable: bool,
    /// These and the warnings are about the file as it is now. They don't repeat its path.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub path: PathBuf,
}

impl Snapshot {
    /// The instance that a person means by a name, or by the start of one.
    pub fn provider_starting(&self, prefix: &str) -> Result<Arc<ProviderConfig>, String> {
        let names = self.config.providers.keys();
        let matching: Vec<_> = names.filter(|name| name.starts_with(prefix)).collect();
        self.provider(Some(prefix)).or_else(|_| match matching[..] {
            [only] => self.provider(Some(only)),
            _ => Err(self.why_no_provider(Some(prefix), matching)),
        })
    }

    /// The instance with this whole name, or the default one. A removed instance must not give way
    /// to one that starts alike, which may be on another server.
    pub fn provider(&self, name: Option<&str>) -> Result<Arc<ProviderConfig>, String> {
        let providers = &self.config.providers;
        let name = name.or(self.config.default_provider.as_deref());
        if let Some(provider) = name.and_then(|name| providers.get(name)) {
            return Ok(provider.clone());
        }
        if name == Some(MOCK) {
            let name = MOCK.into();
            let model = MOCK.into();
            let kind = ProviderKind::Mock;
            return Ok(Arc::new(ProviderConfig { name, model, kind, ..Default::default() }));
        }
        let only = providers.values().next().filter(|_| name.is_none() && providers.len() == 1);
        only.cloned().ok_or_else(|| self.why_no_provider(name, Vec::new()))
    }

    fn why_no_provider(&self, name: Option<&str>, matching: Vec<&String>) -> String {
        let path = self.path.display();
        let errors: String = self.errors.iter().map(|error| format!("\n  {error}")).collect();
        match (self.usable, self.exists) {
            (false, false) => {
                return format!(
                    "no provider is set up, as {path} doesn't exist; run `cxagent setup`"
                );
            }
            (false, true) => return format!("{path} has errors; fix them and try again:{errors}"),
            (true, _) => {}
        }
        let listed =
            |names: Vec<&String>| names.into_iter().cloned().collect::<Vec<_>>().join(", ");
        let all = listed(self.config.providers.keys().collect());
        let cause = match name {
            None => format!(
                "there are several providers ({all}); choose one with --model, \
                 or set defaultProvider in {path}"
            ),
            Some(name) if matching.is_empty() => {
                format!(
                    "there is no provider named {name:?}; choose one of {all}, or add it to {path}"
                )
            }
            Some(name) => format!("{name:?} could be any of {}; give more of it", listed(matching)),
        };
        if errors.is_empty() {
            cause
        } else {
            format!("{cause}\nThe last edit of the config is not in force:{errors}")
        }
    }

    /// The errors and warnings, as sentences that stand alone.
    pub fn problems(&self) -> Vec<String> {
        let path = self.path.display();
        let effect = if self.usable { " (the last good config stays in force)" } else { "" };
        let errors = self.errors.iter().map(|error| format!("{path}: {error}{effect}"));
        errors.chain(self.warnings.iter().map(|warning| format!("{path}: {warning}"))).collect()
    }

    pub fn report(&self) -> ConfigReport {
        let describe = |provider: &Arc<ProviderConfig>| ProviderInfo {
            name: provider.name.clone(),
            kind: provider.kind.to_string(),
            model: provider.model.clone(),
        };
        ConfigReport {
            path: self.path.clone(),
            exists: self.exists,
            errors: self.errors.clone(),
            warnings: self.warnings.clone(),
            providers: self.config.providers.values().map(describe).collect(),
            classifier: self.config.classifier.clone(),
            ui: self.config.ui.clone(),
            default_provider: self.provider(None).ok().map(|provider| provider.name.clone()),
        }
    }

    pub(super) fn without_file(path: PathBuf) -> Self {
        let errors = Vec::new();
        let warnings = Vec::new();
        Self { config: Arc::default(), exists: false, usable: false, errors, warnings, path }
    }

    /// The snapshot after the file changed to `contents`. Only a good file replaces the config.
    pub(super) fn followed_by(&self, contents: &Contents) -> Self {
        let mut next =
            Self { config: self.config.clone(), ..Self::without_file(self.path.clone()) };
        next.usable = self.usable;
        next.exists = *contents != Ok(None);
        match contents {
            Ok(Some(text)) => {
                let (config, findings) = parse(text);
                next.errors = findings.errors;
                next.warnings = findings.warnings;
                if let Some(config) = config {
                    next.config = Arc::new(config);
                    next.usable = true;
                }
            }
            Ok(None) if self.usable => {
                next.errors.push("the file is gone; restore it, or run `cxagent setup`".into());
            }
            Ok(None) => {}
            Err(reason) => next.errors.push(reason.clone()),
        }
        next
    }
}
