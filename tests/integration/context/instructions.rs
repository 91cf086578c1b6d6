//! Instruction files: which are read, in what order, and how changes reach the model.

use super::chatty_daemon;
use crate::support::*;

/// Makes the files under the root, each with its path in angle brackets as its text unless `=`
/// gives another. Returns the paths that the system prompt then holds, in order.
fn files_read(files: &str, cwd: &str) -> String {
    let daemon = chatty_daemon();
    for file in files.split(' ') {
        let marked = format!("<<{file}>>\n");
        let (path, text) = file.split_once('=').unwrap_or((file, &marked));
        daemon.write(daemon.root.join(path), text);
    }
    daemon.session_with(json!({"cwd": daemon.root.join(cwd)})).run("Hello.");
    let system = daemon.model.request(0).system();
    system
        .split("<<")
        .skip(1)
        .map(|rest| rest.split_once(">>").unwrap().0)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn files_are_read_from_the_config_and_then_from_the_repository_root_down() {
    for (files, cwd, expected) in [
        (
            "r/.git/HEAD r/a/b/AGENTS.md r/AGENTS.md config/CXAGENT.md r/a/b/c/AGENTS.md r/d/AGENTS.md AGENTS.md",
            "r/a/b",
            "config/CXAGENT.md r/AGENTS.md r/a/b/AGENTS.md",
        ),
        ("r/.git r/AGENTS.md r/a/AGENTS.md", "r/a", "r/AGENTS.md r/a/AGENTS.md"),
        ("r/AGENTS.md r/a/AGENTS.md", "r/a", "r/a/AGENTS.md"),
        ("r/.git/HEAD r/AGENTS.md r/a/.git r/a/AGENTS.md", "r/a", "r/a/AGENTS.md"),
        ("config/AGENTS.md config/CLAUDE.md r/CLAUDE.md", "r", "r/CLAUDE.md"),
    ] {
        assert_eq!(files_read(files, cwd), expected, "of {files}");
    }
}

#[test]
fn a_project_uses_the_first_name_that_has_any_text() {
    for (files, expected) in [
        ("r/.git r/CXAGENT.md r/a/AGENTS.md r/a/CLAUDE.md", "r/CXAGENT.md"),
        ("r/.git r/CLAUDE.md r/a/AGENTS.md", "r/a/AGENTS.md"),
        ("r/.git r/CXAGENT.md= r/a/AGENTS.md=\u{feff}\r\n r/a/CLAUDE.md", "r/a/CLAUDE.md"),
        ("r/.git r/CXAGENT.md/file r/a/AGENTS.md", "r/a/AGENTS.md"),
        ("r/.git config/CXAGENT.md r/a/AGENTS.md", "config/CXAGENT.md r/a/AGENTS.md"),
    ] {
        assert_eq!(files_read(files, "r/a"), expected, "of {files}");
    }
}

#[test]
fn a_long_file_is_cut_and_both_model_and_user_are_told() {
    let daemon = chatty_daemon();
    daemon.write(".git/HEAD", "");
    daemon.write("AGENTS.md", "é".repeat(40_000));
    daemon.write("pkg/AGENTS.md", "The near rule.\n");
    let session = daemon.session_with(json!({"cwd": daemon.workspace.join("pkg")}));

    session.run("First.");
    session.run("Second.");

    let system = daemon.model.request(0).system();
    assert_eq!(system.matches('é').count(), 35_000, "a twentieth of the window");
    assert_contains(&system, "The near rule.");
    assert_contains(system.rsplit_once('é').unwrap().1, "cut");
    let notices = session.events("notice");
    assert_eq!(notices.len(), 1, "{notices:?}");
    assert_contains(notices[0]["text"].text(), "AGENTS.md");
}

#[test]
fn a_file_as_an_editor_saved_it_is_read() {
    let daemon = chatty_daemon();
    daemon.write("AGENTS.md", b"\xef\xbb\xbfUse tabs.\r\nCaf\xe9 rules.\r\n");
    nix::unistd::mkfifo(&daemon.workspace.join("CXAGENT.md"), nix::sys::stat::Mode::S_IRWXU)
        .unwrap();

    daemon.session().run("Hello.");

    let system = daemon.model.request(0).system();
    assert_contains(&system, "Use tabs.");
    assert_contains(&system, " rules.");
    assert_lacks(&system, "\u{feff}");
}

#[test]
fn a_file_in_windows_1252_is_read_with_a_warning() {
    let daemon = chatty_daemon();
    daemon.write("AGENTS.md", b"Caf\xe9 one. @more.md");
    daemon.write("more.md", b"Caf\xe9 two.");
    daemon.write(".claude/rules/style.md", b"Caf\xe9 three.");
    daemon.write("CLAUDE.local.md", "A real \u{fffd} is fine.");
    let session = daemon.session();

    session.run("Hello.");

    let notices = session.events("notice");
    let notices: String = notices.iter().map(|notice| notice["text"].text()).collect();
    for (name, word) in [("AGENTS.md", "one"), ("more.md", "two"), ("style.md", "three")] {
        assert_contains(daemon.model.request(0).system(), &format!("Caf\u{fffd} {word}."));
        assert_contains(&notices, &format!("{name} loses characters"));
    }
    assert_eq!(notices.matches("save it as UTF-8").count(), 3, "{notices}");
}

#[test]
fn a_link_out_of_the_repository_is_followed_only_in_a_trusted_folder() {
    let daemon = chatty_daemon();
    let outside = daemon.write(daemon.root.join("home/private.txt"), "A private text.");
    std::os::unix::fs::symlink(outside, daemon.workspace.join("AGENTS.md")).unwrap();
    let untrusted = daemon.session_with(json!({}));

    untrusted.run("Hello.");
    daemon.session().run("Hello.");

    assert_lacks(daemon.model.request(0).all_text(), "A private text.");
    assert_contains(untrusted.events("notice")[0]["text"].text(), "AGENTS.md");
    assert_contains(daemon.model.request(1).system(), "A private text.");
}

#[test]
fn a_change_arrives_once_as_a_note_and_joins_the_prompt_when_that_is_rebuilt() {
    let daemon = chatty_daemon();
    let file = daemon.write("AGENTS.md", "Use tabs.");
    let session = daemon.session();
    session.run("First.");
    let told_with = |text| {
        session.run(text);
        daemon.model.last_request().last_text()
    };

    daemon.stop();
    daemon.write("AGENTS.md", "Use spaces.");
    daemon.launch();

    assert_contains(told_with("Second."), "Use spaces.");
    assert_eq!(told_with("Third."), "Third.");
    assert_contains(daemon.model.last_request().system(), "Use tabs.");
    session.command("/clear");
    assert_lacks(told_with("Afresh."), "Use spaces.");
    assert_contains(daemon.model.last_request().system(), "Use spaces.");
    std::fs::remove_file(file).unwrap();
    assert_contains(told_with("Without."), "AGENTS.md");
}

#[test]
fn init_starts_a_turn_for_the_file_that_governs_and_so_hides_none() {
    for (existing, target) in [
        ("README.md", "CXAGENT.md"),
        ("AGENTS.md", "AGENTS.md"),
        ("CXAGENT.md", "CXAGENT.md"),
        ("CLAUDE.md", "CLAUDE.md"),
    ] {
        let daemon = chatty_daemon();
        daemon.write(existing, "Some text.");
        let session = daemon.session();

        let started = session.command("/init");

        assert_eq!(session.wait(started["turnId"].text())["outcome"], "completed");
        assert_contains(daemon.model.request(0).last_text(), target);
        assert_eq!(session.events("user.message")[0]["origin"], "command");
    }
}
