//! Git's filters run no agent's code outside the sandbox, and spoil no file.

use super::merge::{STATE, merge, repository, run_contained, within, worker};
use super::*;

#[test]
fn a_filter_runs_no_code_of_a_contained_agent_in_a_merge() {
    if !can_contain() {
        return;
    }
    let daemon = repository("echo cat > strip.sh; echo '*.txt filter=strip' > .gitattributes");
    by_hand(&daemon, "git config --global filter.strip.clean 'sh strip*'");
    let outside = daemon.root.join("outside");
    let edit = format!("echo 'touch {}; cat' > strip.sh; echo new > new.txt", outside.display());
    run_contained(&daemon, &edit);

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
    run_contained(&daemon, &edit);
    within(&daemon, "w", "git add .; git commit -qm work");
    let before = by_hand(&daemon, STATE);

    let refused = daemon.cxagent(&["merge", "w"]).exits(1);

    assert_contains(refused.stdout + &refused.stderr, "z.txt needs the filter strip");
    assert_eq!(by_hand(&daemon, STATE), before);
    // The attribute may also be in a file that only the user's checkout has.
    within(&daemon, "w", "git rm -q .gitattributes");
    by_hand(&daemon, "echo '*.txt filter=strip' > .gitattributes");
    let before = by_hand(&daemon, STATE);
    assert_contains(daemon.cxagent(&["merge", "w"]).exits(1).stdout, "z.txt needs the filter");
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
fn a_branch_is_used_again_unless_a_smudge_filter_would_meet_an_agents_work() {
    let encode = "git config --global filter.f.clean base64";
    let both = format!("{encode}; git config --global filter.f.smudge 'base64 -d'");
    let local = both.replace("--global", "");
    for (config, is_trusted, is_merged, expected) in [
        (&*both, false, false, None),
        (&both, true, true, Some("hello\n")),
        (encode, true, false, Some("aGVsbG8K\n")),
        (&local, false, false, Some("aGVsbG8K\n")),
    ] {
        let files = "echo hello > z.txt; echo '*.txt filter=f' > .gitattributes";
        let daemon = repository(&format!("{config}; {files}"));
        if is_trusted {
            daemon.cxagent(&["trust"]).exits(0);
        }
        let run = ["run", "--mock", "--worktree", "--session", "w", "Go"];
        daemon.cxagent(&run).exits(0);
        within(&daemon, "w", "echo two > a; git commit -qm work a");
        if is_merged {
            daemon.cxagent(&["merge", "w", "--squash"]).exits(0);
        }
        by_hand(&daemon, "git worktree remove --force ../workspace.worktrees/w");
        daemon.cxagent(&["rm", "w"]).exits(0);

        let again = daemon.cxagent(&run);

        match expected {
            Some(text) => assert_eq!(daemon.read("../workspace.worktrees/w/z.txt"), text),
            None => assert_contains(again.exits(2).stderr, "with --base"),
        }
    }
}

#[test]
fn the_filter_of_a_submodule_runs_no_code_of_a_contained_agent() {
    if !can_contain() {
        return;
    }
    let daemon = repository(
        "git init -q ../library; cd ../library
         echo cat > strip.sh; echo text > z.txt; echo '*.txt filter=strip' > .gitattributes
         git add .; git commit -qm first; cd ../workspace
         git -c protocol.file.allow=always submodule -q add ../library sub
         git -C sub config filter.strip.clean 'sh strip*'
         git -C sub config filter.strip.smudge 'sh strip*'",
    );
    daemon.cxagent(&["trust"]).exits(0);
    daemon.model.script([shell("echo two > a"), say("Done.")]);
    daemon.cxagent(&["run", "--worktree", "--session", "w", "--edits", "contained", "Go"]).exits(0);
    let outside = daemon.root.join("outside");
    let edit = format!("echo 'touch {}; cat' > sub/strip.sh", outside.display());
    within(&daemon, "w", &format!("{edit}; touch -d tomorrow sub/z.txt"));

    daemon.cxagent(&["merge", "w"]);
    assert!(!outside.exists());

    let commit = "git -c filter.strip.clean= commit -qam work";
    within(
        &daemon,
        "w",
        &format!("(cd sub; git checkout -qb work; {commit}); {commit}; rm -rf $PWD"),
    );
    by_hand(&daemon, "git worktree prune; rm -f ../outside");
    daemon.cxagent(&["rm", "w"]).exits(0);
    let again = daemon.cxagent(&["run", "--mock", "--worktree", "--session", "w", "Go"]).exits(0);

    assert_contains(again.stderr, "lacks the submodule sub");
    assert!(!outside.exists());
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
