//! The work that is recorded. Recordings depend on it, so what is here stays, and more is added.

use super::transcript::Transcript;
use crate::support::*;

const NOTES: &str = "notes.txt";
const AUTOMATION: &str = r#"let meta = #{ name: "count", description: "Counts", triggers: ["idle"] };
state.turns = (state.turns ?? 0) + 1;"#;
const WORKFLOW: &str = r#"let meta = #{ name: "look", description: "Looks" };
phase("Look");
complete(agent("Look around.").output);"#;

/// A daemon that is not started yet, with a model that does what each prompt says.
pub fn daemon() -> Daemon {
    let daemon = Daemon::prepare();
    daemon.configure(json!({
        "experimental": {"workflows": true, "automations": true, "luaPlugins": true},
        "sessions": {"retentionDays": 36500},
    }));
    daemon.write(NOTES, "one\n");
    daemon.write(".cxagent/automations/count.rhai", AUTOMATION);
    daemon.write(".cxagent/workflows/look.rhai", WORKFLOW);
    daemon.model.expect_rebuilds(100);
    daemon.model.respond(|request| match request.last_text().lines().last().unwrap_or_default() {
        "Edit." => think("It has one line.")
            .call("read_file", json!({"path": NOTES}))
            .call("write_file", json!({"path": NOTES, "content": "two\n"}))
            .call("todowrite", json!({"todos": [{"text": "Edit", "status": "completed"}]})),
        "Run." => shell("touch made"),
        "Delegate." => call("agent", json!({"description": "Look", "prompt": "Look around."})),
        "Hang." => Reply::chat().say("Half of an ans").hang(),
        _ => say("Done, ☕."),
    });
    daemon
}

/// The files as [`use_the_daemon`] leaves them.
pub fn leave_files(daemon: &Daemon) {
    daemon.write(NOTES, "two\n");
}

pub fn use_the_daemon(calls: &mut Transcript) {
    let cwd = &calls.daemon.workspace;
    calls.call("initialize", json!({"protocolVersion": 1}));
    calls.call("folder/trust", json!({"path": cwd, "trusted": true}));
    calls.call("rule/add", json!({"path": cwd, "effect": "deny", "rule": "read_file(.env)"}));
    let create = |calls: &mut Transcript, name| {
        calls.call("session/create", json!({"cwd": cwd, "name": name, "sandbox": {"mode": "off"}}))
    };
    let run = |calls: &mut Transcript, name, text| {
        calls.call("session/prompt", json!({"sessionId": name, "text": text}));
        calls.call("session/wait", json!({"sessionId": name}));
    };

    create(calls, "edits");
    run(calls, "edits", "Edit.");
    calls.call("session/subscribe", json!({"sessionId": "edits"}));
    calls.call("session/rewind", json!({"sessionId": "edits", "dryRun": true}));
    calls.call("session/fork", json!({"sessionId": "edits", "name": "fork"}));
    run(calls, "fork", "Delegate.");
    calls.call("session/command", json!({"sessionId": "fork", "line": "/compress"}));
    calls.call("session/wait", json!({"sessionId": "fork"}));
    calls.call("session/close", json!({"sessionId": "fork"}));

    create(calls, "asks");
    calls.call("session/prompt", json!({"sessionId": "asks", "text": "Run."}));
    let events = calls.call("session/subscribe", json!({"sessionId": "asks"}));
    let ask = &events.list().last().unwrap()["askId"];
    let answer = json!({"sessionId": "asks", "askId": ask, "decision": "always"});
    calls.call("ask/list", json!({}));
    calls.call("session/answer", answer.clone());
    calls.call("session/wait", json!({"sessionId": "asks"}));
    calls.call("session/answer", answer);

    create(calls, "scripts");
    for (kind, name) in [("automation", "count"), ("workflow", "look")] {
        let mut script = json!({"kind": kind, "cwd": cwd, "name": name});
        script["digest"] = calls.call("script/get", script.clone())["digest"].clone();
        calls.call("script/approve", script);
    }
    calls
        .call("workflow/start", json!({"sessionId": "scripts", "name": "look", "handOver": false}));
    calls.call("workflow/wait", json!({"sessionId": "scripts"}));
    calls.call("automation/arm", json!({"sessionId": "scripts", "name": "count"}));
    run(calls, "scripts", "Hello.");
    until_counted(calls.daemon, 1);

    calls.call("session/get", json!({"sessionId": "unknown"}));
    calls.call("session/get", json!({"misspelt": true}));
    calls.call("session/list", json!({}));
    calls.call("agent/list", json!({}));
    calls.call("tool/list", json!({"sessionId": "edits"}));

    create(calls, "interrupted");
    calls.call("session/prompt", json!({"sessionId": "interrupted", "text": "Hang."}));
    calls
        .daemon
        .connect()
        .subscribe("session/subscribe", json!({"sessionId": "interrupted"}))
        .until("assistant.delta");
}

pub fn read_what_is_stored(calls: &mut Transcript) {
    let cwd = &calls.daemon.workspace;
    for name in ["edits", "fork", "asks", "scripts", "interrupted"] {
        calls.call("session/get", json!({"sessionId": name}));
        let page = calls.call("session/events", json!({"sessionId": name}));
        let started = page["events"].list().iter().filter(|event| event["type"] == "tool.started");
        for child in started.filter_map(|event| event.get("childId")) {
            calls.call("session/events", json!({"sessionId": child}));
        }
    }
    for method in ["workflow/get", "automation/list", "automation/history"] {
        calls.call(method, json!({"sessionId": "scripts"}));
    }
    calls.call("script/list", json!({"kind": "automation", "cwd": cwd}));
    calls.call("folder/get", json!({"path": cwd}));
    calls.call("rule/list", json!({"path": cwd}));
    calls.call("stats/get", json!({"days": 0}));
}

/// What no event shows is there too: the model's context, and the files' old content.
pub fn work_on(daemon: &Daemon) {
    let session = |name: &str| Session { daemon, id: name.into() };
    for name in ["fork", "asks", "scripts", "interrupted", "edits"] {
        assert_eq!(session(name).run("Go on.")["outcome"], "completed");
    }
    assert_contains(daemon.model.last_request().body.to_string(), "write_file");
    until_counted(daemon, 2);

    let first_turn = &session("edits").events("turn.started")[0]["turnId"];
    let edited = daemon.read(NOTES);
    let changes = session("edits").call("session/changes", json!({}));
    assert_contains(changes["files"][0]["diff"].text(), "\n-one\n");
    session("edits").call("session/rewind", json!({"turnId": first_turn}));
    assert_eq!(daemon.read(NOTES), "one\n");
    session("edits").call("session/redo", json!({}));
    assert_eq!(daemon.read(NOTES), edited);
}

fn until_counted(daemon: &Daemon, turns: u64) {
    let armed = || daemon.call("automation/list", json!({"sessionId": "scripts"}));
    eventually("the automation counts", || armed()["automations"][0]["state"]["turns"] == turns);
}
