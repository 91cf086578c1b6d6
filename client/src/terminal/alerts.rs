//! What reaches a person who looks elsewhere: the terminal's title, and desktop notifications.

use cxagent_protocol::Session;

use super::view::Standing;
use crate::output::Line;
use crate::render::{excerpt, name_or_id};

const MAX_COLUMNS: usize = 160;
const LABEL_CHARACTERS: usize = 40;

/// The state comes first, since a tab shows only the start of a title.
pub fn title(session: &Session) -> String {
    format!("{} · {} · cxagent", Standing::of(session).word, label(session))
}

/// What to tell of a session in which an ask has opened or a turn has ended.
pub fn news(session: &Session) -> String {
    match session.asks.last() {
        Some(ask) => format!("{} asks: {}", label(session), excerpt(&ask.summary, MAX_COLUMNS)),
        None => format!("{}: {}", label(session), Standing::of(session).word),
    }
}

fn label(session: &Session) -> String {
    if session.name.is_none() && !session.title.is_empty() {
        excerpt(&session.title, LABEL_CHARACTERS)
    } else {
        name_or_id(session).to_owned()
    }
}

pub fn title_sequence(title: &str) -> String {
    format!("\x1b]2;{}\x1b\\", harmless(title))
}

/// Terminals have three sequences for this, and one that knows two would notify twice.
/// `variable` reads the environment, and gives an empty text for what is not set.
pub fn notification_sequence(text: &str, variable: impl Fn(&str) -> String) -> String {
    // A semicolon would start another parameter.
    let text = harmless(text).replace(';', ",");
    let is_set = |name| !variable(name).is_empty();
    let term = variable("TERM");
    let sequence = if term.contains("kitty") || is_set("KITTY_WINDOW_ID") {
        format!("\x1b]99;;cxagent: {text}\x1b\\")
    } else if term.starts_with("foot") || term.starts_with("rxvt") || is_set("VTE_VERSION") {
        format!("\x1b]777;notify;cxagent;{text}\x1b\\")
    } else {
        format!("\x1b]9;cxagent: {text}\x1b\\")
    };
    if is_set("TMUX") {
        format!("\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b"))
    } else {
        sequence
    }
}

/// Spells out the control characters, which could end the sequence and start another.
fn harmless(text: &str) -> String {
    Line::from(text).fit(MAX_COLUMNS).paint(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_terminal_gets_its_own_sequence_with_the_text_as_text() {
        for (name, value, expected) in [
            ("TERM", "xterm-ghostty", "\x1b]9;cxagent: a,\\u{7}\x1b\\"),
            ("TERM", "xterm-kitty", "\x1b]99;;cxagent: a,\\u{7}\x1b\\"),
            ("TERM", "foot", "\x1b]777;notify;cxagent;a,\\u{7}\x1b\\"),
            ("TMUX", "1", "\x1bPtmux;\x1b\x1b]9;cxagent: a,\\u{7}\x1b\x1b\\\x1b\\"),
        ] {
            let variable = |asked: &str| if asked == name { value.into() } else { String::new() };
            assert_eq!(notification_sequence("a;\x07", variable), expected);
        }
    }
}
