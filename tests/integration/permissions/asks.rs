//! What asks, and what the answers do.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use super::*;

#[test]
fn commands_that_do_more_than_read_ask() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    for command in [
        "ls\ntee m",
        "ls & tee m",
        "ls > m",
        "cat <(tee m)",
        "env tee m",
        "git branch -D x",
        "rg --pre ./x a",
        "cat $HOME/x",
    ] {
        let outcome = shell(&session, command).is("asked");
        assert_has(&outcome.ask, json!({"kind": "permission", "arguments": {"command": command}}));
        assert!(outcome.ask["reason"].text().ends_with('.'));
    }
    assert!(!daemon.exists("m"));
}

#[test]
fn a_name_that_is_not_utf_8_matters_only_to_a_glob_that_matches_it() {
    let daemon = Daemon::start();
    daemon.write(OsStr::from_bytes(b"caf\xe9.txt"), "");
    daemon.write("a.py", "");
    let session = trusted(&daemon);

    shell(&session, "wc -l *.py").is("boundary");
    shell(&session, "wc -l *.txt").is("asked");
}

#[test]
fn commands_that_only_read_do_not() {
    let daemon = Daemon::start();
    daemon.write("f", "a;b\n");
    daemon.write("sub/g", "old\n");
    as_user(&daemon, COMMIT_ALL);
    daemon.write("sub/g", "new\n");
    let session = trusted(&daemon);
    for (command, shown) in [
        ("cd sub && git diff 2>&1 | head", "+new"),
        ("git status --short", "M sub/g"),
        ("grep 'a;b' f", "a;b"),
        ("# note\nls", "sub"),
    ] {
        assert_contains(shell(&session, command).is("boundary").succeeds(), shown);
    }
}

#[test]
fn a_command_that_crashes_or_stalls_the_parser_asks() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    for command in [
        "echo 99999999999999999999999>m".to_owned(),
        "cat <<'' ".to_owned(),
        format!("{}ls", "(".repeat(40)),
        format!("{}ls{}", "{ ".repeat(20_000), "; }".repeat(20_000)),
    ] {
        let ask = shell(&session, &command).is("asked").ask;
        assert_contains(ask["reason"].text(), "can't be checked");
        assert!(ask["rule"].is_null());
        shell(&session, "ls | wc").is("boundary");
    }
}

#[test]
fn a_path_outside_asks_with_its_real_name() {
    let daemon = Daemon::start();
    let file = daemon.write(daemon.root.join("sibling/a.txt"), "text\n");
    let sibling = daemon.root.join("sibling");
    symlink(&sibling, daemon.workspace.join("out")).unwrap();
    let session = trusted(&daemon);
    for (tool, arguments, real) in [
        ("write_file", json!({"path": "out/new.txt", "content": "a"}), &sibling.join("new.txt")),
        ("read_file", json!({"path": "../sibling/a.txt"}), &file),
        ("grep", json!({"pattern": "text", "path": "out"}), &sibling),
        ("glob", json!({"pattern": "*", "path": sibling}), &sibling),
        ("replace_in_file", json!({"path": file, "pattern": "text", "replacement": "b"}), &file),
    ] {
        let ask = attempt(&session, tool, arguments, "deny").is("asked").ask;
        assert_has(&ask, json!({"tool": tool, "paths": [real]}));
        assert_contains(ask["reason"].text(), "outside the working directory");
    }
    assert!(!daemon.exists("out/new.txt"));
    let elsewhere = json!({"command": "ls", "working_dir": "out"});
    attempt(&session, "run_shell", elsewhere, "deny").is("asked");
}

#[test]
fn allow_holds_once_and_a_denial_gives_its_reason() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    attempt(&session, "run_shell", json!({"command": "tee a"}), "allow").is("person");
    assert!(daemon.exists("a"));

    let session = trusted(&daemon);
    daemon.model.script([call("run_shell", json!({"command": "tee a"})), say("Done.")]);
    let turn = session.prompt("Again.");
    let ask = session.watch().until("ask.opened");
    let answer = json!({"askId": ask["askId"], "decision": "deny", "reason": "Use make."});
    session.call("session/answer", answer);
    session.wait(&turn);
    assert_contains(daemon.model.last_request().last_text(), "Use make.");
}

#[test]
fn always_is_stored_for_a_trusted_folder() {
    let daemon = Daemon::start();
    daemon.call("folder/trust", json!({"path": daemon.workspace, "trusted": true}));
    let command = json!({"command": "install -d a && tee a/b"});
    let ask = attempt(&daemon.session_with(json!({})), "run_shell", command, "always").ask;
    assert_contains(ask["rule"].text(), "run_shell(install *)");
    assert_contains(ask["rule"].text(), "run_shell(tee *)");

    daemon.restart();
    let below = daemon.session_with(json!({"cwd": daemon.workspace.join("a")}));
    shell(&below, "tee c; install -d d").is("rule").succeeds();
    shell(&below, "rm c").is("asked");
}

#[test]
fn always_lasts_for_the_session_in_an_untrusted_folder() {
    let daemon = Daemon::start_with(json!({"permissions": {"allow": ["run_shell(tee *)"]}}));
    let session = daemon.session_with(json!({}));
    attempt(&session, "run_shell", json!({"command": "tee a"}), "always").is("person");

    shell(&session, "tee b").is("rule");
    shell(&daemon.session_with(json!({})), "tee c").is("asked");
    shell(&trusted(&daemon), "tee d").is("rule");
}

#[test]
fn on_ask_answers_in_place_of_a_person() {
    let daemon = Daemon::start();
    let no = daemon.session_with(json!({"trust": true, "onAsk": "deny"}));
    assert_contains(shell(&no, "tee a").is("refused").fails(), "nobody can be asked");
    assert_contains(no.events("turn.ended")[0]["denials"][0].text(), "tee a");

    let yes = daemon.session();
    shell(&yes, "tee a").is("policy");
    let protected = json!({"path": ".vscode/settings.json", "content": "{}"});
    attempt(&yes, "write_file", protected, "deny").is("policy");
    attempt(&yes, "read_file", json!({"path": daemon.paths.config_file()}), "deny").is("refused");
    shell(&yes, "cat ../config/config.json").is("refused");
    let outside = json!({"command": "tee b", "outside_sandbox": true});
    attempt(&yes, "run_shell", outside, "deny").is("refused");
}
