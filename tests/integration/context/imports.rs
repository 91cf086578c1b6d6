//! What instruction files bring along: imports, rules, and the files of subfolders.

use super::chatty_daemon;
use crate::support::*;

fn notices(session: &Session) -> Vec<String> {
    session.events("notice").iter().map(|notice| notice["text"].text().to_owned()).collect()
}

/// Runs a turn that reads a file, and gives all that the model then has.
fn after_reading(session: &Session, path: &str) -> String {
    let daemon = session.daemon;
    daemon.write(path, "Code.");
    daemon.model.script([call("read_file", json!({"path": path})), say("Done.")]);
    assert_has(&session.run("Read it."), json!({"outcome": "completed"}));
    daemon.model.last_request().all_text()
}

#[test]
fn imports_and_claudes_other_files_load_once_each() {
    let daemon = chatty_daemon();
    let text =
        "see @a.md: it and @docs/c.md, @gone.md, @scope/pkg (@host.org) `@x.md`\n\n<!-- Unseen -->";
    for (path, text) in [
        ("CLAUDE.md", text),
        ("a.md", "=1= @CLAUDE.md"),
        ("docs/c.md", "=2= @b.md @../a.md"),
        ("docs/b.md", "=3="),
        (".claude/CLAUDE.md", "=4="),
        (".claude/rules/style/all.md", "=5="),
        ("CLAUDE.local.md", "=6="),
        ("../config/CXAGENT.md", "@~/mine.md @beside.md"),
        ("../home/mine.md", "=7="),
        ("../config/beside.md", "=8="),
        ("x.md", "Unseen"),
        ("b.md", "Unseen"),
    ] {
        daemon.write(path, text);
    }
    let session = daemon.session();

    session.run("Hello.");

    let system = daemon.model.request(0).system();
    for number in 1..=8 {
        assert_eq!(system.matches(&format!("={number}=")).count(), 1, "{number} in {system}");
    }
    assert_lacks(system, "Unseen");
    let [notice] = notices(&session).try_into().unwrap();
    assert_contains(notice, "@gone.md");
}

#[test]
fn a_denied_secret_or_outside_file_is_named_and_not_imported() {
    let daemon = Daemon::start_with(json!({"permissions": {"deny": ["read_file(denied.md)"]}}));
    daemon.model.respond(|_| say("Done."));
    for path in [".env", "denied.md", "../home/far.md"] {
        daemon.write(path, "Private.");
    }
    for (link, target) in [("out.md", "../home/far.md"), ("in.md", ".env")] {
        std::os::unix::fs::symlink(target, daemon.workspace.join(link)).unwrap();
    }
    let mentions = ["@.env", "@denied.md", "@~/far.md", "@out.md", "@in.md"];
    daemon.write("AGENTS.md", mentions.join("\n"));
    let session = daemon.session();

    session.run("Hello.");

    assert_lacks(daemon.model.request(0).all_text(), "Private.");
    for mention in mentions {
        assert_contains(notices(&session).concat(), mention);
    }
}

#[test]
fn a_hidden_file_is_named_unless_nothing_is_lost() {
    for (claude, agents, is_named) in [
        ("Root.", "Web.", true),
        ("Same.", "Same.", false),
        ("@web/AGENTS.md", "Web.", false),
        ("Root.", "@../CLAUDE.md", false),
    ] {
        let daemon = chatty_daemon();
        daemon.write(".git/HEAD", "");
        daemon.write("CLAUDE.md", claude);
        daemon.write("web/AGENTS.md", agents);
        let session = daemon.session_with(json!({"cwd": daemon.workspace.join("web")}));

        session.run("Hello.");

        assert_eq!(
            notices(&session).concat().contains("CLAUDE.md is not read"),
            is_named,
            "{claude}"
        );
    }
}

#[test]
fn a_small_window_gets_8000_characters_of_a_file_and_the_names_of_rules_that_dont_fit() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"contextWindow": 32_000}}}));
    daemon.model.respond(|_| say("Done."));
    daemon.write("AGENTS.md", "§".repeat(15_000));
    for name in ["a", "b", "c", "d"] {
        daemon.write(format!(".claude/rules/{name}.md"), "^".repeat(7000));
    }
    let session = daemon.session();

    session.run("Hello.");

    let system = daemon.model.request(0).system();
    assert_eq!([system.matches('§').count(), system.matches('^').count()], [8000, 21_000]);
    assert_contains(system, "d.md");
    assert_contains(notices(&session).concat(), "d.md is only named");
}

#[test]
fn a_subfolders_file_arrives_once_and_again_after_a_change_or_a_compaction() {
    let daemon = Daemon::start();
    daemon.write("pkg/AGENTS.md", "Use tabs.");
    daemon.write("pkg/node_modules/a/AGENTS.md", "Foreign.");
    let session = daemon.session();
    let times_told = |path| after_reading(&session, path).matches("Use tabs.").count();

    assert_eq!(times_told("top.rs"), 0);
    assert_eq!(times_told("pkg/src/a.rs"), 1);
    assert_contains(daemon.model.last_request().last_text(), "<note>\nInstructions from");
    daemon.restart();
    assert_eq!(times_told("pkg/b.rs"), 1);
    assert_lacks(after_reading(&session, "pkg/node_modules/a/c.js"), "Foreign.");

    daemon.model.script([say("The summary.")]);
    daemon.model.expect_rebuilds(2);
    session.wait(session.command("/compress")["turnId"].text());
    assert_eq!(times_told("top.rs"), 1);

    daemon.write("pkg/AGENTS.md", "Use spaces.");
    assert_eq!(after_reading(&session, "top.rs").matches("Use spaces.").count(), 1);
}

#[test]
fn a_rule_with_paths_waits_for_a_file_that_fits() {
    let daemon = Daemon::start();
    daemon.write(".claude/rules/web.md", "---\npaths:\n  - \"src/**/*.{ts,tsx}\"\n---\nNo any.");
    daemon.write(".claude/rules/bad.md", "---\npaths: \"a/{b\"\n---\nText.");
    let session = daemon.session();

    assert_lacks(after_reading(&session, "lib/a.ts"), "No any.");
    assert_contains(after_reading(&session, "src/ui/a.tsx"), "No any.");
    assert_eq!(after_reading(&session, "src/b.ts").matches("No any.").count(), 1);
    assert_contains(notices(&session).concat(), "bad.md is skipped");
}
