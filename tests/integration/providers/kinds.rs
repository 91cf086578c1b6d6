use super::*;

const KINDS: [(&str, &str); 4] = [
    ("openai-compatible", "/v1/chat/completions"),
    ("openai", "/v1/responses"),
    ("anthropic", "/v1/messages"),
    ("ollama", "/api/chat"),
];
/// The first bytes of a PNG file, in base64 and plain.
pub const PNG: (&str, &[u8]) =
    ("iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01");

/// A daemon with an instance named after each kind.
fn daemon_of_all_kinds() -> Daemon {
    let daemon = Daemon::prepare();
    for (kind, _) in KINDS {
        let pricing = json!({"input": 1_000_000, "output": 2_000_000, "cachedInput": 500_000});
        let instance = json!({
            "kind": kind, "baseUrl": daemon.model.url, "model": kind, "apiKey": "the-key",
            "contextWindow": 50_000, "pricing": pricing,
        });
        daemon.configure(json!({"providers": {kind: instance}}));
    }
    daemon.write("a.txt", "alpha\n");
    daemon.started()
}

/// A reply that thinks, speaks and may read a file. It uses 100 tokens, 40 of them cached, and 10.
pub fn reply(kind: &str, text: &str, path: Option<&str>) -> Reply {
    let thought = format!("thought of {kind}.");
    let id = format!("call_{}", fastrand::u64(..));
    let arguments = path.map(|path| json!({"path": path}));
    let (input, cached) = (100, json!({"cached_tokens": 40}));
    match kind {
        "openai" => {
            let call = arguments.map(|arguments| json!({"type": "function_call", "call_id": id, "name": "read_file", "arguments": arguments.to_string()}));
            let message = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
            let output: Value =
                [json!({"type": "reasoning", "encrypted_content": thought}), message]
                    .into_iter()
                    .chain(call)
                    .collect();
            let usage =
                json!({"input_tokens": input, "input_tokens_details": cached, "output_tokens": 10});
            Reply::sse([
                json!({"type": "response.reasoning_summary_text.delta", "delta": thought}),
                json!({"type": "response.output_text.delta", "delta": text}),
                json!({"type": "response.completed", "response": {"output": output, "usage": usage}}),
            ])
        }
        "anthropic" => {
            let call = arguments.map(
                |input| json!({"type": "tool_use", "id": id, "name": "read_file", "input": input}),
            );
            let blocks = [
                json!({"type": "thinking", "thinking": thought, "signature": "s"}),
                json!({"type": "text", "text": text}),
            ];
            let starts = (blocks.into_iter().chain(call).enumerate())
                .map(|(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block}));
            let usage =
                json!({"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10});
            Reply::sse(starts)
                .event(json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}))
                .event(json!({"type": "message_stop"}))
        }
        "ollama" => {
            let calls = arguments.map(
                |arguments| json!([{"function": {"name": "read_file", "arguments": arguments}}]),
            );
            let message = json!({"thinking": thought, "content": text, "tool_calls": calls});
            let end = json!({"done": true, "prompt_eval_count": input, "eval_count": 10});
            Reply::http(200).chunk(format!("{}\n{end}\n", json!({"message": message})))
        }
        _ => {
            let usage = json!({"prompt_tokens": input, "prompt_tokens_details": cached, "completion_tokens": 10});
            let reply = think(&thought).say(text).raw_usage(usage);
            arguments.into_iter().fold(reply, |reply, arguments| reply.call("read_file", arguments))
        }
    }
}

#[test]
fn each_kind_streams_calls_a_tool_and_reports_its_cost() {
    let daemon = daemon_of_all_kinds();
    for (kind, path) in KINDS {
        daemon.model.script([reply(kind, "Reading.", Some("a.txt")), reply(kind, "Done.", None)]);
        let session = daemon.session_with(json!({"trust": true, "provider": kind}));

        let ended = session.run("What is in a.txt?");

        let (cached, cost) = if kind == "ollama" { (0, 240.0) } else { (80, 200.0) };
        let usage =
            json!({"inputTokens": 200, "cachedTokens": cached, "outputTokens": 20, "cost": cost});
        assert_has(&ended, json!({"outcome": "completed", "text": "Done.", "usage": usage}));
        assert_eq!(session.events("assistant.delta")[0]["text"], "Reading.");
        assert_eq!(session.events("reasoning.delta")[0]["text"], format!("thought of {kind}."));
        let request = daemon.model.last_request();
        assert_eq!(request.path, path);
        assert_contains(request.body.to_string(), "alpha");
        assert_contains(request.body.to_string(), &format!("thought of {kind}."));
        match kind {
            "anthropic" => assert_eq!(request.header("x-api-key"), Some("the-key")),
            _ => assert_eq!(request.header("authorization"), Some("Bearer the-key")),
        }
    }
}

#[test]
fn each_kind_extends_its_request_after_a_restart() {
    let daemon = daemon_of_all_kinds();
    let sessions = KINDS.map(|(kind, _)| {
        daemon.model.script([reply(kind, "Reading.", Some("a.txt")), reply(kind, "Done.", None)]);
        let session = daemon.session_with(json!({"trust": true, "provider": kind}));
        session.run("What is in a.txt?");
        (kind, session, daemon.model.last_request())
    });
    daemon.restart();
    for (kind, session, before) in sessions {
        daemon.model.script([reply(kind, "Still.", None)]);
        assert_eq!(session.run("And now?")["text"], "Still.");
        // The model has checked that the earlier messages are unchanged, but for their cache marks.
        assert!(daemon.model.last_request().messages().len() > before.messages().len(), "{kind}");
    }
}

#[test]
fn a_session_switches_kinds_with_its_history_but_not_its_reasoning() {
    let daemon = daemon_of_all_kinds();
    let session = daemon.session();
    for (earlier_turns, (kind, _)) in KINDS.into_iter().enumerate() {
        session.call("session/configure", json!({"provider": kind}));
        daemon.model.expect_rebuilds(earlier_turns.min(1));
        daemon.model.script([reply(kind, "Reading.", Some("a.txt")), reply(kind, "Done.", None)]);

        assert_eq!(session.run("Read it again.")["outcome"], "completed");

        let first = daemon.model.request(2 * earlier_turns).body.to_string();
        assert_eq!(first.matches("alpha").count(), earlier_turns, "{first}");
        assert_lacks(first, "thought of");
    }
}

#[test]
fn each_kind_gets_attached_images_and_those_that_were_read() {
    let daemon = daemon_of_all_kinds();
    daemon.write("shot.png", PNG.1);
    for (kind, _) in KINDS {
        daemon
            .model
            .script([reply(kind, "Looking.", Some("shot.png")), reply(kind, "Same.", None)]);
        let session = daemon.session_with(json!({"trust": true, "provider": kind}));
        let image = json!({"type": "image", "mediaType": "image/png", "data": PNG.0});

        session.run_with("Compare them.", json!({"attachments": [image]}));

        assert_eq!(
            daemon.model.last_request().body.to_string().matches(PNG.0).count(),
            2,
            "{kind}"
        );
        assert_lacks(json!(session.log()).to_string(), PNG.0);
    }
}

#[test]
fn an_image_does_not_ruin_a_session_whose_model_has_no_vision() {
    let daemon = Daemon::start();
    daemon.write("shot.png", PNG.1);
    daemon.model.expect_rebuild();
    daemon.model.script([
        call("read_file", json!({"path": "shot.png"})),
        Reply::error(500, "image input is not supported - hint: provide the mmproj"),
        say("I can't see it."),
    ]);
    let session = daemon.session();

    assert_eq!(session.run("Look at shot.png.")["text"], "I can't see it.");

    assert_contains(daemon.model.last_request().last_text(), "An image was left out");
    assert_contains(session.events("step.retrying")[0]["reason"].text(), "image input");
    assert_usable(&session);
    assert_lacks(daemon.model.last_request().body.to_string(), PNG.0);
}

#[test]
fn a_cost_is_shown_only_where_it_is_known() {
    let daemon = Daemon::start();
    let priced = json!({"prompt_tokens": 5, "completion_tokens": 1, "cost": 0.25});
    daemon.model.script([say("Free."), say("Paid.").raw_usage(priced)]);
    assert_has(&daemon.session().run("Hi.")["usage"], json!({"cost": null}));
    assert_has(&daemon.session().run("Hi.")["usage"], json!({"cost": 0.25}));
}

#[test]
fn the_mock_says_what_it_is_and_calls_tools_on_request() {
    let daemon = Daemon::start_with(instance(json!({"kind": "mock"})));
    daemon.write("a.txt", "alpha\n");
    let ended = daemon.session().run("call read_file {\"path\": \"a.txt\"}");
    assert_contains(ended["text"].text(), "[mock model] read_file returned");
    assert_contains(ended["text"].text(), "alpha");
    assert!(daemon.model.all_requests().is_empty());
}

#[test]
fn the_mock_repeats_the_prompt_without_the_notes_of_the_daemon() {
    let daemon = Daemon::start_with(instance(json!({"kind": "mock"})));
    let session = daemon.session();
    session.run("One.");
    daemon.write("AGENTS.md", "Use tabs.\n");

    assert_contains(session.run("Two.")["text"].text(), "You said: Two.\n\nI am a scripted");
}
