//! One attached terminal as a state machine: keys and updates go in, rows and intents come out.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use cxagent_protocol::{CommandInfo, ConfigReport, Event, EventBody, Level, Session};
use jiff::Timestamp;

use super::log_segment::LogSegment;
use super::message::{Action, Intent, Query, Update};
use crate::render::short_id;
use crate::terminal::screen::Size;
use crate::terminal::view::{self, Conversation, Panel, State};
use crate::terminal::widget::{AskForm, Chooser, Composer, Pager};

/// For this long, an ask takes no key: those were on their way before anyone could have read it.
pub const GUARD: Duration = Duration::from_millis(400);

/// The commands that wait for a model, and so get a row until they answer.
const SLOW_COMMANDS: [&str; 2] = ["/btw", "/review"];

/// The commands that the daemon doesn't know.
const OWN_COMMANDS: [(&str, Option<&str>, &str); 4] = [
    ("continue", None, "Take up an interrupted or failed turn"),
    ("copy", None, "Copy the last answer"),
    ("detach", None, "Leave; the session goes on"),
    ("export", Some("[FILE]"), "Write the conversation to a Markdown file"),
];

#[derive(Default)]
pub struct Chat {
    pub state: State,
    pub conversation: Conversation,
    pub composer: Composer,
    /// A list that stands in the composer's place.
    pub chooser: Option<(Chooser, Purpose)>,
    /// This terminal's shell commands that have not ended, oldest first.
    pub shell_commands: VecDeque<String>,
    pub config: ConfigReport,
    pub size: Size,
    pub is_watching: bool,
    pub form: Option<(AskForm, Focus)>,
    /// An ask that was answered here, until its end arrives.
    pub answered: Option<String>,
    /// The open panel, with the number of rows that are scrolled away.
    pub panel: Option<(Panel, usize)>,
    pub pager: Option<Pager>,
    /// Why there is no connection.
    pub outage: Option<String>,
    /// Shown in place of the status line until the next key.
    pub hint: Option<&'static str>,
    /// The names of the sessions that hold provider slots.
    pub names: HashMap<String, String>,
    /// The path after `@` for which files were last asked for.
    pub file_query: Option<String>,
    /// The lines of the slow commands that have no answer yet, and when each was sent.
    pub awaited: Vec<(String, Timestamp)>,
    pub intents: Vec<Intent>,
}

/// What becomes of the value that is chosen from a list.
pub enum Purpose {
    Command,
    Recall,
}

/// Who gets the keys while an ask is open.
#[derive(Clone, Copy, PartialEq)]
pub enum Focus {
    Composer,
    /// The composer, until this moment. Then the form, unless a prompt is being written.
    Undecided(Instant),
    Form,
}

impl Chat {
    pub fn new(session: Session, config: ConfigReport, size: Size, is_watching: bool) -> Self {
        let limit = Some(config.ui.tool_output_lines as usize);
        let conversation = Conversation::new(&session.cwd, limit, size.width);
        let state = State::new(session);
        let intents = vec![Intent::Read(Query::Commands)];
        Self { state, conversation, config, size, is_watching, intents, ..Self::default() }
    }

    /// Shows the heading and the recent part of the session.
    pub fn begin(&mut self, segment: &LogSegment) {
        self.conversation.add(view::heading(&self.state.session, self.size.width));
        for problem in self.config.errors.iter().chain(&self.config.warnings) {
            let path = self.config.path.display();
            self.conversation.note(Level::Warning, &format!("{path}: {problem}"));
        }
        if segment.unread_before.is_some() {
            self.conversation.note(Level::Info, "Earlier messages are left out; Ctrl+O shows them");
        }
        for event in &segment.events {
            self.state.apply(event);
            self.conversation.apply(event);
        }
        self.name_holders();
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Event(event) => self.apply(&event),
            Update::ChildEvent(id, event) => self.conversation.apply_of_child(&id, &event),
            Update::ChildEnded(call_id, work) => self.conversation.set_child_work(&call_id, work),
            Update::ChangedLines(lines) => self.conversation.changed_lines = Some(lines),
            Update::Session(session) => self.describe(*session),
            Update::Branch(branch) => self.state.session.branch = branch,
            Update::Subscribed => self.read(Query::Session(self.state.session.id.clone())),
            Update::Outage(outage) => self.outage = outage,
            Update::Output { line, text } => {
                if let Some(index) = self.awaited.iter().position(|(sent, _)| *sent == line) {
                    self.awaited.remove(index);
                }
                self.conversation.add(view::command(
                    &line,
                    &text,
                    &own_commands(&self.composer.palette.commands),
                    self.size.width,
                ));
            }
            Update::Offer(chooser) => self.offer(*chooser, Purpose::Command),
            Update::Errand(errand) => self.intents.push(Intent::Errand(errand)),
            Update::ShellEnded => _ = self.shell_commands.pop_front(),
            Update::Unsent(texts) if texts.is_empty() => {}
            Update::Unsent(texts) => self.composer.give_back(texts),
            Update::Failed(error) => self.conversation.note(Level::Error, &error),
            Update::AnswerRefused => self.answered = None,
            Update::Edits(edits) => self.state.session.settings.edits = edits,
            Update::Commands(commands) => {
                let own = own_commands(&commands);
                self.composer.palette.commands = [commands, own].concat();
            }
            Update::Config(config) => {
                self.composer.set_keys(config.ui.keys);
                self.config = config;
            }
            Update::Files(query, files) if self.file_query.as_ref() == Some(&query) => {
                self.composer.palette.files = (query, files);
            }
            Update::Files(..) => {}
            Update::Panel(filled) => {
                if let Some((panel, _)) = &mut self.panel {
                    *panel = filled;
                }
            }
            Update::LogSegment(before, segment) => self.page(before, &segment),
            Update::Leave(leave_reason) => self.intents.push(Intent::Leave(leave_reason)),
        }
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.conversation.width = size.width;
        if let Some(pager) = &mut self.pager
            && pager.width != size.width
        {
            *pager = Pager::new(size.width);
        }
    }

    pub fn offer(&mut self, chooser: Chooser, purpose: Purpose) {
        self.chooser = Some((chooser, purpose));
        self.focus_composer();
    }

    /// Takes the keys away from an open ask.
    pub fn focus_composer(&mut self) {
        if let Some((_, focus)) = &mut self.form {
            *focus = Focus::Composer;
        }
    }

    pub fn expect_reply(&mut self, action: &Action) {
        if let Action::Command(line, _) = action
            && SLOW_COMMANDS.contains(&line.split_whitespace().next().unwrap_or_default())
        {
            self.awaited.push((line.clone(), Timestamp::now()));
        }
    }

    pub fn read(&mut self, query: Query) {
        self.intents.push(Intent::Read(query));
    }

    /// Opens the form of the first ask, closes that of one that has ended, and moves the focus.
    /// It is called for each frame, so the guard starts when the form is on the screen.
    pub fn follow_asks(&mut self, now: Instant) {
        let session = &self.state.session;
        let first = session.asks.iter().find(|ask| Some(&ask.ask_id) != self.answered.as_ref());
        let first = if self.pager.is_none() { first } else { None };
        if self.form.as_ref().map(|(form, _)| &form.ask.ask_id) != first.map(|ask| &ask.ask_id) {
            let focus = Focus::Undecided(now + GUARD);
            self.form = first.map(|ask| (AskForm::new(session, ask.clone()), focus));
        }
        if let Some((_, focus)) = &mut self.form
            && matches!(*focus, Focus::Undecided(moment) if now >= moment)
        {
            let is_free =
                self.composer.editor().is_empty() && self.chooser.is_none() && !self.is_watching;
            *focus = if is_free { Focus::Form } else { Focus::Composer };
        }
    }

    fn apply(&mut self, event: &Event) {
        self.state.apply(event);
        self.conversation.apply(event);
        if let EventBody::TurnStarted(_) | EventBody::TurnEnded(_) = event.body {
            // The user or the turn may have changed the branch.
            self.read(Query::Session(self.state.session.id.clone()));
        }
        match &event.body {
            EventBody::Ask(_) | EventBody::TurnEnded(_) => self.intents.push(Intent::Notify),
            EventBody::StepWaiting(_) => self.name_holders(),
            // An edited config applies from the next turn, and may name another model.
            EventBody::TurnStarted(_) => self.read(Query::Config),
            EventBody::SessionUpdated(change) if change.settings.provider.is_some() => {
                self.read(Query::Config);
            }
            EventBody::ToolStarted(_) if self.panel.is_some() => self.read(Query::Panel),
            _ => {}
        }
    }

    /// Takes what no event tells.
    fn describe(&mut self, described: Session) {
        let session = &mut self.state.session;
        if described.id == session.id {
            session.clients = described.clients;
            session.trusted = described.trusted;
        } else if let Some(name) = described.name {
            self.names.insert(described.id, name);
        }
    }

    fn name_holders(&mut self) {
        for id in self.state.waiting.iter().flat_map(|waiting| &waiting.holders) {
            if !self.names.contains_key(id) {
                self.names.insert(id.clone(), short_id(id).into());
                self.intents.push(Intent::Read(Query::Session(id.clone())));
            }
        }
    }

    fn page(&mut self, before: u64, segment: &LogSegment) {
        let Some(pager) = &mut self.pager else { return };
        let mut whole = Conversation::new(&self.state.session.cwd, None, pager.width);
        for event in &segment.events {
            if let EventBody::ToolFinished(result) = &event.body
                && let Some(work) = segment.child_work.get(&result.call_id)
            {
                whole.set_child_work(&result.call_id, work.clone());
            }
            whole.apply(event);
        }
        let mut rows = whole.take_settled();
        rows.extend(whole.live(Timestamp::now(), usize::MAX));
        pager.prepend(before, rows, segment.unread_before, self.size.height);
    }
}

/// A command of the user's own takes the place of the terminal's.
fn own_commands(listed: &[CommandInfo]) -> Vec<CommandInfo> {
    let mut commands = Vec::new();
    for (name, hint, description) in OWN_COMMANDS {
        if !listed.iter().any(|command| command.name == name && command.path.is_some()) {
            commands.push(CommandInfo {
                name: name.into(),
                description: description.into(),
                argument_hint: hint.map(String::from),
                path: None,
            });
        }
    }
    commands
}
