//! `/init`, which has the model describe the session's folder.

use cxagent_protocol::{CommandOutput, build};

use super::Invocation;
use crate::agent::instructions;
use crate::service::Result;

/// `CLAUDE.md` belongs to another agent, so a project that has only that gets a file of our own.
pub async fn init(invocation: Invocation) -> Result<CommandOutput> {
    let cwd = &invocation.session.cwd;
    let governing =
        instructions::governing(&invocation.scope())?.filter(|path| !path.ends_with("CLAUDE.md"));
    let path = governing.unwrap_or_else(|| cwd.join(instructions::OWN_NAME));
    let path = path.strip_prefix(cwd).unwrap_or(&path).display();
    let text = format!(include_str!("init.md"), path = path);
    let turn_id = Some(invocation.start_turn(text).await?);
    Ok(build!(CommandOutput { text: format!("Writing {path}."), turn_id }))
}
