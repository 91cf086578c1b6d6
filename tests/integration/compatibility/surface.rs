//! Every name that a program can rely on, one a line.

use std::collections::BTreeSet;

use crate::support::*;

pub fn of(daemon: &Daemon) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let protocol = daemon.call("rpc.discover", json!({}));
    for method in protocol["methods"].list() {
        let line = format!("method {}", method["name"].text());
        let params = method["params"].list().iter();
        names.extend(params.map(|param| format!("{line} {}", param["name"].text())));
        names.insert(line);
    }
    for (name, schema) in protocol["components"]["schemas"].as_object().unwrap() {
        let mut all = members(schema);
        for variant in schema["oneOf"].as_array().into_iter().flatten() {
            all.extend(members(protocol.pointer(&variant["$ref"].text()[1..]).unwrap()));
        }
        names.extend(all.iter().map(|member| format!("type {name} {member}")));
    }
    for (words, flags) in subcommands(daemon) {
        let line = [&["cxagent".to_owned()], &words[..]].concat().join(" ");
        names.extend(flags.iter().map(|flag| format!("{line} {flag}")));
        names.insert(line);
    }
    let commands = daemon.call("command/list", json!({}));
    names.extend(commands["commands"].list().iter().map(|it| format!("/{}", it["name"].text())));
    let tools = daemon.session().call("tool/list", json!({}));
    names.extend(tools["tools"].list().iter().map(|it| format!("tool {}", it["name"].text())));
    names
}

/// The fields of a schema, and the words that it allows.
fn members(schema: &Value) -> Vec<String> {
    let list = |key| schema[key].as_array().into_iter().flatten();
    let fields = schema["properties"].as_object().into_iter().flatten();
    let parts = fields.clone().map(|(_, field)| field).chain(list("oneOf")).chain(list("anyOf"));
    let words = list("enum").chain(schema.get("const")).map(Value::to_string);
    fields.map(|(name, _)| name.clone()).chain(words).chain(parts.flat_map(members)).collect()
}
