//! A script's own calls of tools.

use super::*;

#[test]
fn a_script_reads_an_exit_code_and_passes_the_gate() {
    let daemon = start();
    let session =
        daemon.session_with(json!({"trust": true, "onAsk": "allow", "deny": ["run_shell(rm *)"]}));
    let body =
        r#"[tool("run_shell", #{ command: "exit 3" }), tool("run_shell", #{ command: "rm x" })]"#;

    let results = run(&session, body)["result"].clone();

    assert_has(&results[0], json!({"ok": false, "exit_code": 3}));
    assert_contains(results[1]["output"].text(), "The deny rule");
    assert_eq!(session.events("plugin.called")[0]["plugin"], "workflow demo");
}

#[test]
fn a_resumed_run_repeats_only_the_call_that_failed_last() {
    let daemon = start();
    let session = daemon.session();
    let body = r#"let first = tool("run_shell", #{ command: "echo once | tee -a count" });
if !tool("run_shell", #{ command: "test -e mended" }).ok { throw "broken"; }
first.output"#;
    assert_eq!(run(&session, body)["status"], "failed");

    daemon.write("mended", "");
    daemon.crash_and_restart();

    assert_contains(resume(&session)["result"].text(), "once");
    assert_eq!(daemon.read("count"), "once\n");
}

#[test]
fn a_run_goes_on_across_restarts_and_repeats_no_call() {
    let daemon = start();
    let session = daemon.session();
    daemon.model.script([say("So far").hang(), say("Last.")]);
    let body = r#"tool("run_shell", #{ command: "echo once >> count; echo $$ > pid; until [ -e go ]; do sleep 0.02; done" });
agent("last")"#;
    begin(&session, body);
    daemon.pid_in("pid");

    let mut restart = daemon.begin_upgrade();
    daemon.write("go", "");
    restart.finish().exits(0);
    daemon.model.request(0);
    daemon.upgrade(&[]);

    let run = ended(&session);
    assert_has(&run, json!({"status": "completed", "agentsStarted": 1}));
    assert_contains(run["result"].to_string(), "Last.");
    assert_eq!(daemon.read("count"), "once\n");
}
