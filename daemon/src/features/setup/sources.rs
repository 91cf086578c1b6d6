//! The places where `setup` looks for a model.

use cxagent_core::config::Addition;
use cxagent_os::Env;
use cxagent_provider::{Model, ProviderKind};
use serde_json::Map;

/// In the order in which they are offered.
pub const SOURCES: [Source; 6] = [
    Source {
        name: "anthropic",
        kind: ProviderKind::Anthropic,
        place: Place::Hosted { url: "https://api.anthropic.com/v1", key: "ANTHROPIC_API_KEY" },
        moved_by: "ANTHROPIC_BASE_URL",
        favourite: Some("claude-sonnet-"),
    },
    Source {
        name: "openai",
        kind: ProviderKind::OpenAi,
        place: Place::Hosted { url: "https://api.openai.com/v1", key: "OPENAI_API_KEY" },
        moved_by: "OPENAI_BASE_URL",
        favourite: Some("gpt-"),
    },
    Source {
        name: "openrouter",
        kind: ProviderKind::OpenAiCompatible,
        place: Place::Hosted { url: "https://openrouter.ai/api/v1", key: "OPENROUTER_API_KEY" },
        moved_by: "OPENROUTER_BASE_URL",
        favourite: Some("anthropic/claude-sonnet-"),
    },
    Source {
        name: "ollama",
        kind: ProviderKind::Ollama,
        place: Place::Local { port: 11434 },
        moved_by: "OLLAMA_HOST",
        favourite: None,
    },
    Source {
        name: "llama-cpp",
        kind: ProviderKind::OpenAiCompatible,
        place: Place::Local { port: 8080 },
        moved_by: "LLAMA_CPP_HOST",
        favourite: None,
    },
    Source {
        name: "lm-studio",
        kind: ProviderKind::OpenAiCompatible,
        place: Place::Local { port: 1234 },
        moved_by: "LM_STUDIO_HOST",
        favourite: None,
    },
];

pub struct Source {
    pub name: &'static str,
    kind: ProviderKind,
    place: Place,
    /// The variable that gives another address.
    moved_by: &'static str,
    /// How the names of its best models for an agent start, before their version.
    pub favourite: Option<&'static str>,
}

enum Place {
    Hosted { url: &'static str, key: &'static str },
    Local { port: u16 },
}

impl Source {
    /// The instance for one of its models, or why there can be none.
    pub fn addition(&self, model: &str, env: &Env) -> Result<Addition, String> {
        let mut keys = Map::new();
        keys.insert("kind".into(), self.kind(env).name().into());
        keys.insert("model".into(), model.into());
        keys.insert("baseUrl".into(), self.base_url(env).into());
        if let Place::Hosted { key, .. } = self.place {
            variable(env, key).ok_or_else(|| format!("{key} is not set"))?;
            keys.insert("apiKey".into(), format!("${{{key}}}").into());
        }
        Ok(Addition { name: self.name.into(), keys })
    }

    pub fn base_url(&self, env: &Env) -> String {
        match (&self.place, variable(env, self.moved_by)) {
            // The address stays a variable like its key, so that the two change together.
            (Place::Hosted { .. }, Some(_)) => format!("${{{}}}", self.moved_by),
            (Place::Hosted { url, .. }, None) => (*url).into(),
            (Place::Local { port }, host) => local_url(&host.unwrap_or_default(), *port),
        }
    }

    /// How many requests a local server takes at once.
    pub fn slots(&self, model: &Model, env: &Env) -> Option<u32> {
        let Place::Local { .. } = self.place else { return None };
        let parallel = variable(env, "OLLAMA_NUM_PARALLEL").filter(|_| self.name == "ollama");
        let told = model.slots().or(parallel.and_then(|count| count.parse().ok()));
        Some(told.unwrap_or(1).max(1))
    }

    /// Most servers that stand in for OpenAI lack its Responses API.
    fn kind(&self, env: &Env) -> ProviderKind {
        let is_elsewhere = |url: String| !url.starts_with("https://api.openai.com");
        match self.kind {
            ProviderKind::OpenAi if variable(env, self.moved_by).is_some_and(is_elsewhere) => {
                ProviderKind::OpenAiCompatible
            }
            kind => kind,
        }
    }
}

fn variable(env: &Env, name: &str) -> Option<String> {
    env.lookup(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads an address as Ollama reads `OLLAMA_HOST`: a URL, or a host, a port or both.
fn local_url(address: &str, usual_port: u16) -> String {
    let address = address.trim_end_matches('/');
    if address.contains("://") {
        return address.into();
    }
    let (authority, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let with_port =
        authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((authority, usual_port));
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
