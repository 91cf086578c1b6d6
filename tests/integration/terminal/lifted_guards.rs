//! The status line tells what holds, whichever client has set it.

use super::*;

#[test]
fn it_shows_what_another_client_sets_for_the_session() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    let terminal = attach(&daemon);

    session.call("session/configure", json!({"onAsk": "allow", "sandbox": {"mode": "off"}}));
    terminal.shows("allows every ask · sandbox off").lacks("accept-edits");

    session.call("session/configure", json!({"onAsk": "wait", "sandbox": {"mode": "always"}}));
    terminal.shows("accept-edits").lacks("sandbox off");
}

#[test]
fn it_shows_the_overrides_of_a_turn_while_that_runs() {
    let daemon = Daemon::start();
    let (session, gate) = (session(&daemon), Gate::default());
    daemon.model.script([say("Done.").after(&gate)]);
    let early = attach(&daemon);

    session.prompt_with("Go.", json!({"overrides": {"onAsk": "allow"}}));
    let late = Terminal::open(&daemon, &["attach", "s"]);
    early.shows("allows every ask");
    late.shows("allows every ask");

    gate.open();
    late.shows("accept-edits").lacks("allows every ask");
}
