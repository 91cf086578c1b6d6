//! Forks: what they take over, and what stays their source's.

use super::*;

#[track_caller]
fn fork<'a>(source: &Session<'a>, params: Value) -> Session<'a> {
    source.daemon.model.expect_rebuilds(2);
    Session { daemon: source.daemon, id: source.call("session/fork", params)["id"].text().into() }
}

#[test]
fn a_fork_has_the_past_up_to_a_turn_and_the_settings_of_now() {
    let daemon = Daemon::start();
    let source = daemon.session_with(json!({"name": "source"}));
    let first = chat(&source, "one");
    chat(&source, "two");
    source.call("session/configure", json!({"deny": ["run_shell"]}));
    source.call("session/close", json!({}));

    let (early, whole) =
        (fork(&source, json!({"turnId": first, "name": "early"})), fork(&source, json!({})));
    daemon.restart();

    let described = json!({"name": "early", "title": "one", "status": "idle", "parentId": null,
        "deny": ["run_shell"], "usage": {"inputTokens": 0}, "cwd": daemon.workspace});
    assert_has(&early.get(), described);
    assert_has(&whole.get(), json!({"name": null, "status": "idle"}));
    let (copied, original) = (early.events("user.message"), source.events("user.message"));
    assert_eq!(each(&copied, "time"), each(&original[..1], "time"));
    assert_eq!(heard(&early), ["one", "next"]);
    assert_eq!(heard(&whole), ["one", "two", "next"]);
    assert_eq!(heard(&source), ["one", "two", "next"]);
    assert_settled(&early.log());
}

#[test]
fn running_and_waiting_turns_stay_with_the_source() {
    let daemon = Daemon::start();
    let source = daemon.session();
    let gate = Gate::default();
    source.start_held("one", &gate);
    daemon.model.script([say("So far").hang()]);
    let (running, _waiting) = (source.prompt("two"), source.prompt("three"));
    gate.open();
    daemon.model.request(1);

    let copy = fork(&source, json!({}));

    assert_has(&copy.get(), json!({"status": "idle", "queue": []}));
    assert_eq!(copy.events("turn.ended").len(), 1);
    assert_settled(&copy.log());
    assert_eq!(heard(&copy), ["one", "next"]);
    assert_eq!(source.refused("session/fork", json!({"turnId": running})).code, TURN_RUNNING);
    assert_eq!(source.get()["turnId"], running);
}

#[test]
fn a_fork_outlives_its_source_with_images_and_environment() {
    let daemon = Daemon::start();
    let source = daemon.session_with(json!({"trust": true, "onAsk": "allow", "env": {"A": "2"}}));
    daemon.write("dot.gif", b"GIF89a\x01\0\x01\0\0\0\0;");
    daemon.write("two.gif", b"GIF89a\x02\0\x01\0\0\0\0;");
    daemon.model.script([call("read_file", json!({"path": "dot.gif"})), say("Dots.")]);
    source.run_with("Look.", json!({"attachments": [{"type": "file", "path": "two.gif"}]}));

    let copy = fork(&source, json!({}));
    source.call("session/delete", json!({}));

    daemon.model.script([shell("echo $A"), say("Done.")]);
    copy.run("Print it.");
    let request = daemon.model.last_request();
    assert_eq!(request.last_text(), "2\n");
    assert_eq!(request.body.to_string().matches("data:image/gif;base64,").count(), 2);
}

#[test]
fn a_fork_undoes_only_its_own_edits() {
    let daemon = Daemon::start();
    let source = daemon.session();
    let first = write(&source, &[("theirs", "1")]);
    chat(&source, "mistake");
    rewind(&source, json!({}));
    let copy = fork(&source, json!({}));
    assert_eq!(heard(&copy), ["Write.", "next"]);
    write(&copy, &[("ours", "2")]);

    let rewound = rewind(&copy, json!({"turnId": first}));

    assert_eq!(rewound["restored"], paths(&daemon, &["ours"]));
    assert_eq!(heard(&copy), ["next"]);
    assert_eq!(rewind(&source, json!({}))["restored"], paths(&daemon, &["theirs"]));
}

#[test]
fn the_commands_name_the_fork_and_a_refusal_makes_none() {
    let daemon = Daemon::start();
    let source = daemon.session();

    let made = source.command("/fork other way")["data"]["sessionId"].clone();
    let printed = daemon.cxagent(&["fork", "other way", "--name", "third"]).exits(0).stdout;

    let id_of = |name| daemon.call("session/get", json!({"sessionId": name}))["id"].clone();
    assert_eq!((id_of("other way"), id_of("third")), (made, json!(printed.trim_end())));
    assert_eq!(source.refused("session/fork", json!({"name": "third"})).code, NAME_TAKEN);
    assert_eq!(source.refused("session/fork", json!({"turnId": "absent"})).code, NOT_FOUND);
    daemon.cxagent(&["fork", "nobody"]).exits(2);
    assert_eq!(daemon.call("session/list", json!({}))["sessions"].list().len(), 3);
}
