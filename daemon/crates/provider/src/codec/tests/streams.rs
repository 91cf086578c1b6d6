//! What servers are known to send, beyond the captures.

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};

use super::{PRODUCER, chat_stream, check, read, sse, thinking_stream};
use crate::codec::Format::*;
use crate::error::fault::Fault;
use crate::pricing::Pricing;
use crate::wire::stream::read_reply;

/// Each fragment is `[index, id, name, arguments]`, and comes in a chunk of its own.
#[track_caller]
fn check_calls(fragments: Value, expected: Value) {
    let deltas = fragments.as_array().unwrap().iter().map(|fragment| {
        let function = json!({"name": fragment[2], "arguments": fragment[3]});
        json!({"tool_calls": [{"index": fragment[0], "id": fragment[1], "function": function}]})
    });
    check(Chat, &chat_stream(deltas), json!({"calls": expected}));
}

#[test]
fn calls_without_an_index_are_matched_by_id_or_continue_the_latest() {
    check_calls(
        json!([
            [null, "a", "f", "[1"],
            [null, "b", "g", "[2"],
            [null, null, null, "]"],
            [null, "a", null, "]"]
        ]),
        json!([["a", "f", "[1]"], ["b", "g", "[2]"]]),
    );
}

#[test]
fn a_new_id_takes_over_its_index() {
    check_calls(
        json!([[0, "a", "f", "[1"], [0, "", null, "]"], [0, "b", "f", "[2"], [0, null, null, "]"]]),
        json!([["a", "f", "[1]"], ["b", "f", "[2]"]]),
    );
}

#[test]
fn interleaved_fragments_are_routed_by_index_and_an_id_may_come_late() {
    check_calls(
        json!([
            [0, null, "f", "[1"],
            [1, null, "g", "[2"],
            [0, "a", null, "]"],
            [1, "b", null, "]"]
        ]),
        json!([["a", "f", "[1]"], ["b", "g", "[2]"]]),
    );
}

#[test]
fn a_repeated_id_and_name_are_set_once() {
    check_calls(
        json!([[0, "a", "f", "{\"x\":"], [0, "a", "f", "{}"], [0, "a", "f", "}"]]),
        json!([["a", "f", "{\"x\":{}}"]]),
    );
}

#[test]
fn whole_calls_stay_apart_when_their_ids_are_absent_or_equal() {
    for (id, kept) in [(json!(null), ""), (json!("null"), ""), (json!("a"), "a")] {
        for [first, second] in
            [[json!(0), json!(1)], [json!(0), json!(0)], [json!(null), json!(null)]]
        {
            check_calls(
                json!([[first, id, "f", "{\"x\":1}"], [second, id, "f", "{\"x\":2}"]]),
                json!([[kept, "f", "{\"x\":1}"], [kept, "f", "{\"x\":2}"]]),
            );
        }
    }
}

#[test]
fn arguments_may_be_an_object_or_empty() {
    check_calls(
        json!([[0, "a", "f", {"x": 1}], [1, "b", "g", ""], [2, "c", "h", null]]),
        json!([["a", "f", "{\"x\":1}"], ["b", "g", "{}"], ["c", "h", "{}"]]),
    );
}

#[test]
fn a_call_that_was_cut_before_its_arguments_gets_none() {
    let call = json!({"index": 0, "id": "a", "function": {"name": "f"}});
    let body =
        sse([json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "length"}]})]);
    check(Chat, &body, json!({"calls": [["a", "f", ""]], "stop": "Length"}));
}

#[test]
fn every_field_of_a_chunk_is_optional() {
    let odd = sse([
        json!({"choices": [], "prompt_filter_results": []}),
        json!({"choices": [{"content_filter_results": {}}]}),
        json!({"choices": null, "usage": null, "error": null}),
        json!({"choices": [{"delta": null, "finish_reason": ""}]}),
        json!({"choices": [{"delta": {"content": null, "tool_calls": null, "reasoning": null}}]}),
        json!({"choices": [{"delta": {"tool_calls": [{"index": 0}]}}]}),
        json!({}),
    ]);
    check(Chat, &(odd + chat_stream([json!({"content": "Hi"})]).as_str()), json!({"text": "Hi"}));
}

#[test]
fn framing_may_vary_and_a_split_may_fall_inside_a_character() {
    let plain = chat_stream([json!({"content": "né 日本"}), json!({"content": "🦀\u{2028}"})]);
    for body in [
        format!(": PROCESSING\n\n:\n\n{plain}"),
        format!("\u{feff}{plain}"),
        format!("\n\nevent: ping\ndata:\n\n{plain}"),
        plain.replace('\n', "\r\n"),
        plain.replace("data: ", "data:"),
        plain.replace("\n\ndata: [DONE]\n\n", ""),
    ] {
        for cut in 0..=body.len() {
            let (head, tail) = body.as_bytes().split_at(cut);
            assert_eq!(read(Chat, [head, tail]).unwrap().text, "né 日本🦀\u{2028}", "{body:?}");
        }
    }
}

#[test]
fn the_last_usage_wins_wherever_it_is() {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 4, "cost": 0.5});
    let early = json!({"prompt_tokens": 1, "completion_tokens": 1});
    let stop = json!({"choices": [{"finish_reason": "a_future_reason"}], "usage": early});
    for last in [
        json!({"usage": usage}),
        json!({"choices": [{"usage": usage}]}),
        json!({"x_groq": {"usage": usage}}),
    ] {
        check(Chat, &sse([stop.clone(), last]), json!({"tokens": [9, 4, 2], "cost": 0.5}));
    }
    let zeros = json!({"usage": {"prompt_tokens": 0, "completion_tokens": 0}});
    check(Chat, &sse([stop, zeros]), json!({}));
}

#[test]
fn reasoning_is_read_once_from_whichever_field_has_it() {
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]);
    for delta in [
        json!({"reasoning": "Hm"}),
        json!({"reasoning": "Hm", "reasoning_content": "Hm"}),
        json!({"reasoning": "Hm", "reasoning_content": ""}),
        json!({"content": parts}),
    ] {
        let answer = json!({"content": [{"type": "text", "text": "Hi"}]});
        check(Chat, &chat_stream([delta, answer]), json!({"thought": "Hm", "text": "Hi"}));
    }
}

#[test]
fn messages_add_up_their_three_kinds_of_input_and_price_each() {
    let body = thinking_stream();
    let calls = json!([["a", "f", "{}"]]);
    check(
        Messages,
        &body,
        json!({"thought": "Hm.", "text": "Voilà.", "calls": calls, "tokens": [100, 70, 9]}),
    );

    let reply = read_reply(Messages.wire(), stream::iter([Ok(body.into())]), |_| ()).now_or_never();
    let pricing = Pricing {
        input: 1e6,
        output: 1e9,
        cached_input: Some(0.0),
        cache_write: Some(2e6),
        ..Pricing::default()
    };
    let usage = reply.unwrap().unwrap().into_reply(PRODUCER, Some(pricing)).usage.unwrap();
    assert_eq!(usage.cost, Some(5.0 + 2.0 * 25.0 + 9000.0));
}

#[test]
fn each_format_tells_a_cut_reply_from_a_refused_one() {
    let chat = |reason: &str| json!({"choices": [{"finish_reason": reason}]});
    let message = |reason: &str| json!({"type": "message_delta", "delta": {"stop_reason": reason}});
    let response = |reason: &str| json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}});
    for (format, event, stop) in [
        (Chat, chat("content_filter"), "Refused"),
        (Chat, chat("model_length"), "Length"),
        (Messages, message("refusal"), "Refused"),
        (Messages, message("max_tokens"), "Length"),
        (Responses, response("content_filter"), "Refused"),
        (Responses, response("max_output_tokens"), "Length"),
    ] {
        check(format, &sse([event]), json!({"stop": stop}));
    }
}

#[test]
fn an_error_with_the_status_200_is_reported_in_its_own_words() {
    let error = json!({"message": "boom"});
    for (format, body) in [
        (Chat, sse([json!({"error": error})])),
        (Chat, sse([json!({"object": "error", "message": "boom"})])),
        (Chat, sse([json!({"choices": [{"error": error, "finish_reason": "error"}]})])),
        (Chat, sse([json!({"x_groq": {"error": "boom"}})])),
        (Chat, json!({"error": error}).to_string()),
        (Chat, json!([{"error": error}]).to_string()),
        (Chat, "\n<html>boom</html>".into()),
        (Messages, sse([json!({"type": "error", "error": error})])),
        (Responses, sse([json!({"type": "error", "message": "boom"})])),
        (Responses, sse([json!({"type": "response.failed", "response": {"error": error}})])),
        (Ollama, "{\"message\":{\"content\":\"Hi\"}}\n{\"error\":\"boom\"}\n".into()),
    ] {
        let fault = read(format, body.as_bytes().chunks(1)).unwrap_err();
        assert!(
            matches!(&fault, Fault::Reported(said) if said.body.contains("boom")),
            "{body}: {fault:?}"
        );
    }
}

#[test]
fn a_stream_without_a_good_end_is_broken() {
    let discard = json!({"stop_reason": "schema_enforcement_failed"});
    for (format, body) in [
        (Chat, String::new()),
        (Chat, "plain words".into()),
        (Chat, "data: {not json\n\ndata: [DONE]\n\n".into()),
        (Chat, sse([json!({"choices": [{"delta": {"content": "Hi"}}]})])),
        (Chat, sse([json!({"choices": [{"finish_reason": "insufficient_system_resource"}]})])),
        (Messages, sse([json!({"type": "message_delta", "delta": discard})])),
        (Responses, sse([json!({"type": "response.output_text.delta", "delta": "Hi"})])),
        (Ollama, "{\"message\":{\"content\":\"Hi\"},\"done\":false}\n".into()),
    ] {
        let outcome = read(format, [body.as_bytes()]);
        assert!(matches!(outcome, Err(Fault::Broken(_))), "{body}: {outcome:?}");
    }
}

#[test]
fn an_endless_body_is_given_up() {
    let filler = "x".repeat(1 << 20);
    let text = sse([json!({"choices": [{"delta": {"content": filler}}]})]);
    let call = json!({"function": {"name": "f", "arguments": "{}"}});
    let call = sse([json!({"choices": [{"delta": {"tool_calls": [call]}}]})]);
    for (format, start, repeated) in [
        (Chat, "data: ", &filler),
        (Chat, "<", &filler),
        (Ollama, "{", &filler),
        (Chat, "", &text),
        (Chat, "", &call),
    ] {
        let pieces = stream::repeat(Bytes::from(repeated.clone()));
        let body = stream::iter([Bytes::from(start)]).chain(pieces).map(Ok);
        let outcome = read_reply(format.wire(), body, |_| ()).now_or_never().unwrap();
        assert!(matches!(outcome, Err(Fault::Oversized(_))), "{format:?} after {start:?}");
    }
}

#[test]
fn only_think_tags_around_the_start_hold_reasoning_however_the_text_is_split() {
    for (content, expected) in [
        ("\n<think>é < b</think>\n\nSo.", json!({"thought": "é < b", "text": "So."})),
        ("<think></think>A </think> tag.", json!({"text": "A </think> tag."})),
        ("<think>Cut off </thi", json!({"thought": "Cut off </thi"})),
        ("Use <think>a</think>.", json!({"text": "Use <think>a</think>."})),
        (" <thin", json!({"text": " <thin"})),
    ] {
        let letters = content.chars().map(|letter| json!({"content": letter}));
        check(Chat, &chat_stream(letters), expected.clone());
        check(Chat, &chat_stream([json!({"content": content})]), expected.clone());
        let line = json!({"message": {"content": content}, "done": true});
        check(Ollama, &format!("{line}\n"), expected);
    }
}
