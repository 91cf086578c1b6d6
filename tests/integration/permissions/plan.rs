//! Plan mode: what the gate refuses, and what becomes of the plan.

use super::*;

const PLAN: &str = "1. Write hello into a.txt.\n2. Check it with `cat`.";

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

fn plan_file(session: &Session) -> String {
    format!("plans/plan-{:.8}.md", session.id)
}

/// Starts a turn that offers [`PLAN`], and gives its id and its ask.
fn offered(session: &Session, params: Value) -> (String, Value) {
    session.daemon.model.script([say(PLAN)]);
    let turn = session.prompt_with("Greet.", params);
    let is_ours = |event: &Value| event["type"] == "ask.opened" && event["turnId"] == turn;
    let ask = session.watch().until_match(is_ours);
    assert_has(&ask, json!({"kind": "plan", "plan": PLAN}));
    (turn, ask)
}

/// Compacts the conversation, and gives the body of the next request.
fn after_compaction(session: &Session) -> String {
    session.daemon.model.expect_rebuilds(10);
    session.daemon.model.script([say("More."), say("A summary."), say("Fine.")]);
    session.run_with(&"Other work. ".repeat(200), json!({"overrides": {"onAsk": "deny"}}));
    session.wait(session.command("/compress")["turnId"].text());
    session.run_with("Go on.", json!({"overrides": {"onAsk": "deny"}}));
    let body = session.daemon.model.last_request().body.to_string();
    assert_contains(&body, "A summary.");
    body
}

#[test]
fn every_change_but_the_plan_is_refused_whatever_the_rules_say() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "old\n");
    as_user(&daemon, COMMIT_ALL);
    let allow = ["run_shell", "write_file", "http_request"];
    for edits in ["accept-edits", "contained"] {
        let settings = json!({"work": "plan", "trust": true, "onAsk": "allow", "allow": allow, "edits": edits});
        let session = daemon.session_with(settings);
        for command in ["git commit --amend -m x", "python3 -c 'open(\"m\", \"w\")'", "touch m"] {
            assert_contains(shell(&session, command).is("refused").fails(), "Plan mode is on");
        }
        let write = |path: &str| {
            attempt(&session, "write_file", json!({"path": path, "content": PLAN}), "deny")
        };
        write("m").is("refused");
        shell(&session, "git log --oneline").is("boundary").succeeds();
        write(&plan_file(&session)).is("boundary").succeeds();
    }
    assert!(!daemon.exists("m"));
}

#[test]
fn a_link_does_not_lead_the_plan_elsewhere() {
    let daemon = Daemon::start();
    as_user(&daemon, "mkdir src; ln -s src plans");
    let session = daemon.session_with(json!({"work": "plan", "onAsk": "allow"}));
    let arguments = json!({"path": plan_file(&session), "content": PLAN});
    attempt(&session, "write_file", arguments, "deny").is("refused");
}

#[test]
fn a_sub_agent_is_refused_too() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"work": "plan", "trust": true, "onAsk": "allow"}));
    daemon.model.script([
        call("agent", json!({"description": "Do", "prompt": "Do it."})),
        write("m", "a").call("write_file", json!({"path": plan_file(&session), "content": "a"})),
        say("I can't."),
        say(PLAN),
    ]);
    assert_has(&session.run("Greet."), json!({"outcome": "completed", "text": PLAN}));
    assert_contains(daemon.model.request(2).last_text(), "Plan mode is on");
    assert!(!daemon.exists("m") && !daemon.exists("plans"));
}

#[test]
fn an_approval_returns_to_the_edit_mode_and_the_turn_goes_on() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"trust": true, "edits": "always-ask"}));
    daemon.model.script([say("Hello.")]);
    session.run("Hello.");
    assert_eq!(session.command("/mode work plan")["data"]["work"], "plan");
    let (turn, ask) = offered(&session, json!({}));
    assert_contains(daemon.model.last_request().body.to_string(), "Plan mode is on");
    for answer in
        [json!({"decision": "always"}), json!({"decision": "deny", "edits": "always-ask"})]
    {
        session.refused("session/answer", patched(answer, json!({"askId": ask["askId"]})));
    }

    daemon.model.script([write("a.txt", "hello"), say("Done.")]);
    session.answer(&ask, "allow");
    let edit = session.watch().until_match(|event| event["kind"] == "permission");
    assert_contains(daemon.model.last_request().last_text(), "you may edit");
    session.answer(&edit, "allow");
    assert_has(&session.wait(&turn), json!({"outcome": "completed", "text": "Done."}));
    assert_has(&session.get(), json!({"work": "build", "edits": "always-ask"}));
}

#[test]
fn a_plan_is_sent_back_and_then_approved_in_another_edit_mode() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    let (turn, ask) =
        offered(&session, json!({"overrides": {"work": "plan", "edits": "always-ask"}}));

    daemon.model.script([write(&plan_file(&session), "A better plan."), say("It is written.")]);
    daemon.cxagent(&["answer", ask["askId"].text(), "Be polite."]).exits(0);
    let ask = session.watch().until_match(|event| event["plan"] == "A better plan.");
    assert_contains(daemon.model.request(1).last_text(), "Be polite.");
    assert_contains(daemon.cxagent(&["asks", &session.id]).exits(0).stdout, "A better plan.");

    daemon.model.script([write("a.txt", "hello"), say("Done.")]);
    daemon.cxagent(&["approve", ask["askId"].text(), "--edits", "accept-edits"]).exits(0);
    assert_has(&session.wait(&turn), json!({"text": "Done."}));
    assert!(daemon.exists("a.txt"));
}

#[test]
fn a_bare_no_ends_the_turn_and_keeps_the_mode() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"work": "plan"}));
    let (turn, ask) = offered(&session, json!({}));
    session.answer(&ask, "deny");
    assert_has(&session.wait(&turn), json!({"outcome": "completed", "text": PLAN}));

    let (turn, _) = offered(&session, json!({}));
    session.cancel();
    assert_has(&session.wait(&turn), json!({"outcome": "cancelled"}));
    assert_eq!(session.get()["work"], "plan");
}

#[test]
fn a_script_gets_the_plan_and_nothing_is_approved() {
    let daemon = Daemon::start();
    daemon.model.script([say(PLAN)]);
    assert_eq!(daemon.cxagent(&["run", "--plan", "--yes", "Greet."]).exits(0).stdout.trim(), PLAN);

    let session = daemon.session_with(json!({}));
    let run = || daemon.cxagent(&["run", "--resume", &session.id, "--plan", "Go."]).exits(0).stdout;
    daemon.model.script([write(&plan_file(&session), PLAN), say("Written."), say("Another plan.")]);
    assert_eq!(run().trim(), PLAN);
    assert_eq!(run().trim(), "Another plan.");
    assert!(session.events("ask.opened").is_empty());
}

#[test]
fn an_approved_plan_outlasts_a_restart_a_fork_and_a_compaction_but_not_a_rewind() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"work": "plan"}));
    let (turn, ask) = offered(&session, json!({}));
    daemon.model.script([say("Done.")]);
    session.answer(&ask, "allow");
    session.wait(&turn);
    daemon.restart();
    let fork = session.call("session/fork", json!({}));
    let fork = Session { daemon: &daemon, id: fork["id"].text().into() };

    let kept = json!(format!("approved this plan:\n\n{PLAN}")).to_string();
    for session in [&session, &fork] {
        let body = after_compaction(session);
        assert_contains(&body, kept.trim_matches('"'));
        assert!(!body.contains("Plan mode is on"));
    }
    session.call("session/rewind", json!({"turnId": turn}));
    assert!(!after_compaction(&session).contains("approved this plan"));
}

#[test]
fn a_check_is_refused_if_nobody_can_approve_the_plan() {
    let daemon = Daemon::start();
    for flags in [&[][..], &["--yes"]] {
        let arguments = [&["run", "--plan", "--until", "false", "Greet."], flags].concat();
        assert_contains(daemon.cxagent(&arguments).exits(2).stderr, "the check would never run");
    }
    let session = daemon.session_with(json!({"work": "plan"}));
    let prompt =
        json!({"text": "Go.", "until": {"command": "false"}, "outputSchema": {"type": "object"}});
    assert_contains(session.refused("session/prompt", prompt).message, "output schema");
    assert!(daemon.model.requests().is_empty());
}

#[test]
fn a_turn_with_a_check_is_completed_only_after_an_approval_and_a_pass() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    let params = json!({"overrides": {"work": "plan"}, "until": {"command": "grep hello a.txt"}});
    let (turn, ask) = offered(&session, params.clone());
    session.answer(&ask, "deny");
    assert_has(&session.wait(&turn), json!({"outcome": "failed", "text": PLAN, "check": null}));

    let (turn, ask) = offered(&session, params);
    daemon.model.script([say("Done."), write("a.txt", "hello"), say("Now it is.")]);
    session.answer(&ask, "allow");

    assert_has(&session.wait(&turn), json!({"outcome": "completed", "check": {"exitCode": 0}}));
    assert_contains(daemon.model.request(2).last_text(), "grep hello a.txt");
    assert_eq!(each(&session.events("check.finished"), "exitCode"), json!([2, 0]));
}
