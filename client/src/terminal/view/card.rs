//! One tool call: live while it runs, and settled with its result.

use cxagent_protocol::{
    Approver, AskClosed, Event, EventBody, Outcome, Question, Todo, ToolCall, ToolFinished,
    ToolStarted,
};
use jiff::Timestamp;

use super::child_work::ChildWork;
use super::diff;
use super::markdown;
use super::panel;
use super::rows::{INDENT, add_facts, indented, marked, muted, omission, paragraph, tail, wrapped};
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{self, count, duration, excerpt, short_id, spinner};
use crate::terminal::theme::theme;

/// How much of a running command's output is kept.
const LIVE_BYTES: usize = 8 * 1024;
/// A change to a file is the work itself, so it gets this many times the rows of other output.
const DIFF_FACTOR: usize = 4;
const NEW_FILE_ROWS: usize = 6;
/// Of a sub-agent's edits, this many show the start of their diffs, and twice as many a heading.
const CHILD_DIFFS: usize = 4;
const HEADING_ROWS: usize = 3;
const BAR: &str = "  │ ";

pub struct Card {
    pub call_id: String,
    /// The sub-agent that the call runs.
    pub child_id: Option<String>,
    tool: String,
    summary: String,
    started: Option<Timestamp>,
    /// Who decided on it, unless that goes without saying.
    approval: Option<String>,
    output: String,
    child: Child,
    body: Body,
}

/// What events tell better than the result, which is written for the model.
enum Body {
    Result,
    Todos(Vec<Todo>),
    Answers(Vec<Question>, Vec<Vec<String>>),
}

/// What a sub-agent has done so far.
#[derive(Default)]
struct Child {
    calls: usize,
    tokens: u64,
    activity: String,
    work: ChildWork,
}

impl Card {
    /// A call that is refused never starts, so it gets no summary from the daemon.
    pub fn new(call: &ToolCall) -> Self {
        Self {
            call_id: call.call_id.clone(),
            child_id: None,
            tool: call.name.clone(),
            summary: render::summarize(call),
            started: None,
            approval: None,
            output: String::new(),
            child: Child::default(),
            body: Body::Result,
        }
    }

    pub fn is_running(&self) -> bool {
        self.started.is_some()
    }

    pub fn describe(&mut self, summary: &str) {
        self.summary = summary.into();
    }

    /// The form stands for the call until it is answered.
    pub fn ask(&mut self, questions: &[Question]) {
        self.summary = format!("Ask {}", count(questions.len(), "question"));
        self.started = None;
        self.body = Body::Answers(questions.into(), Vec::new());
    }

    pub fn set_todos(&mut self, todos: &[Todo]) {
        if self.tool == "todowrite" && self.is_running() {
            self.body = Body::Todos(todos.into());
        }
    }

    pub fn add_child_tokens(&mut self, tokens: u64) {
        self.child.tokens += tokens;
    }

    pub fn set_child_work(&mut self, work: ChildWork) {
        self.child.work = work;
    }

    pub fn decide(&mut self, closed: &AskClosed) {
        if let Body::Answers(_, answers) = &mut self.body {
            *answers = closed.answers.clone().unwrap_or_default();
        }
        self.approval = render::decision(closed);
    }

    pub fn start(&mut self, started: &ToolStarted, time: Timestamp) {
        self.tool = started.name.clone();
        self.summary = started.summary.clone();
        self.started = Some(time);
        self.child_id = started.child_id.clone();
        if started.approved_by == Approver::Classifier {
            self.approval = Some("allowed by the classifier".into());
        }
    }

    pub fn add_output(&mut self, text: &str) {
        self.output.push_str(text);
        let excess = self.output.len().saturating_sub(LIVE_BYTES);
        self.output.drain(..self.output.ceil_char_boundary(excess));
    }

    /// Takes an event of the sub-agent's own log.
    pub fn observe_child(&mut self, event: &Event) {
        let child = &mut self.child;
        match &event.body {
            EventBody::ToolStarted(call) => {
                child.calls += 1;
                child.activity = excerpt(&call.summary, 200);
            }
            EventBody::Ask(_) => child.activity = "waiting for an answer".into(),
            EventBody::StepWaiting(_) => child.activity = "waiting for a slot".into(),
            EventBody::StepRetrying(retry) if retry.parked.is_some() => {
                child.activity = format!("parked: {}", excerpt(&retry.reason, 200));
            }
            EventBody::StepResumed(_) | EventBody::ReasoningDelta(_) => {
                child.activity = "thinking".into();
            }
            EventBody::AssistantDelta(_) => child.activity = "writing".into(),
            EventBody::CallProgress(call) => child.activity = render::call_progress(call),
            _ => {}
        }
    }

    /// A sub-agent has one row. A command also shows the end of its output.
    pub fn live(&self, now: Timestamp, limit: usize, width: usize) -> Vec<Line> {
        let elapsed = now.duration_since(self.started.unwrap_or(now));
        let mark = Line::new(theme().accent, format!("{} ", spinner(elapsed.unsigned_abs())));
        let mut notes = self.notes();
        if self.child.calls > 0 {
            notes.push(count(self.child.calls, "call"));
        }
        if !self.child.activity.is_empty() {
            notes.push(self.child.activity.clone());
        }
        let notes = dotted(&notes);
        let room = width.saturating_sub(mark.width() + notes.width()).max(width / 2);
        let heading = mark.join(title(&self.summary).fit(room)).join(notes);
        let lines = render::as_drawn(&self.output);
        let output = lines.iter().map(|line| bar(false).join(muted(line)));
        std::iter::once(heading).chain(tail(output.collect(), limit)).collect()
    }

    /// With no `limit`, nothing is cut.
    pub fn finish(
        self,
        result: &ToolFinished,
        time: Timestamp,
        limit: Option<usize>,
        width: usize,
    ) -> Vec<Line> {
        let mut heading = title(&self.summary);
        let mut notes = self.notes();
        let room = width.saturating_sub(BAR.chars().count());
        let body = match (&result.diff, self.tool.as_str()) {
            (Some(text), _) => {
                heading = heading.then(PLAIN, INDENT).join(diff::tally(text));
                diff_rows(text, limit.map(|limit| limit * DIFF_FACTOR), room)
            }
            _ if result.is_error => output(&result.output, limit, room),
            _ if let Body::Todos(todos) = &self.body => {
                todos.iter().flat_map(|todo| panel::todo(todo, room)).collect()
            }
            _ if let Body::Answers(questions, answers) = &self.body
                && !answers.is_empty() =>
            {
                questions.iter().zip(answers).flat_map(|pair| answered(pair, room)).collect()
            }
            (_, "read_file") if limit.is_some() => {
                notes.insert(0, count(result.output.lines().count(), "line"));
                Vec::new()
            }
            (_, "skill") => prose(&skill_text(&result.output), limit, room),
            (_, "agent") => prose(self.child_report(&result.output), limit, room),
            _ => output(&result.output, limit, room),
        };
        let took = time.duration_since(self.started.unwrap_or(time));
        if took.as_secs() >= 2 {
            notes.push(duration(took));
        }

        let (style, mark) =
            if result.is_error { (theme().bad, '✗') } else { (theme().good, '✓') };
        let mut rows = marked(style, mark, &heading, width);
        if limit.is_some() && rows.len() > HEADING_ROWS {
            rows.truncate(HEADING_ROWS - 1);
            rows.push(indented(muted("… (Ctrl+O)")).fit(width));
        }
        add_facts(&mut rows, &notes, width);
        let edits = child_edits(&self.child.work.edits, limit, room);
        rows.extend(edits.into_iter().chain(body).map(|row| bar(result.is_error).join(row)));
        rows
    }

    /// A sub-agent's result starts with its outcome and its id. If it has completed, the card's mark
    /// and heading tell those.
    fn child_report<'a>(&self, output: &'a str) -> &'a str {
        if self.child.work.outcome != Some(Outcome::Completed) {
            return output;
        }
        let (_outcome, report) = output.split_once('\n').unwrap_or_default();
        match report.split_once('\n') {
            Some((id, rest)) if id.starts_with("Id: ") => rest.trim(),
            _ => report.trim(),
        }
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(approval) = &self.approval {
            notes.push(approval.clone());
        }
        if let Some(child_id) = &self.child_id {
            notes.push(short_id(child_id).to_owned());
        }
        if self.child.tokens > 0 {
            notes.push(format!("{} tokens", render::tokens(self.child.tokens)));
        }
        notes
    }
}

/// A summary, whose first word says what is done.
fn title(summary: &str) -> Line {
    let (verb, rest) = summary.split_at(summary.find(' ').unwrap_or(summary.len()));
    Line::new(BOLD, verb).then(PLAIN, rest.trim_end().replace('\n', " ⏎ "))
}

fn diff_rows(text: &str, limit: Option<usize>, width: usize) -> Vec<Line> {
    let most = if diff::is_new_file(text) { NEW_FILE_ROWS } else { usize::MAX };
    first_rows(diff::diff(text, width), limit.map(|limit| limit.min(most)))
}

fn child_edits(edits: &[(String, String)], limit: Option<usize>, width: usize) -> Vec<Line> {
    let most = if limit.is_some() { 2 * CHILD_DIFFS } else { usize::MAX };
    let mut rows = Vec::new();
    for (index, (summary, text)) in edits.iter().enumerate().take(most) {
        rows.extend(title(summary).then(PLAIN, INDENT).join(diff::tally(text)).wrap(width));
        if limit.is_none() || index < CHILD_DIFFS {
            let limit = limit.map(|limit| limit * DIFF_FACTOR / 2);
            let diff = diff_rows(text, limit, width.saturating_sub(INDENT.len()));
            rows.extend(diff.into_iter().map(indented));
        }
    }
    if edits.len() > most {
        rows.push(muted(format!("… {} (Ctrl+O)", count(edits.len() - most, "more edit"))));
    }
    if !rows.is_empty() {
        rows.push(Line::default());
    }
    rows
}

fn bar(is_error: bool) -> Line {
    Line::new(if is_error { theme().bad } else { theme().border }, BAR)
}

fn dotted(notes: &[String]) -> Line {
    muted(notes.iter().map(|note| format!(" · {note}")).collect::<String>())
}

/// Keeps the first lines and, since that is where commands sum up, more of the last.
fn output(text: &str, limit: Option<usize>, width: usize) -> Vec<Line> {
    let lines = render::as_drawn(text);
    let Some(limit) = limit else {
        return lines.iter().flat_map(|line| Line::from(line).wrap(width)).collect();
    };
    // A few long lines are most often a message, which is wanted whole.
    let rows = lines.iter().flat_map(|line| muted(line).wrap(width));
    let rows: Vec<_> = rows.take(limit + 1).collect();
    if rows.len() <= limit {
        return rows;
    }
    let row = |line: &String| muted(line).fit(width);
    let hidden = lines.len().saturating_sub(limit);
    let (head, rest) = lines.split_at((limit / 3).min(lines.len()));
    let mut rows: Vec<_> = head.iter().map(row).collect();
    if hidden > 0 {
        rows.push(omission(hidden).fit(width));
    }
    rows.extend(rest[hidden..].iter().map(row));
    rows
}

fn answered((question, answer): (&Question, &Vec<String>), width: usize) -> Vec<Line> {
    let answer = if answer.is_empty() { "Skipped".into() } else { answer.join(", ") };
    let answer = paragraph((theme().accent, '→'), PLAIN, &answer, width);
    [wrapped(theme().muted, &question.question, width), answer].concat()
}

fn prose(text: &str, limit: Option<usize>, width: usize) -> Vec<Line> {
    first_rows(markdown::render(text, width).into_iter().map(|row| vec![row]), limit)
}

/// Takes the rows of each line.
fn first_rows(
    mut lines: impl ExactSizeIterator<Item = Vec<Line>>,
    limit: Option<usize>,
) -> Vec<Line> {
    let mut rows = Vec::new();
    let limit = limit.unwrap_or(usize::MAX);
    while let Some(line) = lines.next() {
        if rows.len() + line.len() > limit {
            rows.extend(line.into_iter().take(limit - rows.len()));
            rows.push(omission(1 + lines.len()));
            break;
        }
        rows.extend(line);
    }
    rows
}

/// The model gets a skill with numbered lines, which would keep it from being read as Markdown.
fn skill_text(output: &str) -> String {
    let without_number = |line| match str::split_once(line, '\t') {
        Some((number, text)) if number.trim().parse::<u64>().is_ok() => text,
        _ => line,
    };
    output.lines().map(without_number).collect::<Vec<_>>().join("\n")
}
