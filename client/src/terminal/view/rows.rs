//! The small pieces from which all views make their rows.

use anstyle::Style;

use crate::output::{Line, PLAIN};
use crate::render::count;
use crate::terminal::theme::theme;

pub const INDENT: &str = "  ";

pub fn muted(text: impl Into<String>) -> Line {
    Line::new(theme().muted, text)
}

/// A line that is wrapped behind a mark of one column.
pub fn marked(style: Style, mark: char, line: &Line, width: usize) -> Vec<Line> {
    line.hang(&Line::new(style, format!("{mark} ")), &INDENT.into(), width)
}

/// A text of any number of lines, wrapped behind a mark.
pub fn paragraph(mark: (Style, char), style: Style, text: &str, width: usize) -> Vec<Line> {
    let marks = std::iter::once(mark).chain(std::iter::repeat((PLAIN, ' ')));
    let lines = marks.zip(Line::each(style, text));
    lines.flat_map(|((style, mark), line)| marked(style, mark, &line, width)).collect()
}

/// Adds facts to the last row. One that doesn't fit there starts an indented row.
pub fn add_facts(rows: &mut Vec<Line>, facts: &[String], width: usize) {
    for fact in facts {
        let dotted = muted(format!(" · {fact}"));
        match rows.pop_if(|last| last.width() + dotted.width() <= width) {
            Some(last) => rows.push(last.join(dotted)),
            None => rows.extend(marked(PLAIN, ' ', &muted(fact), width)),
        }
    }
}

pub fn wrapped(style: Style, text: &str, width: usize) -> Vec<Line> {
    Line::each(style, text).iter().flat_map(|line| line.wrap(width)).collect()
}

pub fn indented(line: Line) -> Line {
    Line::from(INDENT).join(line)
}

/// A line across the screen, with a title in it unless that is empty.
pub fn rule(style: Style, title: Line, width: usize) -> Line {
    if title.is_empty() {
        return Line::new(style, "─".repeat(width));
    }
    let start = Line::new(style, "─ ").join(title.fit(width.saturating_sub(4)));
    let rest = "─".repeat(width.saturating_sub(start.width() + 1));
    start.then(style, format!(" {rest}"))
}

/// Keys with what they do, as many as fit in a row.
pub fn hints(hints: &[(&str, &str)], width: usize) -> Line {
    let mut line = Line::from(INDENT);
    for (index, (key, action)) in hints.iter().enumerate() {
        let gap = if index == 0 { "" } else { " · " };
        let hint = muted(gap).then(PLAIN, *key).join(muted(format!(" {action}")));
        if index == 0 || line.width() + hint.width() <= width {
            line = line.join(hint);
        }
    }
    line
}

/// Stands for lines that are left out.
pub fn omission(lines: usize) -> Line {
    muted(format!("… {} (Ctrl+O)", count(lines, "more line")))
}

/// The last rows, at most so many.
pub fn tail(mut rows: Vec<Line>, most: usize) -> Vec<Line> {
    rows.split_off(rows.len().saturating_sub(most))
}
