//! The fold of a session's events into settled rows, and the live rows below them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cxagent_protocol::{
    Ask, AskClosed, AssistantMessage, ContextReset, Event, EventBody, Level, Merged, Outcome,
    ResetReason, Resolution, SessionUpdated, ToolCall, ToolFinished, TurnEnded, UserMessage,
};
use jiff::Timestamp;

use super::card::Card;
use super::child_work::ChildWork;
use super::markdown;
use super::reply::Reply;
use super::rows::{INDENT, indented, marked, muted, omission, paragraph, rule, tail};
use super::{turn_end, workflow};
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{self, Retries, duration};
use crate::terminal::theme::theme;

const PROMPT_ROWS: usize = 20;
const PROMPT_END_ROWS: usize = 3;
const GENERATED_PROMPT_ROWS: usize = 3;
const PROMPT_EXCERPT_CHARACTERS: usize = 40;
const ASK_EXCERPT_CHARACTERS: usize = 120;
const REASONING_ROWS: usize = 3;
const REASONING_BYTES: usize = 2048;

#[derive(Default)]
pub struct Conversation {
    pub width: usize,
    /// The rows of a tool's output. With none, nothing is cut.
    limit: Option<usize>,
    cwd: PathBuf,
    settled: Vec<Line>,
    /// Cards of one row stand together.
    ends_in_short_card: bool,
    reply: Reply,
    /// When the model began to reason, and its last words.
    reasoning: Option<(Timestamp, String)>,
    /// What is known of the long call that the model is writing.
    long_call: Option<String>,
    cards: Vec<Card>,
    open_asks: Vec<Ask>,
    last_reply: String,
    /// How each turn's prompt began, since a person knows no turn by its id.
    prompts: HashMap<String, String>,
    /// The running turn, and when it began.
    turn: Option<(Option<String>, Timestamp)>,
    /// The lines that the turn added and removed. Whoever knows them sets them before its end.
    pub changed_lines: Option<(u64, u64)>,
    /// The result of the running turn, if that is a merge.
    merge: Option<Box<Merged>>,
    retries: Retries,
}

impl Conversation {
    pub fn new(cwd: &Path, limit: Option<usize>, width: usize) -> Self {
        Self { cwd: cwd.into(), limit, width, ..Self::default() }
    }

    pub fn apply(&mut self, event: &Event) {
        let time = event.time;
        let width = self.width;
        let retry = self.retries.observe(event);
        match &event.body {
            EventBody::TurnStarted(started) => {
                self.turn = Some((event.turn_id.clone(), time));
                self.merge = None;
                if started.continues.is_some() {
                    self.note(Level::Info, "Continuing the unfinished turn");
                }
            }
            EventBody::UserMessage(message) => {
                let start = || render::excerpt(&message.text, PROMPT_EXCERPT_CHARACTERS);
                self.prompts.entry(event.turn_id.clone().unwrap_or_default()).or_insert_with(start);
                self.add(self.prompt(message));
            }
            EventBody::ReasoningDelta(delta) => {
                let (_, words) = self.reasoning.get_or_insert((time, String::new()));
                words.push_str(&delta.text);
                let excess = words.len().saturating_sub(REASONING_BYTES);
                words.drain(..words.ceil_char_boundary(excess));
            }
            EventBody::AssistantDelta(delta) => {
                self.end_reasoning(time);
                let rows = self.reply.push(&delta.text, width);
                self.extend(rows);
            }
            EventBody::CallProgress(call) => {
                self.end_reasoning(time);
                self.long_call = Some(render::call_progress(call));
            }
            EventBody::AssistantMessage(message) => self.end_reply(message, time),
            EventBody::StepRetrying(_) => {
                self.reasoning = None;
                self.long_call = None;
                let is_shown = std::mem::take(&mut self.reply).has_settled_rows();
                let start = if is_shown { "That reply was dropped. " } else { "" };
                if let Some(text) = retry {
                    self.note(Level::Warning, &format!("{start}{text}"));
                }
            }
            EventBody::ToolStarted(started) => self.card(&started.call_id).start(started, time),
            EventBody::ToolOutput(output) => self.card(&output.call_id).add_output(&output.text),
            EventBody::ToolFinished(result) => self.finish_card(result, time),
            EventBody::CheckStarted(check) => {
                self.card(&check.call_id).start(&render::check::started(check), time);
            }
            EventBody::CheckFinished(check) => {
                self.finish_card(&render::check::finished(check), time)
            }
            EventBody::Ask(ask) => self.open_ask(ask),
            EventBody::AskClosed(closed) => self.close_ask(closed),
            EventBody::SessionUpdated(update) => self.follow(update),
            EventBody::UsageAdded(added) if let Some(child_id) = &added.child_id => {
                for card in self.cards_of(child_id) {
                    card.add_child_tokens(added.usage.tokens());
                }
            }
            EventBody::SessionRewound(rewound) => {
                let prompt = self.prompts.get(&rewound.to_turn_id);
                self.note(Level::Info, &render::rewind(rewound, prompt.map(String::as_str)));
            }
            EventBody::SessionRedone(redone) => self.note(Level::Info, &render::redo(redone)),
            EventBody::ContextReset(reset) => self.add(self.reset(reset)),
            EventBody::WorkflowUpdated(updated) => self.add(workflow::run(&updated.run, width)),
            EventBody::WorkflowProgress(step) => self.add_card(workflow::progress(step, width)),
            EventBody::WorkflowAgent(agent) => self.add_card(workflow::agent(agent, width)),
            EventBody::PluginCalled(called) => {
                self.note(Level::Info, &format!("{}: {}", called.plugin, called.summary));
            }
            EventBody::Notice(notice) => self.note(notice.level, &notice.text),
            EventBody::TurnEnded(ended) => self.end_turn(ended, event),
            _ => {}
        }
    }

    pub fn apply_of_child(&mut self, child_id: &str, event: &Event) {
        for card in self.cards_of(child_id) {
            card.observe_child(event);
        }
    }

    /// Call this before the `tool.finished` of the call that ran the sub-agent.
    pub fn set_child_work(&mut self, call_id: &str, work: ChildWork) {
        self.card(call_id).set_child_work(work);
    }

    /// The sub-agents that are at work.
    pub fn children(&self) -> impl Iterator<Item = &str> {
        self.cards.iter().filter_map(|card| card.child_id.as_deref())
    }

    /// Settles rows, after a blank one.
    pub fn add(&mut self, rows: Vec<Line>) {
        if !rows.is_empty() {
            self.extend(std::iter::once(Line::default()).chain(rows).collect());
        }
    }

    pub fn note(&mut self, level: Level, text: &str) {
        let (style, mark) = match level {
            Level::Info | Level::Unknown => (theme().muted, '·'),
            Level::Warning => (theme().warning, '!'),
            Level::Error => (theme().bad, '✗'),
        };
        self.add(paragraph((style, mark), style, text, self.width));
    }

    /// The rows that have settled since the last call.
    pub fn take_settled(&mut self) -> Vec<Line> {
        std::mem::take(&mut self.settled)
    }

    /// What is under way, in about `height` rows. Commands give up their output to make room.
    pub fn live(&self, now: Timestamp, height: usize) -> Vec<Line> {
        let mut rows = self.reply.live(self.width);
        if let Some((_, words)) = &self.reasoning {
            let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
            let words = marked(PLAIN, ' ', &Line::new(theme().muted.italic(), words), self.width);
            rows.push(Line::default());
            rows.extend(tail(words, REASONING_ROWS));
        }
        let running: Vec<_> = self.cards.iter().filter(|card| card.is_running()).collect();
        if !running.is_empty() {
            let share = (height.saturating_sub(1) / running.len()).saturating_sub(1);
            let limit = self.limit.unwrap_or(share).min(share);
            rows.push(Line::default());
            rows.extend(running.iter().flat_map(|card| card.live(now, limit, self.width)));
        }
        rows
    }

    /// What the turn is doing.
    pub fn activity(&self) -> &str {
        if let Some(call) = &self.long_call {
            return call;
        }
        match (&self.reasoning, self.reply.is_empty()) {
            (Some(_), _) => "Thinking",
            (_, false) => "Writing",
            _ if self.cards.is_empty() => "Waiting for the model",
            _ => "Working",
        }
    }

    pub fn has_running_calls(&self) -> bool {
        self.cards.iter().any(Card::is_running)
    }

    fn follow(&mut self, update: &SessionUpdated) {
        if let Some(todos) = &update.todos {
            for card in &mut self.cards {
                card.set_todos(todos);
            }
        }
        if let Some(cwd) = &update.cwd {
            self.cwd.clone_from(cwd);
        }
        if update.merge.is_some() {
            self.merge.clone_from(&update.merge);
        }
    }

    fn extend(&mut self, rows: Vec<Line>) {
        self.ends_in_short_card &= rows.is_empty();
        self.settled.extend(rows);
    }

    fn add_card(&mut self, rows: Vec<Line>) {
        if rows.is_empty() {
            return;
        }
        let is_short = rows.len() == 1;
        if self.ends_in_short_card && is_short {
            self.extend(rows)
        } else {
            self.add(rows)
        }
        self.ends_in_short_card = is_short;
    }

    fn finish_card(&mut self, result: &ToolFinished, time: Timestamp) {
        let index = self.card_index(&result.call_id);
        let rows = self.cards.remove(index).finish(result, time, self.limit, self.width);
        self.add_card(rows);
    }

    fn card(&mut self, call_id: &str) -> &mut Card {
        let index = self.card_index(call_id);
        &mut self.cards[index]
    }

    fn cards_of(&mut self, child_id: &str) -> impl Iterator<Item = &mut Card> {
        self.cards.iter_mut().filter(move |card| card.child_id.as_deref() == Some(child_id))
    }

    /// The message that made a call may lie before the events that were read.
    fn card_index(&mut self, call_id: &str) -> usize {
        self.cards.iter().position(|card| card.call_id == call_id).unwrap_or_else(|| {
            self.cards.push(Card::new(&ToolCall {
                call_id: call_id.into(),
                name: String::new(),
                arguments: Default::default(),
            }));
            self.cards.len() - 1
        })
    }

    /// An ask without a card of its own, such as a sub-agent's, leaves a note.
    fn close_ask(&mut self, closed: &AskClosed) {
        let is_closed = |ask: &mut Ask| ask.ask_id == closed.ask_id;
        let Some(ask) = self.open_asks.extract_if(.., is_closed).next() else { return };
        if ask.plan.is_some() {
            self.close_plan(ask, closed);
        } else if let Some(card) = self.card_of_ask(&ask) {
            card.decide(closed);
        } else if let Some(decision) = render::decision(closed) {
            let summary = render::excerpt(&ask.summary, ASK_EXCERPT_CHARACTERS);
            self.add_card(marked(
                theme().muted,
                '·',
                &muted(format!("{summary} · {decision}")),
                self.width,
            ));
        }
    }

    /// A plan has no card, so what became of it is noted. One from a file is not on the screen yet.
    fn close_plan(&mut self, ask: Ask, closed: &AskClosed) {
        if let Some(plan) = ask.plan.filter(|plan| plan != self.last_reply.trim()) {
            let rows = markdown::render(&plan, self.width.saturating_sub(INDENT.len()));
            self.add(rows.into_iter().map(indented).collect());
        }
        let mut text = match (closed.decision, &closed.edits, &closed.reason) {
            (Resolution::Allow, Some(mode), _) => {
                format!("The plan was approved, in the edit mode {mode}")
            }
            (Resolution::Allow, None, _) => "The plan was approved".to_owned(),
            (Resolution::Deny, _, Some(remark)) => format!("The plan was sent back: {remark}"),
            _ => "The plan was not approved".to_owned(),
        };
        if render::decision(closed).is_some() {
            text += &format!(" · from {}", closed.answerer());
        }
        self.note(Level::Info, &text);
    }

    fn open_ask(&mut self, ask: &Ask) {
        self.open_asks.push(ask.clone());
        let Some(card) = self.card_of_ask(ask) else { return };
        match &ask.questions {
            Some(questions) => card.ask(questions),
            None => card.describe(&ask.summary),
        }
    }

    fn card_of_ask(&mut self, ask: &Ask) -> Option<&mut Card> {
        let call_id = ask.call_id.as_ref().filter(|_| ask.child_id.is_none())?;
        self.cards.iter_mut().find(|card| card.call_id == *call_id)
    }

    fn prompt(&self, message: &UserMessage) -> Vec<Line> {
        let bar = Line::new(theme().accent, "▌ ");
        let is_typed = message.origin == "user";
        let most = match self.limit {
            None => usize::MAX,
            Some(_) if is_typed => PROMPT_ROWS,
            Some(_) => GENERATED_PROMPT_ROWS,
        };
        let mut rows = Vec::new();
        let mut lines = message.text.lines();
        for line in lines.by_ref() {
            let room = (most - rows.len()).saturating_add(1).saturating_mul(self.width * 4);
            let start = Line::new(BOLD, &line[..line.floor_char_boundary(room)]);
            rows.extend(start.hang(&bar, &bar, self.width));
            if rows.len() > most {
                break;
            }
        }
        if rows.len() > most {
            rows.truncate(most);
            let omitted = lines.count() + usize::from(!is_typed);
            rows.push(bar.clone().join(omission(omitted.max(1))).fit(self.width));
            // A question often follows the long paste that it is about.
            if is_typed && let Some(last) = message.text.lines().next_back() {
                let start = last.len().saturating_sub(PROMPT_END_ROWS * self.width * 4);
                let end = Line::new(BOLD, &last[last.ceil_char_boundary(start)..]);
                rows.extend(tail(end.hang(&bar, &bar, self.width), PROMPT_END_ROWS));
            }
        }
        let mut notes = Vec::new();
        if !is_typed {
            notes.push(format!("sent by: {}", message.origin));
        }
        notes.extend(message.attachments.iter().map(|label| format!("attached {label}")));
        for note in notes {
            rows.extend(muted(note).hang(&bar, &bar, self.width));
        }
        rows
    }

    fn end_reasoning(&mut self, time: Timestamp) {
        let Some((start, _)) = self.reasoning.take() else { return };
        let took = time.duration_since(start);
        if took.as_secs() >= 2 && self.limit.is_some() {
            self.note(Level::Info, &format!("Thought for {} (Ctrl+O)", duration(took)));
        }
    }

    fn end_reply(&mut self, message: &AssistantMessage, time: Timestamp) {
        self.end_reasoning(time);
        self.long_call = None;
        if let Some(reasoning) = message.reasoning.as_ref().filter(|_| self.limit.is_none()) {
            let text = format!("Thought: {}", reasoning.trim());
            self.add(paragraph((theme().muted, '·'), theme().muted.italic(), &text, self.width));
        }
        let rows = std::mem::take(&mut self.reply).finish(&message.text, self.width);
        self.extend(rows);
        self.last_reply.clone_from(&message.text);
        self.cards.extend(message.tool_calls.iter().map(Card::new));
    }

    fn reset(&self, reset: &ContextReset) -> Vec<Line> {
        let title = match reset.reason {
            ResetReason::Cleared => "The model's context was cleared",
            ResetReason::Trimmed => "Old output was dropped from the model's context",
            _ => "The model's context was summarised",
        };
        let summary = if self.limit.is_none() { reset.summary.as_deref() } else { None };
        let summary =
            markdown::render(summary.unwrap_or_default(), self.width.saturating_sub(INDENT.len()));
        let rule = rule(theme().border, muted(title), self.width);
        std::iter::once(rule).chain(summary.into_iter().map(indented)).collect()
    }

    fn end_turn(&mut self, ended: &TurnEnded, event: &Event) {
        let turn = self.turn.take_if(|(id, _)| *id == event.turn_id);
        if turn.is_none() && self.turn.is_some() {
            // It was only queued, and its row in the queue goes.
            return;
        }
        self.reply = Reply::default();
        self.reasoning = None;
        self.long_call = None;
        let took = turn.map(|(_, start)| event.time.duration_since(start));
        let mut rows = match self.merge.take() {
            Some(merged) if ended.outcome == Outcome::Completed => {
                turn_end::merge(&merged, self.width)
            }
            _ => turn_end::outcome(ended, took, self.width),
        };
        rows.extend(turn_end::changes(ended, self.changed_lines.take(), &self.cwd, self.width));
        self.add(rows);
    }
}
