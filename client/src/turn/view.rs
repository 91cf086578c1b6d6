//! Where the events of a followed turn go: the answer or the JSON to stdout, the rest to stderr.

use anyhow::Result;
use cxagent_protocol::{Ask, Event, EventBody, OnAsk, Outcome, Session, TurnEnded};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};

use super::denials::{self, SandboxRefusals};
use crate::output::{self, ClosedPipe, DIM, Line};
use crate::render::{self, Activity, Detail, Transcript, short_id};

#[derive(clap::Args, Clone, Copy)]
pub struct ViewFlags {
    /// Print the turn's events, one JSON object a line, in place of the answer and the progress
    #[arg(long)]
    pub json: bool,
    /// Show no progress: only warnings, asks, and why a turn did not complete
    #[arg(long, short)]
    pub quiet: bool,
    /// Whether the session ends with this command, so that nobody can go on with it.
    #[arg(skip)]
    pub is_ephemeral: bool,
}

pub struct View {
    session_id: String,
    trusted: bool,
    on_ask: Option<OnAsk>,
    flags: ViewFlags,
    /// Whether a dialog shows the asks, each when its time comes.
    is_attended: bool,
    /// The last `seq` from before the turn was followed, and the asks that were open then.
    head: u64,
    open_asks: Vec<String>,
    /// Whether stdout may hold only a value that satisfies the turn's schema.
    has_output_schema: bool,
    sandbox_refusals: SandboxRefusals,
    transcript: Transcript,
    activity: Activity,
    start: Instant,
    next_frame: Instant,
}

impl View {
    pub fn new(session: &Session, flags: ViewFlags, is_attended: bool) -> Self {
        Self {
            session_id: session.id.clone(),
            trusted: session.trusted,
            on_ask: session.settings.on_ask,
            flags,
            is_attended,
            head: session.head,
            open_asks: session.asks.iter().map(|ask| ask.ask_id.clone()).collect(),
            has_output_schema: false,
            sandbox_refusals: SandboxRefusals::default(),
            transcript: Transcript::new(session, Detail::Progress),
            activity: Activity::default(),
            start: Instant::now(),
            next_frame: Instant::now() + Activity::FRAME,
        }
    }

    pub fn show(&mut self, event: &Event, json: &RawValue) -> Result<()> {
        if self.flags.json && event.turn_id.is_some() {
            ignore_closed_pipe(output::json_line(&with_session_id(json, &self.session_id)))?;
        }
        if let EventBody::TurnStarted(started) = &event.body {
            self.has_output_schema = started.has_output_schema == Some(true);
        }
        self.sandbox_refusals.observe(&event.body);
        self.activity.observe(&event.body);
        let lines = self.transcript.render(event);
        let is_open = |ask: &Ask| event.seq > self.head || self.open_asks.contains(&ask.ask_id);
        match &event.body {
            EventBody::Ask(ask) if is_open(ask) && self.is_attended => {}
            EventBody::Ask(ask) if is_open(ask) => {
                output::notes(lines.into_iter().chain([render::how_to_answer(ask)]));
            }
            EventBody::Notice(_) => output::notes(lines),
            _ if self.shows_progress() => output::notes(lines),
            _ => {}
        }
        Ok(())
    }

    /// Draws the next frame of the status line when it is due.
    pub async fn animate(&mut self) {
        if !self.shows_progress() || !output::has_status_line() {
            return std::future::pending().await;
        }
        sleep_until(self.next_frame).await;
        self.next_frame = Instant::now() + Activity::FRAME;
        output::status(&self.activity.line(self.start.elapsed()));
    }

    pub fn show_end(mut self, event: &Event, json: &RawValue, ended: &TurnEnded) -> Result<()> {
        let printed = match &ended.output {
            _ if self.flags.json => output::json_line(&with_session_id(json, &self.session_id)),
            Some(value) => output::json(value),
            None if self.has_output_schema => {
                output::notes(Line::each(DIM, &ended.text));
                Ok(())
            }
            None => output::text(&ended.text),
        };
        let is_plain_success = ended.outcome == Outcome::Completed && ended.denials.is_empty();
        if self.shows_progress() || !is_plain_success {
            output::notes(self.transcript.render(event));
            if let Some(advice) = self.advice(event, ended) {
                output::note(Line::new(DIM, advice));
            }
        }
        ignore_closed_pipe(printed)
    }

    fn advice(&self, event: &Event, ended: &TurnEnded) -> Option<String> {
        let id = short_id(&self.session_id);
        match ended.outcome {
            outcome if self.flags.is_ephemeral && outcome != Outcome::Completed => None,
            // A turn that waited in the queue is not the one that `continue` takes by default.
            _ if render::is_worth_continuing(ended) => {
                let turn = event.turn_id.as_ref()?;
                Some(format!("Take it up with `cxagent continue {id} --turn {turn}`."))
            }
            Outcome::Capped | Outcome::Stuck => {
                Some(format!("Go on with `cxagent run --resume {id} PROMPT`."))
            }
            _ if ended.denials.is_empty() => None,
            _ if ended.denials.iter().all(|denial| denials::is_connection(denial)) => {
                Some(denials::DOMAIN_ADVICE.into())
            }
            _ if self.sandbox_refusals.count() >= ended.denials.len() => {
                Some(denials::SANDBOX_ADVICE.into())
            }
            _ => Some(denials::advice(self.trusted, self.on_ask).into()),
        }
    }

    fn shows_progress(&self) -> bool {
        !self.flags.json && !self.flags.quiet
    }
}

/// A turn keeps its deadline and its exit code also when nobody reads stdout any more.
pub(super) fn ignore_closed_pipe(printed: Result<()>) -> Result<()> {
    match printed {
        Err(error) if error.is::<ClosedPipe>() => Ok(()),
        other => other,
    }
}

/// Adds the field to an event as it was sent, so that fields of later versions are passed on.
pub fn with_session_id(event: &RawValue, session_id: &str) -> String {
    let fields = event.get().strip_suffix('}').unwrap_or(event.get());
    format!(r#"{fields},"sessionId":{}}}"#, serde_json::Value::from(session_id))
}
