//! Asks a server for its window, its slots and its models.

mod entry;
#[cfg(test)]
mod tests;

use std::time::Duration;

use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};
use tokio::time::timeout;

use self::entry::{cannot_call_tools, name_of, positive_number, told_by};
use crate::codec::Format;
use crate::connection::Connection;
use crate::error::ProviderError;
use crate::error::fault::Fault;
use crate::facts::Told;
use crate::http;
use crate::wire::decoding::items_of;

const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// Ollama's own default is often 4,096, too little for an agent, and a model's maximum may not
/// fit in memory.
const OLLAMA_WINDOW_TOKENS: u64 = 16_384;

/// What a server has told about itself and the model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ServerInfo {
    pub model: Told,
    /// The window to ask for, on a server that lets the request choose.
    pub window_to_ask_for: Option<u64>,
    pub slots: Option<u32>,
    pub calls_tools: Option<bool>,
    /// The server has Ollama's own API, whatever the kind of the instance.
    pub is_ollama: bool,
}

/// The server is down or lacks the model for now, so it is worth asking again.
pub struct NotReady;

/// Returns what the server tells within three seconds.
pub async fn server_info(connection: &Connection) -> Result<ServerInfo, NotReady> {
    let mut info = ServerInfo::default();
    let query = async {
        match connection.target.format {
            Format::Ollama => query_ollama(connection, &mut info).await,
            _ => query_any_server(connection, &mut info).await,
        }
    };
    // After a timeout, what has been learned so far still counts.
    if let Ok(result) = timeout(QUERY_TIMEOUT, query).await {
        result?;
    }
    Ok(info)
}

/// Tries the routes of each known server in turn, until one gives the window.
async fn query_any_server(connection: &Connection, info: &mut ServerInfo) -> Result<(), NotReady> {
    let address = &connection.target.address;
    let model = &connection.target.config.model;
    let may_be_local = !connection.target.profile.is_hosted;
    if may_be_local {
        let props = probe(connection, address.root("props")).await?;
        *info = llama_cpp_info(&props);
    }
    // A server that was found to run the model does so whatever its other routes say.
    let merge = |info: &mut ServerInfo, told: Told| {
        info.model = Told { is_self_run: info.model.is_self_run || told.is_self_run, ..told };
    };
    if info.model.window.is_none() && connection.target.format == Format::Messages {
        let entry = probe(connection, address.api(&format!("models/{model}"))).await?;
        merge(info, told_by(&entry));
    }
    if info.model.window.is_none() {
        let list = probe(connection, list_url(connection)).await?;
        if let Some(told) = told_in_list(&list, model) {
            merge(info, told);
        }
    }
    if info.model.window.is_none() && may_be_local {
        let list = probe(connection, address.root("api/v1/models")).await?;
        info.model.window = window_in_lm_studio(&list, model);
        info.model.is_self_run |= list["models"][0]["loaded_instances"].is_array();
    }
    if info.model.window.is_none() && may_be_local {
        let running = probe(connection, address.root("api/ps")).await?;
        info.model.window = window_in_ollama(&running, model);
        if running["models"].is_array() {
            info.model.is_self_run = true;
            let details = ollama_model_details(connection).await?;
            let found = ollama_info(&details, info.model.window);
            if found.is_ollama {
                *info = found;
            }
        }
    }
    Ok(())
}

async fn query_ollama(connection: &Connection, info: &mut ServerInfo) -> Result<(), NotReady> {
    let address = &connection.target.address;
    let model = &connection.target.config.model;
    let details = ollama_model_details(connection).await?;
    // This much is kept if the second request times out.
    *info = ollama_info(&details, None);
    let running = probe(connection, address.api("api/ps")).await?;
    *info = ollama_info(&details, window_in_ollama(&running, model));
    Ok(())
}

async fn ollama_model_details(connection: &Connection) -> Result<Value, NotReady> {
    let model = &connection.target.config.model;
    let url = connection.target.address.root("api/show");
    let body = json!({"model": model}).to_string();
    match fetch(connection.post(url, body.into())).await {
        // The model may be pulled at any moment.
        Err(Fault::Reported(response)) if response.body.contains(model.as_str()) => Err(NotReady),
        answer => null_if_unsupported(answer),
    }
}

fn llama_cpp_info(props: &Value) -> ServerInfo {
    let settings = &props["default_generation_settings"];
    let window = positive_number(&settings["n_ctx"]);
    ServerInfo {
        model: Told { window, is_self_run: settings.is_object(), ..Told::default() },
        window_to_ask_for: None,
        slots: positive_number(&props["total_slots"]).and_then(|slots| slots.try_into().ok()),
        calls_tools: props["chat_template_caps"]["supports_tool_calls"].as_bool(),
        is_ollama: false,
    }
}

/// A larger window that is `loaded` already is kept, since a change would load the model again.
fn ollama_info(details: &Value, loaded: Option<u64>) -> ServerInfo {
    let model_info = &details["model_info"];
    let family = model_info["general.architecture"].as_str().unwrap_or_default();
    let trained = positive_number(&model_info[format!("{family}.context_length")]);
    let mut parameters = details["parameters"].as_str().unwrap_or_default().lines();
    let in_modelfile =
        parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    let default_window = trained.map(|_| OLLAMA_WINDOW_TOKENS);
    let capabilities = details["capabilities"].as_array();
    ServerInfo {
        model: Told { window: trained, is_self_run: trained.is_some(), ..Told::default() },
        window_to_ask_for: in_modelfile.or(loaded.max(default_window)),
        slots: None,
        calls_tools: capabilities.map(|names| names.iter().any(|name| name == "tools")),
        is_ollama: trained.is_some(),
    }
}

fn told_in_list(list: &Value, model: &str) -> Option<Told> {
    let entries = entries_of(list);
    let named = |name: &str| entries.iter().find(|entry| name_of(entry) == Some(name));
    // OpenRouter lists a model without the ending that picks its route, such as `:nitro`.
    let routed = || named(model.rsplit_once(':')?.0);
    if let Some(entry) = named(model).or_else(routed) {
        return Some(told_by(entry));
    }
    match entries {
        // A server that holds one model needs no name for it.
        [only] if model.is_empty() => Some(told_by(only)),
        [first, ..] if told_by(first).is_self_run => {
            Some(Told { is_self_run: true, ..Told::default() })
        }
        _ => None,
    }
}

fn entries_of(list: &Value) -> &[Value] {
    items_of(list.get("data").unwrap_or(&list["models"]))
}

fn window_in_lm_studio(list: &Value, model: &str) -> Option<u64> {
    items_of(&list["models"]).iter().find_map(|entry| {
        let mut instances = items_of(&entry["loaded_instances"]).iter();
        let loaded = instances.find(|loaded| entry["key"] == model || loaded["id"] == model)?;
        positive_number(&loaded["config"]["context_length"])
    })
}

fn window_in_ollama(running: &Value, model: &str) -> Option<u64> {
    let tagged = format!("{model}:latest");
    let mut entries = items_of(&running["models"]).iter();
    let entry = entries.find(|entry| entry["name"] == model || entry["name"] == tagged)?;
    positive_number(&entry["context_length"])
}

/// The models that the server offers, without those that it says can't call tools.
pub async fn models(connection: &Connection) -> Result<Vec<(String, Told)>, ProviderError> {
    let url = list_url(connection);
    let answer = timeout(LIST_TIMEOUT, fetch(connection.get(url.clone()))).await;
    let answer = answer.unwrap_or(Err(Fault::Silent(LIST_TIMEOUT)));
    let answer = answer.map_err(|fault| connection.explain(fault, &url))?;
    let usable = entries_of(&answer).iter().filter(|entry| !cannot_call_tools(entry));
    Ok(usable.filter_map(|entry| Some((name_of(entry)?.into(), told_by(entry)))).collect())
}

fn list_url(connection: &Connection) -> Url {
    let format = connection.target.format;
    let route = if format == Format::Ollama { "api/tags" } else { "models" };
    let mut url = connection.target.address.api(route);
    if format == Format::Messages {
        // A page has 20 models by default.
        url.query_pairs_mut().append_pair("limit", "1000");
    } else if format == Format::Gemini {
        url.query_pairs_mut().append_pair("pageSize", "1000");
    }
    url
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
    match timeout(QUERY_TIMEOUT, fetch(connection.get(url))).await {
        Ok(Err(Fault::Unreachable(_))) => Health::Down,
        Ok(Err(fault)) if fault.is_loading() => Health::Loading,
        Err(_) => Health::Loading,
        _ => Health::Up,
    }
}

async fn probe(connection: &Connection, url: Url) -> Result<Value, NotReady> {
    null_if_unsupported(fetch(connection.get(url)).await)
}

/// Turns the error for a route that the server lacks into `null`.
fn null_if_unsupported(answer: Result<Value, Fault>) -> Result<Value, NotReady> {
    match answer {
        Ok(value) => Ok(value),
        Err(Fault::Unreachable(_)) => Err(NotReady),
        Err(fault) if fault.is_loading() => Err(NotReady),
        Err(_) => Ok(Value::Null),
    }
}

async fn fetch(request: RequestBuilder) -> Result<Value, Fault> {
    let mut response = http::send(request, LIST_TIMEOUT).await?;
    let mut answer = Vec::new();
    http::read_up_to(MAX_ANSWER_BYTES, &mut response, &mut answer).await?;
    serde_json::from_slice(&answer).map_err(|_| Fault::reported(String::from_utf8_lossy(&answer)))
}
