//! Asks. Nothing is cut here, since a person decides on what is shown.

use cxagent_protocol::{Ask, AskClosed, AskKind, Question, Resolution};

use super::{diff, labelled, short_id};
use crate::output::{BOLD, DIM, Line, PLAIN, YELLOW};

/// All that a person needs to decide on a permission, or the summary of a question.
pub fn ask(ask: &Ask) -> Vec<Line> {
    let mut details = Vec::new();
    if let Some(child_id) = &ask.child_id {
        details.push(Line::new(DIM, format!("from the sub-agent {}", short_id(child_id))));
    }
    if let Some(command) = unsummarized_command(ask) {
        details.extend(labelled(DIM, "$ ", command));
    }
    if let Some(plan) = &ask.plan {
        details.extend(Line::each(PLAIN, plan));
    }
    if let Some(text) = &ask.diff {
        details.extend(diff(text));
    }
    for path in ask.paths.iter().flatten() {
        details.extend(labelled(DIM, "path: ", &path.to_string_lossy()));
    }
    if let Some(reason) = &ask.reason {
        details.extend(labelled(DIM, "why: ", reason));
    }
    if let Some(rule) = &ask.rule {
        details.extend(labelled(DIM, "always allows: ", rule));
    }

    let mut lines = labelled(YELLOW.bold(), "? ", &ask.summary);
    lines.extend(details.into_iter().map(|line| Line::from("  ").join(line)));
    lines
}

/// The command that an ask is about, unless its summary shows that exactly.
pub fn unsummarized_command(ask: &Ask) -> Option<&str> {
    let command = ask.arguments.as_ref()?.get("command")?.as_str()?;
    if ask.summary.contains(command) { None } else { Some(command) }
}

pub fn ask_and_questions(ask: &Ask) -> Vec<Line> {
    let questions = ask.questions.iter().flatten().flat_map(question);
    self::ask(ask).into_iter().chain(questions).collect()
}

pub fn question(question: &Question) -> Vec<Line> {
    let mut lines = labelled(PLAIN, "  ", &question.question);
    for (number, option) in (1..).zip(&question.options) {
        let line = Line::new(BOLD, format!("    {number}. ")).then(PLAIN, &option.label);
        lines.push(match &option.description {
            Some(description) => line.then(DIM, format!("  {description}")),
            None => line,
        });
    }
    lines
}

/// Says what was decided and from which client, unless the ask was withdrawn.
pub fn decision(closed: &AskClosed) -> Option<String> {
    let verb = match closed.decision {
        Resolution::Allow if closed.amended == Some(true) => "amended and allowed",
        Resolution::Allow => "allowed",
        Resolution::Always => "always allowed",
        Resolution::Deny => "denied",
        Resolution::Answered => "answered",
        _ => return None,
    };
    Some(match closed.by.as_str() {
        "rule" => format!("{verb} by a new rule"),
        "daemon" => format!("{verb} by the daemon"),
        _ => format!("{verb} from {}", closed.answerer()),
    })
}

pub fn how_to_answer(ask: &Ask) -> Line {
    let id = short_id(&ask.ask_id);
    let commands = match ask.kind {
        AskKind::Question => format!("`cxagent answer {id} TEXT`"),
        AskKind::Plan => format!("`cxagent approve {id}`, or `cxagent answer {id} REMARK`"),
        _ => format!("`cxagent approve {id}` or `cxagent deny {id}`"),
    };
    Line::new(DIM, format!("  Waiting for {commands}"))
}
