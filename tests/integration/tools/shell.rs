//! Commands in the foreground: their input, output, environment and end.

use std::fs;

use super::*;

#[test]
fn both_streams_arrive_in_order_with_the_exit_code() {
    let daemon = Daemon::start();
    daemon.write("sub/file", "");
    let command = "ls; echo warning >&2; echo last; exit 3";

    let result =
        finished(&daemon.session(), "run_shell", json!({"command": command, "working_dir": "sub"}));

    assert_has(&result, json!({"output": "file\nwarning\nlast\n[exit code 3]", "isError": true}));
}

#[test]
fn nothing_waits_for_an_editor_a_pager_or_a_keyboard() {
    let stuck = "sh -c 'sleep 600'";
    let daemon = Daemon::prepare().with_env("EDITOR", stuck).with_env("PAGER", stuck).started();
    let session = daemon.session();
    let identity = "git config user.name Test && git config user.email test@example.com";
    bash(&session, &format!("git init -q && {identity} && git commit --allow-empty -m first"));

    assert_contains(bash(&session, "git commit --allow-empty"), "empty commit message");
    assert_contains(bash(&session, "env git --paginate log"), "first");
    assert_eq!(bash(&session, "read x"), "[exit code 1]");
    assert_contains(bash(&session, "read x < /dev/tty"), "No such device");
}

#[test]
fn output_streams_while_the_command_runs_and_no_character_breaks() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let command = r"printf 'a\377b\342\202'; until [ -e go ]; do sleep 0.01; done; printf '\254'";
    daemon.model.script([call("run_shell", json!({"command": command})), say("Done.")]);
    let mut events = session.watch();
    session.prompt("Run it.");

    assert_eq!(events.until("tool.output")["text"], "a\u{fffd}b");
    daemon.write("go", "");

    assert_eq!(events.until("tool.finished")["output"], "a\u{fffd}b€");
    events.until("turn.ended");
}

#[test]
fn a_flood_is_bounded_in_the_result_the_log_the_file_and_memory() {
    let daemon = Daemon::start();
    // Only the command is allowed, so the read of its file shows that it needs no approval.
    daemon.configure(json!({"permissions": {"allow": ["run_shell"]}}));
    let session = daemon.session_with(json!({"trust": true, "onAsk": "deny"}));
    bash(&session, "echo warm");
    let before = peak_memory(&daemon);

    let text = bash(&session, "echo first; yes €€€ | head -c 40000000; echo last");

    assert!(text.len() <= 50_000 && text.starts_with("first\n€") && text.ends_with("€\nlast\n"));
    assert_contains(&text, "of 40000011 bytes are not shown");
    assert_lacks(&text, "\u{fffd}");
    assert!(json!(session.log()).to_string().len() < 1_000_000);
    assert!(peak_memory(&daemon) < before + 20);
    let file = after(&text, "MiB are in ").trim_end_matches(']');
    assert!(fs::metadata(file).unwrap().len() < 4_200_000);
    assert!(output(&session, "read_file", json!({"path": file})).starts_with("1\tfirst\n"));
}

#[test]
fn a_timeout_ends_the_whole_tree_and_keeps_the_output() {
    let daemon = Daemon::start();
    let arguments = json!({"command": format!("{STUBBORN} sleep 600"), "timeout_seconds": 3});

    let text = output(&daemon.session(), "run_shell", arguments);

    assert!(text.starts_with("napping\n") && text.contains("Timed out after 3 s"), "{text}");
    assert!(!stubborn_pids(&daemon).into_iter().any(is_running));
}

#[test]
fn a_cancel_ends_the_whole_tree_and_keeps_the_output() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.model.script([call("run_shell", json!({"command": format!("{STUBBORN} sleep 600")}))]);
    let mut events = session.watch();
    session.prompt("Nap.");
    events.until("tool.output");

    session.cancel();

    assert!(events.until("tool.finished")["output"].text().starts_with("napping\n"));
    assert!(!stubborn_pids(&daemon).into_iter().any(is_running));
}

#[test]
fn no_child_survives_a_killed_daemon() {
    let daemon = Daemon::start();
    let session = daemon.session();
    bash(&session, STUBBORN);
    let job = stubborn_pids(&daemon);
    fs::remove_file(daemon.workspace.join("pids")).unwrap();
    daemon.model.script([call("run_shell", json!({"command": format!("{STUBBORN} sleep 600")}))]);
    session.prompt("Nap.");
    let pids = [job, stubborn_pids(&daemon)].concat();
    assert!(pids.iter().all(|pid| is_running(*pid)));

    daemon.kill();

    until_gone(&pids);
}

#[test]
fn each_session_has_its_own_environment() {
    let daemon = Daemon::prepare().with_env("A", "1").started();
    daemon.configure(json!({"providers": {"test": {"apiKey": "key-${A}"}}}));
    let own = daemon.session_with(json!({"trust": true, "onAsk": "allow", "env": {"A": "2"}}));
    let other = daemon.session();

    for (session, value) in [(own, "2"), (other, "1")] {
        assert_eq!(bash(&session, "echo done"), "done\n");
        let key = format!("Bearer key-{value}");
        assert_eq!(daemon.model.last_request().header("authorization"), Some(key.as_str()));
    }
}

#[test]
fn a_shell_sees_the_variables_of_its_session() {
    let daemon = Daemon::prepare().with_env("A", "1").started();
    let own = daemon.session_with(json!({"trust": true, "onAsk": "allow", "env": {"A": "2"}}));

    assert_eq!(bash(&own, "echo $A"), "2\n");
    assert_eq!(bash(&daemon.session(), "echo $A"), "1\n");
}

#[test]
fn commands_work_after_the_binary_is_replaced() {
    let daemon = Daemon::prepare();
    let installed = daemon.root.join("cxagentd");
    // Were it written by this process, another test's fork could hold it open and make it busy.
    let mut copy = daemon.command("cp");
    assert!(copy.arg(env!("CARGO_BIN_EXE_cxagentd")).arg(&installed).status().unwrap().success());
    daemon.launch_with(&mut daemon.command(&installed));

    fs::rename(daemon.write("upgrade", "not a program"), &installed).unwrap();

    assert_eq!(bash(&daemon.session(), "echo alive"), "alive\n");
}

#[test]
fn a_missing_folder_is_named() {
    let daemon = Daemon::start();
    let arguments = json!({"command": "true", "working_dir": "absent"});

    assert_contains(output(&daemon.session(), "run_shell", arguments), "absent does not exist");
}

#[test]
fn a_search_of_the_processes_does_not_find_the_command_itself() {
    let daemon = Daemon::start();
    let word = daemon.root.join("nothing").display().to_string();

    let text =
        bash(&daemon.session(), &format!("pgrep -f {word} && echo running; env | grep -c _CX"));

    assert_eq!(text, "0\n[exit code 1]");
}

#[test]
fn the_longest_command_runs() {
    let daemon = Daemon::start();
    let command = format!("echo ran #{}", "x".repeat(127 * 1024 - 10));

    assert_eq!(bash(&daemon.session(), &command), "ran\n");
    assert_contains(bash(&daemon.session(), &format!("{command}x")), "127 KiB");
}
