//! The task that follows one session's log by cursor, and fires what is ready, one at a time.

use std::sync::Arc;

use cxagent_core::session::{Change, Inbox, Result, SessionHandle, Transaction};
use cxagent_os::sleep_until;
use cxagent_protocol::{Level, ScriptKind, code};
use jiff::{SignedDuration, Timestamp};

use super::event::read_events;
use super::firing::fire;
use super::handle::{AutomationHandle, emit_notice};
use super::rate::time_after;
use super::registry::ArmedEnvs;
use super::state::AutomationState;
use crate::daemon::Daemon;
use crate::features::scripts::require_switch;

const RETRY_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

/// Watches the sessions that had something armed when the last daemon ended.
pub fn recover(daemon: &Arc<Daemon>, mut envs: ArmedEnvs) -> Result<()> {
    let store = daemon.sessions.store();
    for session_id in store.with_automation_state()? {
        let mut envs = envs.remove(&session_id).unwrap_or_default();
        let mut handle = AutomationHandle::load(store, session_id.into())?;
        for automation in &mut handle.state.get_mut().armed {
            automation.on_restart(Timestamp::now());
            automation.env = envs.remove(&automation.name);
        }
        ensure_watched(daemon, handle);
    }
    Ok(())
}

/// Returns the handle of a session that is being watched. Otherwise it starts a watcher on `new`.
pub fn ensure_watched(daemon: &Arc<Daemon>, new: AutomationHandle) -> Arc<AutomationHandle> {
    daemon.automations.forwarder.call_once(|| {
        spawn(daemon, forward_changes(daemon.clone(), daemon.sessions.subscribe()));
    });
    daemon.automations.get_or_insert(new, |handle| spawn(daemon, watch(daemon.clone(), handle)))
}

/// A firing that a stop cuts short has committed nothing, so the next daemon runs it again.
fn spawn(daemon: &Daemon, work: impl Future<Output = ()> + Send + 'static) {
    daemon.background.spawn(daemon.stopping.clone().run_until_cancelled_owned(work));
}

async fn forward_changes(daemon: Arc<Daemon>, inbox: Arc<Inbox>) {
    loop {
        let (Change::Updated(session_id) | Change::Deleted(session_id)) = inbox.next().await;
        daemon.automations.wake(&session_id);
    }
}

/// Runs until nothing is armed in the session any more.
async fn watch(daemon: Arc<Daemon>, handle: Arc<AutomationHandle>) {
    loop {
        let next_at = match fire_all_ready(&daemon, &handle).await {
            Ok(next_at) => next_at,
            Err(error) if error.code == code::NOT_FOUND => {
                handle.state.lock().armed.clear();
                None
            }
            Err(error) => {
                let session_id = &handle.session_id;
                tracing::error!("the automations of the session {session_id} wait: {error}");
                // A failed commit wakes the watcher, so on a full disk it would retry at once.
                sleep_until(Some(retry_time())).await;
                continue;
            }
        };
        if daemon.automations.remove_if_unused(&handle) {
            return;
        }
        tokio::select! {
            () = handle.changed.notified() => {}
            () = sleep_until(next_at) => {}
        }
    }
}

/// Returns when to look again, or `None` if only a change can make something ready.
async fn fire_all_ready(
    daemon: &Arc<Daemon>,
    handle: &AutomationHandle,
) -> Result<Option<Timestamp>> {
    let session = daemon.sessions.load(&handle.session_id)?;
    let (head, is_paused, logged_names) = {
        let state = session.state();
        (state.head, state.automations_paused, state.automations.clone())
    };
    let matches_log =
        handle.state.lock().armed.iter().map(|automation| &automation.name).eq(&logged_names);
    if !matches_log {
        handle.commit(daemon.sessions.store(), &session, report_lost_state).await?;
    }
    catch_up(daemon, handle, &session, head).await?;
    if is_paused {
        return Ok(None);
    }
    if require_switch(&daemon.core, ScriptKind::Automation).is_err() {
        // Nothing announces an edit of the config, so it is polled.
        return Ok(handle.state.lock().next_at().map(|time| time.max(retry_time())));
    }
    // All that are ready now fire, even if the first one's message ends the idle time.
    let now = Timestamp::now();
    while !session.state().automations_paused {
        let Some((automation, pending)) = handle.state.lock().next_ready(now) else { break };
        fire(daemon, handle, &session, &automation, &pending).await?;
    }
    Ok(handle.state.lock().next_at())
}

/// Reports the automations that the log has as armed, but of which no state is left.
fn report_lost_state(state: &mut AutomationState, transaction: &mut Transaction) -> Result<()> {
    for name in transaction.automations.clone() {
        if !state.armed.iter().any(|automation| automation.name == name) {
            let text = "disarmed. Its stored data is damaged; arm it again.";
            emit_notice(transaction, Level::Error, &name, text)?;
        }
    }
    Ok(())
}

/// Feeds the state with the session's events up to `head`.
async fn catch_up(
    daemon: &Daemon,
    handle: &AutomationHandle,
    session: &SessionHandle,
    head: u64,
) -> Result<()> {
    loop {
        let cursor = {
            let state = handle.state.lock();
            if state.armed.is_empty() || state.cursor >= head {
                return Ok(());
            }
            state.cursor
        };
        let events = read_events(daemon, session, cursor, head).await?;
        let mut state = handle.state.lock();
        // Arming a first automation moves the cursor, and may have done so meanwhile.
        if state.cursor == cursor {
            for event in &events {
                state.observe(event);
            }
            state.cursor = events.last().map_or(head, |event| event.seq);
        }
    }
}

fn retry_time() -> Timestamp {
    time_after(Timestamp::now(), RETRY_INTERVAL)
}
