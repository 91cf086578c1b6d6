//! `/project`.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{ApproveProject, CommandOutput, GetProject};

use super::methods::{approve, get};
use crate::invocation::{Invocation, report};

pub async fn command(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, session, argument, .. } = invocation;
    let cwd = session.cwd();
    let words: Vec<&str> = argument.split_whitespace().collect();
    match words[..] {
        [] | ["list"] => {
            let project = get(daemon, GetProject { cwd }).await?;
            let mut text = project.text.clone();
            if project.needs_approval {
                text += "\n\n`/project show` shows what waits for your approval.";
            }
            report(text, &project)
        }
        ["show" | "approve"] => {
            let project = get(daemon, GetProject { cwd }).await?;
            let mut text = project.diff.clone();
            if let Some(problem) = &project.problem {
                text += &format!("\n\n{problem}");
            } else if project.needs_approval {
                let digest = &project.digest;
                text += &format!("\n\nTo put exactly this in force: /project approve {digest:.12}");
            }
            report(text, &project)
        }
        ["approve", digest] => {
            let project = approve(daemon, ApproveProject { cwd, digest: digest.into() }).await?;
            report("The project's settings are in force from the next turn.", &project)
        }
        _ => Err(Error::invalid("use /project, /project show or /project approve DIGEST")),
    }
}
