//! The ways in which a turn ends.

use cxagent_protocol::{ErrorKind, Limit, Outcome, Usage};
use cxagent_provider::{Failure, Reply, Stop};

use super::{Action, Fixture, call_echo, cut, echo_reply, prompt, say};

const CALL_AS_TEXT: &str = r#"<tool_call>{"name": "echo", "arguments": {"text": "a"}}"#;

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_without_calls_completes_the_turn() {
    let mut fixture = Fixture::new();

    let ended = fixture
        .run(prompt("Go."), |step, _| if step == 0 { call_echo("ping") } else { say("Done.") })
        .await;

    assert_eq!((ended.outcome, ended.text.as_str()), (Outcome::Completed, "Done."));
    assert_eq!(fixture.requests[1].texts, ["Go.", "", "ping"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_step_cap_ends_the_turn_with_a_summary() {
    let mut fixture = Fixture::new();
    let mut request = prompt("Go.");
    request.overrides.max_turns = Some(3);

    let ended = fixture
        .run(request, |step, request| {
            if request.wants_summary { say("So far.") } else { call_echo(&step.to_string()) }
        })
        .await;

    assert_eq!((ended.outcome, ended.text.as_str()), (Outcome::Capped, "So far."));
    assert_eq!((fixture.tool_runs(), ended.limit), (3, Some(Limit::Steps)));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_token_budget_ends_the_turn_after_the_step_that_spends_it() {
    for (budget, steps) in [(200, 2), (201, 3)] {
        let mut fixture = Fixture::new();
        let mut request = prompt("Go.");
        request.budget.tokens = Some(budget);
        let usage = Some(Usage { input_tokens: 90, output_tokens: 10, ..Usage::default() });

        let ended = fixture
            .run(request, move |step, request| {
                if request.wants_summary {
                    return say("So far.");
                }
                Action::Reply(Reply { usage, ..echo_reply(&step.to_string()) })
            })
            .await;

        assert_eq!((ended.outcome, ended.text.as_str()), (Outcome::Capped, "So far."));
        assert_eq!(ended.limit, Some(Limit::Tokens));
        assert_eq!(fixture.tool_runs(), steps, "with a budget of {budget}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_time_budget_stops_a_request_but_not_the_summary() {
    let mut request = prompt("Go.");
    request.budget.seconds = Some(0.01);

    let ended = Fixture::new()
        .run(
            request,
            |_, request| if request.wants_summary { say("So far.") } else { Action::Hang },
        )
        .await;

    assert_eq!((ended.outcome, ended.text.as_str()), (Outcome::Capped, "So far."));
    assert_eq!(ended.limit, Some(Limit::Seconds));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_capped_turn_whose_summary_fails_is_still_capped() {
    let mut request = prompt("Go.");
    request.overrides.max_turns = Some(1);

    let ended = Fixture::new()
        .run(
            request,
            |step, _| if step == 0 { call_echo("a") } else { Action::Fail(Failure::Quota) },
        )
        .await;

    assert_eq!((ended.outcome, ended.error), (Outcome::Capped, None));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_same_call_gets_a_note_at_the_third_time_and_is_stuck_at_the_sixth() {
    let mut fixture = Fixture::new();

    let ended = fixture.run(prompt("Go."), |_, _| call_echo("same")).await;

    assert_eq!((ended.outcome, fixture.tool_runs()), (Outcome::Stuck, 6));
    let note = include_str!("../prompts/repeating.md").trim();
    assert_eq!(fixture.requests.iter().position(|request| request.mentions(note)), Some(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_ends_the_turn_without_a_summary() {
    let mut fixture = Fixture::new();

    let ended = fixture.run(prompt("Go."), |_, _| Action::CancelTurn).await;

    assert_eq!((ended.outcome, fixture.requests.len()), (Outcome::Cancelled, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_request_fails_the_turn_with_its_kind() {
    let mut fixture = Fixture::new();
    for (failure, kind) in [
        (Failure::Auth, ErrorKind::Auth),
        (Failure::Quota, ErrorKind::Quota),
        (Failure::Config, ErrorKind::Config),
        (Failure::Rejected, ErrorKind::Provider),
        (Failure::Transient, ErrorKind::Provider),
        (Failure::Overflow, ErrorKind::Context),
    ] {
        let ended = fixture.run(prompt("Go."), move |_, _| Action::Fail(failure)).await;

        assert_eq!((ended.outcome, ended.error.unwrap().kind), (Outcome::Failed, kind));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_is_no_whole_answer_is_retried_or_ends_the_turn() {
    for (model, text, stop, outcome, requests) in [
        ("any", "", Stop::Finished, Outcome::Failed, 3),
        ("any", "Half", Stop::Length, Outcome::Capped, 5),
        ("any", "", Stop::Length, Outcome::Failed, 1),
        ("any", "No.", Stop::Refused, Outcome::Failed, 1),
        ("any", CALL_AS_TEXT, Stop::Finished, Outcome::Completed, 1),
        ("smollm3", CALL_AS_TEXT, Stop::Finished, Outcome::Failed, 3),
    ] {
        let mut fixture = Fixture::new();
        fixture.provider.model = model.into();
        let reply = Reply { text: text.into(), stop, ..Reply::default() };

        let ended = fixture.run(prompt("Go."), move |_, _| Action::Reply(reply.clone())).await;

        let actual = (ended.outcome, fixture.requests.len());
        assert_eq!(actual, (outcome, requests), "{model} {text:?} {stop:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_fails_the_turn_and_leaves_the_session_usable() {
    let mut fixture = Fixture::new();

    let ended = fixture.run(prompt("Go."), |_, _| call_echo("panic")).await;

    assert_eq!((ended.outcome, ended.error.unwrap().kind), (Outcome::Failed, ErrorKind::Internal));
    assert_eq!(fixture.run(prompt("Again."), |_, _| say("Back.")).await.text, "Back.");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cycle_of_calls_gets_a_note_after_three_laps_and_is_stuck_after_six() {
    let note = include_str!("../prompts/repeating.md").trim();
    for length in [2, 3, 7] {
        let mut fixture = Fixture::new();

        let ended = fixture
            .run(prompt("Go."), move |step, _| call_echo(&(step % length).to_string()))
            .await;

        assert_eq!((ended.outcome, fixture.tool_runs()), (Outcome::Stuck, 6 * length));
        let first_note = fixture.requests.iter().position(|request| request.mentions(note));
        assert_eq!(first_note, Some(3 * length));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_alternates_with_new_ones_is_no_circle() {
    let mut fixture = Fixture::new();

    let ended = fixture
        .run(prompt("Go."), |step, _| match step {
            30 => say("Done."),
            _ if step.is_multiple_of(2) => call_echo("test"),
            _ => call_echo(&step.to_string()),
        })
        .await;

    assert_eq!(ended.outcome, Outcome::Completed);
    assert!(!fixture.requests[30].mentions("<note>"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_pieces_of_a_cut_reply_are_one_answer() {
    type Script = fn(usize) -> Action;
    let cases: [(Script, u32, Option<Limit>, &str); 5] = [
        (|step| if step < 2 { cut("ab ") } else { say("c") }, 0, None, "ab ab c"),
        (|step| if step == 0 { cut("all") } else { say("") }, 0, None, "all"),
        (|_| cut("x"), 0, Some(Limit::Output), "xxxxx"),
        (|_| cut("x"), 2, Some(Limit::Steps), "xx"),
        (
            |step| match step {
                0 => cut("Let me"),
                1 => call_echo("a"),
                _ => say("Done."),
            },
            0,
            None,
            "Done.",
        ),
    ];
    for (script, max_steps, limit, text) in cases {
        let mut request = prompt("Go.");
        request.overrides.max_turns = Some(max_steps);

        let ended = Fixture::new().run(request, move |step, _| script(step)).await;

        let outcome = if limit.is_some() { Outcome::Capped } else { Outcome::Completed };
        assert_eq!((ended.outcome, ended.limit, ended.text.as_str()), (outcome, limit, text));
    }
}
