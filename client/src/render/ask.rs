//! Asks. Nothing is cut here, since a person decides on what is shown.

use cxagent_protocol::{Ask, AskKind, Question};

use super::{diff, labelled, short_id};
use crate::output::{BOLD, DIM, Line, PLAIN, YELLOW};

/// All that a person needs to decide on a permission, or the summary of a question.
pub fn ask(ask: &Ask) -> Vec<Line> {
    let child = ask.child_id.iter().map(|id| format!("from the sub-agent {}", short_id(id)));
    let mut details: Vec<_> = child.map(|text| Line::new(DIM, text)).collect();
    let command = ask.arguments.as_ref().and_then(|arguments| arguments.get("command")?.as_str());
    if let Some(command) = command.filter(|command| !ask.summary.contains(command)) {
        details.extend(labelled(DIM, "$ ", command));
    }
    details.extend(ask.diff.iter().flat_map(|text| diff(text)));
    for path in ask.paths.iter().flatten() {
        details.extend(labelled(DIM, "path: ", &path.to_string_lossy()));
    }
    details.extend(ask.reason.iter().flat_map(|reason| labelled(DIM, "why: ", reason)));
    details.extend(ask.rule.iter().flat_map(|rule| labelled(DIM, "always allows: ", rule)));

    let mut lines = labelled(YELLOW.bold(), "? ", &ask.summary);
    lines.extend(details.into_iter().map(|line| Line::from("  ").join(line)));
    lines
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

pub fn how_to_answer(ask: &Ask) -> Line {
    let id = short_id(&ask.ask_id);
    let commands = match ask.kind {
        AskKind::Question => format!("`cxagent answer {id} TEXT`"),
        _ => format!("`cxagent approve {id}` or `cxagent deny {id}`"),
    };
    Line::new(DIM, format!("  Waiting for {commands}"))
}
