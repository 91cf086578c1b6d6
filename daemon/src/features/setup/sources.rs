//! The places where `setup` looks for a model.

use anyhow::anyhow;
use cxagent_core::config::Addition;
use cxagent_os::Env;
use cxagent_provider::{Model, ProviderKind, SERVICES, Service, sort_best_first, variable};
use serde_json::Map;

static LOCAL_SERVERS: [LocalServer; 3] = [
    LocalServer {
        name: "ollama",
        kind: ProviderKind::Ollama,
        port: 11434,
        address_variable: "OLLAMA_HOST",
    },
    LocalServer {
        name: "llama-cpp",
        kind: ProviderKind::OpenAiCompatible,
        port: 8080,
        address_variable: "LLAMA_CPP_HOST",
    },
    LocalServer {
        name: "lm-studio",
        kind: ProviderKind::OpenAiCompatible,
        port: 1234,
        address_variable: "LM_STUDIO_HOST",
    },
];

pub enum Source {
    Hosted(&'static Service),
    Local(&'static LocalServer),
}

pub struct LocalServer {
    name: &'static str,
    kind: ProviderKind,
    port: u16,
    /// The variable that gives another address.
    address_variable: &'static str,
}

impl Source {
    /// The sources in the order in which they are offered.
    pub fn all() -> impl Iterator<Item = Self> {
        SERVICES.iter().map(Self::Hosted).chain(LOCAL_SERVERS.iter().map(Self::Local))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Hosted(service) => service.name,
            Self::Local(server) => server.name,
        }
    }

    /// Returns the entry that the config needs for one of its models.
    pub fn addition(&self, model: &str, env: &Env) -> anyhow::Result<Addition> {
        let mut keys = Map::new();
        match self {
            Self::Hosted(service) => {
                let instance = service.connect(service.instance(Some(model)), env);
                let instance = instance.map_err(|cause| anyhow!(cause))?;
                keys.insert("kind".into(), instance.kind.name().into());
                keys.insert("model".into(), model.into());
                keys.insert("baseUrl".into(), instance.base_url.map(|url| url.0).into());
                if let Some(key) = instance.api_key {
                    keys.insert("apiKey".into(), key.0.into());
                }
                if !instance.headers.is_empty() {
                    let headers = instance.headers.into_iter().map(|(name, value)| (name, value.0));
                    keys.insert("headers".into(), headers.collect());
                }
            }
            Self::Local(server) => {
                let address = variable(env, server.address_variable).unwrap_or_default();
                keys.insert("kind".into(), server.kind.name().into());
                keys.insert("model".into(), model.into());
                keys.insert("baseUrl".into(), local_url(&address, server.port).into());
            }
        }
        Ok(Addition { name: self.name().into(), keys, replaces_default: true })
    }

    pub fn sort_best_first(&self, models: &mut [String]) {
        let host = match self {
            Self::Hosted(service) => service.host(),
            Self::Local(_) => "",
        };
        sort_best_first(models, host, |name| name);
    }

    /// Returns how many requests a local server takes at once.
    pub fn slots(&self, model: &Model, env: &Env) -> Option<u32> {
        let Self::Local(server) = self else { return None };
        let mut slots = model.slots();
        if slots.is_none() && server.kind == ProviderKind::Ollama {
            slots = variable(env, "OLLAMA_NUM_PARALLEL").and_then(|count| count.parse().ok());
        }
        Some(slots.unwrap_or(1).max(1))
    }
}

/// Reads an address as Ollama reads `OLLAMA_HOST`: a URL, or a host, a port or both.
fn local_url(address: &str, default_port: u16) -> String {
    let address = address.trim_end_matches('/');
    if address.contains("://") {
        return address.into();
    }
    let (authority, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let (host, port) = if let Some((host, port)) = authority.rsplit_once(':')
        && let Ok(port) = port.parse()
    {
        (host, port)
    } else {
        (authority, default_port)
    };
    let host = if matches!(host, "" | "0.0.0.0") { "127.0.0.1" } else { host };
    format!("http://{host}:{port}{path}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_local_address_may_lack_any_part() {
        for (written, url) in [
            ("", "http://127.0.0.1:7"),
            ("0.0.0.0", "http://127.0.0.1:7"),
            (":9", "http://127.0.0.1:9"),
            ("box", "http://box:7"),
            ("box:9/v1/", "http://box:9/v1"),
            ("[::1]", "http://[::1]:7"),
            ("[::1]:9", "http://[::1]:9"),
            ("https://box/", "https://box"),
        ] {
            assert_eq!(super::local_url(written, 7), url);
        }
    }
}
