//! What a turn leaves in the daemon's log.

use crate::support::*;

/// Checks that the log has a line with all of these parts.
#[track_caller]
fn assert_line(log: &str, parts: &[&str]) {
    let is_found = log.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(is_found, "no line has {parts:?} in:\n{log}");
}

#[test]
fn retries_refusals_failures_and_outcomes_are_logged_without_their_content() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"apiKey": "private-key"}}}));
    daemon.write("a.txt", "private-content\n");
    daemon.model.script([
        Reply::error(500, "Choked on private-prompt").header("retry-after", "0"),
        say("private-reply").call("read_file", json!({"path": "a.txt"})),
        shell("touch private-command"),
        Reply::error(401, "private-key may not send private-content"),
        say("private-answer"),
    ]);
    let session = daemon.session_with(json!({"deny": ["run_shell(touch:*)"]}));

    let failed = session.run("private-prompt");
    let completed = session.run("Again.");

    assert_has(&failed, json!({"outcome": "failed", "error": {"kind": "auth"}}));
    assert!(!daemon.exists("private-command"));
    let log = daemon.log();
    let id = session.id.as_str();
    let turn = failed["turnId"].text();
    assert_line(&log, &[id, turn, "provider=test", "retrying request", "HTTP 500"]);
    assert_line(&log, &[id, turn, "tool=run_shell", "call refused"]);
    assert_line(&log, &[id, turn, "provider=test", "request failed", "HTTP 401"]);
    assert_line(&log, &[id, turn, "turn failed", "kind=auth"]);
    assert_line(&log, &[id, turn, "turn ended", "outcome=failed"]);
    assert_line(&log, &[id, completed["turnId"].text(), "turn ended", "outcome=completed"]);
    assert_lacks(&log, "private-");
}
