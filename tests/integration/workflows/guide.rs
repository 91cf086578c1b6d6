//! The examples of `docs/workflows.md`, and the shipped workflow, run as they are written.

use super::*;

const GUIDE: &str = include_str!("../../../docs/workflows.md");

/// Each with its name.
fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    let texts = GUIDE.split("```rhai\n").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    texts.map(|text| (text.split('"').nth(1).unwrap(), text))
}

#[track_caller]
fn run_example(daemon: &Daemon, name: &str, args: &str) -> Finished {
    examples().for_each(|(name, text)| write_personal(daemon, name, text));
    daemon.cxagent(&["workflows", "run", name, args, "--trust"]).exits(0)
}

#[test]
fn every_example_is_valid_also_as_windows_saves_it() {
    let daemon = start();
    let names: Vec<_> = examples().map(|(name, _)| name).collect();
    assert_eq!(names, ["three-readers", "survey", "build-and-check"], "each has a test");
    let validate = |name| {
        let args = r#"{"question": "Why?", "task": "Add it."}"#;
        daemon.cxagent(&["workflows", "validate", name, args, "--json"]).exits(0).json()
    };
    for ((name, text), agents) in examples().zip([4, 2, 2]) {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            write_personal(&daemon, name, &text);
            assert_eq!(validate(name)["agents"], agents);
        }
    }
    assert_has(&validate("review-changes"), json!({"agents": 4, "phases": ["Review", "Verify"]}));
}

#[test]
fn the_guide_is_a_skill() {
    let daemon = start();
    daemon.model.script([call("skill", json!({"name": "cxagent-workflow-dev"})), say("Read.")]);

    daemon.session().run("Write a workflow.");

    let loaded = daemon.model.last_request().last_text();
    assert_contains(&loaded, "## Write, validate, start");
    assert_contains(&loaded, GUIDE.lines().last().unwrap());
}

#[test]
fn three_readers_merges_the_reviews_that_it_gets() {
    let daemon = start();
    daemon.model.respond(|request| match request.last_text() {
        text if text.contains("for tests") => Reply::error(400, "No"),
        text if text.contains("git diff trunk...HEAD") => say("A note."),
        text => say(text.lines().last().unwrap()),
    });

    let ran = run_example(&daemon, "three-readers", r#"{"base": "trunk"}"#);

    assert_eq!(ran.json(), json!(["A note.", "A note."]));
    assert_contains(ran.stderr, "A reader failed");
}

#[test]
fn survey_writes_an_answer_for_each_module() {
    let daemon = start();
    daemon.model.script([say(r#"{"paths": ["a.rs", "b.rs"]}"#)]);
    daemon.model.respond(|it| say(if task_of(it).contains("a.rs") { "Yes." } else { "No." }));

    let result = run_example(&daemon, "survey", r#"{"question": "Can it panic?"}"#).json();

    assert_eq!(daemon.read(result["report"].text()), "## a.rs\nYes.\n\n## b.rs\nNo.\n\n");
}

#[test]
fn build_and_check_goes_on_until_the_checker_agrees() {
    let daemon = start();
    let verdict = |done| say(&json!({"done": done, "problems": "No test."}).to_string());
    daemon.model.script([say("Built."), verdict(false), say("Mended."), verdict(true)]);

    let ran = run_example(&daemon, "build-and-check", r#"{"task": "Add a flag."}"#);

    assert_eq!(ran.stdout, "Done in round 2.\n");
    assert_contains(daemon.model.request(2).last_text(), "round-1.md");
}

#[test]
fn review_changes_checks_each_place_once() {
    let daemon = start();
    let finding = |line| json!({"file": "a.rs", "line": line, "problem": "It overflows."});
    daemon.model.respond(move |request| match request.last_text() {
        text if text.contains("Look for lost data") => Reply::error(400, "No"),
        text if text.starts_with("Review") => {
            say(&json!({"findings": [finding(1), finding(2)]}).to_string())
        }
        text => say(&json!({"real": text.contains("a.rs:1"), "reason": "Read it."}).to_string()),
    });

    let result = run_example(&daemon, "review-changes", "{}").json();

    let confirmed = json!([{"place": "a.rs:1", "problems": ["It overflows."]}]);
    assert_has(&result, json!({"confirmed": confirmed, "refuted": 1, "unverified": []}));
    assert_contains(result["gaps"][0].text(), "The Safety review is missing");
    assert_eq!(daemon.model.requests().len(), 5);
}
