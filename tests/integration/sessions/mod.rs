//! Making, finding, changing and removing sessions.

mod attachments;
mod changes;
mod environment;
mod events;
mod moving;
mod names;
mod prompts;
mod retention;
mod steering;

use crate::support::*;

#[test]
fn a_new_session_is_idle_and_has_the_usual_settings() {
    let daemon = Daemon::start();

    let session = daemon.call("session/create", json!({"cwd": daemon.workspace}));

    assert_has(
        &session,
        json!({
            "cwd": daemon.workspace, "name": null, "title": "", "status": "idle", "trusted": false,
            "provider": "test", "edits": "accept-edits", "delegation": "fan-out", "onAsk": "wait",
            "context": {"used": 0}, "usage": {"inputTokens": 0, "cachedTokens": 0, "outputTokens": 0},
            "asks": [], "queue": [], "todos": [], "skills": [],
        }),
    );
    let got = daemon.call("session/get", json!({"sessionId": session["id"]}));
    assert_eq!(patched(got, json!({"created": true})), session);
    assert!(daemon.model.requests().is_empty());
}

#[test]
fn a_session_that_cannot_work_is_refused_with_the_cause() {
    let daemon = Daemon::start();
    let (cwd, file) = (&daemon.workspace, daemon.write("file", ""));
    for (params, code, cause) in [
        (json!({}), -32602, "cwd"),
        (json!({"cwd": "relative"}), -32602, "absolute"),
        (json!({"cwd": cwd.join("missing")}), -32602, "missing"),
        (json!({"cwd": file}), -32602, "file"),
        (json!({"cwd": cwd, "edits": "reckless"}), -32602, "accept-edits"),
        (json!({"cwd": cwd, "denny": ["run_shell"]}), -32602, "denny"),
        (json!({"cwd": cwd, "deny": ["run_shell(rm"]}), -32602, "run_shell(rm"),
        (json!({"cwd": cwd, "name": "two\nlines"}), -32602, "name"),
        (json!({"cwd": cwd, "provider": "nobody"}), -32005, "nobody"),
    ] {
        let error = daemon.refused("session/create", params);

        assert_eq!(error.code, code, "{error:?}");
        assert_contains(error.message, cause);
    }
    assert_eq!(daemon.call("session/list", json!({})), json!({"sessions": []}));
}

#[test]
fn a_known_name_gives_that_session_unchanged_but_only_in_its_folder() {
    let daemon = Daemon::start();
    let link = daemon.root.join("link");
    std::os::unix::fs::symlink(&daemon.workspace, &link).unwrap();
    let first = daemon.session_with(json!({"name": "review", "maxTurns": 5})).get();

    for cwd in [daemon.workspace.join(""), daemon.workspace.join("../workspace"), link] {
        let again =
            daemon.call("session/create", json!({"cwd": cwd, "name": "review", "maxTurns": 9}));
        assert_eq!(again, patched(first.clone(), json!({"created": false})));
    }

    let taken = daemon
        .refused("session/create", json!({"cwd": daemon.root.join("home"), "name": "review"}));
    assert_eq!(taken.code, -32011);
    assert_contains(taken.message, daemon.workspace.to_str().unwrap());
}

#[test]
fn clients_that_create_one_name_at_once_share_one_session() {
    let daemon = Daemon::start();
    let mut clients: Vec<_> = (0..10).map(|_| daemon.connect()).collect();

    for client in &mut clients {
        client.send("session/create", json!({"cwd": daemon.workspace, "name": "shared"}));
    }

    let ids: Vec<_> =
        clients.iter_mut().map(|client| client.receive()["result"]["id"].take()).collect();
    assert_eq!(
        each(daemon.call("session/list", json!({}))["sessions"].list(), "id"),
        json!([ids[0]])
    );
    assert!(ids.iter().all(|id| *id == ids[0]));
}

#[test]
fn a_session_is_found_by_name_then_id_then_prefix() {
    let daemon = Daemon::start();
    let id = daemon.session_with(json!({"name": "Überprüfung 1"})).id;
    let find = |text: &str| daemon.call("session/get", json!({"sessionId": text}))["id"].clone();

    for text in ["Überprüfung 1", &id, &id[..6], &id[..6].to_uppercase(), &id[..6].to_lowercase()]
    {
        assert_eq!(find(text), id);
    }
    for text in ["Überprüfung", "%", "_", "*", "' OR 1=1 --", &format!("{id}0")] {
        assert_eq!(
            daemon.refused("session/get", json!({"sessionId": text})).code,
            -32001,
            "{text}"
        );
    }
    daemon.refused("session/delete", json!({"sessionId": ""}));
    let named_like_it = daemon.session_with(json!({"name": id[..6]}));
    assert_eq!(find(&id[..6]), named_like_it.id);
}

#[test]
fn an_ambiguous_prefix_lists_its_candidates() {
    let daemon = Daemon::start();
    let (first, other) = (daemon.session().id, daemon.session().id);
    let second = format!("{}{}", &first[..6], &other[6..]);
    daemon.stop();
    let database = rusqlite::Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    database.execute("UPDATE sessions SET id = ? WHERE id = ?", [&second, &other]).unwrap();
    drop(database);
    daemon.launch();

    let error = daemon.refused("session/get", json!({"sessionId": first[..6]}));

    assert_eq!(error.code, -32002);
    let candidates = error.data["candidates"].list();
    assert!(
        candidates.len() == 2
            && candidates.contains(&first.into())
            && candidates.contains(&second.into())
    );
}

#[test]
fn the_list_comes_in_pages_last_active_first() {
    let daemon = Daemon::start();
    let sessions = ["a", "b", "c", "d"].map(|name| daemon.session_with(json!({"name": name})));
    daemon.session_with(json!({"name": "elsewhere", "cwd": daemon.root.join("home")}));
    daemon.model.script([say("Done.")]);
    sessions[1].run("Wake up.");
    let names = |page: &Value| each(page["sessions"].list(), "name");

    for _ in ["from memory", "from disk"] {
        assert_eq!(
            names(&daemon.call("session/list", json!({}))),
            json!(["b", "elsewhere", "d", "c", "a"])
        );
        let first = daemon.call("session/list", json!({"cwd": daemon.workspace, "limit": 3}));
        assert_eq!(names(&first), json!(["b", "d", "c"]));
        assert_eq!(first["sessions"][0], sessions[1].get());
        let rest = daemon
            .call("session/list", json!({"cwd": daemon.workspace, "cursor": first["nextCursor"]}));
        assert_has(&rest, json!({"sessions": [{"name": "a"}], "nextCursor": null}));
        daemon.restart();
    }
    assert_eq!(daemon.refused("session/list", json!({"cursor": "nonsense"})).code, -32602);
}

#[test]
fn the_title_is_the_start_of_the_first_prompt() {
    let daemon = Daemon::start();
    daemon.model.script([say("One."), say("Two.")]);
    let session = daemon.session();

    session.run(&format!("\n  Fix \x1b[31mit {}\nand more", "é".repeat(500)));
    session.run("Something else.");

    let title = session.get()["title"].text().to_owned();
    assert!(title.starts_with("Fix ") && title.chars().count() <= 100, "{title:?}");
    assert!(!title.contains(char::is_control), "{title:?}");
}

#[test]
fn configure_changes_only_what_it_names_and_is_stored() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "old", "maxTurns": 5, "deny": ["run_shell"]}));
    let change = json!({"name": "new", "edits": "always-ask"});

    let changed = session.call("session/configure", change.clone());

    assert_has(
        &changed,
        json!({"name": "new", "edits": "always-ask", "maxTurns": 5, "deny": ["run_shell"]}),
    );
    assert_has(session.events("session.updated").last().unwrap(), change);
    daemon.crash_and_restart();
    assert_eq!(daemon.call("session/get", json!({"sessionId": "new"})), changed);
    assert_eq!(daemon.refused("session/get", json!({"sessionId": "old"})).code, -32001);
}

#[test]
fn a_name_is_taken_until_its_session_gives_it_up() {
    let daemon = Daemon::start();
    let (holder, other) = (daemon.session_with(json!({"name": "review"})), daemon.session());
    let before = other.get();

    assert_eq!(
        other.refused("session/configure", json!({"name": "review", "maxTurns": 3})).code,
        -32011
    );
    assert_eq!(other.get(), before);

    assert_eq!(holder.call("session/configure", json!({"name": "review"}))["name"], "review");
    assert_eq!(holder.call("session/configure", json!({"name": ""}))["name"], Value::Null);
    assert_eq!(other.call("session/configure", json!({"name": "review"}))["name"], "review");
}

#[test]
fn what_shapes_the_prompt_cannot_change_during_a_turn() {
    let daemon = Daemon::start();
    daemon.configure(json!({"providers": {"other": daemon.model.provider()}}));
    let session = daemon.session();
    session.start_hanging("Go.");

    for change in
        [json!({"provider": "other"}), json!({"delegation": "single"}), json!({"tools": ["grep"]})]
    {
        assert_eq!(session.refused("session/configure", change).code, -32003);
    }

    session.call("session/configure", json!({"name": "busy", "edits": "always-ask"}));
    session.cancel();
    assert_eq!(session.call("session/configure", json!({"provider": "oth"}))["provider"], "other");
}

#[test]
fn close_ends_turns_and_jobs_and_a_prompt_opens_the_session_again() {
    let daemon = Daemon::start();
    let job = json!({"command": "echo $$ > pid; sleep 600", "background": true});
    daemon.model.script([call("run_shell", job), say("Started.")]);
    let session = daemon.session();
    session.run("Start a server.");
    let job = daemon.pid_in("pid");
    let turn = session.start_hanging("Go on.");

    assert_eq!(session.call("session/close", json!({})), json!({}));

    eventually("the job is gone", || !is_running(job));
    assert_eq!(session.wait(&turn)["outcome"], "cancelled");
    session.call("session/close", json!({}));
    daemon.restart();
    assert_eq!(session.get()["status"], "closed");
    daemon.model.script([say("Open.")]);
    assert_eq!(session.run("Again.")["text"], "Open.");
    assert_has(&session.get(), json!({"status": "idle", "expiresAt": null}));
}

#[test]
fn delete_removes_all_that_was_stored_and_lets_its_clients_go() {
    let daemon = Daemon::start_with(json!({"debug": {"dumpRequests": true}}));
    let session = daemon.session_with(json!({"name": "doomed"}));
    let bystander = daemon.session();
    session.start_hanging("Go.");
    let mut watch = session.watch();
    let waiting = watch.client.send("session/wait", session.params(json!({})));
    watch.client.call("session/get", session.params(json!({})));
    let logs = daemon.paths.state_dir.join("logs").join(&session.id);
    assert!(logs.exists());

    assert_eq!(session.call("session/delete", json!({})), json!({}));

    match watch.client.reply(waiting) {
        Ok(ended) => assert_eq!(ended["outcome"], "cancelled"),
        Err(error) => assert_eq!(error.code, -32001),
    }
    assert_eq!(watch.until_error()["code"], -32001);
    daemon.model.request(0).until_closed();
    assert!(!logs.exists());
    assert_eq!(session.refused("session/prompt", json!({"text": "Hello?"})).code, -32001);
    daemon.crash_and_restart();
    assert_has(
        &daemon.call("session/list", json!({})),
        json!({"sessions": [{"id": bystander.id}]}),
    );
    assert!(daemon.session_with(json!({"name": "doomed"})).events("turn.started").is_empty());
}

#[test]
fn a_session_whose_folder_is_gone_says_so_and_can_still_be_listed_and_deleted() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let folder = daemon.root.join("short-lived");
    std::fs::create_dir(&folder).unwrap();
    let session = daemon.session_with(json!({"cwd": folder}));
    std::fs::remove_dir(&folder).unwrap();

    let cause =
        match daemon.connect().try_call("session/prompt", session.params(json!({"text": "Go."}))) {
            Ok(prompted) => session.wait(prompted["turnId"].text())["error"]["message"].to_string(),
            Err(error) => error.message,
        };

    assert_contains(cause, "short-lived");
    assert_has(
        &daemon.call("session/list", json!({"cwd": folder})),
        json!({"sessions": [{"id": session.id}]}),
    );
    session.call("session/delete", json!({}));
}
