//! `http`: requests to the listed origins, with secrets that the script never sees.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::tool::{Arguments, Kind, Parameter, ToolError, optional, required};
use cxagent_os::Env;
use cxagent_permission::{Access, Grant, OriginPattern, Verdict, judge};
use cxagent_protocol::Approver;
use serde_json::{Map, Value, json};

use super::header::Header;
use super::untrusted;
use super::untrusted::mark;
use crate::features::web;

const PARAMETERS: &[Parameter] = &[
    required("url"),
    optional("method", Kind::Text),
    optional("query", Kind::Table),
    optional("headers", Kind::Table),
    optional("body", Kind::Document),
];

/// What `secret` gives. `http` puts the value in its place.
pub fn placeholder(name: &str) -> String {
    format!("{{{{secret:{name}}}}}")
}

pub fn look_up(name: &str, env: &Env) -> Result<String, String> {
    let value = env.lookup(name).map(|value| value.trim().to_owned());
    value.filter(|value| !value.is_empty()).ok_or_else(|| {
        format!("the secret {name} is not set; export it where you arm this, or for the daemon")
    })
}

/// Without a scope, nothing is sent and the reply is canned. An error is the script's fault. One of
/// the network is part of the reply, since a server may have written it.
pub async fn send(
    options: &Value,
    header: &Header,
    agent: Option<&Arc<AgentContext>>,
) -> Result<Value, String> {
    let secrets = Secrets::used_in(options, header, agent)?;
    let request = request(options, &secrets).map_err(|fault| secrets.hide(&fault))?;
    let origins: Vec<_> = header.network.iter().map(|(_, pattern)| pattern.clone()).collect();
    let access = request.access();
    admit(&origins, agent, &access).await.map_err(|refusal| secrets.hide(&refusal))?;
    let Some(agent) = agent else { return Ok(reply(200, Map::new(), "{}", "")) };

    let origins = &origins;
    let authorize = |access: Access, _| async move {
        admit(origins, Some(agent), &access).await.map_err(ToolError::new)
    };
    Ok(match web::send(request, &agent.env, authorize).await {
        Ok(web::Reply { status, headers, body, shortfall, .. }) => {
            let text = |bytes: &[u8]| secrets.hide(&encoding_rs::UTF_8.decode(bytes).0);
            let headers = headers.iter();
            let headers = headers.map(|(name, it)| (name.to_string(), text(it.as_bytes()).into()));
            reply(status.as_u16(), headers.collect(), &text(&body), &shortfall.unwrap_or_default())
        }
        Err(cause) => reply(0, Map::new(), "", &secrets.hide(&cause)),
    })
}

fn reply(status: u16, headers: Map<String, Value>, body: &str, error: &str) -> Value {
    json!({
        "ok": (200..300).contains(&status) && error.is_empty(),
        "status": status,
        "headers": mark(headers),
        "body": mark(body),
        "error": mark(error),
    })
}

fn request(options: &Value, secrets: &Secrets) -> Result<web::Request, String> {
    let is_data = |name: &str| matches!(name, "body" | "query");
    let mut given = options.as_object().into_iter().flatten();
    if let Some((name, _)) = given.find(|(name, it)| !is_data(name) && untrusted::is_within(it)) {
        return Err(format!("{name} can't hold untrusted text; put that in query or body"));
    }
    let filled = untrusted::rewrite(options, &|text| secrets.fill(text).into(), &Value::clone);
    let filled = filled.as_object().filter(|_| untrusted::marked(options).is_none());
    let filled = filled.ok_or(r#"give it a map, like http(#{ url: "https://…" })"#)?;
    let arguments = Arguments::check("http", PARAMETERS, filled)?;
    let mut request = web::Request::new(&arguments)?;
    for (name, value) in arguments.table("query") {
        request.url.query_pairs_mut().append_pair(name, value);
    }
    Ok(request)
}

/// Arming is the approval of the listed origins, so of the gate only a refusal counts.
async fn admit(
    origins: &[OriginPattern],
    agent: Option<&Arc<AgentContext>>,
    access: &Access,
) -> Result<Grant, String> {
    if let Access::Web { url, .. } = access
        && !origins.iter().any(|origin| origin.matches(url))
    {
        let origin = url.origin().ascii_serialization();
        return Err(format!("{origin} is not listed; add it to `network` in meta"));
    }
    if let Some(agent) = agent {
        let policy = agent.policy().map_err(|error| error.message)?;
        if let Verdict::Refused(reason) = judge(policy, "http_request", access, &agent.env).await {
            return Err(reason);
        }
    }
    Ok(Grant::plain(Approver::Rule))
}

/// Placeholders, with their values.
struct Secrets(Vec<(String, String)>);

impl Secrets {
    fn used_in(
        options: &Value,
        header: &Header,
        agent: Option<&Arc<AgentContext>>,
    ) -> Result<Self, String> {
        // A secret may be a whole URL, so the canned one is.
        let canned =
            || header.network.first().map_or("https://canned", |(origin, _)| origin).into();
        let value = |name| agent.map_or_else(|| Ok(canned()), |agent| look_up(name, &agent.env));
        let options = options.to_string();
        let used = header.secrets.iter().filter(|name| options.contains(&placeholder(name)));
        used.map(|name| Ok((placeholder(name), value(name)?))).collect::<Result<_, _>>().map(Self)
    }

    fn fill(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.into(), |text, (placeholder, value)| text.replace(placeholder, value))
    }

    /// A server may repeat what it was sent, also as a query or as JSON spells it.
    fn hide(&self, text: &str) -> String {
        let spellings = self.0.iter().flat_map(|(_, value)| spellings(value));
        spellings.fold(text.into(), |text, spelling| text.replace(&spelling, "[hidden]"))
    }
}

fn spellings(secret: &str) -> [String; 4] {
    let in_query = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let quoted = Value::from(secret).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    [secret.into(), in_query, in_json.into(), in_json.replace('/', r"\/")]
}
