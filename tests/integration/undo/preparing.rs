//! Where a worktree starts, what it is given before its first turn, and how it is found again.

use super::merge::{merge, repository, within, worker};
use super::*;

#[test]
fn a_worktree_starts_at_its_base_and_goes_back_there() {
    let daemon = repository("");
    by_hand(&daemon, "git tag old; git switch -qc topic; echo topic > a; git commit -qam topic");
    by_hand(&daemon, "git tag aside; git switch -q main; echo main > a; git commit -qam main");
    for (base, content, target) in [
        ("topic", "topic\n", json!("topic")),
        ("old", "one\n", json!("main")),
        ("aside", "topic\n", Value::Null),
    ] {
        let session = daemon.session_with(json!({"worktree": true, "name": base, "base": base}));
        assert_eq!(within(&daemon, base, "cat a"), content);
        assert_eq!(session.get()["worktree"]["target"], target);
    }

    assert_contains(daemon.cxagent(&["merge", "aside"]).exits(2).stderr, "--into");
    let unknown = daemon.cxagent(&["run", "--worktree", "--base=--all", "Hi."]).exits(2);
    assert_contains(unknown.stderr, "no branch, tag or commit");
    daemon.cxagent(&["run", "--base", "old", "Hi."]).exits(2);
}

#[test]
fn the_ignored_files_that_are_named_are_copied_and_never_merged() {
    let daemon = repository(
        "printf '.env\\nconf/\\nother\\n' > .gitignore; printf '.env\\nconf/*.yml\\nloose\\nlate\\n' > .worktreeinclude",
    );
    by_hand(&daemon, "mkdir conf; echo K=1 > .env; touch conf/a.yml conf/b.txt other loose late");
    by_hand(&daemon, "echo late >> .gitignore");

    let session = worker(&daemon, "w", "echo two > a");

    assert_eq!(
        within(&daemon, "w", "cat .env; ls . conf"),
        "K=1\n.:\na\nb\nconf\n\nconf:\na.yml\n"
    );
    assert_contains(session.events("notice")[0]["text"].text(), "late was not copied");
    assert_eq!(merge(&session, json!({"remove": true}), "merged")["removed"], true);
}

#[test]
fn a_list_of_ignored_files_may_be_in_utf_16() {
    let list = r"printf '\377\376/\0c\0\r\0\n\0' > .worktreeinclude";
    let daemon = repository(&format!("echo c > .gitignore; echo copied > c; {list}"));

    worker(&daemon, "w", "true");

    assert_eq!(within(&daemon, "w", "cat c"), "copied\n");
}

#[test]
fn a_list_of_ignored_files_that_is_no_text_is_named() {
    let daemon = repository(r"printf 'a\0' > .worktreeinclude");
    daemon.model.respond(|_| say("Done."));

    for (flags, warnings) in [
        (&["--session", "w"][..], 1),
        (&["--session", "w"], 0),
        (&["--session", "other", "--detach"], 1),
    ] {
        let run = daemon.cxagent(&[&["run", "--worktree", "Go"], flags].concat()).exits(0);
        assert_eq!(run.stderr.matches("save it as UTF-8").count(), warnings, "{}", run.stderr);
    }
}

#[test]
fn the_setup_runs_until_it_has_passed_and_is_no_change_of_the_agents() {
    let daemon = repository("");
    let setup = "echo installing; test -e \"$CXAGENT_REPOSITORY/ready\" && echo x >> made";
    daemon.configure(json!({"worktree": {"setup": setup}}));
    daemon.model.script([say("Begun."), say("Again."), say("Elsewhere.")]);

    let failed = daemon.cxagent(&["run", "--worktree", "--session", "w", "--plan", "Go"]).exits(2);
    assert_contains(failed.stderr, "The setup failed with exit code 1");
    assert!(daemon.model.requests().is_empty());

    daemon.write("ready", "");
    assert_contains(daemon.cxagent(&["continue", "w"]).exits(0).stderr, "installing");
    daemon.restart();
    daemon.cxagent(&["run", "--session", "w", "More"]).exits(0);
    daemon.session().run("Hi.");

    assert_eq!(within(&daemon, "w", "cat made"), "x\n");
    assert!(!daemon.exists("made"));
    let changes = daemon.call("session/changes", json!({"sessionId": "w"}));
    assert_eq!(changes["files"], json!([]));
}

#[test]
fn a_projects_setup_waits_for_approval() {
    let settings = r#"{"worktree": {"setup": "touch made"}}"#;
    let daemon = repository(&format!("mkdir .cxagent; echo '{settings}' > .cxagent/config.json"));
    daemon.model.respond(|_| say("Done."));
    daemon.cxagent(&["trust"]).exits(0);

    worker(&daemon, "early", "").run("Go.");
    let project = daemon.cxagent(&["project", "--json"]).json();
    daemon.cxagent(&["project", "approve", "--digest", project["digest"].text()]).exits(0);
    worker(&daemon, "late", "").run("Go.");

    assert_eq!(by_hand(&daemon, "cd ../workspace.worktrees; ls */made"), "late/made\n");
}

#[test]
fn submodules_are_filled_follow_a_merge_and_keep_a_worktree_only_with_work() {
    let library = "git init -q ../lib; (cd ../lib; echo 1 > v; git add v; git commit -qm one)";
    let daemon = repository(&format!(
        "{library}; git -c protocol.file.allow=always submodule -q add ../lib"
    ));
    by_hand(&daemon, "rm -rf ../lib");
    daemon.session_with(json!({"worktree": true, "name": "untrusted"}));
    assert_eq!(within(&daemon, "untrusted", "ls lib"), "");
    let session = worker(&daemon, "w", "grep 1 lib/v; echo two > a; touch lib/draft");
    by_hand(&daemon, "(cd lib; echo 2 > v; git commit -qam two); git commit -qam update");

    let params = json!({"remove": true, "until": {"command": "grep 2 lib/v"}});
    let merged = merge(&session, params.clone(), "merged");
    assert_contains(merged["text"].text(), "lib (changes in a submodule)");
    assert_eq!(merged["removed"], false);
    within(&daemon, "w", "rm lib/draft");

    let merged = merge(&session, params, "up-to-date");
    assert_eq!(merged["removed"], true, "{merged}");
    assert_eq!(
        by_hand(&daemon, "git status -s; cat lib/v; git -C lib worktree list | wc -l"),
        "2\n1\n"
    );
}

#[test]
fn a_repository_lists_the_sessions_of_its_worktrees() {
    let daemon = repository("mkdir sub; touch sub/c");
    let sub = daemon.workspace.join("sub");
    let session = worker(&daemon, "from-top", "");
    daemon.session_with(json!({"worktree": true, "name": "from-sub", "cwd": sub}));
    daemon.session_with(json!({"name": "plain-sub", "cwd": sub}));

    let by_command = session.command("/sessions")["text"].text().to_owned();
    for listing in [daemon.cxagent(&["sessions"]).exits(0).stdout, by_command] {
        assert_contains(&listing, "from-top");
        assert_contains(&listing, "from-sub");
        assert_lacks(&listing, "plain-sub");
    }
}
