//! A database that is too new, locked, damaged, taken away or out of room.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;

use crate::support::*;

pub fn database(daemon: &Daemon) -> PathBuf {
    daemon.paths.state_dir.join("cxagent.db")
}

/// The databases that were put aside for this reason.
pub fn kept_files(daemon: &Daemon, reason: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(&daemon.paths.state_dir).unwrap().map(|entry| entry.unwrap().path());
    let is_kept = |name: &str| {
        name.contains(&format!("cxagent.db.{reason}-"))
            && !name.ends_with("-wal")
            && !name.ends_with("-shm")
    };
    paths.filter(|path| is_kept(path.to_str().unwrap())).collect()
}

fn assert_refuses_to_start(daemon: &Daemon, cause: &str) {
    let refused =
        Program::spawn(&mut daemon.command(env!("CARGO_BIN_EXE_cxagentd"))).finish().exits(1);
    assert_contains(&refused.stderr, database(daemon).to_str().unwrap());
    assert_contains(&refused.stderr, cause);
}

#[test]
fn a_database_from_a_newer_version_is_refused_untouched() {
    let daemon = Daemon::start();
    daemon.session();
    daemon.stop();
    let newer = "PRAGMA journal_mode = DELETE; PRAGMA user_version = 999";
    Connection::open(database(&daemon)).unwrap().execute_batch(newer).unwrap();
    let before = fs::read(database(&daemon)).unwrap();

    assert_refuses_to_start(&daemon, "newer");

    assert!(fs::read(database(&daemon)).unwrap() == before, "the file was changed");
}

#[test]
fn a_file_that_is_no_database_is_refused_untouched_and_may_be_removed() {
    let daemon = Daemon::prepare();
    let text = "This is no database. ".repeat(100);
    daemon.write(database(&daemon), &text);

    assert_refuses_to_start(&daemon, "not a database");

    assert_eq!(daemon.read(database(&daemon)), text);
    fs::remove_file(database(&daemon)).unwrap();
    daemon.launch();
}

#[test]
fn a_locked_database_is_named_after_a_bounded_wait() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.stop();
    let holder = Connection::open(database(&daemon)).unwrap();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();

    assert_refuses_to_start(&daemon, "locked");

    drop(holder);
    daemon.launch();
    assert_eq!(session.get()["status"], "idle");
}

#[test]
fn commits_wait_for_another_programs_lock_and_hold_up_nothing_else() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let mut watch = session.watch();
    let holder = Connection::open(database(&daemon)).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();

    let names = ["first", "second", "third"];
    for name in names {
        watch.client.send("session/configure", session.params(json!({"name": name})));
    }
    watch.client.call("initialize", json!({"protocolVersion": 1}));
    drop(holder);

    for name in names {
        watch.until_match(|event| event["name"] == name);
    }
    daemon.crash_and_restart();
    assert_eq!(session.log(), watch.seen);
}

#[test]
fn a_damaged_session_is_named_and_can_be_deleted_while_the_others_work() {
    for damage in [
        "UPDATE events SET json = '{' WHERE seq = 3",
        "UPDATE asides SET json = '[]'",
        "DELETE FROM asides",
        r#"DELETE FROM events WHERE json LIKE '%"turn.started"%'"#,
    ] {
        let daemon = Daemon::start();
        let damaged = daemon.session();
        damaged.start_hanging("Go.");
        daemon.kill();
        let connection = Connection::open(database(&daemon)).unwrap();
        assert!(connection.execute(damage, []).unwrap() > 0);
        drop(connection);

        daemon.launch();

        daemon.model.script([say("Fine.")]);
        let healthy = daemon.session();
        assert_eq!(healthy.run("Go.")["text"], "Fine.");
        assert_eq!(daemon.call("session/list", json!({}))["sessions"][0]["id"], healthy.id);
        let error = damaged.refused("session/prompt", json!({"text": "Hello?"}));
        assert_eq!(error.code, -32010, "{damage}: {error:?}");
        assert_contains(error.message, &damaged.id);
        damaged.call("session/delete", json!({}));
    }
}

#[test]
fn a_full_disk_stops_the_turn_and_it_is_closed_once_there_is_room() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([say("So far")
        .hold(&gate)
        .say(" and more")
        .call("run_shell", json!({"command": "touch ran"}))]);
    let session = daemon.session();
    let (turn, queued) = (session.prompt("First."), session.prompt("Queued."));
    let mut watch = session.watch();
    watch.until("assistant.delta");
    let waiting = watch.client.send("session/wait", session.params(json!({"turnId": turn})));
    watch.client.call("session/get", session.params(json!({})));

    daemon.set_disk_full(true);
    gate.open();

    assert_eq!(watch.client.reply(waiting).unwrap_err().code, -32010);
    assert_eq!(watch.until_error()["code"], -32010);
    let refusal = session.refused("session/prompt", json!({"text": "Refused."}));
    assert_eq!(refusal.code, -32010);
    assert_contains(refusal.message, "disk");

    daemon.set_disk_full(false);

    assert_has(&session.wait(&turn), json!({"outcome": "failed", "error": {"kind": "storage"}}));
    assert_eq!(session.wait(&queued)["outcome"], "failed");
    daemon.model.script([say("Room again.")]);
    assert_eq!(session.run("Second.")["text"], "Room again.");
    assert!(!daemon.exists("ran"), "a call ran that was never stored");
    assert_lacks(daemon.model.last_request().all_text(), "Refused.");
    let log = session.log();
    assert!(log.starts_with(&watch.seen));
    assert_settled(&log);
    daemon.crash_and_restart();
    assert_eq!(session.log(), log);
}

#[test]
fn a_change_that_could_not_be_stored_has_not_happened() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "old"}));
    let before = session.get();
    let prompt = json!({"text": "Go.", "key": "once"});
    let create = json!({"cwd": daemon.workspace, "name": "new"});

    daemon.set_disk_full(true);

    assert_eq!(daemon.refused("session/create", create.clone()).code, -32010);
    assert_eq!(session.refused("session/configure", json!({"name": "renamed"})).code, -32010);
    assert_eq!(session.refused("session/prompt", prompt.clone()).code, -32010);
    assert_eq!(session.refused("session/delete", json!({})).code, -32010);
    assert_eq!(session.get(), before);
    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([before]));
    assert!(daemon.model.requests().is_empty());

    daemon.set_disk_full(false);

    daemon.call("session/create", create);
    daemon.model.script([say("Done.")]);
    assert_eq!(session.run_with("Go.", prompt)["text"], "Done.");
}

#[test]
fn work_is_stored_although_the_databases_are_deleted_under_the_daemon() {
    for suffixes in [&[""][..], &["-wal"], &["", "-wal", "-shm"]] {
        let daemon = Daemon::start();
        let session = daemon.session();
        daemon.model.script([say("Before."), say("After.")]);
        session.run("One.");
        daemon.call("stats/get", json!({}));

        for suffix in suffixes {
            for name in ["cxagent.db", "history.db"] {
                fs::remove_file(daemon.paths.state_dir.join(format!("{name}{suffix}"))).unwrap();
            }
        }
        session.run("Two.");
        let requests = daemon.call("stats/get", json!({}))["total"]["requests"].clone();
        daemon.crash_and_restart();

        assert_eq!(each(&session.events("turn.ended"), "text"), json!(["Before.", "After."]));
        assert_ne!(requests, 0);
        assert_eq!(daemon.call("stats/get", json!({}))["total"]["requests"], requests);
    }
}

#[test]
fn a_database_that_is_replaced_under_the_daemon_is_kept_and_harms_no_other() {
    let daemon = Daemon::start();
    let early = daemon.session();
    daemon.cxagent(&["backup", "saved.db"]).exits(0);
    let late = daemon.session();

    fs::rename(daemon.workspace.join("saved.db"), database(&daemon)).unwrap();

    let refusal = late.refused("session/prompt", json!({"text": "Go."}));
    assert_contains(refusal.message, "was replaced");
    daemon.crash_and_restart();
    assert_eq!(
        each(daemon.call("session/list", json!({}))["sessions"].as_array().unwrap(), "id"),
        json!([early.id])
    );
    daemon.cxagent(&["restore", kept_files(&daemon, "replaced")[0].to_str().unwrap()]).exits(0);
    late.get();
}

#[test]
fn a_schema_that_could_not_be_read_back_is_refused() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let deep = (0..118).fold(json!(1), |inner, _| json!([inner]));

    let prompt = json!({"text": "Go.", "outputSchema": {"default": deep}});
    assert_contains(session.refused("session/prompt", prompt).message, "nested");

    daemon.restart();
    daemon.model.script([say("Fine.")]);
    assert_eq!(session.run("Go.")["text"], "Fine.");
}

#[test]
fn deleting_gives_the_space_back_also_in_a_file_that_could_not_shrink() {
    let daemon = Daemon::start();
    let (large, small) = (daemon.session(), daemon.session());
    daemon.model.script([say(&"private ".repeat(50_000)), say("Small.")]);
    large.run("Go.");
    small.run("Go.");
    daemon.stop();
    let as_released = "PRAGMA auto_vacuum = NONE; VACUUM";
    Connection::open(database(&daemon)).unwrap().execute_batch(as_released).unwrap();
    daemon.launch();
    let fork = large.call("session/fork", json!({}));
    let reader = Connection::open(database(&daemon)).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events").unwrap();

    large.call("session/delete", json!({}));
    daemon.call("session/delete", json!({"sessionId": fork["id"]}));
    drop(reader);

    let size = |name| fs::metadata(daemon.paths.state_dir.join(name)).unwrap().len();
    eventually("the files shrink", || size("cxagent.db") + size("cxagent.db-wal") < 200_000);
    assert_lacks(String::from_utf8_lossy(&fs::read(database(&daemon)).unwrap()), "private private");
    assert_eq!(small.events("turn.ended")[0]["text"], "Small.");
}

#[test]
fn a_start_finishes_a_deletion_that_a_crash_cut_short() {
    let daemon = Daemon::start();
    daemon.session();
    daemon.stop();
    let connection = Connection::open(database(&daemon)).unwrap();
    connection.execute("UPDATE sessions SET id = '-1', parent_id = ''", []).unwrap();

    daemon.launch();

    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([]));
    let rows = "SELECT (SELECT count(*) FROM events) + (SELECT count(*) FROM sessions)";
    eventually("the rows are gone", || connection.query_row(rows, [], |row| row.get(0)) == Ok(0));
}

#[test]
fn an_answer_that_could_not_be_read_back_fails_its_turn_and_harms_nothing() {
    for (depth, outcome) in [(100, "completed"), (101, "failed"), (127, "failed")] {
        let daemon = Daemon::start();
        let session = daemon.session();
        let answer = "[".repeat(depth) + "]".repeat(depth).as_str();
        daemon.model.respond(move |_| say(&answer));

        let ended = session.run_with("Go.", json!({"outputSchema": {"type": "array"}}));

        assert_eq!(ended["outcome"], outcome);
        daemon.restart();
        assert_eq!(session.run("Again.")["outcome"], "completed");
    }
}

#[test]
fn a_session_is_exported_and_deleted_although_no_event_can_be_stored() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("Stored in time.");
    daemon.kill();
    let refuse =
        "CREATE TRIGGER no_room BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'no'); END";
    Connection::open(database(&daemon)).unwrap().execute_batch(refuse).unwrap();
    daemon.launch();

    assert_contains(daemon.cxagent(&["export", &session.id]).exits(0).stdout, "Stored in time.");
    daemon.cxagent(&["rm", &session.id]).exits(0);

    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([]));
}
