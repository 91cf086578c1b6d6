//! Replies that never end or that a filter stops, and conversations that a server cuts short.

use super::*;

#[test]
fn keep_alives_are_no_progress_in_any_format() {
    let cases = [
        ("openai-compatible", ": working\n\n"),
        ("openai-compatible", "\n"),
        ("openai-compatible", "data: {\"choices\": [{\"delta\": {\"content\": \"\"}}]}\n\n"),
        ("anthropic", "event: ping\ndata: {\"type\": \"ping\"}\n\n"),
        ("openai", "data: {\"type\": \"response.in_progress\"}\n\n"),
        ("ollama", "{\"message\": {\"content\": \"\"}, \"done\": false}\n"),
    ];
    side_by_side(cases, |(kind, keep_alive)| {
        let daemon = Daemon::start_with(instance(json!({"kind": kind, "idleTimeoutMs": 500})));
        daemon.model.respond(move |_| Reply::http(200).repeat(keep_alive));

        let ended = daemon.session().run("Hi.");

        assert_failed(&ended, "provider", &["timed out", "providers.test.idleTimeoutMs"]);
    });
}

#[test]
fn arguments_that_stream_for_long_are_progress() {
    let daemon = Daemon::start_with(instance(json!({"kind": "openai", "idleTimeoutMs": 1000})));
    let piece = json!({"type": "response.function_call_arguments.delta", "delta": "a"});
    daemon.model.script([Reply::http(200).repeat(format!("data: {piece}\n\n"))]);
    daemon.model.respond(|_| Reply::error(400, "No summary."));
    let session = daemon.session();

    let ended = session.run_with("Hi.", json!({"budget": {"seconds": 2.5}}));

    assert_eq!(ended["outcome"], "capped");
    assert!(session.events("step.retrying").is_empty());
}

#[test]
fn keep_alives_after_the_stop_reason_do_not_hold_the_answer_back() {
    let daemon = Daemon::start();
    let stop = json!({"choices": [{"delta": {"content": "All."}, "finish_reason": "stop"}]});
    daemon.model.script([Reply::sse([stop]).repeat(": working\n\n")]);

    assert_has(&daemon.session().run("Hi."), json!({"outcome": "completed", "text": "All."}));
}

#[test]
fn no_call_of_a_filtered_reply_runs() {
    let input = json!({"path": "new.txt", "content": "x"});
    let chat = || call("write_file", input.clone());
    let filtered = json!({"choices": [{"delta": {}, "finish_reason": "content_filter"}]});
    let block = json!({"type": "tool_use", "id": "a", "name": "write_file", "input": input});
    let messages = Reply::sse([
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
        json!({"type": "message_stop"}),
    ]);
    let item =
        json!({"type": "function_call", "call_id": "a", "name": "write_file", "arguments": input});
    let response = json!({
        "incomplete_details": {"reason": "content_filter"},
        "output": [{"type": "reasoning", "encrypted_content": "x"}, item],
    });
    let responses = Reply::sse([json!({"type": "response.incomplete", "response": response})]);
    for (kind, reply) in [
        ("openai-compatible", chat().finish("content_filter")),
        ("openai-compatible", chat().finish("content_filter: PROHIBITED_CONTENT")),
        ("openai-compatible", chat().event(filtered)),
        ("anthropic", messages),
        ("openai", responses),
    ] {
        let daemon = Daemon::start_with(instance(json!({"kind": kind})));
        daemon.model.respond(move |_| reply.clone());
        let session = daemon.session_with(json!({"onAsk": "allow"}));

        assert_failed(&session.run("Write it."), "provider", &["content filter"]);

        assert!(!daemon.exists("new.txt"));
        session.run("Again.");
        assert_lacks(json!(daemon.model.request(1).messages()).to_string(), "new.txt");
    }
}

#[test]
fn ollama_is_told_not_to_truncate_whatever_the_kind() {
    for (kind, configured, window) in [
        ("openai-compatible", None, 16_384),
        ("openai-compatible", Some(30_000), 30_000),
        ("anthropic", None, 16_384),
        ("openai", Some(30_000), 30_000),
    ] {
        let extra = json!({"temperature": 0.5, "stop": "END", "reasoning_effort": "none"});
        let patch = json!({"kind": kind, "contextWindow": configured, "extraBody": extra});
        let daemon = Daemon::start_with(instance(patch));
        let info = json!({"general.architecture": "x", "x.context_length": 65_536});
        daemon.model.route("/api/ps", Reply::json(200, json!({"models": []})));
        daemon.model.route("/api/show", Reply::json(200, json!({"model_info": info})));
        let answer = json!({"message": {"content": "Hi."}, "done": true});
        daemon.model.script([Reply::json(200, answer)]);
        let session = daemon.session();

        assert_eq!(session.run("Hi.")["text"], "Hi.");

        let request = daemon.model.request(0);
        assert_eq!(request.path, "/api/chat");
        let options = json!({"num_ctx": window, "temperature": 0.5, "stop": ["END"]});
        let body = json!({"truncate": false, "shift": false, "think": false, "options": options});
        assert_has(&request.body, body);
        assert_eq!(session.get()["context"]["window"], window);
    }
}

#[test]
fn a_count_that_shows_a_cut_conversation_is_warned_about() {
    let daemon = Daemon::start();
    daemon.model.script([say("Whole."), say("Cut.").usage(4096, 10)]);
    let session = daemon.session();

    session.run(&"Some more words. ".repeat(3000));
    assert!(session.events("notice").is_empty());
    session.run("And?");

    assert_contains(session.events("notice")[0]["text"].text(), "dropped a part");
}
