//! What was stored when both databases got format 2, with the files that came in at that time.
//!
//! Like a release's folder, `formats/2` never changes.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use sha2::{Digest, Sha256};

use super::state::{self, ROOT};
use super::transcript::Transcript;
use crate::support::*;

const FOLDER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/compatibility/formats/2");
const SESSIONS: [&str; 5] = ["commands", "streamed", "client", "queued", "merged"];
const SETTINGS: &str = ".cxagent/config.json";
const ALLOWED: [&str; 2] = ["run_shell(sed *)", "run_shell(touch *)"];
const GUARD: &str = r#"cxagent.on("tool_before", function(event)
  if event.access == "write" then return "Guarded." end
end)"#;

#[test]
fn what_format_2_stored_opens_whole_and_can_be_worked_on() {
    let daemon = daemon();
    let copy = Path::new(FOLDER).join("state");
    state::restore(&copy, &daemon);
    for (name, place) in files_named_by_digest(&daemon) {
        let text = fs::read_to_string(copy.join(name)).unwrap();
        daemon.write(place, text.replace(ROOT, daemon.root.to_str().unwrap()));
    }
    leave_files(&daemon);
    daemon.launch();

    Transcript::replay_exactly(&daemon, &Path::new(FOLDER).join("stored.jsonl"));

    let session = |name: &str| Session { daemon: &daemon, id: name.into() };
    let commands = session("commands");
    let first_turn = &commands.events("turn.started")[0]["turnId"];
    commands.call("session/rewind", json!({"turnId": first_turn}));
    assert_eq!(daemon.read("notes.txt"), "one\n");
    assert!(!daemon.exists("made"));
    // The project's approved rules let the command run, and the restrictions outlast their files.
    assert_has(&commands.run("Rewrite."), json!({"outcome": "completed", "denials": []}));
    assert_eq!(daemon.read("notes.txt"), "two\n");
    commands.run("Trespass.");
    assert_contains(daemon.model.last_request().all_text(), "The deny rule read_file(private)");
    assert_contains(daemon.model.last_request().all_text(), "Guarded.");

    session("queued").call("session/continue", json!({}));
    for name in SESSIONS {
        assert_eq!(session(name).run("Go on.")["outcome"], "completed", "{name}");
    }
    assert_eq!(session("queued").events("user.message")[1]["text"], "Later.");
}

#[test]
#[ignore = "it writes the files that later versions are held to"]
fn record_format_2() {
    fs::create_dir_all(Path::new(FOLDER).parent().unwrap()).unwrap();
    fs::create_dir(FOLDER).expect("a format is never recorded again");
    let daemon = daemon().with_env("PATH", "/usr/bin:/bin").started();

    approve_the_project(&daemon);
    use_the_daemon(&daemon);
    daemon.stop();
    // The test has neither the repository nor the plugin.
    for folder in [".git", ".cxagent/plugins"] {
        fs::remove_dir_all(daemon.workspace.join(folder)).unwrap();
    }
    leave_files(&daemon);
    daemon.launch();
    Transcript::record(&daemon, &Path::new(FOLDER).join("stored.jsonl"), read_what_is_stored);
    daemon.stop();

    let copy = Path::new(FOLDER).join("state");
    state::save(&daemon, &copy);
    for (name, place) in files_named_by_digest(&daemon) {
        let text = daemon.read(place).replace(daemon.root.to_str().unwrap(), ROOT);
        fs::write(copy.join(name), text).unwrap();
    }
}

/// A daemon that is not started yet, with a model that does what each prompt says.
fn daemon() -> Daemon {
    let daemon = Daemon::prepare();
    daemon.configure(json!({
        "providers": {"test": {"pricing": {"input": 1, "output": 2, "currency": "EUR"}}},
        "experimental": {"luaPlugins": true},
    }));
    daemon.model.expect_rebuilds(100);
    daemon.model.respond(|request| {
        let says = |word| request.last_text().lines().any(|line| line == word);
        if says("Rewrite.") {
            shell("sed -i s/one/two/ notes.txt && touch made")
        } else if says("Trespass.") {
            call("read_file", json!({"path": "private"}))
                .call("write_file", json!({"path": "new", "content": ""}))
        } else if says("Hang.") {
            Reply::chat().say("Half of an ans").hang()
        } else {
            say("Done, ☕.")
        }
    });
    daemon
}

/// Each file's name in the recording, and its place in this state directory.
fn files_named_by_digest(daemon: &Daemon) -> [(&'static str, PathBuf); 2] {
    let digest = |folder: &Path| Sha256::digest(folder.to_str().unwrap());
    let project = format!("projects/{:x}.json", digest(&daemon.workspace));
    let plugins = daemon.workspace.join(".cxagent/plugins");
    let guard = format!("guards/{:.32x}/guard.json", digest(&plugins));
    let state = &daemon.paths.state_dir;
    [("project.json", state.join(project)), ("guard.json", state.join(guard))]
}

fn approve_the_project(daemon: &Daemon) {
    let cwd = &daemon.workspace;
    let rules = json!({"allow": ALLOWED, "deny": ["read_file(private)"]});
    daemon.write(SETTINGS, json!({"permissions": rules}).to_string());
    daemon.write(".cxagent/plugins/guard/init.lua", GUARD);
    daemon.write("notes.txt", "one\n");
    let commit = "git config --global user.name A; git config --global user.email a@example.com
        git init -qb main; git add .; git commit -qm first";
    Program::spawn(daemon.command("sh").args(["-ec", commit])).finish().exits(0);

    daemon.call("folder/trust", json!({"path": cwd, "trusted": true}));
    let digest = &daemon.call("project/get", json!({"cwd": cwd}))["digest"];
    daemon.call("project/approve", json!({"cwd": cwd, "digest": digest}));
    let mut script = json!({"kind": "plugin", "cwd": cwd, "name": "guard"});
    script["digest"] = daemon.call("script/get", script.clone())["digest"].clone();
    daemon.call("script/approve", script);
}

fn use_the_daemon(daemon: &Daemon) {
    let session = |name: &str, params| {
        let usual = json!({"name": name, "onAsk": "deny", "sandbox": {"mode": "off"}});
        daemon.session_with(patched(usual, params))
    };

    let commands = session("commands", json!({"labels": {"team": "a"}, "title": "Commands"}));
    commands.run_with("Rewrite.", json!({"until": {"command": "true"}, "budget": {"cost": 9}}));
    commands.call("session/rewind", json!({}));
    commands.call("session/redo", json!({}));

    let merged = session("merged", json!({"worktree": true}));
    daemon.write("../workspace.worktrees/merged/work.txt", "work\n");
    assert_eq!(merged.call("session/merge", json!({"remove": true}))["outcome"], "merged");

    // The mock streams word by word, which gives runs of deltas to pack.
    session("streamed", json!({"provider": "mock"})).run("Hello.");
    let database = Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    let has_pack = "SELECT EXISTS (SELECT 1 FROM events WHERE earlier IS NOT NULL)";
    eventually("a run is packed", || database.query_row(has_pack, [], |row| row.get(0)).unwrap());

    let client = session("client", json!({"instructions": "Be brief.", "work": "plan"}));
    let tool = json!({"name": "ticket", "description": "Reads", "inputSchema": {"type": "object"}});
    let mut owner = daemon.connect();
    owner.call("session/provide", client.params(json!({"tools": [tool]})));
    client.run("Hello.");

    let queued = session("queued", json!({}));
    queued.prompt("Hang.");
    queued.watch().until("assistant.delta");
    queued.prompt("Later.");
}

/// The files as the sessions left them, but without the project's deny rule.
fn leave_files(daemon: &Daemon) {
    daemon.write("notes.txt", "two\n");
    daemon.write("made", "");
    daemon.write(SETTINGS, json!({"permissions": {"allow": ALLOWED}}).to_string());
}

fn read_what_is_stored(calls: &mut Transcript) {
    for name in SESSIONS {
        calls.call("session/get", json!({"sessionId": name}));
        calls.call("session/events", json!({"sessionId": name}));
    }
    calls.call("session/changes", json!({"sessionId": "commands"}));
    calls.call("rule/list", json!({"path": calls.daemon.workspace}));
    calls.call("stats/get", json!({"days": 0}));
}
