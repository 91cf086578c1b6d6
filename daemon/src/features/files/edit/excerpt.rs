//! Shows changed lines in little room, however long they are.

use cxagent_core::lines;

/// How many unchanged bytes are kept on each side of a change in a long line.
const MARGIN_BYTES: usize = 100;
/// A line up to this long is shown whole.
const LONG_LINE_BYTES: usize = 400;

/// Gives the lines of `new` that `old` lacks, with their numbers, to follow a sentence in a result.
pub fn changed_lines(old: &str, new: &str, cap: usize) -> String {
    let old = lines::split(old);
    let new = lines::split(new);
    let mut shown = String::new();
    let mut unshown = 0;
    for run in lines::compare(&old, &new) {
        if run.tag() == similar::DiffTag::Equal {
            continue;
        }
        let added = &new[run.new_range()];
        for index in 0..added.len() {
            if shown.len() >= cap {
                unshown += 1;
                continue;
            }
            let line = around_change(added, index, &old[run.old_range()]);
            let number = run.new_range().start + index + 1;
            shown += &format!("\n{number}\t{}", cut(&line, 2 * LONG_LINE_BYTES));
        }
    }
    if shown.is_empty() {
        return shown;
    }
    if unshown > 0 {
        shown += &format!("\n[{unshown} more changed.]");
    }
    format!(" The changed lines:{shown}")
}

/// Gives one of `lines`, without its LF. A long one loses the start and the end that it shares with
/// `others`, which are the lines on the other side of the change.
pub fn around_change(lines: &[&str], index: usize, others: &[&str]) -> String {
    let line = without_lf(lines[index]);
    if line.len() <= LONG_LINE_BYTES {
        return line.into();
    }
    // A line may have been split or joined, so its start and its end have a counterpart each.
    let from_start = others.get(index).map_or("", |other| without_lf(other));
    let from_end = others.iter().nth_back(lines.len() - 1 - index);
    let from_end = from_end.map_or("", |other| without_lf(other));
    let prefix = shared_bytes(line.chars(), from_start.chars());
    let suffix = shared_bytes(line[prefix..].chars().rev(), from_end.chars().rev());
    let start = line.floor_char_boundary(prefix.saturating_sub(MARGIN_BYTES));
    let end = line.ceil_char_boundary(line.len() - suffix + MARGIN_BYTES);
    format!("{}{}{}", omission(start), &line[start..end], omission(line.len() - end))
}

/// Gives the start of a line, and a note of how much follows.
pub fn cut(line: &str, bytes: usize) -> String {
    let end = line.floor_char_boundary(bytes);
    format!("{}{}", &line[..end], omission(line.len() - end))
}

/// The length of what two texts have in common, from the end at which the iterators start.
pub fn shared_bytes(old: impl Iterator<Item = char>, new: impl Iterator<Item = char>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).map(|(old, _)| old.len_utf8()).sum()
}

fn omission(bytes: usize) -> String {
    if bytes == 0 { String::new() } else { format!("[… {bytes} bytes …]") }
}

fn without_lf(line: &str) -> &str {
    line.strip_suffix('\n').unwrap_or(line)
}
