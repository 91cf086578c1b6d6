//! The history of usage, and its reports.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

fn history(daemon: &Daemon) -> PathBuf {
    daemon.paths.state_dir.join("history.db")
}

fn stats(daemon: &Daemon, period: &str) -> Value {
    daemon.cxagent(&["stats", period, "--json"]).exits(0).json()
}

fn spend_100_tokens(daemon: &Daemon) {
    daemon.model.script([say("Done.").usage(90, 10)]);
    assert_eq!(daemon.session().run("Go")["outcome"], "completed");
}

#[test]
fn the_figures_add_up_and_outlive_their_sessions() {
    let daemon = Daemon::start_with(json!({
        "providers": {"test": {"pricing": {"input": 1_000_000, "output": 0}}},
        "agents": {"explore": {"maxTurns": 1}},
    }));
    daemon.write("a.txt", "äö\n");
    let cached = json!({"prompt_tokens": 400, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 300}});
    daemon.model.script([
        call("agent", json!({"description": "Look", "prompt": "Go", "type": "explore"}))
            .usage(100, 0),
        call("grep", json!({"pattern": "ä"}))
            .call("read_file", json!({"path": "none"}))
            .call("teleport", json!({}))
            .usage(200, 0),
        say("Half.").usage(300, 0),
        say("Done.").raw_usage(cached),
        Reply::error(400, "bad luck"),
    ]);
    let session = daemon.session();
    session.run("Go");
    session.run("Again");
    let text = session.command("/stats")["text"].text().to_owned();
    session.call("session/delete", json!({}));
    daemon.restart();

    let stats = stats(&daemon, "7");
    assert_has(
        &stats,
        json!({
            "total": {"requests": 4, "inputTokens": 1000, "cachedTokens": 300, "cost": 1000.0},
            "subAgents": {"requests": 2, "inputTokens": 500},
            "projects": [{"name": daemon.workspace, "requests": 4}],
            "models": [{"name": "scripted", "inputTokens": 1000}],
            "agentTypes": [{"name": "(main)", "cachedTokens": 300}, {"name": "explore", "cost": 500.0}],
            "turns": [
                {"agentType": "(main)", "outcome": "completed", "count": 1},
                {"agentType": "(main)", "outcome": "failed", "count": 1},
                {"agentType": "explore", "outcome": "capped", "count": 1},
            ],
        }),
    );
    let tool = |name| stats["tools"].list().iter().find(|tool| tool["name"] == name);
    assert_has(
        tool("grep").unwrap(),
        json!({"calls": 1, "errors": 0, "characters": "a.txt\n1:äö\n".chars().count()}),
    );
    assert_has(tool("read_file").unwrap(), json!({"calls": 1, "errors": 1}));
    assert_eq!(tool("teleport"), None);
    for part in
        ["(30% cached)", "cost 1000.00", "Sub-agents spent 50%", "████", "1 completed, 1 failed"]
    {
        assert_contains(&text, part);
    }
    assert_contains(daemon.cxagent(&["stats"]).exits(0).stdout, text.split_once('\n').unwrap().1);
}

#[test]
fn the_period_is_seven_days_unless_another_is_given() {
    let daemon = Daemon::start();
    spend_100_tokens(&daemon);
    daemon.stop();
    let age = "UPDATE requests SET day = date(day, '-10 days')";
    assert_eq!(rusqlite::Connection::open(history(&daemon)).unwrap().execute(age, []), Ok(1));
    daemon.launch();
    spend_100_tokens(&daemon);

    assert_has(&daemon.call("stats/get", json!({}))["total"], json!({"requests": 1, "cost": null}));
    for (period, requests) in [("10", 1), ("12", 2), ("all", 2), ("4294967295", 2)] {
        assert_eq!(stats(&daemon, period)["total"]["requests"], requests, "{period}");
    }
    let session = daemon.session();
    assert_eq!(session.command("/stats all")["data"]["days"].list().len(), 2);
    for period in ["0", "soon", "1.5"] {
        assert_contains(daemon.cxagent(&["stats", period]).exits(2).stderr, "number of days");
        let refusal =
            session.refused("session/command", json!({"line": format!("/stats {period}")}));
        assert_contains(refusal.message, "/stats DAYS");
    }

    daemon.cxagent(&["stats", "clear"]).exits(0);
    assert_eq!(session.command("/stats all")["text"], "All time: no requests.");
}

#[test]
fn a_history_that_cannot_be_written_fails_no_turn() {
    let daemon = Daemon::prepare();
    fs::create_dir_all(&daemon.paths.state_dir).unwrap();
    fs::write(history(&daemon), "This is no database, and is long enough to show it.".repeat(9))
        .unwrap();
    let daemon = daemon.started();

    spend_100_tokens(&daemon);

    assert_contains(daemon.cxagent(&["stats"]).exits(1).stderr, "move it away");
    fs::remove_file(history(&daemon)).unwrap();
    spend_100_tokens(&daemon);
    let stats = stats(&daemon, "all");
    assert_eq!(stats["total"]["requests"], 1);
    assert_contains(stats["text"].text(), "Some usage is missing: can't open");
}

#[test]
fn either_database_can_be_removed() {
    let daemon = Daemon::start();
    spend_100_tokens(&daemon);
    daemon.stop();
    fs::remove_file(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    daemon.launch();
    assert_eq!(stats(&daemon, "all")["total"]["requests"], 1);

    let session = daemon.session();
    daemon.stop();
    fs::remove_file(history(&daemon)).unwrap();
    daemon.launch();
    assert_eq!(session.command("/stats")["data"]["total"]["requests"], 0);
}
