//! Opens a login page in the user's browser.

use std::process::{Command, Stdio};

use crate::{output, render};

/// `$BROWSER` is a list of commands, split by colons, in which `%s` may stand for the address.
pub fn open(url: &str) {
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var(name).is_ok());
    let browsers = match std::env::var("BROWSER") {
        Ok(browsers) => browsers,
        Err(_) if has_desktop => "xdg-open".to_owned(),
        Err(_) => return,
    };
    let open = |browser: &str| {
        let browser = if browser.contains("%s") { browser.into() } else { format!("{browser} %s") };
        let mut words = browser.split_whitespace().map(|word| word.replace("%s", url));
        Command::new(words.next()?)
            .args(words)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .ok()
    };
    let mut browsers = browsers.split(':').filter(|browser| !browser.trim().is_empty()).peekable();
    if browsers.peek().is_some() && browsers.find_map(open).is_none() {
        output::notes(render::warning("can't start a browser; open the address yourself"));
    }
}
