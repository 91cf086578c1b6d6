//! What `run`, `log` and `export` print when an answer is bad, long or cut.

use super::*;

#[test]
fn stdout_is_empty_unless_the_answer_satisfies_its_schema() {
    let daemon = Daemon::start();
    daemon.write("schema.json", r#"{"type": "object", "required": ["n"]}"#);
    daemon.model.respond(|_| say(r#"{"wrong": 1}"#));
    let run = ["run", "--output-schema", "schema.json", "--session"];

    let failed = daemon.cxagent(&[&run[..], &["failed", "go"]].concat()).exits(1);
    daemon.model.expect_rebuild();
    daemon.model.script([call("glob", json!({"pattern": "*"}))]);
    let capped = daemon.cxagent(&[&run[..], &["capped", "--max-turns", "1", "go"]].concat());

    let waited = daemon.cxagent(&["wait", "failed"]).exits(1);
    for finished in [failed, capped.exits(4), waited] {
        assert_eq!(finished.stdout, "");
        assert_contains(finished.stderr, "wrong");
    }
}

#[test]
fn the_full_log_and_the_export_have_all_output_and_the_reasoning() {
    let daemon = Daemon::start();
    let command = "seq -f 'line %g of a long output' 3000; exit 7";
    daemon.model.script([think("A thought.").call("run_shell", json!({"command": command}))]);
    daemon.model.script([say("Done.")]);
    daemon.cxagent(&["run", "--yes", "--session", "s", "go"]).exits(0);
    let excerpt = named(&daemon, "s").events("tool.finished")[0]["output"].text().to_owned();
    assert_contains(&excerpt, "not shown");

    for command in [&["log", "s", "--full"][..], &["export", "s"]] {
        let text = daemon.cxagent(command).exits(0).stdout;
        let lines = text.lines().filter(|line| line.ends_with("of a long output"));
        assert_eq!(lines.count(), 3000, "{command:?}");
        assert_contains(&text, excerpt.lines().last().unwrap());
        assert_contains(&text, "A thought.");
        assert_lacks(&text, "not shown");
    }
    assert_lacks(daemon.cxagent(&["log", "s"]).exits(0).stdout, "A thought.");
    named(&daemon, "s").refused("session/output", json!({"callId": "../other"}));
}

#[test]
fn a_reply_cut_inside_a_fence_swallows_no_later_turn() {
    let daemon = Daemon::start();
    daemon.model.script([say("## User\n```rust\nfn main() {"), say("Plain.")]);
    let session = daemon.session();
    session.run("First.");
    session.run("Second.");

    let text = daemon.cxagent(&["export", &session.id]).exits(0).stdout;

    assert_contains(&text, "> ## User\n> ```rust\n> fn main() {\n\n## User\n\nSecond.\n");
    assert_contains(&text, "## Assistant\n\nPlain.\n");
}
