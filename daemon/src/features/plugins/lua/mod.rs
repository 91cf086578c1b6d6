//! The helper process in which one plugin runs.
//!
//! Each handler runs as a coroutine. While one waits for a call, the process serves the others.

mod limits;
pub mod messages;
mod native;

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use cxagent_core::tool::Tool;
use cxagent_os::{receive_request, send_reply};
use mlua::chunk::ChunkMode;
use mlua::{Function, IntoLuaMulti, Lua, LuaOptions, ObjectLike, StdLib, Table, Thread};

use self::limits::{RUNTIME_CHUNK, Usage, die};
use self::messages::{Manifest, Reply, Request};
use crate::features::scripts::PROCESS_LIMITS;

/// A handler that has started and not yet ended.
struct Handler {
    thread: Thread,
    usage: Usage,
}

/// The `main` of a plugin's process. A plugin's tool may not take the name of a built-in one.
pub fn run_lua(built_in_tools: &[Arc<dyn Tool>]) -> ExitCode {
    let built_in_names = built_in_tools.iter().map(|tool| tool.name().to_owned()).collect();
    match serve(built_in_names) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => die(error.to_string()),
    }
}

fn serve(built_in_names: Vec<String>) -> Result<()> {
    PROCESS_LIMITS.impose()?;
    let Some(Request::Load { name, files, may_run }) = receive_request()? else {
        bail!("its process was given no plugin");
    };
    let libraries = StdLib::COROUTINE
        | StdLib::MATH
        | StdLib::OS
        | StdLib::STRING
        | StdLib::TABLE
        | StdLib::UTF8;
    let lua = Lua::new_with(libraries, LuaOptions::new())?;
    limits::impose(&lua)?;
    let chunks = lua.create_table()?;
    for (file, text) in &files {
        chunks.set(file.as_str(), compile(&lua, &format!("@{name}/{file}"), text))?;
    }
    if !may_run {
        return Ok(send_reply(&Reply::Loaded(Manifest::default()))?);
    }
    let runtime = load_runtime(&lua, chunks, built_in_names)?;
    send_reply(&call_runtime(&runtime, "load", ())?)?;
    serve_handlers(&lua, &runtime, &name)
}

/// Starts and resumes handlers until the daemon is gone.
fn serve_handlers(lua: &Lua, runtime: &Table, plugin: &str) -> Result<()> {
    let mut waiting: HashMap<u64, Handler> = HashMap::new();
    while let Some(request) = receive_request()? {
        let (id, mut handler, input) = match request {
            Request::Load { .. } => bail!("its process has a plugin already"),
            Request::Start { id, job, context } => {
                let thread = runtime.call_function("spawn", ())?;
                let handler = Handler { thread, usage: Usage::default() };
                (id, handler, native::to_lua(lua, &(job, context))?)
            }
            Request::Resume { id, value } => {
                let Some(handler) = waiting.remove(&id) else {
                    send_reply(&Reply::Failed(format!(
                        "{plugin}: it was restarted while this handler waited for a call"
                    )))?;
                    continue;
                };
                (id, handler, native::to_lua(lua, &value)?)
            }
        };
        let advance = || call_runtime(runtime, "advance", (&handler.thread, input));
        let reply = handler.usage.measure(advance)?;
        if matches!(reply, Reply::Call { .. } | Reply::Notice { .. }) {
            waiting.insert(id, handler);
        }
        send_reply(&reply)?;
    }
    Ok(())
}

/// Precompiled Lua can break the interpreter, so only text is accepted.
fn compile(lua: &Lua, name: &str, text: &str) -> Function {
    match lua.load(text).set_name(name).set_mode(ChunkMode::Text).into_function() {
        Ok(chunk) => chunk,
        Err(mlua::Error::SyntaxError { message, .. }) => die(message),
        Err(error) => die(error.to_string()),
    }
}

/// Loads the part of this process that is written in Lua.
fn load_runtime(lua: &Lua, chunks: Table, built_in_names: Vec<String>) -> Result<Table> {
    let native = native::functions(lua, built_in_names)?;
    let chunk = |text| compile(lua, &format!("={RUNTIME_CHUNK}"), text);
    let wait: Table = chunk(include_str!("globals.lua")).call((&native, chunks))?;
    let api: Table = chunk(include_str!("api.lua")).call((&native, &wait))?;
    Ok(chunk(include_str!("runtime.lua")).call((native, wait, api))?)
}

fn call_runtime(runtime: &Table, function: &str, arguments: impl IntoLuaMulti) -> Result<Reply> {
    let json: String = runtime.call_function(function, arguments)?;
    serde_json::from_str(&json).map_err(|error| anyhow!("it sent nonsense: {error}"))
}
