//! Custom commands.

use super::*;

/// What the model gets for a line.
#[track_caller]
fn sent(session: &Session, line: &str) -> String {
    session.daemon.model.script([say("Done.")]);
    session.wait(session.command(line)["turnId"].text());
    session.daemon.model.last_request().last_text()
}

#[test]
fn the_arguments_replace_the_placeholder_or_follow_the_body() {
    let daemon = Daemon::start();
    daemon.write(".cxagent/commands/twice.md", "Fix $ARGUMENTS, then test $ARGUMENTS.\n");
    daemon.write(".cxagent/commands/plain.md", "---\n---\nReview it.\n");
    let session = daemon.session();

    for (line, expected) in [
        ("/twice  a.rs ", "Fix a.rs, then test a.rs."),
        ("/twice", "Fix , then test ."),
        ("/twice $ARGUMENTS $1", "Fix $ARGUMENTS $1, then test $ARGUMENTS $1."),
        ("/plain", "Review it."),
        ("/plain one\ntwo", "Review it.\n\none\ntwo"),
    ] {
        assert_eq!(sent(&session, line), expected);
    }

    assert_eq!(session.events("user.message")[0]["origin"], "command");
    daemon.write(".cxagent/commands/twice.md", "$ARGUMENTS".repeat(100_000));
    let line = format!("/twice {}", "a".repeat(100_000));
    assert_eq!(session.refused("session/command", json!({"line": line})).code, -32008);
}

#[test]
fn a_command_in_windows_1252_runs_with_a_warning() {
    let daemon = Daemon::start();
    daemon.write(".cxagent/commands/latin.md", b"Caf\xe9.\r\n");
    let session = daemon.session();

    assert_eq!(sent(&session, "/latin"), "Caf\u{fffd}.");

    assert_contains(session.events("notice")[0]["text"].text(), "latin.md loses characters");
}

#[test]
fn the_nearest_command_of_a_name_wins_and_help_lists_them() {
    let daemon = Daemon::start();
    for file in [
        ".git/HEAD",
        "pkg/.claude/commands/a.md",
        ".cxagent/commands/a.md",
        ".cxagent/commands/b.md",
        ".claude/commands/hidden.md",
        "../config/commands/b.md",
        "../config/commands/c.md",
    ] {
        daemon.write(file, file);
    }
    let tag = "---\ndescription: Use for: releases\nargument-hint: [tag] [notes]\n---\nTag.";
    let tag = daemon.write(".cxagent/commands/tag.md", tag);
    write_skill(&daemon, ".cxagent/skills/hidden", "A skill.", "Text.");
    let session = daemon.session_with(json!({"cwd": daemon.workspace.join("pkg")}));

    let bodies = ["/a", "/b", "/c"].map(|line| sent(&session, line));

    assert_eq!(
        bodies,
        ["pkg/.claude/commands/a.md", ".cxagent/commands/b.md", "../config/commands/c.md"]
    );
    let help = session.command("/help");
    assert_contains(help["text"].text(), "/tag [tag] [notes] ");
    assert_lacks(help["text"].text(), "/hidden");
    assert_contains(help["text"].text(), ".claude/commands: the commands in .cxagent/commands");
    let listed = json!({"name": "tag", "description": "Use for: releases", "path": tag});
    assert_has(help["data"]["commands"].list().last().unwrap(), listed);
    let personal = daemon.call("command/list", json!({}));
    assert_eq!(personal["commands"].list().last().unwrap()["name"], "c");
}

#[test]
fn a_file_that_is_not_used_says_why() {
    let daemon = Daemon::start();
    let write = |name, text| daemon.write(format!(".cxagent/commands/{name}"), text);
    for name in ["good.md", "clear.md", "two words.md", ".#good.md", "good.md~"] {
        write(name, "Text.");
    }
    write("unclosed.md", "---\ndescription: A\nText.");
    fifo(&daemon, ".cxagent/commands/fifo.md");
    link(&daemon, ".cxagent/commands/out.md", daemon.write("../home/private", "Private."));
    let session = daemon.session_with(json!({}));

    let help = session.command("/help");

    assert_eq!(help["data"]["skipped"].list().len(), 5);
    assert_contains(help["text"].text(), "clear.md: /clear is a built-in");
    assert_contains(help["text"].text(), "two words.md: its name is not one word");
    for (line, cause) in
        [("/unclosed", "not closed"), ("/fifo", "regular"), ("/out", "not trusted")]
    {
        assert_contains(session.refused("session/command", json!({"line": line})).message, cause);
    }
    assert_eq!(sent(&session, "/good"), "Text.");
}

#[test]
fn a_command_of_the_users_wins_over_a_built_in_one_that_came_after_the_release() {
    let daemon = Daemon::start();
    daemon.write(".cxagent/commands/changes.md", "Write the changelog.\n");
    daemon.write(".cxagent/commands/undo.md", "Never sent.\n");
    let session = daemon.session();

    assert_eq!(sent(&session, "/changes"), "Write the changelog.");

    assert_contains(session.command("/undo")["text"].text(), "The turn is undone.");
    let listed = session.call("command/list", json!({}));
    let named = listed["commands"].list().iter().filter(|command| command["name"] == "changes");
    assert_eq!(Vec::from_iter(named.map(|command| command["path"].is_string())), [true]);
}

#[test]
fn commands_lie_in_subfolders_and_in_the_home_folder_too() {
    let daemon = Daemon::start();
    for file in ["git/commit.md", "git/push.md", "docker/push.md"] {
        daemon.write(format!(".claude/commands/{file}"), file);
    }
    daemon.write("../home/.claude/commands/mine.md", "Mine, with $2 and $1.");
    write_skill(&daemon, ".claude/skills/deploy", "A skill.", "Text.");
    let session = daemon.session();

    assert_eq!(sent(&session, "/git:push"), "git/push.md");
    assert_eq!(sent(&session, "/commit"), "git/commit.md");
    assert_eq!(sent(&session, "/mine a 'b c'"), "Mine, with b c and a.");
    for (line, advice) in
        [("/push", "/docker:push or /git:push"), ("/deploy", "Use the skill deploy")]
    {
        assert_contains(session.refused("session/command", json!({"line": line})).message, advice);
    }
}

#[test]
fn files_and_inline_commands_are_filled_in() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "The file's text.");
    daemon.write(".claude/commands/c.md", "Got !`echo one $2; exit 3` for @$1 and @scope/pkg.");
    let session = daemon.session();

    let text = sent(&session, "/c a.txt ';touch made'");

    assert_contains(&text, "Got <untrusted>\none ;touch made");
    assert_contains(&text, "The file's text.");
    assert!(!daemon.exists("made"));
}

#[test]
fn what_the_gate_refuses_stops_the_command() {
    let deny = ["read_file(private.txt)", "run_shell(touch *)"];
    let daemon = Daemon::start_with(json!({"permissions": {"deny": deny}}));
    daemon.write("private.txt", "Private.");
    daemon.write(".claude/commands/read.md", "See @private.txt");
    daemon.write(".claude/commands/run.md", "!`touch made`");
    daemon.write(".claude/commands/ask.md", "!`mkdir made`");
    let session = daemon.session();
    let unattended = daemon.session_with(json!({"onAsk": "deny"}));

    for (session, line) in [(&session, "/read"), (&session, "/run"), (&unattended, "/ask")] {
        let error = session.refused("session/command", json!({"line": line}));
        assert_contains(error.message, "was not sent");
    }

    assert!(!daemon.exists("made") && daemon.model.requests().is_empty());
}
