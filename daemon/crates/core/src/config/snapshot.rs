//! The config in force at one moment, and what is wrong with the file.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use cxagent_os::Env;
use cxagent_protocol::{ConfigReport, ProviderInfo};
use cxagent_provider::{ProviderConfig, ProviderKind, SERVICES, Service, instance_at};

use super::contents::FileContents;
use super::keys::parse;
use super::model::Config;
use super::model_name;
use super::project_layer::ProjectLayer;

const MOCK: &str = "mock";

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The last good config, or the defaults if there was none.
    pub config: Arc<Config>,
    pub exists: bool,
    /// Whether a good file was ever read.
    pub usable: bool,
    /// The errors and the warnings are about the file as it is now. They don't repeat its path.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub path: PathBuf,
    /// What a project adds beyond its part of `config`. It is empty in the person's own snapshot.
    pub project: Arc<ProjectLayer>,
}

impl Snapshot {
    /// The instance that a person means by a name, or by the start of one.
    pub fn provider_by_prefix(&self, prefix: &str) -> Result<Arc<ProviderConfig>> {
        let whole = self.provider(Some(prefix));
        if whole.is_ok() || !self.usable || prefix.contains("://") {
            return whole;
        }
        let (start, model) = prefix.split_at(prefix.find('/').unwrap_or(prefix.len()));
        let mut matching = self.provider_names();
        matching.retain(|name| name.starts_with(start));
        match matching[..] {
            _ if matching.contains(&start) => whole,
            [only] => self.provider(Some(&format!("{only}{model}"))),
            _ => bail!(self.why_no_provider(Some(prefix), &matching)),
        }
    }

    /// The instance with this whole name, or the default one. A removed instance must not give way
    /// to one that starts alike, which may be on another server.
    pub fn provider(&self, name: Option<&str>) -> Result<Arc<ProviderConfig>> {
        let providers = &self.config.providers;
        let name = name.or(self.config.default_provider.as_deref());
        if let Some(provider) = name.and_then(|name| providers.get(name)) {
            return Ok(provider.clone());
        }
        if let Some(name) = name
            && let Some(instance) = self.instance_with_model(name)?
        {
            return Ok(Arc::new(instance));
        }
        if name == Some(MOCK) {
            let name = MOCK.into();
            let model = MOCK.into();
            let kind = ProviderKind::Mock;
            return Ok(Arc::new(ProviderConfig { name, model, kind, ..Default::default() }));
        }
        if name.is_none()
            && providers.len() == 1
            && let Some(only) = providers.values().next()
        {
            return Ok(only.clone());
        }
        bail!(self.why_no_provider(name, &[]))
    }

    /// The instances to choose from. Without a config, these are the services whose keys are set.
    pub fn instances(&self, env: &Env) -> Vec<Arc<ProviderConfig>> {
        if !self.is_absent() {
            return self.config.providers.values().cloned().collect();
        }
        let services = SERVICES.iter().filter(|service| service.has_key(env));
        services.map(|service| Arc::new(service.instance(None))).collect()
    }

    /// The instance that a new session gets if it names none.
    pub fn default_provider(&self, env: &Env) -> Option<Arc<ProviderConfig>> {
        if self.is_absent() {
            self.instances(env).into_iter().next()
        } else {
            self.provider(None).ok()
        }
    }

    /// Whether there is no config at all. A file with errors is not passed over, as it may hold rules.
    fn is_absent(&self) -> bool {
        !self.exists && !self.usable
    }

    /// The instance for a name that also gives a model: `INSTANCE/MODEL` or `URL#MODEL`.
    fn instance_with_model(&self, name: &str) -> Result<Option<ProviderConfig>> {
        let providers = &self.config.providers;
        if let Some((instance, model)) = model_name::split(name, providers.keys()) {
            return Ok(Some(providers[instance].with_model(checked(model)?)));
        }
        if name.contains("://") && (self.usable || self.is_absent()) {
            let (url, model) = name.split_once('#').unwrap_or((name, ""));
            // A server that holds one model takes requests that name none.
            let model = if model.is_empty() { model } else { checked(model)? };
            return instance_at(url, model)
                .map(Some)
                .map_err(|fault| anyhow!("the address {fault}"));
        }
        if !self.is_absent() {
            return Ok(None);
        }
        if let Some((service, model)) = name.split_once('/')
            && let Some(service) = Service::named(service)
        {
            return Ok(Some(service.instance(Some(checked(model)?))));
        }
        Ok(match Service::named(name) {
            Some(service) => Some(service.instance(None)),
            None => Service::offering(name).map(|service| service.instance(Some(name))),
        })
    }

    fn provider_names(&self) -> Vec<&str> {
        self.config.providers.keys().map(String::as_str).collect()
    }

    fn why_no_provider(&self, name: Option<&str>, matching: &[&str]) -> String {
        let path = self.path.display();
        let errors: String = self.errors.iter().map(|error| format!("\n  {error}")).collect();
        if self.is_absent() {
            let other_way = match name {
                None => "set a key such as ANTHROPIC_API_KEY",
                Some(_) => "name a service with the model, as in openai/MODEL, or give --base-url",
            };
            return format!(
                "no provider is set up, as {path} doesn't exist; run `cxagent setup`, or {other_way}"
            );
        }
        if !self.usable {
            return format!("{path} has errors; fix them and try again:{errors}");
        }
        let all = self.provider_names().join(", ");
        let cause = match name {
            None => format!(
                "there are several providers ({all}); choose one with --model, \
                 or set defaultProvider in {path}"
            ),
            Some(name) if matching.is_empty() => {
                format!(
                    "there is no provider named {name:?}; choose one of {all}, or add it to {path}. \
                     INSTANCE/MODEL names another model of an instance"
                )
            }
            Some(name) => {
                format!("{name:?} could be any of {}; give more of it", matching.join(", "))
            }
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
        Self {
            config: Arc::default(),
            exists: false,
            usable: false,
            errors,
            warnings,
            path,
            project: Arc::default(),
        }
    }

    /// The snapshot after the file changed to `contents`. Only a good file replaces the config.
    pub(super) fn followed_by(&self, contents: &FileContents) -> Self {
        let mut next = Self {
            config: self.config.clone(),
            exists: *contents != FileContents::Missing,
            usable: self.usable,
            errors: Vec::new(),
            warnings: Vec::new(),
            path: self.path.clone(),
            project: Arc::default(),
        };
        match contents {
            FileContents::Text(text) => {
                let (config, findings) = parse(text);
                next.errors = findings.errors;
                next.warnings = findings.warnings;
                if let Some(config) = config {
                    next.config = Arc::new(config);
                    next.usable = true;
                }
            }
            FileContents::Missing if self.usable => {
                next.errors.push("the file is gone; restore it, or run `cxagent setup`".into());
            }
            FileContents::Missing => {}
            FileContents::Unreadable { reason } => next.errors.push(reason.clone()),
        }
        next
    }
}

fn checked(model: &str) -> Result<&str> {
    ensure!(
        model_name::is_valid(model),
        "a model's name can't be empty or very long, or hold a variable, `..`, `%` or a control \
         character; `cxagent models` lists the names"
    );
    Ok(model)
}
