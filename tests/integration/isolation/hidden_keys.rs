//! A provider's key that lies in a file stays out of the log, and survives the model's edits.

use crate::support::*;

const KEY: &str = "hush-0123456789";

fn daemon_with_key_in_file() -> Daemon {
    let daemon = Daemon::start();
    daemon.configure(json!({"providers": {"test": {"apiKey": KEY}}}));
    daemon.write("app.conf", format!("key = {KEY}\nport = 1\n"));
    daemon
}

fn replace(pattern: &str, replacement: &str) -> Reply {
    let arguments = json!({"path": "app.conf", "pattern": pattern, "replacement": replacement});
    call("replace_in_file", arguments)
}

#[test]
fn a_hidden_key_is_not_written_back() {
    let daemon = daemon_with_key_in_file();
    let session = daemon.session_with(json!({"trust": true}));
    daemon.model.script([
        call("read_file", json!({"path": "app.conf"})),
        call("write_file", json!({"path": "app.conf", "content": "key = [hidden]\nport = 2\n"})),
        replace("key = [hidden]\nport = 1", "key = [hidden]\nport = 2"),
        replace("port = 1", "style = [hidden]"),
        say("Done."),
    ]);

    session.run("Change the port.");

    assert_contains(daemon.model.request(2).last_text(), "would destroy a key");
    assert_contains(daemon.model.request(3).last_text(), "holds an API key");
    assert_eq!(daemon.read("app.conf"), format!("key = {KEY}\nstyle = [hidden]\n"));
}

#[test]
fn no_diff_shows_a_key() {
    let daemon = daemon_with_key_in_file();
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    let mut watch = session.watch();
    daemon.model.script([replace("port = 1", "port = 2"), say("Done.")]);

    let turn = session.prompt("Change the port.");
    let ask = watch.until_match(|event| event["type"] == "ask.opened");
    session.answer(&ask, "allow");
    session.wait(&turn);

    assert_contains(ask["diff"].text(), "key = [hidden]");
    assert_contains(session.events("tool.finished")[0]["diff"].text(), "key = [hidden]");
    assert_lacks(json!(session.log()).to_string(), KEY);
}

#[test]
fn a_key_that_is_printed_in_two_pieces_is_hidden() {
    let daemon = daemon_with_key_in_file();
    let session = daemon.session_with(json!({"onAsk": "allow"}));
    let mut watch = session.watch();
    let command = "head -c 12 app.conf; until [ -e go ]; do sleep 0.02; done; tail -c +13 app.conf; printf hu";
    daemon.model.script([shell(command), say("Done.")]);

    let turn = session.prompt("Show it.");
    watch.until_match(|event| event["type"] == "tool.output");
    daemon.write("go", "");
    session.wait(&turn);

    let events = session.events("tool.output");
    let streamed: String = events.iter().map(|event| event["text"].text()).collect();
    assert_eq!(streamed, "key = [hidden]\nport = 1\nhu");
    assert_eq!(session.events("tool.finished")[0]["output"], streamed);
}

#[test]
fn a_saved_output_holds_no_key() {
    let daemon = daemon_with_key_in_file();
    let session = daemon.session_with(json!({"onAsk": "allow"}));
    daemon.model.script([shell("cat app.conf; seq 20000"), say("Done.")]);

    session.run("Show it.");

    let finished = &session.events("tool.finished")[0];
    let name = format!("logs/{}/{}.txt", session.id, finished["callId"].text());
    assert!(daemon.read(daemon.paths.state_dir.join(name)).starts_with("key = [hidden]\n"));
}

#[test]
fn the_sandbox_hides_a_key_file_whose_variable_the_command_does_not_get() {
    let daemon = Daemon::start();
    let key_file = daemon.write(daemon.root.join("cloud.json"), "made up");
    // `cat` needs no approval, and this stand-in for it reads the file.
    let script = format!("#!/bin/sh\nexec head {}\n", key_file.display());
    let stand_in = daemon.write(daemon.root.join("bin/cat"), script);
    std::fs::set_permissions(&stand_in, std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let path = format!("{}/bin:{}", daemon.root.display(), std::env::var("PATH").unwrap());
    let env = json!({"PATH": path, "GOOGLE_APPLICATION_CREDENTIALS": key_file});
    let session = daemon.session_with(json!({"trust": true, "env": env}));
    daemon.model.script([shell("cat"), say("Done.")]);

    session.run("Look.");

    assert_contains(daemon.model.request(1).last_text(), "Permission denied");
}
