//! A permission request, a plan or a series of questions, as a form.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::{Answer, Ask, Decision, EditMode, Question, Session};

use super::{Editor, Menu, numbered};
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{count, short_id};
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::tty::character;
use crate::terminal::view::{INDENT, hints, indented, muted, request, rule, wrapped};

const WORDS_ROWS: usize = 4;
/// From this height on, a blank row sets the keys apart.
const MIN_ROWS_FOR_SPACER: usize = 22;

#[derive(Default)]
pub struct AskForm {
    pub ask: Ask,
    session_id: String,
    cwd: PathBuf,
    answers: Vec<Vec<String>>,
    menu: Menu,
    /// The options that are ticked, where a question takes several.
    ticked: BTreeSet<usize>,
    /// The user's own words: a reason for a refusal, or an answer.
    words: Option<Editor>,
    /// Whether those words are the rule that "always" stores.
    edits_rule: bool,
    lacks_key_for_always: bool,
    body: Body,
}

/// The rows of what is asked. A diff may have thousands, so they are kept between frames.
#[derive(Default)]
struct Body {
    width: usize,
    rows: Vec<Line>,
    top: usize,
    page: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Decide(Decision),
    Option(usize),
    OwnWords,
    EditRule,
    /// Approves a plan, and changes to this edit mode.
    Build(EditMode),
    Skip,
}

impl AskForm {
    pub fn new(session: &Session, ask: Ask) -> Self {
        Self { ask, session_id: session.id.clone(), cwd: session.cwd.clone(), ..Self::default() }
    }

    /// For a form that `a` has opened, which a second `a` must not confirm.
    pub fn without_key_for_always(self) -> Self {
        Self { lacks_key_for_always: true, ..self }
    }

    /// Whether typing this means something here.
    pub fn takes(&self, typed: char) -> bool {
        self.takes_text() || self.choice_for(typed).is_some()
    }

    pub fn takes_text(&self) -> bool {
        self.is_writing() || self.question().is_some()
    }

    pub fn is_writing(&self) -> bool {
        self.words.is_some()
    }

    /// Goes back from the user's own words to the choices. Returns whether there were any.
    pub fn close_words(&mut self) -> bool {
        self.edits_rule = false;
        self.words.take().is_some()
    }

    pub fn paste(&mut self, text: &str) {
        self.words.get_or_insert_default().paste(text);
    }

    /// Returns the answer once it is whole.
    pub fn key(&mut self, key: KeyEvent) -> Option<Answer> {
        let choices = self.choices();
        match (key.code, &mut self.words) {
            (KeyCode::PageUp, _) => self.body.top = self.body.top.saturating_sub(self.body.page),
            (KeyCode::PageDown, _) => self.body.top += self.body.page,
            (KeyCode::Enter, Some(words)) if self.edits_rule => {
                let rule = Some(words.text().trim().to_owned());
                return Some(Answer { rule, ..self.finish(Decision::Always, None)? });
            }
            (KeyCode::Enter, Some(words)) => {
                let words = words.text().trim().to_owned();
                let words = if words.is_empty() { None } else { Some(words) };
                return self.finish(Decision::Deny, words);
            }
            (_, Some(words)) => words.key(key),
            (KeyCode::Enter, None) => return self.choose(choices[self.menu.selected]),
            _ if self.menu.navigate(&key, choices.len()) => {}
            _ => return self.typed(character(&key)?),
        }
        None
    }

    /// `keys` are those of the surrounding screen. What doesn't fit of the body can be scrolled to.
    pub fn rows(&mut self, has_focus: bool, keys: &[(&str, &str)], size: Size) -> Vec<Line> {
        let Size { width, height } = size;
        let style = if has_focus { theme().accent } else { theme().border };
        let mut controls = self.controls(has_focus, width);
        if height >= MIN_ROWS_FOR_SPACER {
            controls.push(Line::default());
        }
        controls.push(hints(&[self.keys(has_focus), keys].concat(), width));
        if self.body.width != width {
            let room = width.saturating_sub(INDENT.len());
            let rows = match self.question() {
                Some(question) => wrapped(BOLD, &question.question, room),
                None => request(&self.ask, &self.cwd, room),
            };
            self.body.width = width;
            self.body.rows = rows;
        }
        let mut rows = vec![rule(style, Line::new(theme().accent.bold(), self.title()), width)];
        let body = self.body.window(height.saturating_sub(controls.len() + 2));
        rows.extend(body.into_iter().map(indented));
        rows.push(Line::default());
        rows.extend(controls);
        rows
    }

    fn question(&self) -> Option<&Question> {
        self.ask.questions.as_ref()?.get(self.answers.len())
    }

    fn is_multiple(&self) -> bool {
        self.question().is_some_and(|question| question.multiple == Some(true))
    }

    fn choices(&self) -> Vec<Choice> {
        let Some(question) = self.question() else {
            let mut choices = vec![Choice::Decide(Decision::Allow)];
            let modes = self.ask.edit_modes.iter().flatten();
            choices.extend(modes.filter_map(|mode| mode.parse().ok()).map(Choice::Build));
            if self.ask.rule.is_some() {
                choices.push(Choice::Decide(Decision::Always));
            }
            choices.extend([Choice::Decide(Decision::Deny), Choice::OwnWords]);
            if self.ask.rule.is_some() {
                choices.push(Choice::EditRule);
            }
            return choices;
        };
        let options = (0..question.options.len()).map(Choice::Option);
        options.chain([Choice::OwnWords, Choice::Skip]).collect()
    }

    fn choice_for(&self, typed: char) -> Option<Choice> {
        let choices = self.choices();
        let choice = match typed {
            'y' => Choice::Decide(Decision::Allow),
            'a' if !self.lacks_key_for_always => Choice::Decide(Decision::Always),
            'e' => Choice::EditRule,
            'n' => Choice::Decide(Decision::Deny),
            ' ' if self.is_multiple() => choices[self.menu.selected],
            // With no options, a number is most likely the start of the answer.
            _ if self.question().is_some_and(|question| question.options.is_empty()) => {
                return None;
            }
            digit => choices[numbered(digit, choices.len())?],
        };
        if choices.contains(&choice) { Some(choice) } else { None }
    }

    fn typed(&mut self, typed: char) -> Option<Answer> {
        match self.choice_for(typed) {
            Some(Choice::Option(index)) if self.is_multiple() => {
                let was_ticked = self.ticked.remove(&index);
                if !was_ticked {
                    self.ticked.insert(index);
                }
            }
            Some(choice) => return self.choose(choice),
            None if self.takes_text() => self.paste(&typed.to_string()),
            None => {}
        }
        None
    }

    fn choose(&mut self, choice: Choice) -> Option<Answer> {
        match choice {
            Choice::Decide(decision) => return self.finish(decision, None),
            Choice::OwnWords => {
                self.words = Some(Editor::default());
                return None;
            }
            Choice::Build(mode) => {
                return Some(Answer { edits: Some(mode), ..self.finish(Decision::Allow, None)? });
            }
            Choice::EditRule => {
                self.words = Some(Editor::with_text(self.ask.rule.as_deref()?));
                self.edits_rule = true;
                return None;
            }
            Choice::Option(index) if self.ticked.is_empty() => {
                self.ticked.insert(index);
            }
            Choice::Option(_) => {}
            Choice::Skip => self.ticked.clear(),
        }
        self.finish(Decision::Deny, None)
    }

    /// Ends the request with the decision, or else the question with what is ticked.
    fn finish(&mut self, decision: Decision, words: Option<String>) -> Option<Answer> {
        let session_id = self.session_id.clone();
        let ask_id = self.ask.ask_id.clone();
        let Some(question) = self.question() else {
            let decision = Some(decision);
            return Some(Answer {
                session_id,
                ask_id,
                decision,
                reason: words,
                ..Answer::default()
            });
        };
        let labels = self.ticked.iter().map(|index| question.options[*index].label.clone());
        self.answers.push(labels.chain(words).collect());
        self.menu = Menu::default();
        self.ticked.clear();
        self.words = None;
        self.body = Body::default();
        if self.question().is_some() {
            return None;
        }
        let answers = std::mem::take(&mut self.answers);
        Some(Answer { session_id, ask_id, answers: Some(answers), ..Answer::default() })
    }

    fn title(&self) -> String {
        let title = match self.ask.questions.as_ref().map(Vec::len) {
            None if self.ask.plan.is_some() => "Approve this plan?".into(),
            None => "Allow this?".into(),
            Some(..2) => "Question".into(),
            Some(all) => format!("Question {} of {all}", self.answers.len() + 1),
        };
        match (&self.ask.plugin, &self.ask.child_id) {
            // A caller that is no plugin has its kind in its name.
            (Some(caller), _) if caller.contains(' ') => format!("{title} From the {caller}"),
            (Some(plugin), _) => format!("{title} From the plugin {plugin}"),
            (_, Some(id)) => format!("{title} From sub-agent {}", short_id(id)),
            _ => title,
        }
    }

    fn controls(&self, has_focus: bool, width: usize) -> Vec<Line> {
        if let Some(words) = &self.words {
            let hint = if self.question().is_some() {
                "Your answer"
            } else if self.ask.plan.is_some() {
                "What to change in the plan"
            } else if self.edits_rule {
                "The rule to store"
            } else {
                "Why not, or what to do instead"
            };
            return words.rows(hint, has_focus, width, WORDS_ROWS);
        }
        let labels = self.choices().into_iter().map(|choice| self.label(choice)).collect();
        let menu = if has_focus { &self.menu } else { &Menu { selected: usize::MAX } };
        menu.numbered_rows(labels, width)
    }

    fn label(&self, choice: Choice) -> Line {
        let keyed = |line: Line, key| line.join(muted(format!(" ({key})")));
        match (choice, self.question()) {
            (Choice::Decide(Decision::Allow), _) => keyed("Yes".into(), 'y'),
            (Choice::Decide(Decision::Always), _) => {
                let rule = self.ask.rule.as_deref().unwrap_or_default();
                let label = Line::from("Yes, and always allow ").then(theme().code, rule);
                if self.lacks_key_for_always { label } else { keyed(label, 'a') }
            }
            (Choice::Decide(Decision::Deny), _) => keyed("No".into(), 'n'),
            (Choice::Option(index), Some(question)) => {
                let option = &question.options[index];
                let tick = if self.ticked.contains(&index) { "[x] " } else { "[ ] " };
                let description = option.description.as_ref().map(|text| format!("  {text}"));
                Line::from(if self.is_multiple() { tick } else { "" })
                    .then(PLAIN, &option.label)
                    .join(muted(description.unwrap_or_default()))
            }
            (Choice::EditRule, _) => keyed("Always, but edit the rule first".into(), 'e'),
            (Choice::Build(mode), _) => format!("Yes, in the edit mode {mode}").as_str().into(),
            (Choice::OwnWords, _) if self.ask.plan.is_some() => "No, and say what to change".into(),
            (Choice::Skip, _) => "Skip".into(),
            (_, Some(_)) => "Type an answer".into(),
            (_, None) => "No, and say why".into(),
        }
    }

    fn keys(&self, has_focus: bool) -> &'static [(&'static str, &'static str)] {
        match (has_focus, self.is_writing()) {
            (false, _) => &[],
            (_, true) if self.edits_rule => &[("Enter", "allows, and stores this rule")],
            (_, true) => &[("Enter", "sends")],
            _ if self.is_multiple() => &[("Space", "ticks"), ("Enter", "confirms")],
            _ => &[("Enter", "confirms")],
        }
    }
}

impl Body {
    fn window(&mut self, height: usize) -> Vec<Line> {
        if self.rows.len() <= height.max(2) {
            return self.rows.clone();
        }
        self.page = height.saturating_sub(1).max(1);
        self.top = self.top.min(self.rows.len() - self.page);
        let note = match self.rows.len() - self.top - self.page {
            0 => format!("↑ {} (PgUp)", count(self.top, "more row")),
            below => format!("↓ {} (PgDn)", count(below, "more row")),
        };
        [&self.rows[self.top..][..self.page], &[Line::new(theme().warning, note)]].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Presses the keys, with a line break for Enter, and gives what the last one sends.
    fn pressed(ask: Ask, keys: &str) -> Answer {
        let mut form = AskForm { ask, ..AskForm::default() };
        let mut answer = None;
        for key in keys.chars() {
            answer = form.key(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) }.into());
        }
        answer.unwrap()
    }

    #[test]
    fn the_rule_can_be_edited() {
        let answer = pressed(Ask { rule: Some("a".into()), ..Ask::default() }, "e, b\n");
        assert_eq!((answer.decision, answer.rule), (Some(Decision::Always), Some("a, b".into())));
    }

    #[test]
    fn a_plan_is_approved_in_a_mode_or_sent_back() {
        let edit_modes = Some(vec!["later".into(), "contained".into()]);
        let ask = Ask { plan: Some("Do it.".into()), edit_modes, ..Ask::default() };
        let answer = pressed(ask.clone(), "2");
        assert_eq!(
            (answer.decision, answer.edits),
            (Some(Decision::Allow), Some(EditMode::Contained))
        );
        let answer = pressed(ask, "4Less\n");
        assert_eq!((answer.decision, answer.reason), (Some(Decision::Deny), Some("Less".into())));
    }
}
