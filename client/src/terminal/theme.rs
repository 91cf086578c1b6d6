//! The colours of the interactive terminal. Only marks paint the ground, which stays the user's.

use std::sync::OnceLock;

use anstyle::{Ansi256Color, Color, Style};

use crate::output::{self, BOLD, DIM, PLAIN};

pub struct Theme {
    name: &'static str,
    pub accent: Style,
    pub muted: Style,
    pub border: Style,
    pub code: Style,
    pub good: Style,
    pub bad: Style,
    pub warning: Style,
    pub syntax: Syntax,
}

/// The styles within code and diffs.
pub struct Syntax {
    pub keyword: Style,
    pub string: Style,
    pub constant: Style,
    pub function: Style,
    /// The name of a type, a tag or a key.
    pub name: Style,
    pub comment: Style,
    /// The margin of an added line, and the words in it that are new.
    pub added: Style,
    pub removed: Style,
}

/// The first is the default.
static THEMES: [Theme; 4] = [
    colored("cxagent", [214, 245, 240, 180, 114, 203, 221], ON_DARK),
    colored("Ocean", [39, 103, 24, 116, 79, 210, 222], ON_DARK),
    colored("Light", [130, 242, 250, 25, 28, 160, 94], ON_LIGHT),
    Theme {
        name: "Plain",
        accent: BOLD,
        muted: DIM,
        border: DIM,
        code: PLAIN,
        good: PLAIN,
        bad: PLAIN,
        warning: BOLD,
        syntax: Syntax {
            keyword: BOLD,
            string: PLAIN,
            constant: PLAIN,
            function: PLAIN,
            name: PLAIN,
            comment: DIM,
            added: BOLD.underline(),
            removed: PLAIN.underline(),
        },
    },
];

const ON_DARK: Syntax = Syntax {
    keyword: style(176),
    string: style(150),
    constant: style(216),
    function: style(111),
    name: style(116),
    comment: style(245),
    added: mark(194, 22),
    removed: mark(224, 52),
};

const ON_LIGHT: Syntax = Syntax {
    keyword: style(90),
    string: style(28),
    constant: style(130),
    function: style(26),
    name: style(30),
    comment: style(243),
    added: mark(22, 194),
    removed: mark(88, 224),
};

static CHOSEN: OnceLock<&Theme> = OnceLock::new();

pub fn theme() -> &'static Theme {
    CHOSEN.get().copied().unwrap_or(&THEMES[0])
}

/// The first choice lasts. A name that isn't there gives the default.
pub fn choose(name: &str) {
    let name = if output::has_color() { name.trim() } else { "Plain" };
    let named = THEMES.iter().find(|theme| theme.name.eq_ignore_ascii_case(name));
    CHOSEN.get_or_init(|| named.unwrap_or(&THEMES[0]));
}

const fn style(color: u8) -> Style {
    Ansi256Color(color).on_default()
}

/// A mark sets both colours, so that it can be read on any ground.
const fn mark(color: u8, ground: u8) -> Style {
    style(color).bg_color(Some(Color::Ansi256(Ansi256Color(ground))))
}

const fn colored(name: &'static str, colors: [u8; 7], syntax: Syntax) -> Theme {
    let [accent, muted, border, code, good, bad, warning] = colors;
    Theme {
        name,
        accent: style(accent),
        muted: style(muted),
        border: style(border),
        code: style(code),
        good: style(good),
        bad: style(bad),
        warning: style(warning),
        syntax,
    }
}
