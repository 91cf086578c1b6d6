//! `providers.*.command`. The server here is `socat`, which leads on to the scripted model.

use super::*;

/// Notes its process id, and listens only after a moment, as if it loaded a model.
const SERVER: &str = r#"echo $$ >>"$PIDS"; sleep 0.2; exec socat "TCP-LISTEN:${0#*:},bind=127.0.0.1,reuseaddr,fork" "TCP:${1#http://}""#;

fn daemon_that_serves(address: &str) -> Daemon {
    let daemon = Daemon::prepare();
    daemon.configure(instance(json!({
        "baseUrl": format!("http://{address}"),
        "command": ["sh", "-c", SERVER, address, daemon.model.url],
        "env": {"PIDS": daemon.write("pids", "")},
    })));
    daemon.started()
}

fn servers_started(daemon: &Daemon) -> Vec<u32> {
    daemon.read("pids").lines().map(|pid| pid.parse().unwrap()).collect()
}

#[test]
#[ignore = "needs socat"]
fn sessions_share_one_server_which_starts_on_demand_and_ends_with_the_daemon() {
    for end in [Daemon::stop, Daemon::kill] {
        let (_socket, address) = deaf_address();
        let daemon = daemon_that_serves(&address);
        daemon.model.respond(|_| say("Hello."));
        assert!(servers_started(&daemon).is_empty());

        let turns =
            [daemon.session(), daemon.session()].map(|session| (session.prompt("Hi."), session));
        for (turn, session) in turns {
            assert_eq!(session.wait(&turn)["text"], "Hello.");
        }

        let [server] = servers_started(&daemon)[..] else { panic!("not one server") };
        end(&daemon);
        eventually("the server has ended", || !is_running(server));
    }
}

#[test]
#[ignore = "needs socat"]
fn a_server_that_died_is_started_again() {
    let (_socket, address) = deaf_address();
    let daemon = daemon_that_serves(&address);
    let session = daemon.session();
    daemon.model.script([say("Hello.")]);
    session.run("Hi.");
    let first = servers_started(&daemon)[0];

    nix::sys::signal::killpg(nix::unistd::Pid::from_raw(first as i32), Signal::SIGKILL).unwrap();
    eventually("the server has ended", || !is_running(first));

    assert_usable(&session);
    assert_eq!(servers_started(&daemon).len(), 2);
}

#[test]
fn nothing_is_started_while_a_server_answers() {
    let daemon = Daemon::prepare();
    daemon.configure(instance(json!({"command": ["touch", daemon.workspace.join("started")]})));
    daemon.launch();
    assert_usable(&daemon.session());
    assert!(!daemon.exists("started"));
}

#[test]
fn a_server_that_does_not_come_up_is_explained() {
    let (_socket, address) = deaf_address();
    let daemon = Daemon::start_with(instance(json!({"baseUrl": format!("http://{address}")})));
    let session = daemon.session();
    for (argv, patience, cause) in [
        (json!(["sh", "-c", "echo no such weights >&2; exit 1"]), None, "no such weights"),
        (json!(["no-such-program"]), None, "no-such-program"),
        (json!(["sleep", "600"]), Some(200), "nothing answered"),
    ] {
        daemon.configure(instance(json!({"command": argv, "idleTimeoutMs": patience})));
        assert_failed(&session.run("Hi."), "config", &[cause, "providers.test.command"]);
    }
}
