//! Keeping a conversation inside its window.

use crate::support::*;

const TASK: &str = "Read all parts, and then say the word PELICAN.";
const SUMMARY: &str = "Summary: some parts were read.";

/// Without `recall` no output is dropped, so only summaries make room.
fn daemon_with_window(window: u64) -> Daemon {
    let providers = json!({"test": {"contextWindow": window}});
    let agent = json!({"tools": ["-recall"]});
    let daemon = Daemon::start_with(json!({"providers": providers, "llmAgent": agent}));
    daemon.model.expect_rebuilds(100);
    daemon
}

fn overflow() -> Reply {
    let error =
        json!({"code": "context_length_exceeded", "message": "This exceeds the context window."});
    Reply::json(400, json!({"error": error}))
}

/// Makes the model read `steps` files of `bytes` each and then answer. It summarises when asked.
fn read_parts(daemon: &Daemon, steps: usize, bytes: usize, summary: Reply, reports_usage: bool) {
    for part in 0..steps {
        daemon.write(
            part.to_string(),
            format!("Part {part:02} has a line of thirty-eight b\n").repeat(bytes / 38),
        );
    }
    let mut parts = 0..steps;
    daemon.model.respond(move |request| {
        let reply = match request.allows_tools().then(|| parts.next()) {
            None => summary.clone(),
            Some(Some(part)) => {
                think("Thoughts.").call("read_file", json!({"path": part.to_string()}))
            }
            Some(None) => say("PELICAN"),
        };
        if reports_usage { reply } else { reply.raw_usage(Value::Null) }
    });
}

fn summary_requests(daemon: &Daemon) -> usize {
    daemon.model.requests().iter().filter(|request| !request.allows_tools()).count()
}

fn largest_request(daemon: &Daemon) -> u64 {
    daemon.model.requests().iter().map(Request::tokens).max().unwrap()
}

/// A session whose three turns take about 5,000 tokens each.
fn long_session(daemon: &Daemon) -> Session<'_> {
    let session = daemon.session();
    for topic in ["Oldest", "Middle", "Newest"] {
        daemon.model.script([say(&format!("{topic} answer. ").repeat(1300))]);
        session.run(&format!("{topic} question."));
    }
    session
}

fn compress(session: &Session) -> Value {
    session.wait(session.command("/compress")["turnId"].text())
}

#[test]
fn a_short_task_in_a_16k_window_is_not_compacted() {
    let daemon = daemon_with_window(16_384);
    read_parts(&daemon, 3, 4000, say(SUMMARY), true);

    assert_eq!(daemon.session().run(TASK)["text"], "PELICAN");

    assert_eq!(summary_requests(&daemon), 0);
}

#[test]
fn thirty_steps_fit_an_8k_window_and_the_task_is_never_forgotten() {
    for reports_usage in [true, false] {
        let daemon = daemon_with_window(8192);
        read_parts(&daemon, 30, 2000, say(SUMMARY), reports_usage);
        let session = daemon.session();

        assert_has(&session.run(TASK), json!({"outcome": "completed", "text": "PELICAN"}));

        assert!(largest_request(&daemon) < 8192, "a request took {}", largest_request(&daemon));
        let resets = session.events("context.reset");
        assert!((2..=10).contains(&resets.len()), "{} compactions", resets.len());
        assert_has(&resets[0], json!({"reason": "compacted", "summary": SUMMARY}));
        let steps: Vec<_> =
            daemon.model.requests().into_iter().filter(Request::allows_tools).collect();
        for (part, request) in steps[1..].iter().enumerate() {
            assert_eq!(request.all_text().matches(TASK).count(), 1);
            assert_contains(request.texts("tool").pop().unwrap(), &format!("Part {part:02}"));
        }
        let rebuilds =
            steps.windows(2).filter(|pair| !pair[1].messages().starts_with(pair[0].messages()));
        assert_eq!(rebuilds.count(), resets.len(), "only a compaction may change the past");
        assert_eq!(steps[30].all_text().matches(SUMMARY).count(), 1);
    }
}

#[test]
fn a_compaction_keeps_the_results_that_the_model_has_yet_to_see() {
    let daemon = daemon_with_window(10_000);
    daemon.configure(json!({"providers": {"test": {"profile": "full"}}}));
    daemon.write("long", "A line of some thirty-two bytes\n".repeat(1000));
    let mut steps = 1..=4;
    daemon.model.respond(move |request| match request.allows_tools().then(|| steps.next()) {
        None => say(SUMMARY),
        Some(Some(step)) => call("read_file", json!({"path": "long", "offset": step}))
            .call("read_file", json!({"path": "long", "offset": 500 + step})),
        Some(None) => say("PELICAN"),
    });

    assert_eq!(daemon.session().run(TASK)["text"], "PELICAN");

    assert!(summary_requests(&daemon) > 0 && largest_request(&daemon) < 10_000);
    for request in daemon.model.requests()[1..].iter().filter(|request| request.allows_tools()) {
        assert!(request.texts("tool").len() >= 2, "{}", request.last_text());
    }
}

#[test]
fn large_results_are_capped_to_fit_a_small_window() {
    let daemon = daemon_with_window(8192);
    read_parts(&daemon, 6, 200_000, say(SUMMARY), true);
    let all_at_once = (0..6).fold(Reply::chat(), |reply, part| {
        reply.call("read_file", json!({"path": part.to_string()}))
    });
    daemon.model.script([all_at_once]);

    assert_eq!(daemon.session().run(TASK)["text"], "PELICAN");

    assert!(largest_request(&daemon) < 8192, "a request took {}", largest_request(&daemon));
}

#[test]
fn reported_usage_starts_compaction_at_the_threshold() {
    let unknown_window = json!({"providers": {"test": {"contextWindow": null}}});
    for (config, threshold) in [
        (json!({}), 160_000),
        (unknown_window, 40_000),
        (json!({"orchestrator": {"contextCompressThreshold": 30_000}}), 30_000),
    ] {
        let daemon = Daemon::start_with(config);
        let session = long_session(&daemon);
        daemon
            .model
            .script([say("Near.").usage(threshold - 500, 1), say("Over.").usage(threshold, 1)]);
        session.run("Fourth.");
        session.run("Fifth.");
        assert_eq!(summary_requests(&daemon), 0);
        daemon.model.script([say(SUMMARY), say("Compacted.")]);
        daemon.model.expect_rebuild();

        daemon.restart();

        assert_eq!(session.run("Sixth.")["text"], "Compacted.", "at {threshold}");
    }
}

#[test]
fn compress_replaces_the_older_part_and_that_lasts() {
    let daemon = Daemon::start();
    let session = long_session(&daemon);
    let before = session.get()["context"]["used"].number();
    daemon.model.script([say(SUMMARY), say("Fine."), say("Still fine.")]);

    assert_eq!(compress(&session)["outcome"], "completed");

    assert_contains(daemon.model.last_request().all_text(), "Oldest question.");
    assert!(session.get()["context"]["used"].number() < before);
    assert_eq!(session.events("assistant.message").len(), 3, "the transcript stays as it was");
    daemon.model.expect_rebuild();
    session.run("Next.");
    daemon.crash_and_restart();
    session.run("And next.");
    assert_contains(daemon.model.last_request().all_text(), SUMMARY);
    assert_lacks(daemon.model.last_request().all_text(), "Oldest answer.");
}

#[test]
fn compaction_drops_the_reasoning_that_was_made_under_the_old_prefix() {
    let daemon = daemon_with_window(8192);
    read_parts(&daemon, 12, 2000, say(SUMMARY), true);

    daemon.session().run(TASK);

    let requests = daemon.model.requests();
    let summary = requests.iter().position(|request| !request.allows_tools()).unwrap();
    assert_contains(requests[summary - 1].body.to_string(), "Thoughts.");
    assert_lacks(requests[summary + 1].body.to_string(), "Thoughts.");
}

#[test]
fn a_bad_summary_changes_nothing() {
    for summary in [
        say(" \n"),
        think("Only thoughts."),
        say("Half a summ").finish("length"),
        Reply::error(400, "No."),
    ] {
        let daemon = Daemon::start();
        let session = long_session(&daemon);
        daemon.model.respond(
            move |request| if request.allows_tools() { say("Fine.") } else { summary.clone() },
        );

        assert_eq!(compress(&session)["outcome"], "failed");

        assert!(session.events("context.reset").is_empty());
        session.run("Next.");
        assert_contains(daemon.model.last_request().all_text(), "Oldest answer.");
    }
}

#[test]
fn a_summary_that_is_cancelled_or_interrupted_changes_nothing() {
    let stops: [fn(&Session); 2] =
        [|session| drop(session.cancel()), |session| session.daemon.crash_and_restart()];
    for stop in stops {
        let daemon = Daemon::start();
        let session = long_session(&daemon);
        daemon.model.script([say("Half a summ").hang(), say("Fine.")]);
        session.command("/compress");
        let request = daemon.model.request(3);

        stop(&session);

        request.until_closed();
        assert_eq!(session.run("Next.")["text"], "Fine.");
        assert_lacks(daemon.model.last_request().all_text(), "Half a summ");
        assert_settled(&session.log());
    }
}

#[test]
fn two_compactions_without_progress_fail_the_turn_with_the_reason() {
    let daemon = daemon_with_window(8192);
    read_parts(&daemon, 30, 2000, Reply::chat(), true);

    let ended = daemon.session().run(TASK);

    assert_has(&ended, json!({"outcome": "failed", "error": {"kind": "context"}}));
    assert_contains(ended["error"]["message"].text(), "summary");
    assert_eq!(summary_requests(&daemon), 2);
}

#[test]
fn the_summary_request_is_trimmed_when_the_window_has_shrunk() {
    let daemon = daemon_with_window(200_000);
    let session = long_session(&daemon);
    daemon.configure(json!({"providers": {"test": {"contextWindow": 8192}}}));
    daemon.model.respond(|request| match (request.tokens(), request.allows_tools()) {
        (8192.., _) => overflow(),
        (_, false) => say(SUMMARY),
        (_, true) => say("It fits."),
    });

    assert_eq!(session.run("Next.")["text"], "It fits.");

    let later = &daemon.model.requests()[3..];
    assert!(!later.is_empty());
    assert!(later.iter().all(|request| request.tokens() < 8192));
}

#[test]
fn an_overflow_compacts_and_retries_once() {
    for (retry, expected) in [
        (say("It fits."), json!({"outcome": "completed", "text": "It fits."})),
        (overflow(), json!({"outcome": "failed", "error": {"kind": "context"}})),
    ] {
        let daemon = daemon_with_window(200_000);
        let session = long_session(&daemon);
        daemon.model.script([overflow(), say(SUMMARY), retry]);

        assert_has(&session.run("Next."), expected);

        assert!(daemon.model.request(5).tokens() < daemon.model.request(3).tokens());
    }
}

#[test]
fn a_server_whose_window_is_unknown_and_small_is_still_served() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"contextWindow": null}}}));
    daemon.model.expect_rebuilds(100);
    daemon.write("a.txt", "A line of some thirty-two bytes\n".repeat(100));
    let mut steps = 1..=20;
    daemon.model.respond(move |request| match (request.tokens(), request.allows_tools()) {
        (8192.., _) => overflow(),
        (_, false) => say(SUMMARY),
        (_, true) => steps.next().map_or(say("PELICAN"), |offset| {
            call("read_file", json!({"path": "a.txt", "offset": offset}))
        }),
    });

    assert_has(&daemon.session().run(TASK), json!({"outcome": "completed", "text": "PELICAN"}));
}

#[test]
fn a_prompt_larger_than_the_window_fails_and_leaves_the_session_usable() {
    let daemon = daemon_with_window(8192);
    daemon.model.respond(|request| match (request.tokens(), request.allows_tools()) {
        (8192.., _) => overflow(),
        (_, false) => say(SUMMARY),
        (_, true) => say("Fine."),
    });
    let session = daemon.session();

    let ended = session.run(&"Far too long. ".repeat(10_000));

    assert_has(&ended, json!({"outcome": "failed", "error": {"kind": "context"}}));
    assert_contains(ended["error"]["message"].text(), "window");
    assert_has(&session.run("A short one."), json!({"outcome": "completed", "text": "Fine."}));
}

fn calls_in_place_of_a_summary() -> [Reply; 4] {
    let written = r#"{"name": "read_file", "arguments": {"path": "next"}}"#;
    [
        call("read_file", json!({"path": "next"})),
        say("Let me read on.").call("read_file", json!({"path": "next"})),
        say(&format!("<tool_call>\n{written}\n</tool_call>")),
        say(&format!("Let me read on.\n```json\n{written}\n```")),
    ]
}

#[test]
fn a_summary_that_is_a_call_is_asked_for_again_without_tools() {
    for reply in calls_in_place_of_a_summary() {
        let daemon = daemon_with_window(200_000);
        let session = long_session(&daemon);
        daemon.model.script([reply, say(SUMMARY)]);

        let ended = session.wait(session.command("/compress")["turnId"].text());

        assert_eq!(ended["outcome"], "completed");
        assert_eq!(session.events("context.reset")[0]["summary"], SUMMARY);
        let again = daemon.model.last_request();
        assert!(again.tools().is_empty());
        assert_contains(again.last_text(), "Oldest answer.");
    }
}

#[test]
fn a_summary_that_is_a_call_twice_changes_nothing() {
    for reply in calls_in_place_of_a_summary() {
        let daemon = Daemon::start();
        let session = long_session(&daemon);
        daemon.model.script([reply.clone(), reply]);

        let ended = session.wait(session.command("/compress")["turnId"].text());

        assert_contains(ended["error"]["message"].text(), "tool call");
        assert!(session.events("context.reset").is_empty());
    }
}
