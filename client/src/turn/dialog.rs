//! Puts a turn's asks to the person at the terminal, one after another.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use cxagent_protocol::{Answer, Ask, Decision, EventBody, OnAsk, Question};
use nix::sys::termios::{FlushArg, tcflush};
use nix::unistd::{getpgrp, tcgetpgrp};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::{output, render};

/// The longest line that a terminal delivers.
const LINE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Dialog {
    /// None when nobody can be asked.
    terminal: Option<File>,
    asks: VecDeque<Ask>,
    /// What is answered so far of the first ask. None until that ask is on the screen.
    answers: Option<Vec<Vec<String>>>,
    /// The ask that was answered last.
    answered: Option<Ask>,
}

impl Dialog {
    /// When stdin carried the prompt or a file, the keyboard is found behind it.
    pub fn open(stdin_was_input: bool) -> Self {
        let terminal = if io::stdin().is_terminal() {
            io::stdin().as_fd().try_clone_to_owned().ok().map(File::from)
        } else if stdin_was_input {
            File::open("/dev/tty").ok()
        } else {
            None
        };
        // A background job that read the terminal would be stopped.
        let is_ours = |terminal: &File| !tcgetpgrp(terminal).is_ok_and(|group| group != getpgrp());
        let terminal = terminal.filter(|terminal| io::stderr().is_terminal() && is_ours(terminal));
        Self { terminal, ..Self::default() }
    }

    pub fn is_attended(&self) -> bool {
        self.terminal.is_some()
    }

    /// What becomes of asks unless a flag says. Those of detached work wait for any client.
    pub fn default_policy(&self, is_detached: bool) -> OnAsk {
        if is_detached || self.is_attended() { OnAsk::Wait } else { OnAsk::Deny }
    }

    pub(super) fn has_asks(&self) -> bool {
        !self.asks.is_empty()
    }

    pub(super) fn observe(&mut self, event: &EventBody) {
        match event {
            EventBody::Ask(ask) if self.is_attended() => self.asks.push_back(ask.clone()),
            EventBody::AskClosed(closed) => {
                let is_first = self.asks.front().is_some_and(|ask| ask.ask_id == closed.ask_id);
                if is_first && self.answers.take().is_some() {
                    // The cursor still stands after the question.
                    output::note("");
                }
                self.asks.retain(|ask| ask.ask_id != closed.ask_id);
            }
            _ => {}
        }
    }

    /// Waits for an ask and the user's answer to it. It is safe in `select!`.
    pub(super) async fn answer(&mut self) -> Result<Answer> {
        let (Some(terminal), Some(ask)) = (&self.terminal, self.asks.front()) else {
            return std::future::pending().await;
        };
        if self.answers.is_none() {
            // What was typed before the ask appeared is no answer to it.
            tcflush(terminal, FlushArg::TCIFLUSH).context("can't use the terminal")?;
            output::notes(render::ask(ask));
            prompt(ask, 0);
        }
        let answers = self.answers.get_or_insert_default();
        let mut answer = loop {
            let line = read_line(terminal).await.context("can't read the terminal")?;
            if let Some(answer) = interpret(ask, answers, line.as_deref()) {
                break answer;
            }
            prompt(ask, answers.len());
        };
        answer.ask_id = ask.ask_id.clone();
        self.answers = None;
        self.answered = self.asks.pop_front();
        Ok(answer)
    }

    /// Puts the last ask again, since the daemon refused its answer.
    pub(super) fn repeat(&mut self) {
        if let Some(ask) = self.answered.take() {
            self.asks.push_front(ask);
        }
    }
}

fn prompt(ask: &Ask, answered: usize) {
    match ask.questions.as_ref().and_then(|questions| questions.get(answered)) {
        Some(question) => {
            output::notes(render::question(question));
            output::prompt("  Your answer (Enter skips):");
        }
        None if ask.plan.is_some() => {
            let modes = ask.edit_modes.as_deref().unwrap_or_default().join("|");
            output::prompt(&format!("  Approve? [y]es [{modes}], [n]o [what to change]:"));
        }
        None if ask.rule.is_some() => {
            output::prompt("  Allow? [y]es, [a]lways [rule], [n]o [reason]:")
        }
        None => output::prompt("  Allow? [y]es, [n]o [reason]:"),
    }
}

/// None at the end of input. It waits without a thread, which would swallow a later line.
async fn read_line(mut terminal: &File) -> io::Result<Option<String>> {
    // SAFETY: the descriptor is borrowed, so it stays open for as long as it is registered.
    #[allow(unsafe_code)]
    let readiness =
        unsafe { AsyncFd::register_with_interest(terminal.as_fd(), Interest::READABLE) }?;
    readiness.readable().await?.retain_ready();
    let mut line = [0; LINE_BYTES];
    let length = terminal.read(&mut line)?;
    if length == 0 {
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(&line[..length]).trim().to_owned()))
}

/// The whole answer, or None if the user has more to say.
fn interpret(ask: &Ask, answers: &mut Vec<Vec<String>>, line: Option<&str>) -> Option<Answer> {
    if let Some(questions) = &ask.questions {
        if let Some(question) = questions.get(answers.len()) {
            answers.push(choices(question, line.unwrap_or_default()));
        }
        if answers.len() < questions.len() {
            return None;
        }
        return Some(Answer { answers: Some(answers.clone()), ..Default::default() });
    }
    let line = line.unwrap_or("no");
    let (word, reason) = line.split_once([' ', ',']).unwrap_or((line, ""));
    let reason = reason.trim();
    let reason = if reason.is_empty() { None } else { Some(reason.to_owned()) };
    // "yes, but only…" and "a bad idea" approve nothing.
    let decision = match (word.to_lowercase().as_str(), &reason) {
        ("y" | "yes", None) => Decision::Allow,
        ("y" | "yes", Some(mode)) if ask.plan.is_some() => {
            let edits = Some(mode.parse().ok()?);
            return Some(Answer { decision: Some(Decision::Allow), edits, ..Default::default() });
        }
        ("a" | "always", None) if ask.rule.is_some() => Decision::Always,
        ("a" | "always", Some(rule)) if ask.rule.is_some() && rule.ends_with(')') => {
            let decision = Some(Decision::Always);
            return Some(Answer { decision, rule: Some(rule.clone()), ..Default::default() });
        }
        ("n" | "no", _) => Decision::Deny,
        _ => return None,
    };
    Some(Answer { decision: Some(decision), reason, ..Default::default() })
}

/// Numbers stand for options, and anything else is an answer in the user's own words.
pub fn choices(question: &Question, line: &str) -> Vec<String> {
    // A label may itself be a number.
    if question.options.iter().any(|option| option.label == line) {
        return vec![line.into()];
    }
    let label = |number: &str| {
        let option = question.options.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(option.label.clone())
    };
    let words = line.split([' ', ',']).filter(|word| !word.is_empty());
    match words.map(label).collect::<Option<Vec<_>>>() {
        Some(labels) if labels.len() <= 1 || question.multiple == Some(true) => labels,
        _ => vec![line.into()],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Types the lines, and returns what the last one sends.
    fn typed(mut ask: Value, lines: &[Option<&str>]) -> Value {
        ask["askId"] = "a".into();
        ask["kind"] = "permission".into();
        ask["summary"] = "".into();
        let ask = serde_json::from_value(ask).unwrap();
        let mut answers = Vec::new();
        let sent: Vec<_> = lines.iter().map(|line| interpret(&ask, &mut answers, *line)).collect();
        let Some(answer) = &sent[lines.len() - 1] else { return Value::Null };
        answer.answers.as_ref().map_or(json!([answer.decision, answer.reason]), |all| json!(all))
    }

    #[test]
    fn only_a_plain_yes_allows() {
        for (line, sent) in [
            (Some("Y"), json!(["allow", null])),
            (Some("always"), json!(["always", null])),
            (Some("no, use make"), json!(["deny", "use make"])),
            (None, json!(["deny", null])),
            (Some(""), Value::Null),
            (Some("yes but not that"), Value::Null),
            (Some("a bad idea"), Value::Null),
        ] {
            assert_eq!(typed(json!({"rule": "run_shell(ls *)"}), &[line]), sent, "{line:?}");
        }
        assert_eq!(typed(json!({}), &[Some("a")]), Value::Null);
    }

    #[test]
    fn a_rule_or_an_edit_mode_may_follow_the_word() {
        let answer = |ask: &Ask, line| interpret(ask, &mut Vec::new(), Some(line));
        let ask = Ask { rule: Some("run_shell(ls *)".into()), ..Ask::default() };
        assert_eq!(answer(&ask, "a run_shell(ls -l)").unwrap().rule.unwrap(), "run_shell(ls -l)");
        let ask = Ask { plan: Some("Do it.".into()), ..Ask::default() };
        assert_eq!(json!(answer(&ask, "y contained").unwrap().edits), "contained");
        assert_eq!(answer(&ask, "yes but slowly"), None);
    }

    #[test]
    fn numbers_pick_options_and_other_text_stays() {
        let options = json!([{"label": "red"}, {"label": "blue"}]);
        let one = json!({"question": "?", "options": options});
        let many = json!({"question": "?", "options": options, "multiple": true});
        let ask = json!({"questions": [one, one, one, one, many]});
        let lines = [Some("2"), Some("3"), Some("1 2"), None, Some("1, 2")];
        assert_eq!(typed(ask, &lines), json!([["blue"], ["3"], ["1 2"], [], ["red", "blue"]]));
    }
}
