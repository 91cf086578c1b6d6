//! An automation's own calls of tools.

use super::*;

#[test]
fn only_a_listed_tool_runs_and_its_output_is_untrusted() {
    let daemon = start();
    let session = daemon.session();
    let listed = r#"tools: ["run_shell"]"#;
    let check = r#"let result = tool("run_shell", #{ command: "echo true; exit 3" });"#;

    assert_eq!(
        logged(&fire_once(&session, listed, &format!("{check} log(result.exit_code);"))),
        json!(["3"])
    );
    assert_contains(fire_once(&session, "tools: []", check)["reason"].text(), "is not listed");
    let reuse = format!(r#"{check} tool("run_shell", #{{ command: result.output }});"#);
    assert_contains(
        fire_once(&session, listed, &reuse)["reason"].text(),
        "untrusted text can't go into a call",
    );
}

#[test]
fn a_firing_that_a_restart_cuts_short_does_not_repeat_its_call() {
    let daemon = start();
    let session = daemon.session();
    let body = r#"if !event.restarted {
    tool("run_shell", #{ command: "echo once >> ran; echo $$ > pid; sleep 600" });
}"#;
    arm(&session, "slow", &format!(r#"{ON_ARMED}, tools: ["run_shell"]"#), body);
    daemon.pid_in("pid");

    daemon.upgrade(&["--grace", "0"]);

    assert_contains(firing(&session, "slow", 0)["reason"].text(), "a restart");
    assert_eq!(armed(&session).len(), 1);
    assert_eq!(daemon.read("ran"), "once\n");
}
