//! The ask for a host that is not listed.

use super::*;

/// Starts a turn with this reply, and gives the turn's id and the first ask.
fn until_ask(session: &Session, reply: Reply) -> (String, Value) {
    session.daemon.model.script([reply, say("Done.")]);
    let turn_id = session.prompt("Go.");
    (turn_id, open_ask(session))
}

fn open_ask(session: &Session) -> Value {
    eventually("an ask is open", || session.get()["asks"][0].is_object());
    session.get()["asks"][0].clone()
}

#[test]
fn parallel_connections_share_one_ask_whose_answer_holds_for_the_command() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let session = contained(&daemon, Some(&upstream), json!({}));
    let line =
        format!("python3 fetch.py {}; python3 fetch.py http://a.test", "http://a.test ".repeat(8));
    for (round, (decision, shown)) in
        [("deny", "403 The sandbox refused"), ("allow", "200 from outside")].into_iter().enumerate()
    {
        let (turn_id, ask) = until_ask(&session, shell(&line));
        let expected = json!({"summary": "Connect to a.test:80", "rule": "domain(a.test)", "tool": "run_shell"});
        assert_has(&ask, expected);
        assert!(upstream.seen().is_empty());
        session.answer(&ask, decision);
        session.wait(&turn_id);
        assert_eq!(last_output(&session).matches(shown).count(), 9, "{}", last_output(&session));
        assert_eq!(session.events("ask.opened").len(), round + 1);
    }
}

#[test]
fn always_stores_the_host_for_the_folder_until_the_rule_is_removed() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let session = contained(&daemon, Some(&upstream), json!({}));
    let (turn_id, ask) = until_ask(&session, shell("python3 fetch.py tunnel://a.test:443"));
    session.answer(&ask, "always");
    session.wait(&turn_id);

    let other = contained(&daemon, Some(&upstream), json!({"onAsk": "deny"}));
    assert_contains(fetch(&other, "http://a.test"), "200 from outside");
    assert_contains(daemon.cxagent(&["rules"]).exits(0).stdout, "domain(a.test)");
    daemon.cxagent(&["rules", "remove", "domain(a.test)"]).exits(0);
    assert_contains(fetch(&other, "http://a.test"), "403");
}

#[test]
fn the_timeout_stands_still_while_a_person_is_asked() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let session = contained(&daemon, Some(&upstream), json!({}));
    // Bash itself connects, so that a slow start can't use up the time.
    let command = r#"exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}
        printf 'GET http://a.test/ HTTP/1.0\r\n\r\n' >&3; sleep 1.5; echo > waited; cat <&3; sleep 60"#;
    let arguments = json!({"command": command, "timeout_seconds": 1});
    let (turn_id, ask) = until_ask(&session, call("run_shell", arguments));
    eventually("the timeout has passed", || daemon.exists("waited"));
    session.answer(&ask, "allow");
    session.wait(&turn_id);
    assert_contains(last_output(&session), "from outside");
    assert_contains(last_output(&session), "Timed out after 1 s");
}

#[test]
fn the_ask_is_withdrawn_when_its_command_ends() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let session = contained(&daemon, Some(&upstream), json!({}));
    let command =
        "python3 fetch.py http://a.test & until [ -e stop ]; do sleep 0.02; done; kill $!; wait";
    let (turn_id, _) = until_ask(&session, shell(command));
    daemon.write("stop", "");
    session.wait(&turn_id);
    assert_contains(last_output(&session), "ended before the user answered");
    assert_eq!(session.events("ask.closed")[0]["decision"], "withdrawn");

    let (turn_id, _) = until_ask(&session, shell("python3 fetch.py http://a.test"));
    session.cancel();
    assert_eq!(session.wait(&turn_id)["outcome"], "cancelled");
    assert_settled(&session.log());
    assert!(upstream.seen().is_empty());
}

#[test]
fn a_job_keeps_its_proxy_and_asks_after_its_turn() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let session = contained(&daemon, Some(&upstream), json!({}));
    let command = "until [ -e go ]; do sleep 0.02; done; \
        python3 fetch.py http://a.test http://b.test > got; mv got done; sleep 60";
    daemon
        .model
        .script([call("run_shell", json!({"command": command, "background": true})), say("Done.")]);
    session.run_with("Go.", json!({"overrides": {"sandbox": {"domains": ["a.test"]}}}));
    daemon.write("go", "");

    let ask = open_ask(&session);
    assert_eq!(ask["summary"], "Connect to b.test:80");
    session.answer(&ask, "deny");
    eventually("the job has fetched", || daemon.exists("done"));
    assert_eq!(upstream.seen(), ["GET http://a.test/"]);
    daemon.model.script([say("Seen.")]);
    session.run("And?");
    let request = daemon.model.last_request().body.to_string();
    assert_contains(request, "The sandbox refused a connection to b.test:80. The user denied");
}

#[test]
fn a_jobs_ask_outlasts_the_turn_in_which_it_was_opened() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let session = contained(&daemon, Some(&upstream), json!({}));
    let gate = Gate::default();
    let arguments = json!({"command": "python3 fetch.py http://a.test", "background": true});
    daemon.model.script([call("run_shell", arguments), say("Done.").after(&gate)]);
    let turn_id = session.prompt("Go.");
    open_ask(&session);
    gate.open();
    session.wait(&turn_id);

    session.answer(&open_ask(&session), "allow");
    eventually("the job has fetched", || upstream.seen() == ["GET http://a.test/"]);
}

#[test]
fn a_command_cannot_flood_the_log_with_hosts() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let session = contained(&daemon, Some(&upstream), json!({"onAsk": "deny"}));
    let (output, ended) =
        turn(&session, shell("python3 fetch.py http://h{1..40}.test | grep -c 403"));
    assert!(output.starts_with("40\n"), "{output}");
    assert_eq!(ended["denials"].as_array().unwrap().len(), 20);
}
