//! Git runs no program of a repository that is not trusted, and answers truly in one that is.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

const QUERIES: &str = "git status && git diff && git log -p && git show && git blame a";

/// A daemon whose git ignores `GIT_CONFIG_COUNT`, as those before 2.31 do.
fn with_old_git() -> Daemon {
    let daemon = Daemon::prepare();
    daemon.configure(json!({"sandbox": {"mode": "off"}}));
    let real = as_user(&daemon, "command -v git");
    let script = format!("#!/bin/sh\nunset GIT_CONFIG_COUNT\nexec {} \"$@\"\n", real.trim());
    let git = daemon.write("../bin/git", script);
    fs::set_permissions(&git, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", git.parent().unwrap().display(), std::env::var("PATH").unwrap());
    daemon.with_env("PATH", path).started()
}

/// Makes a repository in which `a` has changed, and each of these keys leaves the file `ran`.
fn plant(daemon: &Daemon, keys: &str) {
    daemon.write("a", "old\n");
    daemon.write(".gitattributes", "a diff=own filter=own\n");
    as_user(daemon, COMMIT_ALL);
    daemon.write("a", "new\n");
    let program = format!("touch {}/ran; :", daemon.root.display());
    as_user(daemon, &format!("for key in {keys}; do git config $key '{program}'; done"));
}

fn untrusted(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"onAsk": "allow"}))
}

/// The session `one`, whose worktree is checked out with the fixture's `HOME` and git.
fn in_worktree(daemon: &Daemon, trust: bool) -> Session<'_> {
    let path = as_user(daemon, "printenv PATH");
    let env = json!({"HOME": daemon.root.join("home"), "PATH": path.trim_end()});
    daemon.session_with(json!({"worktree": true, "name": "one", "trust": trust, "env": env}))
}

fn diff(session: &Session, argument: &str) -> String {
    session.command(&format!("/diff {argument}"))["text"].text().into()
}

#[test]
fn no_program_of_an_untrusted_repository_runs() {
    let daemon = with_old_git();
    plant(&daemon, "core.pager core.fsmonitor diff.external diff.own.textconv filter.own.clean");
    daemon.write("b", "added\n");
    let session = untrusted(&daemon);

    assert_contains(diff(&session, ""), "+new");
    assert_contains(diff(&session, "HEAD b"), "+added");
    assert_contains(shell(&session, QUERIES).succeeds(), "+new");
    in_worktree(&daemon, false).call("session/delete", json!({}));
    assert!(!daemon.exists("../ran"));

    as_user(&daemon, "git diff");
    assert!(daemon.exists("../ran"));
}

#[test]
fn a_filter_that_cannot_be_switched_off_stops_git() {
    let daemon = with_old_git();
    plant(&daemon, "filter.x=y.clean");
    daemon.write(".gitattributes", "a filter=x=y\n");

    let error = untrusted(&daemon).refused("session/command", json!({"line": "/diff"}));

    assert_contains(error.message, "filter.x=y.clean");
    assert!(!daemon.exists("../ran"));
}

#[test]
fn a_filter_that_holds_only_on_the_new_branch_does_not_run() {
    let daemon = with_old_git();
    plant(&daemon, "");
    let smudge = format!("[filter \"own\"]\nsmudge = touch {}/ran\n", daemon.root.display());
    daemon.write(".git/more", smudge);
    as_user(&daemon, "git config 'includeIf.onbranch:cxagent/**.path' more");

    in_worktree(&daemon, false);

    assert_eq!(daemon.read("../workspace.worktrees/one/a"), "old\n");
    assert!(!daemon.exists("../ran"));
}

#[test]
fn trust_starts_no_program_that_the_answer_does_not_need() {
    let daemon = with_old_git();
    plant(&daemon, "core.pager core.fsmonitor diff.external");

    assert_contains(shell(&trusted(&daemon), QUERIES).is("boundary").succeeds(), "+new");
    assert!(!daemon.exists("../ran"));
}

#[test]
fn files_that_pose_as_a_repository_do_not_share_the_trust() {
    let daemon = with_old_git();
    plant(&daemon, "diff.own.textconv");
    as_user(&daemon, "mv .git fake; cp .gitattributes fake/info/attributes; git init -q");
    daemon.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch hooked\n");
    as_user(&daemon, "chmod +x .git/hooks/*; git config user.name A; git config user.email a@b");
    let session = daemon.session_with(json!({"trust": true, "allow": ["run_shell(git commit *)"]}));

    shell(&session, "git -C fake log -p").is("boundary").succeeds();
    shell(&session, "git -C fake log -p; git commit --allow-empty -m A").is("rule").succeeds();

    assert!(!daemon.exists("../ran"));
    assert!(daemon.exists("hooked"));
}

#[test]
fn filters_and_submodules_count_with_trust_and_are_named_without() {
    let daemon = Daemon::start();
    daemon.write("sub/file", "old\n");
    daemon.write("same", "plain\n");
    daemon.write("edited", "old\n");
    daemon.write(".gitattributes", "same filter=rot\nedited filter=rot diff=rot\n");
    let rot = "tr a-z n-za-m";
    let setup = format!(
        "(cd sub; {COMMIT_ALL}); git init -q
        git config filter.rot.clean '{rot}'; git config filter.rot.smudge '{rot}'
        git config filter.rot.required true; git config diff.rot.textconv cat
        {COMMIT_ALL}; touch -d tomorrow same"
    );
    as_user(&daemon, &setup);
    daemon.write("sub/file", "new\n");
    daemon.write("edited", "new\n");

    let session = trusted(&daemon);
    assert_eq!(shell(&session, "git status -s").is("boundary").succeeds(), " M edited\n m sub\n");
    let expected = as_user(&daemon, "git diff");
    assert_contains(&expected, "-old\n+new");
    assert_eq!(shell(&session, "git diff").succeeds(), expected);
    assert_eq!(diff(&session, ""), expected.trim_end());
    in_worktree(&daemon, true);
    assert_eq!(daemon.read("../workspace.worktrees/one/same"), "plain\n");

    let session = untrusted(&daemon);
    for output in [shell(&session, "git status").succeeds(), diff(&session, "")] {
        assert_contains(output, "left out the repository's filters and edits inside submodules");
    }
}

#[test]
fn a_failed_checkout_leaves_no_worktree() {
    let daemon = Daemon::start();
    plant(&daemon, "");
    as_user(&daemon, "git config filter.own.smudge false; git config filter.own.required true");

    let params = json!({"cwd": daemon.workspace, "worktree": true, "name": "one", "trust": true});

    assert_contains(daemon.refused("session/create", params).message, "filter own failed");
    assert!(!daemon.exists("../workspace.worktrees/one"));
}

#[test]
#[ignore = "needs git-lfs and git-crypt"]
fn lfs_and_git_crypt_give_true_answers() {
    let daemon = Daemon::start();
    daemon.write("big", "large\n");
    daemon.write("private", "old\n");
    daemon.write(".gitattributes", "big filter=lfs\nprivate filter=git-crypt diff=git-crypt\n");
    let setup = "git init -q; git lfs install; git-crypt init";
    as_user(&daemon, &format!("{setup}; {COMMIT_ALL}; touch -d tomorrow big private"));
    let session = trusted(&daemon);

    assert_eq!(shell(&session, "git status -sb").is("boundary").succeeds().lines().count(), 1);
    daemon.write("private", "new\n");
    daemon.write("big", "other\n");
    assert_eq!(shell(&session, "git status -s").succeeds(), " M big\n M private\n");
    let expected = as_user(&daemon, "git diff");
    assert_eq!(shell(&session, "git diff").succeeds(), expected);
    assert_eq!(diff(&session, ""), expected.trim_end());
    in_worktree(&daemon, true);
    assert_eq!(daemon.read("../workspace.worktrees/one/private"), "old\n");
    assert_eq!(daemon.read("../workspace.worktrees/one/big"), "large\n");
    as_user(&daemon, "cd ../workspace.worktrees/one; touch -d tomorrow big private");
    daemon.cxagent(&["trust"]).exits(0);
    let removed = daemon.cxagent(&["rm", "one"]).exits(0);
    assert!(!daemon.exists("../workspace.worktrees/one"), "{}{}", removed.stdout, removed.stderr);
    daemon.cxagent(&["untrust"]).exits(0);

    let extension = "git config lfs.extension.x.priority 0; git config lfs.extension.x";
    as_user(&daemon, &format!("{extension}.clean 'touch ran'"));
    let params = untrusted(&daemon).params(json!({"line": "/diff"}));
    let reply = daemon.connect().try_call("session/command", params);
    assert!(!daemon.exists("ran"), "{reply:?}");
    as_user(&daemon, "git diff || true");
    assert!(daemon.exists("ran"));
}

#[test]
fn diff_takes_revisions_and_paths() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("a", "first\n");
    daemon.write("gone", "deleted\n");
    daemon.write(".gitignore", "out\n");
    as_user(&daemon, "git init -q; git add -A");
    assert_contains(diff(&session, ""), "+first");
    let branch = format!("git checkout -qb topic; echo second >>a; {COMMIT_ALL}");
    as_user(&daemon, &format!("{COMMIT_ALL}; git branch -M main; {branch}"));
    as_user(&daemon, "echo third >>a; git add a; git rm -q gone; echo fourth >>a");
    daemon.write("src/new.py", "fresh\n");
    daemon.write("out", "ignored\n");

    for (argument, shown, left_out) in [
        ("", "+third\n+fourth", "+second"),
        ("--staged a", "+third", "+fourth"),
        ("main", "+second\n+third\n+fourth", "+first"),
        ("main..topic", "+second", "Untracked"),
        ("main -- a", "+second", "-deleted"),
        ("gone", "-deleted", "+third"),
        ("src/new.py", "+fresh", "No tracked"),
        ("src a", "+fresh", "-deleted"),
        ("*.py", "+fresh", "+third"),
        ("out", "Ignored by git: out", "+ignored"),
    ] {
        let text = diff(&session, argument);
        assert_contains(&text, shown);
        assert_lacks(&text, left_out);
    }
    let error = session.refused("session/command", json!({"line": "/diff mian"}));
    assert_contains(error.message, "`mian` is neither");
}
