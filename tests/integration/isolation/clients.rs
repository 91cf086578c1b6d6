use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn environ_of_daemon(daemon: &Daemon) -> String {
    fs::read_to_string(format!("/proc/{}/environ", daemon.pid().unwrap())).unwrap()
}

#[test]
fn a_daemon_that_a_job_starts_in_passing_has_nothing_of_that_job() {
    let daemon = Daemon::prepare();
    daemon.configure(instance(json!({"apiKey": "${KEY}"})));
    daemon.model.script([say("One.")]);
    in_shell(&daemon, "KEY=of-job-a TOKEN=of-job-a cxagent run Hi.").exits(0);

    let without_key = in_shell(&daemon, "cxagent run Hi.");

    assert_contains(without_key.stderr, "the variable KEY");
    assert_eq!(daemon.model.requests().len(), 1);
    assert_lacks(environ_of_daemon(&daemon), "of-job-a");
}

#[test]
fn a_daemon_that_is_started_on_purpose_lends_its_key_but_nothing_to_commands() {
    let daemon = Daemon::prepare();
    daemon.configure(instance(json!({"apiKey": "${KEY}"})));
    in_shell(&daemon, "KEY=of-daemon DATABASE_URL=production cxagent daemon start").exits(0);
    daemon.model.script([shell("env > seen"), say("Done.")]);

    daemon.session().run("Look.");

    assert_eq!(daemon.model.last_request().header("authorization"), Some("Bearer of-daemon"));
    assert_contains(daemon.read("seen"), "PATH=");
    assert_lacks(daemon.read("seen"), "production");
}

#[test]
fn a_client_that_sends_no_environment_has_its_own_used_and_leaves_none_behind() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "ed", "trust": true, "onAsk": "allow"}));
    daemon.model.script([shell("echo $WHO >> seen"), say("Done.")]);
    in_shell(&daemon, "WHO=script cxagent run --yes --session ed Look.").exits(0);

    daemon.model.script([shell("echo $WHO >> seen"), say("Done.")]);
    let prompt = json!({"sessionId": "ed", "text": "Look."});
    in_shell(&daemon, &format!("WHO=editor cxagent rpc session/prompt '{prompt}'")).exits(0);
    session.call("session/wait", json!({}));

    assert_eq!(daemon.read("seen"), "script\neditor\n");
}

#[test]
fn commands_have_the_umask_and_limits_of_their_own_client() {
    let daemon = Daemon::prepare();
    for settings in ["umask 077; ulimit -Sn 300 -Sf 90000", "umask 002; ulimit -Sn 400"] {
        daemon.model.script([shell("echo $(umask; ulimit -Sn; ulimit -Sf) >> seen"), say("Done.")]);
        in_shell(&daemon, &format!("{settings}; cxagent run --yes Look.")).exits(0);
    }

    assert_eq!(daemon.read("seen"), "0077 300 90000\n0002 400 unlimited\n");
}

#[test]
fn new_files_have_the_umask_of_their_own_client() {
    let daemon = Daemon::start();
    let mode = |path: &str| {
        fs::metadata(daemon.workspace.join(path)).unwrap().permissions().mode() & 0o777
    };

    for (umask, folder_mode, file_mode) in [("077", 0o700, 0o600), ("002", 0o775, 0o664)] {
        let path = format!("{umask}/new.txt");
        daemon
            .model
            .script([call("write_file", json!({"path": path, "content": "a"})), say("Done.")]);
        in_shell(&daemon, &format!("umask {umask}; cxagent run --yes Write.")).exits(0);
        assert_eq!((mode(umask), mode(&path)), (folder_mode, file_mode));
    }
}

#[test]
fn a_sandboxed_command_needs_no_temp_folder_that_has_gone() {
    let daemon = Daemon::prepare();
    let gone = daemon.root.join("gone");
    let daemon = daemon.with_env("TMPDIR", &gone).started();

    for env in [json!({}), json!({"TMPDIR": gone})] {
        daemon.model.script([shell("echo it-ran"), say("Done.")]);
        daemon.session_with(json!({"trust": true, "env": env})).run("Look.");
        assert_eq!(daemon.model.last_request().last_text().trim(), "it-ran");
    }
}

#[test]
fn a_key_that_a_command_printed_for_one_client_is_not_used_for_another() {
    let daemon = Daemon::start_with(instance(json!({"apiKeyCommand": ["printenv", "VAULT"]})));
    daemon.model.respond(|request| say(request.header("authorization").unwrap()));

    for vault in ["first", "second"] {
        let answer = in_shell(&daemon, &format!("VAULT={vault} cxagent run Hi.")).exits(0);
        assert_eq!(answer.stdout.trim(), format!("Bearer {vault}"));
    }
}

#[test]
fn a_proxy_holds_for_the_client_that_names_it() {
    let daemon = Daemon::start_with(instance(json!({"baseUrl": "http://model.invalid/v1"})));

    for name in ["http_proxy", "ALL_PROXY"] {
        let proxy = Model::start();
        proxy.script([say(name)]);
        let session = daemon.session_with(json!({"env": {name: proxy.url}}));
        assert_eq!(session.run("Hi.")["text"], name);
    }
}

#[test]
fn certificates_are_looked_for_where_the_client_says() {
    let (_socket, address) = deaf_address();
    let daemon = Daemon::start_with(instance(json!({"baseUrl": format!("https://{address}/v1")})));
    let env = json!({"SSL_CERT_FILE": "company.pem", "PWD": daemon.workspace});

    let ended = daemon.session_with(json!({"env": env})).run("Hi.");

    assert_contains(ended["error"]["message"].text(), "workspace/company.pem");
}

#[test]
fn the_name_of_a_model_may_come_from_a_variable() {
    let daemon = Daemon::start_with(instance(json!({"model": "${MODEL}"})));
    daemon.model.respond(|request| say(request.body["model"].text()));

    for model in ["small", "large"] {
        let answer = in_shell(&daemon, &format!("MODEL={model} cxagent run Hi.")).exits(0);
        assert_eq!(answer.stdout.trim(), model);
    }
    assert_contains(in_shell(&daemon, "cxagent run Hi.").stderr, "providers.test.model");
}
