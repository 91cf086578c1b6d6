//! Turns that go on: after a cut reply, and after a failure.

use crate::support::*;

#[test]
fn stdout_has_the_whole_of_an_answer_that_the_output_limit_cut() {
    let daemon = Daemon::start();
    let schema = daemon.write("schema.json", r#"{"type": "array"}"#);
    daemon.model.script([
        say("One, t").finish("length"),
        say("wo,").finish("length"),
        say(" three."),
    ]);
    daemon.model.script([say("[1,").finish("length"), say("2]")]);

    assert_eq!(daemon.cxagent(&["run", "Count."]).exits(0).stdout, "One, two, three.\n");

    let run = daemon.cxagent(&["run", "--output-schema", schema.to_str().unwrap(), "Count."]);
    assert_eq!(run.exits(0).json(), json!([1, 2]));
}

#[test]
fn continue_takes_up_a_failed_turn() {
    let daemon = Daemon::start();
    daemon.model.script([call("glob", json!({"pattern": "*"})), Reply::error(400, "Not now")]);
    let failed = daemon.cxagent(&["run", "--session", "s", "Look."]).exits(1);
    assert_contains(failed.stderr, "cxagent continue");
    daemon.restart();
    daemon.model.script([say("Nothing there.")]);

    assert_eq!(daemon.cxagent(&["continue", "s"]).exits(0).stdout, "Nothing there.\n");

    let request = daemon.model.last_request();
    assert_eq!((request.all_text().matches("Look.").count(), request.texts("tool").len()), (1, 1));
}

#[test]
fn a_failed_turn_that_other_work_followed_is_taken_up_only_by_its_id() {
    let daemon = Daemon::start();
    daemon.model.script([Reply::error(400, "Not now"), say("Second."), say("First.")]);
    let session = daemon.session();
    let failed = session.run("One.");
    session.run("Two.");

    assert_eq!(session.refused("session/continue", json!({})).code, -32001);

    let continued = session.call("session/continue", json!({"turnId": failed["turnId"]}));
    assert_eq!(session.wait(continued["turnId"].text())["text"], "First.");
}
