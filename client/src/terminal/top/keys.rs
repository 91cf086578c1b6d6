//! What the keys of `top` do. No key that opens a form means anything in it.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::Session;

use super::board::{Board, Form};
use super::dialog::{Dialog, Verdict};
use super::message::{Action, Departure, Intent, Query, Visit};
use super::review::Review;
use super::start::is_sent_by;
use crate::render::name_or_id;
use crate::terminal::chat::GUARD;
use crate::terminal::tty::{character, control, is_escape};
use crate::terminal::widget::{AskForm, Editor, mentions};

impl Board {
    pub fn key(&mut self, key: KeyEvent, now: Instant) {
        self.message = None;
        match self.form.take() {
            Some(form) => self.form = self.key_in_form(form, key, now),
            None if self.review.is_some() => self.key_in_review(key, now),
            None => self.key_in_list(key, now),
        }
    }

    pub fn paste(&mut self, text: &str) {
        match &mut self.form {
            Some(Form::Start) => self.start.paste(text),
            Some(Form::Prompt(id)) => self.drafts.entry(id.clone()).or_default().paste(text),
            Some(Form::Ask(_, ask, _)) if ask.takes_text() => ask.paste(text),
            Some(Form::Search(words)) => words.paste(text.trim()),
            Some(Form::Filter(words)) => {
                words.paste(text.trim());
                self.roster.filter = words.text();
            }
            _ => {}
        }
    }

    fn key_in_list(&mut self, key: KeyEvent, now: Instant) {
        match (key.code, character(&key), control(&key)) {
            (_, Some('q'), _) | (_, _, Some('c' | 'd')) => self.departure = Some(Departure::Leave),
            (KeyCode::Esc, ..) => self.roster.widen(),
            (KeyCode::Enter, ..) => self.visit(false),
            (_, Some('w'), _) | (_, _, Some('o')) => self.visit(true),
            (_, Some('n'), _) => self.form = Some(Form::Start),
            (_, Some('r'), _) => {
                self.review = self.roster.selected().map(|session| Review::new(&session.id));
            }
            (_, Some('/'), _) => {
                self.form = Some(Form::Filter(Editor::with_text(&self.roster.filter).into()));
            }
            (_, Some('s'), _) => self.form = Some(Form::Search(Box::default())),
            (_, Some('o'), _) => self.roster.is_unfolded = !self.roster.is_unfolded,
            (_, Some('?'), _) => self.form = Some(Form::Help),
            (_, Some('j'), _) => self.roster.navigate(&KeyCode::Down.into()),
            (_, Some('k'), _) => self.roster.navigate(&KeyCode::Up.into()),
            (_, Some('a'), _) => {
                let mut sessions = self.roster.selected().into_iter().chain(self.roster.shown());
                match sessions.find(|session| !session.asks.is_empty()).cloned() {
                    Some(session) => {
                        self.roster.select(Some(session.id.clone()));
                        self.open(&session, 'a', now);
                    }
                    None => self.tell("No session here is asking."),
                }
            }
            (_, Some(letter), _) => {
                if let Some(session) = self.roster.selected().cloned() {
                    self.open(&session, letter, now);
                }
            }
            _ => self.roster.navigate(&key),
        }
    }

    fn key_in_review(&mut self, key: KeyEvent, now: Instant) {
        let Some(review) = &mut self.review else { return };
        let session = self.roster.get(&review.id).cloned();
        match (character(&key), session) {
            _ if is_escape(&key) => self.review = None,
            (Some('q'), _) | (_, None) => self.review = None,
            (Some('u'), Some(session)) => {
                let dialog = |(file, name)| Form::Confirm(Dialog::take_back(&session, file, name));
                self.form = review.selected().map(dialog);
            }
            // The session's last rewind may be one that was made elsewhere, of whole turns.
            (Some('b'), Some(session)) if review.taken_back > 0 => {
                review.taken_back -= 1;
                self.intents.push(Intent::Do(Action::BringBack(session.id)));
            }
            (Some(letter @ ('a' | 'c' | 'm' | 'p')), Some(session)) => {
                self.open(&session, letter, now);
            }
            _ => review.key(&key),
        }
    }

    /// Opens the form that this letter has for a session.
    fn open(&mut self, session: &Session, letter: char, now: Instant) {
        let name = name_or_id(session);
        let id = session.id.clone();
        let is_running = session.turn_id.is_some();
        match letter {
            'p' => self.form = Some(Form::Prompt(id)),
            'a' if let Some(ask) = session.asks.first() => {
                let form = AskForm::new(session, ask.clone()).without_key_for_always();
                self.form = Some(Form::Ask(id, form.into(), now + GUARD));
            }
            'm' if session.worktree.is_none() => {
                self.tell(format!("{name} has no worktree, so there is nothing to merge."));
            }
            'm' if is_running => self.tell(format!("{name} is at work; wait, or cancel with c.")),
            'm' => self.form = Some(Form::Merge(id, Dialog::merge(session, self.merge_options))),
            'c' if is_running => self.form = Some(Form::Confirm(Dialog::cancel(session))),
            'c' => self.tell(format!("{name} has no turn to cancel.")),
            'x' => self.form = Some(Form::Confirm(Dialog::close(session))),
            _ => {}
        }
    }

    fn visit(&mut self, is_watching: bool) {
        // Without the daemon there would be nothing to draw.
        if let Some(session) = self.roster.selected()
            && self.outage.is_none()
        {
            self.departure = Some(Departure::Visit(Visit { id: session.id.clone(), is_watching }));
        }
    }

    /// Returns the form that is open afterwards.
    fn key_in_form(&mut self, mut form: Form, key: KeyEvent, now: Instant) -> Option<Form> {
        let stays = match &mut form {
            Form::Ask(_, ask, _) if is_escape(&key) => ask.close_words(),
            Form::Filter(_) if is_escape(&key) => {
                self.roster.filter.clear();
                false
            }
            _ if is_escape(&key) => false,
            Form::Help => false,
            Form::Start => {
                if let Some(task) = self.start.key(key) {
                    self.act(Action::Start(task));
                }
                true
            }
            Form::Prompt(id) => self.key_in_prompt(id, key),
            Form::Ask(_, _, moment) if now < *moment => true,
            Form::Ask(_, ask, _) => match ask.key(key) {
                Some(answer) => {
                    self.act(Action::Answer(answer));
                    false
                }
                None => true,
            },
            Form::Merge(id, dialog) => {
                if let Some(session) = self.roster.get(id)
                    && self.merge_options.toggle(&key)
                {
                    *dialog = Dialog::merge(session, self.merge_options);
                    true
                } else {
                    self.key_in_dialog(dialog, &key)
                }
            }
            Form::Confirm(dialog) => self.key_in_dialog(dialog, &key),
            Form::Filter(words) => self.key_in_filter(words, key),
            Form::Search(words) => self.key_in_search(words, key),
        };
        if stays { Some(form) } else { self.form.take() }
    }

    // Each of the following returns whether its form stays open.

    fn key_in_prompt(&mut self, id: &str, key: KeyEvent) -> bool {
        let draft = self.drafts.entry(id.into()).or_default();
        if !is_sent_by(draft, key) {
            return true;
        }
        let mentions = mentions(&draft.written());
        let text = std::mem::take(draft).text().trim().to_owned();
        self.act(Action::Prompt { id: id.into(), text, mentions });
        false
    }

    fn key_in_dialog(&mut self, dialog: &mut Dialog, key: &KeyEvent) -> bool {
        match dialog.key(key) {
            Verdict::Open => return true,
            Verdict::Dismissed => {}
            Verdict::Chosen(action) => self.act(*action),
        }
        false
    }

    fn key_in_filter(&mut self, words: &mut Editor, key: KeyEvent) -> bool {
        match key.code {
            KeyCode::Enter => return false,
            KeyCode::Up | KeyCode::Down => self.roster.navigate(&key),
            _ => words.key(key),
        }
        self.roster.filter = words.text().trim().to_owned();
        true
    }

    fn key_in_search(&mut self, words: &mut Editor, key: KeyEvent) -> bool {
        if key.code != KeyCode::Enter {
            words.key(key);
            return true;
        }
        let words = words.text().trim().to_owned();
        if !words.is_empty() {
            self.tell("Searching…");
            self.intents.push(Intent::Read(Query::Search(words)));
        }
        false
    }

    pub fn act(&mut self, action: Action) {
        match &action {
            Action::Start(_) => {
                self.start.is_starting = true;
                self.form = Some(Form::Start);
            }
            Action::Merge(merge) => {
                self.tell(format!("Merging {}…", self.name(&merge.session_id)));
                self.review = None;
            }
            _ => {}
        }
        self.intents.push(Intent::Do(action));
    }
}
