//! The one changing line that says what a turn is doing right now.

use std::time::Duration;

use cxagent_protocol::{CallProgress, EventBody, ToolStarted};

use super::{check, excerpt};
use crate::output::{CYAN, DIM, Line};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const TAIL_BYTES: usize = 56;

#[derive(Default)]
pub struct Activity {
    label: Option<String>,
    /// The end of whatever streams: an answer, reasoning, or a command's output.
    tail: String,
    running: Vec<ToolStarted>,
}

impl Activity {
    /// How long one picture of the spinner lasts.
    pub const FRAME: Duration = Duration::from_millis(100);

    pub fn observe(&mut self, event: &EventBody) {
        match event {
            EventBody::AssistantDelta(delta) => self.stream("Writing", &delta.text),
            EventBody::ReasoningDelta(delta) => self.stream("Thinking", &delta.text),
            EventBody::ToolOutput(output) => self.stream("Running", &output.text),
            EventBody::CallProgress(call) => self.begin(Some(call_progress(call))),
            EventBody::TurnQueued(_) => self.begin(Some("Queued".into())),
            EventBody::Ask(_) => self.begin(Some("Waiting for an answer".into())),
            EventBody::StepWaiting(waiting) => {
                self.begin(Some(format!("Waiting for a slot, in place {}", waiting.position)));
            }
            EventBody::StepRetrying(retry) if retry.parked.is_some() => {
                self.begin(Some("Parked until the provider answers".into()));
            }
            EventBody::ToolStarted(call) => {
                self.running.push(call.clone());
                self.begin(None);
            }
            EventBody::ToolFinished(finished) => {
                self.running.retain(|call| call.call_id != finished.call_id);
                self.begin(None);
            }
            EventBody::CheckStarted(started) => self.observe(&check::started(started).into()),
            EventBody::CheckFinished(finished) => self.observe(&check::finished(finished).into()),
            _ => self.begin(None),
        }
    }

    pub fn line(&self, elapsed: Duration) -> Line {
        let label = match (&self.label, self.running.first()) {
            (Some(label), _) => label.clone(),
            (None, Some(call)) => excerpt(&call.summary, 60),
            (None, None) => "Waiting for the model".into(),
        };
        let tail = anstream::adapter::strip_str(&self.tail).to_string();
        let tail = tail.split_whitespace().collect::<Vec<_>>().join(" ");
        Line::new(CYAN, format!("{} {label}", spinner(elapsed)))
            .then(DIM, format!(" · {} s  {tail}", elapsed.as_secs()))
    }

    fn begin(&mut self, label: Option<String>) {
        self.label = label;
        self.tail.clear();
    }

    fn stream(&mut self, label: &str, text: &str) {
        if self.label.as_deref() != Some(label) {
            self.begin(Some(label.into()));
        }
        self.tail.push_str(text);
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(TAIL_BYTES));
        self.tail.drain(..excess);
    }
}

/// Such as `Writing src/main.rs · 4.2 kB`.
pub fn call_progress(call: &CallProgress) -> String {
    let size = call.bytes as f64 / 1e3;
    match &call.path {
        Some(path) => format!("Writing {} · {size:.1} kB", excerpt(path, 200)),
        None => format!("Writing a call of {} · {size:.1} kB", call.name),
    }
}

pub fn spinner(elapsed: Duration) -> char {
    SPINNER[(elapsed.as_millis() / Activity::FRAME.as_millis()) as usize % SPINNER.len()]
}
