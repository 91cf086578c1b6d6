//! Follows a merge, which takes one turn for each try and for each repair by the agent.

use anyhow::Result;
use cxagent_protocol::{Cancel, Event, EventBody, Merge, Merged, Session};
use serde_json::value::RawValue;

use super::view::{View, ViewFlags};
use super::{Dialog, Watchdog, answer};
use crate::daemon::DaemonClient;

/// Shows the hooks, the check and the agent's work, and puts the agent's asks to the user.
pub async fn follow_merge(
    client: &mut DaemonClient,
    session: &Session,
    request: Merge,
    quiet: bool,
    watchdog: &Watchdog,
) -> Result<Merged> {
    let mut dialog = Dialog::open(false);
    let mut view = View::new(
        session,
        ViewFlags { json: false, quiet, is_ephemeral: false },
        dialog.is_attended(),
    );
    let mut events = client.events(&session.id, session.head).await?;
    let client = &*client;
    let show = |view: &mut View, event: &Event, json: &RawValue| {
        if let EventBody::TurnStarted(_) = event.body {
            let cancel = Cancel { session_id: session.id.clone(), turn_id: event.turn_id.clone() };
            watchdog.guard_turn(cancel, client.newest_connection());
        }
        match event.body {
            EventBody::TurnEnded(_) => Ok(()),
            _ => view.show(event, json),
        }
    };
    watchdog.expect_turn();
    let mut reply = std::pin::pin!(client.call(request));
    let merged = loop {
        let is_asking = dialog.has_asks();
        tokio::select! {
            merged = &mut reply => break merged?,
            () = view.animate(), if !is_asking => {}
            received = client.next_event(&mut events) => {
                let (event, json) = received?;
                dialog.observe(&event.body);
                show(&mut view, &event, &json)?;
            }
            answer = dialog.answer() => answer::send(client, session, &mut dialog, answer?).await?,
        }
    };
    // The reply can overtake the last events, such as the output of a check that failed.
    let head = client.session(&session.id).await?.head;
    while events.position() < head {
        let (event, json) = client.next_event(&mut events).await?;
        show(&mut view, &event, &json)?;
    }
    Ok(merged)
}
