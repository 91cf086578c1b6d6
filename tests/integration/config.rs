//! `config.json` under a running daemon.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::*;

fn notices(session: &Session) -> String {
    session.events("notice").iter().map(|notice| notice["text"].text()).collect()
}

#[test]
fn a_misspelt_key_is_a_warning_that_reaches_the_session_once() {
    let daemon =
        Daemon::start_with(json!({"providers": {"test": {"contextWindwo": 1}}, "mcp_list": {}}));
    daemon.model.respond(|_| say("Hello."));
    let session = daemon.session();

    assert_eq!([&session.run("Hi.")["text"], &session.run("Hi.")["text"]], ["Hello."; 2]);

    for hint in ["did you mean providers.test.contextWindow?", "did you mean mcp?"] {
        assert_eq!(notices(&session).matches(hint).count(), 1, "{}", notices(&session));
        assert_contains(daemon.call("daemon/status", json!({}))["warnings"].to_string(), hint);
    }
}

#[test]
fn an_edit_applies_from_the_next_turn() {
    let (daemon, gate) = (Daemon::start(), Gate::default());
    daemon.write("a.txt", "alpha\n");
    let read = call("read_file", json!({"path": "a.txt"})).after(&gate);
    daemon.model.script([read, say("One."), say("Two.")]);
    let session = daemon.session();
    let turn = session.prompt("Read it.");
    daemon.model.request(0);

    daemon.configure(json!({"providers": {"test": {"extraBody": {"seed": 7}}}}));
    daemon.call("config/get", json!({}));
    gate.open();
    session.wait(&turn);
    session.run("More.");

    let seeds: Value =
        daemon.model.requests().iter().map(|sent| sent.body["seed"].clone()).collect();
    assert_eq!(seeds, json!([null, null, 7]));
}

#[test]
fn a_bad_edit_is_reported_and_the_last_good_config_stays() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Hello."));
    let session = daemon.session();

    fs::write(daemon.paths.config_file(), "{\n  \"providers\": {\n  oops\n").unwrap();

    assert_eq!(session.run("Hi.")["text"], "Hello.");
    assert_contains(notices(&session), "the last good config stays in force");
    assert_contains(daemon.call("config/get", json!({}))["errors"][0].text(), "line ");
    daemon.configure(json!({}));
    assert_eq!(daemon.call("config/get", json!({}))["errors"], json!([]));
}

#[test]
fn a_daemon_starts_on_a_broken_config_and_works_once_that_is_mended() {
    let daemon = Daemon::start_with(
        json!({"providers": {"test": {"kind": "olama", "contextWindow": "big"}}}),
    );

    let said = daemon.cxagent(&["run", "Hi."]).exits(2).stderr;

    for part in ["config.json", "providers.test.kind", "\"ollama\"", "providers.test.contextWindow"]
    {
        assert_contains(&said, part);
    }
    daemon.configure(json!({"providers": {"test": daemon.model.provider()}}));
    daemon.model.script([say("Hello.")]);
    assert_eq!(daemon.cxagent(&["run", "Hi."]).exits(0).stdout.trim(), "Hello.");
}

#[test]
fn an_unreadable_file_of_rules_stops_tools_and_is_named() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "alpha\n");
    let session = daemon.session();
    fs::write(daemon.paths.state_dir.join("folders.json"), "{\"version\": 1, \"fold").unwrap();
    daemon.model.respond(|request| match request.texts("tool").len() {
        0 => call("read_file", json!({"path": "a.txt"})),
        _ => say("Done."),
    });

    session.run("Read it.");

    let log = json!(session.log()).to_string();
    assert_contains(&log, "folders.json");
    assert_lacks(&log, "alpha");
}

#[test]
fn commands_do_not_get_the_variable_of_a_key() {
    let daemon = Daemon::prepare().with_env("KEY", "hush").with_env("OTHER", "plain");
    daemon.configure(json!({"providers": {"test": {"apiKey": "${KEY}"}}}));
    daemon.launch();
    daemon.model.script([shell("echo \"[$KEY] [$OTHER]\""), say("Done.")]);

    daemon.session().run("Show them.");

    assert_contains(daemon.model.last_request().last_text(), "[] [plain]");
}

#[test]
fn each_request_is_dumped_as_it_was_sent_but_only_when_asked_for() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Hello."));
    let session = daemon.session();
    session.run("Not dumped.");

    daemon.configure(json!({"debug": {"dumpRequests": true}}));
    session.run("Dumped.");

    let folder = daemon.paths.state_dir.join("logs").join(&session.id);
    let read = |path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let dumps: Vec<Value> =
        fs::read_dir(folder).unwrap().map(|dump| read(dump.unwrap().path())).collect();
    assert_eq!(dumps, [daemon.model.last_request().body]);
}

#[test]
fn every_start_makes_the_files_private() {
    let daemon = Daemon::start();
    daemon.stop();
    let paths = &daemon.paths;
    let (config, database) = (paths.config_file(), paths.state_dir.join("cxagent.db"));
    let all = [&paths.config_dir, &paths.state_dir, &config, &database];
    for path in all {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    daemon.launch();

    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(all.map(|path| mode(path)), [0o700, 0o700, 0o600, 0o600]);
}

#[test]
fn a_removed_instance_does_not_give_way_to_one_that_starts_alike() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let providers = json!({"test": null, "test-hosted": daemon.model.provider()});
    daemon.configure(json!({"providers": providers, "defaultProvider": "test-hosted"}));

    let refusal = session.refused("session/prompt", json!({"text": "Keep this local."}));

    assert_contains(refusal.message, "no provider named \"test\"");
    assert_eq!(daemon.session_with(json!({"provider": "test"})).get()["provider"], "test-hosted");
}
