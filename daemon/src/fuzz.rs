//! What must hold for any input to our parsers. The targets in `.fuzz/` call these.

use bytes::Bytes;
use cxagent_core::config::Document;
use cxagent_core::config::selection::{check_term, offers};
use cxagent_permission::{CommandPattern, Rule};
use cxagent_provider::{Format, read_reply};
use futures_util::{FutureExt, stream};

use crate::features::files::edit::patch::hunks;
use crate::features::files::edit::patch::parse::{Action, Line, parse};

/// How the network cuts a body changes nothing.
pub fn stream(body: &[u8]) {
    for format in
        [Format::Chat, Format::Responses, Format::Messages, Format::Gemini, Format::Ollama]
    {
        let read = |size| {
            let pieces = body.chunks(size).map(Bytes::copy_from_slice).map(Ok);
            let reading = read_reply(format.wire(), stream::iter(pieces), |reply| {
                reply.report_progress(drop)
            });
            let partial = reading.now_or_never().expect("nothing is waited for").ok()?;
            Some(format!("{:?}", partial.into_reply("", None)))
        };
        assert_eq!(read(usize::MAX), read(3), "{format:?}");
    }
}

/// A rule reads back as it is shown, and the rule made for a command allows only that command.
pub fn rule(text: &str) {
    if let Ok(rule) = text.parse::<Rule>() {
        let again: Rule = rule.to_string().parse().expect("a shown rule is valid");
        assert_eq!(again.to_string(), rule.to_string());
    }
    let mut words: Vec<_> = text.split(',').collect();
    let pattern: CommandPattern = CommandPattern::quote(&words).parse().expect("it is quoted");
    assert!(pattern.matches(&words));
    words.push("more");
    assert!(!pattern.matches(&words));
}

/// Line endings change nothing.
pub fn frontmatter(text: &str) {
    let text = text.replace('\r', "");
    let parse = |text: &str| Document::parse(text).map_err(|error| error.to_string());
    assert_eq!(parse(&text), parse(&text.replace('\n', "\r\n")));
}

/// Only `all` and `+name` give what the outer level withholds, and a last `-name` wins.
pub fn selection(text: &str) {
    let terms = text.split(',').filter(|term| check_term(term).is_ok());
    let mut terms: Vec<_> = terms.map(String::from).collect();
    let is_given = terms.iter().any(|term| term == "all" || term == "+grep");
    assert!(is_given || !offers(&terms, "grep", false));
    terms.push("-grep".into());
    assert!(!offers(&terms, "grep", true));
}

/// A patch's line endings change nothing, and a hunk that applies adds and removes just its lines.
pub fn patch(text: &str) {
    let text = text.replace('\r', "");
    let (file, body) = text.split_once('\0').unwrap_or(("", &text));
    let file = format!("{file}\n");
    let patch = format!("*** Begin Patch\n*** Update File: a\n{body}\n*** End Patch");
    assert_eq!(parse(&patch), parse(&patch.replace('\n', "\r\n")));
    for section in parse(&patch).unwrap_or_default() {
        let Action::Update { hunks, .. } = section.action else { continue };
        let Ok(patched) = hunks::apply(&file, &hunks) else { continue };
        let lines = || hunks.iter().flat_map(|hunk| &hunk.lines);
        assert_eq!(
            file.lines().count() + lines().filter_map(Line::after).count(),
            patched.text.lines().count() + lines().filter_map(Line::before).count()
        );
    }
}

#[test]
fn the_checks_hold_for_usual_input() {
    stream(b"data: {\"choices\":[{\"delta\":{\"content\":\"a\"},\"finish_reason\":\"stop\"}]}\n\n");
    rule("run_shell(git 'a b' *)");
    frontmatter("---\ndescription: Use for: releases\n---\nText\n");
    patch("a\nb\0@@ a\n-b\n+c\n+d");
    selection("inherited,grep,-glob");
}
