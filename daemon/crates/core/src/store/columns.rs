//! Lays lines of JSON that are much alike out in columns, so that they compress to little more than
//! what differs between them. Packs are stored in this form, so it never changes.
//!
//! A line is cut into cells after each quote, and a column has the same cell of every line. A cell
//! is written out unless it is the one above it again, or that one with other digits. The marks are
//! control characters, which JSON never has.

/// This comes before each column.
pub const COLUMN: char = '\0';
/// This stands for the cell above.
const SAME: char = '\u{1}';
/// This comes before and after the number that is added to the digits of the cell above.
const PLUS: char = '\u{2}';
/// So many digits, and the difference of two such numbers, fit in an `i64`.
const MAX_DIGITS: usize = 18;

pub fn encode(lines: &str) -> String {
    let lines = format!("{lines}\n");
    let mut rest = lines.as_str();
    // Each column so far, and its last cell.
    let mut columns: Vec<(String, &str)> = Vec::new();
    let mut index = 0;
    while let Some(cell) = take_cell(&mut rest) {
        if index == columns.len() {
            columns.push((COLUMN.into(), ""));
        }
        let (column, above) = &mut columns[index];
        if cell == *above {
            column.push(SAME);
        } else if let Some(difference) = difference(cell, above) {
            column.push_str(&format!("{PLUS}{difference}{PLUS}"));
        } else {
            column.push_str(cell);
        }
        *above = cell;
        index = if cell.ends_with('\n') { 0 } else { index + 1 };
    }
    columns.into_iter().map(|(column, _)| column).collect()
}

/// Gives `None` for a text that [`encode`] can't have made.
pub fn decode(text: &str) -> Option<String> {
    // What is left of each column, and its last cell.
    let mut columns: Vec<_> = text.split(COLUMN).skip(1).map(|rest| (rest, Vec::new())).collect();
    let mut lines = Vec::new();
    let mut index = 0;
    while index > 0 || !columns.first()?.0.is_empty() {
        let (rest, cell) = columns.get_mut(index)?;
        if let Some(after) = rest.strip_prefix(SAME) {
            *rest = after;
        } else if let Some(after) = rest.strip_prefix(PLUS) {
            let (difference, after) = after.split_once(PLUS)?;
            add(cell, difference.parse().ok()?)?;
            *rest = after;
        } else {
            *cell = take_cell(rest)?.into();
        }
        lines.extend_from_slice(cell);
        index = if cell.ends_with(b"\n") { 0 } else { index + 1 };
    }
    lines.pop();
    String::from_utf8(lines).ok()
}

/// A quote after a backslash ends no cell, so that a text with quotes stays in one column.
fn take_cell<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let mut ends = rest.match_indices(['"', '\n']);
    let (end, _) = ends.find(|(at, mark)| *mark == "\n" || !rest[..*at].ends_with('\\'))?;
    let (cell, after) = rest.split_at(end + 1);
    *rest = after;
    Some(cell)
}

/// By how much a cell's digits exceed those above it, if nothing else differs.
fn difference(cell: &str, above: &str) -> Option<i64> {
    let is_alike =
        |(one, other): (u8, u8)| one == other || (one.is_ascii_digit() && other.is_ascii_digit());
    if cell.len() != above.len() || !cell.bytes().zip(above.bytes()).all(is_alike) {
        return None;
    }
    Some(number(cell.as_bytes())? - number(above.as_bytes())?)
}

/// All digits of a cell, read as one number.
fn number(cell: &[u8]) -> Option<i64> {
    let digits = || cell.iter().filter(|byte| byte.is_ascii_digit());
    if digits().count() > MAX_DIGITS {
        return None;
    }
    Some(digits().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
}

fn add(cell: &mut [u8], difference: i64) -> Option<()> {
    let mut sum = u64::try_from(number(cell)?.checked_add(difference)?).ok()?;
    for digit in cell.iter_mut().rev().filter(|byte| byte.is_ascii_digit()) {
        *digit = b'0' + (sum % 10) as u8;
        sum /= 10;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_stored_form_stays() {
        let lines = "{\"n\":09,\"a\\\"\"}\n{\"n\":11,\"é\"}";
        let stored = "\0{\"\u{1}\0n\"\u{1}\0:09,\"\u{2}2\u{2}\0a\\\"\"é\"\0}\n\u{1}";
        assert_eq!(encode(lines), stored);
        assert_eq!(decode(stored).unwrap(), lines);
    }

    proptest! {
        #[test]
        fn lines_come_back(lines in r#"(["\n\\aé]|[0-9]{1,2}"|[0-9]{18,19}\n){0,60}"#) {
            prop_assert_eq!(decode(&encode(&lines)), Some(lines));
        }

        #[test]
        fn damage_makes_no_panic(text in "\0[\0\u{1}\u{2}\"\n19é-]{0,40}") {
            _ = decode(&text);
        }
    }
}
