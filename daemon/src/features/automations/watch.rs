//! The task that follows one session's log by cursor, and fires what is ready, one at a time.

use std::sync::Arc;

use cxagent_core::session::{Result, SessionHandle, Transaction};
use cxagent_os::sleep_until;
use cxagent_protocol::{Level, ScriptKind, code};
use jiff::Timestamp;

use super::event::events;
use super::fire::fire;
use super::handle::{AutomationHandle, tell};
use super::rate::{back_off, later};
use super::state::AutomationState;
use crate::daemon::Daemon;
use crate::features::scripts::require_switch;

/// Ends when nothing is armed any more.
pub async fn watch(daemon: Arc<Daemon>, post: Arc<AutomationHandle>) {
    let automations = &daemon.automations;
    loop {
        let next_at = match round(&daemon, &post).await {
            Ok(next_at) => next_at,
            Err(error) if error.code == code::NOT_FOUND => {
                post.agenda.lock().armed.clear();
                None
            }
            Err(error) => {
                tracing::error!("the automations of the session {} wait: {error}", post.session_id);
                // A failed commit is news itself, so on a full disk the firing would repeat at once.
                sleep_until(Some(in_a_minute())).await;
                continue;
            }
        };
        if automations.retire(&post) {
            return;
        }
        tokio::select! {
            () = post.news.notified() => {}
            () = sleep_until(next_at) => {}
        }
    }
}

/// Gives the time of the next round, unless only news can bring one.
async fn round(daemon: &Arc<Daemon>, post: &AutomationHandle) -> Result<Option<Timestamp>> {
    let session = daemon.sessions.load(&post.session_id)?;
    let (head, is_paused, names) = {
        let state = session.state();
        (state.head, state.automations_paused, state.automations.clone())
    };
    if !post.agenda.lock().armed.iter().map(|arming| &arming.name).eq(&names) {
        post.commit(daemon, &session, report_lost).await?;
    }
    catch_up(daemon, post, &session, head).await?;
    if is_paused {
        return Ok(None);
    }
    if require_switch(&daemon.core, ScriptKind::Automation).is_err() {
        // Nothing announces an edit of the config.
        return Ok(post.agenda.lock().next_at().map(|time| time.max(in_a_minute())));
    }
    // All that are ready now get their turn, even if the first one's message ends the idle time.
    let now = Timestamp::now();
    let ready = || post.agenda.lock().ready(now).map(|(it, next)| (it.clone(), next.clone()));
    while let Some((arming, pending)) = ready().filter(|_| !session.state().automations_paused) {
        fire(daemon, post, &session, &arming, &pending).await?;
    }
    Ok(post.agenda.lock().next_at())
}

fn report_lost(agenda: &mut AutomationState, transaction: &mut Transaction) -> Result<()> {
    for name in transaction.automations.clone() {
        if agenda.armed.iter().all(|arming| arming.name != name) {
            tell(
                transaction,
                Level::Error,
                &name,
                "disarmed. Its stored data is damaged; arm it again.",
            )?;
        }
    }
    Ok(())
}

async fn catch_up(
    daemon: &Daemon,
    post: &AutomationHandle,
    session: &SessionHandle,
    head: u64,
) -> Result<()> {
    loop {
        let seen = Some(post.agenda.lock()).filter(|it| !it.armed.is_empty()).map(|it| it.seen);
        let Some(seen) = seen.filter(|seen| *seen < head) else { return Ok(()) };
        let page = events(daemon, session, seen, head).await?;
        let mut agenda = post.agenda.lock();
        // A first arming moves the cursor.
        if agenda.seen == seen {
            for event in page.iter() {
                agenda.observe(event);
            }
            agenda.seen = page.last().map_or(head, |event| event.seq);
        }
    }
}

fn in_a_minute() -> Timestamp {
    later(Timestamp::now(), back_off(1))
}
