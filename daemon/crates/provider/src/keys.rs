//! The providers' keys, which neither commands nor the model may see.

use std::collections::BTreeMap;
use std::sync::Arc;

use cxagent_os::{Env, names_a_credential};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::config::{AuthSetting, ProviderConfig};
use crate::credentials::aws;
use crate::providers::Providers;
use crate::secrets::{Secrets, names_a_secret};
use crate::services;
use crate::template::Template;

/// A shorter key is a stand-in such as `ollama`, and hiding it would garble the files that are read.
const MIN_KEY_BYTES: usize = 8;
/// Longer stand-ins, which the manuals of local servers suggest.
const PLACEHOLDERS: [&str; 6] =
    ["anything", "lm-studio", "lmstudio", "not-needed", "placeholder", "sk-no-key-required"];

/// The keys of the providers, and the names of the variables that hold them. They are serialised
/// only for the daemon that takes over at a restart.
#[derive(Default, Serialize, Deserialize)]
pub struct Keys {
    variables: Vec<String>,
    values: Secrets,
}

impl Providers {
    /// The keys of all instances, whichever one a turn uses.
    pub fn keys(&self, providers: &BTreeMap<String, Arc<ProviderConfig>>, env: &Env) -> Keys {
        let mut keys = Keys::default();
        for provider in providers.values() {
            keys.add_instance(provider, env);
        }
        for variable in services::key_variables(!providers.is_empty()) {
            keys.add_variable(variable, env);
        }
        for instance in self.instances() {
            for key in instance.connection.keys().iter() {
                keys.add_value(key);
            }
        }
        for token in self.chatgpt.secrets() {
            keys.add_value(&token);
        }
        keys
    }
}

impl Keys {
    /// The names of the variables from which any instance may take its key.
    pub fn variables_of(providers: &BTreeMap<String, Arc<ProviderConfig>>) -> Vec<String> {
        let mut keys = Self::default();
        for provider in providers.values() {
            keys.add_instance(provider, &Env::of_daemon());
        }
        keys.variables.extend(services::key_variables(!providers.is_empty()).map(String::from));
        keys.variables
    }

    /// Drops the variables that the config names for keys, and any other that holds one of them.
    pub fn remove_from(&self, env: Env) -> Env {
        env.without(&self.variables).retain(|_, value| !self.values.occur_in(value))
    }

    pub fn hide(&self, text: &mut String) {
        if self.values.occur_in(text) {
            *text = self.values.hide(text);
        }
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.values.occur_in(text)
    }

    /// Whether `new` has lost a key that `old` has, and holds the word that hides keys.
    pub fn are_overwritten(&self, old: &str, new: &str) -> bool {
        let is_lost = |key: &str| new.matches(key).count() < old.matches(key).count();
        new.contains("[hidden]") && self.values.iter().any(is_lost)
    }

    /// The length of the part of `text` that no further text can turn into a part of a key.
    pub(crate) fn settled_length(&self, text: &str) -> usize {
        let longest = self.values.iter().map(str::len).max().unwrap_or(0);
        let starts_key = |start: &usize| {
            let Some(end) = text.get(*start..) else { return false };
            self.values.iter().any(|key| key.starts_with(end))
        };
        let Some(length) = (text.len().saturating_sub(longest)..text.len()).find(starts_key) else {
            return text.len();
        };
        // The cut must not fall within a whole key, whose end may look like the start of another.
        let whole_keys = self.values.iter().flat_map(|key| text.match_indices(key));
        let cut_keys =
            whole_keys.filter(|(start, key)| *start < length && length < start + key.len());
        cut_keys.map(|(start, _)| start).min().unwrap_or(length)
    }

    fn add_instance(&mut self, provider: &ProviderConfig, env: &Env) {
        if let Some(key) = &provider.api_key {
            self.add_template(key, env);
        }
        if provider.auth == Some(AuthSetting::Aws) {
            for variable in aws::VARIABLES {
                self.add_variable(variable, env);
            }
        }
        for (name, value) in &provider.headers {
            if names_a_secret(name) {
                self.add_template(value, env);
            }
            for variable in value.variables().filter(|name| names_a_credential(name)) {
                self.add_variable(variable, env);
            }
        }
        if let Some(url) = &provider.base_url {
            self.add_url(url, env);
        }
    }

    /// A URL may carry a key as its password, or in its query.
    fn add_url(&mut self, template: &Template, env: &Env) {
        for variable in template.variables().filter(|name| names_a_credential(name)) {
            self.add_variable(variable, env);
        }
        let Ok(text) = template.expand(env) else { return };
        let Ok(url) = Url::parse(&text) else { return };
        self.add_value(url.password().unwrap_or_default());
        for (_, value) in url.query_pairs().filter(|(name, _)| names_a_secret(name)) {
            self.add_value(&value);
        }
    }

    fn add_template(&mut self, template: &Template, env: &Env) {
        if let Ok(value) = template.expand(env) {
            self.add_value(&value);
        }
        for variable in template.variables() {
            self.add_variable(variable, env);
        }
    }

    fn add_variable(&mut self, name: &str, env: &Env) {
        self.variables.push(name.into());
        self.add_value(env.get(name).unwrap_or_default());
        self.add_value(&std::env::var(name).unwrap_or_default());
    }

    /// Of a value such as `Bearer abc`, the last word is the key.
    pub(crate) fn add_value(&mut self, value: &str) {
        let key = value.split_whitespace().next_back().unwrap_or_default();
        if key.len() >= MIN_KEY_BYTES && !PLACEHOLDERS.contains(&key) {
            self.values.add(key);
        }
    }
}
