//! The built-in tools, called by a scripted model.

mod documents;
mod files;
mod job_input;
mod job_restarts;
mod jobs;
mod names;
mod outside_changes;
mod patches;
mod safe_edits;
mod saved_steps;
mod shell;
mod supervisors;
mod web;

use crate::support::*;

/// Runs a turn with one call, and returns its `tool.finished` event.
#[track_caller]
fn finished(session: &Session, tool: &str, arguments: Value) -> Value {
    session.daemon.model.script([call(tool, arguments), say("Done.")]);
    assert_eq!(session.run("Go on.")["text"], "Done.");
    session.events("tool.finished").pop().unwrap()
}

#[track_caller]
fn output(session: &Session, tool: &str, arguments: Value) -> String {
    finished(session, tool, arguments)["output"].text().into()
}

#[track_caller]
fn bash(session: &Session, command: &str) -> String {
    output(session, "run_shell", json!({"command": command}))
}

#[track_caller]
fn job(session: &Session, action: &str, arguments: Value) -> String {
    output(session, "job", patched(json!({"action": action}), arguments))
}

/// Shell text that waits until the test writes the file `go`.
const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.01; done";

/// Three processes that list themselves in `pids`: a plain one, one that ignores TERM, and one
/// that has left its parent and its session. The script ends without waiting for them.
const STUBBORN: &str = r#": > pids
nap='echo $$ >> pids; exec sleep 600'
sh -c "$nap" &
sh -c "trap '' TERM; $nap" &
(setsid sh -c "$nap" &)
until [ "$(wc -l < pids)" = 3 ]; do sleep 0.01; done
echo napping
"#;

#[track_caller]
fn stubborn_pids(daemon: &Daemon) -> Vec<u32> {
    eventually("all three run", || {
        daemon.exists("pids") && daemon.read("pids").lines().count() == 3
    });
    daemon.read("pids").lines().map(|pid| pid.parse().unwrap()).collect()
}

#[track_caller]
fn until_gone(pids: &[u32]) {
    eventually("no process is left", || !pids.iter().any(|pid| is_running(*pid)));
}

/// The rest of the line after `start`.
#[track_caller]
fn after<'a>(text: &'a str, start: &str) -> &'a str {
    assert_contains(text, start);
    text.split_once(start).unwrap().1.lines().next().unwrap()
}

/// The most memory that the daemon has had, in MiB.
fn peak_memory(daemon: &Daemon) -> u64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", daemon.pid().unwrap())).unwrap();
    after(&status, "VmHWM:").trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}
