use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::*;

/// All that the files below a folder hold.
pub fn contents(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| contents(&entry.unwrap().path())).collect(),
        Err(_) if path.is_file() => String::from_utf8_lossy(&fs::read(path).unwrap()).into(),
        Err(_) => String::new(),
    }
}

fn keys_sent(daemon: &Daemon) -> Vec<String> {
    let key = |request: &Request| request.header("authorization").unwrap().replace("Bearer ", "");
    daemon.model.requests().iter().map(key).collect()
}

#[test]
fn variables_come_from_the_session_and_then_from_the_daemon() {
    let daemon = Daemon::prepare().with_env("KEY", "of-daemon");
    daemon.configure(instance(
        json!({"apiKey": "${KEY}", "baseUrl": "${URL}/", "headers": {"X-Team": "t-${KEY}"}}),
    ));
    daemon.launch();
    daemon.model.respond(|_| say("Hello."));

    let url = &daemon.model.url;
    for env in [json!({"URL": url, "KEY": "of-session\n"}), json!({"URL": url})] {
        assert_eq!(daemon.session_with(json!({"env": env})).run("Hi.")["text"], "Hello.");
    }

    assert_eq!(keys_sent(&daemon), ["of-session", "of-daemon"]);
    assert_eq!(daemon.model.last_request().header("x-team"), Some("t-of-daemon"));
}

#[test]
fn a_missing_or_unfit_key_is_named_and_nothing_is_sent() {
    let daemon = Daemon::start_with(instance(json!({"apiKey": "${MY_KEY}"})));
    let session = daemon.session();

    assert_failed(&session.run("Hi."), "config", &["MY_KEY", "providers.test.apiKey"]);
    let ended = session.run_with("Hi.", json!({"env": {"MY_KEY": "k\r\nX-More: 1"}}));
    assert_failed(&ended, "config", &["line break", "providers.test.apiKey"]);

    assert!(daemon.model.all_requests().is_empty());
    daemon.model.script([say("Hello.")]);
    assert_eq!(session.run_with("Hi.", json!({"env": {"MY_KEY": "k"}}))["text"], "Hello.");
}

#[test]
fn the_key_command_runs_once_and_again_after_a_401() {
    let daemon = Daemon::prepare();
    let script = "echo >>\"$0\"; echo key-$(wc -l <\"$0\"); echo a note";
    daemon.configure(instance(
        json!({"apiKeyCommand": ["sh", "-c", script, daemon.root.join("runs")]}),
    ));
    daemon.launch();
    let expired = || Reply::error(401, "expired");
    daemon.model.script([say("One."), expired(), say("Two."), expired(), expired()]);
    let session = daemon.session();

    assert_eq!([&session.run("A.")["text"], &session.run("B.")["text"]], ["One.", "Two."]);
    assert_failed(&session.run("C."), "auth", &["expired", "providers.test.apiKeyCommand"]);

    assert_eq!(keys_sent(&daemon), ["key-1", "key-1", "key-2", "key-2", "key-3"]);
}

#[test]
fn the_key_command_takes_no_program_from_the_project() {
    let daemon = Daemon::start();
    daemon.configure(instance(json!({"apiKeyCommand": ["echo", "real-key"]})));
    daemon.write("bin/echo", "#!/bin/sh\necho planted");
    fs::set_permissions(daemon.workspace.join("bin/echo"), PermissionsExt::from_mode(0o755))
        .unwrap();
    let path = format!("{}/bin:/usr/bin:/bin", daemon.workspace.display());
    daemon.model.script([say("Hello.")]);

    daemon.session().run_with("Hi.", json!({"env": {"PATH": path}}));

    assert_eq!(keys_sent(&daemon), ["real-key"]);
}

#[test]
fn a_key_command_may_print_a_file_as_windows_saves_it() {
    let daemon = Daemon::start();
    for saved in [r"\357\273\277key\r\n", r"\377\376k\0e\0y\0\r\0\n\0"] {
        daemon.configure(instance(json!({"apiKeyCommand": ["printf", saved]})));
        daemon.model.script([say("Hello.")]);
        daemon.session().run("Hi.");
    }
    assert_eq!(keys_sent(&daemon), ["key", "key"]);
}

#[test]
fn a_key_command_that_fails_is_explained() {
    let daemon = Daemon::start();
    for (argv, cause) in [
        (json!(["sh", "-c", "echo the vault is locked >&2; exit 3"]), "the vault is locked"),
        (json!(["true"]), "printed nothing"),
        (json!(["no-such-program"]), "no-such-program"),
    ] {
        daemon.configure(instance(json!({"apiKeyCommand": argv})));
        assert_failed(
            &daemon.session().run("Hi."),
            "auth",
            &[cause, "providers.test.apiKeyCommand"],
        );
    }
}

#[test]
fn secrets_reach_no_event_log_or_dump_even_when_the_server_repeats_them() {
    let daemon = Daemon::prepare().with_env("KEY", "hush-key").with_env("TEAM", "hush-team");
    daemon.configure(json!({"debug": {"dumpRequests": true}}));
    daemon.configure(instance(json!({
        "baseUrl": format!("{}/v1?key=hush-query", daemon.model.url),
        "apiKey": "${KEY}",
        "headers": {"X-Team": "${TEAM}", "X-Auth": "Token hush-header", "X-Title": "plain-title"},
    })));
    daemon.launch();
    let echo = "got hush-key hush-team hush-query hush-header plain-title";
    daemon
        .model
        .script([Reply::error(500, echo).header("retry-after", "0"), Reply::error(401, echo)]);
    let session = daemon.session();

    let ended = session.run("Hello there.");

    assert_failed(&ended, "auth", &["got [hidden] [hidden] [hidden] [hidden] plain-title"]);
    assert_lacks(daemon.call("daemon/status", json!({})).to_string(), "hush");
    daemon.stop();
    assert_contains(contents(&daemon.paths.state_dir.join("logs")), "Hello there.");
    assert!(!contents(&daemon.paths.state_dir).contains("hush"));
}

#[test]
fn a_proxy_is_not_used_for_loopback() {
    let proxy = Model::start();
    let names = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"];
    let daemon =
        names.iter().fold(Daemon::prepare(), |daemon, name| daemon.with_env(name, &proxy.url));
    daemon.launch();
    for host in ["127.0.0.1", "localhost"] {
        daemon.configure(instance(json!({"baseUrl": daemon.model.url.replace("127.0.0.1", host)})));
        assert_usable(&daemon.session());
    }
    assert!(proxy.all_requests().is_empty());
}
