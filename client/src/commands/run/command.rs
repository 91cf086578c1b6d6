//! A prompt of `run` that is a slash command.

use anyhow::Result;
use cxagent_protocol::{CommandOutput, ListCommands, Prompt, RunCommand, Session};

use crate::daemon::DaemonClient;
use crate::exit::Exit;
use crate::output;
use crate::turn::{self, Dialog, ViewFlags, Watchdog};

/// A text that only looks like a command, such as a path, is a prompt. A command whose file is
/// skipped counts, so that running it gives the reason.
pub async fn exists(client: &mut DaemonClient, session: &Session, name: &str) -> Result<bool> {
    let listed =
        client.call_with_retry(ListCommands { session_id: Some(session.id.clone()) }).await?;
    // A command in a subfolder, such as `git:commit`, also goes by the last part of its name.
    let is_name = |full: &str| full == name || full.rsplit(':').next() == Some(name);
    Ok(listed.commands.iter().any(|command| is_name(&command.name))
        || listed.skipped.iter().any(|file| file.path.file_stem() == Some(name.as_ref())))
}

pub async fn run(
    client: &mut DaemonClient,
    session: &Session,
    prompt: Prompt,
    dialog: &mut Dialog,
    watchdog: &Watchdog,
) -> Result<CommandOutput> {
    let request = RunCommand {
        session_id: prompt.session_id,
        line: prompt.text,
        env: prompt.env,
        overrides: prompt.overrides,
        attachments: prompt.attachments,
        delivery: prompt.delivery,
        output_schema: prompt.output_schema,
        budget: prompt.budget,
        until: prompt.until,
        key: prompt.key,
    };
    turn::await_command(client, session, request, dialog, watchdog).await
}

/// Prints the output of a command that started no turn.
pub fn report(
    command: &CommandOutput,
    flags: ViewFlags,
    needs_answer: bool,
    watchdog: &Watchdog,
) -> Result<Exit> {
    if let Some(exit) = watchdog.fired() {
        output::note(command.text.as_str());
        return Ok(exit);
    }
    if needs_answer {
        return Err(Exit::Usage.because(
            "the command started no turn, so there is no answer for --output-schema; leave it out",
        ));
    }
    if flags.json {
        output::json(command)?;
    } else {
        output::text(&command.text)?;
    }
    Ok(Exit::Success)
}
