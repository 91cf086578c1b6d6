//! Follows one turn to its end, for `run`, `wait` and `continue`, or one run of a workflow.

mod answer;
mod denials;
mod dialog;
mod merge;
mod view;
mod watchdog;
mod workflow;

use anyhow::Result;
use cxagent_protocol::client::{Connection, Error, Events};
use cxagent_protocol::{
    Cancel, CommandOutput, Continue, Event, EventBody, Interruption, Outcome, ReadEvents,
    RunCommand, Session, TurnEnded,
};
use futures_util::future::join;
use serde_json::json;
use serde_json::value::RawValue;

use crate::daemon::{DaemonClient, send_command};
use crate::exit::Exit;
use crate::{output, render};
pub use denials::note_overrides;
pub use dialog::{Dialog, choices};
pub use merge::follow_merge;
use view::View;
pub use view::{ViewFlags, with_session_id};
pub use watchdog::{Watchdog, parse_seconds};
pub use workflow::Workflow;

/// A turn that crashes the daemon every time must not be taken up for ever.
const MAX_CONTINUATIONS: u32 = 3;

pub struct Turn {
    /// The session as it was before the turn was followed. Events up to its `head` are history.
    pub session: Session,
    pub id: String,
    /// A `seq` before the turn's first event.
    pub after: u64,
    /// Whether this client started it, and so cancels it on a signal or at the deadline.
    pub is_ours: bool,
    /// A subscription from before the turn began, so that even the quickest turn counts as watched.
    pub events: Option<Events>,
}

/// How a turn ended. Nothing of that is printed until [`FinishedTurn::report`].
pub struct FinishedTurn {
    pub ended: TurnEnded,
    event: Event,
    json: Box<RawValue>,
    view: View,
}

impl Turn {
    /// Finds where a turn begins, searching the log from its end. The turn counts as another's.
    pub async fn find(client: &DaemonClient, session: &str, id: String) -> Result<Self> {
        let session = client.session(session).await?;
        let mut request = ReadEvents {
            session_id: session.id.clone(),
            before: Some(session.head + 1),
            skip_deltas: Some(true),
            after: None,
            limit: None,
        };
        let is_start = |event: &&Event| {
            matches!(event.body, EventBody::TurnStarted(_) | EventBody::TurnQueued(_))
                && event.turn_id.as_ref() == Some(&id)
        };
        loop {
            let events = client.call(request.clone()).await?.events;
            if let Some(start) = events.iter().rfind(is_start) {
                return Ok(Self {
                    session,
                    id,
                    after: start.seq - 1,
                    is_ours: false,
                    events: None,
                });
            }
            let Some(oldest) = events.first() else {
                return Err(Exit::Usage.because(format!("this session has no turn `{id}`")));
            };
            request.before = Some(oldest.seq);
        }
    }

    /// Prints what a script needs to come back to the turn.
    pub fn detach(self, flags: ViewFlags) -> Result<Exit> {
        if flags.json {
            output::json(&json!({"sessionId": self.session.id, "turnId": self.id}))?;
        } else {
            output::text(&self.session.id)?;
        }
        Ok(Exit::Success)
    }

    /// Shows the turn's progress and puts its asks to the user. It goes on across crashes.
    pub async fn follow(
        mut self,
        client: &mut DaemonClient,
        flags: ViewFlags,
        mut dialog: Dialog,
        watchdog: &Watchdog,
    ) -> Result<FinishedTurn> {
        let mut view = View::new(&self.session, flags, dialog.is_attended());
        self.guard(client, watchdog);
        let mut events = match self.events.take() {
            Some(early) if early.position() <= self.after => early,
            _ => client.events(&self.session.id, self.after).await?,
        };
        // Subscribing may have led to the next daemon.
        self.guard(client, watchdog);
        let mut continuations = 0;
        loop {
            let (event, json) = match self.next(client, &mut events, &mut view, &mut dialog).await {
                Err(error) if matches!(error.downcast_ref(), Some(Error::Disconnected)) => {
                    events = client.events(&self.session.id, events.position()).await?;
                    self.guard(client, watchdog);
                    continue;
                }
                received => received?,
            };
            let EventBody::TurnEnded(ended) = &event.body else {
                dialog.observe(&event.body);
                view.show(&event, &json)?;
                continue;
            };
            let has_just_crashed =
                ended.reason == Some(Interruption::Crashed) && event.seq > self.session.head;
            if !has_just_crashed || continuations == MAX_CONTINUATIONS || watchdog.fired().is_some()
            {
                return Ok(FinishedTurn { ended: ended.clone(), event, json, view });
            }
            continuations += 1;
            self.continue_after_crash(client).await?;
            self.guard(client, watchdog);
        }
    }

    fn guard(&self, client: &DaemonClient, watchdog: &Watchdog) {
        if self.is_ours {
            let cancel =
                Cancel { session_id: self.session.id.clone(), turn_id: Some(self.id.clone()) };
            watchdog.guard_turn(cancel, client.newest_connection());
        } else {
            let id = render::short_id(&self.session.id);
            watchdog.leave_running(format!("The turn goes on; see `cxagent wait {id}`."));
        }
    }

    /// Waits for an event of this turn or of the session as a whole, and serves the user meanwhile.
    async fn next(
        &self,
        client: &DaemonClient,
        events: &mut Events,
        view: &mut View,
        dialog: &mut Dialog,
    ) -> Result<(Event, Box<RawValue>)> {
        loop {
            // An ask in the history may have its answer further on.
            let is_live = events.position() >= self.session.head;
            let is_asking = dialog.has_asks();
            tokio::select! {
                biased;
                () = view.animate(), if !is_asking => {}
                received = events.next_with_json() => {
                    let (event, json) = received?;
                    if event.turn_id.as_ref().is_none_or(|turn_id| *turn_id == self.id) {
                        return Ok((event, json));
                    }
                }
                answer = dialog.answer(), if is_live => answer::send(client, &self.session, dialog, answer?).await?,
            }
        }
    }

    async fn continue_after_crash(&mut self, client: &mut DaemonClient) -> Result<()> {
        let session_id = self.session.id.clone();
        let turn_id = Some(self.id.clone());
        let request = Continue { session_id, turn_id, env: client.environment() };
        self.id = client.call_with_retry(request).await?.turn_id;
        Ok(())
    }
}

/// Runs a slash command. A plugin's can ask outside any turn, so the user is served meanwhile.
pub async fn await_command(
    client: &mut DaemonClient,
    session: &Session,
    request: RunCommand,
    dialog: &mut Dialog,
    watchdog: &Watchdog,
) -> Result<CommandOutput> {
    let mut events = client.events(&session.id, session.head).await?;
    let request = &request;
    let attempt = |connection: Connection| async move {
        let reply = send_command(&connection, request, watchdog.fired().is_some());
        // The guard comes second, so that its cancel is behind the command on the wire.
        let guard = async { watchdog.guard_command(&session.id, &connection) };
        join(reply, guard).await.0
    };
    let mut reply = std::pin::pin!(client.across_restarts(attempt));
    loop {
        tokio::select! {
            output = &mut reply => return Ok(output?),
            event = client.next_event(&mut events) => match event?.0 {
                Event { turn_id: Some(_), .. } => {}
                Event { body: EventBody::Ask(ask), .. } if !dialog.is_attended() => {
                    output::notes(render::ask_and_questions(&ask));
                    output::note(render::how_to_answer(&ask));
                }
                event => dialog.observe(&event.body),
            },
            answer = dialog.answer() => answer::send(client, session, dialog, answer?).await?,
        }
    }
}

/// The events that are yet to come, unless this client is going to detach.
pub async fn watch(
    client: &mut DaemonClient,
    session: &Session,
    detach: bool,
) -> Result<Option<Events>> {
    Ok(if detach { None } else { Some(client.events(&session.id, session.head).await?) })
}

impl FinishedTurn {
    /// Prints the answer and the outcome.
    pub fn report(self, watchdog: &Watchdog) -> Result<Exit> {
        self.view.show_end(&self.event, &self.json, &self.ended)?;
        let cut_short =
            if self.ended.outcome == Outcome::Completed { None } else { watchdog.fired() };
        if cut_short == Some(Exit::TimedOut) {
            output::note("Timed out. To give it longer, raise --timeout.");
        }
        Ok(cut_short.unwrap_or_else(|| Exit::of_turn(&self.ended)))
    }
}
