//! What the model is sent. The scripted model itself checks that each request extends the last.

mod compaction;
mod imports;
mod instructions;
mod profiles;
mod recall;

use crate::support::*;

fn chatty_daemon() -> Daemon {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    daemon
}

#[test]
fn requests_only_grow_across_steps_turns_and_restarts() {
    let daemon = chatty_daemon();
    daemon.write("a.txt", "tab\t, \"quotes\", \u{2028}, 🦀\r\n");
    let unusual =
        r#"{ "path": "a.txt",  "limit": 1e1, "a": [0.1, 12345678901234567890, "\u00e9"] }"#;
    daemon.model.script([think("Hm.").say(" Reading. ").raw_call(
        Some("c1"),
        "read_file",
        unusual,
    )]);
    let session = daemon.session();

    session.run("First.");
    daemon.restart();
    session.run("Second.");
    daemon.crash_and_restart();
    session.run("Third.");

    let requests = daemon.model.requests();
    let lengths: Vec<_> = requests.iter().map(|request| request.messages().len()).collect();
    assert_eq!(lengths, [2, 4, 6, 8]);
    assert!(requests.windows(2).all(|pair| pair[1].messages().starts_with(pair[0].messages())));
}

#[test]
fn a_changed_edit_mode_is_told_once_in_a_note() {
    let daemon = chatty_daemon();
    let session = daemon.session();
    session.run("First.");

    session.call("session/configure", json!({"edits": "always-ask"}));
    session.run("Second.");
    daemon.restart();
    session.run("Third.");

    assert_contains(daemon.model.request(1).last_text(), "always-ask");
    assert_eq!(daemon.model.request(2).last_text(), "Third.");
    assert_eq!(
        each(&session.events("user.message"), "text"),
        json!(["First.", "Second.", "Third."])
    );
}

#[test]
fn clear_empties_the_context_and_keeps_the_transcript() {
    let daemon = chatty_daemon();
    let session = daemon.session();
    session.run(&"Forget this. ".repeat(500));
    let before = session.get()["context"]["used"].number();

    session.command("/clear");

    assert!(session.get()["context"]["used"].number() < before - 1000);
    daemon.crash_and_restart();
    session.run("Afresh.");
    assert_eq!(daemon.model.request(1).roles(), ["system", "user"]);
    assert_lacks(daemon.model.request(1).all_text(), "Forget this.");
    assert_has(&session.events("context.reset").into(), json!([{"reason": "cleared"}]));
    assert_eq!(session.events("user.message").len(), 2);
}

#[test]
fn the_context_cannot_be_reset_or_moved_under_a_running_turn() {
    let daemon = Daemon::start();
    daemon.configure(json!({"providers": {"other": daemon.model.provider()}}));
    let session = daemon.session();
    session.start_hanging("Go.");

    for line in ["/clear", "/model other"] {
        assert_eq!(
            session.refused("session/command", json!({"line": line})).code,
            -32003,
            "{line}"
        );
    }
}

#[test]
fn context_says_what_fills_the_next_request() {
    let daemon = chatty_daemon();
    daemon.write("AGENTS.md", "Be brief. ".repeat(100));
    let session = daemon.session();
    session.run("Hello.");

    let report = session.command("/context")["text"].text().to_lowercase();

    for source in ["prompt", "instructions", "tools", "messages"] {
        assert_contains(&report, source);
    }
    let context = session.get()["context"].take();
    assert_eq!(context["window"], 200_000);
    assert!(context["used"].number().abs_diff(daemon.model.request(0).tokens()) < 50, "{context}");
    assert_eq!(daemon.model.requests().len(), 1);
}

#[test]
fn a_model_switch_keeps_the_conversation_and_drops_its_reasoning() {
    let (daemon, other) = (Daemon::start(), Model::start());
    daemon.configure(json!({"providers": {"other": other.provider()}}));
    daemon.configure(json!({"providers": {"other": {"model": "bigger", "contextWindow": 50_000}}}));
    daemon
        .model
        .script([think("Private thoughts.").call("glob", json!({"pattern": "*"})), say("One.")]);
    other.script([say("Two."), say("Three.")]);
    let session = daemon.session();
    session.run("First.");
    assert_contains(session.command("/model")["text"].text(), "other");
    assert_eq!(session.refused("session/command", json!({"line": "/model nobody"})).code, -32005);

    session.command("/model oth");

    assert_has(&session.get(), json!({"provider": "other", "context": {"window": 50_000}}));
    other.expect_rebuild();
    session.run("Second.");
    daemon.restart();
    session.run("Third.");
    assert_eq!(
        other.request(0).roles(),
        ["system", "user", "assistant", "tool", "assistant", "user"]
    );
    assert_lacks(other.request(0).body.to_string(), "Private thoughts.");
}

#[test]
fn a_provider_in_the_overrides_serves_one_turn() {
    let (daemon, other) = (chatty_daemon(), Model::start());
    daemon.configure(json!({"providers": {"other": other.provider()}}));
    other.script([say("From the other.")]);
    let session = daemon.session();

    session.run_with("First.", json!({"overrides": {"provider": "other"}}));
    daemon.model.expect_rebuild();
    session.run("Second.");

    assert_eq!(daemon.model.request(0).texts("assistant"), ["From the other."]);
    assert_eq!(session.get()["provider"], "test");
}
