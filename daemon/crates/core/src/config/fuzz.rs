//! What must hold for any input to the parsers of settings. The targets in `.fuzz/` call these.

use cxagent_permission::CommandPattern;
use serde_json::{Value, json};

use super::foreign::{Format, OtherAgent, Translation, opencode_agent};
use super::import::draft::Draft;
use super::import::{add_settings, sources};
use super::project::setting::{self, ROOT};
use super::section::Findings;
use super::selection::{check_term, offers};
use super::{Config, Document, keys, syntax};

const FOREIGN_FORMATS: [Format; 8] = [
    Format::ClaudeSettings,
    Format::ClaudeServers,
    Format::ClaudeAgent,
    Format::CodexConfig,
    Format::CodexHooks,
    Format::CodexRules,
    Format::CodexAgent,
    Format::Opencode,
];
const SMALLEST_CONFIG: &str = r#"{"providers": {"mock": {"kind": "mock"}}}"#;
const SECRET: &str = "ghp_0123456789abcdefghij";

/// Line endings change nothing, and the body is where it is said to be.
pub fn frontmatter(text: &str) {
    let text = text.replace('\r', "");
    let parse = |text: &str| (Document::parse(text).ok(), Document::fields(text).ok());
    let parsed = parse(&text);
    assert_eq!(parsed, parse(&text.replace('\n', "\r\n")));
    if let (Some(document), _) = parsed {
        let rest: String = text.split_inclusive('\n').skip(document.first_line - 1).collect();
        assert_eq!(rest.trim_end(), document.body);
    }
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

/// In each format, line endings change nothing, and no setting but an empty group of hooks is left
/// out without a word. A translated rule is always valid.
pub fn settings(text: &str) {
    let text = text.replace('\r', "");
    let personal = Config::default();
    for format in FOREIGN_FORMATS.into_iter().chain([Format::Native]) {
        let translation = format.translate(&text, ROOT).ok();
        assert_eq!(translation, format.translate(&text.replace('\n', "\r\n"), ROOT).ok());
        let is_native = format == Format::Native;
        let split = translation.and_then(|ours| setting::split("", ours, is_native).ok());
        for setting in split.unwrap_or_default().settings {
            let (own, problems) = setting::parse(&setting, &personal);
            assert!(own.is_some() || !problems.is_empty() || setting.key == "hooks", "{setting:?}");
            let is_rule = setting.key.starts_with("permissions.");
            assert!(own.is_some() || is_native || !is_rule, "{setting:?}: {problems:?}");
        }
    }
}

/// A Codex rule for some words is about the commands that start with exactly those.
pub fn codex_rule(text: &str) {
    let words: Vec<_> = text.split(',').collect();
    let file = format!("prefix_rule(pattern = {}, decision = 'forbidden')", json!(words));
    let ours = Format::CodexRules.translate(&file, ROOT).expect("the file is valid");
    let rule = ours.settings["permissions"]["deny"][0].as_str().expect("there is a rule");
    let pattern = rule.strip_prefix("run_shell(").and_then(|rest| rest.strip_suffix(')'));
    let pattern: CommandPattern = pattern.and_then(|text| text.parse().ok()).expect("it is valid");
    assert!(pattern.matches(&words) && pattern.matches(&[&words[..], &["more"]].concat()));
    assert!(!pattern.matches(&words[..words.len() - 1]));
}

/// An import leaves a valid config with all that it had, and a second one adds nothing. The secret
/// that each `§` in a value stands for is neither written nor shown.
pub fn import(text: &str) {
    let (old, theirs) = text.split_once('\0').unwrap_or((SMALLEST_CONFIG, text));
    if keys::parse(old).0.is_none() || text.contains(SECRET) {
        return;
    }
    let run = |config: &str| {
        let translations = FOREIGN_FORMATS.map(|format| format.translate(theirs, "/base"));
        let translations = translations.into_iter().chain([opencode_agent("name", theirs)]);
        let mut draft = Draft::new(config).expect("the config is valid");
        let files =
            add_settings(&mut draft, OtherAgent::Claude, translations.map(source).collect());
        assert!(!format!("{files:?}").contains(SECRET), "{files:?}");
        draft.text()
    };
    let new = run(old);
    assert_eq!(keys::parse(&new).1.errors, [""; 0], "{new}");
    let fields = |text| Value::from(syntax::read(text, &mut Findings::default()));
    assert!(holds_all_of(&fields(&new), &fields(old)), "{new}");
    assert!(!new.contains(SECRET), "{new}");
    assert_eq!(run(&new), new);
}

fn source(mut translation: Result<Translation, String>) -> sources::Source {
    for value in translation.iter_mut().flat_map(|ours| ours.settings.values_mut()) {
        plant_secret(value);
    }
    sources::Source { path: "file".into(), translation, may_hold_guards: false }
}

fn plant_secret(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.replace('§', &format!("={SECRET}")),
        Value::Array(items) => items.iter_mut().for_each(plant_secret),
        Value::Object(fields) => fields.values_mut().for_each(plant_secret),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn holds_all_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Null) => true,
        (_, Value::Object(old)) => old.iter().all(|(key, old)| holds_all_of(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => new.starts_with(old),
        _ => new == old,
    }
}

#[test]
fn the_checks_hold_for_usual_input() {
    frontmatter("---\ndescription: Use for: releases\n---\nText\n");
    selection("inherited,grep,-glob");
    codex_rule("git,a *,it's");
    for text in [
        r#"{"permissions": {"deny": ["Read(/a)", "Bash(login §)"], "allow": ["Bash(git:*)"]}}"#,
        "[mcp_servers.a]\ncommand = 'tool'\nargs = ['--key§']\n",
    ] {
        settings(text);
        import(text);
    }
}
