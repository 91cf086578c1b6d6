//! The slash command `/init`.

use cxagent_core::session::Result;
use cxagent_protocol::CommandOutput;

use super::files;
use super::loader::Loader;
use crate::features::sessions;
use crate::invocation::Invocation;

/// The file that is in force is improved, whatever its name, since a new one could hide it.
pub async fn init(invocation: Invocation) -> Result<CommandOutput> {
    let cwd = invocation.session.cwd();
    let agent = invocation.agent();
    let path = files::nearest(&mut Loader::new(&agent, None)?).unwrap_or(cwd.join(files::OWN_NAME));
    let path = path.strip_prefix(cwd).unwrap_or(&path).display();
    let text = format!(include_str!("prompts/init.md"), path = path);
    let turn_id = Some(sessions::start_command_turn(&invocation, text).await?);
    Ok(CommandOutput { text: format!("Writing {path}."), turn_id, data: None })
}
