//! `/mode` and `/permissions`, which show and set what the agent may do.

use cxagent_core::agent::{ListedRule, RuleSource};
use cxagent_core::session::{Error, Result};
use cxagent_permission::Policy;
use cxagent_protocol::{
    CommandOutput, ConfigureSession, Delegation, EditMode, OnAsk, SandboxMode, Settings, Work,
};
use serde_json::json;

use crate::features::sessions;
use crate::invocation::{Invocation, columns, report};

const EDIT_MODES: [EditMode; 4] =
    [EditMode::AlwaysAsk, EditMode::AcceptEdits, EditMode::Contained, EditMode::Auto];
const DELEGATIONS: [Delegation; 2] = [Delegation::FanOut, Delegation::Single];
const WORKS: [Work; 2] = [Work::Build, Work::Plan];

pub async fn mode(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, session, argument, .. } = &invocation;
    let mut edit_modes = vec![EditMode::AlwaysAsk, EditMode::AcceptEdits, EditMode::Contained];
    if daemon.core.config().config.classifier.is_some() {
        edit_modes.push(EditMode::Auto);
    }
    let edits_usage = format!("/mode edits {}", choices(&edit_modes));
    let agent_usage = format!("/mode agent {}", choices(&DELEGATIONS));
    let work_usage = format!("/mode work {}", choices(&WORKS));
    let usage = || Error::invalid(format!("use {edits_usage}, {agent_usage} or {work_usage}"));

    let argument = argument.to_lowercase();
    let words: Vec<&str> = argument.split_whitespace().collect();
    let mut settings = Settings::default();
    match words[..] {
        [] | ["edits" | "agent" | "work"] => {}
        // `auto` is read even where it is not offered, so that the refusal can name the fix.
        ["edits", name] => settings.edits = Some(parse_mode(name, &EDIT_MODES).ok_or_else(usage)?),
        ["agent", name] => {
            settings.delegation = Some(parse_mode(name, &DELEGATIONS).ok_or_else(usage)?)
        }
        ["work", name] | [name @ ("plan" | "build")] => {
            settings.work = Some(parse_mode(name, &WORKS).ok_or_else(usage)?)
        }
        _ => return Err(usage()),
    }
    if settings != Settings::default() {
        let session_id = invocation.session_id();
        let request = ConfigureSession { session_id, settings, ..Default::default() };
        sessions::configure(daemon.clone(), request).await?;
    }

    let current = sessions::describe(daemon, session).await?.settings;
    let edits = current.edits.unwrap_or_default();
    let delegation = current.delegation.unwrap_or_default();
    let work = current.work.unwrap_or_default();
    let mut text = columns([
        ["edits".into(), edits.to_string(), edits_usage],
        ["agent".into(), delegation.to_string(), agent_usage],
        ["work".into(), work.to_string(), work_usage],
    ]);
    if let Some(why) = invocation.agent().policy()?.why_not_contained() {
        text += &format!("\n\n{why}");
    }
    let data =
        json!({ "edits": edits, "delegation": delegation, "work": work, "editModes": edit_modes });
    report(text, &data)
}

fn choices(words: &[impl ToString]) -> String {
    words.iter().map(ToString::to_string).collect::<Vec<_>>().join("|")
}

fn parse_mode<T: ToString + Copy>(name: &str, modes: &[T]) -> Option<T> {
    modes.iter().copied().find(|mode| mode.to_string() == name)
}

pub async fn permissions(invocation: Invocation) -> Result<CommandOutput> {
    let agent = invocation.agent();
    let policy = agent.policy()?;
    let (trusted, rules) = agent.trust_and_rules()?;
    let trust =
        if policy.trusted { "trusted" } else { "not trusted; `cxagent trust` changes that" };
    let on_ask = match policy.on_ask {
        OnAsk::Wait => "wait for a person",
        OnAsk::Deny | OnAsk::Unknown => "are denied",
        OnAsk::Allow => "are allowed",
    };
    let settings = columns([
        ["Folder".into(), format!("{} is {trust}", policy.cwd.display())],
        ["Edits".into(), policy.why_not_contained().unwrap_or(policy.edits.to_string())],
        ["Asks".into(), on_ask.into()],
        ["Sandbox".into(), describe_sandbox(&policy)],
    ]);
    let row = |listed: &ListedRule| {
        let state = if listed.holds(trusted) { "" } else { " (off without trust)" };
        [listed.effect.to_string(), listed.rule.to_string(), describe_source(listed) + state]
    };
    let table = if rules.is_empty() {
        "There are no rules. `cxagent rules add` stores one.".into()
    } else {
        columns(rules.iter().map(row))
    };
    let to_json = |listed: &ListedRule| {
        let effect = listed.effect;
        let rule = listed.rule.to_string();
        let holds = listed.holds(trusted);
        json!({ "effect": effect, "rule": rule, "source": describe_source(listed), "holds": holds })
    };
    let data = json!({
        "trusted": trusted,
        "edits": policy.edits,
        "onAsk": policy.on_ask,
        "sandbox": {
            "mode": policy.sandbox_mode,
            "writable": policy.writable,
            "network": policy.network,
            "domains": policy.domains.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "enforced": policy.has_sandbox,
        },
        "rules": rules.iter().map(to_json).collect::<Vec<_>>(),
    });
    report(format!("{settings}\n\n{table}"), &data)
}

fn describe_sandbox(policy: &Policy) -> String {
    let mode = policy.sandbox_mode;
    if mode == SandboxMode::Off {
        return mode.to_string();
    }
    if !policy.has_sandbox {
        return format!("{mode}, but this kernel can't enforce it; see `cxagent doctor`");
    }
    let network = if policy.network { "with" } else { "no" };
    let mut text = format!("{mode}, {network} network");
    for domain in &policy.domains {
        text += &format!(", reaches {domain}");
    }
    for folder in &policy.writable {
        text += &format!(", writes {}", folder.display());
    }
    text
}

fn describe_source(listed: &ListedRule) -> String {
    match (listed.rule.folder(), &listed.source) {
        (_, RuleSource::File(file)) => file.clone(),
        (Some(folder), _) => folder.display().to_string(),
        (None, RuleSource::Session) => "session".into(),
        (None, _) => "config".into(),
    }
}
