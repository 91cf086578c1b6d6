//! `/status` and `/cost`.

use cxagent_core::session::Result;
use cxagent_protocol::{CommandOutput, ContextUse, Usage, Work};
use serde_json::json;

use super::describe::describe;
use crate::invocation::{Invocation, columns, report};

pub async fn status(invocation: Invocation) -> Result<CommandOutput> {
    let session = describe(&invocation.daemon, &invocation.session).await?;
    let settings = &session.settings;
    let trust = if session.trusted { "trusted" } else { "not trusted" };
    let plan = if settings.work == Some(Work::Plan) { ", in plan mode" } else { "" };
    let facts = [
        ("Session", Some(format!("{} ({})", session.id, session.status))),
        ("Name", session.name.clone()),
        ("Folder", Some(format!("{} ({trust})", session.cwd.display()))),
        ("Branch", session.worktree.as_ref().map(|worktree| worktree.branch.clone())),
        ("Model", settings.provider.clone()),
        ("Effort", settings.effort.map(|effort| effort.to_string())),
        ("Edit mode", Some(format!("{}{plan}", settings.edits.unwrap_or_default()))),
        ("Check", session.until.clone()),
        ("Context", Some(context(session.context))),
        ("Spent", Some(spend(&session.usage))),
        ("Config", Some(invocation.daemon.core.config().report().path.display().to_string())),
        ("Version", Some(env!("CARGO_PKG_VERSION").into())),
    ];
    let rows = facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    report(columns(rows), &json!({ "session": session }))
}

pub async fn cost(invocation: Invocation) -> Result<CommandOutput> {
    let session = describe(&invocation.daemon, &invocation.session).await?;
    let mut rows = vec![["This session".to_owned(), spend(&session.usage)]];
    if session.usage_by_provider.len() > 1 {
        for (provider, usage) in &session.usage_by_provider {
            rows.push([format!("  {provider}"), spend(usage)]);
        }
    }
    let data = json!({ "usage": session.usage, "usageByProvider": session.usage_by_provider });
    report(columns(rows), &data)
}

fn context(ContextUse { used, window }: ContextUse) -> String {
    match window {
        Some(window) => format!("{used} of {window} tokens"),
        None => format!("{used} tokens"),
    }
}

fn spend(usage: &Usage) -> String {
    let Usage { input_tokens, cached_tokens, output_tokens, cost, currency } = usage;
    let tokens = format!("{input_tokens} tokens in ({cached_tokens} cached), {output_tokens} out");
    match cost {
        Some(cost) => format!("{cost:.4} {currency} for {tokens}"),
        None if usage.tokens() == 0 => "nothing yet".into(),
        None => format!("{tokens}; the model's prices are not known"),
    }
}
