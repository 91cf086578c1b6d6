//! Tells clients what has changed in sessions.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::session::{Change, Error, Inbox, Result, Subscriber};
use cxagent_protocol::{
    ConfigChanged, DaemonEvent, EventPage, ReadEvents, Session, SessionChanged, SessionDeleted,
    SessionUpdated, SubscribeDaemon, SubscribeSession,
};
use futures_util::{Stream, stream};
use serde_json::value::{RawValue, to_raw_value};

use super::describe::describe_by_id;
use crate::daemon::Daemon;
use crate::peer::Peer;

/// A notification of a session's change includes this many characters of each queued prompt.
const MAX_QUEUED_CHARS: usize = 500;
/// A change of this size or more is followed by a pause, in which further ones merge.
const LARGE_CHANGE_BYTES: usize = 32 * 1024;
const PAUSE_PER_BYTE: Duration = Duration::from_nanos(500);
const MAX_PAUSE: Duration = Duration::from_millis(250);
const PAGE_ROWS: u32 = 100;

/// A page holds notifications as JSON.
type Page = Vec<Box<RawValue>>;

/// Returns one page of a session's events, as they are stored.
pub async fn events(daemon: Arc<Daemon>, request: ReadEvents) -> Result<EventPage<Box<RawValue>>> {
    daemon.sessions.events(&request).await
}

/// Streams a session's events after the client's cursor.
pub fn subscribe_session(
    daemon: Arc<Daemon>,
    request: SubscribeSession,
    peer: Arc<Peer>,
) -> Result<impl Stream<Item = Result<Page>>> {
    let session = daemon.sessions.open(&request.session_id)?;
    let after = request.after.unwrap_or(0);
    let head = session.state().head;
    if after > head {
        let message = format!(
            "this session has no event {after}, as its newest is {head}; \
             read it again from the start"
        );
        return Err(Error::invalid(message).with_data(serde_json::json!({ "head": head })));
    }
    Ok(stream::unfold(
        Subscriber::new(session, peer.client.clone(), after),
        |mut subscriber| async {
            let page = subscriber.next().await;
            Some((page, subscriber))
        },
    ))
}

/// Streams the changes to all sessions and to the config.
pub fn subscribe_daemon(
    daemon: Arc<Daemon>,
    _: SubscribeDaemon,
    _: Arc<Peer>,
) -> Result<impl Stream<Item = Result<Page>>> {
    Ok(stream::select(session_changes(daemon.clone()), config_changes(daemon)))
}

fn config_changes(daemon: Arc<Daemon>) -> impl Stream<Item = Result<Page>> {
    // An edit from before the subscription is no news, so it is applied first.
    daemon.core.config();
    let changes = daemon.core.config_changes.subscribe();
    stream::unfold((daemon, changes), |(daemon, mut changes)| async move {
        changes.changed().await.ok()?;
        let config = Box::new(daemon.core.config().report());
        let json = to_raw_value(&DaemonEvent::Config(ConfigChanged { config }));
        Some((json.map(|json| vec![json]).map_err(Error::internal), (daemon, changes)))
    })
}

fn session_changes(daemon: Arc<Daemon>) -> impl Stream<Item = Result<Page>> {
    let inbox = daemon.sessions.subscribe();
    stream::unfold((daemon, inbox, 0), |(daemon, inbox, last_size)| async move {
        if last_size >= LARGE_CHANGE_BYTES {
            tokio::time::sleep(MAX_PAUSE.min(PAUSE_PER_BYTE * last_size as u32)).await;
        }
        let change = next_change(&daemon, &inbox).await;
        let (page, size) = match to_raw_value(&change) {
            Ok(json) => {
                let size = json.get().len();
                (Ok(vec![json]), size)
            }
            Err(error) => (Err(Error::internal(error)), 0),
        };
        Some((page, (daemon, inbox, size)))
    })
}

/// The whole queue goes out with every change to a session, so its texts must be short.
fn shorten_queue(session: &mut Session) {
    for queued in &mut session.queue {
        if let Some((cut, _)) = queued.text.char_indices().nth(MAX_QUEUED_CHARS) {
            queued.text.replace_range(cut.., "…");
        }
    }
}

/// Waits for a session to change, and tells how it is now.
async fn next_change(daemon: &Daemon, inbox: &Inbox) -> DaemonEvent {
    loop {
        match inbox.next().await {
            Change::Deleted(id) => {
                let session_id = id.to_string();
                return DaemonEvent::Deleted(SessionDeleted { session_id });
            }
            // Closing a session is a part of deleting it, and no change of its own.
            Change::Updated(id) if daemon.sessions.is_being_deleted(&id) => {}
            Change::Updated(id) => {
                // After an error the session is gone, or the change was not stored.
                if let Ok(mut session) = describe_by_id(daemon, &id).await {
                    shorten_queue(&mut session);
                    return DaemonEvent::Changed(SessionChanged { session: session.into() });
                }
            }
        }
    }
}

/// Reports the sessions that a decision about a folder has made trusted or untrusted.
/// `new_trust` returns a folder's trust if that has changed.
pub async fn report_trust(
    daemon: &Daemon,
    new_trust: impl Fn(&Path) -> Option<bool>,
) -> Result<()> {
    let mut changed = Vec::new();
    for session in daemon.sessions.loaded() {
        // A session that can't be written to has no subscribers.
        if session.parent_id.is_none()
            && let Some(trusted) = new_trust(&session.cwd())
            && let Ok(mut transaction) = session.transaction()
            && transaction.settings.trust.is_none()
        {
            transaction.emit(SessionUpdated { trusted: Some(trusted), ..Default::default() })?;
            changed.push(session.clone());
        }
    }
    for session in changed {
        if let Err(error) = session.committed().await {
            tracing::warn!("can't report the trust of the session {}: {error}", session.id);
        }
    }

    // Nobody follows the log of a session that is not in memory, but `top` shows its row.
    let mut cursor = None;
    while daemon.sessions.feed().has_subscribers() {
        let rows = daemon.sessions.store().list(None, cursor, PAGE_ROWS)?;
        let Some(last) = rows.last() else { break };
        cursor = Some(last.cursor);
        for row in &rows {
            if daemon.sessions.in_memory(&row.id).is_some() {
                continue;
            }
            let session = daemon.sessions.describe_row(row).await;
            if session.settings.trust.is_none() && new_trust(&session.cwd).is_some() {
                daemon.sessions.feed().send(&Change::Updated(session.id.into()));
            }
        }
    }
    Ok(())
}
