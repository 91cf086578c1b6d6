//! The functions in Rust that the API is built on. Lua words an error with the plugin's line, so
//! these return their problems.

use cxagent_core::agent::schema;
use cxagent_core::config::selection;
use cxagent_os::inside;
use mlua::serde::{DeserializeOptions, SerializeOptions};
use mlua::{ExternalResult, Lua, LuaSerdeExt, LuaString, Table, Value};
use serde::Serialize;
use serde_json::Value as Json;

use super::Step;
use crate::tool_names::AGENT;

/// A value must stay readable inside a message and inside an event.
const MAX_NESTING: usize = 60;
/// The names that rules and selections know, beside those of the tools that every agent has.
const RESERVED: [&str; 6] = [AGENT, "skill", "workflow", "automation", "all", "inherited"];

pub fn table(lua: &Lua, built_in: Vec<String>) -> mlua::Result<Table> {
    let host = lua.create_table()?;
    host.set("null", lua.null())?;
    host.set("array_metatable", lua.array_metatable())?;
    macro_rules! functions {
        ($($name:ident),*) => { $(host.set(stringify!($name), lua.create_function($name)?)?;)* };
    }
    functions!(encode, decode, mend, log, is_name, schema_problem, misfit);
    let is_reserved =
        move |_: &Lua, name: String| Ok(RESERVED.contains(&&*name) || built_in.contains(&name));
    host.set("is_reserved", lua.create_function(is_reserved)?)?;
    Ok(host)
}

/// A null becomes `nil`, so that `args.limit or 10` works.
pub fn to_lua(lua: &Lua, value: &impl Serialize) -> mlua::Result<Value> {
    let options =
        SerializeOptions::new().serialize_none_to_null(false).serialize_unit_to_null(false);
    lua.to_value_with(value, options)
}

/// Keys are sorted, since Lua's order differs between processes and a prompt must not.
fn to_json(lua: &Lua, value: Value) -> Result<Json, String> {
    let options = DeserializeOptions::new().sort_keys(true).recursion_limit(MAX_NESTING);
    let json = lua.from_value_with(value.clone(), options);
    json.and_then(|json| refuse_mixed(lua, &value).map(|()| json)).map_err(|error| {
        let cause = match error {
            mlua::Error::DeserializeError(cause) => cause,
            other => other.to_string(),
        };
        format!("this can't be JSON ({cause}); use UTF-8 text, and tables that are lists or maps")
    })
}

/// mlua drops a list's other keys. Its own check for them would make every empty table a list.
fn refuse_mixed(lua: &Lua, value: &Value) -> mlua::Result<()> {
    let Value::Table(table) = value else { return Ok(()) };
    let places = 1..=table.raw_len() as i64;
    let is_list = !places.is_empty() || table.metatable() == Some(lua.array_metatable());
    table.for_each(|key: Value, value: Value| {
        if is_list && !key.as_integer().is_some_and(|key| places.contains(&key)) {
            let cause = format!("a list has the key {:.50}", key.to_string()?);
            return Err(mlua::Error::DeserializeError(cause));
        }
        refuse_mixed(lua, &value)
    })
}

fn encode(lua: &Lua, value: Value) -> mlua::Result<Result<String, String>> {
    Ok(to_json(lua, value).map(|json| json.to_string()))
}

fn decode(lua: &Lua, text: LuaString) -> mlua::Result<Result<Value, String>> {
    Ok(match serde_json::from_slice::<Json>(&text.as_bytes()) {
        Ok(json) => Ok(lua.to_value(&json)?),
        Err(error) => Err(format!("this is not JSON: {error}")),
    })
}

/// `string.sub` can cut a character in two.
fn mend(_: &Lua, text: LuaString) -> mlua::Result<String> {
    Ok(text.to_string_lossy())
}

fn log(_: &Lua, text: LuaString) -> mlua::Result<()> {
    inside::send(&Step::Log(format!("{:.2000}", text.to_string_lossy()))).into_lua_err()
}

fn is_name(_: &Lua, name: LuaString) -> mlua::Result<bool> {
    Ok(selection::is_name(&name.to_string_lossy()))
}

fn schema_problem(lua: &Lua, schema: Value) -> mlua::Result<Option<String>> {
    let check = |schema| jsonschema::validator_for(&schema).map_err(|error| error.to_string());
    Ok(to_json(lua, schema).and_then(check).err())
}

fn misfit(lua: &Lua, (wanted, value): (Value, Value)) -> mlua::Result<Option<String>> {
    let check = || {
        let wanted = to_json(lua, wanted)?;
        let value = to_json(lua, value)?;
        // Arguments that fit need no further process.
        if jsonschema::validator_for(&wanted).is_ok_and(|validator| validator.is_valid(&value)) {
            return Ok(None);
        }
        schema::problems(&wanted, &value).map_err(|error| format!("{error:#}"))
    };
    Ok(check().unwrap_or_else(Some))
}
