//! Whose variables a session's commands and providers see.

use crate::support::*;

fn start_daemon() -> Daemon {
    let daemon = Daemon::prepare();
    daemon.launch_with(daemon.command(env!("CARGO_BIN_EXE_cxagentd")).env("WHO", "daemon"));
    daemon
}

fn env(who: &str) -> Value {
    json!({"env": {"WHO": who, "PATH": format!("{}:/{}", std::env::var("PATH").unwrap(), who.len())}})
}

/// Runs a turn, and returns the value that a command in it sees.
fn value_of(variable: &str, session: &Session, params: Value) -> String {
    session
        .daemon
        .model
        .script([shell(&format!("printf %s \"${variable}\" > value")), say("Done.")]);
    assert_eq!(session.run_with("Look.", params)["outcome"], "completed");
    session.daemon.read("value")
}

#[test]
fn the_environment_of_a_prompt_holds_for_its_turn_alone() {
    let daemon = start_daemon();
    let session = daemon.session();

    assert_eq!(value_of("WHO", &session, json!({})), "");
    assert_eq!(value_of("WHO", &session, env("first")), "first");
    assert_eq!(value_of("WHO", &session, json!({})), "");
    session.call("session/configure", env("configured"));
    assert_eq!(value_of("WHO", &session, env("second")), "second");
    assert_eq!(value_of("WHO", &session, json!({})), "configured");
    assert_eq!(value_of("WHO", &daemon.session(), json!({})), "");
}

#[test]
fn a_slash_command_hands_its_environment_to_the_turn_that_it_starts() {
    let daemon = start_daemon();
    daemon.write(daemon.paths.config_dir.join("commands/look.md"), "Look.");
    let session = daemon.session();
    session.call("session/configure", env("session"));
    daemon.model.script([shell("printf %s \"$WHO\" > value"), say("Done.")]);

    session.call("session/command", patched(env("command"), json!({"line": "/look"})));
    session.call("session/wait", json!({}));

    assert_eq!(daemon.read("value"), "command");
    assert_eq!(value_of("WHO", &session, json!({})), "session");
}

#[test]
fn a_provider_looks_in_the_session_first_and_then_in_the_daemon() {
    let daemon = start_daemon();
    daemon.configure(json!({"providers": {"test": {"headers": {"x-who": "${WHO}"}}}}));
    daemon.model.respond(|request| say(request.header("x-who").unwrap()));

    assert_eq!(daemon.session_with(env("session")).run("Who?")["text"], "session");
    assert_eq!(daemon.session_with(json!({"env": {"OTHER": "1"}})).run("Who?")["text"], "daemon");
}

#[test]
fn the_environment_outlasts_unloading() {
    let daemon = start_daemon();
    daemon.configure(json!({"sessions": {"idleUnloadSeconds": 0.05}}));
    let session = daemon.session();
    session.call("session/configure", env("session"));

    eventually("it is unloaded", || daemon.call("daemon/status", json!({}))["loadedSessions"] == 0);

    assert_eq!(value_of("WHO", &session, json!({})), "session");
}

#[test]
fn only_the_path_is_stored_and_the_loss_of_the_rest_is_announced() {
    let daemon = start_daemon();
    let session = daemon.session();
    let secret = env("a-secret-in-the-environment");
    session.call("session/configure", secret.clone());

    daemon.kill();
    daemon.launch_with(daemon.command(env!("CARGO_BIN_EXE_cxagentd")).env("WHO", "daemon"));

    assert_eq!(value_of("WHO", &session, env("own")), "own");
    assert!(session.events("notice").is_empty());
    assert_eq!(value_of("WHO", &session, json!({})), "");
    assert_eq!(value_of("PATH", &session, json!({})), secret["env"]["PATH"].text());
    let notices = session.events("notice");
    assert_eq!(notices.len(), 1, "{notices:?}");
    assert_contains(notices[0]["text"].text(), "environment");
    let mut search = daemon.command("grep");
    search.args(["-rl", "-D", "skip", "a-secret-in"]).arg(&daemon.paths.state_dir);
    Program::spawn(&mut search).finish().exits(1);
}
