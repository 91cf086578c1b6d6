//! A session's events as lines that are printed once and stay.

use std::collections::HashMap;
use std::path::PathBuf;

use cxagent_protocol::{
    AskClosed, AssistantMessage, ErrorKind, Event, EventBody, Interruption, Level, Limit, Merged,
    Notice, Outcome, Resolution, Session, ToolCall, ToolFinished, ToolStarted, TurnEnded,
    UserMessage,
};
use jiff::Timestamp;

use super::changes::{changed_files, redo, rewind};
use super::{Retries, check, count, duration, excerpt, format, labelled, merge_outcome, short_id};
use crate::output::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW};

const OUTPUT_ROWS: usize = 6;
const DIFF_ROWS: usize = 24;
const ROW_CHARACTERS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The work of a turn, without its prompt and final answer.
    Progress,
    /// The whole conversation, with long tool output cut.
    Conversation,
    Full,
}

pub struct Transcript {
    detail: Detail,
    cwd: PathBuf,
    turn_start: Option<Timestamp>,
    /// The result of the running turn, if that is a merge.
    merge: Option<Box<Merged>>,
    retries: Retries,
    /// The prompts that wait, by turn. One can end in the midst of another turn's lines.
    queued: HashMap<Option<String>, String>,
    /// What has streamed of the current reply, and how many of its bytes are printed.
    streamed: String,
    printed: usize,
    /// The reasoning that is not yet printed.
    reasoning: String,
    calls: HashMap<String, Call>,
    /// The call whose heading was the last thing printed, so that its result can follow directly.
    last_heading: Option<String>,
}

/// A call that has not finished.
struct Call {
    summary: String,
    is_command: bool,
}

impl Transcript {
    pub fn new(session: &Session, detail: Detail) -> Self {
        Self {
            detail,
            cwd: session.cwd.clone(),
            turn_start: None,
            merge: None,
            retries: Retries::default(),
            queued: HashMap::new(),
            streamed: String::new(),
            printed: 0,
            reasoning: String::new(),
            calls: HashMap::new(),
            last_heading: None,
        }
    }

    pub fn render(&mut self, event: &Event) -> Vec<Line> {
        if let EventBody::ReasoningDelta(delta) = &event.body {
            if self.detail == Detail::Full {
                self.reasoning.push_str(&delta.text);
            }
            return Vec::new();
        }
        let mut lines = self.take_reasoning();
        lines.extend(self.lines_of(event));
        lines
    }

    fn take_reasoning(&mut self) -> Vec<Line> {
        labelled(DIM, "Reasoning: ", std::mem::take(&mut self.reasoning).trim())
    }

    fn lines_of(&mut self, event: &Event) -> Vec<Line> {
        let retry = self.retries.observe(event);
        let lines = match &event.body {
            EventBody::TurnStarted(started) => {
                self.turn_start = Some(event.time);
                self.merge = None;
                self.queued.remove(&event.turn_id);
                match started.continues {
                    Some(_) => vec![dimmed("Continuing the unfinished turn")],
                    None => Vec::new(),
                }
            }
            EventBody::TurnQueued(_) if self.detail == Detail::Progress => {
                vec![dimmed("Queued behind another turn of this session")]
            }
            EventBody::TurnQueued(turn) => {
                self.queued.insert(event.turn_id.clone(), excerpt(&turn.text, ROW_CHARACTERS));
                Vec::new()
            }
            EventBody::UserMessage(message) if self.detail != Detail::Progress => prompt(message),
            EventBody::AssistantDelta(delta) if self.detail != Detail::Progress => {
                self.stream(&delta.text)
            }
            EventBody::AssistantMessage(message) => self.reply(message),
            EventBody::StepWaiting(waiting) if self.detail == Detail::Progress => {
                let holders: Vec<_> = waiting.holders.iter().map(|id| short_id(id)).collect();
                let place = waiting.position;
                let holders = holders.join(", ");
                vec![dimmed(format!(
                    "Waiting for a model slot, in place {place} (held by {holders})"
                ))]
            }
            EventBody::StepRetrying(_) => {
                self.take_streamed();
                retry.map(|text| labelled(YELLOW, "↻ ", &text)).unwrap_or_default()
            }
            EventBody::ToolStarted(started) => return self.start_call(started),
            EventBody::CheckStarted(started) => return self.start_call(&check::started(started)),
            EventBody::CheckFinished(finished) => self.result(&check::finished(finished)),
            EventBody::ToolFinished(finished) => self.result(finished),
            EventBody::PluginCalled(called) => {
                labelled(DIM, "· ", &format!("{}: {}", called.plugin, called.summary))
            }
            EventBody::Ask(ask) => super::ask_and_questions(ask),
            EventBody::AskClosed(closed) => vec![resolution(closed)],
            EventBody::ContextReset(reset) => vec![dimmed(format!("Context {}", reset.reason))],
            EventBody::SessionRewound(rewound) => {
                let mut lines = vec![dimmed(rewind(rewound, None))];
                lines.extend(rewound.remarks.iter().map(dimmed));
                lines
            }
            EventBody::SessionUpdated(change) if let Some(merged) = &change.merge => {
                self.merge = Some(merged.clone());
                if self.detail == Detail::Progress {
                    Vec::new()
                } else {
                    Line::each(DIM, &merged.text)
                }
            }
            EventBody::SessionRedone(redone) => vec![dimmed(redo(redone))],
            EventBody::WorkflowUpdated(updated) => super::workflow_run(&updated.run),
            EventBody::WorkflowProgress(progress) => super::workflow::progress(progress),
            EventBody::WorkflowAgent(agent) => super::workflow_agent(agent),
            EventBody::Notice(notice) => self::notice(notice),
            EventBody::TurnEnded(ended) => match self.queued.remove(&event.turn_id) {
                Some(text) => labelled(YELLOW, "Not sent: ", &text),
                None => self.turn_end(ended, event.time),
            },
            _ => Vec::new(),
        };
        if !lines.is_empty() {
            self.last_heading = None;
        }
        lines
    }

    /// The last line of a reply that is still streaming.
    pub fn finish(mut self) -> Vec<Line> {
        let (streamed, printed) = self.take_streamed();
        let mut lines = self.take_reasoning();
        lines.extend(Line::each(PLAIN, &streamed[printed..]));
        lines
    }

    fn stream(&mut self, text: &str) -> Vec<Line> {
        let known = self.streamed.len();
        self.streamed.push_str(text);
        let Some(line_end) = text.rfind('\n') else { return Vec::new() };
        let start = std::mem::replace(&mut self.printed, known + line_end + 1);
        Line::each(PLAIN, &self.streamed[start..self.printed])
    }

    fn take_streamed(&mut self) -> (String, usize) {
        (std::mem::take(&mut self.streamed), std::mem::take(&mut self.printed))
    }

    fn reply(&mut self, message: &AssistantMessage) -> Vec<Line> {
        // A call that is refused never starts, so it gets no summary from the daemon.
        for call in &message.tool_calls {
            self.calls.insert(call.call_id.clone(), Call::new(&call.name, &summarize(call)));
        }
        let is_answer = message.tool_calls.is_empty();
        if is_answer && self.detail == Detail::Progress {
            return Vec::new();
        }
        let (streamed, printed) = self.take_streamed();
        let rest = message.text.strip_prefix(&streamed[..printed]);
        let is_all_printed = streamed[..printed].trim() == message.text.trim();
        let rest = rest.unwrap_or(if is_all_printed { "" } else { &message.text });
        Line::each(PLAIN, rest.trim_end())
    }

    fn start_call(&mut self, started: &ToolStarted) -> Vec<Line> {
        let call = Call::new(&started.name, &started.summary);
        let heading = call.heading(false);
        self.calls.insert(started.call_id.clone(), call);
        self.last_heading = Some(started.call_id.clone());
        vec![heading]
    }

    fn result(&mut self, finished: &ToolFinished) -> Vec<Line> {
        let Some(call) = self.calls.remove(&finished.call_id) else { return Vec::new() };
        let is_full = self.detail == Detail::Full;
        let rows = match &finished.diff {
            Some(diff) if is_full => super::diff(diff).collect(),
            Some(diff) => shorten(super::diff(diff).collect(), DIFF_ROWS),
            None if is_full => Line::each(DIM, &finished.output),
            None if finished.is_error || call.is_command => preview(&finished.output),
            None => return Vec::new(),
        };
        let mut lines = Vec::new();
        if self.last_heading.as_ref() != Some(&finished.call_id) {
            lines.push(call.heading(finished.is_error));
        }
        let margin = Line::new(if finished.is_error { RED } else { DIM }, "  │ ");
        for row in rows {
            lines.push(margin.clone().join(row));
        }
        lines
    }

    fn turn_end(&mut self, ended: &TurnEnded, time: Timestamp) -> Vec<Line> {
        let mut lines = Vec::new();
        for denial in &ended.denials {
            lines.extend(labelled(YELLOW, "Denied, as nobody could be asked: ", denial));
        }
        if let Some(files) = changed_files(ended, &self.cwd) {
            lines.push(dimmed(files[..1].to_uppercase() + &files[1..]));
        }
        let style = match ended.outcome {
            Outcome::Completed => GREEN,
            Outcome::Failed | Outcome::Interrupted => RED,
            _ => YELLOW,
        };
        let mut line = match self.merge.take() {
            Some(merged) if ended.outcome == Outcome::Completed => {
                Line::new(if merged.is_merged() { GREEN } else { YELLOW }, merge_outcome(&merged))
            }
            _ => Line::new(style, outcome(ended)),
        };
        // A turn that was cancelled in the queue has no time of its own, and used nothing.
        if let Some(start) = self.turn_start
            && ended.usage.tokens() > 0
        {
            let took = duration(time.duration_since(start));
            let usage = format::usage(&ended.usage);
            line = line.then(DIM, format!(" · {took} · {usage}"));
        }
        lines.push(line);
        if let Some(error) = &ended.error {
            lines.extend(super::error(&error.message));
        }
        lines
    }
}

impl Call {
    fn new(tool: &str, summary: &str) -> Self {
        Self {
            summary: excerpt(summary, ROW_CHARACTERS),
            is_command: matches!(tool, "run_shell" | "job"),
        }
    }

    fn heading(&self, has_failed: bool) -> Line {
        let mark = if has_failed { Line::new(RED, "✗ ") } else { Line::new(CYAN, "● ") };
        mark.then(BOLD, &self.summary)
    }
}

pub fn outcome(ended: &TurnEnded) -> &'static str {
    let has_passed_check = ended.check.as_ref().is_some_and(|check| check.has_passed());
    match (ended.outcome, ended.reason) {
        (Outcome::Completed, _) if has_passed_check => "Completed, and the check passed",
        (Outcome::Completed, _) => "Completed",
        (Outcome::Cancelled, _) => "Cancelled",
        (Outcome::Interrupted, Some(Interruption::Stopped)) => {
            "Interrupted: the daemon was stopped"
        }
        (Outcome::Interrupted, Some(Interruption::Unknown)) => "Interrupted",
        (Outcome::Interrupted, _) => "Interrupted: the daemon crashed",
        (Outcome::Capped, _) => match ended.limit {
            Some(Limit::Steps) => "Capped: the turn ran out of steps",
            Some(Limit::Tokens) => "Capped: the turn ran out of tokens",
            Some(Limit::Seconds) => "Capped: the turn ran out of time",
            Some(Limit::Cost) => "Capped: the turn reached a cap on cost",
            Some(Limit::Output) => "Capped: the output limit cut the answer",
            Some(Limit::Until) => "Capped: the check still fails",
            Some(Limit::Unknown) | None => "Capped: the turn reached a limit",
        },
        (Outcome::Stuck, _) => "Stuck: the model kept repeating its calls",
        (Outcome::Failed, _) => "Failed",
        (Outcome::Unknown, _) => "Ended",
    }
}

/// Whether the turn was ended by something that may have passed, such as a crash or an outage.
pub fn is_worth_continuing(ended: &TurnEnded) -> bool {
    let kind = ended.error.as_ref().map(|error| error.kind);
    ended.outcome == Outcome::Interrupted
        || matches!(kind, Some(ErrorKind::Auth | ErrorKind::Quota | ErrorKind::Provider))
}

fn dimmed(text: impl Into<String>) -> Line {
    Line::new(DIM, text)
}

fn prompt(message: &UserMessage) -> Vec<Line> {
    let mut lines = vec![Line::default()];
    lines.extend(message.text.lines().map(|line| Line::new(CYAN, "> ").then(BOLD, line)));
    lines.extend(message.attachments.iter().map(|label| dimmed(format!("  Attached: {label}"))));
    lines
}

fn notice(notice: &Notice) -> Vec<Line> {
    match notice.level {
        Level::Info | Level::Unknown => Line::each(DIM, &notice.text),
        Level::Warning => super::warning(&notice.text),
        Level::Error => super::error(&notice.text),
    }
}

fn resolution(closed: &AskClosed) -> Line {
    let done = match closed.decision {
        Resolution::Allow => "Allowed",
        Resolution::Always => "Allowed always",
        Resolution::Deny => "Denied",
        Resolution::Answered => "Answered",
        Resolution::Withdrawn => "Withdrawn",
        Resolution::Unknown => "Closed",
    };
    let answers = closed.answers.as_ref().map(|answers| answers.concat().join(", "));
    let said = answers.or(closed.reason.clone()).map(|text| format!(": {text}"));
    dimmed(format!("  {done} by {}{}", closed.answerer(), said.unwrap_or_default()))
}

/// The tool's name and its main argument.
pub fn summarize(call: &ToolCall) -> String {
    let subject = ["command", "pattern", "path", "url"]
        .iter()
        .find_map(|name| call.arguments.get(*name)?.as_str());
    format!("{} {}", call.name, subject.unwrap_or_default())
}

/// The lines of a tool's output, without the colours and redrawn parts that commands print.
pub fn as_drawn(output: &str) -> Vec<String> {
    let lines = output.trim_start_matches(['\r', '\n']).trim_end().lines();
    let drawn_last = lines.map(|line| line.trim_end().rsplit('\r').next().unwrap_or_default());
    drawn_last.map(|line| anstream::adapter::strip_str(line).to_string()).collect()
}

fn preview(output: &str) -> Vec<Line> {
    let lines = as_drawn(output).into_iter().filter(|line| !line.trim().is_empty());
    let rows = lines.map(|line| dimmed(line).fit(ROW_CHARACTERS));
    shorten(rows.collect(), OUTPUT_ROWS)
}

/// Keeps the first rows and, since that is where commands sum up, more of the last.
fn shorten(mut rows: Vec<Line>, limit: usize) -> Vec<Line> {
    if rows.len() > limit + 1 {
        let head = limit / 3;
        let hidden = rows.len() - limit;
        rows.splice(head..head + hidden, [dimmed(format!("… {}", count(hidden, "more line")))]);
    }
    rows
}
