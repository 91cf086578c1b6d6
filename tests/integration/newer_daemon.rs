//! Clients read on when a newer daemon sends words, variants and fields that they don't know.
//!
//! The newer daemon's messages are made from the schema, so they cover every type in it. In each,
//! every enum has an unknown word and every object has an unknown field.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, LazyLock};
use std::{fs, thread};

use parking_lot::Mutex;

use crate::support::*;

const NEW_WORD: &str = "from-later";
/// The schema doesn't say which strings are times, so every string is one.
const TEXT: &str = "2026-01-01T00:00:00.000Z";

static DOCUMENT: LazyLock<Value> = LazyLock::new(cxagent_protocol::openrpc);

#[test]
fn the_types_read_every_reply_and_notification() {
    let read = read_all::samples_of_every_method();
    let methods = DOCUMENT["methods"].list().iter().map(|method| method["name"].text());
    let expected: BTreeSet<_> = methods.filter(|name| !name.ends_with("/unsubscribe")).collect();
    assert_eq!(read, expected);
}

#[test]
fn commands_show_what_they_understand_and_send_back_no_unknown_word() {
    let daemon = Daemon::prepare();
    let requests = serve_newer_daemon(&daemon);
    // A turn or a run whose outcome is unknown is no success.
    let cases: &[(&[&str], i32)] = &[
        (&["run", "--no-stdin", "Hello"], 1),
        (&["run", "--no-stdin", "--resume", "old", "Hello"], 1),
        (&["wait", "old"], 1),
        (&["log", "old", "--full"], 0),
        (&["export", "old"], 0),
        (&["sessions", "all"], 0),
        (&["fork", "old"], 0),
        (&["asks"], 0),
        (&["rules"], 0),
        (&["agents"], 0),
        (&["skills", "--dirs"], 0),
        (&["stats"], 0),
        (&["mcp"], 0),
        (&["doctor"], 0),
        (&["plugins"], 0),
        (&["workflows"], 0),
        (&["workflows", "status", "--session", "old"], 0),
        (&["automations", "history", "--session", "old"], 0),
        (&["daemon", "status"], 0),
    ];
    for (arguments, code) in cases {
        let finished = daemon.cxagent(arguments).exits(*code);
        assert!(
            finished.stdout.contains(TEXT),
            "{arguments:?} printed nothing: {}",
            finished.stderr
        );
    }
    let requests = requests.lock().join("\n");
    assert_contains(&requests, "session/prompt");
    assert_lacks(&requests, NEW_WORD);
    assert_lacks(&requests, "\"unknown\"");
}

mod read_all {
    use std::collections::BTreeSet;

    use cxagent_protocol::*;

    use super::{notifications, replies};

    macro_rules! methods {
        (
            calls { $($method:literal: $params:ident -> $reply:ty,)* }
            subscriptions {
                $($start:literal, $notify:literal, $stop:literal: $opener:ident -> $item:ty,)*
            }
        ) => {
            /// Gives the names of the methods whose samples were read.
            pub fn samples_of_every_method() -> BTreeSet<&'static str> {
                let mut read = BTreeSet::new();
                $(for sample in replies($method) {
                    serde_json::from_value::<$reply>(sample).expect($method);
                    read.insert($method);
                })*
                $(for sample in notifications($start) {
                    serde_json::from_value::<$item>(sample).expect($start);
                    read.insert($start);
                })*
                read
            }
        };
    }

    include!("../../protocol/src/method_table.rs");
}

/// Listens on the daemon's socket, and gives the lines that clients have sent.
fn serve_newer_daemon(daemon: &Daemon) -> Arc<Mutex<Vec<String>>> {
    fs::create_dir_all(daemon.paths.socket.parent().unwrap()).unwrap();
    let listener = UnixListener::bind(&daemon.paths.socket).unwrap();
    let requests = Arc::new(Mutex::new(Vec::new()));
    let received = Arc::clone(&requests);
    thread::spawn(move || {
        for stream in listener.incoming() {
            // A client that has what it needs hangs up, which may be in the midst of a write.
            let _ = serve(stream.unwrap(), &received);
        }
    });
    requests
}

fn serve(mut stream: UnixStream, requests: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let log = log();
    for line in BufReader::new(stream.try_clone()?).lines() {
        let line = line?;
        let request: Value = serde_json::from_str(&line).unwrap();
        requests.lock().push(line);
        let id = &request["id"];
        let method = request["method"].text();
        let mut result = replies(method).remove(0);
        match method {
            "session/subscribe" => result = id.clone(),
            "session/get" | "session/create" => result["head"] = log.len().into(),
            "session/list" => result["nextCursor"] = Value::Null,
            "session/events" => result["events"] = json!(log),
            _ => {}
        }
        writeln!(stream, "{}", json!({"jsonrpc": "2.0", "id": id, "result": result}))?;
        if method == "session/subscribe" {
            let after = request["params"]["after"].as_u64().unwrap();
            for (seq, event) in (after + 1..).zip(&log) {
                let mut event = event.clone();
                event["seq"] = seq.into();
                let params = json!({"subscription": id, "result": event});
                let message =
                    json!({"jsonrpc": "2.0", "method": "session/event", "params": params});
                writeln!(stream, "{message}")?;
            }
        }
    }
    Ok(())
}

/// One turn with an event of every type.
fn log() -> Vec<Value> {
    let mut events = notifications("session/subscribe");
    events.sort_by_key(|event| event["type"] == "turn.ended");
    for (seq, event) in (1..).zip(&mut events) {
        event["seq"] = json!(seq);
    }
    events
}

fn replies(method: &str) -> Vec<Value> {
    samples(&description(method)["result"]["schema"])
}

fn notifications(method: &str) -> Vec<Value> {
    samples(&description(method)["x-notification"]["schema"])
}

fn description(method: &str) -> &'static Value {
    DOCUMENT["methods"].list().iter().find(|described| described["name"] == method).unwrap()
}

/// What a newer daemon might send for a schema. Together the samples have every variant.
fn samples(schema: &Value) -> Vec<Value> {
    if let Some(reference) = schema["$ref"].as_str() {
        return samples(DOCUMENT.pointer(&reference[1..]).unwrap());
    }
    if let Some(tag) = schema.get("const") {
        return vec![tag.clone()];
    }
    if schema.get("enum").is_some() {
        return vec![json!(NEW_WORD)];
    }
    // The first of these is the value, and a second is null.
    if let Some(choices) = schema.get("anyOf") {
        return samples(&choices[0]);
    }
    // A second type is null, and a value with more can be anything.
    if schema["type"].get(2).is_some() {
        return vec![json!(TEXT)];
    }
    let json_type = schema["type"].as_str().or(schema["type"][0].as_str());
    match json_type {
        Some("string") => vec![json!(TEXT)],
        Some("integer" | "number") => vec![json!(1)],
        Some("boolean") => vec![json!(true)],
        Some("array") => vec![json!(samples(&schema["items"]))],
        Some("object") => object_samples(schema),
        _ if let Some(variants) = schema["oneOf"].as_array() => {
            let mut all: Vec<_> = variants.iter().flat_map(samples).collect();
            all.push(patched(all[0].clone(), json!({"type": NEW_WORD})));
            all
        }
        _ if let Some(parts) = schema.get("allOf") => samples(&parts[0]),
        _ => vec![json!(TEXT)],
    }
}

fn object_samples(schema: &Value) -> Vec<Value> {
    if let Some(values) = schema.get("additionalProperties")
        && values.is_object()
    {
        return samples(values).into_iter().map(|value| json!({"key": value})).collect();
    }
    let mut objects = vec![json!({"fromLater": {"word": NEW_WORD}})];
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let fields = samples(field).into_iter().map(|value| json!({name: value})).collect();
        objects = merged(objects, fields);
    }
    objects
}

/// Joins two lists of objects pair by pair. The shorter list is repeated.
fn merged(left: Vec<Value>, right: Vec<Value>) -> Vec<Value> {
    let mut objects = Vec::new();
    for index in 0..left.len().max(right.len()) {
        let mut object = left[index % left.len()].as_object().unwrap().clone();
        object.extend(right[index % right.len()].as_object().unwrap().clone());
        objects.push(object.into());
    }
    objects
}
