//! What hosted services demand and send, beyond their formats. The stand-ins refuse what they refuse.

use super::*;

/// What the service of a model says to a request that lacks the reasoning that it requires.
fn objection(request: &Request) -> Option<&'static str> {
    let model = request.body["model"].text();
    for reply in request.messages().iter().filter(|message| message["role"] == "assistant") {
        let thought = reply["reasoning_content"].as_str();
        let call = &reply["tool_calls"][0];
        let is_signed = call["extra_content"]["google"]["thought_signature"].is_string();
        if model.contains("kimi") && call.is_object() && thought.is_none_or(str::is_empty) {
            return Some("thinking is enabled but reasoning_content is missing");
        } else if model.contains("deepseek") && thought.is_none() {
            return Some("The reasoning_content in the thinking mode must be passed back");
        } else if model.contains("gemini") && call.is_object() && !is_signed {
            return Some("Function call is missing a thought_signature");
        }
    }
    None
}

/// Reads a file and then answers. What it thinks or signs names the model and the prompt.
fn strict_service(request: &Request) -> Reply {
    if let Some(message) = objection(request) {
        return Reply::error(400, message);
    }
    if !request.allows_tools() || request.roles().last() == Some(&"tool") {
        return say("Done.");
    }
    let model = request.body["model"].text();
    let thought = format!("{model} on {}", request.last_text().lines().next().unwrap());
    let read = json!({"path": "a.txt"});
    if !model.contains("gemini") {
        return think(&thought).call("read_file", read);
    }
    let signed = json!({"index": 0, "extra_content": {"google": {"thought_signature": thought}}});
    call("read_file", read).delta(json!({"tool_calls": [signed]}))
}

#[test]
fn required_reasoning_goes_back_after_a_switch_a_compaction_and_a_change_of_tools() {
    for model in ["moonshotai/kimi-k2.6", "deepseek-v4-pro", "google/gemini-3-pro"] {
        let daemon = Daemon::prepare();
        let strict = patched(daemon.model.provider(), json!({"model": model}));
        daemon.configure(json!({"providers": {"strict": strict}}));
        daemon.write("a.txt", "Enough words to be summarised.\n".repeat(700));
        daemon.launch();
        daemon.model.respond(strict_service);
        daemon.model.expect_rebuilds(3);
        let session = daemon.session();
        let run = |text: &str, params| {
            assert_has(&session.run_with(text, params), json!({"outcome": "completed"}));
            daemon.model.last_request().body.to_string()
        };

        run("First.", json!({}));
        daemon.write("a.txt", "alpha\n");
        session.call("session/configure", json!({"provider": "strict"}));
        assert_lacks(run("Second.", json!({})), "scripted on First.");
        compress(&session);
        assert_contains(run("Third.", json!({})), &format!("{model} on Second."));
        let with_one_tool = run("Fourth.", json!({"overrides": {"tools": ["read_file"]}}));
        assert_contains(with_one_tool, &format!("{model} on Third."));
    }
}

#[test]
fn another_models_reasoning_stays_out_and_its_long_id_is_rewritten_in_pairs() {
    let daemon = Daemon::start_with(instance(json!({"model": "kimi-k3"})));
    daemon.write("a.txt", "alpha\n");
    let id = format!("call_1|{}", "x".repeat(443));
    let reading = think("My secret.").raw_call(Some(&id), "read_file", r#"{"path": "a.txt"}"#);
    daemon.model.script([reading, say("Done.")]);
    let session = daemon.session();
    session.run("Read it.");
    daemon.configure(instance(json!({"model": "gpt-5.6"})));
    daemon.model.expect_rebuild();

    assert_usable(&session);

    let request = daemon.model.last_request();
    let id = request.messages()[2]["tool_calls"][0]["id"].text();
    assert!(id.len() <= 40 && !id.contains('|'), "{id}");
    assert_eq!(request.messages()[3]["tool_call_id"], id);
    assert_lacks(request.body.to_string(), "reasoning_content");
}

#[test]
fn an_overflow_in_any_words_is_compacted() {
    let daemon = Daemon::start();
    let errors = [
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "Invalid request: Your request exceeded model token limit: 262144",
        "prompt too long; exceeded max context length by 12 tokens",
        "Prompt exceeds max length",
        "invalid params, context window exceeds limit",
        "Input is too long for requested model.",
        "The input (9 tokens) is longer than the model's context length (8 tokens).",
        "Range of input length should be [1, 129024]",
        "prompt token count of 130000 exceeds the limit of 128000",
        "Input length 9 exceeds the maximum allowed input length of 8 tokens",
        "litellm.BadRequestError: context window exceeded",
    ];
    let errors = errors.map(|message| Reply::error(400, message));
    for overflow in
        errors.into_iter().chain([Reply::chat().finish("model_context_window_exceeded")])
    {
        daemon.model.script([say("Read."), overflow, say("A summary."), say("Done.")]);
        daemon.model.expect_rebuild();
        let session = daemon.session();
        session.run(&"Many words. ".repeat(500));

        assert_has(&session.run("Go on."), json!({"outcome": "completed", "text": "Done."}));

        assert_eq!(session.events("context.reset")[0]["summary"], "A summary.");
    }
}

#[test]
fn a_call_that_groq_refuses_is_pointed_out_to_the_model() {
    let message = "attempted to call tool 'open_file' which was not in request.tools";
    let error = json!({"error": {"message": message, "type": "invalid_request_error", "code": "tool_use_failed"}});
    let refused = Reply::json(400, error.clone());
    let refused_late = say("Opening.").event(error);
    let daemon = Daemon::start();
    daemon.write("a.txt", "alpha\n");
    let read = call("read_file", json!({"path": "a.txt"}));
    daemon.model.script([refused.clone(), refused_late, read, refused.clone(), refused.clone()]);
    daemon.model.script([say("Done.")]);
    let session = daemon.session();

    assert_has(&session.run("Read it."), json!({"outcome": "completed", "text": "Done."}));
    assert_contains(daemon.model.request(1).last_text(), message);
    assert_eq!(session.events("step.retrying").len(), 4);

    daemon.model.script(vec![refused; 4]);
    assert_failed(&session.run("Again."), "provider", &[message]);
    assert_usable(&session);
}

#[test]
fn half_an_answer_is_asked_for_again() {
    let native = json!({"finish_reason": "stop", "native_finish_reason": "MALFORMED_RESPONSE"});
    let daemon = Daemon::start();
    for half in [
        say("Half").finish("network_error"),
        say("Half").finish("abort"),
        say("Half").event(json!({"choices": [native]})),
    ] {
        daemon.model.script([half, say("Whole.")]);

        assert_has(&daemon.session().run("Hi."), json!({"outcome": "completed", "text": "Whole."}));
    }
}

#[test]
fn tokens_are_counted_wherever_a_service_reports_them() {
    let daemon = Daemon::start();
    for (extra, cached, output) in [
        (
            json!({"total_tokens": 140, "completion_tokens_details": {"reasoning_tokens": 30}}),
            0,
            40,
        ),
        (json!({"total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 8}}), 0, 10),
        (json!({"total_tokens": 140}), 0, 40),
        (json!({"total_tokens": 140, "prompt_tokens_details": {"audio_tokens": 30}}), 0, 10),
        (json!({"cached_tokens": 64}), 64, 10),
    ] {
        let usage = patched(json!({"prompt_tokens": 100, "completion_tokens": 10}), extra);
        daemon.model.script([say("Hi.").raw_usage(usage)]);

        let expected = json!({"inputTokens": 100, "cachedTokens": cached, "outputTokens": output});
        assert_has(&daemon.session().run("Hi.")["usage"], expected);
    }
}

/// A Responses stream with a message for each phase and text.
fn messages_in_phases(messages: &[(&str, &str)]) -> Reply {
    let mut reply = Reply::sse([]);
    let mut output = Vec::new();
    for (phase, text) in messages {
        let content = json!([{"type": "output_text", "text": text}]);
        let item =
            json!({"type": "message", "role": "assistant", "phase": phase, "content": content});
        reply = reply
            .event(json!({"type": "response.output_item.added", "item": item}))
            .event(json!({"type": "response.output_text.delta", "delta": text}));
        output.push(item);
    }
    reply.event(json!({"type": "response.completed", "response": {"output": output}}))
}

#[test]
fn stdout_has_the_answer_alone() {
    for (kind, reply) in [
        ("openai-compatible", say("<thi").say("nk>Let me see.</th").say("ink>\n\nFour.")),
        ("openai", messages_in_phases(&[("commentary", "Let me see."), ("final_answer", "Four.")])),
    ] {
        let daemon = Daemon::start_with(instance(json!({"kind": kind})));
        daemon.model.respond(move |_| reply.clone());

        assert_eq!(daemon.cxagent(&["run", "Two and two?"]).exits(0).stdout, "Four.\n");

        let session = daemon.session();
        session.run("Two and two?");
        assert_lacks(json!(session.events("assistant.delta")).to_string(), "Let me see.");
        assert_contains(json!(session.events("reasoning.delta")).to_string(), "Let me see.");
    }
}

#[test]
fn a_call_runs_whatever_the_template_left_in_its_name() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "alpha\n");
    for name in ["read_file<|channel|>commentary", "functions.read_file", "functions.read_file:0"] {
        daemon.model.script([call(name, json!({"path": "a.txt"})), say("Done.")]);

        daemon.session().run("Read it.");

        assert_contains(daemon.model.last_request().last_text(), "alpha");
    }
}

#[test]
fn only_a_model_that_reasons_is_asked_for_its_reasoning() {
    for (model, reasons) in
        [("gpt-4.1", false), ("gpt-4o-mini", false), ("gpt-5.6", true), ("o3", true)]
    {
        let patch = json!({"kind": "openai", "model": model, "reasoning": "high"});
        let daemon = Daemon::start_with(instance(patch));
        daemon.model.script([messages_in_phases(&[("final_answer", "Hi.")])]);

        assert_eq!(daemon.session().run("Hi.")["text"], "Hi.");

        let body = daemon.model.request(0).body;
        assert_eq!([body["include"].is_array(), body["reasoning"].is_object()], [reasons; 2]);
    }
}

#[test]
fn a_deployment_that_refuses_encrypted_reasoning_is_not_asked_for_it_again() {
    let daemon = Daemon::start_with(instance(json!({"kind": "openai", "model": "my-deployment"})));
    daemon.model.respond(|request| match request.body.get("include") {
        Some(_) => Reply::error(400, "Encrypted content is not supported with this model."),
        None => messages_in_phases(&[("final_answer", "Hi.")]),
    });

    assert_eq!(daemon.session().run("Hi.")["text"], "Hi.");
    assert_eq!(daemon.cxagent(&["run", "--ephemeral", "Hi."]).exits(0).stdout, "Hi.\n");

    assert_eq!(daemon.model.requests().len(), 3);
}

#[test]
fn a_thought_that_the_template_opened_is_no_part_of_the_answer() {
    let daemon = Daemon::start();
    let kept = ["Close it with `</think>`.", "```\nHm.\n</think>\n```", "A </think> tag."];
    let taken = [("Hm, so.\n</think>\n\nFour.", "Four."), ("Hm.</think>Four.", "Four.")];
    for (content, answer) in kept.map(|text| (text, text)).into_iter().chain(taken) {
        let (start, end) = content.split_at(content.find("think").unwrap());
        daemon.model.script([say(start).say(end)]);
        assert_eq!(daemon.cxagent(&["run", "Go."]).exits(0).stdout, format!("{answer}\n"));
    }
}

#[test]
fn a_self_hosted_kimi_gets_its_call_ids_back() {
    let daemon = Daemon::start_with(instance(json!({"model": "Kimi-K2-Instruct"})));
    let ids = ["functions.glob:0", "functions.glob:1"];
    let glob = |id| Reply::chat().raw_call(Some(id), "glob", r#"{"pattern": "*"}"#);
    daemon.model.script([glob(ids[0]), glob(ids[1]), say("Done.")]);

    assert_eq!(daemon.session().run("Go.")["text"], "Done.");

    let request = daemon.model.last_request();
    let results = request.messages().iter().filter_map(|message| message["tool_call_id"].as_str());
    assert_eq!(results.collect::<Vec<_>>(), ids);
}
