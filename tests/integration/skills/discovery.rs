//! Which skills are found, and what the reports say of the rest.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn report(daemon: &Daemon) -> Value {
    daemon.cxagent(&["skills", "--json"]).exits(0).json()
}

fn names(daemon: &Daemon) -> String {
    daemon.cxagent(&["skills", "--names"]).exits(0).stdout.trim().replace('\n', " ")
}

/// The reason that a list gives for the path with this end.
#[track_caller]
fn reason(files: &Value, end: &str) -> String {
    let file = files.list().iter().find(|file| file["path"].text().ends_with(end));
    file.unwrap_or_else(|| panic!("{end} is not in {files:#}"))["reason"].text().into()
}

/// Makes these skills under the root, and returns those that are used in `r/a`.
fn used(discovery: &str, folders: &str) -> String {
    let daemon =
        Daemon::start_with(json!({"skills": {"discovery": discovery, "builtin": {"docs": false}}}));
    daemon.write(daemon.root.join("r/a/file"), "");
    for folder in folders.split(' ') {
        match folder.ends_with(".git") {
            true => daemon.write(daemon.root.join(folder), ""),
            false => write_skill(&daemon, daemon.root.join(folder), folder, "Text."),
        };
    }
    let listed = daemon.call("skill/list", json!({"cwd": daemon.root.join("r/a")}));
    let skills = listed["skills"].list().iter().map(|skill| skill["description"].text());
    skills.collect::<Vec<_>>().join(" ")
}

#[test]
fn layered_discovery_takes_one_directory_of_each_level_and_the_nearest_of_a_name() {
    for (folders, expected) in [
        ("r/a/.cxagent/skills/x r/a/.claude/skills/y", "r/a/.cxagent/skills/x"),
        ("r/a/.claude/skills/x r/a/.opencode/skills/y", "r/a/.claude/skills/x"),
        ("r/a/.opencode/skills/x r/a/.agents/skills/y", "r/a/.opencode/skills/x"),
        ("r/.cxagent/skills/x r/a/.agents/skills/y", "r/a/.agents/skills/y"),
        ("config/skills/x home/.claude/skills/y", "config/skills/x"),
        ("home/.config/opencode/skills/x home/.agents/skills/y", "home/.config/opencode/skills/x"),
        (
            "r/.git .cxagent/skills/w r/a/.agents/skills/x r/.claude/skills/x r/.claude/skills/y \
             home/.agents/skills/y home/.agents/skills/z",
            "r/a/.agents/skills/x r/.claude/skills/y home/.agents/skills/z",
        ),
    ] {
        assert_eq!(used("layered", folders), expected, "of {folders}");
    }
}

#[test]
fn single_discovery_takes_one_directory_in_all() {
    for (folders, expected) in [
        ("r/.git r/a/.agents/skills/x r/.cxagent/skills/y config/skills/z", "r/a/.agents/skills/x"),
        ("r/.git r/a/.claude/skills/x r/.agents/skills/y", "r/.agents/skills/y"),
        ("r/a/.opencode/skills/x config/skills/z", "config/skills/z"),
        ("home/.agents/skills/x home/.claude/skills/y", ""),
    ] {
        assert_eq!(used("single", folders), expected, "of {folders}");
    }
}

#[test]
fn a_skill_without_a_description_loads_only_in_layered_discovery() {
    let daemon = Daemon::start();
    daemon.write(".cxagent/skills/bare/SKILL.md", "\n# Sorting imports\n\nText.\n");
    let skill = &report(&daemon)["skills"][0];
    assert_has(skill, json!({"name": "bare", "description": "Sorting imports"}));
    assert_contains(skill["notes"][0].text(), "first line");

    daemon.configure(json!({"skills": {"discovery": "single"}}));

    assert_eq!(names(&daemon), "cxagent-docs");
    assert_contains(reason(&report(&daemon)["skipped"], "bare/SKILL.md"), "no description");
}

#[test]
fn groups_links_and_a_lower_case_name_work() {
    let daemon = Daemon::start();
    for folder in ["group/a", "b", "b/examples/c", "node_modules/x"] {
        write_skill(&daemon, format!("{OWN}/{folder}"), "Use for: releases", "Text.");
    }
    daemon.write(".cxagent/skills/d/skill.md", "Text.");
    daemon.write(".cxagent/skills/README.md", "About these skills.");
    let elsewhere = write_skill(&daemon, "vendor/original", "Linked.", "Text.");
    link(&daemon, ".cxagent/skills/e", "../../vendor/original");
    link(&daemon, ".cxagent/skills/f/SKILL.md", elsewhere);
    link(&daemon, ".cxagent/skills/more", "../../vendor");

    assert_eq!(names(&daemon), "a b cxagent-docs d e f original");
    assert_eq!(report(&daemon)["skipped"], json!([]));
}

#[test]
fn bad_files_are_reported_and_the_rest_load() {
    let daemon = Daemon::start();
    let write = |name, text: &[u8]| daemon.write(format!("{OWN}/{name}"), text);
    write_skill(&daemon, ".cxagent/skills/good", "Good.", "Text.");
    write("broken/SKILL.md", b"---\ndescription: [open\n---\nText.");
    write("huge/SKILL.md", &vec![b'a'; 10_000_000]);
    write("binary/SKILL.md", b"a\0b");
    write("loose.md", b"Text.");
    write("1/2/3/4/5/6/deep/SKILL.md", b"Text.");
    write("two\nlines/SKILL.md", b"Text.");
    fifo(&daemon, ".cxagent/skills/fifo/SKILL.md");
    link(&daemon, ".cxagent/skills/group/up", "..");
    link(&daemon, ".cxagent/skills/itself", "itself");
    link(&daemon, ".cxagent/skills/dangling/SKILL.md", "gone");
    daemon.write(".claude/skills/unclosed/SKILL.md", "---\nname: a\n");

    let skipped = &report(&daemon)["skipped"];

    let causes = [
        ("broken/SKILL.md", "not YAML"),
        ("huge/SKILL.md", "1 MiB"),
        ("binary/SKILL.md", "UTF-8"),
        ("loose.md", "needs a folder"),
        ("5/6", "6 folders deep"),
        ("lines/SKILL.md", "rename"),
        ("fifo/SKILL.md", "not a regular file"),
        ("group/up", "links back"),
        ("itself", "leads nowhere"),
        ("dangling/SKILL.md", "leads nowhere"),
        ("unclosed/SKILL.md", "not closed"),
    ];
    for (end, cause) in causes {
        assert_contains(reason(skipped, end), cause);
    }
    assert_eq!(skipped.list().len(), causes.len());
    let session = daemon.session();
    assert_contains(load(&session, "good"), "Text.");
    assert_contains(load(&session, "huge"), "1 MiB");
    let notices = each(&session.events("notice"), "text");
    assert_eq!(notices.list().len(), 6, "{notices:#}");
    assert_contains(notices[5].text(), "cxagent skills");
}

#[test]
fn a_skill_in_windows_1252_is_used_with_a_warning() {
    let daemon = Daemon::start();
    daemon.write(format!("{OWN}/latin/SKILL.md"), b"---\r\ndescription: A.\r\n---\r\nCaf\xe9.");
    let session = daemon.session();

    assert_contains(load(&session, "latin"), "Caf\u{fffd}.");

    assert_contains(session.events("notice")[0]["text"].text(), "SKILL.md loses characters");
    assert_contains(daemon.cxagent(&["skills"]).exits(0).stdout, "note: it loses characters");
}

#[test]
fn an_unreadable_folder_is_reported() {
    let daemon = Daemon::prepare();
    write_skill(&daemon, ".cxagent/skills/good", "Good.", "Text.");
    let locked = write_skill(&daemon, ".cxagent/skills/locked", "Locked.", "Text.");
    let set_mode =
        |mode| fs::set_permissions(locked.parent().unwrap(), PermissionsExt::from_mode(mode));
    set_mode(0o000).unwrap();
    // Root reads any folder, unless it gives up the capabilities for that.
    let mut command = daemon.command("setpriv");
    if nix::unistd::geteuid().is_root() {
        command.arg("--bounding-set=-dac_override,-dac_read_search");
    } else {
        command.arg("--no-new-privs");
    }
    daemon.launch_with(command.arg(env!("CARGO_BIN_EXE_cxagentd")));

    let (report, names) = (report(&daemon), names(&daemon));

    set_mode(0o700).unwrap();
    assert_contains(reason(&report["skipped"], "locked"), "Permission denied");
    assert_eq!(names, "cxagent-docs good");
}

#[test]
fn a_link_out_of_the_repository_needs_trust() {
    let daemon = Daemon::start();
    let outside = write_skill(&daemon, daemon.root.join("home/private"), "Private.", "Text.");
    let folder = outside.parent().unwrap();
    link(&daemon, ".cxagent/skills/file/SKILL.md", &outside);
    link(&daemon, ".cxagent/skills/folder", folder);
    link(&daemon, ".claude", daemon.root.join("config"));
    link(&daemon, "../config/skills/own", folder);
    write_skill(&daemon, ".cxagent/skills/plain", "Plain.", "Text.");
    link(&daemon, ".cxagent/skills/plain/references", folder);

    assert_eq!(names(&daemon), "cxagent-docs own plain");
    for end in ["file/SKILL.md", "folder", ".claude/skills"] {
        assert_contains(reason(&report(&daemon)["skipped"], end), "not trusted");
    }
    assert_lacks(daemon.cxagent(&["skills", "plain"]).stdout, "references");

    daemon.cxagent(&["trust"]).exits(0);

    assert_eq!(names(&daemon), "cxagent-docs file folder own plain");
    assert_contains(daemon.cxagent(&["skills", "plain"]).stdout, "references/SKILL.md");
}

#[test]
fn the_reports_say_what_lost_and_why() {
    let daemon = Daemon::start();
    daemon.write(".cxagent/skills/empty/SKILL.md", "");
    let winner =
        daemon.write(".claude/skills/a/SKILL.md", "---\nname: b\ndescription: A.\n---\nText.");
    write_skill(&daemon, ".claude/skills/cxagent-docs", "Ours.", "Our own manual.");
    write_skill(&daemon, ".agents/skills/c", "C.", "Text.");
    write_skill(&daemon, "../config/skills/a", "Personal.", "Text.");

    let report = report(&daemon);

    let first = json!({"name": "a", "description": "A.", "scope": "project", "path": winner});
    assert_has(&report["skills"], json!([first, {"description": "Ours."}]));
    assert_contains(reason(&report["superseded"], "config/skills/a/SKILL.md"), ".claude/skills/a");
    assert_contains(reason(&report["superseded"], "c/SKILL.md"), ".claude/skills");
    assert_contains(reason(&report["superseded"], "cxagent-docs"), "same name");
    let dirs = daemon.cxagent(&["skills", "--dirs"]).exits(0).stdout;
    let states: Vec<_> = dirs.lines().map(|row| row.split_once('\t').unwrap().1).collect();
    assert_eq!(
        states.join(" "),
        "empty selected missing superseded selected missing missing missing"
    );
    let (text, slash) = (daemon.cxagent(&["skills"]).stdout, daemon.session().command("/skills"));
    assert_eq!((text.trim_end(), &report), (slash["text"].text(), &slash["data"]));
    for part in ["`name: b` is ignored", "no body", "same name", "superseded"] {
        assert_contains(&text, part);
    }
    assert_contains(daemon.cxagent(&["skills", "cxagent-docs"]).stdout, "Our own manual.");
    assert_contains(daemon.cxagent(&["skills", "b"]).exits(2).stderr, "a, cxagent-docs");
    assert_contains(daemon.refused("skill/list", json!({})).message, "sessionId or cwd");
}

#[test]
fn an_edit_that_keeps_size_and_modification_time_is_seen() {
    let daemon = Daemon::start();
    let path = write_skill(&daemon, ".cxagent/skills/a", "Old.", "Text.");
    let modified = path.metadata().unwrap().modified().unwrap();
    assert_eq!(report(&daemon)["skills"][0]["description"], "Old.");

    for description in ["New.", "Now."] {
        write_skill(&daemon, ".cxagent/skills/a", description, "Text.");
        fs::File::open(&path).unwrap().set_modified(modified).unwrap();

        assert_eq!(report(&daemon)["skills"][0]["description"], description);
    }
}
