//! What outlasts a full window: the parts that a compaction keeps, and all that `recall` finds.

use crate::support::*;

fn start() -> Daemon {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"contextWindow": 16_384}}}));
    daemon.model.expect_rebuilds(100);
    daemon.model.respond(|request| {
        if request.allows_tools() { say(&"Words. ".repeat(300)) } else { say("A summary.") }
    });
    daemon
}

fn compress(session: &Session, focus: &str) {
    let turn = session.command(&format!("/compress {focus}"));
    assert_eq!(session.wait(turn["turnId"].text())["outcome"], "completed");
}

/// Has the model call the tool, and gives the result.
fn recall(session: &Session, arguments: Value) -> String {
    session.daemon.model.script([call("recall", arguments), say("Seen.")]);
    session.run("Think back.");
    session.events("tool.finished").pop().unwrap()["output"].text().into()
}

#[test]
fn old_output_is_dropped_in_rare_batches_and_can_be_recalled() {
    let daemon = start();
    for part in 0..40 {
        daemon.write(part.to_string(), format!("Part {part:02} has this line.\n").repeat(100));
        daemon.model.script([call("read_file", json!({"path": part.to_string()}))]);
    }
    let session = daemon.session();

    assert_eq!(session.run("Read all parts.")["outcome"], "completed");

    let requests = daemon.model.requests();
    assert!(requests.iter().all(|request| request.allows_tools() && request.tokens() < 16_384));
    let resets = session.events("context.reset");
    assert!((2..=5).contains(&resets.len()), "{} batches", resets.len());
    assert!(resets.iter().all(|reset| reset["reason"] == "trimmed"));
    for (part, request) in requests[1..].iter().enumerate() {
        assert_contains(request.last_text(), &format!("Part {part:02}"));
        let has_lost_output = !request.all_text().contains("Part 00");
        assert_eq!(request.tools().contains(&"recall"), has_lost_output, "at step {part}");
    }
    let seq = &session.events("tool.finished")[0]["seq"];
    assert_contains(&requests[40].texts("tool")[0], &format!("recall seq {seq}."));

    daemon.crash_and_restart();
    assert_eq!(recall(&session, json!({"seq": seq})).matches("Part 00 has").count(), 100);
    assert!(daemon.model.last_request().messages().starts_with(requests[40].messages()));
    assert_eq!(daemon.model.last_request().tools(), requests[40].tools());
    let found = recall(&session, json!({"query": "LINE part"}));
    assert!(found.len() < 8000 && found.contains(" of 40 entries"), "{found}");
    assert_contains(
        recall(&session, json!({"query": "part 17"})).lines().next().unwrap(),
        "Part 17",
    );
}

#[test]
fn compactions_keep_the_users_words_the_changed_files_and_the_jobs() {
    let daemon = start();
    let session = daemon.session_with(json!({"onAsk": "allow"}));
    daemon.model.script([
        call("write_file", json!({"path": "made.txt", "content": "x"})),
        call("run_shell", json!({"command": "sleep 600", "background": true})),
    ]);
    session.run("Never touch the folder legacy.");

    for round in 0..3 {
        session.run(&format!("Round {round}."));
        compress(&session, "the parser's errors");
    }

    let instructions = daemon.model.last_request().last_text();
    for told in ["the parser's errors", "user's earlier messages", "changed files", "running jobs"]
    {
        assert_contains(&instructions, told);
    }
    session.run("Next.");
    let opening = &daemon.model.last_request().texts("user")[0];
    for kept in ["Never touch the folder legacy.", "Round 0.", "- made.txt", "(`sleep 600`)"] {
        assert_eq!(opening.matches(kept).count(), 1, "{kept} in {opening}");
    }
}

#[test]
fn what_was_cleared_undone_or_said_elsewhere_is_not_recalled() {
    let daemon = start();
    daemon.session().run("The code is ELSEWHERE.");
    let session = daemon.session();
    session.run("The code is CLEARED.");
    session.command("/clear");
    let attachments = json!([{"type": "text", "text": "The key is ATTACHED."}]);
    session.run_with("The code is KEPT.", json!({"attachments": attachments}));
    session.run("The code is UNDONE.");
    session.command("/undo");
    assert_contains(recall(&session, json!({"query": "code"})), "no such tool");
    compress(&session, "");

    let found = recall(&session, json!({"query": "the code"}));

    assert!(found.contains("KEPT") && found.contains("1 of 1"), "{found}");
    assert_contains(recall(&session, json!({"query": "attached"})), "The key is ATTACHED.");
    let prompts = session.events("user.message");
    for gone in [&prompts[0], &prompts[2]] {
        assert_contains(recall(&session, json!({"seq": gone["seq"]})), "has no entry");
    }
    for word in ["ELSEWHERE", "CLEARED", "UNDONE"] {
        assert_lacks(daemon.model.last_request().all_text(), word);
    }

    session.run("The last turn.");
    session.command("/clear");
    session.run("Afresh.");
    assert!(!daemon.model.last_request().tools().contains(&"recall"));
    session.call(
        "session/rewind",
        json!({"turnId": session.events("turn.ended").iter().nth_back(1).unwrap()["turnId"]}),
    );
    assert_contains(recall(&session, json!({"query": "the code"})), "KEPT");
}

#[test]
fn a_fork_of_a_rewound_session_names_its_own_place_of_dropped_output() {
    let daemon = start();
    for part in 0..20 {
        daemon.write(part.to_string(), format!("Part {part:02} has this line.\n").repeat(100));
        daemon.model.script([call("read_file", json!({"path": part.to_string()}))]);
    }
    let session = daemon.session();
    session.run("Read all parts.");
    session.run("A mistake.");
    session.command("/undo");

    let fork = session.call("session/fork", json!({}));
    let fork = Session { daemon: &daemon, id: fork["id"].text().into() };

    let seqs = [&session, &fork].map(|session| {
        session.run("Go on.");
        let seq = session.events("tool.finished")[1]["seq"].number();
        assert_contains(&daemon.model.last_request().texts("tool")[1], &format!("seq {seq}."));
        seq
    });
    assert_ne!(seqs[0], seqs[1]);
}
