//! The spaces and tabs at the start of a line.

pub const BLANKS: [char; 2] = [' ', '\t'];

pub fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(BLANKS).len()]
}

/// Whether a line has more than blanks.
pub fn has_content(line: &str) -> bool {
    indent(line).len() < line.len()
}
