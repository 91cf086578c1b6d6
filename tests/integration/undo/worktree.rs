//! Sessions in git worktrees of their own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::*;

/// A daemon whose workspace is a repository with one commit.
fn repository() -> Daemon {
    let daemon = Daemon::start();
    daemon.write("file", "old");
    daemon.write("keys/secret", "hidden");
    git(&daemon, &daemon.workspace, "init");
    git(&daemon, &daemon.workspace, "add .");
    git(&daemon, &daemon.workspace, "commit -m first");
    daemon
}

#[track_caller]
fn git(daemon: &Daemon, folder: &Path, line: &str) -> String {
    let mut git = daemon.command("git");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).current_dir(folder);
    Program::spawn(git.args(line.split(' '))).finish().exits(0).stdout
}

fn place(daemon: &Daemon, name: &str) -> PathBuf {
    daemon.root.join("workspace.worktrees").join(name)
}

#[track_caller]
fn session<'a>(daemon: &'a Daemon, name: &str) -> Session<'a> {
    daemon.session_with(json!({"worktree": true, "name": name, "trust": true}))
}

#[test]
fn sessions_edit_one_repository_side_by_side() {
    let daemon = repository();
    let (one, two) = (session(&daemon, "one"), session(&daemon, "fix ../two"));

    write(&one, &[("file", "1")]);
    write(&two, &[("file", "2")]);

    let (path, workspace) = (place(&daemon, "one"), &daemon.workspace);
    let worktree = json!({"path": path, "branch": "cxagent/one", "repository": workspace});
    assert_has(&one.get(), json!({"cwd": path, "worktree": worktree}));
    assert_eq!(git(&daemon, &path, "branch --show-current"), "cxagent/one\n");
    let files = [path, place(&daemon, "fix----two"), workspace.clone()];
    assert_eq!(files.map(|folder| daemon.read(folder.join("file"))), ["1", "2", "old"]);
    assert_eq!(session(&daemon, "one").id, one.id);
    assert_eq!(daemon.session_with(json!({"name": "one"})).id, one.id);
}

#[test]
fn a_slow_checkout_holds_up_no_other_worktree() {
    let daemon = repository();
    let (pid, go) = (daemon.root.join("pid"), daemon.root.join("go"));
    nix::unistd::mkfifo(&go, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let wait = format!("case $PWD in */slow) echo $$ >{pid:?}; read _ <{go:?};; esac; cat");
    let filter = daemon.write(daemon.root.join("filter"), format!("#!/bin/sh\n{wait}\n"));
    fs::set_permissions(&filter, fs::Permissions::from_mode(0o755)).unwrap();
    daemon.write(".git/info/attributes", "file filter=own\n");
    git(&daemon, &daemon.workspace, &format!("config filter.own.smudge {}", filter.display()));

    std::thread::scope(|scope| {
        let slow = [(); 2].map(|()| scope.spawn(|| session(&daemon, "slow").id));
        daemon.pid_in("../pid");
        session(&daemon, "quick");
        assert_eq!(daemon.read(place(&daemon, "quick/file")), "old");

        fs::write(&go, "\n").unwrap();
        let [first, second] = slow.map(|thread| thread.join().unwrap());
        assert_eq!(first, second);
    });
    assert_eq!(daemon.read(place(&daemon, "slow/file")), "old");
}

#[test]
fn a_subfolder_keeps_its_place_and_a_worktree_of_a_worktree_lies_beside_it() {
    let daemon = repository();
    daemon.write("untracked/file", "");
    let cwd = daemon.workspace.join("untracked");

    let outer = daemon.session_with(json!({"worktree": true, "cwd": cwd}));
    let cwd = place(&daemon, &outer.id[..6]).join("untracked");
    let inner = daemon.session_with(json!({"worktree": true, "cwd": cwd, "name": "v1.2"}));

    assert_eq!(outer.get()["cwd"], json!(cwd));
    assert_eq!(inner.get()["cwd"], json!(place(&daemon, "v1.2/untracked")));
}

#[test]
fn the_trust_and_rules_of_the_repository_hold_and_grow() {
    let daemon = repository();
    let workspace = &daemon.workspace;
    let rule = json!({"path": workspace, "effect": "deny", "rule": "read_file(keys/**)"});
    daemon.call("rule/add", rule);
    daemon.call("folder/trust", json!({"path": workspace, "trusted": true}));
    let session = daemon.session_with(json!({"worktree": true, "name": "one"}));
    daemon.restart();
    assert_eq!(session.get()["trusted"], true);

    let reads = call("read_file", json!({"path": "keys/secret"}))
        .call("read_file", json!({"path": workspace.join("keys/secret")}));
    let site = Model::start();
    let fetch = call("web_fetch", json!({"url": site.url}));
    daemon.model.script([reads, fetch, say("Done.")]);
    let mut events = session.watch();
    session.prompt("Go on.");
    let ask = events.until("ask.opened");
    assert_eq!(ask["tool"], "web_fetch");
    session.answer(&ask, "always");
    events.until("turn.ended");

    assert_lacks(daemon.model.last_request().all_text(), "hidden");
    session.call("session/delete", json!({}));
    let rules = daemon.call("rule/list", json!({"path": workspace}));
    assert!(each(rules["rules"].list(), "rule").list().contains(&ask["rule"]), "{rules}");
}

#[test]
fn no_program_of_the_repository_runs() {
    let daemon = repository();
    let mark = daemon.root.join("ran");
    let hook = daemon.write(".git/hooks/post-checkout", format!("#!/bin/sh\ntouch {mark:?}\n"));
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    daemon.write(".git/info/attributes", "* filter=own\n");
    git(&daemon, &daemon.workspace, &format!("config filter.own.smudge {}", hook.display()));

    let session = daemon.session_with(json!({"worktree": true, "name": "one"}));

    assert_eq!(session.get()["trusted"], false);
    assert_eq!(daemon.read(place(&daemon, "one/file")), "old");
    assert!(!mark.exists());
}

#[test]
fn deleting_keeps_the_branch_and_any_work() {
    let daemon = repository();
    git(&daemon, &daemon.workspace, "config status.showUntrackedFiles no");
    for (name, file, commands, stays) in [
        ("committed", "file", &["commit -am more"][..], false),
        ("edited", "file", &[], true),
        ("added", "new", &[], true),
        ("detached", "file", &["switch --detach", "commit -am more"], true),
    ] {
        let path = place(&daemon, name);
        write(&session(&daemon, name), &[(file, "work")]);
        commands.iter().for_each(|line| _ = git(&daemon, &path, line));

        let removed = daemon.cxagent(&["rm", name]).exits(0);

        assert_eq!((path.exists(), removed.stderr.contains("stays")), (stays, stays), "{name}");
        git(&daemon, &daemon.workspace, &format!("rev-parse --verify cxagent/{name}"));
    }
    session(&daemon, "committed");
    assert_eq!(daemon.read(place(&daemon, "committed/file")), "work");
}

#[test]
fn deleting_keeps_ignored_files_unless_they_are_build_output_or_it_is_forced() {
    let daemon = repository();
    daemon.write(".git/info/exclude", "out/\ntarget/\n*.pyc\n");
    for (name, file, flags, stays) in [
        ("results", "out/results.csv", &[][..], true),
        ("forced", "out/results.csv", &["--force"], false),
        ("built", "target/debug/app", &[], false),
        ("cached", "out/__pycache__/a.pyc", &[], false),
    ] {
        session(&daemon, name);
        let path = daemon.write(place(&daemon, name).join(file), "data");

        let removed = daemon.cxagent(&[&["rm", name], flags].concat()).exits(0);

        assert_eq!((path.exists(), removed.stderr.contains(file)), (stays, stays), "{name}");
    }
}

#[test]
fn deleting_keeps_work_that_the_status_does_not_show_even_if_forced() {
    let daemon = repository();
    let commit = git(&daemon, &daemon.workspace, "rev-parse HEAD");
    let link = format!("update-index --add --cacheinfo 160000,{},sub", commit.trim());
    git(&daemon, &daemon.workspace, &link);
    git(&daemon, &daemon.workspace, "commit -m submodule");
    for (name, file) in [("submodule", "sub/new"), ("unchecked", "file")] {
        session(&daemon, name);
        if name == "unchecked" {
            git(&daemon, &place(&daemon, name), "update-index --assume-unchanged file");
        }
        let path = daemon.write(place(&daemon, name).join(file), "work");

        daemon.cxagent(&["rm", "--force", name]).exits(0);

        assert_eq!(daemon.read(path), "work");
    }
}

#[test]
fn expiry_keeps_ignored_files() {
    let daemon = repository();
    daemon.write(".git/info/exclude", "out/\n");
    session(&daemon, "results").call("session/close", json!({}));
    session(&daemon, "empty").call("session/close", json!({}));
    let results = daemon.write(place(&daemon, "results/out/results.csv"), "data");
    daemon.configure(json!({"sessions": {"retentionDays": 1e-9}}));

    daemon.restart();

    eventually("both have expired", || {
        !place(&daemon, "empty").exists() && daemon.log().contains("that git ignores")
    });
    assert_eq!(daemon.read(results), "data");
}

#[test]
fn a_worktree_goes_with_the_last_of_its_forks() {
    let daemon = repository();
    let source = session(&daemon, "one");
    let fork = source.call("session/fork", json!({}));

    let kept = source.call("session/delete", json!({}));
    let reason = "another session is in it";
    assert_eq!(kept, json!({"keptWorktree": place(&daemon, "one"), "keptReason": reason}));
    assert_eq!(daemon.call("session/delete", json!({"sessionId": fork["id"]})), json!({}));

    assert!(!place(&daemon, "").exists());
}

#[test]
fn a_refusal_names_its_cause_and_leaves_nothing() {
    let daemon = Daemon::start();
    let refuse = |name: &str, code, cause| {
        let params = json!({"cwd": daemon.workspace, "worktree": true, "name": name});
        let error = daemon.refused("session/create", params);
        assert_eq!(error.code, code, "{}", error.message);
        assert_contains(error.message, cause);
    };

    refuse("one", INVALID, "not in a git repository");
    assert_contains(daemon.cxagent(&["run", "--worktree", "Hi."]).exits(2).stderr, "git init");
    git(&daemon, &daemon.workspace, "init");
    refuse("one", INVALID, "no commit yet");
    git(&daemon, &daemon.workspace, "commit --allow-empty -m first");
    refuse("one.lock", INVALID, "not a valid branch name");
    refuse(" ", INVALID, "must not be blank");
    let plain = daemon.session_with(json!({"name": "plain"}));
    refuse("plain", NAME_TAKEN, &plain.id);
    assert!(!place(&daemon, "").exists());
    let mine = daemon.write(place(&daemon, "taken/file"), "mine");
    refuse("taken", NAME_TAKEN, "exists; choose another name");

    assert_eq!(daemon.read(mine), "mine");
    assert_eq!(git(&daemon, &daemon.workspace, "branch --list cxagent/*"), "");
    assert_eq!(daemon.call("session/list", json!({}))["sessions"].list().len(), 1);
}

#[test]
fn scripts_that_start_at_once_share_one_named_worktree() {
    let daemon = repository();
    daemon.model.respond(|_| say("Done."));

    let arguments = ["run", "--worktree", "--session", "one", "Hi."];
    let runs = [(); 3].map(|()| daemon.spawn_cxagent(&arguments));

    for mut run in runs {
        assert_contains(run.finish().exits(0).stderr, "/one, on the branch cxagent/one.");
    }
    daemon.cxagent(&["run", "--worktree", "--resume", "one", "Hi."]).exits(2);
}
