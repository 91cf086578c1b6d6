//! The kind `gemini`.

use super::kinds::PNG;
use super::*;

const CURRENT: &str = "gemini-3-flash-preview";
const OLD: &str = "gemini-2.5-flash";
const PLACEHOLDER: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

/// A stream with one event for each part, and then the one that ends it for this reason.
pub fn stream(parts: Value, reason: &str) -> Reply {
    let event = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let usage = json!({
        "promptTokenCount": 100, "cachedContentTokenCount": 40,
        "candidatesTokenCount": 3, "thoughtsTokenCount": 7,
    });
    Reply::sse(parts.list().iter().map(event))
        .event(json!({"candidates": [{"finishReason": reason}], "usageMetadata": usage}))
}

fn answer() -> Reply {
    stream(json!([{"text": "Done."}]), "STOP")
}

fn read_call(path: &str) -> Value {
    json!({"functionCall": {"name": "read_file", "args": {"path": path}}})
}

/// A daemon with the instance `gemini`, whose model gives these replies in turn.
fn daemon_with(model: &str, replies: impl IntoIterator<Item = Reply>) -> Daemon {
    let daemon = Daemon::prepare();
    let gemini =
        json!({"kind": "gemini", "baseUrl": daemon.model.url, "model": model, "apiKey": "the-key"});
    daemon.configure(json!({"providers": {"gemini": gemini}, "defaultProvider": "gemini"}));
    let mut replies = Vec::from_iter(replies).into_iter();
    let path = format!("/v1beta/models/{model}");
    daemon.model.route_with(&format!("{path}:streamGenerateContent"), move |request| {
        assert_eq!(
            (request.query.as_str(), request.header("x-goog-api-key")),
            ("alt=sse", Some("the-key"))
        );
        replies.next().unwrap()
    });
    daemon.write("a.txt", "alpha\n");
    daemon.started()
}

fn last_contents(daemon: &Daemon) -> Vec<Value> {
    let requests = daemon.model.all_requests();
    let last = requests.iter().rfind(|request| request.body["contents"].is_array()).unwrap();
    last.body["contents"].list().to_vec()
}

#[test]
fn signatures_go_back_on_their_own_parts_and_results_share_one_entry() {
    let first = patched(
        read_call("a.txt"),
        json!({"functionCall": {"id": "c1"}, "thoughtSignature": "s1"}),
    );
    let second = patched(read_call("none.txt"), json!({"functionCall": {"id": "c2"}}));
    let signed_end = json!({"text": "", "thoughtSignature": "s2"});
    let parts = json!([{"text": "Hm.", "thought": true}, {"text": "Voi"}, {"text": "là."}, first, second, signed_end]);
    let daemon = daemon_with(CURRENT, [stream(parts, "STOP"), answer(), answer()]);
    let session = daemon.session();

    let ended = session.run("Read.");

    let usage = json!({"inputTokens": 200, "cachedTokens": 80, "outputTokens": 20});
    assert_has(&ended, json!({"outcome": "completed", "text": "Done.", "usage": usage}));
    assert_eq!(session.events("reasoning.delta")[0]["text"], "Hm.");
    let contents = last_contents(&daemon);
    let parts = json!([{"text": "Voilà."}, first, second, signed_end]);
    assert_eq!(contents[1], json!({"role": "model", "parts": parts}));
    let [found, missing] = contents[2]["parts"].list() else { panic!("not two results") };
    assert_has(found, json!({"functionResponse": {"id": "c1", "name": "read_file"}}));
    assert_contains(found["functionResponse"]["response"]["output"].text(), "alpha");
    assert_contains(missing["functionResponse"]["response"]["error"].text(), "none.txt");

    daemon.restart();
    session.run("Again.");
    assert_eq!(last_contents(&daemon)[..3], contents);
}

#[test]
fn the_first_call_of_another_models_step_gets_the_placeholder() {
    let daemon = daemon_with(CURRENT, [answer()]);
    let calls = call("read_file", json!({"path": "a.txt"})).call("read_file", json!({"path": "b"}));
    daemon.model.script([calls, say("Read.")]);
    let session = daemon.session_with(json!({"trust": true, "provider": "test"}));
    session.run("Read.");

    session.call("session/configure", json!({"provider": "gemini"}));
    assert_eq!(session.run("Again.")["text"], "Done.");

    let signed = patched(read_call("a.txt"), json!({"thoughtSignature": PLACEHOLDER}));
    assert_eq!(last_contents(&daemon)[1]["parts"], json!([signed, read_call("b")]));
}

#[test]
fn an_image_goes_inside_its_result_or_for_an_old_model_after_it() {
    for (model, entry, place) in
        [(CURRENT, 2, "/parts/0/functionResponse/parts/0"), (OLD, 3, "/parts/0")]
    {
        let daemon = daemon_with(model, [stream(json!([read_call("a.png")]), "STOP"), answer()]);
        daemon.write("a.png", PNG.1);
        daemon.session().run("Look.");

        let contents = last_contents(&daemon);
        let image = json!({"inlineData": {"mimeType": "image/png", "data": PNG.0}});
        assert_eq!(contents[entry].pointer(place), Some(&image), "{model}");
    }
}

#[test]
fn a_malformed_call_is_asked_for_again_and_a_refusal_names_its_reason() {
    let write =
        json!({"functionCall": {"name": "write_file", "args": {"path": "b", "content": ""}}});
    let blocked = Reply::sse([json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})]);
    let malformed = stream(json!([]), "MALFORMED_FUNCTION_CALL");
    let daemon =
        daemon_with(CURRENT, [malformed, answer(), stream(json!([write]), "SAFETY"), blocked]);
    let session = daemon.session();

    assert_eq!(session.run("One.")["text"], "Done.");
    assert_failed(&session.run("Two."), "provider", &["refused", "SAFETY"]);
    assert_failed(&session.run("Three."), "provider", &["refused", "PROHIBITED_CONTENT"]);
    assert!(!daemon.exists("b"));
}

#[test]
fn the_server_tells_the_window() {
    let daemon = daemon_with("gemini-next", [answer()]);
    let entry = json!({"name": "models/gemini-next", "inputTokenLimit": 123_456, "supportedGenerationMethods": ["generateContent"]});
    daemon.model.route("/v1beta/models", Reply::json(200, json!({"models": [entry]})));
    let session = daemon.session();
    session.run("Hi.");
    assert_eq!(session.get()["context"]["window"], 123_456);
}

#[test]
fn the_highest_effort_is_a_budget_that_the_model_takes() {
    for (model, budget) in
        [(OLD, 24_576), ("gemini-2.5-pro", 32_768), ("gemini-2.5-flash-preview-09-2025", 24_000)]
    {
        let daemon = daemon_with(model, [answer()]);

        daemon.cxagent(&["run", "--effort", "max", "Hi."]).exits(0);

        let requests = daemon.model.all_requests();
        let sent = requests.iter().find(|request| request.body["contents"].is_array()).unwrap();
        assert_eq!(sent.body["generationConfig"]["thinkingConfig"]["thinkingBudget"], budget);
    }
}

#[test]
fn a_models_name_cannot_lead_the_key_to_another_path() {
    let daemon = daemon_with(CURRENT, []);
    for name in ["gemini/../../other", "gemini/%2e%2e/other"] {
        let run = daemon.cxagent(&["run", "--model", name, "Hi."]).exits(2);
        assert_contains(run.stderr, "a model's name can't");
    }
}
