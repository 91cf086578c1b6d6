//! The commands on a terminal, which `script` provides.

use super::*;

/// Both outputs of the command arrive on stdout.
fn on_terminal(daemon: &Daemon, line: &str) -> Program {
    let mut script = command(daemon, "script");
    Program::spawn(script.env("TERM", "xterm").args(["-qec", line, "/dev/null"]))
}

#[test]
fn run_puts_asks_to_the_person_also_behind_a_pipe() {
    let daemon = Daemon::start();
    daemon.model.script([write("a.txt"), write("b.txt"), say("Done.")]);
    let mut run = on_terminal(&daemon, "echo diff | cxagent run --session s --file - write");

    run.until_stdout("Allow?");
    run.input("y\n");
    eventually("it asks again", || run.until_stdout("Allow?").matches("Allow?").count() == 2);
    run.input("no, one is enough\n").until_stdout("Done.");

    run.finish().exits(0);
    assert!(daemon.exists("a.txt") && !daemon.exists("b.txt"));
    assert_contains(daemon.model.last_request().last_text(), "one is enough");
}

#[test]
fn the_question_goes_away_when_another_client_answers() {
    let daemon = Daemon::start();
    daemon.model.script([write("a.txt"), say("Done.")]);
    let mut run = on_terminal(&daemon, "cxagent run --session s write");
    run.until_stdout("Allow?");

    daemon.cxagent(&["approve", "s"]).exits(0);

    run.until_stdout("Done.");
    run.finish().exits(0);
}

#[test]
fn control_characters_never_arrive_raw_and_no_color_is_honoured() {
    let daemon = Daemon::start();
    let hostile = "a\x1b]0;title\x07b\u{9b}2J";
    daemon.write("a.txt", hostile);
    let read = say(hostile).call("read_file", json!({"path": "a.txt"}));
    daemon.model.script([read, say(hostile)]);
    daemon.write("prompt", hostile);

    for arguments in [
        "run --session s < prompt",
        "wait s",
        "wait s --json",
        "log s --full",
        "export s",
        "sessions",
        "sessions --json",
    ] {
        let shown = on_terminal(&daemon, &format!("NO_COLOR=1 cxagent {arguments}")).finish();
        let shown = shown.exits(0).stdout;
        assert_contains(&shown, "title");
        assert!(!shown.contains(['\x1b', '\x07', '\u{9b}']), "{arguments}: {shown:?}");
    }
    assert_contains(on_terminal(&daemon, "cxagent sessions").finish().stdout, "\x1b[1mID");
    assert_eq!(daemon.cxagent(&["wait", "s"]).stdout, format!("{hostile}\n"));
}
