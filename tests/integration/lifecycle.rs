//! The daemon's start, signals and end, and what it does with sessions that nobody uses.

use std::io::Write;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use crate::support::*;

fn spawn_daemon(daemon: &Daemon) -> Program {
    Program::spawn(&mut daemon.command(env!("CARGO_BIN_EXE_cxagentd")))
}

#[test]
fn a_signal_or_a_request_stops_turns_and_children_and_leaves_no_socket() {
    let stops: [fn(&Daemon); 3] = [
        |daemon| daemon.signal(Signal::SIGTERM),
        |daemon| daemon.signal(Signal::SIGINT),
        |daemon| assert_eq!(daemon.call("daemon/shutdown", json!({})), json!({})),
    ];
    for stop in stops {
        let daemon = Daemon::start();
        let job =
            call("run_shell", json!({"command": "echo $$ > job; sleep 600", "background": true}));
        daemon.model.script([job, shell("echo $$ > command; sleep 600")]);
        let session = daemon.session();
        session.prompt("Go.");
        let children = [daemon.pid_in("job"), daemon.pid_in("command")];
        let mut watch = session.watch();
        let waiting = watch.client.send("session/wait", session.params(json!({})));
        watch.client.call("session/get", session.params(json!({})));

        stop(&daemon);

        let ended = watch.until("turn.ended");
        assert_has(&ended, json!({"outcome": "interrupted", "reason": "stopped"}));
        assert_eq!(watch.client.reply(waiting), Ok(ended));
        daemon.exited().exits(0);
        assert!(!children.into_iter().any(is_running));
        assert!(!daemon.paths.socket.exists());
    }
}

#[test]
fn every_subscription_gets_the_end_of_a_stopped_turn() {
    const SUBSCRIPTIONS: usize = 400;
    let daemon = Daemon::start();
    let session = daemon.session();
    // A subscriber that is woken too late is rare, so there are many, and several stops.
    for round in 0..6 {
        daemon.model.script([say("Too late.").after(&Gate::default())]);
        let turn_id = session.prompt("Go.");
        daemon.model.request(round);
        let head = session.call("session/get", json!({}))["head"].take();
        let mut client = daemon.connect();
        for _ in 0..SUBSCRIPTIONS {
            client.call("session/subscribe", session.params(json!({"after": head})));
        }

        daemon.signal(Signal::SIGTERM);

        let lines = std::iter::from_fn(move || client.receive_line());
        let ends = lines.filter(|line| line.contains("turn.ended") && line.contains(&turn_id));
        assert_eq!(ends.count(), SUBSCRIPTIONS);
        daemon.exited().exits(0);
        daemon.launch();
    }
}

/// Node and asyncio drop what they have not read yet as soon as a write fails.
#[test]
fn a_stopping_daemon_lets_its_clients_hang_up_first() {
    let daemon = Daemon::start();
    let mut client = daemon.connect();
    client.call("daemon/status", json!({}));
    let stopped_at = Instant::now();

    daemon.signal(Signal::SIGTERM);

    assert_eq!(client.receive_line(), None);
    // A client that stays is not waited for long, so this ends.
    while client.socket().write_all(b"\n").is_ok() {}
    assert!(stopped_at.elapsed() >= Duration::from_secs(1));
    daemon.exited().exits(0);
}

#[test]
fn shutdown_when_idle_lets_running_and_queued_turns_finish() {
    let daemon = Daemon::start();
    let (session, gate) = (daemon.session(), Gate::default());
    session.start_held("First.", &gate);
    daemon.model.script([say("Two.")]);
    session.prompt("Second.");
    let watch = session.watch();

    daemon.call("daemon/shutdown", json!({"whenIdle": true}));
    assert_eq!(daemon.call("daemon/status", json!({}))["runningTurns"], 1);
    gate.open();

    daemon.exited().exits(0);
    assert_eq!(
        each(of_type(&watch.until_hangup(), "turn.ended"), "text"),
        json!(["So far, so good.", "Two."])
    );
}

#[test]
fn sighup_reloads_the_config_and_disturbs_no_turn() {
    let daemon = Daemon::start();
    let (session, gate) = (daemon.session(), Gate::default());
    let turn = session.start_held("Go.", &gate);
    daemon.configure(json!({"misspeltKey": 1}));

    daemon.signal(Signal::SIGHUP);

    eventually("the log names the new key", || daemon.log().contains("misspeltKey"));
    gate.open();
    assert_eq!(session.wait(&turn)["outcome"], "completed");
}

#[test]
fn a_second_daemon_names_the_first_and_leaves_it_alone() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("Go.");

    let second = spawn_daemon(&daemon).finish();

    assert_ne!(second.code, Some(0));
    assert_contains(second.stderr, &daemon.pid().unwrap().to_string());
    assert_eq!(session.get()["status"], "running");
}

#[test]
fn of_daemons_that_start_at_once_one_stays() {
    let daemon = Daemon::prepare();

    let mut racers: Vec<_> = (0..8).map(|_| spawn_daemon(&daemon)).collect();

    eventually("one is left", || {
        racers.retain_mut(|racer| !racer.has_exited());
        racers.len() <= 1 && Client::connect(&daemon.paths.socket).is_ok()
    });
    assert_eq!(daemon.call("daemon/status", json!({}))["pid"], racers[0].pid());
}

#[test]
fn a_stale_socket_and_a_garbled_lock_file_are_cleared() {
    let daemon = Daemon::start();
    daemon.kill();
    assert!(daemon.paths.socket.exists());
    daemon.write(daemon.paths.lock_file(), "garbage ".repeat(100));

    daemon.launch();

    assert_eq!(daemon.call("daemon/status", json!({}))["pid"], daemon.pid().unwrap());
}

#[test]
fn a_socket_path_that_is_in_other_use_is_left_alone() {
    let daemon = Daemon::prepare();
    let (file, socket) =
        (daemon.write("notes.txt", "precious"), daemon.workspace.join("other.sock"));
    let _listener = UnixListener::bind(&socket).unwrap();

    for path in [&file, &socket] {
        let refused = Program::spawn(
            daemon.command(env!("CARGO_BIN_EXE_cxagentd")).arg("--socket").arg(path),
        )
        .finish();

        assert_contains(refused.exits(1).stderr, path.to_str().unwrap());
    }
    assert_eq!(daemon.read(file), "precious");
    assert!(Client::connect(&socket).is_ok());
}

#[test]
fn a_config_directory_too_long_for_a_socket_works() {
    let daemon = Daemon::prepare().with_config_dir(&"long".repeat(30)).started();
    daemon.model.script([say("Done.")]);

    assert_eq!(daemon.session().run("Go.")["text"], "Done.");

    daemon.stop();
}

#[test]
fn idle_sessions_leave_memory_and_come_back_unchanged() {
    let daemon = Daemon::start_with(json!({"sessions": {"idleUnloadSeconds": 0.05}}));
    let until_loaded = |count: u64| {
        eventually("they are unloaded", || {
            daemon.call("daemon/status", json!({}))["loadedSessions"] == count
        });
    };
    daemon.model.script([call("glob", json!({"pattern": "*"})), say("One.")]);
    let (idle, busy, gate) = (daemon.session(), daemon.session(), Gate::default());
    idle.run("First.");
    let before = idle.get();
    let turn = busy.start_held("Go.", &gate);

    until_loaded(1);
    gate.open();
    assert_eq!(busy.wait(&turn)["outcome"], "completed");
    until_loaded(0);

    assert_eq!(idle.get(), before);
    daemon.model.script([say("Two.")]);
    idle.run("Second.");
    assert_contains(daemon.model.last_request().all_text(), "One.");
}

#[test]
fn a_session_that_is_being_deleted_is_not_loaded_again() {
    let daemon = Daemon::start_with(json!({"sessions": {"idleUnloadSeconds": 0.001}}));
    for _ in 0..30 {
        let session = daemon.session();
        let _watch = session.watch();

        session.call("session/delete", json!({}));

        assert_eq!(session.refused("session/get", json!({})).code, -32001);
    }
    assert_lacks(daemon.log(), "can't load");
}

#[test]
fn unloading_costs_a_session_neither_its_jobs_nor_its_subscribers() {
    let daemon = Daemon::start_with(json!({"sessions": {"idleUnloadSeconds": 0.001}}));
    let job = call("run_shell", json!({"command": "echo $$ > job; sleep 600", "background": true}));
    daemon.model.script([job]);
    daemon.model.respond(|_| say("Done."));
    let (with_job, watched, plain) = (daemon.session(), daemon.session(), daemon.session());
    with_job.run("Start a server.");
    let mut watch = watched.watch();

    for round in 0..10 {
        plain.run(&format!("Round {round}."));
        eventually("one is unloaded", || {
            daemon.call("daemon/status", json!({}))["loadedSessions"].number() < 3
        });
        assert_eq!(watched.run("Go."), watch.until("turn.ended"));
    }

    assert!(is_running(daemon.pid_in("job")));
    assert_contains(with_job.command("/jobs")["text"].text(), "sleep 600");
    assert_settled(&plain.log());
}

#[test]
fn only_closed_sessions_expire() {
    let daemon = Daemon::start_with(json!({"sessions": {"retentionDays": 30}}));
    let (open, closed, reopened) = (daemon.session(), daemon.session(), daemon.session());
    closed.call("session/close", json!({}));
    reopened.call("session/close", json!({}));
    daemon.model.script([say("Open.")]);
    reopened.run("Again.");
    daemon.restart();
    let listed = daemon.call("session/list", json!({}));
    assert_has(&listed["sessions"][1], json!({"id": closed.id, "status": "closed"}));
    assert!(listed["sessions"][1]["expiresAt"].text() > listed["sessions"][1]["updatedAt"].text());

    daemon.configure(json!({"sessions": {"retentionDays": 1e-8}}));
    daemon.restart();

    let ids = || each(daemon.call("session/list", json!({}))["sessions"].list(), "id");
    eventually("the closed one is deleted", || ids() == json!([reopened.id, open.id]));
}

/// A daemon whose `notify` command adds each event to a file.
fn start_notifying() -> Daemon {
    let daemon = Daemon::prepare();
    let file = daemon.write("notified", "");
    daemon.configure(json!({"notify": ["sh", "-c", r#"printf '%s\n' "$(cat)" >> "$0""#, file]}));
    daemon.started()
}

fn until_notified(daemon: &Daemon, count: usize) -> Value {
    eventually("notify has run", || daemon.read("notified").matches('\n').count() >= count);
    daemon.read("notified").lines().map(|line| line.parse::<Value>().unwrap()).collect()
}

#[test]
fn notify_tells_of_asks_and_ends_that_no_client_sees() {
    let daemon = start_notifying();
    daemon.model.script([say("Seen."), shell("touch x"), say("Unseen $(touch x).")]);
    let watched = daemon.session();
    let _watch = watched.watch();
    watched.run("First.");
    let alone = daemon.session_with(json!({}));

    alone.prompt("Second.");
    alone.answer(&until_notified(&daemon, 1)[0], "deny");

    assert_has(
        &until_notified(&daemon, 2),
        json!([
            {"type": "ask.opened", "sessionId": alone.id},
            {"type": "turn.ended", "sessionId": alone.id, "text": "Unseen $(touch x)."},
        ]),
    );
}

#[test]
fn notify_is_not_run_for_a_turn_that_ends_at_once_under_run() {
    let daemon = start_notifying();
    daemon.configure(json!({"providers": {"test": {"apiKey": "${UNSET_KEY}"}}}));
    for _ in 0..10 {
        daemon.cxagent(&["run", "Watched."]).exits(2);
    }

    let alone = daemon.cxagent(&["run", "--detach", "Unwatched."]).exits(0).stdout;

    assert_has(&until_notified(&daemon, 1), json!([{"sessionId": alone.trim()}]));
}

#[test]
fn a_notify_command_that_hangs_or_is_missing_holds_up_no_turn() {
    for command in [json!(["sleep", "600"]), json!(["no-such-program"])] {
        let daemon = Daemon::start_with(json!({"notify": command}));
        daemon.model.script([say("One."), Reply::chat().hang()]);
        let session = daemon.session();

        session.prompt("First.");
        session.prompt("Second.");

        assert_contains(daemon.model.request(1).last_text(), "Second.");
        daemon.stop();
    }
}

#[test]
fn a_variable_that_is_empty_counts_as_unset() {
    let daemon = Daemon::prepare().with_env("CXAGENT_SOCKET", "").started();
    assert_eq!(daemon.call("daemon/status", json!({}))["socket"], json!(daemon.paths.socket));
}
