//! Which sessions are deleted as time passes.

use crate::support::*;

fn restart_days_later(daemon: &Daemon, days: i64) {
    daemon.stop();
    let database = rusqlite::Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    let microseconds = days * 24 * 3600 * 1_000_000;
    database.execute("UPDATE sessions SET active_at = active_at - ?", [microseconds]).unwrap();
    drop(database);
    daemon.launch();
}

fn titles(daemon: &Daemon) -> Vec<String> {
    let listed = daemon.call("session/list", json!({}));
    let mut titles: Vec<String> =
        listed["sessions"].list().iter().map(|session| session["title"].text().into()).collect();
    titles.sort();
    titles
}

fn detached<'a>(daemon: &'a Daemon, prompt: &str) -> Session<'a> {
    let id = daemon.cxagent(&["run", "--detach", prompt]).exits(0).stdout.trim().to_owned();
    daemon.cxagent(&["wait", &id]).exits(0);
    Session { daemon, id }
}

#[test]
fn by_default_only_unnamed_one_shot_sessions_expire() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let left = daemon.session();
    left.run("left with exit");
    left.command("/exit");
    daemon.cxagent(&["run", "one-shot"]).exits(0);
    daemon.cxagent(&["run", "--session", "s", "named"]).exits(0);
    daemon.cxagent(&["close", "s"]).exits(0);
    let resumed = detached(&daemon, "detached");
    daemon.cxagent(&["run", "--resume", &resumed.id, "more"]).exits(0);
    detached(&daemon, "renamed").command("/rename mine");
    detached(&daemon, "taken over").run("A person goes on.");
    detached(&daemon, "forked").call("session/fork", json!({}));
    assert!(resumed.get()["expiresAt"].is_string());
    assert_eq!(left.get()["expiresAt"], Value::Null);

    restart_days_later(&daemon, 29);
    assert_eq!(titles(&daemon).len(), 8);
    restart_days_later(&daemon, 2);
    let kept = ["forked", "left with exit", "named", "renamed", "taken over"];
    eventually("the one-shot sessions are deleted", || titles(&daemon) == kept);

    daemon.configure(json!({"sessions": {"retentionDays": 30}}));
    daemon.restart();
    let open = ["forked", "renamed", "taken over"];
    eventually("the closed sessions are deleted", || titles(&daemon) == open);
}
