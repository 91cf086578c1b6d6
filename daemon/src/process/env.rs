//! The environment of a session.

use std::sync::Arc;

use cxagent_protocol::Variables;

/// Environment variables, cheap to clone. It has no `Debug`, because it holds secrets.
#[derive(Clone)]
pub struct Env(Arc<Variables>);

impl Env {
    /// The daemon's own environment.
    pub fn of_daemon() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self(Arc::new(std::env::vars_os().filter_map(text).collect()))
    }

    /// The value of `${name}`: from this environment first, then from the daemon's.
    pub fn lookup(&self, name: &str) -> Option<String> {
        self.get(name).map(str::to_owned).or_else(|| std::env::var(name).ok())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        Arc::make_mut(&mut self.0).insert(name.into(), value.into());
        self
    }

    pub fn without(mut self, names: &[String]) -> Self {
        for name in names {
            if self.0.contains_key(name) {
                Arc::make_mut(&mut self.0).remove(name);
            }
        }
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }
}

impl From<Variables> for Env {
    fn from(variables: Variables) -> Self {
        Self(Arc::new(variables))
    }
}
