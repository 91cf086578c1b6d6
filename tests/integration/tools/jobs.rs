//! What runs on after its call.

use std::fs;

use super::*;

fn background(session: &Session, command: &str) -> String {
    output(session, "run_shell", json!({"command": command, "background": true}))
}

fn jobs(session: &Session) -> String {
    session.command("/jobs")["text"].text().into()
}

#[test]
fn a_job_is_listed_its_output_is_saved_and_its_end_is_told_once() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let started =
        background(&session, "echo ready; until [ -e go ]; do sleep 0.01; done; seq 7 9; exit 4");
    let file = after(&started, "Its output goes to ");
    eventually("the file has the output", || daemon.read(file) == "ready\n");
    assert_contains(jobs(&session), "echo ready");

    daemon.write("go", "");
    eventually("the job is over", || !jobs(&session).contains("echo ready"));
    bash(&session, "true");
    bash(&session, "true");

    let told = daemon.model.last_request().all_text();
    assert_eq!(told.matches("ended: exit code 4").count(), 1, "{told}");
    assert_contains(told, "7\n8\n9\n</untrusted>");
}

#[test]
fn what_a_command_leaves_running_is_a_job_that_one_stop_ends() {
    let daemon = Daemon::start();
    let session = daemon.session();

    let text = bash(&session, STUBBORN);

    assert!(text.starts_with("napping\n[What it left running is now job 1"), "{text}");
    let pids = stubborn_pids(&daemon);
    assert!(pids.iter().all(|pid| is_running(*pid)));
    assert_contains(job(&session, "stop", json!({"id": 1})), "Job 1 ended");
    assert!(!pids.into_iter().any(is_running));
}

#[test]
fn jobs_end_with_their_session_and_with_the_daemon() {
    let endings: [fn(&Session); 3] = [
        |session| _ = session.call("session/close", json!({})),
        |session| _ = session.call("session/delete", json!({})),
        |session| session.daemon.stop(),
    ];
    side_by_side(endings, |end| {
        let daemon = Daemon::start();
        let session = daemon.session();
        background(&session, STUBBORN);
        let pids = stubborn_pids(&daemon);

        end(&session);

        until_gone(&pids);
    });
}

#[test]
fn a_flooding_job_is_bounded_on_disk_and_in_memory() {
    let daemon = Daemon::start();
    let session = daemon.session();
    bash(&session, "echo warm");
    let before = peak_memory(&daemon);

    let started = background(&session, "echo first; yes | head -c 100000000; echo last; sleep 600");

    let file = after(&started, "Its output goes to ");
    eventually("the flood is over", || {
        let saved = fs::read(file).unwrap();
        assert!(saved.len() < 4_200_000);
        saved.ends_with(b"y\nlast\n")
    });
    let saved = daemon.read(file);
    assert!(saved.starts_with("first\ny\n") && saved.contains("\n[95805707 bytes were dropped"));
    assert!(peak_memory(&daemon) < before + 50);
    assert!(json!(session.log()).to_string().len() < 20_000);
}

#[test]
fn a_slow_command_becomes_a_job_and_waiting_for_it_is_never_stuck() {
    let daemon = Daemon::start_with(json!({"shell": {"timeoutSeconds": 1}}));
    let session = daemon.session();
    let wait = || call("job", json!({"action": "wait", "seconds": 1}));
    daemon.model.script([shell(&format!("echo early; {UNTIL_GO}; echo late | tee made; exit 3"))]);
    daemon.model.script((0..7).map(|_| wait()).chain([say("It takes a while.")]));

    assert_eq!(session.run("Build.")["outcome"], "completed");

    let first = session.events("tool.finished").remove(0);
    assert_contains(first["output"].text(), "Still running after 1 s. It is now job 1.");
    assert_eq!(first["isError"], false);
    assert_contains(job(&session, "list", json!({})), "is running");
    let gate = Gate::default();
    daemon.model.script([call("job", json!({"action": "wait"})), say("Over.").after(&gate)]);
    let mut events = session.watch();
    let turn = session.prompt("Wait.");
    events.until_match(|event| event["type"] == "tool.started" && event["turnId"] == *turn);
    daemon.write("go", "");
    let finished = events.until("tool.finished");
    gate.open();
    assert_contains(finished["output"].text(), "late\n[Job 1 ended: exit code 3.]");
    assert_contains(session.wait(&turn)["changedFiles"].to_string(), "made");
    bash(&session, "true");
    let told = daemon.model.last_request().all_text();
    assert_eq!(told.matches("ended: exit code 3").count(), 1, "{told}");
    assert_lacks(told, "not running any more");
}

#[test]
fn without_the_job_tool_the_timeout_ends_a_command() {
    let daemon = Daemon::start_with(json!({"shell": {"timeoutSeconds": 0.2}}));
    let session = daemon.session_with(json!({"onAsk": "allow", "tools": ["run_shell"]}));

    assert_contains(bash(&session, "sleep 600"), "was ended");
    assert_contains(background(&session, "sleep 600"), "which `kill ");
}

#[test]
fn a_steer_or_a_cancel_ends_a_wait_and_not_the_job() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let wait = || call("job", json!({"action": "wait", "id": 1}));
    let start = call("run_shell", json!({"command": "sleep 600", "background": true}));
    daemon.model.script([start, wait(), wait()]);
    let mut events = session.watch();
    let is_wait = |event: &Value| event["type"] == "tool.started" && event["name"] == "job";
    session.prompt("Serve.");

    events.until_match(is_wait);
    session.prompt_with("Still there?", json!({"delivery": "steer"}));
    events.until_match(is_wait);
    session.cancel();

    assert_contains(daemon.model.request(2).all_text(), "Still there?");
    assert_eq!(events.until("turn.ended")["outcome"], "cancelled");
    assert_contains(jobs(&session), "sleep 600");
}

#[test]
fn colours_and_progress_frames_stay_out_of_results() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let command = r"printf '\033[31mred\033[0m\n10%%\r50%%\r100%%\nend'";

    assert_eq!(bash(&session, command), "red\n100%\nend");
    let started = background(&session, command);
    let shown = started.clone() + job(&session, "wait", json!({})).as_str();
    assert_contains(&shown, "red\n100%\n");
    assert_lacks(shown, "50%");
    assert_eq!(daemon.read(after(&started, "Its output goes to ")), "red\n100%\nend");
}

#[test]
fn a_sub_agent_hears_of_its_own_job_and_its_parent_of_what_it_leaves() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let start =
        |command: String| call("run_shell", json!({"command": command, "background": true}));
    let gate = Gate::default();
    daemon.model.script([
        call("agent", json!({"description": "Build", "prompt": "Build."})),
        start(format!("{UNTIL_GO}; exit 5")),
        start("until [ -e more ]; do sleep 0.01; done; exit 6".into()),
        shell("true").after(&gate),
        say("Built."),
        say("Done."),
    ]);
    let turn = session.prompt("Go.");
    daemon.model.request(3);

    daemon.write("go", "");
    eventually("the first job is over", || !jobs(&session).contains("exit 5"));
    gate.open();
    session.wait(&turn);
    daemon.write("more", "");
    eventually("the second job is over", || !jobs(&session).contains("exit 6"));
    bash(&session, "true");

    assert_contains(daemon.model.request(4).all_text(), "ended: exit code 5");
    let to_parent = daemon.model.last_request().all_text();
    assert_contains(&to_parent, "ended: exit code 6");
    assert_lacks(to_parent, "Job 1");
}

#[test]
fn a_run_says_that_its_jobs_end_with_it_unless_it_keeps_them() {
    for keeps in [false, true] {
        let daemon = Daemon::start();
        let server = json!({"command": "echo $$ > pid; echo up; sleep 600", "background": true});
        let wait = shell("until [ -s pid ]; do sleep 0.01; done");
        daemon.model.script([call("run_shell", server), wait, say("Done.")]);
        let flag = if keeps { "--keep-jobs" } else { "--quiet" };

        daemon.cxagent(&["run", "--yes", flag, "Serve."]).exits(0);

        assert_eq!(daemon.model.request(1).all_text().contains("ends with this run"), !keeps);
        assert_eq!(is_running(daemon.pid_in("pid")), keeps);
    }
}
