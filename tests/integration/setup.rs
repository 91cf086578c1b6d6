//! `cxagent setup`. Every address that it tries belongs to the test.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tokio::net::TcpSocket;

use crate::support::*;

const HOSTED: [&str; 9] = [
    "ANTHROPIC",
    "OPENAI",
    "OPENROUTER",
    "GEMINI",
    "DEEPSEEK",
    "MISTRAL",
    "GROQ",
    "XAI",
    "MOONSHOT",
];
const LOCAL: [&str; 3] = ["OLLAMA_HOST", "LLAMA_CPP_HOST", "LM_STUDIO_HOST"];

/// A daemon without a config. These variables lead to its model, and all other addresses nowhere.
pub fn machine(leading_to_model: &[&str]) -> (Daemon, TcpSocket) {
    let (socket, nowhere) = deaf_address();
    let mut daemon = Daemon::prepare();
    fs::remove_file(daemon.paths.config_file()).unwrap();
    let hosted = HOSTED.map(|service| format!("{service}_BASE_URL"));
    for name in hosted.iter().map(String::as_str).chain(LOCAL) {
        let is_used = leading_to_model.contains(&name);
        let url = if is_used { daemon.model.url.clone() } else { format!("http://{nowhere}") };
        daemon = daemon.with_env(name, url);
    }
    (daemon, socket)
}

pub fn list_models(daemon: &Daemon, names: &[&str]) {
    let entries: Value = names.iter().map(|name| json!({"id": name})).collect();
    daemon.model.route("/v1/models", Reply::json(200, json!({"data": entries})));
}

pub fn confirm() -> Reply {
    call("confirm", json!({"word": "ready"}))
}

fn file(daemon: &Daemon) -> String {
    fs::read_to_string(daemon.paths.config_file()).unwrap()
}

/// The file, without its lines of comment.
fn written(daemon: &Daemon) -> Value {
    let text: String = file(daemon).lines().filter(|line| !line.trim().starts_with("//")).collect();
    serde_json::from_str(&text).unwrap()
}

#[test]
fn with_nothing_to_find_it_lists_what_it_tried_and_writes_nothing() {
    let (daemon, socket) = machine(&[]);
    let daemon = daemon.with_env("OPENAI_API_KEY", " ");

    let said = daemon.cxagent(&["setup", "--auto"]).exits(2).stderr;

    for service in HOSTED {
        assert_contains(&said, &format!("{service}_API_KEY "));
    }
    let refused = format!("can't connect to http://{}", socket.local_addr().unwrap());
    assert_eq!(said.matches(&refused).count(), LOCAL.len(), "{said}");
    assert!(!daemon.paths.config_file().exists());
    assert_eq!(daemon.call("daemon/status", json!({}))["endpoints"], json!([]));
}

#[test]
fn a_local_server_is_written_with_its_slots_and_runs_the_next_turn() {
    let (daemon, _socket) = machine(&["LLAMA_CPP_HOST"]);
    list_models(&daemon, &["small \"one\".gguf"]);
    let props = json!({"default_generation_settings": {"n_ctx": 4096}, "total_slots": 3});
    daemon.model.route("/props", Reply::json(200, props));
    daemon.model.script([confirm(), say("Hello.")]);

    assert_contains(daemon.cxagent(&["setup", "--auto"]).exits(0).stderr, "4096 tokens is small");

    let instance = json!({
        "kind": "openai-compatible", "model": "small \"one\".gguf", "baseUrl": daemon.model.url,
        "maxConcurrentAgents": 3,
    });
    let expected = json!({"providers": {"llama-cpp": instance}, "defaultProvider": "llama-cpp"});
    assert_eq!(written(&daemon), expected);
    let mode = fs::metadata(daemon.paths.config_file()).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(daemon.cxagent(&["run", "Hi."]).exits(0).stdout.trim(), "Hello.");
}

#[test]
fn ollama_is_found_by_its_own_api() {
    let (daemon, _socket) = machine(&["OLLAMA_HOST"]);
    let daemon = daemon.with_env("OLLAMA_NUM_PARALLEL", "2");
    let tags = json!({"models": [{"name": "some-embed:latest"}, {"name": "coder:8b"}]});
    daemon.model.route("/api/tags", Reply::json(200, tags));
    let calls = json!([{"function": {"name": "confirm", "arguments": {"word": "ready"}}}]);
    daemon
        .model
        .script([Reply::json(200, json!({"message": {"tool_calls": calls}, "done": true}))]);

    daemon.cxagent(&["setup", "--auto"]).exits(0);

    let instance = json!({"kind": "ollama", "model": "coder:8b", "maxConcurrentAgents": 2});
    assert_has(&written(&daemon)["providers"]["ollama"], instance);
}

#[test]
fn the_key_of_the_client_is_tried_but_only_its_name_is_written() {
    let (daemon, _socket) = machine(&["ANTHROPIC_BASE_URL"]);
    let daemon = daemon.started().with_env("ANTHROPIC_API_KEY", "hush-key");
    list_models(&daemon, &["claude-haiku-9", "claude-sonnet-4-5", "claude-sonnet-5"]);
    let block = json!({"type": "tool_use", "id": "1", "name": "confirm", "input": {}});
    daemon.model.script([Reply::sse([
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ])]);

    daemon.cxagent(&["setup", "--auto"]).exits(0);

    assert_eq!(daemon.model.request(0).header("x-api-key"), Some("hush-key"));
    let instance = json!({"model": "claude-sonnet-5", "apiKey": "${ANTHROPIC_API_KEY}"});
    assert_has(&written(&daemon)["providers"]["anthropic"], instance);
    assert_lacks(file(&daemon), "hush");
}

#[test]
fn auto_passes_over_a_wrong_key_and_models_that_fail_or_only_talk() {
    let (daemon, _socket) = machine(&["LM_STUDIO_HOST"]);
    let hosted = Model::start();
    hosted.route("/v1/models", Reply::error(401, "hush-key is wrong"));
    let daemon =
        daemon.with_env("OPENAI_API_KEY", "hush-key").with_env("OPENAI_BASE_URL", &hosted.url);
    list_models(&daemon, &["broken", "talker", "good"]);
    daemon.model.script([Reply::error(500, "out of memory"), say("Ready!"), confirm()]);

    let said = daemon.cxagent(&["setup", "--auto"]).exits(0).stderr;

    assert_contains(&said, "out of memory");
    assert_contains(&said, "answered \"Ready!\"");
    assert_eq!(written(&daemon)["providers"]["lm-studio"]["model"], "good");
    assert_contains(daemon.call("setup/find", json!({}))["missing"][1].text(), "[hidden] is wrong");
}

#[test]
fn a_person_chooses_by_number_or_name_and_again_after_a_failure() {
    let (daemon, _socket) = machine(&["LLAMA_CPP_HOST", "LM_STUDIO_HOST"]);
    list_models(&daemon, &["first", "second"]);
    daemon.model.script([say("No."), confirm()]);

    let mut setup = daemon.spawn_cxagent(&["setup"]);
    let said = setup.input("\n1\n7\nlm-studio\n2\n").finish().exits(0).stderr;

    assert_contains(said, "`7` is not among them");
    assert_has(
        &written(&daemon)["providers"],
        json!({"llama-cpp": null, "lm-studio": {"model": "second"}}),
    );
}

#[test]
fn a_file_of_the_user_keeps_its_text_its_instances_and_its_link() {
    let (daemon, _socket) = machine(&["LM_STUDIO_HOST"]);
    let own = "    \"lm-studio\": {\"kind\": \"mock\"}, // Mine.\r\n";
    let text = format!("\u{feff}// Top.\r\n{{\r\n  \"providers\": {{\r\n{own}  }},\r\n}}\r\n");
    let real = daemon.write("dotfiles/config.json", text);
    symlink(&real, daemon.paths.config_file()).unwrap();
    daemon.launch();
    daemon.model.respond(|_| confirm());
    let apply = || daemon.call("setup/apply", json!({"offer": "lm-studio", "model": "new"}));

    let providers =
        json!([{"name": "lm-studio", "kind": "mock"}, {"name": "lm-studio-2", "model": "new"}]);
    assert_has(&apply(), json!({"providers": providers, "defaultProvider": "lm-studio-2"}));

    let text = file(&daemon);
    assert!(text.starts_with("// Top.\r\n") && text.contains(own), "{text}");
    assert_lacks(text.replace("\r\n", ""), "\n");
    assert!(daemon.paths.config_file().is_symlink());
    apply();
    assert_eq!(file(&daemon), text);
}

#[test]
fn a_file_with_errors_is_left_alone_and_no_model_is_tried() {
    let (daemon, _socket) = machine(&["LM_STUDIO_HOST"]);
    list_models(&daemon, &["good"]);
    for (text, cause) in [
        ("{\"providers\": ", "line 1"),
        ("{\"providers\": [1]}", "providers must be an object"),
        ("{\"sandbox\": {\"mode\": 3}}", "sandbox.mode"),
    ] {
        fs::write(daemon.paths.config_file(), text).unwrap();

        let said = daemon.cxagent(&["setup", "--auto"]).exits(1).stderr;

        assert_contains(&said, "fix or remove");
        assert_contains(&said, cause);
        assert_eq!(file(&daemon), text);
    }
    assert!(daemon.model.requests().is_empty());

    daemon.model.respond(|_| confirm());
    for empty in ["", "{}", "// Soon.\n", "{\"providers\": null, \"defaultProvider\": \"gone\"}"] {
        fs::write(daemon.paths.config_file(), empty).unwrap();
        daemon.cxagent(&["setup", "--auto"]).exits(0);
        assert_eq!(written(&daemon)["defaultProvider"], "lm-studio");
    }
}

#[test]
fn an_offer_that_cannot_be_taken_is_refused_with_the_reason() {
    let (daemon, _socket) = machine(&[]);
    daemon.launch();
    for (offer, reason) in [
        ("nope", "use one of anthropic, openai"),
        ("openrouter", "OPENROUTER_API_KEY is not set"),
        ("ollama", "can't connect"),
    ] {
        let error = daemon.refused("setup/apply", json!({"offer": offer, "model": "m"}));
        assert_contains(error.message, reason);
    }
    assert!(!daemon.paths.config_file().exists());
}
