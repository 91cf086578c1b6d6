//! Backing up, restoring and repairing the sessions' database.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;

use crate::storage::{database, kept_files};
use crate::support::*;

fn answers(session: &Session) -> Value {
    let ended = session.events("turn.ended");
    each(ended.iter().filter(|event| event["outcome"] == "completed"), "text")
}

fn talk<'a>(daemon: &'a Daemon, answers: &[&str]) -> Session<'a> {
    let session = daemon.session();
    for answer in answers {
        daemon.model.script([say(answer)]);
        session.run("Go on.");
    }
    session
}

fn only_kept(daemon: &Daemon, reason: &str) -> PathBuf {
    let [kept] = &kept_files(daemon, reason)[..] else { panic!("not exactly one file is kept") };
    kept.clone()
}

#[test]
fn a_backup_is_restored_under_a_running_daemon_and_the_restore_can_be_taken_back() {
    let daemon = Daemon::start();
    let early = talk(&daemon, &["Early."]);
    daemon.cxagent(&["backup", "saved.db"]).exits(0);
    let late = talk(&daemon, &["Late."]);
    assert_contains(daemon.cxagent(&["backup", "saved.db"]).exits(1).stderr, "exists");

    daemon.cxagent(&["restore", "saved.db"]).exits(0);

    assert_eq!(answers(&early), json!(["Early."]));
    late.refused("session/get", json!({}));
    daemon.cxagent(&["restore", only_kept(&daemon, "replaced").to_str().unwrap()]).exits(0);
    assert_eq!(answers(&late), json!(["Late."]));
}

#[test]
fn a_restore_takes_no_bad_file_and_interrupts_no_turn() {
    let daemon = Daemon::start();
    let session = talk(&daemon, &["Kept."]);
    let pid = daemon.pid();
    daemon.cxagent(&["backup", "saved.db"]).exits(0);
    let saved = fs::read(daemon.workspace.join("saved.db")).unwrap();
    daemon.write("cut.db", &saved[..saved.len() / 2]);
    daemon.write("empty.db", "");
    daemon.write("text.db", "Some notes. ".repeat(100));

    for (file, cause) in [
        ("cut.db", "damaged"),
        ("empty.db", "not a backup"),
        ("text.db", "not a database"),
        ("missing.db", "No such file"),
    ] {
        assert_contains(daemon.cxagent(&["restore", file]).exits(1).stderr, cause);
    }
    session.start_hanging("Wait.");
    assert_contains(daemon.cxagent(&["restore", "saved.db"]).exits(1).stderr, "turn is running");

    assert_eq!(daemon.pid(), pid);
    assert_eq!(answers(&session), json!(["Kept."]));
}

#[test]
fn a_repair_saves_the_turns_before_a_cut_and_keeps_the_damaged_file() {
    let daemon = Daemon::start();
    let long = "word ".repeat(4000);
    let session = talk(&daemon, &["First.", &long, &long, &long, &long, &long]);
    daemon.stop();
    let whole = fs::read(database(&daemon)).unwrap();
    let cut = &whole[..whole.len() - 70_001];
    fs::write(database(&daemon), cut).unwrap();
    let refusal = daemon.cxagent(&["sessions"]).exits(5).stderr;
    assert_contains(&refusal, "doctor --repair");
    assert_lacks(&refusal, "disk is full");

    daemon.cxagent(&["doctor", "--repair"]).exits(0);

    assert!(fs::read(only_kept(&daemon, "damaged")).unwrap() == cut);
    daemon.launch();
    let saved = answers(&session);
    assert!(saved.as_array().unwrap().starts_with(&[json!("First."), json!(long), json!(long)]));
    assert_settled(&session.log());
    daemon.model.expect_rebuild();
    daemon.model.script([say("Going on.")]);
    assert_eq!(session.run("And now?")["text"], "Going on.");
}

#[test]
fn a_repair_needs_no_header_and_takes_in_the_log_of_a_crash() {
    let daemon = Daemon::start();
    let session = talk(&daemon, &["First."]);
    daemon.restart();
    daemon.model.script([say("Second.")]);
    session.run("Go on.");
    let log = session.log();
    daemon.kill();
    let mut bytes = fs::read(database(&daemon)).unwrap();
    bytes[..8192].fill(0xff);
    fs::write(database(&daemon), bytes).unwrap();

    daemon.cxagent(&["doctor", "--repair"]).exits(0);

    daemon.launch();
    assert_eq!(session.log(), log);
}

#[test]
fn a_repair_saves_the_turns_around_the_damage_and_leaves_other_sessions_alone() {
    let second_end = r#"json LIKE '%"turn.ended"%Second.%'"#;
    for (damage, saved) in [
        (format!("UPDATE events SET json = '{{' WHERE {second_end}"), json!(["First.", "Third."])),
        ("DELETE FROM asides WHERE session = 1".into(), json!(["First.", "Second.", "Third."])),
        ("DELETE FROM sessions WHERE key = 1".into(), json!(["First.", "Second.", "Third."])),
    ] {
        let daemon = Daemon::start();
        let damaged = talk(&daemon, &["First.", "Second.", "Third."]);
        let healthy = talk(&daemon, &["Fine."]);
        let healthy_log = healthy.log();
        daemon.stop();
        assert!(Connection::open(database(&daemon)).unwrap().execute(&damage, []).unwrap() > 0);
        daemon.launch();

        let report = daemon.cxagent(&["doctor", "--repair"]).exits(0).stderr;

        assert_contains(&report, &damaged.id);
        assert_lacks(&report, &healthy.id);
        assert_eq!(answers(&damaged), saved, "{damage}");
        assert_eq!(healthy.log(), healthy_log);
        assert_contains(daemon.cxagent(&["doctor", "--repair"]).exits(0).stderr, "is whole");
        only_kept(&daemon, "damaged");
    }
}

#[test]
fn an_export_of_a_damaged_session_gives_what_is_whole_and_fails() {
    let daemon = Daemon::start();
    let session = talk(&daemon, &["First.", "Second.", "Third."]);
    daemon.stop();
    let damage = "UPDATE events SET json = '{' WHERE json LIKE '%Second.%'";
    Connection::open(database(&daemon)).unwrap().execute(damage, []).unwrap();
    daemon.launch();

    for format in ["markdown", "jsonl"] {
        let export = daemon.cxagent(&["export", &session.id, "--format", format]).exits(1);

        assert_contains(&export.stdout, "First.");
        assert_contains(&export.stdout, "Third.");
        assert_contains(&export.stderr, "doctor --repair");
    }
}
