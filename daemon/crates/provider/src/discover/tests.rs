//! What is made of the answers of real servers.

use serde_json::{Value, json};

use super::{
    OLLAMA_WINDOW_TOKENS, ServerInfo, llama_cpp_info, ollama_info, told_by, told_in_list,
    window_in_lm_studio, window_in_ollama,
};
use crate::captures;
use crate::config::ReasoningSetting;

fn window_in_list(list: &Value, model: &str) -> Option<u64> {
    told_in_list(list, model)?.window
}

fn captured(name: &str) -> Value {
    serde_json::from_str(&captures::body(name)).unwrap()
}

#[test]
fn llama_cpp_tells_the_window_of_one_slot() {
    let info = llama_cpp_info(&captured("llama-props-np2"));
    assert_eq!(
        (info.model.window, info.slots, info.calls_tools),
        (Some(1024), Some(2), Some(true))
    );
    assert_eq!(
        llama_cpp_info(&json!({"default_generation_settings": {"n_ctx": 0}})).model.window,
        None
    );
}

#[test]
fn a_list_gives_the_window_of_the_right_model() {
    let llama = captured("llama-models-np1");
    assert_eq!(window_in_list(&llama, "smollm2-135m-q8_0.gguf"), Some(2048));
    assert_eq!(window_in_list(&llama, ""), Some(2048));
    for (entry, expected) in [
        (json!({"id": "m", "max_model_len": 9}), Some(9)),
        (json!({"id": "m", "context_length": 9}), Some(9)),
        (json!({"id": "m", "context_window": 9}), Some(9)),
        (json!({"id": "m", "max_input_tokens": 9}), Some(9)),
        (json!({"id": "m", "max_context_length": 9, "capabilities": {}}), Some(9)),
        (json!({"id": "m", "max_context_length": 9}), None),
        (json!({"id": "m", "meta": {"n_ctx_train": 9}}), None),
        (json!({"id": "m", "context_length": -1}), None),
        (json!("m"), None),
    ] {
        let list = json!({"data": [{"id": "other", "context_length": 5}, entry]});
        assert_eq!(window_in_list(&list, "m"), expected, "{entry}");
        assert_eq!(window_in_list(&list, ""), None);
    }
}

#[test]
fn a_gateway_tells_prices_and_efforts_also_for_a_routed_name() {
    let higher = json!([{"min_prompt_tokens": 100, "prompt": "0.00001", "completion": "0.00002"}]);
    let list = json!({"data": [{
        "id": "a/m",
        "pricing": {"prompt": "0.0000032", "completion": "0.000005", "overrides": higher},
        "reasoning": {"mandatory": true, "supported_efforts": ["xhigh", "low"]},
        "top_provider": {"max_completion_tokens": 7},
    }]});
    let told = told_in_list(&list, "a/m:nitro").unwrap();
    let prices = [100, 101].map(|tokens| told.pricing.unwrap().for_input(tokens).input);
    assert_eq!((prices, told.max_output, told.is_self_run), ([3.2, 10.0], Some(7), false));
    let off = told.thinking.unwrap().fit(Some(&ReasoningSetting::Off));
    assert_eq!(off, Some(ReasoningSetting::Effort("low".into())));
    assert_eq!(told_by(&json!({"pricing": {"prompt": "-1", "completion": "-1"}})).pricing, None);
}

#[test]
fn only_a_loaded_model_has_a_window() {
    let running = captured("ollama-ps-default-ctx");
    assert_eq!(window_in_ollama(&running, "smol135"), Some(4096));
    assert_eq!(window_in_ollama(&running, "smol"), None);

    let loaded = json!([{"id": "a:2", "config": {"context_length": 4096}}]);
    let list = json!({"models": [
        {"key": "a", "max_context_length": 131_072, "loaded_instances": loaded},
        {"key": "b", "max_context_length": 131_072, "loaded_instances": []},
    ]});
    let windows = ["a", "a:2", "b"].map(|model| window_in_lm_studio(&list, model));
    assert_eq!(windows, [Some(4096), Some(4096), None]);
}

#[test]
fn ollama_is_asked_for_a_window_that_suits_an_agent() {
    for (parameters, loaded, expected) in [
        ("", None, OLLAMA_WINDOW_TOKENS),
        ("", Some(4096), OLLAMA_WINDOW_TOKENS),
        ("", Some(32_768), 32_768),
        ("stop  \"<|im_end|>\"\nnum_ctx    8192", Some(32_768), 8192),
    ] {
        let model_info = json!({"general.architecture": "x", "x.context_length": 65_536});
        let info =
            ollama_info(&json!({"model_info": model_info, "parameters": parameters}), loaded);
        assert_eq!((info.model.window, info.window_to_ask_for), (Some(65_536), Some(expected)));
    }
    assert_eq!(ollama_info(&Value::Null, None), ServerInfo::default());
}
