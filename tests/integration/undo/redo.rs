//! Rewinds of single paths, and taking rewinds back.

use super::*;

#[test]
fn each_redo_takes_one_rewind_back_even_after_a_crash() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", "old");
    write(&session, &[("file", "one"), ("new/made", "x")]);
    let second = write(&session, &[("file", "two")]);
    rewind(&session, json!({}));
    rewind(&session, json!({}));
    daemon.crash_and_restart();

    let restored = paths(&daemon, &["file", "new/made"]);
    assert_has(&redo(&session), json!({"conversation": true, "restored": restored}));
    assert_eq!([daemon.read("file"), daemon.read("new/made")], ["one", "x"]);
    let ran = daemon.cxagent(&["redo", &session.id]).exits(0);

    assert_eq!(ran.stdout, format!("restored\t{}/file\n", daemon.workspace.display()));
    assert_eq!(daemon.read("file"), "two");
    assert_eq!(session.refused("session/redo", json!({})).code, NOT_FOUND);
    assert_eq!(rewind(&session, json!({"dryRun": true}))["turnId"], second);
    assert_eq!(heard(&session), ["Write.", "Write.", "next"]);
    for view in ["log", "export"] {
        assert_contains(
            daemon.cxagent(&[view, &session.id]).exits(0).stdout,
            "Took the last rewind back",
        );
    }
    let fork = Session {
        daemon: &daemon,
        id: session.call("session/fork", json!({}))["id"].text().into(),
    };
    assert_eq!(heard(&fork), ["Write.", "Write.", "next", "next"]);
    assert_eq!(fork.call("session/changes", json!({}))["files"], json!([]));
}

#[test]
fn after_a_newer_turn_only_the_files_come_back() {
    let daemon = Daemon::start();
    let session = daemon.session();
    write(&session, &[("a", "1")]);
    assert_eq!(session.command("/undo")["data"]["prompt"], "Write.");
    daemon.model.expect_rebuild();
    chat(&session, "other");

    assert_contains(session.command("/redo")["text"].text(), "The conversation stays");

    assert_eq!(daemon.read("a"), "1");
    let heard = heard(&session).join("\n");
    assert_lacks(&heard, "Write.");
    assert_contains(&heard, "Restored: a");
}

#[test]
fn a_redo_leaves_what_the_user_changed_and_can_be_tried_again() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let names = ["after", "before", "plain"];
    for name in names {
        daemon.write(name, "old");
    }
    write(&session, &names.map(|name| (name, "new")));
    daemon.write("before", "old");
    rewind(&session, json!({}));
    daemon.write("after", "mine");

    let redone = daemon.cxagent(&["redo", &session.id, "--json"]).exits(1).json();

    assert_eq!(redone["conflicts"], paths(&daemon, &["after"]));
    assert_eq!(names.map(|name| daemon.read(name)), ["mine", "old", "new"]);
    assert_contains(heard(&session).join("\n"), "someone else changed it: after");
    daemon.write("after", "old");
    redo(&session);
    assert_eq!(daemon.read("after"), "new");
}

#[test]
fn named_paths_go_back_alone_and_the_model_is_told() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("a", "old");
    write(&session, &[("a", "new"), ("ab", "x"), ("d/e/f", "x"), ("d/e/g", "x"), ("h/i", "x")]);
    chat(&session, "later");

    let ran = daemon.cxagent(&["rewind", &session.id, "--path", "a", "--path", "./d/e/"]).exits(0);

    assert_eq!(ran.stdout.matches("removed\t").count(), 2);
    assert_eq!(daemon.read("a"), "old");
    assert_eq!(["ab", "d", "h/i"].map(|name| daemon.exists(name)), [true, false, true]);
    let heard = heard(&session);
    assert_eq!(heard[..2], ["Write.", "later"]);
    assert_contains(&heard[2], "Restored: a\nRemoved: d/e/f");
    assert_contains(session.command("/undo files h/i")["text"].text(), "Removed: h/i");
    let left = session.call("session/changes", json!({}));
    assert_eq!(each(left["files"].list(), "path"), paths(&daemon, &["ab"]));
    for (request, code) in [
        (json!({"paths": ["ab", "typo"]}), NOT_FOUND),
        (json!({"paths": []}), INVALID),
        (json!({"paths": [""]}), INVALID),
        (json!({"paths": ["ab"], "conversation": true}), INVALID),
        (json!({"runId": "none"}), NOT_FOUND),
    ] {
        assert_eq!(session.refused("session/rewind", request).code, code);
    }
    assert!(daemon.exists("ab"));
}

#[test]
fn a_commit_stays_and_is_named_to_the_user_and_the_model() {
    let daemon = Daemon::start();
    by_hand(
        &daemon,
        "git init -qb main; echo 1 >a; git add a; git commit -qm one; git pack-refs --all",
    );
    let session = daemon.session();
    write(&session, &[("a", "2")]);
    assert_eq!(rewind(&session, json!({"dryRun": true}))["remarks"], Value::Null);
    let commits = by_hand(&daemon, "git commit -qam two; git log --format=%H");
    let ids: Vec<_> = commits.lines().map(|id| &id[..10]).collect();
    let repository = snapshot(&daemon.workspace.join(".git"));

    let undone = session.command("/undo");

    let remark = format!("HEAD has moved from {} on main to {} on main", ids[1], ids[0]);
    assert_contains(undone["text"].text(), &remark);
    daemon.model.expect_rebuild();
    assert_contains(heard(&session).join("\n"), &remark);
    assert_eq!(snapshot(&daemon.workspace.join(".git")), repository);
}

#[test]
fn without_its_stored_content_a_rewind_touches_nothing() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", "old");
    write(&session, &[("file", "new"), ("made", "x")]);
    let database = rusqlite::Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    database.execute("DELETE FROM blobs", []).unwrap();

    assert_contains(session.refused("session/rewind", json!({})).message, "is not stored");

    assert_eq!([daemon.read("file"), daemon.read("made")], ["new", "x"]);
}
