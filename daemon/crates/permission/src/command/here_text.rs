//! Reads `"$(cat <<'END' … END)"`, in which models write commit messages, as the text that it is.

/// Puts each such text of a line in single quotes. It stops at the first thing after which it can't
/// be sure of what is quoted.
pub fn inline(line: &str) -> String {
    let mut inlined = String::new();
    let mut open_quote = None;
    let mut rest = line;
    while let Some(letter) = rest.chars().next() {
        if open_quote.is_none()
            && let Some((text, after)) = here_text(rest)
        {
            inlined += &format!("'{}'", text.replace('\'', r"'\''"));
            rest = after;
            continue;
        }
        match (letter, open_quote) {
            (_, Some(quote)) if letter == quote => open_quote = None,
            (_, Some('\'')) => {}
            ('\\' | '`' | '$', _) | ('#' | '<' | '(', None) => break,
            ('\'' | '"', None) => open_quote = Some(letter),
            _ => {}
        }
        inlined.push(letter);
        rest = &rest[letter.len_utf8()..];
    }
    inlined + rest
}

/// Gives the text with which `source` starts, and what follows it.
fn here_text(source: &str) -> Option<(&str, &str)> {
    let (marker, rest) = source.strip_prefix("\"$(cat <<")?.split_once('\n')?;
    let marker = marker.trim_matches(' ');
    let delimiter =
        ['\'', '"'].iter().find_map(|&quote| marker.strip_prefix(quote)?.strip_suffix(quote))?;
    let is_name = delimiter.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    // Bash may end the text at a line that only starts with the delimiter, so the first one counts.
    let (text, rest) = rest.split_once(&format!("\n{delimiter}"))?;
    let after =
        rest.strip_prefix('\n')?.trim_start_matches([' ', '\t', '\n']).strip_prefix(")\"")?;
    // Versions of bash differ in what they make of a joined line and of control characters.
    let is_odd = |letter: char| letter.is_control() && letter != '\n' && letter != '\t';
    let joins_lines = text.split('\n').any(|line| line.ends_with('\\'));
    if !is_name || text.starts_with(delimiter) || joins_lines || text.contains(is_odd) {
        return None;
    }
    Some((text.trim_end_matches('\n'), after))
}
