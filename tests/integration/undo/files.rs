//! What a rewind does to files, and what it leaves alone.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

#[test]
fn each_rewind_goes_back_one_turn_even_after_a_crash() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let script = daemon.write("run.sh", "old\n");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    let first = write(&session, &[("run.sh", "one\n"), ("new/deep/file", "x")]);
    let second = write(&session, &[("run.sh", "two\n"), ("run.sh", "three\n")]);
    daemon.crash_and_restart();

    let expected = json!({"turnId": second, "restored": [script], "conflicts": []});
    assert_eq!(rewind(&session, json!({"dryRun": true})), expected);
    assert_eq!(daemon.read("run.sh"), "three\n");
    assert_eq!(rewind(&session, json!({})), expected);
    assert_eq!(daemon.read("run.sh"), "one\n");
    daemon.restart();
    let restored = paths(&daemon, &["new/deep/file", "run.sh"]);
    assert_has(&rewind(&session, json!({})), json!({"turnId": first, "restored": restored}));

    assert_eq!(daemon.read("run.sh"), "old\n");
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(!daemon.exists("new"));
    let events = session.events("session.rewound");
    assert_eq!(each(&events, "toTurnId"), json!([second, first]));
    assert_has(&events[0], json!({"files": true, "conversation": true}));
    assert_eq!(session.refused("session/rewind", json!({})).code, NOT_FOUND);
    assert_settled(&session.log());
}

#[test]
fn what_someone_else_changed_is_reported_and_kept() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let names = ["between", "deleted", "folder", "later", "linked/file", "other", "ours", "undone"];
    names.iter().for_each(|name| _ = daemon.write(name, "old"));
    let first = write(&session, &names.map(|name| (name, "new")));
    write(&session, &[("made/ours", "new")]);
    let at = |name| daemon.workspace.join(name);
    daemon.write("between", "new mine");
    let edit = json!({"path": "between", "pattern": "new", "replacement": "newer"});
    daemon.model.script([call("replace_in_file", edit), say("Done.")]);
    session.run("Edit.");
    fs::remove_file(at("deleted")).unwrap();
    fs::remove_file(at("folder")).and_then(|()| fs::create_dir(at("folder"))).unwrap();
    daemon.write("later", "mine");
    fs::rename(at("linked"), at("moved")).and_then(|()| symlink("moved", at("linked"))).unwrap();
    write(&daemon.session(), &[("other", "theirs")]);
    daemon.write("undone", "old");
    daemon.write("made/mine", "mine");

    let rewound = rewind(&session, json!({"turnId": first}));

    assert_eq!(rewound["conflicts"], paths(&daemon, &names[..6]));
    assert_eq!(rewound["restored"], paths(&daemon, &["made/ours", "ours"]));
    let kept = ["between", "later", "moved/file", "other", "made/mine"].map(|it| daemon.read(it));
    assert_eq!(kept, ["newer mine", "mine", "new", "theirs", "mine"]);
    assert!(!daemon.exists("deleted"));

    daemon.write("later", "new");
    assert_eq!(rewind(&session, json!({"turnId": first}))["restored"], paths(&daemon, &["later"]));
    assert_eq!(daemon.read("later"), "old");
}

#[test]
fn the_edits_of_a_sub_agent_go_back_with_its_parents_turn() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", "old");
    let writing = |content| {
        call("read_file", json!({"path": "file"}))
            .call("write_file", json!({"path": "file", "content": content}))
    };
    let delegating = call("agent", json!({"description": "Write", "prompt": "Write it."}));
    daemon.model.script([
        delegating,
        writing("child"),
        say("Done."),
        writing("parent"),
        say("Done."),
    ]);
    session.run("Delegate.");
    assert_eq!(daemon.read("file"), "parent");
    daemon.restart();

    let child = json!({"sessionId": session.events("tool.started")[0]["childId"]});
    assert_contains(daemon.refused("session/rewind", child).message, "use its parent");
    rewind(&session, json!({}));

    assert_eq!(daemon.read("file"), "old");
}

#[test]
fn links_to_a_restored_file_still_lead_to_it() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let file = daemon.write("file", "old");
    fs::hard_link(&file, daemon.workspace.join("hard")).unwrap();
    symlink("file", daemon.workspace.join("soft")).unwrap();
    write(&session, &[("soft", "new")]);

    rewind(&session, json!({}));

    assert_eq!([daemon.read("hard"), daemon.read("soft")], ["old", "old"]);
    assert!(daemon.workspace.join("soft").is_symlink());
}

#[test]
fn files_and_conversation_go_back_separately() {
    let daemon = Daemon::start();
    let session = daemon.session();
    write(&session, &[("a", "1")]);
    assert_contains(session.command("/undo files")["text"].text(), "\nRemoved: a");
    assert!(!daemon.exists("a"));
    let heard_then = heard(&session);
    assert_eq!(heard_then[0], "Write.");
    assert_contains(&heard_then[1], "The user undid your edits");

    let turn = write(&session, &[("b", "2")]);
    assert_contains(session.command("/undo conversation")["text"].text(), "Its changes stay");
    daemon.model.expect_rebuild();
    assert!(daemon.exists("b"));
    assert_eq!(heard(&session)[2..], ["next"]);

    rewind(&session, json!({"turnId": turn, "conversation": false}));
    assert!(!daemon.exists("b"));
}

#[test]
fn a_turn_that_a_crash_cut_short_is_undone_and_no_longer_continued() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", "old");
    let edit =
        call("replace_in_file", json!({"path": "file", "pattern": "old", "replacement": "new"}));
    daemon.model.script([edit, say("So far").hang()]);
    let turn = session.prompt("Write.");
    eventually("the file is written", || daemon.read("file") == "new");
    daemon.crash_and_restart();

    rewind(&session, json!({}));

    assert_eq!(daemon.read("file"), "old");
    assert_eq!(session.refused("session/continue", json!({})).code, NOT_FOUND);
    assert_eq!(session.refused("session/continue", json!({"turnId": turn})).code, INVALID);
}

#[test]
fn a_rewind_that_a_full_disk_stops_loses_nothing_and_can_be_repeated() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("b", "old");
    write(&session, &[("a", "new"), ("b", "new")]);
    daemon.set_disk_full(true);

    let error = session.refused("session/rewind", json!({}));

    assert_contains(error.message, &format!("can't restore {}/b", daemon.workspace.display()));
    assert_eq!(daemon.read("b"), "new");
    daemon.set_disk_full(false);
    assert_has(&rewind(&session, json!({})), json!({"conflicts": []}));
    assert_eq!((daemon.exists("a"), daemon.read("b")), (false, "old".into()));
    assert_eq!(heard(&session), ["next"]);
}

#[test]
fn each_content_is_kept_once_and_goes_with_the_session() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", "old");
    write(&session, &[("file", "1"), ("file", "2"), ("file", "3")]);
    let database = rusqlite::Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    let kept = || {
        let query = "SELECT group_concat(CAST(data AS TEXT)) FROM blobs";
        database.query_row(query, [], |row| row.get::<_, Option<String>>(0)).unwrap()
    };
    assert_eq!(kept().as_deref(), Some("old,1,2,3"));

    session.call("session/delete", json!({}));

    assert_eq!(kept(), None);
}

#[test]
fn the_command_line_lists_the_files_and_fails_on_a_conflict() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let turn = write(&session, &[("a", "1"), ("b", "2")]);
    let folder = daemon.workspace.display();
    daemon.write("b", "mine");

    let tried = daemon.cxagent(&["rewind", &session.id, "--dry-run", "--json"]).exits(1);
    assert_eq!(tried.json()["restored"], paths(&daemon, &["a"]));
    let ran = daemon.cxagent(&["rewind", &session.id, "--only", "files"]).exits(1);

    assert_eq!(ran.stdout, format!("removed\t{folder}/a\nconflict\t{folder}/b\n"));
    assert_contains(&ran.stderr, &format!("--turn {turn}"));
    daemon.write("b", "2");
    daemon.cxagent(&["rewind", &session.id, "--turn", &turn]).exits(0);
    assert!(!daemon.exists("b"));
    let log = daemon.cxagent(&["log", &session.id]).exits(0).stdout;
    assert_contains(log, &format!("Took the files back to before the turn {turn}"));
    daemon.cxagent(&["rewind", "nobody"]).exits(2);
}
