//! The slash command `/jobs`.

use cxagent_core::session::Result;
use cxagent_protocol::CommandOutput;
use serde_json::json;

use crate::invocation::{Invocation, columns, report};

pub async fn jobs(Invocation { session, .. }: Invocation) -> Result<CommandOutput> {
    let jobs = session.jobs().list();
    let rows = jobs.iter().map(|job| {
        let command = job.command.trim().lines().next().unwrap_or_default();
        [
            job.id.to_string(),
            format!("pid {}", job.pid),
            format!("{command:.80}"),
            job.output.display().to_string(),
        ]
    });
    let text = if jobs.is_empty() { "No job is running.".into() } else { columns(rows) };
    report(text, &json!({ "jobs": jobs }))
}
