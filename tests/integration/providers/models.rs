//! The catalogue, `INSTANCE/MODEL`, efforts, lessons from refusals, and runs without a config.

use super::instance;
use crate::setup::{confirm, list_models, machine};
use crate::support::*;

/// A daemon whose instance `test` is this model, of which the config tells nothing more.
fn daemon_with(kind: &str, model: &str, patch: Value) -> Daemon {
    let daemon = Daemon::prepare();
    daemon.configure(instance(json!({"kind": kind, "model": model, "contextWindow": null})));
    daemon.configure(instance(patch));
    daemon.started()
}

fn claude_says(text: &str) -> Reply {
    let block = json!({"type": "text", "text": ""});
    let delta = json!({"type": "text_delta", "text": text});
    Reply::sse([
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "message_stop"}),
    ])
}

#[test]
fn the_config_outranks_the_server_and_both_outrank_the_catalogue() {
    let told = json!({"id": "claude-haiku-4-5", "context_length": 90_000, "pricing": {"prompt": "0.000002", "completion": "0"}});
    let silent = json!({"id": "claude-haiku-4-5"});
    let self_run = json!({"id": "claude-haiku-4-5", "owned_by": "llamacpp"});
    let own = json!({"contextWindow": 50_000, "pricing": {"input": 3, "output": 0}});
    for (entry, patch, window, cost) in [
        (&silent, json!({}), json!(200_000), json!(0.001)),
        (&told, json!({}), json!(90_000), json!(0.002)),
        (&told, own, json!(50_000), json!(0.003)),
        (&told, json!({"contextWindow": 150_000}), json!(90_000), json!(0.002)),
        (&silent, json!({"contextWindow": 300_000}), json!(300_000), json!(0.001)),
        (&self_run, json!({}), json!(null), json!(null)),
    ] {
        let daemon = daemon_with("openai-compatible", "claude-haiku-4-5", patch);
        daemon.model.route("/v1/models", Reply::json(200, json!({"data": [entry]})));
        daemon.model.script([say("Hi.").usage(1000, 0)]);
        let session = daemon.session();

        assert_eq!(session.run("Hi.")["usage"]["cost"], cost, "{entry}");
        assert_eq!(session.get()["context"]["window"], window, "{entry}");
    }
}

#[test]
fn each_claude_is_asked_to_reason_in_a_form_that_it_takes() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let budget = |tokens| json!({"type": "enabled", "budget_tokens": tokens});
    for (model, patch, thinking, effort, cap) in [
        (
            "claude-sonnet-5-5",
            json!({"reasoning": false}),
            json!({"type": "between_tools"}),
            None,
            128_000,
        ),
        ("claude-opus-4-7", json!({"reasoning": 4000}), adaptive.clone(), Some("low"), 128_000),
        ("claude-haiku-4-5", json!({"reasoning": true}), budget(12_000), None, 64_000),
        ("claude-opus-4-5", json!({"reasoning": "max"}), budget(24_000), Some("high"), 64_000),
        ("claude-opus-5-5", json!({"reasoning": false}), adaptive, Some("low"), 128_000),
        (
            "claude-haiku-4-5",
            json!({"reasoning": 9000, "maxOutputTokens": 4000}),
            budget(3000),
            None,
            4000,
        ),
    ] {
        let daemon = daemon_with("anthropic", model, patch);
        daemon.model.script([claude_says("Hi.")]);

        assert_eq!(daemon.session().run("Hi.")["text"], "Hi.");

        let body = daemon.model.request(0).body;
        assert_eq!(body["thinking"], thinking, "{model}");
        assert_eq!(body["output_config"]["effort"].as_str(), effort, "{model}");
        assert_eq!(body["max_tokens"], cap, "{model}");
        assert_eq!(body["tools"][0]["eager_input_streaming"], true);
    }
}

#[test]
fn another_model_of_an_instance_has_its_key_but_not_its_figures() {
    let patch = json!({
        "apiKey": "the-key", "contextWindow": 9000, "maxOutputTokens": 77, "reasoning": "high",
        "pricing": {"input": 500, "output": 500}, "maxConcurrentAgents": 1,
    });
    let daemon = daemon_with("openai-compatible", "own", patch);
    daemon.configure(
        json!({"classifier": "test/small", "agents": {"explore": {"provider": "test/small"}}}),
    );
    assert_has(&daemon.call("config/get", json!({})), json!({"errors": [], "warnings": []}));
    daemon.model.script([say("Hi.").usage(1000, 0)]);
    let session = daemon.session();

    session.command("/model te/anthropic/claude-haiku-4.5");
    let ended = session.run("Hi.");

    let request = daemon.model.request(0);
    assert_eq!(request.header("authorization"), Some("Bearer the-key"));
    let sent = json!({"model": "anthropic/claude-haiku-4.5", "max_tokens": null, "reasoning_effort": null});
    assert_has(&request.body, sent);
    assert_eq!(ended["usage"]["cost"], 0.001);
    let state =
        json!({"provider": "test/anthropic/claude-haiku-4.5", "context": {"window": 200_000}});
    assert_has(&session.get(), state);
    assert_has(&daemon.call("daemon/status", json!({}))["endpoints"], json!([{"limit": 1}]));
}

#[test]
fn the_models_are_listed_with_their_windows_and_prices() {
    let daemon = Daemon::start();
    list_models(&daemon, &["scripted", "kimi-k3", "unheard-of"]);

    let expected = json!([
        {"name": "test", "model": "scripted", "window": 200_000, "pricing": null},
        {"name": "test/kimi-k3", "window": 1_048_576, "pricing": {"input": 3.0}, "efforts": ["low", "high", "max"]},
        {"name": "test/unheard-of", "window": null, "efforts": null},
    ]);
    assert_has(&daemon.cxagent(&["models", "--json"]).exits(0).json(), expected);
    assert_contains(daemon.cxagent(&["models", "te"]).exits(0).stdout, "3 / 15 USD");
    assert_contains(daemon.session().command("/model")["text"].text(), "3 in, 15 out");

    daemon.model.route("/v1/models", Reply::error(401, "wrong key"));
    let listed = daemon.call("model/list", json!({}));
    assert_has(&listed, json!({"models": [{"name": "test"}], "default": "test"}));
    assert_contains(listed["warnings"][0].text(), "wrong key");
}

#[test]
fn an_effort_maps_to_the_nearest_and_reaches_sub_agents() {
    let daemon = daemon_with("openai-compatible", "kimi-k3", json!({"reasoning": "max"}));
    daemon.model.respond(|_| say("Done."));
    let sent = || daemon.model.last_request().body["reasoning_effort"].clone();
    let session = daemon.session();

    assert_contains(session.command("/effort medium")["text"].text(), "gets the effort high");
    daemon.model.script([call("agent", json!({"description": "Look", "prompt": "Look."}))]);
    session.run("Hi.");
    let efforts: Value = daemon
        .model
        .requests()
        .iter()
        .map(|request| request.body["reasoning_effort"].clone())
        .collect();
    assert_eq!(efforts, json!(["high", "high", "high"]));

    session.run_with("More.", json!({"overrides": {"effort": "none"}}));
    assert_eq!(sent(), "low");
    assert_eq!(session.get()["effort"], "medium");
    session.command("/effort default");
    session.run("More.");
    assert_eq!(sent(), "max");
    daemon.cxagent(&["run", "--effort", "minimal", "Another."]).exits(0);
    assert_eq!(sent(), "low");
    let refusal = session.refused("session/command", json!({"line": "/effort lots"}));
    assert_contains(refusal.message, "xhigh");
}

#[test]
fn behind_a_gateway_the_name_chooses_the_fields() {
    for (model, expected) in [
        ("moonshotai/kimi-k2.6", json!({"thinking": {"type": "disabled"}})),
        ("gpt-5.5", json!({"reasoning_effort": "none", "chat_template_kwargs": null})),
        ("gpt-4.1", json!({"reasoning_effort": null, "chat_template_kwargs": null})),
        ("unheard-of", json!({"chat_template_kwargs": {"enable_thinking": false}})),
    ] {
        let daemon = daemon_with("openai-compatible", model, json!({"reasoning": false}));
        daemon.model.script([say("Hi.")]);
        daemon.session().run("Hi.");
        assert_has(&daemon.model.request(0).body, expected);
    }
}

#[test]
fn what_a_refusal_teaches_outlasts_the_daemon() {
    let daemon = daemon_with("anthropic", "claude-next", json!({"reasoning": true}));
    daemon.model.respond(|request| {
        if request.body["thinking"]["type"] == "adaptive" {
            Reply::error(400, "adaptive thinking is not supported on this model")
        } else if request.body["max_tokens"].as_u64() > Some(16_000) {
            Reply::error(400, "max_tokens: 32000 > 16000, which is the maximum allowed")
        } else {
            claude_says("Hi.")
        }
    });
    daemon.model.expect_rebuilds(2);
    assert_eq!(daemon.session().run("One.")["text"], "Hi.");
    assert_eq!(daemon.model.requests().len(), 3);

    daemon.restart();

    assert_eq!(daemon.session().run("Two.")["text"], "Hi.");
    assert_eq!(daemon.model.requests().len(), 4);
    assert_eq!(daemon.model.last_request().body["thinking"]["type"], "enabled");
}

#[test]
fn a_change_that_did_not_help_is_not_remembered() {
    let daemon = daemon_with("openai-compatible", "m", json!({"reasoning": "high"}));
    let refusal = || Reply::error(400, "Unsupported parameter: reasoning_mode");
    daemon.model.script([refusal(), refusal(), say("Hi.")]);

    assert_eq!(daemon.session().run("One.")["outcome"], "failed");
    assert_eq!(daemon.session().run("Two.")["text"], "Hi.");

    assert_eq!(daemon.model.request(1).body.get("reasoning_effort"), None);
    assert_eq!(daemon.model.request(2).body["reasoning_effort"], "high");
}

#[test]
fn an_overflow_teaches_the_window() {
    let daemon = daemon_with("openai-compatible", "claude-sonnet-5-5", json!({}));
    daemon
        .model
        .respond(|_| Reply::error(400, "prompt is too long: 210000 tokens > 200000 maximum"));
    daemon.model.expect_rebuilds(3);
    let window = || daemon.call("model/list", json!({}))["models"][0]["window"].clone();
    assert_eq!(window(), 1_000_000);

    daemon.session().run("Hi.");
    daemon.restart();

    assert_eq!(window(), 200_000);
}

#[test]
fn refused_reasoning_is_never_sent_again_but_later_reasoning_is() {
    let daemon = Daemon::start();
    let stale = Reply::error(400, "This thinking is bound to a different conversation");
    let list = || call("glob", json!({"pattern": "*"}));
    daemon.model.script([think("Old thought.").say("One."), stale, list()]);
    daemon.model.script([think("New thought.").say("Two."), say("Three.")]);
    daemon.model.expect_rebuild();
    let session = daemon.session();
    session.run("Hi.");
    session.run("More.");
    daemon.restart();

    assert_eq!(session.run("Again.")["text"], "Three.");

    for index in 2..5 {
        assert_lacks(daemon.model.request(index).body.to_string(), "Old thought.");
    }
    assert_contains(daemon.model.request(4).body.to_string(), "New thought.");
}

#[test]
fn a_key_in_the_environment_is_enough_and_nothing_is_written() {
    let (daemon, _socket) = machine(&["DEEPSEEK_BASE_URL"]);
    let daemon = daemon.started().with_env("DEEPSEEK_API_KEY", "hush-hush-key");
    daemon.model.script([shell("env"), say("Hello."), say("Again.")]);

    let finished = daemon.cxagent(&["run", "--yes", "Hi."]).exits(0);

    assert_eq!(finished.stdout.trim(), "Hello.");
    let request = daemon.model.request(1);
    assert_contains(finished.stderr, &format!("Using deepseek/{}", request.body["model"].text()));
    assert_eq!(request.header("authorization"), Some("Bearer hush-hush-key"));
    assert_contains(request.last_text(), "DEEPSEEK_BASE_URL");
    assert_lacks(request.last_text(), "DEEPSEEK_API_KEY");
    assert!(!daemon.paths.config_file().exists());

    daemon.cxagent(&["run", "--model", "deepseek-flash", "Other."]).exits(0);
    assert_eq!(daemon.model.request(2).body["model"], "deepseek-flash");
    let said = daemon.cxagent(&["run", "--model", "groq/m", "Hi."]).stderr;
    assert_contains(said, "GROQ_API_KEY is not set");
    assert_contains(daemon.cxagent(&["models"]).exits(0).stdout, "deepseek/deepseek-flash");
}

#[test]
fn a_config_with_errors_is_not_passed_over_for_a_key_or_an_address() {
    let (daemon, _socket) = machine(&["DEEPSEEK_BASE_URL"]);
    let daemon = daemon.with_env("DEEPSEEK_API_KEY", "hush-hush-key");
    daemon.write(daemon.paths.config_file(), "{\"permissions\": ");

    assert_contains(daemon.cxagent(&["run", "Hi."]).exits(2).stderr, "has errors");
    let said = daemon.cxagent(&["run", "--base-url", &daemon.model.url, "Hi."]).exits(2).stderr;
    assert_contains(said, "has errors");
}

#[test]
fn an_address_gets_no_key_but_the_one_that_is_meant_for_it() {
    let (daemon, _socket) = machine(&[]);
    let daemon = daemon.with_env("OPENAI_API_KEY", "not-for-this");
    daemon.model.respond(|_| say("Hello."));
    let url = daemon.model.url.clone();
    let run = |prompt| ["run", "--base-url", url.as_str(), "--model", "a/b", prompt];

    assert_contains(daemon.cxagent(&run("One.")).exits(0).stderr, &format!("Using a/b at {url}"));
    assert!(daemon.model.all_requests().iter().all(|sent| sent.header("authorization").is_none()));
    assert_eq!(daemon.model.request(0).body["model"], "a/b");

    let daemon = daemon.with_env("CXAGENT_API_KEY", "for-this");
    daemon.cxagent(&run("Two.")).exits(0);
    assert_eq!(daemon.model.request(1).header("authorization"), Some("Bearer for-this"));
    assert!(!daemon.paths.config_file().exists());
}

#[test]
fn setup_offers_current_models_first_and_takes_a_token_as_a_bearer() {
    let (daemon, _socket) = machine(&["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"]);
    let daemon =
        daemon.with_env("ANTHROPIC_AUTH_TOKEN", "hush-token").with_env("OPENAI_API_KEY", "hush");
    list_models(&daemon, &["tts-1", "gpt-4o", "gpt-5.5", "gpt-6.3-astra", "gpt-6.2-sol"]);
    daemon.launch();

    let offers = daemon.call("setup/find", json!({}))["offers"].clone();

    let ranked = json!(["gpt-6.2-sol", "gpt-6.3-astra", "gpt-5.5", "gpt-4o", "tts-1"]);
    assert_eq!(offers[1]["models"], ranked);
    let requests = daemon.model.all_requests();
    let to_claude =
        requests.iter().find(|sent| sent.header("anthropic-version").is_some()).unwrap();
    assert_eq!(to_claude.header("authorization"), Some("Bearer hush-token"));
    assert_eq!(to_claude.header("x-api-key"), None);

    daemon.model.script([confirm()]);
    let report = daemon.call("setup/apply", json!({"offer": "openai", "model": "gpt-6.2-sol"}));
    assert_eq!(report["warnings"], json!([]));
}
