//! The slash command `/review`, which has the review agent check what the session has changed.

use cxagent_core::session::{Error, PrivateEntry, Result, SessionHandle};
use cxagent_protocol::{Changes, CommandOutput, GetChanges, Level, Outcome, TurnEnded, code};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::features::subagents::{Assignment, Child};
use crate::features::undo;
use crate::invocation::{Invocation, report, say};
use crate::tool_names::AGENT;

/// The diffs take at most this much, which is about 25,000 tokens.
const MAX_DIFF_BYTES: u64 = 100_000;
const MAX_NAMED_FILES: usize = 200;

pub async fn command(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, session, argument: focus, .. } = &invocation;
    let agent = invocation.agent();
    if session.state().turns.running.is_some() {
        let message = "the changes can't be reviewed during a turn; wait for it, or cancel it";
        return Err(Error::new(code::TURN_RUNNING, message));
    }
    if !agent.selects(AGENT) {
        return Err(Error::invalid("no sub-agent can start, since the tool agent is withheld"));
    }
    let request = GetChanges { session_id: invocation.session_id(), ..GetChanges::default() };
    let changes = undo::changes(daemon.clone(), request).await?;
    if changes.files.is_empty() {
        return say("This session has changed no file, so there is nothing to review.");
    }
    // A token has about four bytes, so this leaves three quarters of the window for reading.
    let room = session.state().context.window.unwrap_or(u64::MAX).min(MAX_DIFF_BYTES);
    let assignment = Assignment {
        agent_type: "review".into(),
        title: "Review the session's changes".into(),
        prompt: task(&changes, focus, room as usize),
        is_read_only: true,
        ..Assignment::default()
    };
    let child = Child::create(daemon.clone(), agent, assignment)?;
    let child_id = child.id().to_owned();
    let _hold = session.pause().hold_session(&child.id().into());
    let notice = format!("The review has begun; `cxagent attach {child_id:.8}` shows its work.");
    session.transaction()?.notice(Level::Info, notice)?;

    let ended = daemon.background.track_future(run(child, &invocation)).await?;
    let text = conclude(session, &ended)?;
    session.committed().await?;
    report(text, &json!({"childId": child_id, "outcome": ended.outcome}))
}

fn task(changes: &Changes, focus: &str, room: usize) -> String {
    let mut files = Vec::new();
    let mut diffs = String::new();
    for file in changes.files.iter().take(MAX_NAMED_FILES) {
        let is_text = !file.diff.is_empty() && !file.diff.contains("\nGIT binary patch\n");
        let is_shown = is_text && diffs.len() + file.diff.len() <= room;
        if is_shown {
            diffs += &file.diff;
        }
        let path = file.path.strip_prefix(&changes.root).unwrap_or(&file.path).display();
        let remark = if is_shown { "" } else { " (its diff is left out)" };
        files.push(format!("{} {path}{remark}", file.status));
    }
    if changes.files.len() > MAX_NAMED_FILES || changes.next_offset.is_some() {
        files.push("More files have changed. Say that you have not seen those.".into());
    }
    format!(
        include_str!("prompts/task.md"),
        root = changes.root.display(),
        focus = if focus.is_empty() { String::new() } else { format!("The user adds: {focus}\n") },
        files = PrivateEntry::untrusted(&files.join("\n")),
        diffs = PrivateEntry::untrusted(&diffs),
    )
}

/// A cancelled review is waited for too, so that its log is closed when the command answers.
async fn run(child: Child, invocation: &Invocation) -> Result<TurnEnded> {
    let cancel = CancellationToken::new();
    let mut work = std::pin::pin!(child.run("review", &cancel));
    tokio::select! {
        report = &mut work => return Ok(report?.ended),
        () = invocation.cancelled() => cancel.cancel(),
    }
    Ok(work.await?.ended)
}

/// Tells the model of the findings, so that "fix these" works, and gives the text for the user.
fn conclude(session: &SessionHandle, ended: &TurnEnded) -> Result<String> {
    let mut text = match (ended.outcome, &ended.error) {
        (Outcome::Completed, _) => ended.text.clone(),
        (Outcome::Capped, _) => format!("The review stopped at its limit.\n\n{}", ended.text),
        (Outcome::Cancelled, _) => return Ok("Cancelled.".into()),
        (_, Some(error)) => {
            return Err(Error::config(format!("the review failed: {}", error.message)));
        }
        (outcome, None) => return Err(Error::config(format!("the review ended as {outcome}"))),
    };
    let mut transaction = session.transaction()?;
    if transaction.turns.running.is_some() {
        text += "\n\nA turn has begun meanwhile, so the model was not given this report.";
    } else {
        let report = PrivateEntry::untrusted(&text);
        let note = format!(include_str!("prompts/findings.md"), report = report);
        transaction.append_private(PrivateEntry::note(&note))?;
    }
    Ok(text)
}
