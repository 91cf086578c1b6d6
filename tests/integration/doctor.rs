//! `cxagent doctor`.

use std::fs;

use crate::support::*;

fn confirm() -> Reply {
    call("confirm", json!({"word": "ready"}))
}

/// The checks with this name, from a run of the client that ends with this code.
#[track_caller]
fn checks(daemon: &Daemon, exit: i32, name: &str) -> Vec<Value> {
    let all = daemon.cxagent(&["doctor", "--json"]).exits(exit).json();
    all.list().iter().filter(|check| check["name"] == name).cloned().collect()
}

#[test]
fn all_is_well_when_the_model_makes_a_real_call_with_the_key_of_the_client() {
    let daemon = Daemon::start_with(json!({
        "providers": {"test": {"apiKey": "${KEY}"}, "toy": {"kind": "mock"}},
        "sandbox": {"mode": "off"},
    }));
    let daemon = daemon.with_env("KEY", "of-client");
    daemon.model.script([confirm()]);

    let report = daemon.cxagent(&["doctor", "--json"]).exits(0).json();

    let names = ["daemon", "config", "provider test", "provider toy", "sandbox"];
    assert_has(&report, names.iter().map(|name| json!({"name": name, "result": "ok"})).collect());
    assert_eq!(daemon.model.request(0).tools(), ["confirm"]);
    assert_eq!(daemon.model.request(0).header("authorization"), Some("Bearer of-client"));
}

#[test]
fn a_failure_is_printed_with_its_cause_and_its_fix() {
    let daemon = Daemon::prepare();
    daemon.model.script([Reply::error(401, "bad key")]);

    let report = daemon.cxagent(&["doctor"]).exits(1).stdout;

    assert!(report.starts_with("ok       daemon: "), "{report}");
    assert_contains(&report, "failed   provider test: ");
    assert_contains(&report, "bad key");
    assert_contains(&report, "fix: No key is configured: set providers.test.apiKey.");
}

#[test]
fn each_way_for_a_provider_to_fail_takes_one_request_at_most() {
    let daemon = Daemon::start();
    let (_socket, nowhere) = deaf_address();
    for (reply, patch, cause, fix) in [
        (Some(say("I am ready.")), json!({}), "answered \"I am ready.\"", "calls tools"),
        (Some(think("Hm.").finish("length")), json!({}), "ran out of tokens", "reasoning"),
        (Some(Reply::error(500, "hiccup")), json!({}), "hiccup", "server's log"),
        (
            None,
            json!({"baseUrl": format!("http://{nowhere}")}),
            "can't connect",
            "Start the server",
        ),
        (None, json!({"apiKey": "${UNSET}"}), "UNSET", "Export UNSET"),
    ] {
        daemon.configure(json!({"providers": {"test": patch}}));
        daemon.model.script(reply);

        let [check] = &checks(&daemon, 1, "provider test")[..] else { panic!("{cause}") };

        assert_contains(check["detail"].text(), cause);
        assert_contains(check["fix"].text(), fix);
    }
}

#[test]
fn what_the_server_tells_about_itself_becomes_advice() {
    let daemon = Daemon::start();
    let props = json!({"default_generation_settings": {"n_ctx": 2048}, "total_slots": 2});
    daemon.model.route("/props", Reply::json(200, props));
    daemon.model.script([confirm()]);

    let checks = checks(&daemon, 0, "provider test");

    let expected = ["calls tools", "only 2048", "small for an agent", "maxConcurrentAgents"];
    assert_eq!(checks.len(), expected.len(), "{checks:?}");
    for (check, part) in checks.iter().zip(expected) {
        assert_contains(check["detail"].text(), part);
    }
}

#[test]
fn problems_of_the_config_and_the_rules_are_listed() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"kind": "mock"}}}));
    daemon.configure(json!({"shell": {"timeoutSeconds": "long"}, "sandbx": {}}));
    let found = checks(&daemon, 1, "config");
    assert_has(&json!(found), json!([{"result": "failed"}, {"result": "warning"}]));
    assert_contains(found[0]["detail"].text(), "shell.timeoutSeconds");

    fs::remove_file(daemon.paths.config_file()).unwrap();
    assert_contains(checks(&daemon, 1, "config")[0]["fix"].text(), "cxagent setup");

    fs::write(daemon.paths.state_dir.join("folders.json"), "{").unwrap();
    assert_contains(checks(&daemon, 1, "rules")[0]["fix"].text(), "folders.json");
}

#[test]
fn a_doctor_that_is_interrupted_frees_the_model() {
    let daemon = Daemon::start();
    daemon.model.script([say("Slow").hang()]);
    let doctor = daemon.spawn_cxagent(&["doctor"]);
    let request = daemon.model.request(0);

    drop(doctor);

    request.until_closed();
}
