//! The commands about what the agent may do.

use cxagent_core::agent::{Listed, Source};
use cxagent_core::session::{Error, Result};
use cxagent_permission::Policy;
use cxagent_protocol::{
    CommandOutput, ConfigureSession, Delegation, EditMode, OnAsk, SandboxMode, Settings,
};
use serde_json::json;

use crate::features::sessions;
use crate::invocation::{Invocation, columns, report, say};

const DELEGATIONS: [Delegation; 2] = [Delegation::FanOut, Delegation::Single];
const NO_PLAN_MODE: &str = "There is no plan mode. Ask for a plan from the planner, a sub-agent \
    that changes nothing; /agents planner describes it.";

pub async fn mode(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, session, argument, .. } = &invocation;
    let mut edit_modes = vec![EditMode::AlwaysAsk, EditMode::AcceptEdits];
    edit_modes.extend(daemon.core.config().config.classifier.as_ref().map(|_| EditMode::Auto));
    let [edit_choices, agent_choices] = [choices(&edit_modes), choices(&DELEGATIONS)];
    let usage =
        || Error::invalid(format!("use /mode edits {edit_choices} or /mode agent {agent_choices}"));

    let argument = argument.to_lowercase();
    let mut change = Settings::default();
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["edits" | "agent"] => {}
        // `auto` is read even where it is not offered, so that the refusal can name the fix.
        ["edits", name] => change.edits = Some(word(name).ok_or_else(usage)?),
        ["agent", name] => change.delegation = Some(word(name).ok_or_else(usage)?),
        ["work", "plan"] | ["plan"] => return say(NO_PLAN_MODE),
        _ => return Err(usage()),
    }
    if change != Settings::default() {
        let session_id = invocation.session_id();
        sessions::configure(
            daemon.clone(),
            ConfigureSession { session_id, settings: change, ..Default::default() },
        )
        .await?;
    }

    let Settings { edits, delegation, .. } = sessions::describe(daemon, session).await?.settings;
    let edits = edits.unwrap_or_default();
    let delegation = delegation.unwrap_or_default();
    let text = columns([
        ["edits".into(), edits.to_string(), format!("/mode edits {edit_choices}")],
        ["agent".into(), delegation.to_string(), format!("/mode agent {agent_choices}")],
    ]);
    report(text, &json!({ "edits": edits, "delegation": delegation, "editModes": edit_modes }))
}

fn choices(words: &[impl ToString]) -> String {
    words.iter().map(ToString::to_string).collect::<Vec<_>>().join("|")
}

fn word<T: serde::de::DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.into()).ok()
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
        ["Edits".into(), policy.edits.to_string()],
        ["Asks".into(), on_ask.into()],
        ["Sandbox".into(), sandbox(&policy)],
    ]);
    let row = |listed: &Listed| {
        let state = if listed.holds(trusted) { "" } else { " (off without trust)" };
        [listed.effect.to_string(), listed.rule.to_string(), source(listed) + state]
    };
    let table = if rules.is_empty() {
        "There are no rules. `cxagent rules add` stores one.".into()
    } else {
        columns(rules.iter().map(row))
    };
    let describe = |listed: &Listed| {
        let effect = listed.effect;
        let rule = listed.rule.to_string();
        let holds = listed.holds(trusted);
        json!({ "effect": effect, "rule": rule, "source": source(listed), "holds": holds })
    };
    let data = json!({
        "trusted": trusted,
        "edits": policy.edits,
        "onAsk": policy.on_ask,
        "sandbox": {
            "mode": policy.sandbox_mode,
            "writable": policy.writable,
            "network": policy.network,
            "enforced": policy.has_sandbox,
        },
        "rules": rules.iter().map(describe).collect::<Vec<_>>(),
    });
    report(format!("{settings}\n\n{table}"), &data)
}

fn sandbox(policy: &Policy) -> String {
    let mode = policy.sandbox_mode;
    if mode == SandboxMode::Off {
        return mode.to_string();
    }
    if !policy.has_sandbox {
        return format!("{mode}, but this kernel can't enforce it; see `cxagent doctor`");
    }
    let network = if policy.network { "with" } else { "no" };
    let writable = policy.writable.iter().map(|folder| format!(", writes {}", folder.display()));
    format!("{mode}, {network} network{}", String::from_iter(writable))
}

fn source(listed: &Listed) -> String {
    match (listed.rule.folder(), listed.source) {
        (Some(folder), _) => folder.display().to_string(),
        (None, Source::Session) => "session".into(),
        (None, _) => "config".into(),
    }
}
