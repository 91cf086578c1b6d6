//! `session/provide` and `tool/result`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_core::session::{
    Error, PrivateEntry, ProvidedTool, Provision, Result, State, check_depth,
};
use cxagent_core::tool::ToolResult;
use cxagent_permission::{DOMAIN, real_path};
use cxagent_protocol::{ClientTool, Done, Provide, SendToolResult, code};
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::features::mcp::{adapt_schema, is_tool_name};
use crate::peer::Peer;
use crate::tool_names::BUILT_IN;

const MAX_TOOLS: usize = 100;
const MAX_TOOL_BYTES: usize = 100_000;
const MAX_UNSAVED: usize = 1000;

pub async fn provide(daemon: Arc<Daemon>, request: Provide, peer: Arc<Peer>) -> Result<Done> {
    let session = daemon.open_top_level(&request.session_id)?;
    let names = check_tools(request.tools.as_deref().unwrap_or_default())?;
    let unsaved = real_paths(request.unsaved.unwrap_or_default(), &session.cwd())?;
    let new = Provision { client: peer.client.clone(), tools: names, unsaved, is_inherited: false };
    {
        // The session's lock keeps two clients from taking one name.
        let mut transaction = session.transaction()?;
        let live = session.provisions().of(&session.id);
        require_free(&new, &live)?;
        let tools = definitions(&transaction.client_tools, &live, &new, request.tools);
        if tools.len() > MAX_TOOLS {
            return Err(too_many_tools());
        }
        if tools != transaction.client_tools {
            transaction.append_private(PrivateEntry::ClientTools(tools))?;
        }
        session.provisions().set(session.id.clone(), new);
    }
    session.committed().await?;
    Ok(Done::default())
}

/// Returns the names of the tools.
fn check_tools(tools: &[ClientTool]) -> Result<Vec<String>> {
    if tools.len() > MAX_TOOLS {
        return Err(too_many_tools());
    }
    let mut names = Vec::new();
    for ClientTool { name, description, input_schema } in tools {
        if !is_tool_name(name) {
            return Err(Error::invalid(format!(
                "\"{name:.100}\" can't name a tool; use 1 to 64 letters, digits, _ and -"
            )));
        }
        // A rule for a tool called `domain` would also let commands reach every host.
        if BUILT_IN.contains(&name.as_str()) || name == DOMAIN {
            return Err(name_taken(name, "is built in"));
        }
        if names.contains(name) {
            return Err(Error::invalid(format!("two tools are called {name}; rename one")));
        }
        let schema = Value::from(input_schema.clone());
        if description.len() + schema.to_string().len() > MAX_TOOL_BYTES {
            let message = format!("the tool {name} is over the limit of {MAX_TOOL_BYTES} bytes");
            return Err(Error::new(code::OVER_LIMIT, message));
        }
        check_depth(&schema).and_then(|()| adapt_schema(&schema)).map_err(|error| {
            Error::invalid(format!("the inputSchema of {name} can't be used, as {error}"))
        })?;
        names.push(name.clone());
    }
    Ok(names)
}

fn too_many_tools() -> Error {
    Error::new(code::OVER_LIMIT, format!("a session takes at most {MAX_TOOLS} tools from clients"))
}

fn name_taken(name: &str, cause: &str) -> Error {
    let message = format!("the tool {name} {cause}; choose another name");
    Error::new(code::NAME_TAKEN, message).with_data(json!({ "tool": name }))
}

fn real_paths(paths: Vec<PathBuf>, cwd: &Path) -> Result<Vec<PathBuf>> {
    if paths.len() > MAX_UNSAVED {
        let message = format!("unsaved takes at most {MAX_UNSAVED} paths");
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    // A path that can't be resolved can't be edited either.
    Ok(paths.iter().filter_map(|path| real_path(&cwd.join(path)).ok()).collect())
}

fn require_free(new: &Provision, live: &[Provision]) -> Result<()> {
    for other in live.iter().filter(|other| other.client.id != new.client.id) {
        if let Some(name) = new.tools.iter().find(|name| other.tools.contains(name)) {
            let holder = other.client.describe().name;
            return Err(name_taken(name, &format!("is held by another connection ({holder})")));
        }
    }
    Ok(())
}

/// The session's definitions once a client has provided anew. Its list replaces what it held, and
/// what an earlier connection of its name has left behind.
fn definitions(
    stored: &[ProvidedTool],
    live: &[Provision],
    new: &Provision,
    given: Option<Vec<ClientTool>>,
) -> Vec<ProvidedTool> {
    let client_name = new.client.describe().name;
    let mut tools = stored.to_vec();
    tools.retain(|tool| {
        let name = &tool.definition.name;
        match live.iter().find(|provision| provision.tools.contains(name)) {
            Some(holder) => holder.client.id != new.client.id,
            None if given.is_none() => true,
            None => tool.client_name != client_name && !new.tools.contains(name),
        }
    });
    for definition in given.unwrap_or_default() {
        tools.push(ProvidedTool { definition, client_name: client_name.clone() });
    }
    // The prompt must not depend on the order in which clients come back.
    tools.sort_by(|one, other| one.definition.name.cmp(&other.definition.name));
    tools
}

pub async fn accept_result(
    daemon: Arc<Daemon>,
    request: SendToolResult,
    peer: Arc<Peer>,
) -> Result<Done> {
    let SendToolResult { session_id, call_id, output, is_error } = request;
    let session = daemon.open_top_level(&session_id)?;
    let text = match output {
        Value::String(text) => text,
        value => value.to_string(),
    };
    let result = ToolResult { is_error: is_error == Some(true), ..ToolResult::text(text) };
    let key = (session.id.clone(), call_id.clone());
    if !daemon.client_calls.answer(&key, &peer.client, result)? {
        if !session.state().conversation.call_ids.contains(&call_id) {
            return Err(Error::not_found(format!("this session has no call {call_id:?}")));
        }
        let message = format!("the call {call_id} has ended, or waits for no client");
        return Err(Error::new(code::ALREADY_ANSWERED, message));
    }
    session.until(|state| if is_open(state, &call_id) { None } else { Some(()) }).await?;
    Ok(Done::default())
}

fn is_open(state: &State, call_id: &str) -> bool {
    state.conversation.open_calls.iter().any(|call| call.id == call_id && call.result.is_none())
}
