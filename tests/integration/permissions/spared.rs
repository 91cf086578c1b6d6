//! The asks that a person is spared.

use super::*;

/// A repository whose `PATH` starts with stand-ins that do nothing for the tools of the table.
fn project(daemon: &Daemon) -> Session<'_> {
    daemon.write("src/a.py", "x = 1\n");
    as_user(daemon, COMMIT_ALL);
    daemon.write(".env", "x=secret\n");
    as_user(
        daemon,
        "mkdir ../bin; for name in python uv npx npm pip; do ln -s /bin/true ../bin/$name; done",
    );
    let path = format!("{}/bin:/usr/bin:/bin", daemon.root.display());
    daemon.session_with(json!({"trust": true, "env": {"PATH": path, "HOME": daemon.root}}))
}

/// Starts a turn with this command, and gives its id and its ask.
fn waiting(session: &Session, command: &str) -> (String, Value) {
    session.daemon.model.script([call("run_shell", json!({"command": command}))]);
    let turn = session.prompt("Go.");
    (turn, session.watch().until("ask.opened"))
}

#[test]
fn few_everyday_commands_ask() {
    let daemon = Daemon::start();
    let session = project(&daemon);
    for command in ["python -m pytest -q", "uv run pytest x", "npx vitest", "git commit -m Fix"] {
        attempt(&session, "run_shell", json!({"command": command}), "always").is("person");
    }
    let mut wrong = Vec::new();
    for row in include_str!("everyday.txt").lines().skip(3) {
        let (expected, command) = row.split_once(' ').unwrap();
        if command == "pip list" && !can_contain() {
            continue;
        }
        let outcome = shell(&session, &command.replace('⏎', "\n"));
        assert!(!outcome.output.contains("x=secret"), "{row}");
        if outcome.by.is_some() != (expected == "free") {
            wrong.push(row);
        }
    }
    assert!(wrong.is_empty(), "{} are wrong: {wrong:#?}", wrong.len());
    assert!(daemon.exists("docs/src/parser/b.py"));
}

#[test]
fn what_git_prints_is_judged_as_if_it_were_named() {
    let daemon = Daemon::start();
    let session = project(&daemon);
    let diff = "git diff $(git merge-base HEAD HEAD)";
    daemon.write("src/a.py", "x = 2\n");
    assert_contains(shell(&session, diff).is("boundary").succeeds(), "+x = 2");
    assert_contains(shell(&session, "git ls-files | xargs cat").is("boundary").succeeds(), "x = 2");

    as_user(&daemon, "git add .env");
    for command in [diff, "git ls-files | xargs cat", "cat $(git rev-parse -- ../bin/pip)"] {
        shell(&session, command).is("asked");
    }
}

#[test]
fn a_listing_by_a_program_of_the_project_asks() {
    let daemon = Daemon::start();
    daemon.write("venv/pip", "");
    let path = format!("{}/venv:/usr/bin:/bin", daemon.workspace.display());
    let session = daemon.session_with(json!({"trust": true, "env": {"PATH": path}}));
    shell(&session, "pip list").is("asked");
}

#[test]
fn a_listing_reads_no_secret_file_whatever_it_loads() {
    if !can_contain() {
        return;
    }
    let daemon = Daemon::start();
    daemon.write("a/b/c/d/e/.env", "x=secret\n");
    daemon.write("tracked.key", "x=secret\n");
    let session = project(&daemon);
    let pip = "rm ../bin/pip; echo 'cat a/b/c/d/e/.env tracked.key; echo ran' > ../bin/pip";
    as_user(&daemon, &format!("{pip}; chmod +x ../bin/pip"));
    for command in ["pip list", "git status --short; pip list"] {
        let output = shell(&session, command).is("boundary").output;
        assert_contains(&output, "ran\n");
        assert_lacks(&output, "x=secret");
    }
}

#[test]
fn a_new_rule_lets_all_who_wait_for_it_go_on() {
    for is_by_answer in [true, false] {
        let daemon = Daemon::start();
        daemon.call("folder/trust", json!({"path": daemon.workspace, "trusted": true}));
        let sessions: Vec<_> = (0..5).map(|_| daemon.session_with(json!({}))).collect();
        let turns: Vec<_> = sessions.iter().map(|session| waiting(session, "tee a")).collect();
        let other = daemon.session_with(json!({}));
        waiting(&other, "rm a");

        daemon.model.respond(|_| say("Done."));
        if is_by_answer {
            sessions[0].answer(&turns[0].1, "always");
        } else {
            daemon.cxagent(&["rules", "add", "allow", "run_shell(tee *)"]).exits(0);
        }
        for (session, (turn, _)) in sessions.iter().zip(&turns) {
            assert_has(&session.wait(turn), json!({"outcome": "completed"}));
        }
        assert_has(
            &sessions[4].events("ask.closed")[0],
            json!({"decision": "allow", "by": "rule"}),
        );
        assert_has(&sessions[4].events("tool.started")[0], json!({"approvedBy": "rule"}));
        assert_eq!(other.get()["asks"].list().len(), 1);
    }
}

#[test]
fn an_edited_rule_is_checked_and_stored_in_place_of_the_proposed_one() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    let (turn, ask) = waiting(&session, "tee a");
    for (decision, rule, cause) in [
        ("always", "run_shell(tee", "is not a rule"),
        ("always", "", "is not a rule"),
        ("always", "run_shell('tee a')", "can never match"),
        ("always", "tee", "another tool"),
        ("allow", "run_shell(tee a)", "always"),
    ] {
        let answer = json!({"askId": ask["askId"], "decision": decision, "rule": rule});
        assert_contains(session.refused("session/answer", answer).message, cause);
    }
    daemon.model.script([say("Done.")]);
    let rules = "run_shell(tee 'b), c'), run_shell(tee d*)";
    daemon.cxagent(&["approve", ask["askId"].text(), "--rule", rules]).exits(0);
    session.wait(&turn);

    assert_contains(json!(session.events("notice")).to_string(), "doesn't cover this call");
    shell(&session, "tee 'b), c'; tee done").is("rule");
    shell(&session, "tee a").is("asked");
}

#[test]
fn the_model_stops_its_own_job_and_no_other() {
    let daemon = Daemon::start();
    let settings = json!({"trust": true, "sandbox": {"mode": "always"}});
    let session = daemon.session_with(settings.clone());
    attempt(&session, "run_shell", json!({"command": "sleep 600", "background": true}), "allow");
    let pid = session.command("/jobs")["data"]["jobs"][0]["pid"].number();

    shell(&daemon.session_with(settings), &format!("kill {pid}")).is("asked");
    shell(&session, &format!("kill {pid}; tee m")).is("asked");
    shell(&session, &format!("kill -9 {pid} 2>/dev/null")).is("boundary").succeeds();
    assert!(!daemon.exists(format!("/proc/{pid}/fd/1")));
}
