//! What ends a turn that would go on: the step cap, budgets, and going in circles.

use crate::support::*;

/// Makes the model take steps of 1,000 tokens, each a new one, until it is asked for a summary.
fn never_finish(daemon: &Daemon) {
    daemon.model.respond(|request| match request.allows_tools() {
        true => call("glob", json!({"pattern": format!("{}.txt", request.messages().len())}))
            .usage(900, 100),
        false => say("This far."),
    });
}

fn steps_of(daemon: &Daemon) -> usize {
    daemon.model.requests().iter().filter(|request| request.allows_tools()).count()
}

#[test]
fn at_the_step_cap_one_last_request_asks_for_a_summary() {
    let daemon = Daemon::start_with(json!({"orchestrator": {"maxTurns": 3}}));
    never_finish(&daemon);
    let session = daemon.session();

    let ended = session.run("Search for ever.");

    assert_has(&ended, json!({"outcome": "capped", "text": "This far."}));
    assert_eq!((steps_of(&daemon), daemon.model.requests().len()), (3, 4));
    assert_eq!(session.run("Go on.")["outcome"], "capped");
    assert_eq!(steps_of(&daemon), 6, "each turn has its own count");
}

#[test]
fn the_cap_of_a_prompt_beats_the_session_and_that_beats_the_config() {
    let daemon = Daemon::start_with(json!({"orchestrator": {"maxTurns": 1}}));
    never_finish(&daemon);
    let session = daemon.session_with(json!({"maxTurns": 2}));

    session.run_with("First.", json!({"overrides": {"maxTurns": 4}}));
    assert_eq!(steps_of(&daemon), 4);
    session.run("Second.");
    assert_eq!(steps_of(&daemon), 4 + 2);
}

#[test]
fn an_answer_in_the_last_step_completes_and_zero_is_no_cap() {
    let daemon = Daemon::start_with(json!({"orchestrator": {"maxTurns": 1}}));
    for cap in [2, 0] {
        daemon.model.script([call("glob", json!({"pattern": "*"})), say("Done.")]);

        let ended = daemon.session_with(json!({"maxTurns": cap})).run("Look.");

        assert_has(&ended, json!({"outcome": "completed", "text": "Done."}));
    }
}

#[test]
fn a_turn_is_capped_even_if_the_summary_goes_wrong() {
    for summary in [shell("touch ran"), Reply::error(400, "No summary today"), Reply::chat()] {
        let daemon = Daemon::start();
        daemon.model.script([call("glob", json!({"pattern": "*"})), summary, say("Usable.")]);
        let session = daemon.session();

        let ended = session.run_with("Look.", json!({"overrides": {"maxTurns": 1}}));

        assert_eq!(ended["outcome"], "capped");
        assert!(!daemon.exists("ran"));
        assert_eq!(session.run("Next.")["text"], "Usable.");
        assert_settled(&session.log());
    }
}

#[test]
fn a_spent_token_budget_caps_the_turn() {
    let daemon = Daemon::start();
    never_finish(&daemon);

    // Input alone would last for a fourth step.
    let ended = daemon.session().run_with("Search.", json!({"budget": {"tokens": 2900}}));

    assert_has(&ended, json!({"outcome": "capped", "text": "This far."}));
    assert_eq!(steps_of(&daemon), 3);
}

#[test]
fn a_spent_time_budget_caps_the_turn() {
    let daemon = Daemon::start();
    daemon.model.respond(|request| {
        if request.allows_tools() { shell("sleep 0.3") } else { say("This far.") }
    });

    let ended = daemon.session().run_with("Wait.", json!({"budget": {"seconds": 0.2}}));

    assert_has(&ended, json!({"outcome": "capped", "text": "This far."}));
    assert!(steps_of(&daemon) <= 1);
}

#[test]
fn an_odd_time_budget_is_refused_or_harmless() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);
    let session = daemon.session();

    let negative =
        session.refused("session/prompt", json!({"text": "Go.", "budget": {"seconds": -1}}));

    assert_eq!(negative.code, -32602);
    let endless = json!({"budget": {"seconds": 1e18, "tokens": u64::MAX}});
    assert_eq!(session.run_with("Go.", endless)["outcome"], "completed");
}

#[test]
fn the_same_call_and_result_earns_a_nudge_at_three_and_ends_the_turn_at_six() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "one\n");
    daemon.model.respond(|_| call("read_file", json!({"path": "a.txt"})));
    let session = daemon.session();

    assert_eq!(session.run("Read.")["outcome"], "stuck");

    assert_eq!(session.events("tool.started").len(), 6);
    let after = |calls| daemon.model.request(calls).last_text();
    assert_eq!(after(2), after(1));
    assert_ne!(after(3), after(2));
    daemon.model.script([call("read_file", json!({"path": "a.txt"})), say("One.")]);
    assert_eq!(session.run("Once more.")["outcome"], "completed");
}

#[test]
fn a_new_id_or_output_file_does_not_make_a_result_new() {
    let cases = [
        ("agent", json!({"description": "Look", "prompt": "Look around."})),
        ("run_shell", json!({"command": "seq 15000"})),
        ("run_shell", json!({"command": "exit 1", "background": true})),
        ("run_shell", json!({"command": "sleep 600 &"})),
    ];
    side_by_side(cases, |(tool, arguments)| {
        let daemon = Daemon::start_with(json!({"orchestrator": {"maxTurns": 20}}));
        let repeated = arguments.clone();
        daemon.model.respond(move |request| {
            if request.tools().contains(&"agent") {
                call(tool, repeated.clone())
            } else {
                say("No.")
            }
        });
        let session = daemon.session_with(json!({"onAsk": "allow"}));

        assert_eq!(session.run("Go.")["outcome"], "stuck", "{arguments}");
    });
}

#[test]
fn polling_that_makes_progress_is_not_stuck() {
    let daemon = Daemon::start();
    daemon.model.script((0..7).map(|_| shell("echo >> count; wc -l count")).chain([say("Seven.")]));

    assert_eq!(daemon.session().run("Count.")["outcome"], "completed");
}

#[test]
fn the_same_mistake_again_and_again_is_stuck() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| Reply::chat().raw_call(None, "read_file", "{not json"));

    assert_eq!(daemon.session().run("Read.")["outcome"], "stuck");
    assert!(daemon.model.requests().len() <= 7);
}

#[test]
fn last_words_that_are_a_call_are_no_summary() {
    let written = r#"<tool_call>{"name": "glob", "arguments": {"pattern": "*"}}</tool_call>"#;
    for last_words in [say(written), call("glob", json!({"pattern": "a"}))] {
        let daemon = Daemon::start_with(json!({"orchestrator": {"maxTurns": 1}}));
        daemon.model.script([call("glob", json!({"pattern": "*"})), last_words]);
        let session = daemon.session();

        assert_has(&session.run("Search."), json!({"outcome": "capped", "text": ""}));

        assert_contains(json!(session.events("notice")).to_string(), "has no summary");
        assert_settled(&session.log());
    }
}
