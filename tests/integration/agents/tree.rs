//! What reaches through the tree of agents: cancels, budgets, rules, asks and crashes.

use super::*;

/// Starts a turn whose child hangs in its first reply.
fn start_hanging_child(daemon: &Daemon, params: Value) -> (Session<'_>, String, Session<'_>) {
    daemon.model.script([delegate("", "Go"), say("So far").hang()]);
    let parent = daemon.session();
    let turn = parent.prompt_with("Go", params);
    let id = parent.watch().until("tool.started")["childId"].text().into();
    let child = Session { daemon, id };
    child.watch().until("assistant.delta");
    (parent, turn, child)
}

fn outcome(session: &Session) -> Value {
    session.call("session/wait", json!({}))["outcome"].clone()
}

#[test]
fn a_cancel_ends_a_child_and_its_command() {
    let daemon = Daemon::start();
    daemon.model.script([delegate("", "Go"), shell("echo $$ > pid; sleep 600")]);
    let parent = daemon.session();
    parent.prompt("Go");
    let pid = daemon.pid_in("pid");

    parent.cancel();

    assert!(!is_running(pid));
    for session in [&children(&parent)[0], &parent] {
        assert_settled(&session.log());
        assert_eq!(outcome(session), "cancelled");
    }
}

#[test]
fn a_child_can_be_cancelled_alone() {
    let daemon = Daemon::start();
    let (parent, turn, child) = start_hanging_child(&daemon, json!({}));
    daemon.model.script([say("I do it myself.")]);

    child.cancel();

    assert_eq!(parent.wait(&turn)["outcome"], "completed");
    assert_eq!(results(&parent), ["Status: cancelled.\n\nSo far"]);
}

#[test]
fn a_crash_or_a_stop_in_a_child_leaves_both_logs_valid() {
    for (end, reason) in [(Daemon::kill as fn(&Daemon), "crashed"), (Daemon::stop, "stopped")] {
        let daemon = Daemon::start();
        let (parent, _, child) = start_hanging_child(&daemon, json!({}));

        end(&daemon);
        daemon.launch();

        for session in [&child, &parent] {
            assert_settled(&session.log());
            assert_has(
                &session.events("turn.ended")[0],
                json!({"outcome": "interrupted", "reason": reason}),
            );
        }
        daemon.model.script([say("Taken up.")]);
        let turn = parent.call("session/continue", json!({}));
        assert_eq!(parent.wait(turn["turnId"].text())["text"], "Taken up.");
    }
}

#[test]
fn a_child_spends_its_parents_tokens() {
    let daemon = Daemon::start();
    daemon.model.script([
        delegate("", "Go").usage(400, 0),
        call("glob", json!({"pattern": "*"})).usage(700, 0),
        say("The child's summary."),
        say("The parent's summary."),
    ]);
    let parent = daemon.session();

    let ended = parent.run_with("Go", json!({"budget": {"tokens": 1000}}));

    assert_has(&ended, json!({"outcome": "capped", "text": "The parent's summary."}));
    assert_eq!(outcome(&children(&parent)[0]), "capped");
}

#[test]
fn the_parents_time_budget_stops_a_child() {
    let daemon = Daemon::start();
    daemon.model.respond(|request| match request.allows_tools() {
        true if is_from_child(request) => say("So far").hang(),
        true => delegate("", "Go"),
        false => say("Out of time."),
    });

    // On a busy machine a short budget can run out before the child has started.
    for seconds in [1, 4, 16] {
        let parent = daemon.session();
        let ended = parent.run_with("Go", json!({"budget": {"seconds": seconds}}));

        assert_has(&ended, json!({"outcome": "capped", "text": "Out of time."}));
        if let Some(child) = children(&parent).first() {
            assert_eq!(outcome(child), "cancelled");
            return;
        }
    }
    panic!("no child started within the budget");
}

#[test]
fn a_childs_ask_is_answered_on_its_parent() {
    let daemon = Daemon::start();
    let write = |path| call("write_file", json!({"path": path, "content": "new"}));
    daemon.model.script([delegate("", "Go"), write("a.txt"), write("b.txt")]);
    let parent = daemon.session_with(json!({}));
    let (turn, mut events) = (parent.prompt("Go"), parent.watch());

    let ask = events.until("ask.opened");
    assert_has(
        &ask,
        json!({"childId": children(&parent)[0].id, "tool": "write_file", "turnId": turn}),
    );
    parent.answer(&ask, "allow");
    events.until("ask.opened");
    parent.cancel();

    assert_eq!(parent.wait(&turn)["changedFiles"], json!([daemon.workspace.join("a.txt")]));
    assert_eq!(each(&parent.events("ask.closed"), "decision"), json!(["allow", "withdrawn"]));
    assert!(!daemon.exists("b.txt"));
}

#[test]
fn a_run_with_nobody_attached_waits_for_no_ask_or_question() {
    let daemon = Daemon::start();
    let question = || call("ask_user", json!({"questions": [{"question": "Which?"}]}));
    daemon.model.script([
        delegate("", "Go"),
        shell("touch m"),
        question(),
        say("Blocked."),
        question(),
        say("Done."),
    ]);

    assert_eq!(daemon.cxagent(&["run", "Go"]).exits(3).stdout, "Done.\n");

    assert_contains(daemon.model.request(3).last_text(), "ask_user is not available");
    assert_contains(
        daemon.model.request(4).last_text(),
        "nobody could approve them: 1. The first: Run touch m",
    );
    assert_contains(daemon.model.request(5).last_text(), "ask_user is not available");
}

#[test]
fn a_deny_rule_of_the_turn_hides_a_file_from_a_childs_search() {
    let daemon = Daemon::start();
    daemon.write("private.txt", "needle secret\n");
    daemon.write("public.txt", "needle\n");
    daemon.model.script([
        delegate("explore", "Go"),
        call("grep", json!({"pattern": "needle"})),
        say("One."),
        say("Done."),
    ]);

    daemon.session().run_with("Go", json!({"overrides": {"deny": ["read_file(private.txt)"]}}));

    let found = daemon.model.request(2).last_text();
    assert_contains(&found, "public.txt\n1:needle");
    assert_lacks(found, "secret");
}

#[test]
fn a_rewind_undoes_a_childs_edit() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "old");
    let edit =
        call("replace_in_file", json!({"path": "a.txt", "pattern": "old", "replacement": "new"}));
    daemon.model.script([delegate("", "Go"), edit, say("Edited."), say("Done.")]);
    let parent = daemon.session();
    parent.run("Go");
    assert_eq!(daemon.read("a.txt"), "new");

    parent.call("session/rewind", json!({}));

    assert_eq!(daemon.read("a.txt"), "old");
}

#[test]
fn a_warning_about_a_childs_provider_reaches_the_parent_once() {
    let daemon = Daemon::prepare();
    let mut odd = daemon.model.provider();
    odd["extraBody"] = json!({"messages": []});
    daemon.configure(json!({"providers": {"odd": odd}, "agents": {"test": {"provider": "odd"}}}));
    let daemon = daemon.started();
    daemon.model.script([delegate("test", "One").call("agent", task("test", "Two"))]);
    daemon.model.respond(|_| say("Done."));
    let parent = daemon.session();

    parent.run("Go");

    let notices = parent.events("notice");
    assert_eq!(notices.len(), 1);
    assert_contains(notices[0]["text"].text(), "extraBody");
}
