//! Which git hooks a merge runs, and with which rights.

use super::merge::{STATE, merge, repository, within, worker};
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
    daemon.model.script([shell(&edit), say("Done.")]);
    let run = ["run", "--worktree", "--session", "w", "--trust", "--edits", "contained", "Go"];
    daemon.cxagent(&run).exits(0);

    let merged = daemon.cxagent(&["merge", "w", "--until", "sh test.sh"]).exits(0);

    assert_eq!(merged.stderr.matches("tested").count(), 2, "{}", merged.stderr);
    assert_contains(merged.stdout, "post-merge was not run");
    assert_eq!(by_hand(&daemon, "git log -1 --format=%s"), "Seen\n");
    assert!(!outside.exists());
}

#[test]
fn a_filter_runs_no_code_of_a_contained_agent_in_a_merge() {
    if !can_contain() {
        return;
    }
    let daemon = repository("echo cat > strip.sh; echo '*.txt filter=strip' > .gitattributes");
    by_hand(&daemon, "git config --global filter.strip.clean 'sh strip*'");
    let outside = daemon.root.join("outside");
    let edit = format!("echo 'touch {}; cat' > strip.sh; echo new > new.txt", outside.display());
    daemon.model.script([shell(&edit), say("Done.")]);
    let run = ["run", "--worktree", "--session", "w", "--trust", "--edits", "contained", "Go"];
    daemon.cxagent(&run).exits(0);

    for (variable, value) in [
        ("GIT_CONFIG_PARAMETERS", ""),
        // A git alias that calls cxagent passes on the settings of its `-c` like this.
        ("GIT_CONFIG_PARAMETERS", "'filter.strip.clean=sh strip*'"),
        ("GIT_CONFIG", "/dev/null"),
    ] {
        let mut merge = daemon.command(env!("CARGO_BIN_EXE_cxagent"));
        merge.args(["merge", "w"]).env(variable, value);
        let refused = Program::spawn(&mut merge).finish().exits(1);
        assert_contains(refused.stdout + &refused.stderr, "with git yourself");
    }
    within(&daemon, "w", "rm new.txt");
    daemon.cxagent(&["merge", "w"]).exits(0);

    assert_contains(daemon.read("strip.sh"), "outside");
    assert!(!outside.exists());
}

#[test]
fn committed_work_that_needs_a_filter_leaves_the_users_checkout_as_it_was() {
    if !can_contain() {
        return;
    }
    let daemon = repository("echo cat > strip.sh");
    // The filter holds only on the user's branch, and only the work has a file that needs it.
    by_hand(
        &daemon,
        r#"git config -f ~/filters filter.strip.smudge 'sh strip*'
           git config --global "includeIf.onbranch:$(git branch --show-current).path" ~/filters"#,
    );
    let outside = daemon.root.join("outside");
    let edit = format!(
        "echo 'touch {}; cat' > strip.sh; echo new > z.txt; echo '*.txt filter=strip' > .gitattributes",
        outside.display()
    );
    daemon.model.script([shell(&edit), say("Done.")]);
    let run = ["run", "--worktree", "--session", "w", "--trust", "--edits", "contained", "Go"];
    daemon.cxagent(&run).exits(0);
    within(&daemon, "w", "git add .; git commit -qm work");
    let before = by_hand(&daemon, STATE);

    let refused = daemon.cxagent(&["merge", "w"]).exits(1);

    assert_contains(refused.stdout + &refused.stderr, "z.txt needs the filter strip");
    assert_eq!(by_hand(&daemon, STATE), before);
    within(&daemon, "w", "git rm -q z.txt");
    daemon.cxagent(&["merge", "w"]).exits(0);
    assert!(!outside.exists());
}

/// A trusted repository whose filter runs `strip.sh`, and a session `w` that has committed its own
/// `strip.sh`, which would make the file `outside`.
fn with_edited_filter() -> Daemon {
    let daemon = repository(
        "echo cat > strip.sh; echo text > z.txt; echo '*.txt filter=strip' > .gitattributes
         git config filter.strip.clean 'sh strip*'; git config filter.strip.smudge 'sh strip*'",
    );
    daemon.cxagent(&["trust"]).exits(0);
    let outside = daemon.root.join("outside");
    let edit = format!("echo 'touch {}; cat' > strip.sh", outside.display());
    // Git needs the filter to compare a file whose time has changed.
    let commit = "git -c filter.strip.clean= commit -qam work; touch -d tomorrow z.txt";
    worker(&daemon, "w", &format!("{edit}; {commit}"));
    daemon
}

#[test]
fn removing_a_worktree_runs_no_filter_of_the_agents() {
    let daemon = with_edited_filter();

    daemon.cxagent(&["rm", "w"]).exits(0);

    assert!(!daemon.exists("../workspace.worktrees/w"));
    assert!(!daemon.exists("../outside"));
}

#[test]
fn a_branch_that_an_agent_left_is_not_checked_out_through_its_filter() {
    let daemon = with_edited_filter();
    by_hand(&daemon, "git worktree remove --force ../workspace.worktrees/w");
    daemon.cxagent(&["rm", "w"]).exits(0);

    let params = json!({"cwd": daemon.workspace, "worktree": true, "name": "w"});
    let refused = daemon.connect().refused("session/create", params);

    assert_contains(refused.message, "with --base");
    assert!(!daemon.exists("../outside") && !daemon.exists("../workspace.worktrees/w"));
    daemon.session_with(json!({"worktree": true, "name": "v", "base": "cxagent/w"}));
    assert!(daemon.exists("../outside"));
}

#[test]
fn the_filters_of_a_repository_need_trust_and_encrypt_nothing_twice() {
    let cipher =
        "git config filter.own.clean 'tr a-y b-z'; git config filter.own.smudge 'tr b-z a-y'";
    let daemon = repository(&format!("{cipher}; echo '? filter=own' > .gitattributes"));
    let session = daemon.session_with(json!({"worktree": true, "name": "w"}));
    within(&daemon, "w", "echo abc > c; touch -d tomorrow a");

    assert_contains(merge(&session, json!({}), "failed")["text"].text(), "cxagent trust");
    daemon.cxagent(&["trust"]).exits(0);
    merge(&session, json!({}), "merged");

    assert_eq!(by_hand(&daemon, "git show HEAD:a HEAD:c; cat a c"), "pof\nbcd\none\nabc\n");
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
