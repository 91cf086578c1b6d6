//! The slash command `/init`.

use cxagent_core::session::Result;
use cxagent_protocol::CommandOutput;

use super::files;
use crate::features::sessions;
use crate::invocation::Invocation;

/// `CLAUDE.md` belongs to another agent, so a project that has only that gets a file of our own.
pub async fn init(invocation: Invocation) -> Result<CommandOutput> {
    let cwd = invocation.session.cwd();
    let path = match files::nearest(&invocation.agent())? {
        Some(path) if !path.ends_with("CLAUDE.md") => path,
        _ => cwd.join(files::OWN_NAME),
    };
    let path = path.strip_prefix(cwd).unwrap_or(&path).display();
    let text = format!(include_str!("prompts/init.md"), path = path);
    let turn_id = Some(sessions::start_command_turn(&invocation, text).await?);
    Ok(CommandOutput { text: format!("Writing {path}."), turn_id, data: None })
}
