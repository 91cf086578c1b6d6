//! The colours of the interactive terminal. None paints the ground, which stays the user's.

use std::sync::OnceLock;

use anstyle::{Ansi256Color, Style};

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
}

/// The first is the default.
static THEMES: [Theme; 4] = [
    colored("cxagent", [214, 245, 240, 180, 114, 203, 221]),
    colored("Ocean", [39, 103, 24, 116, 79, 210, 222]),
    colored("Light", [130, 242, 250, 25, 28, 160, 94]),
    Theme {
        name: "Plain",
        accent: BOLD,
        muted: DIM,
        border: DIM,
        code: PLAIN,
        good: PLAIN,
        bad: PLAIN,
        warning: BOLD,
    },
];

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

const fn colored(name: &'static str, colors: [u8; 7]) -> Theme {
    const fn style(color: u8) -> Style {
        Ansi256Color(color).on_default()
    }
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
    }
}
