//! `instructions`, `title`, `reset`, and news of the config.

use super::*;

#[test]
fn instructions_follow_the_files_and_those_of_a_prompt_keep_the_system_prompt() {
    let daemon = Daemon::start();
    daemon.write("AGENTS.md", "From the file.");
    daemon.model.script([say("One."), say("Two.")]);
    let session = daemon.session_with(json!({"trust": true, "instructions": "From the client."}));

    session.run("First.");
    session.run_with("Second.", json!({"overrides": {"instructions": "In French."}}));

    let [first, second] = [0, 1].map(|index| daemon.model.request(index));
    let system = first.system();
    assert_contains(system.split_once("From the file.").unwrap().1, "From the client.");
    assert_eq!(second.system(), system);
    assert_contains(second.last_text(), "In French.");
}

#[test]
fn a_reset_gives_what_a_new_session_has_and_a_given_title_stays() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);
    let sandbox = json!({"mode": "off", "network": true});
    let settings = json!({"title": "Mine", "onAsk": "deny", "maxTurns": 3, "sandbox": sandbox});
    let session = daemon.session_with(settings);

    session.call("session/configure", json!({"reset": ["onAsk", "maxTurns", "sandbox.mode"]}));
    daemon.restart();
    session.run("Not a title.");

    let sandbox = json!({"mode": null, "network": true});
    let expected = json!({"title": "Mine", "onAsk": "wait", "maxTurns": null, "sandbox": sandbox});
    assert_has(&session.get(), expected);
    let refusal = session.refused("session/configure", json!({"reset": ["maxturns"]}));
    assert_contains(refusal.message, "`maxTurns`");
}

#[test]
fn subscribers_of_the_daemon_learn_of_a_changed_config() {
    let daemon = Daemon::start();
    let mut watch = daemon.connect().subscribe("daemon/subscribe", json!({}));

    daemon.configure(json!({"providers": {"added": daemon.model.provider()}}));
    daemon.call("config/get", json!({}));

    assert_contains(watch.until("config")["config"]["providers"].to_string(), "added");
}
