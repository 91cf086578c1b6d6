use super::*;

fn env_with(variables: Value) -> Value {
    patched(json!({"PATH": std::env::var("PATH").unwrap()}), variables)
}

#[test]
fn no_command_gets_a_key_and_no_result_shows_one() {
    let daemon = Daemon::start_with(json!({"sandbox": {"env": ["K"]}}));
    daemon.configure(instance(json!({
        "apiKeyCommand": ["echo", "hush-printed"],
        "headers": {"x-api-key": "${K}", "x-auth": "Token hush-written", "x-team": "${TEAM}"},
    })));
    daemon.write("notes.txt", "hush-header hush-printed hush-written platform\n");
    let env = env_with(json!({"K": "hush-header", "COPY": "hush-header", "TEAM": "platform"}));
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "env": env}));
    daemon.model.script([
        shell("env > seen; cat notes.txt"),
        call("read_file", json!({"path": "notes.txt"})),
        say("Done."),
    ]);

    session.run("Look.");

    assert_lacks(daemon.read("seen"), "hush");
    assert_contains(daemon.read("seen"), "TEAM=platform");
    for step in [1, 2] {
        let request = daemon.model.request(step);
        assert_contains(request.last_text(), "[hidden] [hidden] [hidden] platform");
    }
    assert_lacks(session.call("session/events", json!({})).to_string(), "hush");
}

#[test]
fn only_an_approved_command_gets_credentials_that_the_config_does_not_list() {
    let daemon = Daemon::start_with(json!({"sandbox": {"env": ["NPM_TOKEN"]}}));
    // `cat` needs no approval, and this stand-in for it shows what it was given.
    let stand_in = daemon.write(daemon.root.join("bin/cat"), "#!/bin/sh\nexec env\n");
    std::fs::set_permissions(&stand_in, std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let path = format!("{}/bin:{}", daemon.root.display(), std::env::var("PATH").unwrap());
    let env = json!({"PATH": path, "AWS_SECRET_ACCESS_KEY": "of-aws", "NPM_TOKEN": "of-npm"});
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "env": env}));
    daemon.model.script([shell("cat"), shell("env"), say("Done.")]);

    session.run("Look.");

    assert_eq!(each(&session.events("tool.started"), "approvedBy"), json!(["boundary", "policy"]));
    assert_contains(daemon.model.request(1).last_text(), "NPM_TOKEN=of-npm");
    assert_lacks(daemon.model.request(1).last_text(), "of-aws");
    assert_contains(daemon.model.request(2).last_text(), "of-aws");
}
