//! What could garble the screen.

use super::*;

#[test]
fn a_resize_in_mid_stream_leaves_no_trace() {
    let daemon = Daemon::start();
    let (_session, gate) = (session(&daemon), Gate::default());
    let terminal = attach(&daemon);
    daemon.model.script([say("alpha beta gamma delta epsilon")
        .hold(&gate)
        .say(" 日本語の文です e\u{301}nd")]);
    terminal.send("go").shows("epsilon");

    for columns in [20, 100, 20] {
        terminal.resize(columns, 24);
        terminal.shows(&format!("\n{}\n›", "─".repeat(columns.into())));
    }
    gate.open();

    terminal
        .shows("● alpha beta gamma\n  delta epsilon\n  日本語の文です e\u{301}nd\n")
        .shows("Completed");
    assert_once(&terminal, &["alpha", "epsilon", "accept-edits", "›"]);
}

#[test]
fn a_request_can_be_read_and_answered_in_twenty_columns() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let content: String = (1..=40).map(|line| format!("line {line}.\n")).collect();
    daemon
        .model
        .script([call("write_file", json!({"path": "a.txt", "content": content})), say("Done.")]);
    let terminal = Terminal::with_size(&daemon, &["attach", "s"], 20, 24);

    terminal.shows("accept-edits").send("go").shows(ARMED).shows("+ line 1.").shows("more rows");
    terminal.keys(&"\x1b[6~".repeat(10)).shows("+ line 40.").send("").shows("Done.");
}

#[test]
fn a_paste_of_a_megabyte_is_one_label_and_arrives_whole() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.respond(|_| say("Read."));
    let text = "a line of 32 bytes, é \x1b[2J too\n".repeat(32 * 1024);
    let terminal = attach(&daemon);

    terminal.keys("see ").paste(&text.replace('\n', "\r")).shows("see [paste 1: 32768 lines]");
    terminal.send("ok").shows("more lines (Ctrl+O)");

    assert!(session.events("user.message")[0]["text"] == format!("see {text}ok"));
    assert!(terminal.bytes().len() < 200_000);
}

#[test]
fn a_paste_that_the_terminal_does_not_mark_arrives_whole_too() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.respond(|_| say("Read."));
    let text = "0123456789".repeat(2000);

    attach(&daemon).send(&text).shows("Read.");

    assert!(session.events("user.message")[0]["text"] == text);
}

#[test]
fn escape_sequences_never_reach_the_terminal() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let hostile = "a\x1b]0;title\x07b\x1b[2J\u{9b}5n\u{202e}";
    daemon.write("a.txt", hostile);
    let command = format!("cat a.txt # {hostile}");
    daemon.model.script([
        think(hostile).say(hostile).call("run_shell", json!({"command": command})),
        say("Done."),
    ]);
    let terminal = attach(&daemon);

    terminal.shows(IDLE).paste(hostile).send("").shows(ARMED).keys("y").shows("Done.");
    terminal.keys(CTRL_O).shows("Transcript").shows("Done.");

    assert_contains(terminal.everything(), r"a\u{1b}]0;title\u{7}b");
    for sequence in ["\x1b]0;", "\x07", "\x1b[2J", "\u{9b}", "\u{202e}"] {
        assert_lacks(terminal.bytes(), sequence);
    }
}

#[test]
fn a_signal_restores_the_terminal_and_cancels_nothing() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    session.start_hanging("work");
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT] {
        let mut terminal = attach(&daemon);
        terminal.keys(CTRL_O).shows("Transcript").signal(signal);
        terminal.exits(130).shows(signal.as_str());
    }
    assert_eq!(session.get()["status"], "running");
}
