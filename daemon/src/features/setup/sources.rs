//! The places where `setup` looks for a model.

use anyhow::ensure;
use cxagent_core::config::Addition;
use cxagent_os::Env;
use cxagent_provider::{Model, ProviderKind};
use serde_json::Map;

/// The sources are offered in this order.
pub const SOURCES: [Source; 6] = [
    Source {
        name: "anthropic",
        kind: ProviderKind::Anthropic,
        location: Location::Hosted {
            url: "https://api.anthropic.com/v1",
            key: "ANTHROPIC_API_KEY",
        },
        address_variable: "ANTHROPIC_BASE_URL",
        favourite: Some("claude-sonnet-"),
    },
    Source {
        name: "openai",
        kind: ProviderKind::OpenAi,
        location: Location::Hosted { url: "https://api.openai.com/v1", key: "OPENAI_API_KEY" },
        address_variable: "OPENAI_BASE_URL",
        favourite: Some("gpt-"),
    },
    Source {
        name: "openrouter",
        kind: ProviderKind::OpenAiCompatible,
        location: Location::Hosted {
            url: "https://openrouter.ai/api/v1",
            key: "OPENROUTER_API_KEY",
        },
        address_variable: "OPENROUTER_BASE_URL",
        favourite: Some("anthropic/claude-sonnet-"),
    },
    Source {
        name: "ollama",
        kind: ProviderKind::Ollama,
        location: Location::Local { port: 11434 },
        address_variable: "OLLAMA_HOST",
        favourite: None,
    },
    Source {
        name: "llama-cpp",
        kind: ProviderKind::OpenAiCompatible,
        location: Location::Local { port: 8080 },
        address_variable: "LLAMA_CPP_HOST",
        favourite: None,
    },
    Source {
        name: "lm-studio",
        kind: ProviderKind::OpenAiCompatible,
        location: Location::Local { port: 1234 },
        address_variable: "LM_STUDIO_HOST",
        favourite: None,
    },
];

pub struct Source {
    pub name: &'static str,
    kind: ProviderKind,
    location: Location,
    /// The variable that gives another address.
    address_variable: &'static str,
    /// How the names of its best models for an agent start, before their version.
    pub favourite: Option<&'static str>,
}

enum Location {
    Hosted { url: &'static str, key: &'static str },
    Local { port: u16 },
}

impl Source {
    /// Returns the entry that the config needs for one of its models.
    pub fn addition(&self, model: &str, env: &Env) -> anyhow::Result<Addition> {
        let mut keys = Map::new();
        keys.insert("kind".into(), self.kind(env).name().into());
        keys.insert("model".into(), model.into());
        keys.insert("baseUrl".into(), self.base_url(env).into());
        if let Location::Hosted { key, .. } = self.location {
            ensure!(variable(env, key).is_some(), "{key} is not set");
            keys.insert("apiKey".into(), format!("${{{key}}}").into());
        }
        Ok(Addition { name: self.name.into(), keys })
    }

    pub fn base_url(&self, env: &Env) -> String {
        match (&self.location, variable(env, self.address_variable)) {
            // The address stays a variable like its key, so that the two change together.
            (Location::Hosted { .. }, Some(_)) => format!("${{{}}}", self.address_variable),
            (Location::Hosted { url, .. }, None) => (*url).into(),
            (Location::Local { port }, host) => local_url(&host.unwrap_or_default(), *port),
        }
    }

    /// Returns how many requests a local server takes at once.
    pub fn slots(&self, model: &Model, env: &Env) -> Option<u32> {
        let Location::Local { .. } = self.location else { return None };
        let mut slots = model.slots();
        if slots.is_none() && self.kind == ProviderKind::Ollama {
            slots = variable(env, "OLLAMA_NUM_PARALLEL").and_then(|count| count.parse().ok());
        }
        Some(slots.unwrap_or(1).max(1))
    }

    /// Most servers that stand in for OpenAI lack its Responses API.
    fn kind(&self, env: &Env) -> ProviderKind {
        let is_elsewhere = |url: String| !url.starts_with("https://api.openai.com");
        match self.kind {
            ProviderKind::OpenAi
                if variable(env, self.address_variable).is_some_and(is_elsewhere) =>
            {
                ProviderKind::OpenAiCompatible
            }
            kind => kind,
        }
    }
}

fn variable(env: &Env, name: &str) -> Option<String> {
    let value = env.lookup(name)?.trim().to_owned();
    if value.is_empty() { None } else { Some(value) }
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
