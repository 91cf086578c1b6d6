//! What each format and host is sent.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_protocol::ToolCall;
use serde_json::{Value, json};

use super::{PRODUCER, chat_stream, read, sse, thinking_stream};
use crate::codec::Format;
use crate::codec::Format::*;
use crate::config::ProviderConfig;
use crate::facts::ModelFacts;
use crate::message::{Image, Message, Reply, Request, ToolSpec};
use crate::profile::ModelProfile;
use crate::wire::input::EncodeInput;

const FORMATS: [Format; 4] = [Chat, Responses, Messages, Ollama];
const IMAGE_URL: &str = "data:image/png;base64,AAAA";

struct Setup {
    format: Format,
    host: &'static str,
    config: ProviderConfig,
    forbid_tools: bool,
    producer: &'static str,
}

impl Setup {
    fn new(format: Format) -> Self {
        let config = ProviderConfig { model: "m".into(), ..ProviderConfig::default() };
        Self { format, host: "localhost", config, forbid_tools: false, producer: PRODUCER }
    }

    fn chat(host: &'static str) -> Self {
        Self { host, ..Self::new(Chat) }
    }

    fn bytes(&self, messages: &[Message]) -> String {
        let parameters = json!({"type": "object"});
        let request = Request {
            system: "Be brief.",
            tools: &[ToolSpec {
                name: "f".into(),
                description: "Does.".into(),
                parameters: parameters.into(),
                grammar: None,
            }],
            messages: &messages.iter().cloned().map(Arc::new).collect::<Vec<_>>(),
            images: Some(&HashMap::from([("k".into(), "AAAA".into())])),
            forbid_tools: self.forbid_tools,
            ..Request::default()
        };
        let input = EncodeInput {
            request: &request,
            config: &self.config,
            profile: &ModelProfile::choose(self.host, &self.config.model),
            facts: &ModelFacts::UNKNOWN,
            window: Some(8192),
            conversation_id: "s1",
            producer: Some(self.producer),
        };
        String::from_utf8(self.format.wire().encode(&input).unwrap()).unwrap()
    }

    fn body(&self, messages: &[Message]) -> Value {
        serde_json::from_str(&self.bytes(messages)).unwrap()
    }

    /// The conversation after the reply in `stream`, from that reply on.
    fn echo(&self, stream: &str) -> Vec<Value> {
        let Reply { text, calls, reasoning, .. } = read(self.format, [stream.as_bytes()]).unwrap();
        let calls = calls.iter().map(|raw| call(&raw.id)).collect();
        let body = self.body(&[user(), Message::Assistant { text, calls, reasoning }]);
        let items = body.get("input").unwrap_or(&body["messages"]).as_array().unwrap().iter();
        items.skip_while(|item| item["role"] != "user").skip(1).cloned().collect()
    }
}

fn user() -> Message {
    Message::User { text: "Go.".into(), images: Vec::new() }
}

fn call(id: &str) -> ToolCall {
    let arguments = [("x".into(), 1.into())].into_iter().collect();
    ToolCall { call_id: id.into(), name: "f".into(), arguments }
}

/// A prompt, a call and its result, with an image in both.
fn exchange(id: &str) -> Vec<Message> {
    let images = vec![Image { media_type: "image/png".into(), key: "k".into() }];
    vec![
        Message::User { text: "Go.".into(), images: images.clone() },
        Message::Assistant { text: "On it.".into(), calls: vec![call(id)], reasoning: None },
        Message::Tool {
            call_id: id.into(),
            name: "f".into(),
            output: "ok".into(),
            is_error: false,
            images,
        },
    ]
}

#[test]
fn chat_sends_a_results_images_in_a_user_message() {
    let image = json!({"type": "image_url", "image_url": {"url": IMAGE_URL}});
    let call =
        json!({"type": "function", "id": "a", "function": {"name": "f", "arguments": "{\"x\":1}"}});
    let caption =
        json!({"type": "text", "text": "These are the images from the tool results above."});
    let expected = json!({
        "model": "m", "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {"name": "f", "description": "Does.", "parameters": {"type": "object"}}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Go."}, image]},
            {"role": "assistant", "content": "On it.", "tool_calls": [call]},
            {"role": "tool", "content": "ok", "tool_call_id": "a"},
            {"role": "user", "content": [caption, image]},
        ],
    });
    assert_eq!(Setup::new(Chat).body(&exchange("a")), expected);
}

#[test]
fn responses_keep_no_state_on_the_server() {
    let parts = |text: &str| json!([{"type": "input_text", "text": text}, {"type": "input_image", "image_url": IMAGE_URL, "detail": "auto"}]);
    let expected = json!({
        "model": "m", "stream": true, "store": false, "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": "s1", "instructions": "Be brief.",
        "tools": [{"type": "function", "name": "f", "description": "Does.", "parameters": {"type": "object"}, "strict": false}],
        "input": [
            {"type": "message", "role": "user", "content": parts("Go.")},
            {"type": "message", "role": "assistant", "content": "On it."},
            {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{\"x\":1}"},
            {"type": "function_call_output", "call_id": "a", "output": parts("ok")},
        ],
    });
    assert_eq!(Setup::new(Responses).body(&exchange("a")), expected);
}

#[test]
fn messages_are_marked_for_caching_and_results_lead_their_turn() {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}});
    let text = |text: &str| json!({"type": "text", "text": text});
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": [text("ok"), image], "is_error": false});
    let expected = json!({
        "model": "m", "max_tokens": 8192, "stream": true,
        "tools": [{"name": "f", "description": "Does.", "input_schema": {"type": "object"}}],
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": [image, text("Go.")]},
            {"role": "assistant", "content": [text("On it."), {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}}]},
            {"role": "user", "content": [result, {"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral"}}]},
        ],
    });
    assert_eq!(Setup::new(Messages).body(&[exchange("a"), vec![user()]].concat()), expected);
}

#[test]
fn messages_mark_the_previous_end_when_it_is_out_of_the_caches_reach() {
    for (calls, is_marked) in [(2, false), (12, true)] {
        let reply = Message::Assistant {
            text: String::new(),
            calls: vec![call("a"); calls],
            reasoning: None,
        };
        let messages = [vec![user(), reply], vec![exchange("a").remove(2); calls]].concat();
        let body = Setup::new(Messages).body(&messages);
        assert_eq!(body["messages"][0]["content"][0]["cache_control"].is_object(), is_marked);
    }
}

#[test]
fn ollama_gets_its_window_and_never_truncates() {
    let expected = json!({
        "model": "m", "stream": true, "truncate": false, "shift": false, "options": {"num_ctx": 8192},
        "tools": Setup::new(Chat).body(&[])["tools"],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Go.", "images": ["AAAA"]},
            {"role": "assistant", "content": "On it.", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": {"x": 1}}}]},
            {"role": "tool", "content": "ok", "images": ["AAAA"], "tool_name": "f", "tool_call_id": "a"},
        ],
    });
    assert_eq!(Setup::new(Ollama).body(&exchange("a")), expected);
}

#[test]
fn a_body_extends_the_one_before_it_byte_for_byte() {
    let messages = [exchange("a"), exchange("b").split_off(1), exchange("c").split_off(1)].concat();
    let mark = r#","cache_control":{"type":"ephemeral"}"#;
    for setup in FORMATS.map(Setup::new) {
        let bodies = [1, 3, 5, 7].map(|length| setup.bytes(&messages[..length]).replace(mark, ""));
        for pair in bodies.windows(2) {
            assert!(pair[1].starts_with(pair[0].strip_suffix("]}").unwrap()), "{pair:#?}");
        }
    }
}

#[test]
fn each_host_gets_only_the_settings_that_it_takes() {
    let usage = json!({"include_usage": true});
    for (host, expected) in [
        ("localhost", json!({"stream_options": usage, "max_tokens": 50})),
        ("notopenai.com", json!({"stream_options": usage, "max_tokens": 50})),
        ("api.deepseek.com", json!({"stream_options": usage, "max_tokens": 50})),
        ("generativelanguage.googleapis.com", json!({"stream_options": usage, "max_tokens": 50})),
        ("api.mistral.ai", json!({"max_tokens": 50})),
        ("api.groq.com", json!({"stream_options": usage, "max_completion_tokens": 50})),
        ("x.openai.azure.com", json!({"stream_options": usage, "max_completion_tokens": 50})),
        (
            "api.openai.com",
            json!({"stream_options": usage, "max_completion_tokens": 50, "prompt_cache_key": "s1"}),
        ),
        (
            "openrouter.ai",
            json!({"stream_options": usage, "max_completion_tokens": 50, "session_id": "s1"}),
        ),
    ] {
        let mut setup = Setup::chat(host);
        setup.config.model = "anthropic/claude".into();
        setup.config.max_output_tokens = Some(50);
        let mut body = setup.body(&[user()]);
        let common = ["model", "stream", "tools", "messages"];
        body.as_object_mut().unwrap().retain(|key, _| !common.contains(&key.as_str()));
        assert_eq!(body, expected, "{host}");
    }
}

#[test]
fn the_reasoning_setting_is_translated() {
    use crate::config::ReasoningSetting::*;
    let high = || Effort("high".into());
    for (mut setup, setting, path, expected) in [
        (Setup::new(Chat), Off, "/chat_template_kwargs/enable_thinking", json!(false)),
        (Setup::new(Chat), Budget(99), "/thinking_budget_tokens", json!(99)),
        (Setup::new(Chat), high(), "/reasoning_effort", json!("high")),
        (Setup::chat("openrouter.ai"), high(), "/reasoning", json!({"effort": "high"})),
        (Setup::chat("api.deepseek.com"), On, "/thinking", json!({"type": "enabled"})),
        (Setup::chat("api.openai.com"), Off, "/reasoning_effort", json!("none")),
        (Setup::new(Responses), high(), "/reasoning", json!({"effort": "high", "summary": "auto"})),
        (Setup::new(Messages), high(), "/output_config/effort", json!("high")),
        (
            Setup::new(Messages),
            On,
            "/thinking",
            json!({"type": "adaptive", "display": "summarized"}),
        ),
        (Setup::new(Messages), Budget(99), "/thinking/budget_tokens", json!(1024)),
        (Setup::new(Messages), Budget(50_000), "/max_tokens", json!(58_192)),
        (Setup::new(Messages), Effort("none".into()), "/thinking/type", json!("disabled")),
        (Setup::new(Ollama), Effort("none".into()), "/think", json!(false)),
        (Setup::new(Ollama), Off, "/think", json!(false)),
        (Setup::new(Ollama), high(), "/think", json!("high")),
    ] {
        setup.config.reasoning = Some(setting);
        assert_eq!(setup.body(&[user()]).pointer(path), Some(&expected), "{path}");
    }
}

#[test]
fn a_summary_can_call_no_tool() {
    let bodies =
        FORMATS.map(|format| Setup { forbid_tools: true, ..Setup::new(format) }.body(&[user()]));
    let choices = bodies.each_ref().map(|body| &body["tool_choice"]);
    assert_eq!(json!(choices), json!(["none", "none", {"type": "none"}, null]));
    assert_eq!(bodies[3].get("tools"), None);
}

#[test]
fn extra_body_merges_and_removes_but_leaves_the_conversation() {
    let mut setup = Setup::new(Ollama);
    let extra = json!({"options": {"seed": 1}, "shift": null, "keep_alive": "1h", "messages": []});
    setup.config.extra_body = serde_json::from_value(extra).unwrap();
    let body = setup.body(&[user()]);
    assert_eq!(body["options"], json!({"num_ctx": 8192, "seed": 1}));
    assert_eq!((body.get("shift"), &body["keep_alive"]), (None, &json!("1h")));
    assert_eq!(setup.bytes(&[user()]).matches("\"messages\"").count(), 1);
}

#[test]
fn foreign_ids_are_made_to_fit_and_still_pair() {
    let foreign = format!("functions.f:{}", "0".repeat(60));
    for (setup, call, result, length) in [
        (
            Setup::chat("api.openai.com"),
            "/messages/2/tool_calls/0/id",
            "/messages/3/tool_call_id",
            24,
        ),
        (
            Setup::chat("api.mistral.ai"),
            "/messages/2/tool_calls/0/id",
            "/messages/3/tool_call_id",
            9,
        ),
        (Setup::new(Responses), "/input/2/call_id", "/input/3/call_id", 24),
        (Setup::new(Messages), "/messages/1/content/1/id", "/messages/2/content/0/tool_use_id", 24),
    ] {
        let body = setup.body(&exchange(&foreign));
        let id = body.pointer(call).unwrap().as_str().unwrap();
        assert!(id.len() == length && id.chars().all(char::is_alphanumeric), "{id}");
        assert_eq!(body.pointer(call), body.pointer(result));
    }
}

#[test]
fn a_mistral_model_never_gets_a_user_message_right_after_a_result() {
    let mut setup = Setup::new(Chat);
    setup.config.model = "Devstral-Small".into();
    let body = setup.body(&[exchange("a"), vec![user()]].concat());
    let roles: Vec<_> =
        body["messages"].as_array().unwrap().iter().map(|entry| &entry["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "user"]);
}

#[test]
fn chat_reasoning_goes_back_as_it_came_and_to_no_other_model() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]});
    let text = |text: &str| json!({"type": "reasoning.text", "index": 0, "text": text});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "x"});
    for (delta, expected) in [
        (json!({"reasoning_content": "Hm"}), json!({"content": "Hi", "reasoning_content": "Hm"})),
        (json!({"content": "<think>Hm</think>"}), json!({"content": "<think>Hm</think>\n\nHi"})),
        (json!({"reasoning": "Hm"}), json!({"content": "Hi", "reasoning": "Hm"})),
        (
            json!({"content": [thinking]}),
            json!({"content": [thinking, {"type": "text", "text": "Hi"}]}),
        ),
        (
            json!({"reasoning": "Hm", "reasoning_details": [text("H"), text("m"), sealed, sealed]}),
            json!({"content": "Hi", "reasoning_details": [text("Hm"), sealed, sealed]}),
        ),
    ] {
        let stream = chat_stream([delta, json!({"content": "Hi"})]);
        let mut expected = expected;
        expected["role"] = "assistant".into();
        assert_eq!(Setup::new(Chat).echo(&stream), [expected]);
        let other = Setup { producer: "another model", ..Setup::new(Chat) };
        assert_eq!(other.echo(&stream), [json!({"role": "assistant", "content": "Hi"})]);
    }
}

#[test]
fn deepseek_and_gemini_get_their_fields_also_on_a_foreign_reply() {
    let deepseek = Setup::chat("api.deepseek.com").body(&exchange("a"));
    assert_eq!(deepseek["messages"][2]["reasoning_content"], "");

    let gemini = Setup::chat("generativelanguage.googleapis.com");
    let signature = |entry: &Value| {
        entry["tool_calls"][0]["extra_content"]["google"]["thought_signature"].clone()
    };
    assert!(signature(&gemini.body(&exchange("a"))["messages"][2]).is_string());
    let stream = chat_stream([
        json!({"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}),
        json!({"tool_calls": [{"extra_content": {"google": {"thought_signature": "sig"}}}]}),
    ]);
    assert_eq!(signature(&gemini.echo(&stream)[0]), "sig");

    let mut routed = Setup::chat("openrouter.ai");
    routed.config.model = "google/gemini-3-pro".into();
    let detail = &routed.body(&exchange("a"))["messages"][2]["reasoning_details"][0];
    assert_eq!(
        json!([detail["id"], detail["data"]]),
        json!(["a", "skip_thought_signature_validator"])
    );

    let mut over_messages = Setup::new(Messages);
    over_messages.config.model = "deepseek-v4-pro".into();
    let block = &over_messages.body(&exchange("a"))["messages"][1]["content"][0];
    assert_eq!(*block, json!({"type": "thinking", "thinking": "", "signature": ""}));
}

#[test]
fn thinking_blocks_go_back_unchanged_and_in_their_place() {
    let text = json!({"type": "text", "text": "Voilà."});
    let call = json!({"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}});
    let expected = json!([
        {"type": "thinking", "thinking": "Hm.", "signature": "sig"},
        text,
        {"type": "redacted_thinking", "data": "xyz"},
        call,
    ]);
    assert_eq!(Setup::new(Messages).echo(&thinking_stream())[0]["content"], expected);
    let other = Setup { producer: "another model", ..Setup::new(Messages) };
    assert_eq!(other.echo(&thinking_stream())[0]["content"], json!([text, call]));
}

#[test]
fn response_items_go_back_whole_or_without_their_ids() {
    let reasoning =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"});
    let message = json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": [{"type": "output_text", "text": "Hi"}]});
    let bare =
        json!({"type": "function_call", "call_id": "a", "name": "f", "arguments": "{\"x\":1}"});
    let mut call = bare.clone();
    call["id"] = "fc_1".into();
    call["status"] = "completed".into();
    let stream = sse([
        json!({"type": "response.output_item.done", "item": {"type": "reasoning", "id": "rs_1"}}),
        json!({"type": "response.completed", "response": {"output": [reasoning, message, call, reasoning]}}),
    ]);
    assert_eq!(Setup::new(Responses).echo(&stream), [reasoning, message, call]);
    let other = Setup { producer: "another model", ..Setup::new(Responses) };
    assert_eq!(
        other.echo(&stream),
        [json!({"type": "message", "role": "assistant", "content": "Hi"}), bare]
    );
}
