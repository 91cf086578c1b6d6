//! Gemini takes no tool name that starts with a digit or a dash, so such a name gets an underscore.

use std::borrow::Cow;

pub fn escape(name: &str) -> Cow<'_, str> {
    if needs_underscore(name) { format!("_{name}").into() } else { name.into() }
}

pub fn unescape(name: &str) -> &str {
    match name.strip_prefix('_') {
        Some(rest) if needs_underscore(rest) => rest,
        _ => name,
    }
}

/// A name that looks escaped is escaped too, so that no two names become one.
fn needs_underscore(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(|first: char| first.is_ascii_digit() || first == '-')
}
