//! Git in the edit mode `contained`.

use super::contained::{contained, in_repository, unasked};
use super::*;

#[test]
fn git_calls_alone_commit_move_stash_and_switch() {
    in_repository("mkdir sub; touch sub/b", |daemon, session| {
        for command in [
            "git switch -c topic && git mv a c && git status --short | head",
            "git commit -q -m \"$(cat <<'EOF'\nMove a\n\nIt's $plain.\nEOF\n)\"",
            "echo two > sub/b",
            "git stash -q && git stash pop -q",
            "cd sub && git add -A && git commit -qF - <<'EOF'\nChange b\nEOF",
            "git switch -q main",
        ] {
            unasked(session, command).succeeds();
        }
        assert_eq!(as_user(daemon, "git log --format=%s topic"), "Change b\nMove a\nall\n");
    });
}

#[test]
fn a_worktree_commits_and_cannot_touch_the_shared_repository() {
    in_repository("", |daemon, _| {
        let session = contained(daemon, json!({"worktree": true}));
        unasked(&session, "echo two > a").succeeds();
        unasked(&session, "git commit -qam two").succeeds();
        unasked(&session, "echo >> $(git rev-parse --git-common-dir)/config").fails();
        unasked(&session, "touch $(git rev-parse --git-dir)/planted").fails();
        unasked(&session, "echo 'gitdir: .' > .git").fails();
        assert_contains(as_user(daemon, "git log --all --format=%s"), "two");
    });
}

#[test]
fn a_call_that_drops_history_asks() {
    in_repository("", |daemon, session| {
        as_user(daemon, "git commit -q --allow-empty -m two; git branch old");
        for command in [
            "git reset --hard HEAD~1",
            "git reset HEAD~1",
            "git -C . branch -D old",
            "git commit --am -m new",
            "git reflog expire --expire=now --all",
            "git stash clear",
            "git switch -C old HEAD~1",
            "git fetch . +HEAD~1:old",
            "sh -c 'git gc --prune=now'",
        ] {
            assert_contains(shell(session, command).is("asked").ask["reason"].text(), "history");
        }
        unasked(session, "git reset -q a && git reset -q HEAD -- a").succeeds();
        unasked(session, "flag=-D; git branch $flag old").fails();
        attempt(session, "run_shell", json!({"command": "git branch -D old"}), "allow").succeeds();
    });
}

#[test]
fn nothing_plants_a_hook_or_a_setting() {
    let script = "mkdir -p .husky/_ tools bin; touch tools/hook tools/config; git init -q nested
        git -C nested commit -q --allow-empty -m one; git config core.hooksPath .husky/_
        git config include.path ../tools/config; ln -s ../../../tools/hook nested/.git/hooks/pre-push";
    in_repository(script, |daemon, session| {
        let fingerprint = "find .git nested/.git .husky tools -type f | sort | xargs cksum";
        let before = as_user(daemon, fingerprint);
        for command in [
            "git config core.pager evil",
            "echo .. > .git/commondir",
            "git tag --list > .git/commondir",
            "git reflog --output=.git/commondir",
            "ln -s .git link; git mv a link/commondir",
            "git mv a link/commondir",
            "git -c core.editor='touch .git/commondir' -c alias.x='!touch .git/commondir' x",
            "mv .git old",
            "touch nested/.git/hooks/pre-commit",
            "touch .husky/pre-commit",
            "echo evil > tools/hook",
            "echo evil > tools/config",
            "mv tools other",
        ] {
            unasked(session, command).fails();
        }
        assert_eq!(as_user(daemon, fingerprint), before);
    });
}

#[test]
fn hooks_run_with_the_rights_of_any_command() {
    let script = r#"cat > .git/hooks/pre-commit <<'END'
#!/bin/sh
exec sh check.sh
END
cat > .git/hooks/commit-msg <<'END'
#!/bin/sh
printf '\nSigned\n' >> "$1"
END
chmod +x .git/hooks/pre-commit .git/hooks/commit-msg"#;
    in_repository(script, |daemon, session| {
        daemon.write(
            "check.sh",
            "git diff --cached --name-only > staged; echo checking
             echo .. > .git/commondir; rm -rf .git/objects; touch ../home/out; exit 0",
        );
        let output = unasked(session, "git add check.sh && git commit -qm \"it's two\"").succeeds();
        assert_contains(output, "checking");
        assert_eq!(daemon.read("staged"), "check.sh\n");
        assert!(!daemon.exists(".git/commondir") && !daemon.exists("../home/out"));
        assert_eq!(as_user(daemon, "git fsck; git log -1 --format=%B"), "it's two\n\nSigned\n\n");

        daemon.write("check.sh", "exit 3");
        assert_contains(unasked(session, "git commit -qam three").fails(), "pre-commit failed");
    });
}

#[test]
fn a_git_of_the_projects_own_gets_no_rights() {
    in_repository("mkdir bin", |daemon, _| {
        let path = format!("{}/bin:/usr/bin:/bin", daemon.workspace.display());
        let session =
            contained(daemon, json!({"env": {"PATH": path, "HOME": daemon.root.join("home")}}));
        unasked(&session, "echo 'touch .git/planted' > bin/git; chmod +x bin/git").succeeds();
        unasked(&session, "git add -A").succeeds();
        // These make the daemon call git itself.
        unasked(&session, "git switch -qc other").succeeds();
        unasked(&session, "git ls-files | xargs cat");
        session.command("/diff");
        assert!(!daemon.exists(".git/planted"));
    });
}

#[test]
fn a_masked_file_is_never_staged_as_empty_or_deleted() {
    in_repository("mkdir private; echo old | tee .env private/a", |daemon, _| {
        let session = contained(daemon, json!({"deny": ["read_file(private/**)"]}));
        assert_lacks(unasked(&session, "git status --short").succeeds(), ".env");
        unasked(&session, "echo two > a").succeeds();
        unasked(&session, "git add -A && git commit -qm two").succeeds();
        assert_eq!(as_user(daemon, "git show --format= --name-status"), "M\ta\n");

        as_user(daemon, "echo new | tee .env private/a");
        for command in ["git add -A", "git commit -am three", "git stash", "git mv .env open"] {
            shell(&session, command);
            assert_eq!(
                as_user(daemon, "git show :.env :private/a; cat .env"),
                "old\nold\nnew\n",
                "{command}"
            );
        }
    });
}

#[test]
fn the_sandbox_of_other_modes_guards_git_too() {
    in_repository("", |daemon, _| {
        let settings = json!({"trust": true, "onAsk": "allow", "sandbox": {"mode": "always"}});
        let session = daemon.session_with(settings);
        daemon.write("plant.sh", "touch .git/hooks/pre-commit");
        shell(&session, "sh plant.sh").fails();
        shell(&session, "git add -A && git commit -qm two").succeeds();
        shell(&session, "touch .git/info/approved").succeeds();
    });
}
