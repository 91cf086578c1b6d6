//! A unified diff as coloured rows with line numbers.

use super::{muted, theme};
use crate::output::{Line, PLAIN};

/// Below this width, the numbers would leave too little room for the text.
const NARROWEST_WITH_NUMBERS: usize = 36;

/// The rows of each line of the diff.
pub fn diff(diff: &str, width: usize) -> impl Iterator<Item = Vec<Line>> {
    let digits = if width < NARROWEST_WITH_NUMBERS { 0 } else { digits(diff) };
    let mut old = 0;
    let mut new = 0;
    let same = lines(diff).next().is_none().then(|| muted("No line changes.").wrap(width));
    same.into_iter().chain(lines(diff).enumerate().filter_map(move |(index, line)| {
        if let Some(starts) = hunk_starts(line) {
            (old, new) = starts;
            return (index > 0).then(|| vec![muted(format!("{:>digits$}", "⋮"))]);
        }
        let (sign, text) = line.split_at_checked(1).unwrap_or((" ", line));
        let (style, number, steps) = match sign {
            "+" => (theme().good, new, (0, 1)),
            "-" => (theme().bad, old, (1, 0)),
            " " => (PLAIN, new, (1, 1)),
            _ => return Some(muted(line).wrap(width)),
        };
        old = old + steps.0;
        new = new + steps.1;
        let number = if digits == 0 { String::new() } else { format!("{number:>digits$} ") };
        let margin = muted(number).then(style, format!("{sign} "));
        Some(Line::new(style, text).hang(&margin, &" ".repeat(margin.width()).into(), width))
    }))
}

/// How many lines it adds and removes, such as `+3 -1`.
pub fn tally(diff: &str) -> Line {
    let count = |sign| lines(diff).filter(|line| line.starts_with(sign)).count();
    let added = Line::new(theme().good, format!("+{}", count('+')));
    added.then(theme().bad, format!(" -{}", count('-')))
}

/// What comes before the first hunk only names the file.
fn lines(diff: &str) -> impl Iterator<Item = &str> {
    diff.lines().skip_while(|line| hunk_starts(line).is_none())
}

/// Enough for the highest line number.
fn digits(diff: &str) -> usize {
    let last_hunk = diff.lines().rev().enumerate().find_map(|(length, line)| {
        hunk_starts(line).map(|(old, new)| old.max(new) + length as u64)
    });
    last_hunk.unwrap_or(0).to_string().len()
}

/// The two line numbers in `@@ -12,3 +14,5 @@`.
fn hunk_starts(line: &str) -> Option<(u64, u64)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let start = |range: &str| range.split([',', ' ']).next()?.parse::<u32>().ok().map(u64::from);
    start(old).zip(start(new))
}
