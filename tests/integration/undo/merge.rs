//! Merging the work of a worktree.

use super::*;

const IDENTITY: &str =
    "git config --global user.name A; git config --global user.email a@example.com";

/// A daemon whose workspace is a repository on `main`, with all that `script` has made committed.
pub(super) fn repository(script: &str) -> Daemon {
    let daemon = Daemon::start();
    let files = "echo one > a; echo one > b";
    by_hand(&daemon, &format!("{IDENTITY}; git init -qb main; {files}\n{script}"));
    by_hand(&daemon, "git add -A; git commit -qnm first");
    daemon
}

/// A session in the worktree `name`, in which `script` has run.
#[track_caller]
pub(super) fn worker<'a>(daemon: &'a Daemon, name: &str, script: &str) -> Session<'a> {
    let params = json!({"worktree": true, "name": name, "trust": true, "onAsk": "allow"});
    let session = daemon.session_with(params);
    within(daemon, name, script);
    session
}

/// Has a contained agent run `command` in a new worktree, `w`.
#[track_caller]
pub(super) fn run_contained(daemon: &Daemon, command: &str) {
    daemon.model.script([shell(command), say("Done.")]);
    let run = ["run", "--worktree", "--session", "w", "--trust", "--edits", "contained", "Go"];
    daemon.cxagent(&run).exits(0);
}

#[track_caller]
pub(super) fn within(daemon: &Daemon, name: &str, script: &str) -> String {
    by_hand(daemon, &format!("cd ../workspace.worktrees/{name}\n{script}"))
}

#[track_caller]
pub(super) fn merge(session: &Session, params: Value, outcome: &str) -> Value {
    let merged = session.call("session/merge", params);
    assert_eq!(merged["outcome"], outcome, "{merged}\n{:?}", session.events("check.finished"));
    merged
}

/// Prints all that a merge which fails must leave as it is.
pub(super) const STATE: &str =
    "git rev-parse HEAD; git status --short; git diff; git diff --cached; git stash list; cat a b";

#[test]
fn commits_edits_and_new_files_arrive_and_what_stays_is_named() {
    let daemon = repository("echo '*.log' > .gitignore");
    let work = "echo two > a; git commit -qam own; echo two > b; mkdir .ci; echo x > .ci/run
        echo KEY=1 > .env; echo x > notes.log; git init -q nested";
    let session = worker(&daemon, "w", work);

    let text = daemon.cxagent(&["merge", "w", "-m", "Do it"]).exits(0).stdout;

    assert_eq!(by_hand(&daemon, "cat a b .ci/run; git status --short"), "two\ntwo\nx\n");
    assert_eq!(by_hand(&daemon, "git log --format=%s"), "Do it\nown\nfirst\n");
    for left in [".env (a secret", "notes.log (ignored)", "nested/ (a repository"] {
        assert_contains(&text, left);
    }
    assert!(!daemon.exists(".env") && !daemon.exists("nested"));
    assert_has(&session.get(), json!({"merge": {"outcome": "merged", "into": "main"}}));
    assert_settled(&session.log());
    merge(&session, json!({}), "up-to-date");
}

#[test]
fn a_branch_that_has_moved_gets_a_merge_commit_and_local_changes_stay() {
    let daemon = repository("echo one > c");
    let session = worker(&daemon, "w", "echo two > a");
    by_hand(&daemon, "git config merge.ff false; git config merge.autoStash true");
    by_hand(&daemon, "echo main > b; git commit -qam moved; echo mine > c; git add c; touch new");

    merge(&session, json!({"until": {"command": "grep two a && grep main b"}}), "merged");

    assert_eq!(by_hand(&daemon, "cat a b c; git status -s"), "two\nmain\nmine\nM  c\n?? new\n");
    let subjects = by_hand(&daemon, "git log --first-parent --format=%s");
    assert_eq!(subjects, "Merge branch 'cxagent/w' into main\nmoved\nfirst\n");
    assert_eq!(within(&daemon, "w", "git status -s; git diff main"), "");
    assert_eq!(session.get()["lastCheck"]["passed"], true);
}

#[test]
fn the_work_goes_into_its_own_branch_or_a_named_one_whatever_is_checked_out() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "echo two > a");
    by_hand(&daemon, "git branch release; git switch -qc other");
    let before = by_hand(&daemon, STATE);

    merge(&session, json!({}), "merged");
    assert_eq!(session.command("/merge --into release")["data"]["outcome"], "merged");

    assert_eq!(by_hand(&daemon, STATE), before);
    assert_eq!(by_hand(&daemon, "git show main:a release:a"), "two\ntwo\n");
}

#[test]
fn a_conflict_changes_nothing_until_the_agent_has_settled_it() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "echo theirs > a");
    by_hand(&daemon, "echo ours > a; git commit -qam ours; echo s > b; git stash -q; echo m > b");
    let states = || (by_hand(&daemon, STATE), within(&daemon, "w", STATE));
    let before = states();

    for _ in 0..2 {
        assert_eq!(merge(&session, json!({}), "conflict")["conflicts"], json!(["a"]));
        assert_eq!(states(), before);
    }
    daemon.model.script([shell("git add a"), say("I did nothing.")]);
    merge(&session, json!({"resolve": true}), "conflict");
    assert_eq!(states().0, before.0);

    daemon.model.script([shell("grep -q ours a && echo both > a"), say("Settled.")]);
    daemon.cxagent(&["merge", "w", "--resolve", "--remove"]).exits(0);

    assert_contains(daemon.model.last_request().all_text(), "workspace.worktrees/w/a");
    assert_eq!(by_hand(&daemon, "cat a b; git stash list | wc -l"), "both\nm\n1\n");
    assert_eq!(by_hand(&daemon, "git log -1 --format=%s HEAD^"), "ours\n");
}

#[test]
fn a_conflict_without_markers_counts_only_once_it_is_decided() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "echo two > a");
    by_hand(&daemon, "git rm -q a; git commit -qm gone");
    daemon.model.script([say("Fine.")]);

    merge(&session, json!({"resolve": true}), "conflict");
    within(&daemon, "w", "git add a");
    merge(&session, json!({}), "merged");

    assert_eq!(daemon.read("a"), "two\n");
}

#[test]
fn the_check_of_the_run_must_pass_on_the_merged_result() {
    let daemon = repository("");
    daemon.model.script([shell("touch new"), say("Done.")]);
    let check = "test ! -e new -o ! -e clash || { echo they-clash; false; }";
    daemon.cxagent(&["run", "--worktree", "--session", "w", "-y", "--until", check, "Go"]).exits(0);
    by_hand(&daemon, "touch clash; git add clash; git commit -qm clash");
    let before = by_hand(&daemon, STATE);

    let failed = daemon.cxagent(&["merge", "w"]).exits(4);

    assert_contains(failed.stderr, "The check failed with exit code 1");
    assert_eq!(by_hand(&daemon, STATE), before);
    assert_eq!(within(&daemon, "w", "git status -s; ls"), "a\nb\nnew\n");

    daemon.model.script([shell("test -e clash && mv new newer"), say("Mended.")]);
    daemon.cxagent(&["merge", "w", "--resolve"]).exits(0);
    assert_eq!(by_hand(&daemon, "ls"), "a\nb\nclash\nnewer\n");
}

#[test]
fn a_squash_is_one_commit_and_later_work_merges_cleanly() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "echo two > a; git commit -qam own; echo three > a");
    by_hand(&daemon, "echo main > b; git commit -qam moved");

    merge(&session, json!({"squash": true, "message": "-One $(x)\n\n# Body"}), "merged");
    within(&daemon, "w", "echo four > a");
    merge(&session, json!({"squash": true, "message": "Two", "remove": true}), "merged");

    assert_eq!(by_hand(&daemon, "git log --format=%s"), "Two\n-One $(x)\nmoved\nfirst\n");
    assert_contains(by_hand(&daemon, "git log -1 HEAD^"), "# Body");
    assert_eq!(by_hand(&daemon, "cat a b; git branch"), "four\nmain\n* main\n");
    let described = session.get();
    assert_eq!(
        (&described["cwd"], &described["worktree"]),
        (&json!(daemon.workspace), &Value::Null)
    );
}

#[test]
fn work_that_was_merged_by_hand_is_known_and_can_be_removed() {
    let squash = "git merge -q --squash cxagent/w; git commit -qm squashed";
    for (work, by_user) in [
        ("git commit -qam own", "git merge -q cxagent/w"),
        ("git commit -qam own", squash),
        ("git commit -qam own", &format!("{squash}; echo later > a; git commit -qam later")),
        ("", "echo two > a; git commit -qam copied"),
    ] {
        let daemon = repository("");
        let session = worker(&daemon, "w", &format!("echo two > a\n{work}"));
        by_hand(&daemon, by_user);

        let merged = merge(&session, json!({"remove": true}), "up-to-date");

        assert_eq!(merged["removed"], true, "{merged}");
        assert_eq!(by_hand(&daemon, "git branch"), "* main\n");
    }
}

#[test]
fn nothing_is_removed_that_is_unmerged_ignored_or_in_use() {
    let daemon = repository("echo '*.csv' > .gitignore");
    let session = worker(&daemon, "w", "echo two > a; git commit -qam own");
    let kept = |outcome, why| {
        let merged = merge(&session, json!({"remove": true}), outcome);
        assert_eq!(merged["removed"], false);
        assert_contains(merged["text"].text(), why);
        assert_eq!(within(&daemon, "w", "git show cxagent/w:a; cat a"), "two\ntwo\n");
    };

    by_hand(&daemon, "echo mine > a");
    kept("failed", "would be overwritten");
    assert_eq!(by_hand(&daemon, "cat a; git checkout -q a"), "mine\n");
    within(&daemon, "w", "echo 1 > results.csv");
    kept("merged", "results.csv");
    within(&daemon, "w", "rm results.csv");
    let job = call("run_shell", json!({"command": "echo up; sleep 600", "background": true}));
    daemon.model.script([job, say("Running.")]);
    session.run("Serve.");
    kept("up-to-date", "a job is running");
}

#[test]
fn merges_into_one_branch_take_turns_and_each_is_checked_with_the_others() {
    let daemon = repository("");
    let names = ["w1", "w2", "w3", "w4"];
    for name in names {
        worker(&daemon, name, &format!("touch {name}"));
    }

    let check = "test $(ls w* | wc -l) -le 3";
    let runs = names.map(|name| daemon.spawn_cxagent(&["merge", name, "--json", "--until", check]));

    let mut outcomes = runs.map(|mut run| run.finish().json()["outcome"].text().to_owned());
    outcomes.sort();
    assert_eq!(outcomes, ["check-failed", "merged", "merged", "merged"]);
    assert_eq!(by_hand(&daemon, "git status -s; ls w* | wc -l"), "3\n");
}

#[test]
fn a_commit_that_lands_during_the_check_is_checked_too() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "echo two > a");
    let commit = "cd ../../workspace; echo late > b; git commit -qam late";

    merge(&session, json!({"until": {"command": format!("grep late b || ({commit})")}}), "merged");

    assert_eq!(session.events("check.finished").len(), 2);
    assert_eq!(by_hand(&daemon, "cat a b"), "two\nlate\n");
}

#[test]
fn a_cancel_or_a_crash_during_the_check_leaves_the_branch_and_a_retry_works() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "echo two > a");
    by_hand(&daemon, "echo main > b; git commit -qam moved");
    let before = by_hand(&daemon, STATE);
    let start = || {
        let run = daemon.spawn_cxagent(&["merge", "w", "--until", "sleep 600"]);
        run.until_stderr("Check sleep");
        run
    };

    let mut cancelled = start();
    assert_eq!(session.refused("session/merge", json!({})).code, TURN_RUNNING);
    cancelled.signal(nix::sys::signal::Signal::SIGINT);
    cancelled.finish().exits(130);
    assert_eq!(within(&daemon, "w", "git status -s; cat b"), "one\n");
    let _crashed = start();
    daemon.crash_and_restart();
    assert_eq!(by_hand(&daemon, STATE), before);

    daemon.cxagent(&["merge", "w"]).exits(0);
    assert_eq!(by_hand(&daemon, "cat a b"), "two\nmain\n");
}

#[test]
fn a_refusal_names_its_cause() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "echo two > a");
    for (params, cause) in [
        (json!({"into": "nowhere"}), "no branch"),
        (json!({"into": "--force"}), "no branch"),
        (json!({"into": "cxagent/w"}), "itself works on"),
        (json!({"message": " "}), "needs a text"),
        (json!({"until": {"command": ""}}), "check is empty"),
    ] {
        assert_contains(session.refused("session/merge", params).message, cause);
    }
    let misspelt = session.refused("session/command", json!({"line": "/merge --sqash"}));
    assert_contains(misspelt.message, "use /merge");
    assert_contains(daemon.session().refused("session/merge", json!({})).message, "no worktree");
    assert_eq!(daemon.read("a"), "one\n");
}

#[test]
fn a_session_tells_the_size_of_its_change_and_whether_that_is_merged() {
    let daemon = repository("");
    let session = worker(&daemon, "w", "");
    let listed = || daemon.call("session/list", json!({}))["sessions"][0].clone();

    command(&session, "echo two > a; seq 3 > new");
    merge(&session, json!({}), "merged");
    daemon.restart();
    assert_eq!(listed()["changes"], json!({"files": 2, "linesAdded": 4, "linesRemoved": 1}));
    assert_has(&listed(), json!({"merge": {"outcome": "merged"}, "worktree": {"target": "main"}}));

    command(&session, "rm b");
    assert_eq!((&listed()["changes"]["files"], &listed()["merge"]), (&json!(3), &Value::Null));
    rewind(&session, json!({}));
    assert_eq!(listed()["changes"]["files"], 2);

    merge(&session, json!({}), "up-to-date");
    rewind(&session, json!({}));
    assert_eq!((within(&daemon, "w", "cat a"), daemon.read("a")), ("one\n".into(), "two\n".into()));
}

#[test]
fn work_that_stays_on_the_branch_which_the_agent_left_is_named_and_kept() {
    let daemon = repository("");
    let work = "echo two > a; git commit -qam own; git switch -qc side main; echo two > b";
    let session = worker(&daemon, "w", work);

    let merged = merge(&session, json!({"remove": true}), "merged");

    assert_contains(merged["text"].text(), "only cxagent/w has are left out");
    assert_eq!(by_hand(&daemon, "cat a b; git show cxagent/w:a"), "one\ntwo\ntwo\n");
}

#[test]
fn a_restart_lets_the_agent_settle_a_conflict_and_the_merge_end() {
    let daemon = repository("");
    worker(&daemon, "w", "echo ours > a");
    by_hand(&daemon, "echo theirs > a; git commit -qam moved");
    let gate = Gate::default();
    daemon.model.script([shell("echo both > a").after(&gate), say("Settled.")]);
    let mut merging = daemon.spawn_cxagent(&["merge", "w", "--resolve"]);
    daemon.model.request(0);

    let mut restart = daemon.begin_upgrade();
    gate.open();

    merging.finish().exits(0);
    restart.finish().exits(0);
    assert_eq!(daemon.read("a"), "both\n");
}
