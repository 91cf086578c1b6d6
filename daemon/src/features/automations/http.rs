//! The function `http`: requests to the listed origins, with secrets that the script never sees.

use std::fmt::Display;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use cxagent_core::agent::AgentContext;
use cxagent_core::tool::{Arguments, Kind, Parameter, ToolError, optional, required};
use cxagent_os::Env;
use cxagent_permission::{Access, Grant, Verdict, judge};
use cxagent_protocol::Approver;
use serde_json::{Map, Value, json};

use super::header::Header;
use super::untrusted::{self, mark};
use crate::features::web;

const PARAMETERS: &[Parameter] = &[
    required("url"),
    optional("method", Kind::Text),
    optional("query", Kind::Table),
    optional("headers", Kind::Table),
    optional("body", Kind::Document),
];

/// Sends a request. Without an agent this is a dry run, which sends nothing and always succeeds.
///
/// An error is the script's fault. A failure of the network is part of the response, and is marked
/// as untrusted, since a server may have written it.
pub async fn send(
    options: &Value,
    header: &Header,
    agent: Option<&Arc<AgentContext>>,
) -> Result<Value> {
    let secrets = Secrets::used_in(options, header, agent)?;
    let request = build_request(options, &secrets).map_err(|error| anyhow!(secrets.hide(error)))?;
    let allowed = authorize(header, agent, request.access()).await;
    allowed.map_err(|error| anyhow!(secrets.hide(error)))?;
    let Some(agent) = agent else { return Ok(response(200, Map::new(), "{}", "")) };

    let authorize_redirect = |access, _summary| authorize(header, Some(agent), access);
    let reply = match web::send(request, &agent.env, None, authorize_redirect).await {
        Ok(reply) => reply,
        Err(error) => return Ok(response(0, Map::new(), "", &secrets.hide(error))),
    };
    let decode = |bytes: &[u8]| secrets.hide(encoding_rs::UTF_8.decode(bytes).0);
    let mut headers = Map::new();
    for (name, value) in &reply.headers {
        headers.insert(name.to_string(), decode(value.as_bytes()).into());
    }
    let error = reply.shortfall.unwrap_or_default();
    Ok(response(reply.status.as_u16(), headers, &decode(&reply.body), &error))
}

/// Returns what the function `secret` gives. `http` puts the secret's value in its place.
pub fn placeholder(name: &str) -> String {
    format!("{{{{secret:{name}}}}}")
}

pub fn look_up_secret(name: &str, env: &Env) -> Result<String> {
    match env.lookup(name) {
        Some(value) if !value.trim().is_empty() => Ok(value.trim().to_owned()),
        _ => bail!("the secret {name} is not set; export it where you arm this, or for the daemon"),
    }
}

fn build_request(options: &Value, secrets: &Secrets) -> Result<web::Request> {
    if let Value::Object(fields) = options {
        for (name, value) in fields {
            if name != "body" && name != "query" && untrusted::contains_untrusted(value) {
                bail!("{name} can't hold untrusted text; put that in query or body");
            }
        }
    }
    // A placeholder in untrusted text stays as it is.
    let filled = untrusted::rewrite(options, &|text| secrets.fill(text).into(), &Value::clone);
    let fields = match filled {
        Value::Object(fields) if untrusted::inner(options).is_none() => fields,
        _ => bail!(r#"give it a map, like http(#{{ url: "https://…" }})"#),
    };
    let arguments = Arguments::check("http", PARAMETERS, &fields)?;
    let mut request = web::Request::new(&arguments)?;
    for (name, value) in arguments.table("query") {
        request.url.query_pairs_mut().append_pair(name, value);
    }
    Ok(request)
}

/// Arming is the approval of the listed origins, so the gate is never asked for one. It can still
/// refuse.
async fn authorize(
    header: &Header,
    agent: Option<&Arc<AgentContext>>,
    access: Access,
) -> Result<Grant, ToolError> {
    if let Access::Web { url, .. } = &access
        && !header.network.iter().any(|(_, pattern)| pattern.matches(url))
    {
        let origin = url.origin().ascii_serialization();
        return Err(ToolError::new(format!("{origin} is not listed; add it to `network` in meta")));
    }
    if let Some(agent) = agent {
        let verdict = judge(agent.policy()?, "http_request", &access, &agent.env).await;
        if let Verdict::Refused(reason) = verdict {
            return Err(ToolError::new(reason));
        }
    }
    Ok(Grant::plain(Approver::Rule))
}

fn response(status: u16, headers: Map<String, Value>, body: &str, error: &str) -> Value {
    json!({
        "ok": (200..300).contains(&status) && error.is_empty(),
        "status": status,
        "headers": mark(headers),
        "body": mark(body),
        "error": mark(error),
    })
}

/// The secrets that one request uses.
struct Secrets(Vec<Secret>);

struct Secret {
    placeholder: String,
    value: String,
}

impl Secrets {
    fn used_in(
        options: &Value,
        header: &Header,
        agent: Option<&Arc<AgentContext>>,
    ) -> Result<Self> {
        // A secret may be a whole URL, so a dry run uses one that is allowed.
        let sample = header.network.first().map_or("https://canned", |(origin, _)| origin);
        let options = options.to_string();
        let mut secrets = Vec::new();
        for name in &header.secrets {
            let placeholder = placeholder(name);
            if options.contains(&placeholder) {
                let value = match agent {
                    Some(agent) => look_up_secret(name, &agent.env)?,
                    None => sample.to_owned(),
                };
                secrets.push(Secret { placeholder, value });
            }
        }
        Ok(Self(secrets))
    }

    fn fill(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.0 {
            text = text.replace(&secret.placeholder, &secret.value);
        }
        text
    }

    /// A server may repeat what it was sent, also as a query or as JSON spells it.
    fn hide(&self, text: impl Display) -> String {
        let mut text = text.to_string();
        for secret in &self.0 {
            for spelling in spellings(&secret.value) {
                text = text.replace(&spelling, "[hidden]");
            }
        }
        text
    }
}

fn spellings(secret: &str) -> [String; 4] {
    let in_query = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let quoted = Value::from(secret).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    [secret.into(), in_query, in_json.into(), in_json.replace('/', r"\/")]
}
