//! Labels, and the filters and pages of `session/list`.

use std::collections::BTreeSet;

use super::*;

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn ids(daemon: &Daemon, filter: Value) -> Value {
    each(daemon.call("session/list", filter)["sessions"].list(), "id")
}

#[test]
fn labels_and_folders_select_sessions_also_during_a_turn() {
    let daemon = Daemon::start();
    daemon.write("sub/a", "");
    daemon.write("subway/a", "");
    let in_folder = |name: &str, labels: Value| {
        daemon.session_with(json!({"cwd": daemon.workspace.join(name), "labels": labels}))
    };
    let first = in_folder("sub", json!({"bot": "review", "old": "1"}));
    let second = in_folder("subway", json!({"bot": "review"}));
    first.start_hanging("Go.");

    let changed = first.call("session/configure", json!({"labels": {"pr": "7", "old": null}}));

    assert_eq!(changed["labels"], json!({"bot": "review", "pr": "7"}));
    assert_eq!(ids(&daemon, json!({"labels": {"bot": "review", "pr": "7"}})), json!([first.id]));
    assert_eq!(ids(&daemon, json!({"labels": {"bot": "review"}})), json!([first.id, second.id]));
    assert_eq!(ids(&daemon, json!({"under": daemon.workspace.join("sub")})), json!([first.id]));
    assert_eq!(ids(&daemon, json!({"under": daemon.workspace})).list().len(), 2);
    assert_eq!(first.refused("session/configure", json!({"labels": {"a=b": "c"}})).code, -32602);
}

#[test]
fn a_query_finds_the_newest_message_with_all_its_words() {
    let daemon = Daemon::start();
    daemon.model.script([say("The \"Übel\" flag\nbreaks it."), say("Nothing.")]);
    let found = daemon.session();
    found.run("What breaks the flag?");
    daemon.session().run("Another flag.");

    let listed = daemon.call("session/list", json!({"query": "BREAK flag"}));

    let seq = found.events("assistant.message")[0]["seq"].clone();
    let expected = json!({"seq": seq, "snippet": "The \"Übel\" flag breaks it."});
    assert_has(&listed, json!({"sessions": [{"id": found.id, "match": expected}]}));
    assert_eq!(ids(&daemon, json!({"query": "\"übel\""})), json!([found.id]));
    for query in ["toolCalls", "another nothing", ".*"] {
        assert_eq!(ids(&daemon, json!({"query": query})), json!([]), "{query}");
    }
    assert_eq!(daemon.refused("session/list", json!({"query": " "})).code, -32602);

    found.call("session/delete", json!({}));
    assert_eq!(ids(&daemon, json!({"query": "breaks"})), json!([]));
    daemon.stop();
    let file = std::fs::read(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    assert!(!String::from_utf8_lossy(&file).contains("breaks"));
}

#[test]
fn paging_misses_no_session_that_is_used_meanwhile() {
    let daemon = Daemon::start();
    let sessions: Vec<_> = (0..7).map(|_| daemon.session()).collect();
    let mut listed = BTreeSet::new();
    let mut request = json!({"limit": 2});
    for oldest in &sessions {
        let page = daemon.call("session/list", request.clone());
        listed.extend(page["sessions"].list().iter().map(|one| one["id"].text().to_owned()));
        let Some(cursor) = page.get("nextCursor") else { break };
        request["cursor"] = cursor.clone();
        oldest.call("session/configure", json!({"title": "Used"}));
    }

    assert_eq!(listed, sessions.iter().map(|session| session.id.clone()).collect());
}

#[test]
fn an_attachment_comes_back_as_it_was_sent() {
    let daemon = Daemon::start();
    let attachments = json!([
        {"type": "image", "mediaType": "image/png", "data": PNG},
        {"type": "text", "text": "é\n</attachment>\n\n", "path": "a.rs", "startLine": 3},
    ]);
    daemon.model.script([say("Seen.")]);
    let session = daemon.session();
    session.run_with("Look.", json!({"attachments": attachments}));
    daemon.restart();
    let seq = session.events("user.message")[0]["seq"].number();

    for (index, sent) in attachments.list().iter().enumerate() {
        assert_eq!(session.call("session/attachment", json!({"seq": seq, "index": index})), *sent);
    }
    for (seq, index) in [(seq, 2), (seq + 1, 0), (0, 0), (u64::MAX, 0)] {
        let refusal = session.refused("session/attachment", json!({"seq": seq, "index": index}));
        assert_eq!(refusal.code, -32001);
    }
}

#[test]
fn an_attachment_that_was_stored_without_its_place_comes_back_too() {
    let daemon = Daemon::start();
    let attachments = json!([
        {"type": "text", "text": "é\n</attachment>\nmore", "path": "a \"b\".rs", "startLine": 3},
        {"type": "image", "mediaType": "image/png", "data": PNG},
        {"type": "text", "text": "x", "path": "c", "startLine": 1, "endLine": 2, "unsaved": true},
        {"type": "text", "text": "last\n</attachment>"},
    ]);
    daemon.model.script([say("Seen.")]);
    let session = daemon.session();
    session.run_with("Look.", json!({"attachments": attachments}));
    daemon.stop();
    let database = rusqlite::Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    let as_released = r#"UPDATE asides SET json = replace(json, '"places":', '"ignored":')
        WHERE json LIKE '%"places":%'"#;
    assert_eq!(database.execute(as_released, []), Ok(1));
    drop(database);
    daemon.launch();
    let seq = session.events("user.message")[0]["seq"].number();

    for (index, sent) in attachments.list().iter().enumerate() {
        assert_eq!(session.call("session/attachment", json!({"seq": seq, "index": index})), *sent);
    }
}
