//! The arithmetic of compaction.

use std::sync::Arc;

use cxagent_provider::Message;

use super::text_of;
use crate::agent::window::{
    clip_text, find_cut, fit_with_note, has_made_room, summary_request_limit, threshold,
};
use crate::session::tokens;

/// Builds messages of 100 tokens each from letters: `u` for user, `a` for assistant, `t` for tool.
fn conversation(roles: &str) -> Vec<Arc<Message>> {
    let mut messages = Vec::new();
    for role in roles.chars() {
        let text = "x".repeat(322);
        let message = match role {
            'u' => Message::User { text, images: Vec::new() },
            'a' => Message::Assistant { text, calls: Vec::new(), reasoning: None },
            _ => Message::Tool {
                call_id: "c".into(),
                name: "echo".into(),
                output: text,
                is_error: false,
                images: Vec::new(),
            },
        };
        assert_eq!(tokens::of_message(&message), 100);
        messages.push(Arc::new(message));
    }
    messages
}

fn roles(messages: &[Arc<Message>]) -> String {
    let role = |message: &Arc<Message>| match **message {
        Message::User { .. } => 'u',
        Message::Assistant { .. } => 'a',
        Message::Tool { .. } => 't',
    };
    messages.iter().map(role).collect()
}

#[test]
fn a_configured_threshold_holds_only_inside_the_window() {
    for (window, configured, expected) in [
        (Some(10_000), None, 8000),
        (Some(10_000), Some(9999), 9999),
        (Some(10_000), Some(10_000), 8000),
        (None, Some(500_000), 500_000),
        (None, None, 40_000),
    ] {
        assert_eq!(threshold(window, configured), expected, "{window:?} {configured:?}");
    }
}

#[test]
fn a_request_for_a_summary_leaves_room_for_the_summary() {
    for (window, expected) in [(Some(6000), 5000), (Some(600_000), 580_000), (None, u64::MAX)] {
        assert_eq!(summary_request_limit(window), expected, "{window:?}");
    }
}

#[test]
fn a_compaction_helps_if_it_gets_under_the_threshold_or_saves_a_tenth() {
    for (before, after, expected) in [
        (8000, 7999, true),
        (8100, 8000, false),
        (20_000, 17_999, true),
        (20_000, 18_000, false),
        (5000, 5000, false),
    ] {
        assert_eq!(has_made_room(before, after, 8000), expected, "{before} to {after}");
    }
}

#[test]
fn the_cut_keeps_the_newest_messages_and_parts_no_call_from_its_result() {
    for (roles, free_tokens, expected) in [
        // A quarter of the free tokens is kept.
        ("uauauauauaua", 1200, Some(9)),
        ("uauauauauaua", 800, Some(10)),
        ("uauauauauaua", 100_000, Some(9)),
        ("uatatatatata", 800, Some(11)),
        // The newest exchange may take half.
        ("uauaua", 200, Some(5)),
        ("uauaua", 199, Some(6)),
        // With results that the model has yet to see, it may take three quarters.
        ("uatatat", 268, Some(5)),
        ("uatatat", 267, Some(7)),
        // An unanswered prompt is kept whatever its size.
        ("uau", 0, Some(2)),
        // There is no cut without a reply before it.
        ("u", 0, None),
        ("ua", 200, None),
        ("", 1000, None),
    ] {
        assert_eq!(find_cut(&conversation(roles), free_tokens), expected, "{roles} {free_tokens}");
    }
}

#[test]
fn a_request_is_fitted_by_clipping_texts_and_then_by_dropping_exchanges() {
    // The note takes 2 tokens, and a clipped message takes 68.
    for (before, max_tokens, after, is_clipped) in [
        ("uatat", 502, "uatatu", false),
        ("uatat", 501, "uatatu", true),
        ("uatat", 341, "uatu", true),
        ("uatat", 0, "u", true),
        ("uau", 1000, "uau", false),
        ("", 0, "u", false),
    ] {
        let fitted = fit_with_note(conversation(before), "Sum up.", max_tokens);

        assert_eq!(roles(&fitted), after, "{before} in {max_tokens}");
        assert_eq!(text_of(&fitted[0]).contains("[…]"), is_clipped, "{before} in {max_tokens}");
        assert!(text_of(fitted.last().unwrap()).contains("Sum up."));
    }
}

#[test]
fn clipping_keeps_both_ends_and_whole_characters() {
    for (text, expected) in [("abcdef", "abcdef"), ("abcdefg", "abc […] efg"), ("éééé", "é […] é")]
    {
        let mut text = text.to_owned();
        clip_text(&mut text, 6);
        assert_eq!(text, expected);
    }
}
