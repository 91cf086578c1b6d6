//! `!command`: a shell command that the user types, whose output joins the conversation.
//!
//! It passes no gate and no sandbox. Only `session/command` leads here, and the daemon doesn't
//! serve that method to an agent's own commands.

use std::sync::Arc;

use cxagent_core::agent::ToolRunner;
use cxagent_core::session::{
    Error, PendingMessage, PrivateEntry, Result, SessionHandle, new_short_id,
};
use cxagent_core::tool::Spool;
use cxagent_os::{Console, Input, Launch, Supervised};
use cxagent_protocol::{CommandOutput, Level};
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::follower::describe;
use super::launch::{NON_INTERACTIVE_ENV, shell};
use super::transcript::Transcript;
use crate::invocation::{Invocation, report};
use crate::order::hold_changes;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Ran {
    /// The command as it was typed, but without a provider's key.
    #[serde(skip)]
    line: String,
    #[serde(skip)]
    output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
}

/// A prompt that follows waits for the command, so that the model has the output first.
pub async fn run(invocation: Invocation) -> Result<CommandOutput> {
    if invocation.argument.is_empty() {
        return Err(Error::invalid("give a command after the !, such as !git status"));
    }
    let work = async {
        let ran = execute(&invocation).await;
        let ran = ran.map_err(|error| Error::invalid(format!("{error:#}")))?;
        add_to_conversation(&invocation.session, &ran).await?;
        report(&ran.output, &ran)
    };
    hold_changes(invocation.daemon.background.track_future(work)).await
}

async fn execute(invocation: &Invocation) -> anyhow::Result<Ran> {
    let Invocation { daemon, session, argument, .. } = invocation;
    let cancel = daemon.plugins.custom_command_token(&session.id);
    let agent = invocation.agent();
    let workspace = ToolRunner::new(agent.clone(), Arc::default(), cancel.clone()).workspace;
    let mut env = agent.env.clone();
    for (name, value) in NON_INTERACTIVE_ENV {
        env = env.with(name, value);
    }
    let argv = [shell(&env), vec!["-c".into(), "--".into(), argument.clone()]].concat();
    let (console, pipe, ends) = Console::open(Input::None)?;
    let tree = Supervised::spawn(Launch {
        cwd: Some(workspace.cwd.clone()),
        stdout: Some(ends.output.try_clone()?),
        stderr: Some(ends.output),
        ..Launch::new(argv, env)
    })
    .await?;

    let spool = Spool::new(&workspace, &new_short_id());
    let mut transcript = Transcript::new(pipe, console, spool, workspace.keys.clone());
    let exit_or_stop = async {
        tokio::select! {
            exit = tree.exited() => return Some(exit.status),
            () = cancel.cancelled() => {}
            () = daemon.stopping.cancelled() => {}
        }
        tree.stop();
        tree.ended().await;
        None
    };
    let status = transcript.collect_until(exit_or_stop).await;
    let footer = match status {
        Some(status) if status.success() && transcript.is_empty() => "[no output]".into(),
        Some(status) if status.success() => String::new(),
        Some(status) => format!("[{}]", describe(status)),
        None => "[stopped]".into(),
    };
    let spool = transcript.spool();
    let output = spawn_blocking(move || spool.lock().excerpt(&footer)).await?;
    // What the command left behind, such as a browser, lives on as it would after a shell.
    tokio::spawn(async move { transcript.collect_until(tree.ended()).await });

    let mut line = format!("!{argument}");
    workspace.keys.hide(&mut line);
    Ok(Ran { line, output, exit_code: status.and_then(|status| status.code()) })
}

/// Clients get a notice. The model gets a note, or during a turn a message after the current step.
async fn add_to_conversation(session: &SessionHandle, ran: &Ran) -> Result<()> {
    let shown = format!("{}\n{}", ran.line, ran.output.trim_end());
    let opening = include_str!("prompts/typed.md");
    let note = PrivateEntry::framed(&format!("{opening}{}", PrivateEntry::untrusted(&shown)));
    session.transaction()?.notice(Level::Info, shown)?;
    loop {
        let ending_turn = {
            let mut transaction = session.transaction()?;
            let Some(turn) = &transaction.turns.running else {
                transaction.append_private(PrivateEntry::Note(note))?;
                break;
            };
            let turn_id = turn.request.turn_id.clone();
            if transaction.can_steer() {
                transaction.steer(PendingMessage {
                    text: ran.line.clone(),
                    origin: "command".into(),
                    appendix: format!("\n\n{note}"),
                    ..PendingMessage::default()
                })?;
                break;
            }
            turn_id
        };
        session.ended(&ending_turn).await?;
    }
    session.committed().await
}
