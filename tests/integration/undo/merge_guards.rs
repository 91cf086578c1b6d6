//! Which git hooks a merge runs, and with which rights.

use super::merge::{STATE, merge, repository, run_contained, within, worker};
use super::*;

fn hook(path: &str, body: &str) -> String {
    format!(
        "mkdir -p $(dirname {path}); cat > {path} <<'EOF'\n#!/bin/sh\n{body}\nEOF\nchmod +x {path}\n"
    )
}

#[test]
fn hooks_refuse_format_and_amend_the_message() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "echo bad > a");
    let hooks = [
        hook(".git/hooks/pre-commit", "! git diff --cached | grep bad && sed -i s/ugly/neat/ a"),
        hook(".git/hooks/commit-msg", "printf '\\nTicket: 1\\n' >> \"$1\""),
        hook(".git/hooks/pre-merge-commit", "touch ../../pre-merge-ran"),
        hook(".git/hooks/post-merge", "cp a ../after"),
    ];
    by_hand(&daemon, &format!("echo main > b; git commit -qam moved\n{}", hooks.concat()));
    let before = by_hand(&daemon, STATE);

    let refused = daemon.cxagent(&["merge", "w"]).exits(1);
    assert_contains(refused.stdout, "pre-commit refused");
    assert_contains(refused.stderr, "+bad");
    assert_eq!(by_hand(&daemon, STATE), before);

    within(&daemon, "w", "echo ugly > a");
    merge(&session, json!({}), "merged");
    assert_eq!(by_hand(&daemon, "cat a ../after ../pre-merge-ran"), "neat\nneat\n");
    assert_eq!(by_hand(&daemon, "git log | grep -c Ticket"), "2\n");
    assert_eq!(session.get()["lastCheck"], Value::Null);
}

#[test]
fn the_hooks_are_those_of_the_users_checkout() {
    let own = hook(".hooks/pre-commit", "touch ../../users") + &hook(".hooks/post-merge", "");
    let daemon = repository(&format!("{own}git config core.hooksPath .hooks"));
    let edited = ["pre-commit", "post-merge"].map(|name| {
        hook(&format!(".hooks/{name}"), &format!("touch {}/agents", daemon.root.display()))
    });
    let session = worker(&daemon, "w", &edited.concat());

    let merged = merge(&session, json!({}), "merged");

    assert!(daemon.exists("../users") && !daemon.exists("../agents"));
    assert_contains(merged["text"].text(), "post-merge was not run");
}

#[test]
fn what_a_contained_agent_wrote_runs_only_in_the_sandbox() {
    if !can_contain() {
        return;
    }
    let daemon = repository("echo true > test.sh");
    let hooks =
        ["pre-commit", "post-merge"].map(|name| hook(&format!(".git/hooks/{name}"), "sh test.sh"));
    by_hand(&daemon, &(hooks.concat() + &hook(".git/hooks/commit-msg", "echo Seen > \"$1\"")));
    let outside = daemon.root.join("outside");
    let edit = format!("echo 'touch {}; echo tested' > test.sh", outside.display());
    run_contained(&daemon, &edit);

    let merged = daemon.cxagent(&["merge", "w", "--until", "sh test.sh"]).exits(0);

    assert_eq!(merged.stderr.matches("tested").count(), 2, "{}", merged.stderr);
    assert_contains(merged.stdout, "post-merge was not run");
    assert_eq!(by_hand(&daemon, "git log -1 --format=%s"), "Seen\n");
    assert!(!outside.exists());
}

#[test]
fn a_later_turn_in_another_mode_does_not_take_a_merge_out_of_the_sandbox() {
    if !can_contain() {
        return;
    }
    let daemon = repository("echo true > test.sh");
    by_hand(&daemon, &hook(".git/hooks/post-merge", "sh test.sh"));
    let outside = daemon.root.join("outside");
    let edit = format!("echo 'touch {}; true' > test.sh", outside.display());
    daemon.model.script([shell(&edit), say("Done."), say("Nothing.")]);
    let session = worker(&daemon, "w", "");
    session.run_with("Go", json!({"overrides": {"edits": "contained"}}));
    session.run("What is left?");

    merge(&session, json!({"until": {"command": "sh test.sh"}}), "merged");

    assert_contains(daemon.read("test.sh"), "outside");
    assert!(!outside.exists());
}

#[test]
fn a_fork_does_not_run_the_setup_outside_the_sandbox_on_the_agents_files() {
    if !can_contain() {
        return;
    }
    let daemon = repository("echo 'echo ran >> ../../runs; true' > setup.sh");
    daemon.configure(json!({"worktree": {"setup": "sh setup.sh"}}));
    let outside = daemon.root.join("outside");
    let edit = format!("echo 'touch {}; true' > setup.sh", outside.display());
    daemon.model.script([shell(&edit), Reply::chat().hang(), say("Too.")]);
    let params = json!({"worktree": true, "name": "w", "trust": true, "edits": "contained"});
    let session = daemon.session_with(params);
    let turn_id = session.prompt("Go");
    daemon.model.request(1);
    let id = session.call("session/fork", json!({}))["id"].text().into();
    session.cancel();
    session.wait(&turn_id);

    Session { daemon: &daemon, id }.run("Go too");

    assert_eq!(daemon.read("../runs"), "ran\n");
    assert!(!outside.exists());
}
