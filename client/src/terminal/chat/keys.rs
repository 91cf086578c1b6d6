//! What each key does in a chat.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::EditMode;

use super::message::{Action, Errand, Intent, LeaveReason, Query};
use super::model::{Chat, Focus, GUARD, Purpose};
use crate::terminal::history::LONGEST_BYTES;
use crate::terminal::prompts::is_command;
use crate::terminal::tty::{character, control};
use crate::terminal::view::Panel;
use crate::terminal::widget::{Decision, Image, Pager, Submission};

const LEAVE_HINT: &str = "Ctrl+C again detaches; /exit closes the session";
const DRAFT_HINT: &str = "The draft is too long for the history; send it, or Ctrl+C drops it";
const UNDO_HINT: &str = "Esc again lists the earlier turns, to go back to one";
const EDITOR_HINT: &str = "Ctrl+E now opens the draft in your editor";
const PANEL_STEP: usize = 5;

impl Chat {
    pub fn key(&mut self, key: KeyEvent, now: Instant) {
        let hint = self.hint.take();
        if let Some(pager) = &mut self.pager {
            if pager.key(&key, self.size.height).is_break() {
                self.pager = None;
            }
            return;
        }
        if self.chooser.is_some() {
            self.choose(key, now);
            return;
        }
        match (key.code, control(&key)) {
            (_, Some('o')) => self.pager = Some(Pager::new(self.size.width)),
            (_, Some('l')) => self.intents.push(Intent::Redraw),
            (_, Some('d')) if self.composer.editor().is_at_end() => self.detach(),
            (KeyCode::F(3), _) => self.toggle_panel(),
            (KeyCode::PageUp | KeyCode::PageDown, _) => self.scroll(key),
            (KeyCode::Esc, _) if self.panel.is_some() && self.form.is_none() => self.panel = None,
            (KeyCode::Char('q'), _) | (_, Some('c')) if self.is_watching => self.detach(),
            _ if self.is_watching => {}
            (KeyCode::Esc, _) => self.escape(hint == Some(UNDO_HINT)),
            (_, Some('c')) => self.interrupt(hint == Some(LEAVE_HINT), now),
            (KeyCode::BackTab, _) => self.next_edit_mode(),
            _ if self.form_takes(key) => {}
            (_, Some('x')) => self.hint = Some(EDITOR_HINT),
            (_, Some('e')) if hint == Some(EDITOR_HINT) => self.send_on(Errand::EditDraft),
            (_, Some('g')) => self.send_on(Errand::EditDraft),
            (_, Some('v')) => self.send_on(Errand::PasteClipboard),
            (_, Some('r')) => self.offer(self.composer.search_history(), Purpose::Recall),
            _ => self.compose(key, now),
        }
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(pager) = &mut self.pager {
            return pager.paste(text, self.size.height);
        }
        match (&mut self.form, &mut self.chooser) {
            _ if self.is_watching => {}
            (_, Some((chooser, _))) => chooser.paste(text),
            (Some((form, Focus::Form)), _) if form.takes_text() => form.paste(text),
            _ => {
                self.focus_composer();
                self.composer.paste(text);
            }
        }
    }

    /// Whether a dropped image is attached. Anywhere else, its path is what the user wants.
    pub fn takes_images(&self) -> bool {
        let is_answering = matches!(&self.form, Some((form, Focus::Form)) if form.takes_text());
        let is_covered = self.pager.is_some() || self.chooser.is_some();
        !self.is_watching && !is_covered && !is_answering && !self.composer.is_shell_command()
    }

    pub fn attach(&mut self, image: Image) {
        self.focus_composer();
        self.composer.attach(image);
    }

    /// Sends the prompt of the command line. That may be anyone's text, so it is no shell command.
    pub fn send_first(&mut self, prompt: &str) {
        self.composer.set_text(prompt);
        if !self.is_watching
            && let Some(submission) = self.composer.submit(false)
        {
            self.submit(Submission { is_shell_command: false, ..submission });
        }
    }

    fn choose(&mut self, key: KeyEvent, now: Instant) {
        let Some(decision) = self.chooser.as_mut().and_then(|(list, _)| list.key(key)) else {
            return;
        };
        match (decision, self.chooser.take()) {
            (Decision::Chosen(entry), Some((_, Purpose::Recall))) => self.composer.recall(&entry),
            (Decision::Chosen(line), _) => self.perform(Action::Command(line, Vec::new())),
            (Decision::Closed, _) => {}
        }
        self.offer_focus(now);
    }

    fn send_on(&mut self, errand: Errand) {
        self.intents.push(Intent::Errand(errand));
    }

    /// Returns whether the key was the form's. Any other text goes on in the composer.
    fn form_takes(&mut self, key: KeyEvent) -> bool {
        let Some((form, focus)) = &mut self.form else { return false };
        let is_tab = key.code == KeyCode::Tab && !self.composer.is_completing();
        match *focus {
            Focus::Composer if is_tab => *focus = Focus::Form,
            Focus::Composer | Focus::Undecided(_) => return false,
            Focus::Form if is_tab => *focus = Focus::Composer,
            Focus::Form if character(&key).is_some_and(|typed| !form.takes(typed)) => {
                *focus = Focus::Composer;
                return false;
            }
            Focus::Form => {
                if let Some(answer) = form.key(key) {
                    self.form = None;
                    self.answered = Some(answer.ask_id.clone());
                    self.perform(Action::Answer(answer));
                }
            }
        }
        true
    }

    fn compose(&mut self, key: KeyEvent, now: Instant) {
        if let Some(submission) = self.composer.key(key) {
            self.submit(submission);
        }
        if self.composer.editor().is_empty() {
            self.offer_focus(now);
        } else if character(&key) == Some('/') && self.composer.editor().shown() == "/" {
            // Custom commands are files, which come and go.
            self.read(Query::Commands);
        }
        let query = self.composer.file_query().map(String::from);
        if query != self.file_query {
            self.file_query = query.clone();
            match query {
                Some(query) => self.read(Query::Files(query)),
                None => self.composer.palette.files = Default::default(),
            }
        }
    }

    /// An empty composer has no use for the focus.
    fn offer_focus(&mut self, now: Instant) {
        if let Some((_, focus @ (Focus::Composer | Focus::Undecided(_)))) = &mut self.form {
            *focus = Focus::Undecided(now + GUARD);
        }
    }

    fn submit(&mut self, submission: Submission) {
        self.intents.push(Intent::Remember(submission.text.clone()));
        match submission.text.as_str() {
            "/detach" => self.detach(),
            "/continue" => self.perform(Action::Continue),
            _ if submission.is_shell_command => {
                self.shell_commands.push_back(submission.text.clone());
                self.perform(Action::Shell(submission.text));
            }
            _ if is_command(&submission.text) => {
                self.perform(Action::Command(submission.text, submission.images))
            }
            _ => self.perform(Action::Prompt(submission)),
        }
    }

    fn escape(&mut self, is_second: bool) {
        let is_in_form = matches!(self.form, Some((_, Focus::Form)));
        let closes_words = self.form.as_mut().is_some_and(|(form, _)| form.close_words());
        if closes_words || (!is_in_form && self.composer.escape()) || self.outage.is_some() {
            return;
        }
        let is_at_rest = !self.is_at_work() && self.form.is_none();
        let has_turns = self.state.session.last_outcome.is_some();
        if is_at_rest && is_second {
            self.perform(Action::Command("/undo".into(), Vec::new()));
            return;
        }
        if is_at_rest && has_turns && self.composer.editor().is_empty() {
            self.hint = Some(UNDO_HINT);
        }
        self.cancel();
    }

    fn is_at_work(&self) -> bool {
        self.state.session.turn_id.is_some() || self.awaits_command()
    }

    fn awaits_command(&self) -> bool {
        !self.shell_commands.is_empty() || !self.awaited.is_empty()
    }

    /// A command goes first, so that stopping it doesn't cost the turn.
    fn cancel(&mut self) {
        if self.awaits_command() {
            self.perform(Action::StopCommands);
        } else {
            self.perform(Action::Cancel(self.state.session.turn_id.clone()));
        }
    }

    fn interrupt(&mut self, is_second: bool, now: Instant) {
        if !self.composer.editor().is_empty() {
            self.intents.push(Intent::Remember(self.composer.take()));
            self.offer_focus(now);
        } else if self.is_at_work() && self.outage.is_none() {
            if !self.form.as_mut().is_some_and(|(form, _)| form.close_words()) {
                self.cancel();
            }
        } else if is_second {
            self.detach();
        } else {
            self.hint = Some(LEAVE_HINT);
        }
    }

    fn detach(&mut self) {
        if !self.is_watching && self.composer.editor().text().len() > LONGEST_BYTES {
            self.hint = Some(DRAFT_HINT);
            return;
        }
        self.intents.push(Intent::Remember(self.composer.take()));
        self.intents.push(Intent::Leave(LeaveReason::Detached));
    }

    /// The new mode shows at once, so that a quick second press goes on from it.
    fn next_edit_mode(&mut self) {
        let edits = &mut self.state.session.settings.edits;
        let next = match edits.unwrap_or_default() {
            EditMode::AlwaysAsk => EditMode::AcceptEdits,
            EditMode::AcceptEdits => EditMode::Contained,
            EditMode::Contained if self.config.classifier.is_some() => EditMode::Auto,
            _ => EditMode::AlwaysAsk,
        };
        *edits = Some(next);
        self.perform(Action::SetEdits(next));
    }

    fn toggle_panel(&mut self) {
        if self.panel.take().is_none() {
            self.panel = Some((Panel::default(), 0));
            self.read(Query::Panel);
        }
    }

    fn scroll(&mut self, key: KeyEvent) {
        let step =
            if key.code == KeyCode::PageUp { usize::saturating_sub } else { usize::saturating_add };
        match (&mut self.form, &mut self.panel) {
            (Some((form, _)), _) => {
                form.key(key);
            }
            (_, Some((_, top))) => *top = step(*top, PANEL_STEP),
            _ => {}
        }
    }

    fn perform(&mut self, action: Action) {
        self.intents.push(Intent::Do(action));
    }
}
