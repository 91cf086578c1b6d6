//! When the loop compacts, and what it does when that goes wrong.

use cxagent_protocol::{ErrorKind, Outcome, Usage};
use cxagent_provider::{Failure, Reply, Stop};

use super::{Action, Fixture, SeenRequest, call_echo, prompt, say};
use crate::agent::kept::quote_prompts;

const OLD_ANSWER: &str = "An old answer. ";
const SUMMARY: &str = "A short summary.";

/// Makes a session with a window of 10,000 tokens, and one turn that the model counted as `used`.
async fn after_one_turn(used: u64) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.provider.context_window = Some(10_000);
    let usage = Some(Usage { input_tokens: used, ..Usage::default() });
    let reply = Reply { text: OLD_ANSWER.repeat(200), usage, ..Reply::default() };
    fixture.run(prompt("First."), move |_, _| Action::Reply(reply.clone())).await;
    fixture
}

fn summarise_or_answer(_step: usize, request: &SeenRequest) -> Action {
    say(if request.wants_summary { SUMMARY } else { "Done." })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conversation_is_compacted_from_four_fifths_of_the_window() {
    for (used, is_compacted) in [(7900, false), (8000, true)] {
        let mut fixture = after_one_turn(used).await;

        let ended = fixture.run(prompt("Second."), summarise_or_answer).await;

        assert_eq!(ended.text, "Done.");
        let last = fixture.requests.last().unwrap();
        assert_eq!(last.mentions(SUMMARY), is_compacted, "with {used} tokens");
        assert_eq!(last.mentions(OLD_ANSWER), !is_compacted, "with {used} tokens");
        assert!(last.mentions("Second."));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_overflow_is_followed_by_a_compaction_and_another_try() {
    let mut fixture = after_one_turn(5000).await;

    let ended = fixture
        .run(prompt("Second."), |step, request| {
            if step == 0 {
                Action::Fail(Failure::Overflow)
            } else {
                summarise_or_answer(step, request)
            }
        })
        .await;

    assert_eq!((ended.text.as_str(), fixture.requests.len()), ("Done.", 3));
    assert!(fixture.requests[2].mentions(SUMMARY));
}

#[tokio::test(flavor = "multi_thread")]
async fn any_model_is_asked_again_for_a_summary_that_is_a_call_written_as_text() {
    let mut fixture = after_one_turn(8000).await;

    fixture
        .run(prompt("Second."), |step, request| match step {
            0 => say(r#"<tool_call>{"name": "echo", "arguments": {"text": "a"}}</tool_call>"#),
            _ => summarise_or_answer(step, request),
        })
        .await;

    assert!(fixture.requests[1].wants_summary && !fixture.requests[1].has_tools);
    assert!(fixture.requests[2].mentions(SUMMARY));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_second_failed_compaction_in_a_row_fails_the_turn() {
    let mut fixture = after_one_turn(8000).await;

    let ended = fixture
        .run(
            prompt("Second."),
            |_, request| if request.wants_summary { say("") } else { call_echo("a") },
        )
        .await;

    assert_eq!((ended.outcome, ended.error.unwrap().kind), (Outcome::Failed, ErrorKind::Context));
    assert_eq!(fixture.tool_runs(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prompt_far_over_the_window_is_never_sent_and_is_taken_out() {
    let mut fixture = Fixture::new();
    fixture.provider.context_window = Some(1000);

    let ended = fixture.run(prompt(&"Huge. ".repeat(1000)), summarise_or_answer).await;

    assert_eq!((ended.error.unwrap().kind, fixture.requests.len()), (ErrorKind::Context, 0));
    fixture.run(prompt("Small."), summarise_or_answer).await;
    assert_eq!(fixture.requests[0].texts, ["Small."]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_a_full_window_cut_goes_on_after_a_compaction() {
    for start in ["It begins", ""] {
        let mut fixture = after_one_turn(5000).await;
        let usage = Some(Usage { input_tokens: 7000, output_tokens: 3000, ..Usage::default() });
        let reply = Reply { text: start.into(), stop: Stop::Length, usage, ..Reply::default() };

        let ended = fixture
            .run(prompt("Second."), move |step, request| match step {
                0 => Action::Reply(reply.clone()),
                _ if request.wants_summary => say(SUMMARY),
                _ => say(" and ends."),
            })
            .await;

        assert_eq!(ended.text, format!("{start} and ends."));
        assert!(fixture.requests[2].mentions(SUMMARY) && fixture.requests[2].mentions(start));
    }
}

#[test]
fn the_first_and_the_newest_prompts_are_quoted_within_the_budget() {
    let mut prompts: Vec<_> = (0..50).map(|number| format!("Rule {number:02}.")).collect();
    prompts[48] = format!("Start {} end", "é".repeat(5000));

    let quoted = quote_prompts(prompts, 150).unwrap();

    let places =
        ["Rule 00.", "Rule 47.", "Start é", "é end", "Rule 49."].map(|part| quoted.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{quoted}");
    assert!(!quoted.contains("Rule 01.") && quoted.contains("left out"), "{quoted}");
    assert!(quoted.len() < 400, "{quoted}");
}
