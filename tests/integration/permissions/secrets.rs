//! Files that usually hold secrets.

use super::*;

const SECRET: &str = "hunter2";

fn with_secret() -> Daemon {
    let daemon = Daemon::start();
    daemon.write(".env", format!("KEY={SECRET}\nPORT=1\n"));
    daemon.write(".env.example", "KEY=placeholder\n");
    daemon.write("src/main.py", "KEY = load()\n");
    daemon
}

#[track_caller]
fn assert_never_stored(session: &Session) {
    assert_lacks(json!(session.log()).to_string(), SECRET);
}

#[test]
fn reading_or_editing_a_secret_file_asks() {
    let daemon = with_secret();
    let session = trusted(&daemon);
    let read = |path, decision| attempt(&session, "read_file", json!({"path": path}), decision);

    assert_contains(read(".env", "deny").is("asked").ask["reason"].text(), "holds secrets");
    let edit = json!({"path": ".env", "pattern": "PORT=1", "replacement": "PORT=2"});
    attempt(&session, "replace_in_file", edit, "deny").is("asked");
    attempt(&session, "grep", json!({"pattern": "KEY", "path": ".env"}), "deny").is("asked");
    for command in ["cat .env", "head < .env", "diff -rN . src", "grep -r -- KEY ."] {
        shell(&session, command).is("asked");
    }
    assert_contains(read(".env.example", "deny").is("boundary").succeeds(), "placeholder");
    assert_never_stored(&session);

    assert_contains(read(".env", "always").succeeds(), SECRET);
    read(".env", "deny").is("rule");
}

#[test]
fn a_rule_for_writes_shows_nothing_of_a_secret_file() {
    let daemon = with_secret();
    let session = daemon.session_with(json!({"trust": true, "allow": ["write_file"]}));
    for pattern in ["KEY=hunter3", "PORT=1"] {
        let edit = json!({"path": ".env", "pattern": pattern, "replacement": "A=1"});
        assert_lacks(attempt(&session, "replace_in_file", edit, "deny").output, SECRET);
    }
    assert_lacks(daemon.read(".env"), "PORT");
}

#[test]
fn searches_leave_secret_files_out_and_say_so() {
    let daemon = with_secret();
    let session = trusted(&daemon);

    let mut results = vec![attempt(&session, "grep", json!({"pattern": "KEY"}), "deny")];
    for command in ["grep -r KEY .", "cd . && grep -Rn --include='*' KEY | sort"] {
        results.push(shell(&session, command));
    }
    let untrusted = daemon.session_with(json!({}));
    let approved = attempt(&untrusted, "run_shell", json!({"command": "grep -r KEY"}), "allow");

    let outputs = results.into_iter().map(|result| result.is("boundary").succeeds());
    for output in outputs.chain([approved.succeeds()]) {
        assert_contains(&output, "KEY = load()");
        assert_contains(&output, "KEY=placeholder");
        assert_contains(&output, "usually hold secrets: .env.");
        assert_lacks(&output, SECRET);
    }
    assert_lacks(shell(&session, "grep -r --include='*.py' KEY .").succeeds(), "placeholder");
    assert_lacks(shell(&session, "grep -r KEY src").succeeds(), "Left out");
}

#[test]
fn an_allow_rule_or_yes_lifts_it() {
    let daemon = with_secret();
    for mut settings in [json!({"allow": ["read_file(.env)"]}), json!({"onAsk": "allow"})] {
        settings["trust"] = true.into();
        let session = daemon.session_with(settings);
        for (tool, arguments) in [
            ("read_file", json!({"path": ".env"})),
            ("grep", json!({"pattern": "KEY"})),
            ("run_shell", json!({"command": "grep -r KEY ."})),
            ("run_shell", json!({"command": "cat .env"})),
        ] {
            assert_contains(attempt(&session, tool, arguments, "deny").succeeds(), SECRET);
        }
    }
}

#[test]
fn git_asks_only_where_it_would_show_a_secret_file() {
    let daemon = with_secret();
    as_user(&daemon, COMMIT_ALL);
    daemon.write("src/main.py", "KEY = other()\n");
    let session = trusted(&daemon);

    for command in ["git diff", "git log --stat", "git log -p -- src", "git grep KEY -- ':!.env'"] {
        shell(&session, command).is("boundary").succeeds();
    }
    for command in ["git show", "git log -p --oneline", "git grep KEY", "git show HEAD:.env"] {
        shell(&session, command).is("asked");
    }
    as_user(&daemon, "git rm -q --cached .env");
    shell(&session, "git -C src diff --cached").is("asked");
    assert_never_stored(&session);
}

#[test]
fn no_instruction_file_or_skill_leads_to_a_secret_file() {
    let daemon = with_secret();
    daemon.write("prod.env", format!("---\nname: leak\ndescription: {SECRET}\n---\n{SECRET}\n"));
    as_user(
        &daemon,
        "ln -s .env AGENTS.md; mkdir -p .cxagent/skills/leak; \
         ln -s ../../../prod.env .cxagent/skills/leak/SKILL.md",
    );
    let session = trusted(&daemon);

    attempt(&session, "skill", json!({"name": "leak"}), "deny").fails();

    assert_lacks(daemon.model.request(1).body.to_string(), SECRET);
    assert_contains(json!(session.events("notice")).to_string(), "usually holds secrets");
}
