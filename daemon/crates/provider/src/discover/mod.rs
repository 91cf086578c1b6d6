//! Asks a server for its window, its slots and its models.

#[cfg(test)]
mod tests;

use std::time::Duration;

use reqwest::{Method, Url};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::codec::Format;
use crate::connection::Connection;
use crate::error::{Fault, ProviderError};
use crate::http;

const FACTS_TIMEOUT: Duration = Duration::from_secs(3);
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// Ollama's own default is often 4,096, too little for an agent, and a model's maximum may not
/// fit in memory.
const OLLAMA_WINDOW: u64 = 16_384;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Facts {
    /// The most tokens that one request can get.
    pub window: Option<u64>,
    /// For a server that lets the request choose.
    pub window_to_ask_for: Option<u64>,
    pub slots: Option<u32>,
    pub calls_tools: Option<bool>,
    /// The server has Ollama's own API, whatever the kind of the instance.
    pub is_ollama: bool,
}

/// What the server tells within three seconds. `None` if it is down or loading, and so is worth
/// asking again.
pub async fn facts(connection: &Connection) -> Option<Facts> {
    let mut facts = Facts::default();
    let asking = async {
        match connection.target.format {
            Format::Ollama => ask_ollama(connection, &mut facts).await,
            _ => ask_any_server(connection, &mut facts).await,
        }
    };
    timeout(FACTS_TIMEOUT, asking).await.unwrap_or(Some(()))?;
    Some(facts)
}

/// Tries the routes of each known server in turn, until one gives the window.
async fn ask_any_server(connection: &Connection, facts: &mut Facts) -> Option<()> {
    let address = &connection.target.address;
    let model = &connection.target.config.model;
    let may_be_local = !address.is_hosted();
    if may_be_local {
        *facts = of_llama_cpp(&probe(connection, address.root("props")).await?);
    }
    if facts.window.is_none() && connection.target.format == Format::Messages {
        let entry = probe(connection, address.api(&format!("models/{model}"))).await?;
        facts.window = window_of_entry(&entry);
    }
    if facts.window.is_none() {
        facts.window = window_in_list(&probe(connection, address.api("models")).await?, model);
    }
    if facts.window.is_none() && may_be_local {
        let list = probe(connection, address.root("api/v1/models")).await?;
        facts.window = window_in_lm_studio(&list, model);
    }
    if facts.window.is_none() && may_be_local {
        let running = probe(connection, address.root("api/ps")).await?;
        facts.window = window_in_ollama(&running, model);
        if running["models"].is_array() {
            let told = of_ollama(&show(connection).await?, facts.window);
            if told.is_ollama {
                *facts = told;
            }
        }
    }
    Some(())
}

async fn ask_ollama(connection: &Connection, facts: &mut Facts) -> Option<()> {
    let address = &connection.target.address;
    let model = &connection.target.config.model;
    let shown = show(connection).await?;
    *facts = of_ollama(&shown, None);
    let running = probe(connection, address.api("api/ps")).await?;
    *facts = of_ollama(&shown, window_in_ollama(&running, model));
    Some(())
}

/// What Ollama tells about the model.
async fn show(connection: &Connection) -> Option<Value> {
    let model = &connection.target.config.model;
    let url = connection.target.address.root("api/show");
    match fetch(connection, url, Some(json!({"model": model}))).await {
        // The model may be pulled at any moment.
        Err(Fault::Reported(error_response)) if error_response.body.contains(model.as_str()) => {
            None
        }
        answer => or_nothing(answer),
    }
}

fn of_llama_cpp(props: &Value) -> Facts {
    Facts {
        window: count(&props["default_generation_settings"]["n_ctx"]),
        window_to_ask_for: None,
        slots: count(&props["total_slots"]).and_then(|slots| slots.try_into().ok()),
        calls_tools: props["chat_template_caps"]["supports_tool_calls"].as_bool(),
        is_ollama: false,
    }
}

/// A larger window that is `loaded` already is kept, since a change would load the model again.
fn of_ollama(shown: &Value, loaded: Option<u64>) -> Facts {
    let info = &shown["model_info"];
    let family = info["general.architecture"].as_str().unwrap_or_default();
    let trained = count(&info[format!("{family}.context_length")]);
    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let in_modelfile =
        parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    let capabilities = shown["capabilities"].as_array();
    Facts {
        window: trained,
        window_to_ask_for: in_modelfile.or(loaded.max(trained.and(Some(OLLAMA_WINDOW)))),
        slots: None,
        calls_tools: capabilities.map(|names| names.iter().any(|name| name == "tools")),
        is_ollama: trained.is_some(),
    }
}

fn window_in_list(list: &Value, model: &str) -> Option<u64> {
    // A server that holds one model needs no name for it.
    let is_ours =
        |entry: &&Value| entry["id"] == model || (model.is_empty() && list["data"][1].is_null());
    window_of_entry(entries(&list["data"]).find(is_ours)?)
}

fn window_of_entry(entry: &Value) -> Option<u64> {
    // llama.cpp, vLLM, Anthropic, OpenRouter and Groq.
    let paths = [
        "/meta/n_ctx",
        "/max_model_len",
        "/max_input_tokens",
        "/context_length",
        "/context_window",
    ];
    // Mistral's name. LM Studio has it too, without `capabilities`, for a window that isn't in use.
    let mistral = || entry.get("capabilities").and(count(&entry["max_context_length"]));
    paths.into_iter().find_map(|path| count(entry.pointer(path)?)).or_else(mistral)
}

fn window_in_lm_studio(list: &Value, model: &str) -> Option<u64> {
    entries(&list["models"]).find_map(|entry| {
        let is_ours = |loaded: &&Value| entry["key"] == model || loaded["id"] == model;
        count(&entries(&entry["loaded_instances"]).find(is_ours)?["config"]["context_length"])
    })
}

fn window_in_ollama(running: &Value, model: &str) -> Option<u64> {
    let is_ours =
        |entry: &&Value| entry["name"] == model || entry["name"] == format!("{model}:latest");
    count(&entries(&running["models"]).find(is_ours)?["context_length"])
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn count(value: &Value) -> Option<u64> {
    value.as_u64().filter(|count| *count > 0)
}

pub async fn models(connection: &Connection) -> Result<Vec<String>, ProviderError> {
    let (url, list, name) = match connection.target.format {
        Format::Ollama => (connection.target.address.api("api/tags"), "models", "name"),
        _ => (connection.target.address.api("models"), "data", "id"),
    };
    let answer = timeout(LIST_TIMEOUT, fetch(connection, url.clone(), None)).await;
    let answer = answer.unwrap_or(Err(Fault::Silent(LIST_TIMEOUT)));
    let answer = answer.map_err(|fault| connection.explain(fault, &url))?;
    Ok(entries(&answer[list]).filter_map(|entry| Some(entry[name].as_str()?.into())).collect())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Down,
    Loading,
    Up,
}

pub async fn health(connection: &Connection) -> Health {
    let address = &connection.target.address;
    let url = match connection.target.format {
        Format::Ollama => address.api("api/version"),
        _ => address.api("models"),
    };
    match timeout(FACTS_TIMEOUT, fetch(connection, url, None)).await {
        Ok(Err(Fault::Unreachable(_))) => Health::Down,
        Ok(Err(Fault::Reported(error_response))) if error_response.status == Some(503) => {
            Health::Loading
        }
        Err(_) => Health::Loading,
        _ => Health::Up,
    }
}

async fn probe(connection: &Connection, url: Url) -> Option<Value> {
    or_nothing(fetch(connection, url, None).await)
}

/// A route that the server lacks gives `null`, and a server that is not up gives `None`.
fn or_nothing(answer: Result<Value, Fault>) -> Option<Value> {
    match answer {
        Err(Fault::Unreachable(_)) => None,
        Err(Fault::Reported(error_response)) if error_response.status == Some(503) => None,
        answer => Some(answer.unwrap_or_default()),
    }
}

async fn fetch(connection: &Connection, url: Url, body: Option<Value>) -> Result<Value, Fault> {
    let request = match body {
        Some(body) => connection.request(Method::POST, url).json(&body),
        None => connection.request(Method::GET, url),
    };
    let mut response = http::send(request, LIST_TIMEOUT).await?;
    let mut answer = Vec::new();
    http::read_up_to(MAX_ANSWER_BYTES, &mut response, &mut answer).await?;
    serde_json::from_slice(&answer).map_err(|_| Fault::reported(String::from_utf8_lossy(&answer)))
}
