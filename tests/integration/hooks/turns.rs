//! The hooks of a turn and of a session.

use super::*;

#[test]
fn a_stop_hook_that_always_blocks_is_told_so_and_capped() {
    let daemon =
        with_hooks(json!({"Stop": on("", &format!("{LISTEN}; echo Test it. >&2; exit 2"))}));
    daemon.model.respond(|_| say("Done."));
    let session = daemon.session();

    assert_eq!(session.run("Go.")["outcome"], "completed");

    assert_eq!(daemon.model.requests().len(), 9);
    assert_contains(daemon.model.request(1).last_text(), "Test it.");
    let heard = heard(&daemon);
    assert_has(&heard[0], json!({"stop_hook_active": false, "last_assistant_message": "Done."}));
    assert_eq!(heard[1]["stop_hook_active"], true);
    assert_contains(notices(&session), "back 8 times");
}

#[test]
fn a_silent_stop_hook_adds_no_message_and_no_step() {
    let daemon = with_hooks(json!({"Stop": on("", "true")}));
    daemon.model.script([say("One."), say("Two.")]);
    let session = daemon.session();

    assert_eq!(session.run("First.")["text"], "One.");
    session.run("Second.");

    assert_eq!(daemon.model.request(1).last_text(), "Second.");
}

#[test]
fn a_banner_before_the_refusal_of_a_prompt_gets_a_warning() {
    let screen = r#"echo Checking.; echo '{"decision": "block"}'"#;
    let daemon = with_hooks(json!({"UserPromptSubmit": on("", screen)}));
    daemon.model.script([say("Done.")]);
    let session = daemon.session();

    session.run("Go.");

    assert_contains(session.events("notice")[0]["text"].text(), "other text before its JSON");
}

#[test]
fn a_refused_prompt_or_steering_text_never_reaches_the_model() {
    let screen = "if grep -q hunter2; then echo A password. >&2; exit 2; fi; echo Screened.";
    let daemon = with_hooks(json!({
        "SessionStart": on("startup", "echo Welcome."),
        "UserPromptSubmit": on("", screen),
    }));
    let session = daemon.session();

    let error = json!({"kind": "hook", "message": "A hook refused the prompt: A password."});
    assert_has(&session.run("Use hunter2."), json!({"outcome": "failed", "error": error}));
    daemon.crash_and_restart();
    let gate = Gate::default();
    let turn = session.start_held("Walk.", &gate);
    daemon.model.script([say("Done.")]);
    session.prompt_with("With hunter2.", json!({"delivery": "steer"}));
    gate.open();
    session.wait(&turn);

    let sent = daemon.model.request(1).all_text();
    assert_lacks(&sent, "hunter2");
    for part in ["Welcome.", "Walk.", "Screened.", "withheld"] {
        assert_contains(&sent, part);
    }
}

#[test]
fn a_text_is_screened_or_withheld_even_if_its_turn_ends_first() {
    let screen = "if grep -q hunter2; then touch screening; test -e slow && sleep 600; exit 2; fi";
    let daemon = with_hooks(json!({"UserPromptSubmit": on("", screen)}));
    let session = daemon.session();

    let gate = Gate::default();
    daemon.model.script([Reply::error(401, "No.").after(&gate)]);
    let turn = session.prompt("Walk.");
    daemon.model.request(0);
    for text in ["With hunter2.", "And fast."] {
        session.prompt_with(text, json!({"delivery": "steer"}));
    }
    gate.open();
    assert_eq!(session.wait(&turn)["outcome"], "failed");

    std::fs::remove_file(daemon.workspace.join("screening")).unwrap();
    daemon.write("slow", "");
    let turn = session.prompt("Try hunter2.");
    eventually("the hook runs", || daemon.exists("screening"));
    session.cancel();
    assert_eq!(session.wait(&turn)["outcome"], "cancelled");

    daemon.configure(json!({"providers": {"test": {"apiKey": "${CXAGENT_UNSET}"}}}));
    assert_eq!(session.run("Use hunter2.")["outcome"], "failed");
    daemon.configure(json!({"providers": {"test": {"apiKey": null}}}));

    daemon.model.script([say("Done.")]);
    session.run("Go on.");
    let sent = daemon.model.last_request().all_text();
    assert_lacks(&sent, "hunter2");
    assert_contains(&sent, "And fast.");
}

#[test]
fn each_event_fires_at_its_moment() {
    let events =
        "SessionStart SubagentStart SubagentStop StopFailure PreCompact PostCompact SessionEnd";
    let daemon = with_hooks(events.split(' ').map(|event| (event, on("", LISTEN))).collect());
    let session = daemon.session();
    let delegate = call("agent", json!({"description": "Look", "prompt": "Look."}));
    daemon.model.script([delegate, say("Seen."), say("Done."), Reply::error(401, "No.")]);

    session.run("One.");
    session.run("Two.");
    daemon.model.expect_rebuilds(3);
    daemon.model.script([say("A summary."), say("Fine.")]);
    session.wait(session.command("/compress")["turnId"].text());
    session.command("/clear");
    session.run("Three.");
    session.call("session/close", json!({}));

    let expected = [
        ("SessionStart", json!({"source": "startup"})),
        ("SubagentStart", json!({"agent_type": "general", "session_id": session.id})),
        ("SubagentStop", json!({"last_assistant_message": "Seen."})),
        ("StopFailure", json!({"error": "authentication_failed"})),
        ("PreCompact", json!({"trigger": "manual"})),
        ("PostCompact", json!({"compact_summary": "A summary."})),
        ("SessionStart", json!({"source": "compact"})),
        ("SessionStart", json!({"source": "clear"})),
        ("SessionEnd", json!({"reason": "other"})),
    ];
    let heard = heard(&daemon);
    assert_eq!(each(&heard, "hook_event_name"), json!(expected.each_ref().map(|(name, _)| name)));
    for (input, (_, fields)) in heard.iter().zip(expected) {
        assert_has(input, fields);
    }
}

#[test]
fn a_hook_can_prevent_a_compaction() {
    let daemon = with_hooks(json!({"PreCompact": on("manual", "echo Not now. >&2; exit 2")}));
    let session = daemon.session();
    daemon.model.script([say("One."), say("Two.")]);
    session.run("First.");
    session.run("Second.");

    session.wait(session.command("/compress")["turnId"].text());

    assert_contains(notices(&session), "A hook refused the compaction: Not now.");
    assert!(session.events("context.reset").is_empty());
}

#[test]
fn what_a_start_hook_exports_reaches_later_commands() {
    let export = r#"echo "export GREETING='hello there'" >> "$CLAUDE_ENV_FILE""#;
    let daemon = with_hooks(json!({"SessionStart": on("", export)}));

    assert_contains(result_of(&daemon.session(), shell("printenv GREETING")), "hello there");
}

#[test]
fn a_start_hook_may_export_a_file_as_windows_saves_it() {
    let export = r#"{ echo export C=three; cat vars; } >> "$CLAUDE_ENV_FILE""#;
    let daemon = with_hooks(json!({"SessionStart": on("", export)}));
    daemon.write("vars", "\u{feff}export A=one\r\nexport B=two\r\n");

    assert_contains(result_of(&daemon.session(), shell("printenv A B C")), "one\ntwo\nthree\n");
}

#[test]
fn an_ask_that_nobody_watches_is_notified() {
    let daemon = with_hooks(json!({"Notification": on("permission_prompt", LISTEN)}));
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    daemon.model.script([write("a.txt", "a")]);

    session.prompt("Go.");

    eventually("the hook has run", || !heard(&daemon).is_empty());
    assert_contains(heard(&daemon)[0]["message"].text(), "a.txt");
    session.cancel();
}

#[test]
fn an_async_hook_is_not_waited_for_and_speaks_later() {
    let late = specific(json!({"additionalContext": "Late news."}));
    let command = format!("until [ -e go ]; do sleep 0.01; done; {late}");
    let daemon =
        with_hooks(json!({"SessionStart": [{"hooks": [{"command": command, "async": true}]}]}));
    daemon.model.respond(|_| say("Done."));
    let session = daemon.session();

    session.run("Go.");
    daemon.write("go", "");

    eventually("the model hears of it", || {
        session.run("Any news?");
        daemon.model.last_request().all_text().contains("Late news.")
    });
}
