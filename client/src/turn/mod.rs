//! Follows one turn to its end, for `run`, `wait` and `continue`, or one run of a workflow.

mod denials;
mod dialog;
mod view;
mod watchdog;
mod workflow;

use anyhow::Result;
use cxagent_protocol::client::{Error, Events};
use cxagent_protocol::{
    Answer, CommandOutput, Continue, Event, EventBody, Interruption, Outcome, ReadEvents,
    RunCommand, Session, TurnEnded, code,
};
use serde_json::json;
use serde_json::value::RawValue;

use crate::daemon::DaemonClient;
use crate::exit::Exit;
use crate::{output, render};
pub use denials::note_overrides;
pub use dialog::{Dialog, choices};
use view::View;
pub use view::{ViewFlags, with_session_id};
pub use watchdog::{Watchdog, parse_seconds};
pub use workflow::Workflow;

/// A turn that crashes the daemon every time must not be taken up for ever.
const MAX_CONTINUATIONS: u32 = 3;

pub struct Turn {
    /// As it was before the turn was followed: events up to its `head` are history.
    pub session: Session,
    pub id: String,
    /// A `seq` before the turn's first event.
    pub after: u64,
    /// Whether this client started it, and so cancels it on a signal or at the deadline.
    pub is_ours: bool,
    /// Subscribed to before the turn began, so that even the quickest is not taken for unwatched.
    pub events: Option<Events>,
}

/// How a turn ended. Nothing of that is printed until [`Ending::report`].
pub struct Ending {
    pub ended: TurnEnded,
    event: Event,
    json: Box<RawValue>,
    view: View,
}

impl Turn {
    /// Finds where a turn begins, searching the log from its end. The turn counts as another's.
    pub async fn find(link: &DaemonClient, session: &str, id: String) -> Result<Self> {
        let session = link.session(session).await?;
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
            let events = link.call(request.clone()).await?.events;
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
        link: &mut DaemonClient,
        flags: ViewFlags,
        mut dialog: Dialog,
        watchdog: &Watchdog,
    ) -> Result<Ending> {
        let mut view = View::new(&self.session, flags, dialog.is_attended());
        watchdog.guard(&self, &link.connection);
        let mut events = match self.events.take().filter(|early| early.position() <= self.after) {
            Some(early) => early,
            None => link.events(&self.session.id, self.after).await?,
        };
        let mut continuations = 0;
        loop {
            let (event, json) = match self.next(link, &mut events, &mut view, &mut dialog).await {
                Err(error) if matches!(error.downcast_ref(), Some(Error::Disconnected)) => {
                    events = link.events(&self.session.id, events.position()).await?;
                    watchdog.guard(&self, &link.connection);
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
                return Ok(Ending { ended: ended.clone(), event, json, view });
            }
            continuations += 1;
            self.take_up(link).await?;
            watchdog.guard(&self, &link.connection);
        }
    }

    /// Waits for an event of this turn or of the session as a whole, and serves the user meanwhile.
    async fn next(
        &self,
        link: &DaemonClient,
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
                answer = dialog.answer(), if is_live => send(link, &self.session, answer?).await?,
            }
        }
    }

    async fn take_up(&mut self, link: &mut DaemonClient) -> Result<()> {
        let session_id = self.session.id.clone();
        let turn_id = Some(self.id.clone());
        let request = Continue { session_id, turn_id, env: link.environment() };
        self.id = link.call_with_retry(request).await?.turn_id;
        Ok(())
    }
}

async fn send(link: &DaemonClient, session: &Session, mut answer: Answer) -> Result<(), Error> {
    answer.session_id = session.id.clone();
    match link.call(answer).await {
        // Another client was faster, and the log is about to say which.
        Err(error) if error.code() == Some(code::ALREADY_ANSWERED) => Ok(()),
        reply => reply.map(drop),
    }
}

/// Runs a slash command. A plugin's can ask outside any turn, so the user is served meanwhile.
pub async fn await_command(
    link: &mut DaemonClient,
    session: &Session,
    request: RunCommand,
    dialog: &mut Dialog,
    watchdog: &Watchdog,
) -> Result<CommandOutput> {
    let mut events = link.events(&session.id, session.head).await?;
    watchdog.guard_command(&session.id, &link.connection);
    let mut reply = std::pin::pin!(link.call(request));
    loop {
        tokio::select! {
            output = &mut reply => return Ok(output?),
            event = events.next() => match event? {
                Event { turn_id: Some(_), .. } => {}
                Event { body: EventBody::Ask(ask), .. } if !dialog.is_attended() => {
                    output::notes(render::ask_and_questions(&ask));
                    output::note(render::how_to_answer(&ask));
                }
                event => dialog.observe(&event.body),
            },
            answer = dialog.answer() => send(link, session, answer?).await?,
        }
    }
}

/// The events that are yet to come, unless this client is going to detach.
pub async fn watch(
    link: &mut DaemonClient,
    session: &Session,
    detach: bool,
) -> Result<Option<Events>> {
    Ok(if detach { None } else { Some(link.events(&session.id, session.head).await?) })
}

impl Ending {
    /// Prints the answer and the outcome.
    pub fn report(self, watchdog: &Watchdog) -> Result<Exit> {
        self.view.show_ending(&self.event, &self.json, &self.ended)?;
        let cut_short = watchdog.fired().filter(|_| self.ended.outcome != Outcome::Completed);
        if cut_short == Some(Exit::TimedOut) {
            output::note("Timed out. To give it longer, raise --timeout.");
        }
        Ok(cut_short.unwrap_or_else(|| Exit::of_turn(&self.ended)))
    }
}
