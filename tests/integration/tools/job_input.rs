//! Typing into a job, through a pipe or a terminal.

use std::fs;

use super::*;

/// Makes a call, and waits for more output until the results show `expected`.
#[track_caller]
fn until_shown(session: &Session, tool: &str, arguments: Value, expected: &str) -> String {
    let mut shown = output(session, tool, arguments);
    for _ in 0..10 {
        if !shown.contains(expected) {
            shown += &job(session, "wait", json!({"seconds": 1}));
        }
    }
    assert_contains(&shown, expected);
    shown
}

#[track_caller]
fn on_terminal(session: &Session, command: &str, expected: &str) -> String {
    until_shown(session, "run_shell", json!({"command": command, "tty": true}), expected)
}

#[track_caller]
fn type_in(session: &Session, input: &str, expected: &str) -> String {
    until_shown(session, "job", json!({"action": "write", "input": input}), expected)
}

#[test]
fn a_pipe_takes_text_its_end_and_an_interrupt() {
    let daemon = Daemon::start();
    let session = daemon.session();
    output(&session, "run_shell", json!({"command": "wc -w", "stdin": true}));
    type_in(&session, "one two three\n\x04", "3\n[Job 1 ended: exit code 0.]");

    let trap = "trap 'exit 7' INT; echo ready; sleep 600";
    until_shown(&session, "run_shell", json!({"command": trap, "background": true}), "ready\n");
    assert_contains(job(&session, "write", json!({"input": "a\n"})), "takes no input");
    type_in(&session, "^C", "Job 2 ended: exit code 7");
    assert_contains(job(&session, "write", json!({"input": "\x03"})), "exit code 7");
    assert_contains(job(&session, "wait", json!({"id": 9})), "no such job");
}

#[test]
fn the_model_steps_through_pdb_unasked_inside_the_sandbox() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let daemon = daemon.started();
        daemon.write("sum.py", "total = 6 * 7\nprint('done')\n");
        let settings = json!({"trust": true, "edits": "contained", "onAsk": "deny"});
        let session = daemon.session_with(settings);

        let command = "echo a > /dev/tty && echo b > /dev/stderr && python3 -m pdb sum.py";
        assert_contains(on_terminal(&session, command, "(Pdb)"), "to write to it");
        type_in(&session, "n\n", "-> print('done')");
        assert_lacks(type_in(&session, "p total\n", "\n42\n"), "total = 6 * 7");
        type_in(&session, "!open('../outside', 'w')\n", "Error");
        type_in(&session, "q\n", "Job 1 ended: exit code 0");
    });
}

#[test]
fn a_menu_shows_its_selection_and_takes_the_arrow_keys() {
    let daemon = Daemon::start();
    daemon.write(
        "menu.py",
        "import curses
def menu(screen, chosen=0):
    while True:
        for row, word in enumerate(['apple', 'pear']):
            screen.addstr(row, 0, word, curses.A_REVERSE if row == chosen else 0)
        if screen.getch() != curses.KEY_DOWN: return chosen
        chosen += 1
print('chose', curses.wrapper(menu))",
    );
    let session = daemon.session();

    let screen = on_terminal(&session, "python3 menu.py", "apple\npear\n[Highlighted: apple]");
    assert_lacks(screen, "\x1b");
    type_in(&session, "\x1b[B", "[Highlighted: pear]");
    type_in(&session, "\n", "chose 1");
}

#[test]
fn a_terminal_tells_where_its_cursor_is_and_leaves_no_descriptor() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let ask = r"stty -echo; printf 'ab\033[6n'; read -rd R at; echo ${at#??}; stty size";
    on_terminal(&session, ask, "ab1;3\n40 160");
    let limited = json!({"command": "echo a; sleep 600", "tty": true, "timeout_seconds": 1});
    until_shown(&session, "run_shell", limited, "Job 2 ended");
    on_terminal(&session, "seq 100; sleep 600", "Earlier output is in");
    job(&session, "stop", json!({}));

    eventually("no terminal is open", || {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", daemon.pid().unwrap())).unwrap();
        let mut targets = descriptors.flatten().flat_map(|entry| fs::read_link(entry.path()));
        !targets.any(|target| target.ends_with("ptmx"))
    });
}

#[test]
fn what_is_typed_passes_the_gate() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({
        "trust": true, "onAsk": "deny", "allow": ["run_shell(bash)"], "deny": ["run_shell(tee *)"],
    }));
    let write = |input: &str| job(&session, "write", json!({"input": input}));
    output(&session, "run_shell", json!({"command": "bash", "stdin": true}));

    // This would only read, but the job has no sandbox, and it need not be a shell.
    assert_contains(write("ls\n"), "needs a person's approval");
    session.call("session/configure", json!({"allow": ["job"]}));
    type_in(&session, "echo $((6 * 7))\n", "42");
    assert_contains(write("tee denied\n"), "deny rule");
    job(&session, "write", json!({"input": "te", "seconds": 1}));
    assert_contains(write("e denied\n"), "deny rule");

    session.call("session/configure", json!({"work": "plan"}));
    let typing = call("job", json!({"action": "write", "input": "st; echo > planned\n"}));
    daemon.model.script([typing, say("A plan.")]);
    session.run("Plan.");
    assert_eq!(session.events("tool.finished").pop().unwrap()["isError"], true);
    assert!(!daemon.exists("denied") && !daemon.exists("planned"));
}
