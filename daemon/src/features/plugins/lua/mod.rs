//! The helper process in which one plugin lives, and the messages that it exchanges.
//!
//! Each handler runs as a coroutine. While one waits for a call, the process serves the others.

mod host;
mod limits;

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use cxagent_core::tool::Tool;
use cxagent_os::inside;
use cxagent_protocol::{Hook, Level};
use mlua::chunk::ChunkMode;
use mlua::{Function, IntoLuaMulti, Lua, LuaOptions, ObjectLike, StdLib, Table, Thread};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::limits::Spent;

/// The first argument that makes this binary a plugin's process.
pub const RUN_LUA: &str = "__run-lua";

/// The first message to the process.
#[derive(Serialize, Deserialize)]
pub struct Load {
    pub name: String,
    pub files: BTreeMap<String, String>,
    /// If not, the files are only compiled.
    pub may_run: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    Start {
        id: u64,
        job: Job,
        context: Value,
    },
    /// The handler that waits gets this.
    Resume {
        id: u64,
        value: Value,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    Tool { name: String, input: Map<String, Value> },
    Command { name: String, input: String },
    Hook { name: Hook, input: Value },
}

/// Every order is answered with any number of `Log`, and then one of the others.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Log(String),
    Loaded(Manifest),
    Call {
        tool: String,
        args: Map<String, Value>,
    },
    Notice {
        level: Level,
        text: String,
    },
    Done(Answer),
    /// The handler raised an error.
    Failed(String),
    /// The process ends.
    Fatal(String),
}

/// What a plugin has registered.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub tools: Vec<ToolEntry>,
    pub commands: Vec<CommandEntry>,
    pub hooks: Vec<Hook>,
    pub hints: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolEntry {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Serialize, Deserialize)]
pub struct CommandEntry {
    pub name: String,
    pub description: String,
    pub argument_hint: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub text: Option<String>,
    pub is_error: bool,
    pub data: Option<Value>,
    pub prompt: Option<String>,
}

/// The helper's `main`.
pub fn run_lua(built_in_tools: &[Arc<dyn Tool>]) -> ExitCode {
    match serve(built_in_tools.iter().map(|tool| tool.name().to_owned()).collect()) {
        Err(error) => die(error.to_string()),
        Ok(()) => ExitCode::SUCCESS,
    }
}

/// No script can catch this, and no finalizer runs after it.
fn die(reason: String) -> ! {
    // It fails only if the daemon is gone.
    _ = inside::send(&Step::Fatal(reason));
    std::process::exit(1)
}

fn serve(built_in: Vec<String>) -> Result<()> {
    inside::confine()?;
    let Load { name, files, may_run } = inside::receive()?;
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
        chunks.set(&**file, compile(&lua, &format!("@{name}/{file}"), text))?;
    }
    if !may_run {
        return inside::send(&Step::Loaded(Manifest::default()));
    }
    let runtime = runtime(&lua, chunks, built_in)?;
    inside::send(&call(&runtime, "load", ())?)?;

    let mut waiting = HashMap::new();
    loop {
        let (id, handler, input) = match inside::receive()? {
            Order::Start { id, job, context } => {
                let thread: Thread = runtime.call_function("spawn", ())?;
                (id, Some((thread, Spent::default())), host::to_lua(&lua, &(job, context))?)
            }
            Order::Resume { id, value } => (id, waiting.remove(&id), host::to_lua(&lua, &value)?),
        };
        let Some((thread, mut spent)) = handler else {
            let reason = format!("{name}: it was restarted while this handler waited for a call");
            inside::send(&Step::Failed(reason))?;
            continue;
        };
        let step = spent.on(|| call(&runtime, "advance", (&thread, input)))?;
        if let Step::Call { .. } | Step::Notice { .. } = step {
            waiting.insert(id, (thread, spent));
        }
        inside::send(&step)?;
    }
}

/// Compiled Lua can break the interpreter, so only text is taken.
fn compile(lua: &Lua, name: &str, text: &str) -> Function {
    match lua.load(text).set_name(name).set_mode(ChunkMode::Text).into_function() {
        Ok(chunk) => chunk,
        Err(mlua::Error::SyntaxError { message, .. }) => die(message),
        Err(error) => die(error.to_string()),
    }
}

/// The part that is written in Lua.
fn runtime(lua: &Lua, chunks: Table, built_in: Vec<String>) -> Result<Table> {
    let host = host::table(lua, built_in)?;
    let own = |text| compile(lua, &format!("={}", limits::OWN_CODE), text);
    let wait: Table = own(include_str!("globals.lua")).call((&host, chunks))?;
    let api: Table = own(include_str!("api.lua")).call((&host, &wait))?;
    Ok(own(include_str!("runtime.lua")).call((host, wait, api))?)
}

fn call(runtime: &Table, function: &str, arguments: impl IntoLuaMulti) -> Result<Step> {
    let json: String = runtime.call_function(function, arguments)?;
    serde_json::from_str(&json).map_err(|error| anyhow!("it sent nonsense: {error}"))
}
