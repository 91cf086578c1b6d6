//! The Rust functions that the Lua API is built on. They return a problem as a string rather than
//! raising it, so that the Lua side can raise it with the plugin's line.

use anyhow::{Result, anyhow};
use cxagent_core::agent::schema;
use cxagent_core::config::selection;
use cxagent_os::send_reply;
use mlua::serde::{DeserializeOptions, SerializeOptions};
use mlua::{ExternalResult, Lua, LuaSerdeExt, LuaString, Table, Value};
use serde::Serialize;
use serde_json::Value as Json;

use super::messages::Reply;
use crate::tool_names::AGENT;

/// A value must stay within the JSON parser's depth when a message or an event wraps it.
const MAX_NESTING: usize = 60;
const MAX_LOG_LINE_CHARS: usize = 2000;
/// Rules and tool selections know these names, beside those of the built-in tools.
const RESERVED: [&str; 6] = [AGENT, "skill", "workflow", "automation", "all", "inherited"];

/// Builds the table that the Lua files call `native`.
pub fn functions(lua: &Lua, built_in_names: Vec<String>) -> mlua::Result<Table> {
    let is_reserved = move |_: &Lua, name: String| {
        Ok(RESERVED.contains(&name.as_str()) || built_in_names.contains(&name))
    };
    let table = lua.create_table()?;
    table.set("null", lua.null())?;
    table.set("array_metatable", lua.array_metatable())?;
    table.set("encode", lua.create_function(encode)?)?;
    table.set("decode", lua.create_function(decode)?)?;
    table.set("valid_utf8", lua.create_function(valid_utf8)?)?;
    table.set("log", lua.create_function(log)?)?;
    table.set("is_name", lua.create_function(is_name)?)?;
    table.set("is_reserved", lua.create_function(is_reserved)?)?;
    table.set("schema_problem", lua.create_function(schema_problem)?)?;
    table.set("argument_problems", lua.create_function(argument_problems)?)?;
    Ok(table)
}

/// A null becomes `nil`, so that `args.limit or 10` works.
pub fn to_lua(lua: &Lua, value: &impl Serialize) -> mlua::Result<Value> {
    let options =
        SerializeOptions::new().serialize_none_to_null(false).serialize_unit_to_null(false);
    lua.to_value_with(value, options)
}

/// Keys are sorted, since Lua's order differs between processes and a prompt must not.
fn to_json(lua: &Lua, value: Value) -> Result<Json> {
    let explain = |error| {
        let cause = match error {
            mlua::Error::DeserializeError(cause) => cause,
            other => other.to_string(),
        };
        anyhow!("this can't be JSON ({cause}); use UTF-8 text, and tables that are lists or maps")
    };
    let options = DeserializeOptions::new().sort_keys(true).recursion_limit(MAX_NESTING);
    let json = lua.from_value_with(value.clone(), options).map_err(explain)?;
    refuse_mixed_tables(lua, &value).map_err(explain)?;
    Ok(json)
}

/// mlua drops a list's other keys. Its own check for them would make every empty table a list.
fn refuse_mixed_tables(lua: &Lua, value: &Value) -> mlua::Result<()> {
    let Value::Table(table) = value else { return Ok(()) };
    let indices = 1..=table.raw_len() as i64;
    let is_list = !indices.is_empty() || table.metatable() == Some(lua.array_metatable());
    table.for_each(|key: Value, value: Value| {
        let is_index = key.as_integer().is_some_and(|key| indices.contains(&key));
        if is_list && !is_index {
            let cause = format!("a list has the key {:.50}", key.to_string()?);
            return Err(mlua::Error::DeserializeError(cause));
        }
        refuse_mixed_tables(lua, &value)
    })
}

/// Lua gets the inner error as `nil, message`.
fn encode(lua: &Lua, value: Value) -> mlua::Result<Result<String, String>> {
    Ok(match to_json(lua, value) {
        Ok(json) => Ok(json.to_string()),
        Err(error) => Err(error.to_string()),
    })
}

/// Lua gets the inner error as `nil, message`.
fn decode(lua: &Lua, text: LuaString) -> mlua::Result<Result<Value, String>> {
    Ok(match serde_json::from_slice::<Json>(&text.as_bytes()) {
        Ok(json) => Ok(lua.to_value(&json)?),
        Err(error) => Err(format!("this is not JSON: {error}")),
    })
}

/// Replaces invalid UTF-8, since `string.sub` can cut a character in two.
fn valid_utf8(_: &Lua, text: LuaString) -> mlua::Result<String> {
    Ok(text.to_string_lossy())
}

fn log(_: &Lua, text: LuaString) -> mlua::Result<()> {
    let line = format!("{:.MAX_LOG_LINE_CHARS$}", text.to_string_lossy());
    send_reply(&Reply::Log(line)).into_lua_err()
}

fn is_name(_: &Lua, name: LuaString) -> mlua::Result<bool> {
    Ok(selection::is_name(&name.to_string_lossy()))
}

fn schema_problem(lua: &Lua, schema: Value) -> mlua::Result<Option<String>> {
    Ok(match to_json(lua, schema) {
        Ok(schema) => jsonschema::validator_for(&schema).err().map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    })
}

fn argument_problems(
    lua: &Lua,
    (schema, arguments): (Value, Value),
) -> mlua::Result<Option<String>> {
    Ok(match check_arguments(lua, schema, arguments) {
        Ok(problems) => problems,
        Err(error) => Some(format!("{error:#}")),
    })
}

fn check_arguments(lua: &Lua, schema: Value, arguments: Value) -> Result<Option<String>> {
    let schema = to_json(lua, schema)?;
    let arguments = to_json(lua, arguments)?;
    // Describing the problems takes a further process, which arguments that fit don't need.
    if jsonschema::validator_for(&schema).is_ok_and(|validator| validator.is_valid(&arguments)) {
        return Ok(None);
    }
    schema::problems(&schema, &arguments)
}
