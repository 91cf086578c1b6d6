use super::*;

fn props(window: u64, slots: u32) -> Reply {
    Reply::json(
        200,
        json!({"default_generation_settings": {"n_ctx": window}, "total_slots": slots}),
    )
}

/// Runs a turn, and returns the window that the session then shows.
fn window_after_a_turn(daemon: &Daemon) -> Value {
    let session = daemon.session();
    assert_usable(&session);
    session.get()["context"]["window"].take()
}

#[test]
fn the_window_comes_from_whichever_route_the_server_has() {
    let loaded = json!([{"id": "scripted", "config": {"context_length": 9000}}]);
    for (path, reply) in [
        ("/props", props(9000, 1)),
        (
            "/v1/models",
            Reply::json(200, json!({"data": [{"id": "scripted", "max_model_len": 9000}]})),
        ),
        ("/api/v1/models", Reply::json(200, json!({"models": [{"loaded_instances": loaded}]}))),
        (
            "/api/ps",
            Reply::json(200, json!({"models": [{"name": "scripted", "context_length": 9000}]})),
        ),
    ] {
        let daemon = Daemon::start_with(instance(json!({"contextWindow": null})));
        daemon.model.route(path, reply);

        assert_eq!(window_after_a_turn(&daemon), 9000, "{path}");
        assert_eq!(window_after_a_turn(&daemon), 9000, "{path}");

        let asked = daemon.model.all_requests().into_iter().filter(|request| request.path == path);
        assert_eq!(asked.count(), 1);
    }
}

#[test]
fn a_server_that_does_not_tell_leaves_the_window_unknown() {
    for reply in
        [Reply::http(200).chunk("<html>"), Reply::json(200, json!([1])), Reply::http(200).hang()]
    {
        let daemon = Daemon::start_with(instance(json!({"contextWindow": null})));
        daemon.model.route("/props", reply);
        assert_eq!(window_after_a_turn(&daemon), Value::Null);
    }
}

#[test]
fn auto_takes_the_slot_count_and_a_window_that_is_too_large_is_warned_about() {
    let daemon = Daemon::start_with(instance(json!({"maxConcurrentAgents": "auto"})));
    daemon.model.route("/props", props(9000, 3));
    let session = daemon.session();

    assert_usable(&session);

    assert_eq!(session.get()["context"]["window"], 9000);
    assert_eq!(daemon.call("daemon/status", json!({}))["endpoints"][0]["limit"], 3);
    let notices = json!(session.events("notice")).to_string();
    assert_contains(
        notices,
        "providers.test.contextWindow is 200000, but the server gives a request only 9000",
    );
}

#[test]
fn ollama_is_asked_for_the_window_that_the_session_counts_on() {
    for (configured, expected) in [(None, 16_384), (Some(30_000), 30_000)] {
        let daemon =
            Daemon::start_with(instance(json!({"kind": "ollama", "contextWindow": configured})));
        let info = json!({"general.architecture": "x", "x.context_length": 65_536});
        daemon.model.route("/api/show", Reply::json(200, json!({"model_info": info})));
        daemon
            .model
            .script([Reply::json(200, json!({"message": {"content": "Hi."}, "done": true}))]);
        let session = daemon.session();

        assert_eq!(session.run("Hi.")["text"], "Hi.");

        assert_eq!(session.get()["context"]["window"], expected);
        assert_has(
            &daemon.model.request(0).body,
            json!({"truncate": false, "options": {"num_ctx": expected}}),
        );
    }
}
