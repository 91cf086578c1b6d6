//! The task that follows one session's log by cursor, and fires what is ready, one at a time.

use std::sync::Arc;

use cxagent_protocol::{Level, ScriptKind, code};
use jiff::Timestamp;

use super::agenda::Agenda;
use super::alarm::sleep_until;
use super::event::events;
use super::fire::fire;
use super::post::{Post, tell};
use super::rate::{back_off, later};
use crate::script::{Scripts, require_switch};
use crate::service::{Result, Service};
use crate::session::{Edit, Handle};

/// Ends when nothing is armed any more.
pub async fn watch(service: Arc<Service>, post: Arc<Post>) {
    let automations = &Scripts::of(&service).automations;
    loop {
        let next_at = match round(&service, &post).await {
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
async fn round(service: &Arc<Service>, post: &Post) -> Result<Option<Timestamp>> {
    let session = service.sessions.load(&post.session_id)?;
    let (head, is_paused, names) = {
        let state = session.state();
        (state.head, state.automations_paused, state.automations.clone())
    };
    if !post.agenda.lock().armed.iter().map(|arming| &arming.name).eq(&names) {
        post.commit(service, &session, report_lost).await?;
    }
    catch_up(service, post, &session, head).await?;
    if is_paused {
        return Ok(None);
    }
    if require_switch(&service.host, ScriptKind::Automation).is_err() {
        // Nothing announces an edit of the config.
        return Ok(post.agenda.lock().next_at().map(|time| time.max(in_a_minute())));
    }
    // All that are ready now get their turn, even if the first one's message ends the idle time.
    let now = Timestamp::now();
    let ready = || post.agenda.lock().ready(now).map(|(it, next)| (it.clone(), next.clone()));
    while let Some((arming, pending)) = ready().filter(|_| !session.state().automations_paused) {
        fire(service, post, &session, &arming, &pending).await?;
    }
    Ok(post.agenda.lock().next_at())
}

fn report_lost(agenda: &mut Agenda, edit: &mut Edit) -> Result<()> {
    for name in edit.automations.clone() {
        if agenda.armed.iter().all(|arming| arming.name != name) {
            tell(edit, Level::Error, &name, "disarmed. Its stored data is damaged; arm it again.")?;
        }
    }
    Ok(())
}

async fn catch_up(service: &Service, post: &Post, session: &Handle, head: u64) -> Result<()> {
    loop {
        let seen = Some(post.agenda.lock()).filter(|it| !it.armed.is_empty()).map(|it| it.seen);
        let Some(seen) = seen.filter(|seen| *seen < head) else { return Ok(()) };
        let page = events(service, session, seen, head).await?;
        let mut agenda = post.agenda.lock();
        // A first arming moves the cursor.
        if agenda.seen == seen {
            page.iter().for_each(|event| agenda.observe(event));
            agenda.seen = page.last().map_or(head, |event| event.seq);
        }
    }
}

fn in_a_minute() -> Timestamp {
    later(Timestamp::now(), back_off(1))
}
