//! `top` as a state machine: keys and updates go in, rows and intents come out.

use std::collections::HashMap;
use std::time::Instant;

use anstyle::Style;
use cxagent_protocol::{DaemonEvent, Endpoint, Merged, Session, SessionKind};

use super::dialog::{Dialog, MergeOptions};
use super::message::{Departure, Intent, Redraw, Update};
use super::preview::{Preview, merge_result};
use super::review::Review;
use super::roster::Roster;
use super::start::StartForm;
use crate::output::PLAIN;
use crate::render::{name_or_id, short_id};
use crate::terminal::alerts;
use crate::terminal::theme::theme;
use crate::terminal::view::{Group, Standing};
use crate::terminal::widget::{AskForm, Editor};

#[derive(Default)]
pub struct Board {
    pub roster: Roster,
    pub preview: Preview,
    /// While there is one, it takes the place of the list.
    pub review: Option<Review>,
    pub form: Option<Form>,
    /// It outlasts its form, so that the next task has the same folder and check.
    pub start: StartForm,
    pub merge_options: MergeOptions,
    /// The prompts that were not sent, by the ids of their sessions.
    pub drafts: HashMap<String, Editor>,
    pub slots: Slots,
    /// Why there is no connection.
    pub outage: Option<String>,
    /// Shown until the next key.
    pub message: Option<(Style, String)>,
    pub intents: Vec<Intent>,
    pub departure: Option<Departure>,
}

/// What takes the keys in place of the list. Only a key opens one, so none catches keys that were
/// meant for something else. A lone text is the id of a session.
pub enum Form {
    Start,
    Prompt(String),
    /// The ask takes keys from the moment on.
    Ask(String, Box<AskForm>, Instant),
    Merge(String, Dialog),
    Confirm(Dialog),
    Filter(Box<Editor>),
    Search(Box<Editor>),
    Help,
}

#[derive(Default)]
pub struct Slots {
    pub endpoints: Vec<Endpoint>,
    pub is_loading: bool,
    /// Whether no session has changed since the endpoints were asked for.
    pub is_fresh: bool,
}

impl Board {
    pub fn new(start: StartForm) -> Self {
        Self { start, ..Self::default() }
    }

    pub fn update(&mut self, update: Update) -> Redraw {
        match update {
            Update::All(sessions) => {
                self.roster.replace_all(sessions);
                self.slots.is_fresh = false;
            }
            Update::Change(change) => return self.apply(change),
            Update::Outage(outage) => self.outage = outage,
            Update::Endpoints(endpoints) => return self.show_endpoints(endpoints),
            Update::Log(query, events) => return self.preview.add(&query, events),
            Update::Changes(id, changes) => {
                if let Some(review) = &mut self.review
                    && review.id == id
                {
                    review.show(changes);
                }
            }
            Update::Found(words, sessions) => {
                self.roster.show_found(words, sessions);
                self.message = None;
            }
            Update::Started(session) => self.show_started(*session),
            Update::NeedsTrust(task) => {
                self.start.is_starting = false;
                if matches!(self.form, Some(Form::Start)) {
                    self.form = Some(Form::Confirm(Dialog::trust(&task)));
                } else {
                    self.fail("Nothing was started, since the folder is new; n has your prompt.");
                }
            }
            Update::NeedsApproval(task) => {
                self.start.is_starting = false;
                if matches!(self.form, Some(Form::Start)) {
                    self.departure = Some(Departure::Approve(task.into()));
                } else {
                    self.fail(
                        "Nothing was started, since settings wait for you; n has your prompt.",
                    );
                }
            }
            Update::NotStarted(error) => {
                self.start.is_starting = false;
                self.fail(error);
            }
            Update::Unsent { id, text, error } => {
                self.drafts.entry(id).or_default().paste(&text);
                self.fail(format!("The prompt was not sent, and p has it: {error}"));
            }
            Update::Merged(id, merged) => self.show_merged(&id, &merged),
            Update::TookBack(id, text) => {
                if let Some(review) = &mut self.review
                    && review.id == id
                {
                    review.taken_back += 1;
                }
                self.tell(text);
            }
            Update::Done(text) if text.is_empty() => {}
            Update::Done(text) => self.tell(text),
            Update::Failed(error) => self.fail(error),
        }
        Redraw::Now
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.message = Some((PLAIN, text.into()));
    }

    pub fn fail(&mut self, text: impl Into<String>) {
        self.message = Some((theme().bad, text.into()));
    }

    pub fn name<'a>(&'a self, id: &'a str) -> &'a str {
        self.roster.get(id).map_or(short_id(id), name_or_id)
    }

    pub fn is_busy(&self) -> bool {
        let is_busy = |session: &Session| Standing::of(session).group == Group::Working;
        self.outage.is_none() && self.roster.all().any(is_busy)
    }

    /// When an ask begins to take keys, if that is still to come.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        match self.form {
            Some(Form::Ask(_, _, moment)) if moment > now => Some(moment),
            _ => None,
        }
    }

    fn apply(&mut self, change: DaemonEvent) -> Redraw {
        match change {
            DaemonEvent::Changed(changed) => {
                let session = *changed.session;
                if is_news(self.roster.get(&session.id), &session) {
                    self.intents.push(Intent::Notify(alerts::news(&session)));
                }
                self.roster.insert(session);
            }
            DaemonEvent::Deleted(deleted) => {
                self.roster.remove(&deleted.session_id);
                self.review.take_if(|review| review.id == deleted.session_id);
            }
            DaemonEvent::Config(_) | DaemonEvent::Unknown => {}
        }
        self.slots.is_fresh = false;
        Redraw::Soon
    }

    fn show_endpoints(&mut self, endpoints: Result<Vec<Endpoint>, String>) -> Redraw {
        self.slots.is_loading = false;
        match endpoints {
            Ok(endpoints) if self.slots.is_fresh && endpoints == self.slots.endpoints => {
                return Redraw::Never;
            }
            Ok(endpoints) => self.slots.endpoints = endpoints,
            Err(error) => self.fail(error),
        }
        Redraw::Soon
    }

    fn show_started(&mut self, session: Session) {
        self.start.clear();
        self.form.take_if(|form| matches!(form, Form::Start));
        self.tell(format!("Started {}.", name_or_id(&session)));
        self.roster.widen();
        self.roster.select(Some(session.id.clone()));
        self.roster.insert_if_new(session);
    }

    fn show_merged(&mut self, id: &str, merged: &Merged) {
        // The preview has the result, unless that is long or the user has turned elsewhere.
        let is_selected = self.roster.selected().is_some_and(|session| session.id == id);
        let (style, text) = merge_result(merged);
        if is_selected && self.review.is_none() && self.preview.is_shown && !text.contains('\n') {
            self.message = None;
            return;
        }
        self.message = Some((style, format!("{}: {text}", self.name(id))));
    }
}

/// Whether an ask has opened, or the session has come to rest.
fn is_news(old: Option<&Session>, new: &Session) -> bool {
    if let Some(ask) = new.asks.last() {
        return old.is_none_or(|old| !old.asks.iter().any(|known| known.ask_id == ask.ask_id));
    }
    let Some(old) = old else { return false };
    // Changes are merged, so all that shows of a short turn may be its usage.
    let has_worked = old.turn_id.is_some() || old.usage != new.usage;
    // A script waits for its one-shot run, and no person does.
    let is_awaited = new.kind != Some(SessionKind::OneShot) || new.worktree.is_some();
    has_worked && is_awaited && Standing::of(new).group != Group::Working
}
