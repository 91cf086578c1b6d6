//! `/btw` and `/review`, which use a model beside the session's turns.

use crate::support::*;

#[test]
fn a_question_during_a_call_is_answered_and_leaves_only_its_cost() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"trust": false, "onAsk": "wait"}));
    daemon.model.script([
        call("write_file", json!({"path": "a.txt", "content": "a"})).usage(100, 1),
        say("Blue.").usage(20, 1),
        say("Done.").usage(3, 1),
    ]);
    let turn = session.prompt("Paint it blue.");
    let ask = session.watch().until("ask.opened");

    let output = session.command("/btw Which colour?");

    assert_eq!(output["text"], "Blue.");
    let (step, aside) = (daemon.model.request(0), daemon.model.request(1));
    assert!(aside.messages().starts_with(step.messages()) && !aside.allows_tools());
    assert_eq!(aside.body["tools"], step.body["tools"]);
    assert_contains(aside.last_text(), "Which colour?");
    session.answer(&ask, "allow");
    assert_has(&session.wait(&turn), json!({"text": "Done.", "usage": {"inputTokens": 103}}));
    assert_eq!(session.get()["usage"]["inputTokens"], 123);
    for text in [daemon.model.last_request().all_text(), json!(session.log()).to_string()] {
        assert_lacks(&text, "Which colour?");
        assert_lacks(&text, "Blue.");
    }
}

#[test]
fn a_question_needs_a_text_and_a_conversation() {
    let daemon = Daemon::start();
    for (line, cause) in [("/btw", "question is missing"), ("/btw why?", "no conversation")] {
        let error = daemon.session().refused("session/command", json!({"line": line}));
        assert_contains(error.message, cause);
    }
}

#[test]
fn the_review_agent_gets_the_changes_and_the_model_gets_its_report() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"trust": true}));
    assert_contains(session.command("/review")["text"].text(), "nothing to review");
    daemon.model.script([
        call("write_file", json!({"path": "a.py", "content": "half = n / 0\n"})),
        say("Done."),
        say("a.py:1 divides by zero."),
        say("Fixed."),
    ]);
    session.run("Write it.");

    let output = session.command("/review mind the zeros");

    assert_has(
        &output,
        json!({"text": "a.py:1 divides by zero.", "data": {"outcome": "completed"}}),
    );
    let review = daemon.model.last_request();
    assert_contains(review.system(), "You look for bugs");
    assert_contains(review.last_text(), "+half = n / 0");
    assert_contains(review.last_text(), "mind the zeros");
    assert!(!review.tools().contains(&"write_file"));
    session.run("Fix that.");
    assert_contains(daemon.model.last_request().all_text(), "a.py:1 divides by zero.");
}

#[test]
fn a_users_own_command_keeps_either_name() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"trust": true}));
    for name in ["btw", "review"] {
        daemon.write(format!(".cxagent/commands/{name}.md"), format!("My own {name}."));
        daemon.model.script([say("Fine.")]);

        session.wait(session.command(&format!("/{name}"))["turnId"].text());

        assert_contains(daemon.model.last_request().last_text(), &format!("My own {name}."));
    }
}
